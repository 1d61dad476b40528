"""Whether a day's data has wholly arrived. A table is never rewritten, so half a day must not be taken for the day."""

import re
from pathlib import Path

import pandas as pd

from .._errors import Failure
from .._factors import provider
from .._factors.inputs import PRICES, Inputs
from .._panels import days_of, distinct_days

# Suspensions and delistings hardly ever take a tenth of the market in a day, but a download that broke off does.
MIN_ROWS = 0.9
# A factor may be missing by design, so its count of values moves more.
MIN_VALUES = 0.5
USUAL_DAYS = 5
# In a short list of stocks, this many suspensions are already a large share.
FEW = 3


class NotReady(Failure):
    """Trying again later may succeed."""


def require_inputs(inputs: Inputs, code: str | None, day: pd.Timestamp) -> None:
    for name in inputs.read_by(code):
        location = f"{name} of {inputs.origin}"
        _require_table(inputs.table(name), code, day, location)
        if name == PRICES:
            require_new(inputs.table(name), day, location)


def require_data(folder: Path, fields: list[str], day: pd.Timestamp) -> None:
    """Checks the fields of a Qlib data folder that a model reads."""
    if day not in provider.calendar(folder):
        raise NotReady(folder, f"its calendar does not have {day:%Y-%m-%d}")
    table = _recent(provider.read(folder, fields), day)
    _require_table(table, None, day, folder)
    require_new(table, day, folder)


def _require_table(table: pd.DataFrame, code: str | None, day: pd.Timestamp, location: object) -> None:
    table = _recent(table, day)
    counts = table.notna().any(axis=1).groupby(level="datetime").sum()
    require_count(counts, day, MIN_ROWS, location)
    for column in table.columns:
        filled = table[column].notna().groupby(level="datetime").sum()
        # Vendors deliver some columns, such as money flow, hours after the bars.
        used = code is None or re.search(rf"(?<!\w){re.escape(column.lstrip('$'))}(?!\w)", code)
        if used and len(filled) > 1 and (filled >= MIN_ROWS * counts).iloc[:-1].all():
            require_count(filled, day, MIN_VALUES, f"column {column} in {location}")


def require_values(values: pd.Series, day: pd.Timestamp, share: float, location: object) -> None:
    require_count(_recent(values, day).notna().groupby(level="datetime").sum(), day, share, location)


def require_count(counts: pd.Series, day: pd.Timestamp, share: float, location: object) -> None:
    today = counts.get(day, 0)
    before = counts[counts.index < day]
    if today == 0:
        last = f" (its last are of {before.index[-1]:%Y-%m-%d})" if before.any() else ""
        raise NotReady(location, f"it has no values for {day:%Y-%m-%d}{last}")
    if len(before) and today < min(share * before.min(), before.min() - FEW):
        raise NotReady(
            location, f"it has {today} instruments on {day:%Y-%m-%d}, but {before.min()} or more on the days before"
        )


def require_new(table: pd.DataFrame, day: pd.Timestamp, location: object) -> None:
    days = distinct_days(_recent(table, day))
    if len(days) > 1 and table.xs(day).sort_index().equals(table.xs(days[-2]).sort_index()):
        raise NotReady(location, f"its values for {day:%Y-%m-%d} only repeat those of {days[-2]:%Y-%m-%d}")


def _recent(table: pd.DataFrame | pd.Series, day: pd.Timestamp) -> pd.DataFrame | pd.Series:
    days = distinct_days(table)
    return table[days_of(table).isin(days[days <= day][-USUAL_DAYS - 1 :])]
