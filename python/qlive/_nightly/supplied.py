"""Tables that come from the user's own files: static factors and scores."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from .._arguments import path
from .._errors import BadInput
from .._table_file import columns_named, numbers, read_table
from .bundles import Need


@dataclass(frozen=True)
class Supplied:
    """`name` is a feature's name or a table's id. A file without one serves each table that it has a column for."""

    name: str | None
    file: Path


def parse(texts: list[str], needs: list[Need]) -> list[Supplied]:
    wanted = [need for need in needs if need.factor is None]
    names, found = {name for need in wanted for name in (need.id, need.feature)}, []
    for text in texts:
        name, _, file = text.partition("=")
        if not text or (name in names and not file):
            raise BadInput(f"--table {text}", "it names no file; expected FILE or NAME=FILE")
        if name in names:
            found.append(Supplied(name, path(file)))
        elif file and not any(mark in name for mark in "/\\") and not path(text).exists():
            raise BadInput(
                f"--table {text}", f"no bundle takes such a table; they take {', '.join(sorted(names)) or 'none'}"
            )
        else:
            found.append(Supplied(None, path(text)))
    return found


class Files:
    """One attempt's view of the files, each read once."""

    def __init__(self, supplied: list[Supplied], needs: list[Need]) -> None:
        self._supplied, self._needs = supplied, needs
        self._read: dict[Path, pd.DataFrame] = {}

    def candidates(self, need: Need) -> list[Supplied]:
        if by_id := [entry for entry in self._supplied if entry.name == need.id]:
            return by_id
        # Two models' scores, or two factors of one name, must not be fed from one file by accident.
        if any(other.factor is None and other.feature == need.feature and other.id != need.id for other in self._needs):
            raise BadInput(need, f"another table is also named {need.feature}; give --table {need.id}=FILE")
        for name in (need.feature, None):
            if entries := [entry for entry in self._supplied if entry.name == name]:
                return entries
        raise BadInput(need, f"{need.bundle} needs it from you; give --table {need.feature}=FILE")

    def values(self, need: Need) -> tuple[pd.Series, Path]:
        entries = self.candidates(need)
        having = [entry for entry in entries if entry.name or columns_named(self._table(entry.file), need.feature)]
        if len(having) != 1:
            files = ", ".join(str(entry.file) for entry in having or entries)
            raise BadInput(files, f"exactly one of the --table files must have a column {need.feature}")
        file, table = having[0].file, self._table(having[0].file)
        return numbers(table, table.columns[0] if table.shape[1] == 1 else need.feature, file), file

    def _table(self, file: Path) -> pd.DataFrame:
        if file not in self._read:
            self._read[file] = read_table(file)
        return self._read[file]
