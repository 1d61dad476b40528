"""Reads an RD-Agent workspace that has `derived_*` files in place of `mlruns`. It needs no Qlib and runs no pickle."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import _pickles
from .._errors import BadInput, as_bad_input
from .._files import read_json
from .._table_file import numbers, read_table
from . import workflow
from .research import FileFeature, Research

SCORES = "derived_scores.csv"
FEATURES = "derived_features_and_scores.csv"
POSITIONS = "derived_positions.csv"
BARS = "derived_bars.csv"
REPORT = "ret_schema.json"


def read(folder: Path, workflow_file: Path | None, data: Path | None, scores_only: bool) -> Research:
    predictions = read_numbers(folder / SCORES, ["score"])
    raw = read_numbers(folder / FEATURES).drop(columns="score", errors="ignore")
    path = workflow_file or _workflow_that_ran(folder, list(raw.columns))
    config = workflow.read(path)
    described = workflow.described(config, config["task"])
    research = Research(folder, folder, described, predictions, {}, _backtest(folder), data, folder / BARS)
    if scores_only:
        return research
    if not _fits(config["task"], list(raw.columns)):
        cause = f"its features are not among those of {FEATURES}, or its model is not LGBModel"
        raise BadInput(path, f"{cause}; name the workflow that ran with --workflow")
    handler = _handler_settings(config["task"])
    if handler.get("infer_processors") or handler.get("shared_processors"):
        raise BadInput(path, "it has processors, whose fitted values only the run's mlruns folder holds")
    expressions = _expressions(handler)
    research.features = {name: expressions.get(name, FileFeature(generated=True)) for name in raw.columns}
    research.raw = raw.astype(dict.fromkeys(expressions, np.float32))
    research.model_files = {"model.txt": _pickles.lightgbm_text(model_file(folder)).encode()}
    return research


def model_file(folder: Path) -> Path:
    if (folder / "model.pkl").exists() and not (folder / "params.pkl").exists():
        return folder / "model.pkl"
    return folder / "params.pkl"


def read_numbers(path: Path, names: list[str] | None = None) -> pd.DataFrame:
    table = read_table(path)
    if table.empty:
        raise BadInput(path, "it has no values")
    return pd.DataFrame({name: numbers(table, name, path) for name in names or table.columns})


def _workflow_that_ran(folder: Path, names: list[str]) -> Path:
    """A workspace holds every template of its kind, and its metadata names any one of them."""
    fitting = []
    refused = []
    for path in sorted(folder.glob("*.yaml")):
        try:
            if _fits(workflow.read(path)["task"], names):
                fitting.append(path)
        except BadInput as error:
            refused.append(str(error))
    if len(fitting) != 1:
        cause = f"{len(fitting)} workflows fit the run's model and features; name the one that ran with --workflow"
        raise BadInput(folder, "\n  ".join([cause, *map(str, fitting or refused)]))
    return fitting[0]


def _fits(task: dict[str, Any], names: list[str]) -> bool:
    expressions = _expressions(_handler_settings(task))
    return workflow.class_name(task["model"]) == "LGBModel" and bool(expressions) and expressions.keys() <= set(names)


def _handler_settings(task: dict[str, Any]) -> dict[str, Any]:
    return workflow.settings_of(workflow.settings_of(task["dataset"]).get("handler"))


def _expressions(config: Any) -> dict[str, str]:
    """Collects every `feature: [expressions, names]` in a loader's settings, at any depth."""
    match config:
        case {"feature": [list(expressions), list(names)]} if len(expressions) == len(names):
            return dict(zip(map(str, names), map(str, expressions), strict=True))
        case dict() | list():
            members = config.values() if isinstance(config, dict) else config
            return {name: text for member in members for name, text in _expressions(member).items()}
        case _:
            return {}


def _backtest(folder: Path) -> dict[str, pd.DataFrame]:
    tables = {}
    if (folder / POSITIONS).is_file():
        held = read_numbers(folder / POSITIONS, ["amount"])
        tables["positions.csv"] = held.rename_axis(["date", "instrument"]).reset_index()
    if (folder / REPORT).is_file():
        with as_bad_input(folder / REPORT, "expected a pandas table with `datetime` and `account`"):
            report = pd.DataFrame(read_json(folder / REPORT)["data"]).drop(columns="index", errors="ignore")
            # Midnight is labelled UTC, but means the date.
            days = pd.to_datetime(report.pop("datetime").str[:10])
            tables["report.csv"] = pd.concat([days.rename("date"), report.pop("account"), report], axis=1)
    return tables
