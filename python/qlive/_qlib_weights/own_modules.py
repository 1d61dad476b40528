"""Imports the user's modules from their text, since only one file goes into a bundle."""

import linecache
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Importer(MetaPathFinder, Loader):
    def __init__(self, sources: Mapping[str, str]) -> None:
        self._sources = sources

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._sources:
            return None
        return ModuleSpec(name, self, is_package=any(other.startswith(f"{name}.") for other in self._sources))

    def exec_module(self, module: ModuleType) -> None:
        text = self._sources[module.__name__]
        file_name = f"{module.__name__} in strategy.py"
        linecache.cache[file_name] = (len(text), None, text.splitlines(keepends=True), file_name)
        exec(compile(text, file_name, "exec", dont_inherit=True), vars(module))


@contextmanager
def importable(sources: Mapping[str, str]) -> Iterator[None]:
    """The modules are forgotten afterwards, so that nothing in them lasts from one decision to the next."""
    importer = _Importer(sources)
    hidden = {name: sys.modules.pop(name) for name in sources if name in sys.modules}
    sys.meta_path.insert(0, importer)
    try:
        yield
    finally:
        sys.meta_path.remove(importer)
        for name in sources:
            sys.modules.pop(name, None)
        sys.modules.update(hidden)
