"""The workflow as plain values, with what defaults hid written out."""

import datetime
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
import yaml

from .._errors import BadInput
from .._files import read_text, read_yaml
from .._panels import distinct_days, is_intraday, stamp_text

# A bundle keeps this file for `qlive-retrain`. Unlike conf.yaml, it has every setting in the form that `qrun` takes.
RUNNABLE = "code/qrun.yaml"
# qlive takes an export that has this file as a Python class.
CLASS_FILE = "strategy.py"


def is_template(path: Path) -> bool:
    return any(mark in line.split("#")[0] for line in read_text(path).splitlines() for mark in ("{{", "{%"))


def read(path: Path) -> dict[str, Any]:
    if is_template(path):
        raise BadInput(path, "this is a template; give a copy with the values that the run used filled in")
    workflow = read_yaml(path)
    require_task(workflow.get("task"), path)
    return workflow


def require_model_and_dataset(task: Any, location: Path) -> None:
    if not isinstance(task, dict) or not {"model", "dataset"} <= task.keys():
        raise BadInput(location, "expected a Qlib task with a model and a dataset")


def require_task(task: Any, location: Path) -> None:
    require_model_and_dataset(task, location)
    if backtest_record(task) is None:
        raise BadInput(
            location, "there is no PortAnaRecord, so the run has no strategy to trade; add one and run it again"
        )


def class_name(config: Any) -> str:
    named = config.get("class", "") if isinstance(config, dict) else config
    return str(named if isinstance(named, str) else getattr(named, "__name__", type(named).__name__)).split(".")[-1]


def backtest_record(task: dict[str, Any]) -> Any:
    records = task.get("record") or []
    records = records if isinstance(records, list | tuple) else [records]
    return next((record for record in records if class_name(record) == "PortAnaRecord"), None)


def backtest_config(task: dict[str, Any]) -> dict[str, Any]:
    """It is empty where the run took `PortAnaRecord`'s defaults."""
    return dict(settings_of(backtest_record(task)).get("config") or {})


def settings_of(config: Any) -> dict[str, Any]:
    return dict(config.get("kwargs") or {}) if isinstance(config, dict) else {}


def is_file(workspace: Path, setting: str) -> bool:
    """A setting may be any text, such as an expression that is too long for a file's name."""
    try:
        return (workspace / setting).is_file()
    except OSError:
        return False


def with_whole_paths(value: Any, workspace: Path, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: with_whole_paths(member, workspace, key) for key, member in value.items()}
    if isinstance(value, list):
        return [with_whole_paths(member, workspace) for member in value]
    # Only a text with a suffix is taken for a file, since a market or a class may share a file's name.
    if isinstance(value, str) and (name == "riskmodel_root" or (Path(value).suffix and is_file(workspace, value))):
        return str((workspace / value).resolve())
    return value


def plain(value: Any) -> Any:
    """Returns a copy that YAML can hold. A task that was built in Python may have objects in it."""
    match value:
        case np.generic():
            return plain(value.item())
        case None | bool() | int() | float() | str():
            return value
        case dict():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple() | np.ndarray() | pd.Index():
            return [plain(item) for item in value]
        case slice():
            return plain([value.start, value.stop])
        case datetime.date():
            return stamp_text(value)
        case PurePath():
            return str(value)
        case type():
            return value.__name__
        case _:
            return class_of(value)


def class_of(instance: object) -> dict[str, Any]:
    return {"class": type(instance).__name__, "module_path": type(instance).__module__}


def described(config: dict[str, Any], task: dict[str, Any]) -> dict[str, Any]:
    """Most of `qlib_init` is left out, as the address of a store may hold a password."""
    start = {key: value for key, value in (config.get("qlib_init") or {}).items() if key in ("provider_uri", "region")}
    return {"qlib_init": plain(start), "task": plain(task)}


def day(value: Any, default: pd.Timestamp) -> pd.Timestamp:
    return default if value is None else pd.Timestamp(str(value))


def tested_period(segment: Any, predictions: pd.DataFrame) -> list[pd.Timestamp]:
    """A segment may be open, or reach past the data that the run had."""
    days = distinct_days(predictions)
    # Whether a bare date includes its minute bars depends on its type, so only the scores tell.
    if is_intraday(days):
        return [days[0], days[-1]]
    (first, last) = plain(segment)
    return [day(first, days[0]), min(day(last, days[-1]), days[-1])]


def with_dataset(workflow: dict[str, Any], dataset: dict[str, Any]) -> dict[str, Any]:
    return workflow | {"task": workflow["task"] | {"dataset": dataset}}


def text(workflow: dict[str, Any]) -> bytes:
    header = "# The workflow that ran, as qlive-export recovered it.\n"
    body: str = yaml.safe_dump(plain(workflow), sort_keys=False, allow_unicode=True, width=1 << 20)
    return (header + body).encode()
