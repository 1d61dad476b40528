"""Scores features with nothing but an export folder's model files."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._files import read_json, read_text
from .._panels import days_of

# Trees give the same bits. The others add in float32, in an order that differs between libraries.
NETWORK_TOLERANCE = 1e-5
NETWORK_FLOOR = 1e-6
BATCH_ROWS = 4096
TREES = ("lightgbm", "xgboost", "catboost", "ensemble")


def description(folder: Path) -> dict[str, Any]:
    return read_json(folder / "model.json") if (folder / "model.json").exists() else {"kind": "lightgbm"}


def tolerance(folder: Path, inputs: pd.DataFrame) -> tuple[float, Any]:
    """Returns the relative and the absolute tolerance. A linear model has an absolute one for each row."""
    model = description(folder)
    if model["kind"] in TREES:
        return 1e-12, 0.0
    if model["kind"] != "linear":
        return NETWORK_TOLERANCE, NETWORK_FLOOR
    # Least squares on collinear features gives large terms that cancel, and float32 rounded each of them.
    sizes = np.abs(inputs.to_numpy(np.float64)) @ np.abs([model["coefficients"][name] for name in inputs.columns])
    rounding = np.sqrt(inputs.shape[1]) * 2.0**-24 * np.nan_to_num(sizes, posinf=0.0)
    return NETWORK_TOLERANCE, NETWORK_FLOOR + rounding


def score(folder: Path, inputs: pd.DataFrame, first_day: pd.Timestamp) -> pd.Series:
    """Rows before `first_day` only lead into sequences."""
    scored = inputs[days_of(inputs) >= first_day]
    model = description(folder)
    if model["kind"] in TREES:
        return pd.Series(_tree_scores(folder, model, scored), scored.index, dtype="float64")
    if model["kind"] == "linear":
        weights = [model["coefficients"][name] for name in scored.columns]
        return pd.Series(scored.to_numpy(np.float64) @ weights + model["intercept"], scored.index)
    run = onnx_scorer((folder / "model.onnx").read_bytes())
    if "steps" in model:
        batches = _sequences(inputs, first_day, model["steps"], model["fill"])
    else:
        batches = (scored.iloc[first : first + BATCH_ROWS].to_numpy() for first in range(0, len(scored), BATCH_ROWS))
    return pd.Series(np.concatenate([run(batch) for batch in batches]), scored.index)


def _tree_scores(folder: Path, model: dict[str, Any], inputs: pd.DataFrame) -> Any:
    if model["kind"] == "xgboost":
        import xgboost

        booster = xgboost.Booster(model_file=bytearray((folder / "model.xgboost.json").read_bytes()))
        return booster.predict(xgboost.DMatrix(inputs.to_numpy()), validate_features=False)
    if model["kind"] == "catboost":
        import catboost

        return catboost.CatBoost().load_model(str(folder / "model.catboost.json"), "json").predict(inputs.to_numpy())
    if model["kind"] == "ensemble":
        members = model["members"]
        terms = (_lightgbm_scores(folder / each["file"], inputs[each["features"]]) * each["weight"] for each in members)
        return sum(terms) / np.sum([member["weight"] for member in members])
    return _lightgbm_scores(folder / "model.txt", inputs)


def _lightgbm_scores(path: Path, inputs: pd.DataFrame) -> Any:
    import lightgbm

    return lightgbm.Booster(model_str=read_text(path)).predict(inputs.to_numpy())


def onnx_scorer(model: bytes) -> Callable[[Any], Any]:
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    return lambda rows: session.run(None, {"features": np.ascontiguousarray(rows, np.float32)})[0]


def _sequences(inputs: pd.DataFrame, first_day: pd.Timestamp, steps: int, fill: str) -> Iterator[Any]:
    """A fill repeats a neighbouring row where a stock has none. It leaves a row's own NaN alone."""
    day, _ = pd.factorize(days_of(inputs), sort=True)
    stock, _ = pd.factorize(inputs.index.get_level_values("instrument"))
    row_at = np.full((steps - 1 + day.max() + 1, stock.max() + 1), np.nan)
    row_at[day + steps - 1, stock] = np.arange(len(inputs))
    values = np.vstack([inputs.to_numpy(np.float32), np.full((1, inputs.shape[1]), np.nan, np.float32)])
    scored = np.flatnonzero(days_of(inputs) >= first_day)
    for first in range(0, len(scored), BATCH_ROWS):
        batch = scored[first : first + BATCH_ROWS]
        rows = pd.DataFrame(row_at[day[batch] + np.arange(steps)[:, None], stock[batch]])
        if fill == "ffill":
            rows = rows.ffill()
        elif fill != "none":
            rows = rows.ffill().bfill()
        yield values[rows.fillna(len(inputs)).to_numpy(np.int64).T]
