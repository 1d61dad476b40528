"""Builds and installs what is compared, when it is first needed, and runs it."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PEERS = ROOT / "benches" / "peers"
COST = Path(__file__).with_name("cost.py")
VNPY = "4.5.0"

Result = dict[str, Any]


@dataclass(frozen=True)
class Cost:
    seconds: float
    processor_seconds: float
    mebibytes: float


class Failure(Exception):
    """A program failed, or its result is wrong."""


def require(holds: bool, fault: str) -> None:
    if not holds:
        raise Failure(fault)


@contextmanager
def on_cores(count: int | None) -> Iterator[None]:
    """Programs that start meanwhile get only this many cores, however many threads they make. `None` gives all."""
    allowed = os.sched_getaffinity(0)
    count = count or len(allowed)
    require(len(allowed) >= count, f"it needs {count} cores")
    os.sched_setaffinity(0, sorted(allowed)[-count:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def run(*command: str | Path, cores: int | None = None) -> tuple[str, Cost]:
    """Returns the program's output, and what it cost from its start to its exit."""
    # A file, unlike a pipe, does not make the program wait for its reader.
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        with on_cores(cores):
            status = subprocess.call([sys.executable, "-S", COST, *command], stdout=output, stderr=errors, cwd=ROOT)
        output.seek(0)
        errors.seek(0)
        require(status == 0, f"{' '.join(map(str, command))}\n{errors.read()[-2000:]}")
        printed, figures = output.read().rsplit("\n", 1)
        return printed, Cost(*map(float, figures.split()))


def measure(*command: str | Path, cores: int | None = None) -> Result:
    """For a program whose last line is a JSON object."""
    output, cost = run(*command, cores=cores)
    return {"process_seconds": cost.seconds, "process_mebibytes": cost.mebibytes, **json.loads(output.splitlines()[-1])}


def executables(*arguments: str | Path) -> dict[str, Path]:
    print("building ...", file=sys.stderr)
    messages = map(json.loads, run("cargo", *arguments, "--locked", "--message-format=json")[0].splitlines())
    return {it["target"]["name"]: Path(it["executable"]) for it in messages if it.get("executable")}


class Programs:
    def __init__(self) -> None:
        self.cache = (ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "compare").resolve()
        self.cache.mkdir(parents=True, exist_ok=True)
        self._scratch = tempfile.TemporaryDirectory(dir=self.cache)
        self.scratch = Path(self._scratch.name)

    @cached_property
    def built(self) -> dict[str, Path]:
        return executables("build", "--release", "--workspace", "--bins", "--bench=kernels", "--bench=daemon")

    @cached_property
    def barter(self) -> Path:
        return self._build_peer("barter")

    @cached_property
    def nautilus(self) -> Path:
        return self._build_peer("nautilus")

    def _build_peer(self, name: str) -> Path:
        manifest, target = PEERS / name / "Cargo.toml", self.cache / name
        return executables("build", "--release", "--manifest-path", manifest, "--target-dir", target)[f"{name}-peer"]

    @cached_property
    def python(self) -> Path:
        environment, wanted = self.cache / "python", PEERS / "requirements.txt"
        python, installed = environment / "bin" / "python", environment / "installed.txt"
        if not installed.exists() or installed.read_text() != wanted.read_text():
            print("installing the peers ...", file=sys.stderr)
            run(sys.executable, "-m", "venv", environment)
            run(python, "-m", "pip", "install", "--requirement", wanted)
            run(python, "-m", "pip", "install", "--no-deps", f"vnpy=={VNPY}")
            shutil.copy(wanted, installed)
        return python

    @cached_property
    def fixtures(self) -> Path:
        folder = Path(os.environ.get("QLIVE_SHARED", ROOT.parent / "shared")).resolve() / "fixtures"
        require(folder.is_dir(), f"it needs the real data in {folder}; set QLIVE_SHARED")
        return folder

    @property
    def data(self) -> Path:
        return self.fixtures / "cn-daily"

    @property
    def export(self) -> Path:
        return self.fixtures / "qlib-runs" / "alpha158-lgb"

    def trained(self, kind: str) -> Path:
        """Returns an export with a model of XGBoost or CatBoost, which is kept until its trainer changes."""
        trainer = PEERS / "train_trees.py"
        kept = self.cache / f"{kind}_{hashlib.sha256(trainer.read_bytes()).hexdigest()[:12]}"
        if not kept.exists():
            print(f"training {kind} ...", file=sys.stderr)
            expressions, factors, out = (self.scratch / name for name in ("expressions.json", "factors.csv", kind))
            features = json.loads((self.export / "features.json").read_text())
            expressions.write_text(json.dumps(features | {"close": "$close"}))
            # Only the model's size matters here, so half a year of rows is enough.
            rows = ("--data", self.data, "--market", "csi300", "--start", "2024-01-02", "--end", "2024-06-28")
            run(self.built["qlive"], "factors", "--expressions", expressions, *rows, "--out", factors)
            run(self.python, trainer, kind, self.export, factors, out)
            out.rename(kept)
        return kept

    def kernel(self, *arguments: str | Path, cores: int | None = None) -> Result:
        return measure(self.built["kernels"], *arguments, cores=cores)

    def daemon(self, *arguments: str | Path) -> Result:
        return measure(self.built["daemon"], *arguments)

    def peer(self, name: str, *arguments: str | Path, cores: int | None = None) -> Result:
        return measure(self.python, PEERS / f"{name}.py", *arguments, cores=cores)

    def named(self, package: str) -> str:
        """With the version that is installed."""
        script = f"from importlib.metadata import version; print(version('{package}'))"
        return f"{package} {run(self.python, '-c', script)[0].strip()}"
