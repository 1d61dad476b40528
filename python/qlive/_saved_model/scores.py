"""Runs a saved model in a process and a folder of its own."""

import io
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from .. import _process
from .._panels import read_parquet
from . import past_data
from .archive import WORKSPACE


@dataclass(frozen=True)
class SavedModel:
    archive: bytes
    # These are the columns of the data that its expressions read.
    fields: list[str]
    origin: str

    def __str__(self) -> str:
        return f"the saved model ({self.origin})"


def compute(
    model: SavedModel,
    data: Path,
    first_day: pd.Timestamp,
    last_day: pd.Timestamp,
    seconds: float,
    hides_later_days: bool = True,
) -> pd.Series:
    """Returns the scores of these days."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch, "model")
        with zipfile.ZipFile(io.BytesIO(model.archive)) as archive:
            archive.extractall(folder)
        (folder / WORKSPACE).mkdir(exist_ok=True)
        visible = past_data.until(data, last_day, Path(scratch)) if hides_later_days else data
        result = Path(scratch, "scores.parquet")
        arguments = [str(folder), str(visible), f"{first_day:%Y-%m-%d}", f"{last_day:%Y-%m-%d}", str(result)]
        _process.run_python(str(model), ["-m", f"{__package__}.worker", *arguments], folder / WORKSPACE, seconds)
        return read_parquet(result)["score"]
