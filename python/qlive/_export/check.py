"""Scores the test period again from the exported files, and compares that with the run's predictions."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

from .._errors import CheckFailed, Failure
from .._files import read_json, read_text
from .._panels import days_of, difference, distinct_days, read_parquet, stamp_text
from . import scoring
from .research import Research

PROCESSORS = "processors.json"
REMEDY = (
    "If the data has changed since the run, give its old state with --data, or run the research again. "
    "If the model, dataset or handler is a class of your own, see --score-table"
)


def require_same_scores(folder: Path, research: Research) -> int:
    """Returns how many scores were compared."""
    expected = research.predictions["score"]
    if research.bars:
        # Without Qlib's data, only the days whose features the workspace kept can be scored.
        expected = expected[days_of(expected).isin(distinct_days(research.raw))]
    features = _features(folder, research.raw)
    periods = scoring.description(folder).get("periods") or [{"folder": ".", "first_day": days_of(expected).min()}]
    starts = [pd.Timestamp(period["first_day"]) for period in periods]
    days = distinct_days(features)
    for period, start, end in zip(periods, starts, [*starts[1:], pd.Timestamp.max], strict=True):
        lead_start = days[max(0, days.searchsorted(start) - research.lead_days)]
        inputs = features[(days_of(features) >= lead_start) & (days_of(features) < end)]
        own_processors = folder / period["folder"] / PROCESSORS
        if entries := json.loads(read_text(own_processors if own_processors.exists() else folder / PROCESSORS)):
            from . import processors

            inputs = processors.apply(entries, inputs)
        scored = expected[(days_of(expected) >= start) & (days_of(expected) < end)]
        _require_period(folder / period["folder"], inputs, scored, research)
    if not (compared := int(expected.notna().sum())):
        raise CheckFailed(research.location, "there is no score to check the export against")
    return compared


def _require_period(folder: Path, inputs: pd.DataFrame, expected: pd.Series, research: Research) -> None:
    try:
        found = scoring.score(folder, inputs, days_of(expected).min())
    except (Failure, ModuleNotFoundError, MemoryError):
        raise
    except Exception as error:
        raise CheckFailed(
            research.location, f"the model cannot score the {inputs.shape[1]} features ({error})"
        ) from error
    if len(unmatched := expected.index.symmetric_difference(found.index)):
        day, instrument = unmatched[0]
        scorer = "the run" if unmatched[0] in expected.index else "the export"
        raise CheckFailed(research.location, f"only {scorer} scores {instrument} on {stamp_text(day)}. {REMEDY}")
    tolerance = scoring.tolerance(folder, inputs.reindex(expected.index))
    if differing := difference(expected, found.reindex(expected.index), *tolerance):
        values = differing.describe("the run predicted", "the exported files give")
        raise CheckFailed(research.location, f"the export does not reproduce the run: {values}. {REMEDY}")


def _features(folder: Path, raw: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for name, expression in read_json(folder / "features.json").items():
        if table := re.fullmatch(r"Table\('(.+)'\)", expression):
            values = read_parquet(folder / "tables" / f"{table[1]}.parquet")["value"]
            columns[name] = values.reindex(raw.index).astype(raw[name].dtype)
        else:
            columns[name] = raw[name]
    features = pd.DataFrame(columns)
    if (folder / "tables.json").exists() and (together := read_json(folder / "tables.json")["missing_together"]):
        features.loc[features[together].isna().any(axis=1), together] = np.nan
    return features
