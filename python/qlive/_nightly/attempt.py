"""One try at an evening's work: the update, then the factors, the saved models and the user's tables."""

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
from .._panels import canonical_index, days_of, distinct_days
from .._saved_model import scores
from .._saved_model.scores import SavedModel
from . import drift, readiness
from .bundles import TableSpec
from .readiness import NotReady
from .store import TableStore
from .supplied import SuppliedFile, SuppliedTables

# On this many days, a factor's values are compared with and without the newest bar.
LOOK_AHEAD_DAYS = 250
# No table has an empty id.
UPDATE = ""


@dataclass(frozen=True)
class NightlyJob:
    day: pd.Timestamp
    # These trading days come before `day`, oldest first, as far back as the longest sequence reaches.
    earlier: list[pd.Timestamp]
    specs: list[TableSpec]
    store: TableStore
    updates: list[str]
    data: Path | None
    inputs: Path | None
    supplied: list[SuppliedFile]
    seconds: float
    now: Callable[[], datetime]

    def missing_days(self, table_id: str) -> list[pd.Timestamp]:
        lead = max(spec.lead_days for spec in self.specs if spec.id == table_id)
        days = [*self.earlier[len(self.earlier) - lead :], self.day]
        return [day for day in days if not self.store.has(table_id, day)]


def run(job: NightlyJob, table_ids: list[str]) -> dict[str, Failure]:
    """Returns the failures by table id. A failure of the update has the key `UPDATE`."""
    with job.store.lock(), tempfile.TemporaryDirectory() as scratch:
        pending = [table_id for table_id in table_ids if job.missing_days(table_id)]
        failures: dict[str, Failure] = {}
        # Without a data folder to look at, only the tables can show that the update has been done.
        updated = _data_has_day(job) if job.data else bool(table_ids)
        if job.updates and (pending or not updated):
            try:
                _update_data(job)
            except Failure as failure:
                return {UPDATE: failure}
            if job.data and not _data_has_day(job):
                failures[UPDATE] = NotReady(job.data, f"the update has not brought {job.day:%Y-%m-%d}")
        inputs = cache(lambda: _inputs(job, Path(scratch)))
        files = SuppliedTables(job.supplied, job.specs)
        for table_id in pending:
            specs = [spec for spec in job.specs if spec.id == table_id]
            try:
                if model := specs[0].model:
                    values = _scored(job, specs, model)
                elif factor := specs[0].factor:
                    values = _computed(job, specs, factor, inputs())
                else:
                    values = _supplied(job, specs, files)
                _write(job, specs[0], values)
            except Failure as failure:
                failures[table_id] = failure
        return failures


def _update_data(job: NightlyJob) -> None:
    variables = {"QLIVE_DAY": f"{job.day:%Y-%m-%d}"}
    for command in job.updates:
        say(f"running {command}")
        _process.run(f"--update {command}", command, None, job.seconds, variables)


def _data_has_day(job: NightlyJob) -> bool:
    try:
        return job.data is not None and job.day in provider.calendar(job.data)
    except BadInput:
        return False


def _inputs(job: NightlyJob, scratch: Path) -> Inputs:
    if job.inputs:
        return Inputs.of_folder(job.inputs, scratch)
    assert job.data, "the command line requires one of the two"
    return Inputs.of_provider(job.data, scratch)


def _computed(job: NightlyJob, specs: list[TableSpec], factor: Factor, inputs: Inputs) -> pd.Series:
    readiness.require_inputs(inputs, factor.text, job.day)
    values = compute(factor, inputs, job.day, job.seconds)
    values = values[days_of(values) <= job.day]
    readiness.require_values(values, job.day, readiness.MIN_VALUES, factor)
    prices = inputs.table(PRICES)
    input_days = distinct_days(prices)
    input_days = input_days[input_days <= job.day]
    if len(input_days) > 1:
        quoted = values.reindex(prices.index[days_of(prices).isin(input_days[-LOOK_AHEAD_DAYS:])])
        look_ahead.require_none(factor, inputs, quoted, input_days[-2], job.seconds)
    for spec in specs:
        drift.require_research_values(spec, values, input_days)
    return values


def _scored(job: NightlyJob, specs: list[TableSpec], model: SavedModel) -> pd.Series:
    assert job.data, "the command line requires it"
    readiness.require_data(job.data, model.fields, job.day)
    # The same run scores the research's last days again, which are then held against pred.pkl.
    first_day = min(job.earlier[-1], *(days_of(spec.research).min() for spec in specs))
    values = scores.compute(model, job.data, first_day, job.day, job.seconds)
    values = values.set_axis(canonical_index(values.index))
    readiness.require_values(values, job.day, readiness.MIN_VALUES, model)
    for spec in specs:
        drift.require_research_scores(spec, values, job.day)
    return values


def _supplied(job: NightlyJob, specs: list[TableSpec], files: SuppliedTables) -> pd.Series:
    values, file = files.values(specs[0])
    location = f"{specs[0].feature} in {file}"
    table_id = specs[0].id
    before = job.earlier[-1]
    # A file may hold only the new day, and is then judged against the table written the day before.
    recent = values
    if before not in distinct_days(values) and job.store.path(table_id, before).exists():
        recent = pd.concat([job.store.read(table_id, before), values])
    readiness.require_values(recent, job.day, readiness.MIN_VALUES, location)
    if specs[0].is_scores:
        # A static factor may well stay the same for a quarter.
        readiness.require_new(recent.to_frame("score"), job.day, location)
    for spec in specs:
        drift.require_research_values(spec, values, None)
    return values


def _write(job: NightlyJob, spec: TableSpec, values: pd.Series) -> None:
    """The evening's own day comes last, as its arrival lets the daemon go on."""
    lacking = []
    for day in job.missing_days(spec.id):
        of_day = values[days_of(values) == day].droplevel("datetime").astype(spec.dtype)
        if of_day.notna().any():
            job.store.write(spec.id, day, of_day, job.now())
            say(f"wrote {job.store.path(spec.id, day)} with {of_day.count()} values")
        elif day > days_of(spec.research).max():
            lacking.append(day)
    if lacking:
        raise NotReady(spec, f"the model's sequence also needs {lacking[0]:%Y-%m-%d}, which has no values")
