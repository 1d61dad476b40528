"""A panel holds values by day and instrument: a pandas object indexed by (`datetime`, `instrument`), as in Qlib.

In an intraday run each bar stands for a day.
"""

import datetime
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ._symbols import canonical

LEVELS = ["datetime", "instrument"]


def days_of(values: pd.DataFrame | pd.Series) -> pd.DatetimeIndex:
    return values.index.get_level_values("datetime")


def distinct_days(values: pd.DataFrame | pd.Series) -> pd.DatetimeIndex:
    return values.index.unique("datetime").sort_values()


def is_intraday(stamps: pd.DatetimeIndex) -> bool:
    return bool((stamps != stamps.normalize()).any())


def stamp_text(stamp: datetime.date) -> str:
    """Midnight stands for the day."""
    return f"{stamp:%Y-%m-%d %H:%M:%S}".removesuffix(" 00:00:00")


def canonical_index(index: pd.MultiIndex) -> pd.MultiIndex:
    codes, spellings = pd.factorize(index.get_level_values("instrument"))
    if (codes < 0).any():
        raise ValueError("a row has no instrument")
    symbols = pd.Categorical([canonical(spelling) for spelling in spellings]).take(codes)
    return pd.MultiIndex.from_arrays([index.get_level_values("datetime"), symbols.astype(object)], names=LEVELS)


def at_rows(values: pd.Series, rows: pd.MultiIndex) -> pd.Series:
    """Looks canonically spelt `values` up at `rows`, however those are spelt."""
    return values.reindex(canonical_index(rows)).set_axis(rows)


def write_parquet(frame: pd.DataFrame, path: Path) -> None:
    """NaN stays NaN, where pandas would write null."""
    frame = frame.sort_index()
    unit, kind = ("ms", pa.timestamp("ms")) if is_intraday(days_of(frame)) else ("D", pa.date32())
    columns = {
        "date": pa.array(days_of(frame).to_numpy().astype(f"datetime64[{unit}]"), kind),
        "instrument": pa.array(frame.index.get_level_values("instrument").to_numpy(dtype=object), pa.string()),
    }
    columns |= {name: pa.array(frame[name].to_numpy(), from_pandas=False) for name in frame.columns}
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table(columns), path, compression="snappy", use_dictionary=["date", "instrument"])


def read_parquet(source: Any) -> pd.DataFrame:
    """Reads what `write_parquet` wrote."""
    frame = pq.read_table(source).to_pandas(date_as_object=False)
    return frame.assign(datetime=frame.pop("date").astype("datetime64[ns]")).set_index(LEVELS)


@dataclass(frozen=True)
class Difference:
    """The first of `count` values that differ."""

    day: str
    instrument: str
    expected: float
    found: float
    count: int
    compared: int

    def describe(self, expected: str, found: str) -> str:
        return (
            f"on {self.day} for {self.instrument}, {expected} {self.expected!r} but {found} {self.found!r} "
            f"({self.count} of {self.compared} values differ)"
        )


def difference(expected: pd.Series, found: pd.Series, tolerance: float, floor: Any = 0.0) -> Difference | None:
    """Compares two series with the same rows. Missing and infinite values must be so in both.

    The tolerance is relative to each value plus the typical one, since rounding does not shrink where terms cancel.
    """
    want = expected.to_numpy(dtype=np.float64)
    got = found.to_numpy(dtype=np.float64)
    finite = np.abs(want[np.isfinite(want)])
    typical = float(np.median(finite)) if finite.size else 0.0
    differs = ~np.isclose(got, want, rtol=tolerance, atol=tolerance * typical + floor, equal_nan=True)
    if not differs.any():
        return None
    positions = np.flatnonzero(differs)
    first = positions[days_of(expected)[positions].argmin()]
    day, instrument = expected.index[first]
    return Difference(stamp_text(day), instrument, float(want[first]), float(got[first]), len(positions), len(want))
