"""Finds the class in a user's code, and turns messages into its arguments and its answer into a message."""

from __future__ import annotations

import inspect
import json
import linecache
import numbers
import sys
import traceback
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from qlive.strategy_api import Day, Strategy

from .strategy_pb2 import Code, DecideRequest, Decision, Description, Target

_MODULE = "qlive_user_strategy"
_SETTINGS = (
    "universe fields lookback time_limit_seconds factors scores schedule decide_at trade_at benchmark band "
    "least_order_value"
)


class StrategyError(Exception):
    """The code ran, and is no strategy or gave no weights."""


def describe(code: Code) -> Description:
    found = _load(code)
    settings = {name: getattr(found, name) for name in _SETTINGS.split()}
    return Description(settings=json.dumps(settings, default=_plain, allow_nan=False))


def decide(request: DecideRequest) -> Decision:
    strategy = _load(request.code)()
    weights = strategy.targets(_day(request))
    if weights is None:
        return Decision(holds=True)
    if not isinstance(weights, Mapping | pd.Series):
        raise StrategyError(f"`targets` returned a {type(weights).__name__}, not a dict or a Series of weights")
    targets = []
    for instrument, weight in weights.items():
        if not isinstance(weight, numbers.Real):
            raise StrategyError(f"the weight of {instrument} is {weight!r}, which is not a number")
        targets.append(Target(instrument=str(instrument), weight=float(weight)))
    return Decision(targets=targets, note=str(strategy.note))


def describe_error(error: BaseException) -> str:
    """Says what was raised, and on which line of the user's own file."""
    own = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_globals.get("__name__") == _MODULE]
    place = f" on line {own[-1]}" if own else ""
    return f"{type(error).__name__}{place}: {error}"


def _plain(value: Any) -> Any:
    """Settings may be sets, pandas indices or NumPy's numbers, which JSON lacks."""
    return value.tolist() if hasattr(value, "tolist") else sorted(value)


def _load(code: Code) -> type[Strategy]:
    module = ModuleType(_MODULE)
    # Data classes look their module up by its name, and tracebacks look the lines up.
    sys.modules[_MODULE] = module
    linecache.cache[code.file_name] = (len(code.text), None, code.text.splitlines(keepends=True), code.file_name)
    exec(compile(code.text, code.file_name, "exec", dont_inherit=True), vars(module))

    classes = {value for value in vars(module).values() if inspect.isclass(value) and value.__module__ == _MODULE}
    strategies = {found for found in classes if issubclass(found, Strategy) and not inspect.isabstract(found)}
    # A class that another one extends is only its base.
    final = [found for found in strategies if not any(found in other.__mro__[1:] for other in strategies)]
    if len(final) != 1:
        raise StrategyError(
            f"it needs one subclass of qlive.strategy_api.Strategy with `targets`, and has {len(final)}"
        )
    return final[0]


def _day(request: DecideRequest) -> Day:
    days = pd.DatetimeIndex(list(request.days), name="date")
    instruments = pd.Index(list(request.instruments), name="instrument")
    bars = {}
    for field in request.fields:
        values = np.frombuffer(field.values, dtype="<f4").reshape(len(days), len(instruments))
        bars[field.name] = pd.DataFrame(values.astype("float64"), index=days, columns=instruments)
    return Day(
        date=pd.Timestamp(request.signal_day),
        trade_date=pd.Timestamp(request.trade_day),
        bars=bars,
        members=list(request.members),
        scores=pd.Series(dict(sorted(request.scores.items())), dtype="float64", name="score"),
        positions=_positions(request),
        fills=_frame(
            request.fills, date="datetime64[ns]", instrument="object", side="object", quantity="int64", price="float64"
        ),
        cash=request.cash,
        equity=request.equity,
    )


def _positions(request: DecideRequest) -> pd.DataFrame:
    types = {"quantity": "int64", "price": "float64", "cost": "float64", "opened_on": "datetime64[ns]"}
    positions = _frame(request.positions, instrument="object", **types, sellable="int64").set_index("instrument")
    positions["value"] = positions["quantity"] * positions["price"]
    positions["weight"] = positions["value"] / request.equity
    return positions


def _frame(messages: Any, **types: str) -> pd.DataFrame:
    rows = [[getattr(message, name) for name in types] for message in messages]
    return pd.DataFrame(rows, columns=list(types)).astype(types)
