"""Recovers the workflow of a rolling run, of which Qlib records only each period's task."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import _pickles
from .._errors import BadInput, say
from . import workflow
from .mlruns import Run


def workflow_beside(period: Run) -> Path | None:
    """`qlib.contrib.rolling` does not record its YAML, which is usually in the folder where it was started."""
    task = _pickles.settings(period.artifacts / "task")
    fitting = []
    for path in sorted(period.workspace.glob("*.y*ml")) if period.workspace else []:
        with suppress(BadInput):
            if workflow.plain(workflow.read(path)["task"]["model"]) == workflow.plain(task["model"]):
                fitting.append(path)
    if len(fitting) != 1:
        return None
    say(f"taking the strategy and the backtest from {fitting[0]}, which has the periods' model")
    return fitting[0]


def whole_task(period_task: dict[str, Any], configured: dict[str, Any] | None, handler: Any) -> dict[str, Any]:
    """Returns a period's task with what Qlib took out of it: the backtest, and the settings of a cached handler."""
    if configured is None:
        return period_task
    task = period_task | {"record": configured["record"]}
    settings = workflow.settings_of(task["dataset"])
    original = workflow.settings_of(configured["dataset"]).get("handler")
    if isinstance(settings.get("handler"), str) and isinstance(original, dict):
        handler_settings = workflow.settings_of(original)
        # The rolling module replaces the label with one of its own horizon.
        fields = getattr(handler.data_loader, "fields", None)
        if "data_loader" not in handler_settings and isinstance(fields, dict) and "label" in fields:
            handler_settings["label"] = list(fields["label"][0])
        settings["handler"] = original | {"kwargs": handler_settings}
    return task | {"dataset": task["dataset"] | {"kwargs": settings}}
