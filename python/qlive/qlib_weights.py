"""Runs a subclass of Qlib's `WeightStrategyBase` on an instance's real book. `qlive-export` writes the settings."""

from __future__ import annotations

import copy
import importlib
import io
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any, ClassVar

from .strategy_api import Day, Strategy

# A library that Qlib imports prints a notice about itself, which would land in the daemon's log each evening.
with redirect_stderr(io.StringIO()):
    from qlib.contrib.strategy.signal_strategy import EnhancedIndexingStrategy

    from ._qlib_weights import data, own_modules, scaling, surroundings

__all__ = ["QlibWeightStrategy"]


class QlibWeightStrategy(Strategy):
    """Builds the Qlib strategy afresh for each decision. Qlib's `D` and its exchange know only `day.bars`."""

    qlib_class: ClassVar[str]
    """The module and the name of the subclass, as in "my_strategies.TopThree"."""
    qlib_kwargs: ClassVar[Mapping[str, Any]] = {}
    """Its arguments, without the signal."""
    exchange_kwargs: ClassVar[Mapping[str, Any]] = {}
    score_column: ClassVar[str | None] = "score"
    """The scores come as a frame with this column, as from `<PRED>`. `None` gives a Series, as from a model."""
    market: ClassVar[str | None] = None
    """The name by which `D.instruments` finds the day's members."""
    modules: ClassVar[Mapping[str, str]] = {}
    """The source of each module of the user's own, by its name."""

    fields: ClassVar[Sequence[str]] = ("change", "close", "factor", "volume")
    # The first decision also imports whatever the strategy needs, and an optimiser may be slow.
    time_limit_seconds: ClassVar[int] = 300

    def targets(self, day: Day) -> dict[str, float] | None:
        return self._decide(data.Known(day, self.lookback, self.market))[1]

    def _decide(self, known: data.Known) -> tuple[dict[str, float] | None, dict[str, float] | None]:
        """Returns the strategy's weights times its risk degree, and the targets that its order generator makes."""
        day = known.day
        for name in QlibWeightStrategy.fields:
            if name not in day.bars:
                raise data.MissingField(name)
        if day.scores.empty:
            return None, None
        with data.serving(known), own_modules.importable(self.modules):
            module, _, name = self.qlib_class.rpartition(".")
            signal = surroundings.DaySignal(day, self.score_column)
            kind = getattr(importlib.import_module(module), name)
            strategy = kind(signal=signal, **copy.deepcopy(dict(self.qlib_kwargs)))
            strategy.reset(**surroundings.infrastructure(known, self.exchange_kwargs))
            if isinstance(strategy, EnhancedIndexingStrategy):
                _require_risk_model_and_solver(strategy, day)

            calendar = strategy.trade_calendar
            start, end = calendar.get_step_time()
            weights = strategy.generate_target_weight_position(
                score=signal.get_signal(*calendar.get_step_time(shift=1)),
                current=surroundings.position(day),
                trade_start_time=start,
                trade_end_time=end,
            )
            if weights is None:
                return None, None
            weights = {str(name): float(weight) for name, weight in weights.items()}
            risk_degree = strategy.get_risk_degree(calendar.get_trade_step())
            invested = {name: risk_degree * weight for name, weight in weights.items()}
            generator = strategy.order_generator
            return invested, scaling.shares_of_equity(generator, weights, risk_degree, day, self.exchange_kwargs)


def _require_risk_model_and_solver(strategy: Any, day: Day) -> None:
    """Without either, Qlib logs a line and keeps the holdings, day after day."""
    import cvxpy
    from qlib.contrib.strategy.optimizer import EnhancedIndexingOptimizer

    if strategy.get_risk_data(day.date) is None:
        folder = Path(strategy.riskmodel_root, f"{day.date:%Y%m%d}")
        raise FileNotFoundError(f"there is no risk model for {day.date:%Y-%m-%d}; write it to {folder}")
    if type(strategy.optimizer) is EnhancedIndexingOptimizer and "ECOS" not in cvxpy.installed_solvers():
        raise RuntimeError("Qlib's optimiser needs the solver ECOS, and never trades without it; `pip install ecos`")
