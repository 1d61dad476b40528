"""A generated factor's code, and how to run it."""

import json
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from .. import _process
from .._errors import BadInput
from .._files import read_json
from .._table_file import only_or_named_column, read_table
from .inputs import Inputs

WORKER = ["-m", f"{__package__}.worker"]


@dataclass(frozen=True)
class Script:
    """A `factor.py`: it reads files in its folder and writes `result.h5`."""

    source: bytes


@dataclass(frozen=True)
class Function:
    """A function of a shared library. `impl_sha256`, of its source, is learnt at export and required afterwards."""

    impl_module: str
    impl_func: str
    impl_version: str
    impl_sha256: str | None = None


@dataclass(frozen=True)
class Factor:
    name: str
    code: Script | Function
    origin: str

    def __str__(self) -> str:
        return f"factor {self.name} ({self.origin})"

    @property
    def text(self) -> str | None:
        """The source shows which inputs it reads. A library function has none here, and may read any."""
        return self.code.source.decode(errors="replace") if isinstance(self.code, Script) else None


def compute(factor: Factor, inputs: Inputs, last_day: pd.Timestamp | None, seconds: float) -> pd.Series:
    """Runs the code in a process and a folder of its own, on the inputs up to `last_day`."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        inputs.copy_into(folder, factor.text, last_day)
        if isinstance(factor.code, Script):
            (folder / "factor.py").write_bytes(factor.code.source)
            _process.run_python(str(factor), ["factor.py"], folder, seconds)
        else:
            _process.run_python(str(factor), [*WORKER, "compute", json.dumps(asdict(factor.code))], folder, seconds)
        if not (folder / "result.h5").is_file():
            raise _process.ProgramFailed(factor, "it wrote no result.h5")
        try:
            return only_or_named_column(read_table(folder / "result.h5"), factor.name, "result.h5")
        except BadInput as error:
            raise _process.ProgramFailed(factor, str(error).removeprefix(str(folder))) from error


def source_hash(factor: Factor, function: Function, seconds: float) -> str:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        _process.run_python(str(factor), [*WORKER, "identify", json.dumps(asdict(function))], Path(scratch), seconds)
        return str(read_json(Path(scratch, "identity.json"))["impl_sha256"])
