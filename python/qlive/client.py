"""Reads a home's record as DataFrames, and operates its daemon. It runs the `qlive` program for both."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

import pandas as pd

__all__ = ["Client", "QliveError"]

_FILL = (
    "date time order_id fill_number instance instrument side quantity price fees source simulated trade_id plan_id line"
)
_AGAINST = "vs_research vs_decision vs_arrival vs_vwap"
_PRICES = "research_price decision_price arrival_price vwap_price"
_SHORTFALL = "approval_delay spread impact fees missed shortfall"
_SLIPPAGE = {
    "fill": f"{_FILL} algorithm {_PRICES} {_AGAINST}",
    "order": f"date order_id instance instrument side quantity value algorithm simulated {_AGAINST}",
}
_STEPS = "live_data exchange_rules fees risk people unfilled slippage residual"
_ENDED = ("done", "partly_done", "rejected", "expired")
_AMOUNTS = f"price value equity capital unit_value {_PRICES} {_SHORTFALL}".split()


class QliveError(RuntimeError):
    """`qlive` refused, or could not be run. `exit_code` is 2 for bad input and 3 for a failure."""

    def __init__(self, message: str, exit_code: int) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class Client:
    """Money is float64, or with `exact` it is `Decimal`. `home` defaults as it does for `qlive`."""

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        program: str | os.PathLike[str] = "qlive",
        exact: bool = False,
    ) -> None:
        self._program = os.fspath(program)
        self._home = [] if home is None else [f"--home={os.fspath(home)}"]
        self._exact = exact

    def fills(self, instance: str | None = None) -> pd.DataFrame:
        """Returns a row for each fill. `simulated` marks those made on paper."""
        return self._frame(self._run("fills", *_only(instance)), _FILL)

    def equity(self, instance: str | None = None) -> pd.DataFrame:
        """Returns a row for each instance and close."""
        return self._frame(self._run("equity", *_only(instance)), "date instance venue equity capital unit_value")

    def slippage(
        self,
        instance: str | None = None,
        *,
        by: Literal["fill", "order", "instance", "algorithm", "size", "time"] = "fill",
    ) -> pd.DataFrame:
        """A cost is positive, and the `vs_` columns are fractions."""
        columns = _SLIPPAGE.get(by, f"group simulated fills value {_AGAINST} {_SHORTFALL}")
        return self._frame(self._run("slippage", f"--by={by}", *_only(instance)), columns)

    def gap(self, instance: str, *, cumulative: bool = False) -> pd.DataFrame:
        """Returns a row a day, in CNY as float64: `research`, a column for each step, and the sum `actual`."""
        days = self._run("gap", "--", instance)["days"]
        totals = [day["cumulative"] if cumulative else day for day in days]
        rows = [[day["research_pnl"], *(step["pnl"] for step in day["steps"]), day["actual_pnl"]] for day in totals]
        dates = pd.DatetimeIndex([day["date"] for day in days], name="date")
        return pd.DataFrame(rows, index=dates, columns=["research", *_STEPS.split(), "actual"], dtype="float64")

    def plans(self) -> list[dict[str, Any]]:
        """Returns the open plans, as `qlive plans --json` gives them."""
        return [plan for plan in self._run("plans") if plan["state"] not in _ENDED]

    def deploy(
        self,
        strategy: str | os.PathLike[str],
        *,
        name: str,
        capital: int | Decimal,
        venue: Literal["paper", "live"] = "paper",
        stage: Literal["advice", "approve", "auto"] = "advice",
        certificate: str | os.PathLike[str] | None = None,
        risk_policy: str | None = None,
        reason: str | None = None,
    ) -> str:
        """Returns what `qlive deploy` says, as each method below does for its own command."""
        terms = _options(name=name, capital=capital, venue=venue, stage=stage)
        more = _options(certificate=certificate, risk_policy=risk_policy, reason=reason)
        return self._say("deploy", *terms, *more, "--", os.fspath(strategy))

    def targets(self, instance: str, weights: pd.DataFrame, *, sequence: int | None = None) -> str:
        """`weights` has the columns date, instrument and weight."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "weights.csv"
            weights.to_csv(path, encoding="utf-8")
            return self._say("targets", *_options(sequence=sequence), "--", instance, os.fspath(path))

    def approve(self, plan: str, *, lines: Sequence[int] | None = None, reason: str | None = None) -> str:
        """`plan` is a plan's id, or the name of an instance with one open plan. No `lines` means every open line."""
        return self._decide("approve", plan, lines, reason)

    def reject(self, plan: str, *, lines: Sequence[int] | None = None, reason: str | None = None) -> str:
        return self._decide("reject", plan, lines, reason)

    def approve_mandate(
        self,
        instance: str,
        *,
        only: Sequence[str] | None = None,
        gross: float | None = None,
        turnover: float | None = None,
        loss: float | None = None,
        reason: str | None = None,
    ) -> str:
        """Lets an intraday instance trade for the day. The limits are shares of its equity, as in `qlive mandate`."""
        names = None if only is None else ",".join(only)
        limits = _options(only=names, gross=gross, turnover=turnover, loss=loss, reason=reason)
        return self._say("mandate", "--approve", *limits, "--", instance)

    def halt(self, instance: str | None = None, *, reason: str | None = None) -> str:
        """Stops one instance's trading, or with no name everything's."""
        return self._say("halt", *_only(instance), *_options(reason=reason))

    def resume(self, instance: str | None = None, *, reason: str | None = None) -> str:
        return self._say("resume", *_only(instance), *_options(reason=reason))

    def _decide(self, verdict: str, plan: str, lines: Sequence[int] | None, reason: str | None) -> str:
        # To the command no line means all of them, which a list that a filter left empty must not come to.
        if lines is not None and len(lines) == 0:
            raise QliveError("`lines` is empty; leave it out to mean every open line", 2)
        numbers = [] if lines is None else [f"--line={number}" for number in lines]
        return self._say(verdict, *numbers, *_options(reason=reason), "--", plan)

    def _run(self, command: str, *arguments: str) -> Any:
        return json.loads(self._call(command, "--json", *arguments))

    def _say(self, command: str, *arguments: str) -> str:
        return self._call(command, *arguments).strip()

    def _call(self, command: str, *arguments: str) -> str:
        line = [self._program, command, *self._home, *arguments]
        try:
            done = subprocess.run(line, capture_output=True, encoding="utf-8", check=False)
        except OSError as error:
            raise QliveError(f"{self._program}: {error.strerror}; install qlive, or give `program`", 3) from error
        if done.returncode:
            raise QliveError(done.stderr.strip().removeprefix("error: "), done.returncode)
        for said in done.stderr.splitlines():
            if said.startswith("warning: "):
                warnings.warn(said.removeprefix("warning: "), stacklevel=4)
        return done.stdout

    def _frame(self, rows: list[dict[str, Any]], columns: str) -> pd.DataFrame:
        frame = pd.DataFrame(rows, columns=columns.split())
        for name in frame.columns:
            if name == "date":
                frame[name] = pd.to_datetime(frame[name])
            elif name in _AMOUNTS and self._exact:
                frame[name] = frame[name].map(Decimal, na_action="ignore")
            elif name in _AMOUNTS or name.startswith("vs_"):
                frame[name] = frame[name].astype("float64")
        return frame


def _only(instance: str | None) -> list[str]:
    return [] if instance is None else [f"--instance={instance}"]


def _options(**given: object) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in given.items() if value is not None]
