"""Reads a Qlib data folder without Qlib."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from .._errors import BadInput, as_bad_input
from .._files import read_text
from .._panels import LEVELS

SUFFIX = ".day.bin"
FORMAT_VERSION = 2


def _refuse_newer(folder: Path) -> None:
    """Only a folder that `qlive data import` wrote has a version."""
    if (path := folder / "qlive-data.json").is_file():
        with as_bad_input(path, "it is not as `qlive data import` writes it"):
            if (version := json.loads(read_text(path))["format_version"]) > FORMAT_VERSION:
                raise BadInput(path, f"format {version} is newer than this package's; upgrade the qlive package")


def calendar(folder: Path) -> pd.DatetimeIndex:
    _refuse_newer(folder)
    path = folder / "calendars" / "day.txt"
    if not path.is_file():
        raise BadInput(folder, "not a Qlib data folder, as it has no calendars/day.txt; check --data")
    with as_bad_input(path, "expected one date a line"):
        return pd.DatetimeIndex([line for line in read_text(path).splitlines() if line.strip()], dtype="datetime64[ns]")


def fields(folder: Path) -> list[str]:
    return sorted({path.name.removesuffix(SUFFIX) for path in folder.glob(f"features/*/*{SUFFIX}")})


def read(folder: Path, names: list[str]) -> pd.DataFrame:
    """Returns what `D.features(D.instruments(), ...)` gives: float32, with a row of NaN for a suspended day."""
    days = calendar(folder)
    listing = folder / "instruments" / "all.txt"
    listed: dict[str, np.ndarray] = {}
    for number, line in enumerate(read_text(listing).splitlines(), 1):
        if line.strip():
            with as_bad_input(f"{listing}, line {number}", "expected an instrument, a first day and a last day"):
                instrument, first, last = (cell.strip() for cell in line.split("\t"))
                listed[instrument] = listed.get(instrument, False) | ((days >= first) & (days <= last))
    is_imported = (folder / "qlive-data.json").is_file()
    frames = {}
    for instrument, rows in listed.items():
        values: np.ndarray = np.full((len(days), len(names)), np.nan, np.float32)
        stored: np.ndarray = np.zeros(len(days), bool)
        for column, name in enumerate(names):
            path = folder / "features" / instrument.lower() / (name + SUFFIX)
            if path.is_file() and (content := np.fromfile(path, "<f4")).size:
                if is_imported and content[0] >= 0:
                    # An update adds to the files first, and to the calendar last.
                    content = content[: 1 + max(len(days) - int(content[0]), 0)]
                    if content.size == 1:
                        continue
                if not 0 <= content[0] <= len(days) - (content.size - 1):
                    raise BadInput(path, "it does not fit the calendar; finish or repeat the data update")
                span = slice(int(content[0]), int(content[0]) + content.size - 1)
                values[span, column] = content[1:]
                stored[span] = True
        frames[instrument] = pd.DataFrame(values, days, names)[rows & stored]
    if not frames:
        raise BadInput(listing, "it lists no instrument")
    return pd.concat(frames, names=LEVELS[::-1]).swaplevel().sort_index()
