"""Tables that come from the user's own files: static factors and scores."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from .._arguments import path
from .._errors import BadInput
from .._table_file import columns_named, only_or_named_column, read_table
from .bundles import TableSpec


@dataclass(frozen=True)
class SuppliedFile:
    """`name` is a feature's name or a table's id. A file without one serves each table that it has a column for."""

    name: str | None
    file: Path


def parse(texts: list[str], specs: list[TableSpec]) -> list[SuppliedFile]:
    wanted = [spec for spec in specs if spec.is_supplied]
    names = {name for spec in wanted for name in (spec.id, spec.feature)}
    found = []
    for text in texts:
        name, _, file = text.partition("=")
        if not text or (name in names and not file):
            raise BadInput(f"--table {text}", "it names no file; expected FILE or NAME=FILE")
        if name in names:
            found.append(SuppliedFile(name, path(file)))
        elif file and not any(mark in name for mark in "/\\") and not path(text).exists():
            raise BadInput(
                f"--table {text}", f"no bundle takes such a table; they take {', '.join(sorted(names)) or 'none'}"
            )
        else:
            found.append(SuppliedFile(None, path(text)))
    return found


class SuppliedTables:
    """Finds each table's values in the user's files. One attempt reads each file once."""

    def __init__(self, supplied: list[SuppliedFile], specs: list[TableSpec]) -> None:
        self._supplied = supplied
        self._needs = specs
        self._read: dict[Path, pd.DataFrame] = {}

    def candidates(self, spec: TableSpec) -> list[SuppliedFile]:
        if by_id := [entry for entry in self._supplied if entry.name == spec.id]:
            return by_id
        # Two models' scores, or two factors of one name, must not be fed from one file by accident.
        if any(other.is_supplied and other.feature == spec.feature and other.id != spec.id for other in self._needs):
            raise BadInput(spec, f"another table is also named {spec.feature}; give --table {spec.id}=FILE")
        for name in (spec.feature, None):
            if entries := [entry for entry in self._supplied if entry.name == name]:
                return entries
        raise BadInput(spec, f"{spec.bundle} needs it from you; give --table {spec.feature}=FILE")

    def values(self, spec: TableSpec) -> tuple[pd.Series, Path]:
        entries = self.candidates(spec)
        having = [entry for entry in entries if entry.name or columns_named(self._table(entry.file), spec.feature)]
        if len(having) != 1:
            files = ", ".join(str(entry.file) for entry in having or entries)
            raise BadInput(files, f"exactly one of the --table files must have a column {spec.feature}")
        file = having[0].file
        return only_or_named_column(self._table(file), spec.feature, file), file

    def _table(self, file: Path) -> pd.DataFrame:
        if file not in self._read:
            self._read[file] = read_table(file)
        return self._read[file]
