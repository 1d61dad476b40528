"""Finds code that may have computed a factor. Names are not identities, so only running it can tell."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._errors import BadInput, blaming
from .._factors.compute import Factor, Function, Script
from .._files import read_bytes, read_json

SAVED_ANSWER = "sota_factors_aligned.json"
POINTERS = "factor_meta.json"
ALL_WORKSPACES = "RD-Agent_workspace"


def usual_places(workspace: Path) -> list[Path]:
    """RD-Agent writes each factor in a workspace of its own, beside that of the experiment."""
    beside = [workspace.parent] if workspace.parent.name == ALL_WORKSPACES else []
    saved = [workspace / SAVED_ANSWER, workspace.parent / "api" / SAVED_ANSWER]
    return [path for path in (*saved, workspace, *beside) if path.exists()]


def candidates(name: str, places: list[Path]) -> Iterator[Factor]:
    for place in places:
        if place.is_dir():
            scripts = filter(Path.is_file, {*place.glob("*.py"), *place.glob("*/factor.py")})
            for path in sorted(scripts, key=lambda path: (-path.stat().st_mtime, path)):
                # Other scripts of a workspace must not be run merely for naming the factor.
                if b"result.h5" in read_bytes(path):
                    yield from _script(name, path)
            yield from candidates(name, [path for path in (place / SAVED_ANSWER, place / POINTERS) if path.is_file()])
        elif place.suffix.lower() == ".json":
            yield from in_document(name, read_json(place), str(place))
        else:
            yield from _script(name, place)


def in_document(name: str, document: dict[str, Any], origin: str) -> Iterator[Factor]:
    if not {"aligned_factors", "factors"} & document.keys():
        raise BadInput(origin, f"expected the content of {SAVED_ANSWER} or {POINTERS}")
    with blaming(origin, f"the entry of {name} is not as RD-Agent writes it"):
        if source := (document.get("aligned_factors") or {}).get(name, {}).get("source_code"):
            yield Factor(name, Script(source.encode()), origin)
        for entry in document.get("factors") or []:
            if entry["name"] == name and entry.get("impl_module"):
                function = Function(entry["impl_module"], entry["impl_func"], str(entry["impl_version"]))
                yield Factor(name, function, f"{function.impl_module}.{function.impl_func}")


def _script(name: str, path: Path) -> Iterator[Factor]:
    source = read_bytes(path)
    named = re.search(rf"(?<![^\W_]){re.escape(name)}(?!\w)", source.decode(errors="replace"))
    if named or name in (path.stem, path.parent.name):
        yield Factor(name, Script(source), str(path))
