"""Loads a run's features as the run did, and passes them through the processors as the run fitted them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from qlib.data.dataset import DatasetH, TSDatasetH

from .._errors import BadInput, CheckFailed
from .._panels import days_of, distinct_days, stamp_text
from . import loaders, periods, processors, workflow
from .periods import Period
from .research import SCORE_TABLE_REMEDY, Research


@dataclass(frozen=True)
class _Processed:
    inputs: pd.DataFrame
    described: list[dict[str, Any]]


def require_supported(period: Period) -> None:
    dataset = period.dataset
    known_methods = (DatasetH._prepare_seg, TSDatasetH._prepare_seg)
    if not isinstance(dataset, DatasetH) or type(dataset)._prepare_seg not in known_methods:
        cause = f"{type(dataset).__name__} is neither DatasetH nor TSDatasetH"
        raise BadInput(period.artifacts, f"{cause}; {SCORE_TABLE_REMEDY}")
    if getattr(dataset, "flt_col", None):
        raise BadInput(period.artifacts, f"qlive cannot repeat the dataset's flt_col; {SCORE_TABLE_REMEDY}")
    processors.require_supported(periods.infer_processors(dataset.handler), period.artifacts)
    loaders.require_supported(dataset.handler, period.artifacts)


def read(research: Research, fitted: list[Period]) -> list[list[dict[str, Any]]]:
    """Fills in the research's features, and returns each period's processors."""
    location = research.location
    # The last period's handler reaches furthest. The check of the scores shows if an earlier one loaded other values.
    dataset = fitted[-1].dataset
    handler = dataset.handler
    loader = loaders.usable(handler, workflow.settings_of(fitted[-1].task["dataset"]).get("handler"))
    # Running sums depend on where a query starts, so the whole period is loaded although only its end is used.
    loaded = loader.load(handler.instruments, handler.start_time, handler.end_time).sort_index()
    days = distinct_days(loaded)
    scored_days = distinct_days(research.predictions)
    if not scored_days.isin(days).all():
        cause = f"it lacks {stamp_text(scored_days.difference(days)[0])}, which the run scored"
        raise CheckFailed(research.data, f"{cause}; give the run's own data with --data")
    lead = getattr(dataset, "step_len", 0)

    def with_lead(scored: pd.DataFrame) -> pd.DataFrame:
        first, last = (days.get_loc(day) for day in distinct_days(scored)[[0, -1]])
        return loaded[days_of(loaded).isin(days[max(0, first - lead) : last + 1])]

    processed = [
        _process(period, with_lead(periods.scored_by(number, fitted, research.predictions)))
        for number, period in enumerate(fitted)
    ]
    names = list(processed[0].inputs.columns)
    if any(list(other.inputs.columns) != names for other in processed):
        raise BadInput(location, f"its periods have different features; {SCORE_TABLE_REMEDY}")
    research.features = loaders.sources(loader, names, location)
    research.missing_together = loaders.missing_together(loader, names)
    research.processors = processed[0].described
    raw = with_lead(research.predictions)["feature"].rename(columns=str)[names]
    research.raw = raw.astype({name: "float64" for name, kind in raw.dtypes.items() if kind != "float32"})
    if any(other.described for other in processed):
        own_days = [periods.scored_by(number, fitted, other.inputs) for number, other in enumerate(processed)]
        research.inputs = pd.concat(own_days)
    research.lead_days = lead
    if expressions := {name: source for name, source in research.features.items() if isinstance(source, str)}:
        loaders.require_expressions_hold(expressions, research.raw, handler)
    return [other.described for other in processed]


def _process(period: Period, loaded: pd.DataFrame) -> _Processed:
    handler = period.dataset.handler
    chain = periods.infer_processors(handler)
    processed = loaded.copy()
    for processor in chain:
        processed = processor(processed)
    # The dataset gets these rows, so that the model's own `predict` can run on them.
    handler._data = loaded
    handler._infer = processed
    handler._learn = processed
    period.dataset.cal = list(distinct_days(loaded))
    inputs = processed["feature"].rename(columns=str)
    names = list(inputs.columns)
    return _Processed(inputs, [processors.describe(processor, names, period.artifacts) for processor in chain])
