"""One try at an evening's work: the update, then the factors, then the user's tables."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path

import pandas as pd

from .. import _process
from .._errors import BadInput, Failure, say
from .._factors import look_ahead, provider
from .._factors.compute import Factor, compute
from .._factors.inputs import PRICES, Inputs
from .._frames import days_of, distinct_days
from . import drift, readiness
from .bundles import Need
from .readiness import NotReady
from .store import Store
from .supplied import Files, Supplied

# The days on which a factor's values are compared with and without the newest bar.
LOOK_AHEAD_DAYS = 250


@dataclass(frozen=True)
class Evening:
    day: pd.Timestamp
    # The trading days before it, the latest last, as far as the longest sequence reaches.
    earlier: list[pd.Timestamp]
    needs: list[Need]
    store: Store
    updates: list[str]
    data: Path | None
    inputs: Path | None
    supplied: list[Supplied]
    seconds: float
    now: Callable[[], datetime]

    def missing_days(self, table_id: str) -> list[pd.Timestamp]:
        lead = max(need.lead_days for need in self.needs if need.id == table_id)
        days = [*self.earlier[len(self.earlier) - lead :], self.day]
        return [day for day in days if not self.store.has(table_id, day)]


def run(evening: Evening, table_ids: list[str]) -> dict[str, Failure]:
    """Returns what stands in the way, by table id; under "" if it is the update."""
    with evening.store.lock(), tempfile.TemporaryDirectory() as scratch:
        pending = [table_id for table_id in table_ids if evening.missing_days(table_id)]
        failures: dict[str, Failure] = {}
        # Without a data folder to look at, only the tables can show that the update has been done.
        updated = _data_has_day(evening) if evening.data else bool(table_ids)
        if evening.updates and (pending or not updated):
            try:
                for command in evening.updates:
                    say(f"running {command}")
                    _process.run(
                        f"--update {command}", command, None, evening.seconds, {"QLIVE_DAY": f"{evening.day:%Y-%m-%d}"}
                    )
            except Failure as failure:
                return {"": failure}
            if evening.data and not _data_has_day(evening):
                failures[""] = NotReady(evening.data, f"the update has not brought {evening.day:%Y-%m-%d}")
        inputs, files = cache(lambda: _inputs(evening, Path(scratch))), Files(evening.supplied, evening.needs)
        for table_id in pending:
            needs = [need for need in evening.needs if need.id == table_id]
            try:
                factor = needs[0].factor
                values = _computed(evening, needs, factor, inputs()) if factor else _supplied(evening, needs, files)
                _write(evening, needs[0], values)
            except Failure as failure:
                failures[table_id] = failure
        return failures


def _data_has_day(evening: Evening) -> bool:
    try:
        return evening.data is not None and evening.day in provider.calendar(evening.data)
    except BadInput:
        return False


def _inputs(evening: Evening, scratch: Path) -> Inputs:
    if evening.inputs:
        return Inputs.of_folder(evening.inputs, scratch)
    assert evening.data, "the command line requires one of the two"
    return Inputs.of_provider(evening.data, scratch)


def _computed(evening: Evening, needs: list[Need], factor: Factor, inputs: Inputs) -> pd.Series:
    readiness.require_inputs(inputs, factor.text, evening.day)
    values = compute(factor, inputs, evening.day, evening.seconds)
    values = values[days_of(values) <= evening.day]
    readiness.require_values(values, evening.day, readiness.MIN_VALUES, factor)
    prices = inputs.table(PRICES)
    input_days = distinct_days(prices)
    input_days = input_days[input_days <= evening.day]
    if len(input_days) > 1:
        quoted = values.reindex(prices.index[days_of(prices).isin(input_days[-LOOK_AHEAD_DAYS:])])
        look_ahead.require_none(factor, inputs, quoted, input_days[-2], evening.seconds)
    for need in needs:
        drift.require_research_values(need, values, input_days)
    return values


def _supplied(evening: Evening, needs: list[Need], files: Files) -> pd.Series:
    values, file = files.values(needs[0])
    place, table_id, before = f"{needs[0].feature} in {file}", needs[0].id, evening.earlier[-1]
    # A file may hold only the new day, and is then judged against the table written the day before.
    recent = values
    if before not in distinct_days(values) and evening.store.path(table_id, before).exists():
        recent = pd.concat([evening.store.read(table_id, before), values])
    readiness.require_values(recent, evening.day, readiness.MIN_VALUES, place)
    if needs[0].is_scores:
        # A static factor may well stay the same for a quarter.
        readiness.require_new(recent.to_frame("score"), evening.day, place)
    for need in needs:
        drift.require_research_values(need, values, None)
    return values


def _write(evening: Evening, need: Need, values: pd.Series) -> None:
    """The evening's own day comes last, as its arrival lets the daemon go on."""
    lacking = []
    for day in evening.missing_days(need.id):
        of_day = values[days_of(values) == day].droplevel("datetime").astype(need.dtype)
        if of_day.notna().any():
            evening.store.write(need.id, day, of_day, evening.now())
            say(f"wrote {evening.store.path(need.id, day)} with {of_day.count()} values")
        elif day > days_of(need.research).max():
            lacking.append(day)
    if lacking:
        raise NotReady(need, f"the model's sequence also needs {lacking[0]:%Y-%m-%d}, which has no values")
