"""Turns a fitted Qlib model into plain files."""

import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .._errors import BadInput
from .._files import json_bytes
from .research import SCORE_TABLE_REMEDY

# With these objectives, XGBoost's score is the plain sum of its trees.
XGBOOST_OBJECTIVES = {
    *("reg:squarederror", "reg:linear", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror"),
    *("reg:quantileerror", "rank:pairwise", "rank:ndcg", "rank:map"),
}

Files = dict[str, bytes]
# It takes the dataset, with its rows loaded, and the features' names.
Writer = Callable[[Any, list[str]], Files]


def writer(model: Any, location: object) -> Writer:
    """Refuses a model with no export before any data is loaded.

    It goes by what the model holds, so that subclasses export too. The check then shows if one computes more.
    """
    inner: Any = getattr(model, "model", None)
    if _is_lightgbm(inner) and type(model).__name__ == "LGBModel":
        return lambda dataset, names: {"model.txt": inner.model_to_string().encode()}
    if _is_lightgbm(inner):
        # qlive takes a bare model.txt only from LGBModel itself.
        return lambda dataset, names: _ensemble([inner], [1.0], [names])
    if _is_from(inner, "xgboost") and hasattr(inner, "save_raw"):
        xgboost_files = _xgboost(inner, location)
        return lambda dataset, names: xgboost_files
    if _is_from(inner, "catboost"):
        return lambda dataset, names: _catboost(inner)
    members = getattr(model, "ensemble", None)
    if isinstance(members, list) and all(map(_is_lightgbm, members)) and hasattr(model, "sub_features"):
        return lambda dataset, names: _ensemble(members, model.sub_weights, model.sub_features)
    if np.ndim(getattr(model, "coef_", None)) == 1 and hasattr(model, "intercept_"):
        return lambda dataset, names: _linear(model, names, location)
    # Loading the model imported PyTorch, if the model has anything to do with it.
    if "torch" in sys.modules:
        from . import torch_call

        if torch_call.networks(model):
            return lambda dataset, names: _onnx(model, dataset, names, location)
    cause = f"{type(model).__name__} is not a LightGBM, XGBoost, CatBoost, DoubleEnsemble, linear or PyTorch model"
    raise BadInput(location, f"{cause}; {SCORE_TABLE_REMEDY}")


def _is_lightgbm(booster: Any) -> bool:
    return hasattr(booster, "model_to_string")


def _is_from(value: Any, package: str) -> bool:
    return any(kind.__module__.partition(".")[0] == package for kind in type(value).__mro__)


def _xgboost(booster: Any, location: object) -> Files:
    content = bytes(booster.save_raw("json"))
    learner = json.loads(content)["learner"]
    kind = learner["gradient_booster"]["name"]
    objective = learner["objective"]["name"]
    if kind != "gbtree" or objective not in XGBOOST_OBJECTIVES:
        cause = f"qlive runs XGBoost's gbtree with a regression or ranking objective, not {kind} with {objective}"
        raise BadInput(location, f"{cause}; {SCORE_TABLE_REMEDY}")
    return {"model.json": json_bytes({"kind": "xgboost"}), "model.xgboost.json": content}


def _catboost(model: Any) -> Files:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "model.json")
        model.save_model(str(path), format="json")
        return {"model.json": json_bytes({"kind": "catboost"}), "model.catboost.json": path.read_bytes()}


def _ensemble(boosters: list[Any], weights: Any, features: list[Any]) -> Files:
    files = {}
    members = []
    for number, (booster, weight, names) in enumerate(zip(boosters, weights, features, strict=True)):
        file = f"models/{number}.txt"
        files[file] = booster.model_to_string().encode()
        members.append({"file": file, "weight": float(weight), "features": list(map(str, names))})
    return files | {"model.json": json_bytes({"kind": "ensemble", "members": members})}


def _linear(model: Any, names: list[str], location: object) -> Files:
    if len(model.coef_) != len(names):
        raise BadInput(
            location, f"it has {len(model.coef_)} coefficients for {len(names)} features; {SCORE_TABLE_REMEDY}"
        )
    coefficients = dict(zip(names, np.asarray(model.coef_).tolist(), strict=True))
    description = {"kind": "linear", "coefficients": coefficients, "intercept": float(model.intercept_)}
    return {"model.json": json_bytes(description)}


def _onnx(model: Any, dataset: Any, names: list[str], location: object) -> Files:
    from . import torch_call, torch_onnx

    call = torch_call.observe(model, dataset, len(names), location)
    description = {"kind": "onnx", **call.sequence}
    return {"model.json": json_bytes(description), "model.onnx": torch_onnx.export(call, location)}
