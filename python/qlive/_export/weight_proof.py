"""Holds the exported class against the first decisions of Qlib's own backtest, on the same books.

This also finds the fields and the days of history that the strategy reads.
"""

import copy
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd
from qlib.backtest import backtest as qlib_backtest
from qlib.data import D
from qlib.workflow.record_temp import PortAnaRecord

from .._errors import say, warn
from .._panels import distinct_days
from .._qlib_weights.data import MAX_LOOKBACK, Known, MissingField, ShortLookback
from ..qlib_weights import QlibWeightStrategy
from ..strategy_api import Day
from . import backtest, weight_class, workflow

DECISIONS = 20
# A solver's answer moves by less than this with the last bits of the book's weights.
TOLERANCE = 1e-5

Weights = Mapping[str, float] | None


class Refused(Exception):
    """qlive would not decide as the run did."""


class _Enough(Exception):
    """Ends Qlib's backtest early."""


@dataclass(frozen=True)
class Decision:
    trade_day: pd.Timestamp
    scores: pd.Series
    position: Any
    # These include the risk degree.
    weights: Weights


def proved_text(
    kind: Any, task: dict[str, Any], predictions: pd.DataFrame, attributes: dict[str, Any], modules: dict[str, str]
) -> str:
    """Returns the text of `strategy.py`."""
    signal = backtest.signal(task, predictions)
    attributes = attributes | {
        "score_column": signal.columns[0] if isinstance(signal, pd.DataFrame) else None,
        "fields": list(QlibWeightStrategy.fields),
        "lookback": QlibWeightStrategy.lookback,
    }
    try:
        with backtest.quiet():
            decisions = _qlib_decisions(kind, task, signal)
            answers = [_answer(decision, attributes, modules) for decision in decisions]
    except (Refused, MemoryError):
        raise
    except Exception as error:
        raise Refused(f"{kind.__name__} cannot decide ({type(error).__name__}: {error})") from error
    if not decisions:
        raise Refused(f"{kind.__name__} decides on no day of the backtest; give it days with scores")

    reasons: set[str] = set()
    gaps = []
    for decision, (weights, departures) in zip(decisions, answers, strict=True):
        if (gap := _gap(decision.weights, weights)) <= TOLERANCE:
            continue
        if not departures or weights is None or decision.weights is None:
            raise Refused(
                f"{kind.__name__} gives other weights for {decision.trade_day:%Y-%m-%d} from what qlive sends; "
                "decide from the scores, the position and past bars, and not from the number of the step"
            )
        reasons |= departures
        gaps.append(gap)
    if gaps:
        warn(
            f"{kind.__name__} differs from Qlib's backtest in {len(gaps)} of its first {len(decisions)} decisions, "
            f"by up to {max(gaps):.2%} in one weight: {'; '.join(sorted(reasons))}. Judge it by `qlive backtest` alone"
        )
    else:
        say(f"{kind.__name__} gives the weights of Qlib's backtest in its first {len(decisions)} decisions")
    return weight_class.text(attributes, modules)


def _gap(one: Weights, other: Weights) -> float:
    if one is None or other is None:
        return 0.0 if one is other else float("inf")
    return max((abs(one.get(name, 0.0) - other.get(name, 0.0)) for name in {*one, *other}), default=0.0)


def _invested(strategy: Any, weights: Weights) -> Weights:
    if weights is None:
        return None
    risk_degree = strategy.get_risk_degree(strategy.trade_calendar.get_trade_step())
    return {name: risk_degree * weight for name, weight in weights.items()}


def _qlib_decisions(kind: Any, task: dict[str, Any], signal: pd.Series | pd.DataFrame) -> list[Decision]:
    record = PortAnaRecord(None, workflow.backtest_config(task))
    given = workflow.settings_of(record.strategy_config)
    settings = {name: value for name, value in given.items() if name not in weight_class.SIGNAL_SETTINGS}
    strategy = kind(signal=signal, **copy.deepcopy(settings))
    decide = strategy.generate_target_weight_position
    decisions: list[Decision] = []

    def decide_and_note(**arguments: Any) -> Weights:
        kept = copy.deepcopy(arguments)
        fresh = kind(signal=strategy.signal, **copy.deepcopy(settings))
        fresh.reset(level_infra=strategy.level_infra, common_infra=strategy.common_infra)
        weights: Weights = decide(**arguments)
        invested = _invested(strategy, weights)
        if _gap(invested, _invested(fresh, fresh.generate_target_weight_position(**copy.deepcopy(kept)))) > TOLERANCE:
            raise Refused(
                f"{kind.__name__} remembers earlier days or draws random numbers, as a new one gives other weights for "
                f"{kept['trade_start_time']:%Y-%m-%d}. qlive makes a new one for each decision, so that a restart "
                "changes nothing; decide from the scores, the position and past bars"
            )
        scores = pd.DataFrame(kept["score"]).iloc[:, 0].dropna().astype("float64")
        decisions.append(Decision(kept["trade_start_time"], scores, kept["current"], invested))
        if len(decisions) == DECISIONS:
            raise _Enough
        return weights

    strategy.generate_target_weight_position = decide_and_note
    days = distinct_days(signal)
    period = {
        "start_time": workflow.day(record.backtest_config.get("start_time"), days[0]),
        # Qlib reads the calendar one day past the end of a backtest.
        "end_time": min(workflow.day(record.backtest_config.get("end_time"), days[-1]), D.calendar()[-2]),
    }
    with suppress(_Enough):
        qlib_backtest(strategy=strategy, executor=record.executor_config, **record.backtest_config | period)
    return decisions


def _answer(decision: Decision, attributes: dict[str, Any], modules: dict[str, str]) -> tuple[Weights, set[str]]:
    """Runs the exported text itself, and adds to `attributes` whatever that lacks."""
    while True:
        names: dict[str, Any] = {}
        exec(weight_class.text(attributes, modules), names)
        exported = names["Exported"]()
        known = Known(_day(decision, exported.fields, exported.lookback), exported.lookback, exported.market)
        try:
            return exported._decide(known)[0], known.departures
        except MissingField as missing:
            attributes["fields"] = sorted([*exported.fields, missing.name])
        except ShortLookback:
            attributes["lookback"] = min(2 * exported.lookback, MAX_LOOKBACK)


def _day(decision: Decision, fields: list[str], lookback: int) -> Day:
    """Returns what qlive would send if it had the book of Qlib's backtest."""
    calendar = pd.DatetimeIndex(D.calendar(), name="date")
    past = calendar[calendar < decision.trade_day]
    days = past[-lookback:]
    book = decision.position
    held = sorted(book.get_stock_list())
    names = sorted({*decision.scores.index, *held})
    values = D.features(names, [f"${name}" for name in fields], days[0], days[-1]).astype("float64")
    bars = {name: values[f"${name}"].unstack("instrument").reindex(index=days, columns=names) for name in fields}

    factors = bars["factor"].ffill().iloc[-1].fillna(1.0)
    rows = [[book.get_stock_amount(name) * factors[name], book.get_stock_price(name) / factors[name]] for name in held]
    positions = pd.DataFrame(rows, index=held, columns=["quantity", "price"], dtype="float64")
    positions["opened_on"] = [past[-int(book.get_stock_count(name, "day"))] for name in held]
    positions["value"] = positions["quantity"] * positions["price"]
    positions["weight"] = positions["value"] / book.calculate_value()
    return Day(
        date=days[-1],
        trade_date=decision.trade_day,
        bars=bars,
        members=list(decision.scores.index),
        scores=decision.scores,
        positions=positions,
        fills=pd.DataFrame(),
        cash=book.get_cash(),
        equity=book.calculate_value(),
    )
