"""One ZIP file with all that scoring needs, apart from the data and the installed libraries."""

import io
import zipfile
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .._files import json_bytes

DESCRIPTION = "saved_model.json"
# The user's own modules are in this folder, each under the name by which the pickles know it.
MODULES = "modules"
# Files that the model opens by a relative path are in this folder, where the worker runs.
WORKSPACE = "workspace"


@dataclass(frozen=True)
class SavedPeriod:
    """A model that scores from `first_day` until the next period begins. Only a rolling run has several."""

    first_day: pd.Timestamp
    model: bytes
    dataset: bytes


def pack(periods: list[SavedPeriod], qlib_settings: dict[str, Any], own_files: dict[str, bytes]) -> bytes:
    files = dict(own_files)
    listed = []
    for number, period in enumerate(periods):
        model = f"periods/{number}/model.pkl"
        dataset = f"periods/{number}/dataset.pkl"
        files |= {model: period.model, dataset: period.dataset}
        listed.append({"first_day": f"{period.first_day:%Y-%m-%d}", "model": model, "dataset": dataset})
    files[DESCRIPTION] = json_bytes({"qlib_init": qlib_settings, "periods": listed})
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in sorted(files):
            # An entry made in this way has a fixed time, so the same run gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), files[name], zipfile.ZIP_DEFLATED)
    return packed.getvalue()
