"""Packs a run's pickles with the user's code and files, so that `qlive-nightly` can score without the workspace."""

import pickle
from pathlib import Path
from typing import Any

from .. import _expressions
from .._files import read_bytes
from .._saved_model import archive
from .._saved_model.scores import SavedModel
from . import loaders, qlib_session, workflow
from .periods import Period

MAX_FILE_BYTES = 256 << 20


def saved_model(
    periods: list[Period], config: dict[str, Any], workspace: Path, modules: dict[str, Path]
) -> SavedModel | str:
    """Returns the reason instead, if the run did not save all that scoring needs."""
    packed = []
    fields = {"close"}
    files = {_module_file(name, path): read_bytes(path) for name, path in modules.items()}
    for period in periods:
        handler = period.dataset.handler
        if period.model_file is None:
            return "the run saved no model as params.pkl"
        if loaders.reads_files(handler):
            return "the run read features from a file, which has no later days"
        if not loaders.is_daily(handler):
            return "the run read bars that are not daily"
        saved = period.artifacts / "dataset"
        dataset = read_bytes(saved) if saved.is_file() else pickle.dumps(period.dataset)
        packed.append(archive.SavedPeriod(period.first_day, read_bytes(period.model_file), dataset))
        fields = fields.union(*map(_expressions.fields, loaders.expressions(handler).values()))
        files |= _model_inputs(period.task, workspace)
    settings = qlib_session.kept_settings(config)
    if operators := settings.get("custom_ops"):
        settings["custom_ops"] = [_importable(operator) for operator in operators]
    content = archive.pack(packed, workflow.plain(settings), files)
    return SavedModel(content, sorted(fields), str(periods[-1].artifacts))


def _module_file(name: str, path: Path) -> str:
    stem = f"{archive.MODULES}/{name.replace('.', '/')}"
    return f"{stem}/__init__.py" if path.name == "__init__.py" else f"{stem}.py"


def _importable(operator: Any) -> Any:
    return {"class": operator.__name__, "module_path": operator.__module__} if isinstance(operator, type) else operator


def _model_inputs(task: dict[str, Any], workspace: Path) -> dict[str, bytes]:
    """A model such as HIST opens the files that its settings name each time that it predicts."""
    files = {}
    for value in workflow.settings_of(task["model"]).values():
        if not isinstance(value, str) or Path(value).is_absolute() or ".." in Path(value).parts:
            continue
        if workflow.is_file(workspace, value) and (workspace / value).stat().st_size <= MAX_FILE_BYTES:
            files[f"{archive.WORKSPACE}/{Path(value).as_posix()}"] = read_bytes(workspace / value)
    return files
