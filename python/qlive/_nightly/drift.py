"""Catches values that are no longer what the model was trained on."""

import pandas as pd

from .._errors import CheckFailed, say, warn
from .._panels import days_of, difference, distinct_days
from .bundles import TableSpec

# Each dividend rescales forward-adjusted prices, and so rounds their float32 history anew.
TOLERANCE = 1e-4
# Vendors correct a few old bars. A changed unit, column or library changes far more.
MAX_SHARE = 0.01
# Inputs that start later than the research's did may still be warming up for this many trading days.
WARM_UP_DAYS = 250


def require_research_values(spec: TableSpec, values: pd.Series, input_days: pd.DatetimeIndex | None) -> None:
    """`input_days` are those of a factor's inputs. A table that the user supplies has none."""
    days = distinct_days(values)
    if input_days is not None and input_days[0] > spec.first_input_day:
        days = days.intersection(input_days[WARM_UP_DAYS:])
    # A source may drop a delisted stock's history.
    known = spec.research.index.get_level_values("instrument").isin(values.index.unique("instrument"))
    expected = spec.research[known & days_of(spec.research).isin(days)].dropna()
    if expected.empty:
        if spec.factor:
            warn(f"{spec}: its inputs do not reach far enough back to compare it with the research values")
    else:
        _require_close(spec, expected, values)


def require_research_scores(spec: TableSpec, scores: pd.Series, day: pd.Timestamp) -> None:
    """A saved model scores the same stocks as research did, so a score that is gone counts as changed."""
    expected = spec.research[days_of(spec.research) <= day].dropna()
    if expected.empty:
        warn(f"{spec}: {day:%Y-%m-%d} is before the run's last days, so nothing is compared with its scores")
        return
    _require_close(spec, expected, scores)
    say(f"{spec}: {len(expected)} scores were checked against the run's own")


def _require_close(spec: TableSpec, expected: pd.Series, values: pd.Series) -> None:
    if found := difference(expected, values.reindex(expected.index), TOLERANCE):
        cause = found.describe("the research had", "it is now")
        if found.count > MAX_SHARE * found.compared:
            remedy = "Check the data's units and adjustment and the libraries' versions, or repeat the research"
            raise CheckFailed(spec, f"it no longer gives the values of {spec.bundle}: {cause}. {remedy}")
        warn(f"{spec}: a few old values have changed: {cause}")
