"""Finds the data that a factor's code read during the research."""

from pathlib import Path

import numpy as np

from .._factors.compute import Factor
from .._factors.inputs import PRICES, Inputs
from .plain_workspace import read_numbers
from .research import Research

SOURCE_DATA = "factor_implementation_source_data"


class InputSearch:
    def __init__(self, research: Research, given: Path | None, scratch: Path) -> None:
        self._research, self._given, self._scratch = research, given, scratch
        self._opened: dict[Path, Inputs] = {}

    def of(self, factor: Factor) -> Inputs:
        workspace = self._research.workspace
        usual = (workspace.parent.parent / SOURCE_DATA, Path(factor.origin).parent, workspace)
        folder = self._given or next((path for path in usual if path.is_absolute() and (path / PRICES).is_file()), None)
        place = folder or self._research.data or self._research.bars or workspace
        if place not in self._opened:
            self._opened[place] = Inputs.of_folder(folder, self._scratch) if folder else self._built(place)
        return self._opened[place]

    def _built(self, place: Path) -> Inputs:
        if place == self._research.bars:
            return Inputs(place, {PRICES: lambda: read_numbers(place).astype(np.float32)}, self._scratch, built=True)
        return Inputs.of_provider(place, self._scratch)
