"""Sets Qlib and Python up as `qrun` had them."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .._errors import BadInput, blaming
from .._factors import provider

# Caches, stores and servers of the research are left out: they change no value, and an export must write nothing.
KEPT_SETTINGS = ("region", "custom_ops", "kernels", "trade_unit", "limit_threshold", "deal_price")


def data_folder(settings: dict[str, Any], workspace: Path, given: Path | None, place: Path) -> Path:
    recorded = settings.get("provider_uri", "~/.qlib/qlib_data/cn_data")
    recorded = recorded.get("day", recorded) if isinstance(recorded, dict) else recorded
    if given is None and not settings:
        raise BadInput(place, "the run does not record its Qlib data folder; name it with --data")
    folder = given or (workspace / Path(str(recorded)).expanduser()).resolve()
    if not folder.is_dir():
        raise BadInput(place, f"the run's data folder, {recorded}, is not here; name it with --data")
    provider.calendar(folder)
    return folder


@contextmanager
def started(config: dict[str, Any], workspace: Path, data: Path) -> Iterator[None]:
    import qlib

    paths, before = config.get("sys") or {}, (Path.cwd(), list(sys.path), sys.dont_write_bytecode)
    listed = [[entry] if isinstance(entry, str) else entry for entry in (paths.get("path"), paths.get("rel_path"))]
    sys.path += [str(workspace / entry) for entries in [*listed, ["."]] for entry in entries or []]
    sys.dont_write_bytecode = True
    os.chdir(workspace)
    try:
        settings = {key: value for key, value in (config.get("qlib_init") or {}).items() if key in KEPT_SETTINGS}
        with blaming("qlib_init", "Qlib cannot start with the run's settings"):
            qlib.init(provider_uri=str(data), logging_level=logging.WARNING, **settings)
        yield
    finally:
        os.chdir(before[0])
        sys.path[:], sys.dont_write_bytecode = before[1:]


def import_files(config: Any) -> None:
    """Qlib gives a `module_path` that is a file a made-up module name, by which its pickles then know it."""
    from qlib.utils import get_module_by_module_path

    if isinstance(config, dict) and str(config.get("module_path")).endswith(".py"):
        with blaming(Path(config["module_path"]).resolve(), "the workflow names this file, but it cannot be imported"):
            get_module_by_module_path(config["module_path"])
    if isinstance(config, dict | list):
        for item in config.values() if isinstance(config, dict) else config:
            import_files(item)
