"""Proves that a run's saved model gives the run's scores, and that it does not look ahead."""

from pathlib import Path

import pandas as pd

from .._errors import CheckFailed, say
from .._panels import days_of, difference, distinct_days
from .._process import ProgramFailed
from .._saved_model.scores import SavedModel, compute
from .scoring import NETWORK_FLOOR, NETWORK_TOLERANCE

CUT_FRACTIONS = (0.3, 0.9)
AS_GIVEN = "--static score takes the scores as given, and you then supply each day's"


def prove(model: SavedModel, expected: pd.Series, data: Path, seconds: float) -> tuple[pd.Series, list[pd.Timestamp]]:
    """Returns the saved model's scores, and the days at which the data was cut."""
    days = distinct_days(expected)
    try:
        found = compute(model, data, days[0], days[-1], seconds, hides_later_days=False)
    except ProgramFailed as failure:
        raise ProgramFailed("--score-table", f"{failure}\n{AS_GIVEN}") from failure
    if cause := _disagreement(expected, found, "the run predicted", "it now gives"):
        remedy = "If the data has changed, give its old state with --data. If not, the model is random or looks ahead"
        raise CheckFailed(model, f"it does not reproduce pred.pkl: {cause}. {remedy}. {AS_GIVEN}")
    cuts = sorted({days[int(len(days) * fraction)] for fraction in CUT_FRACTIONS})
    for cut in cuts:
        shorter = compute(model, data, days[0], cut, seconds)
        past = found[days_of(found) <= cut]
        if cause := _disagreement(past, shorter, "the whole history gives", f"history up to {cut:%Y-%m-%d} gives"):
            remedy = "Its backtest used what was not yet known; correct the model and repeat the research"
            raise CheckFailed(model, f"it looks ahead, or is random: {cause}. {remedy}")
    say(f"the saved model reproduces {expected.count()} scores, and the same on history cut at {len(cuts)} days")
    return found.reindex(expected.index), cuts


def _disagreement(expected: pd.Series, found: pd.Series, expected_text: str, found_text: str) -> str | None:
    rows = expected.index.union(found.index)
    differing = difference(expected.reindex(rows), found.reindex(rows), NETWORK_TOLERANCE, NETWORK_FLOOR)
    return differing.describe(expected_text, found_text) if differing else None
