"""Writes Qlib's fitted processors as `processors.json`, and reads them back for the check."""

from typing import Any

import numpy as np
import pandas as pd
from qlib.data.dataset import processor as qlib_processors
from qlib.utils.data import robust_zscore, zscore

from .._errors import BadInput
from .research import SCORE_TABLE_REMEDY

FITTED = {
    "RobustZScoreNorm": ("mean_train", "std_train"),
    "ZScoreNorm": ("mean_train", "std_train"),
    "MinMaxNorm": ("min_val", "max_val"),
}
COLUMN_FILTERS = ("DropCol", "FilterCol")
ACROSS_STOCKS = ("ProcessInf", "CSZScoreNorm", "CSRankNorm", "CSZFillna")
UNFITTED = ("Fillna", "TanhProcess", "DropnaProcessor", *ACROSS_STOCKS, *COLUMN_FILTERS)
SETTINGS = ("fields_group", "clip_outlier", "fill_value")


def require_supported(processors: list[Any], location: object) -> None:
    for kind in map(type, processors):
        if kind.__module__ != qlib_processors.__name__ or kind.__name__ not in (*FITTED, *UNFITTED):
            raise BadInput(location, f"qlive has no processor {kind.__module__}.{kind.__name__}; {SCORE_TABLE_REMEDY}")


def describe(processor: Any, names: list[str], location: object) -> dict[str, Any]:
    entry: dict[str, Any] = {"class": type(processor).__name__}
    entry |= {key: getattr(processor, key) for key in SETTINGS if hasattr(processor, key)}
    if entry["class"] == "CSZScoreNorm":
        entry["method"] = "robust" if processor.zscore_func is robust_zscore else "zscore"
    if entry["class"] in FITTED and processor.fit_end_time is not None:
        # Parity holds this day against the start of the test.
        entry["fit_end_time"] = pd.Timestamp(str(processor.fit_end_time))
    for key in FITTED.get(entry["class"], ()):
        values = getattr(processor, key)
        fitted = {
            str(name): value
            for (group, name), value in zip(processor.cols, values.tolist(), strict=True)
            if group == "feature"
        }
        if infinite := [name for name in names if np.isinf(fitted.get(name, 0.0))]:
            cause = f"{entry['class']} fitted an infinite {key} for {infinite[0]}"
            raise BadInput(location, f"{cause}; put ProcessInf before it, and run the workflow again")
        entry["dtype"] = str(values.dtype)
        entry[key] = {name: None if np.isnan(fitted[name]) else fitted[name] for name in names if name in fitted}
    return entry


def as_configured(entry: dict[str, Any]) -> dict[str, Any]:
    return {"class": entry["class"], "kwargs": {key: entry[key] for key in (*SETTINGS, "method") if key in entry}}


def apply(entries: list[dict[str, Any]], features: pd.DataFrame) -> pd.DataFrame:
    """Runs Qlib's arithmetic with nothing but the exported values."""
    names = list(features.columns)
    frame = pd.concat({"feature": features}, axis=1)
    for entry in entries:
        groups = entry.get("fields_group")
        groups = groups if isinstance(groups, list) else [groups]
        if entry["class"] in COLUMN_FILTERS or not {None, "feature"} & set(groups):
            continue
        processor = object.__new__(getattr(qlib_processors, entry["class"]))
        vars(processor).update(entry, fields_group="feature", cols=frame.columns)
        processor.zscore_func = robust_zscore if entry.get("method") == "robust" else zscore
        for key in FITTED.get(entry["class"], ()):
            setattr(processor, key, np.array([entry[key][name] for name in names], dtype=entry["dtype"]))
        frame = processor(frame)
    return frame["feature"]
