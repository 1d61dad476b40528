"""A Qlib data folder as it was on an earlier evening.

Giving Qlib an end time is not enough: `Ref($close, -1)` reads past it, and so can any code of the user's.
"""

import shutil
from pathlib import Path

import pandas as pd

from .._errors import as_bad_input
from .._factors import provider
from .._files import read_text

# A feature file holds float32 values. The first is the position in the calendar of the second.
VALUE_BYTES = 4


def until(folder: Path, last_day: pd.Timestamp, scratch: Path) -> Path:
    """Returns the folder itself if it ends in time, and otherwise a shorter copy in `scratch`."""
    days = provider.calendar(folder)
    if days[-1] <= last_day:
        return folder
    days = days[days <= last_day]
    copy = scratch / "data"
    _write(copy / "calendars/day.txt", "".join(f"{day:%Y-%m-%d}\n" for day in days).encode())
    for path in folder.glob("instruments/*.txt"):
        _write(copy / path.relative_to(folder), _members(path, last_day).encode())
    for path in folder.glob(f"features/*/*{provider.SUFFIX}"):
        content = path.read_bytes()
        with as_bad_input(path, "it is not a Qlib feature file"):
            kept = len(days) - int(memoryview(content[:VALUE_BYTES]).cast("f")[0]) if content else 0
        if kept > 0:
            _write(copy / path.relative_to(folder), content[: (1 + kept) * VALUE_BYTES])
    # Each point-in-time record carries the day of its publication, which Qlib respects.
    if (folder / "financial").is_dir():
        shutil.copytree(folder / "financial", copy / "financial")
    return copy


def _members(path: Path, last_day: pd.Timestamp) -> str:
    lines = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        with as_bad_input(f"{path}, line {number}", "expected an instrument, a first day and a last day"):
            instrument, first, last = (cell.strip() for cell in line.split("\t")[:3])
            if pd.Timestamp(first) <= last_day:
                lines.append(f"{instrument}\t{first}\t{min(pd.Timestamp(last), last_day):%Y-%m-%d}\n")
    return "".join(lines)


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
