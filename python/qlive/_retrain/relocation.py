"""Lets a workflow run in a folder of its own, so that the research folder and its mlruns stay as they are."""

from pathlib import Path
from typing import Any

from .._export import qlib_session, workflow


def relocated(config: dict[str, Any], workspace: Path, data: Path) -> dict[str, Any]:
    """A store or a server of the research is left out, so the run goes into the new folder's mlruns."""
    start = qlib_session.kept_settings(config) | {"provider_uri": str(data)}
    folders = dict.fromkeys(map(str, qlib_session.code_folders(config, workspace)))
    return {
        "qlib_init": workflow.with_whole_paths(start, workspace),
        "sys": {"path": list(folders)},
        "task": workflow.with_whole_paths(config["task"], workspace),
    }
