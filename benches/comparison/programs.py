"""Builds and installs what is compared, when it is first needed, and runs it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cached_property
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PEERS = ROOT / "benches" / "peers"
VNPY = "4.5.0"

Result = dict[str, Any]


class Failure(Exception):
    """A program failed, or its result is wrong."""


def require(holds: bool, fault: str) -> None:
    if not holds:
        raise Failure(fault)


def run(*command: str | Path) -> tuple[str, float, float]:
    """Returns the output, the seconds from start to exit, and the most mebibytes held."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=errors, cwd=ROOT)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        output.seek(0)
        errors.seek(0)
        require(process.returncode == 0, f"{' '.join(map(str, command))}\n{errors.read()[-2000:]}")
        return output.read(), seconds, usage.ru_maxrss / 1024


def measure(*command: str | Path) -> Result:
    """For a program whose last line is a JSON object."""
    output, seconds, mebibytes = run(*command)
    return {"process_seconds": seconds, "process_mebibytes": mebibytes, **json.loads(output.splitlines()[-1])}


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
        manifest, target = PEERS / "barter" / "Cargo.toml", self.cache / "barter"
        return executables("build", "--release", "--manifest-path", manifest, "--target-dir", target)["barter-peer"]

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

    def kernel(self, *arguments: str | Path) -> Result:
        return measure(self.built["kernels"], *arguments)

    def daemon(self, *arguments: str | Path) -> Result:
        return measure(self.built["daemon"], *arguments)

    def peer(self, name: str, *arguments: str | Path) -> Result:
        return measure(self.python, PEERS / f"{name}.py", *arguments)

    def named(self, package: str) -> str:
        """With the version that is installed."""
        script = f"from importlib.metadata import version; print(version('{package}'))"
        return f"{package} {run(self.python, '-c', script)[0].strip()}"
