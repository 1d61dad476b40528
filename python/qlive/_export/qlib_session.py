"""Sets Qlib and Python up as `qrun` had them."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .._errors import BadInput, as_bad_input
from .._factors import provider

# Caches, stores and servers of the research are left out: they change no value, and an export must write nothing.
KEPT_SETTINGS = ("region", "custom_ops", "kernels", "trade_unit", "limit_threshold", "deal_price")
NEVER_OWN = ("__main__", "qlib", "qlive")
# This attribute marks a module that the workflow names by its file, which may be anywhere.
NAMED_BY_FILE = "_qlive_named_by_file"


def data_folder(settings: dict[str, Any], workspace: Path, given: Path | None, location: Path) -> Path:
    recorded = settings.get("provider_uri", "~/.qlib/qlib_data/cn_data")
    recorded = recorded.get("day", next(iter(recorded.values()), "")) if isinstance(recorded, dict) else recorded
    if given is None and not settings:
        raise BadInput(location, "the run does not record its Qlib data folder; name it with --data")
    folder = given or (workspace / Path(str(recorded)).expanduser()).resolve()
    if not folder.is_dir():
        raise BadInput(location, f"the run's data folder, {recorded}, is not here; name it with --data")
    if (folder / "calendars" / "day.txt").is_file() or not any(folder.glob("calendars/*min.txt")):
        provider.calendar(folder)
    return folder


def _provider_uri(config: dict[str, Any], workspace: Path, data: Path) -> str | dict[str, str]:
    """A run may have a folder for each length of bar. `data` stands in for those whose bars it has."""
    recorded = (config.get("qlib_init") or {}).get("provider_uri")
    if not isinstance(recorded, dict):
        return str(data)

    def folder(frequency: str, own: object) -> Path:
        has_them = (data / "calendars" / f"{frequency}.txt").is_file()
        return data if has_them else (workspace / Path(str(own)).expanduser()).resolve()

    return {"day": str(data)} | {str(name): str(folder(name, own)) for name, own in recorded.items()}


def kept_settings(config: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in (config.get("qlib_init") or {}).items() if key in KEPT_SETTINGS}


def code_folders(config: dict[str, Any], workspace: Path) -> list[Path]:
    paths = config.get("sys") or {}
    folders = []
    for entries in (paths.get("path"), paths.get("rel_path"), "."):
        listed = [entries] if isinstance(entries, str) else entries or []
        folders += [(workspace / entry).resolve() for entry in listed]
    return folders


def own_modules(config: dict[str, Any], workspace: Path) -> dict[str, Path]:
    """Returns the source of each imported module that belongs to the research and is not installed."""
    folders = code_folders(config, workspace)
    found = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(file, str) or not file.endswith(".py") or name.partition(".")[0] in NEVER_OWN:
            continue
        path = Path(file).resolve()
        inner = path.parent if path.name == "__init__.py" else path.with_suffix("")
        # An environment may lie inside the workspace, but its modules are not named by their path from there.
        if any(inner == folder.joinpath(*name.split(".")) for folder in folders) or NAMED_BY_FILE in vars(module):
            found[name] = path
    return found


@contextmanager
def started(config: dict[str, Any], workspace: Path, data: Path) -> Iterator[None]:
    import qlib

    old_folder = Path.cwd()
    old_path = list(sys.path)
    old_bytecode_setting = sys.dont_write_bytecode
    old_modules = set(sys.modules)
    sys.path += map(str, code_folders(config, workspace))
    sys.dont_write_bytecode = True
    os.chdir(workspace)
    try:
        with as_bad_input("qlib_init", "Qlib cannot start with the run's settings"):
            provider_uri = _provider_uri(config, workspace, data)
            qlib.init(provider_uri=provider_uri, logging_level=logging.WARNING, **kept_settings(config))
        yield
    finally:
        # Another run's module of the same name must not find this one's.
        for name in own_modules(config, workspace).keys() - old_modules:
            del sys.modules[name]
        os.chdir(old_folder)
        sys.path[:] = old_path
        sys.dont_write_bytecode = old_bytecode_setting


def import_files(config: Any) -> None:
    """Qlib gives a `module_path` that is a file a made-up module name, by which its pickles then know it."""
    from qlib.utils import get_module_by_module_path

    if isinstance(config, dict) and str(config.get("module_path")).endswith(".py"):
        with as_bad_input(
            Path(config["module_path"]).resolve(), "the workflow names this file, but it cannot be imported"
        ):
            setattr(get_module_by_module_path(config["module_path"]), NAMED_BY_FILE, True)
    if isinstance(config, dict | list):
        for item in config.values() if isinstance(config, dict) else config:
            import_files(item)
