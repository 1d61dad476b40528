import importlib.util
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

REPOSITORY = Path(__file__).resolve().parents[2]


@dataclass
class Outcome:
    code: int
    text: str
    out: Path | None = None

    def succeeded(self, *phrases):
        self.ended(0, *phrases)
        return self.out

    def ended(self, code, *phrases):
        assert self.code == code, self.text
        assert "qlive/_errors.py" not in self.text, self.text
        for phrase in phrases:
            assert phrase in self.text, self.text


def lacking(what):
    if os.environ.get("CI"):
        pytest.fail(f"CI lacks {what}")
    pytest.skip(f"needs {what}", allow_module_level=True)


def require_modules(*names):
    for name in names:
        if not importlib.util.find_spec(name):
            lacking(f"{name}, which scripts/test --full installs")


def require_program(name):
    return shutil.which(name) or lacking(f"{name}, which scripts/test --full installs")


def qlive_binary():
    return os.environ.get("QLIVE_BINARY") or lacking("the qlive program (set QLIVE_BINARY)")


def needed(requirements, extras=()):
    """Returns the installed distributions that these requirements bring in, by name."""
    found = {}
    for requirement in map(Requirement, requirements):
        if not requirement.marker or any(requirement.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            distribution = metadata.distribution(requirement.name)
            found[canonicalize_name(requirement.name)] = distribution
            found |= needed(distribution.requires or [], requirement.extras)
    return found


def qlive(*arguments):
    done = subprocess.run([qlive_binary(), *map(str, arguments)], capture_output=True, text=True)
    return Outcome(done.returncode, done.stdout + done.stderr)


class OnOwnClock:
    """Runs `qlive` in one home, on the clock that a file of `fake_clock` holds."""

    def __init__(self, home, clock_library, clock, cwd=None):
        variables = {"LD_PRELOAD": clock_library, "FAKE_CLOCK": clock.path, "QLIVE_HOME": home}
        self.environment, self._cwd = os.environ | {name: str(value) for name, value in variables.items()}, cwd

    def _call(self, *arguments):
        command = [qlive_binary(), *map(str, arguments)]
        return subprocess.run(command, env=self.environment, cwd=self._cwd, capture_output=True, text=True, timeout=300)

    def run(self, *arguments):
        done = self._call(*arguments)
        return Outcome(done.returncode, done.stdout + done.stderr)

    def rows(self, *arguments):
        done = self._call(*arguments, "--json")
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)


def listed(home, *listing):
    done = subprocess.run([qlive_binary(), *map(str, listing), "--home", home, "--json"], capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def run_demo(home, days, *flags):
    qlive("demo", "--home", home, "--headless", "--stage", "auto", "--days", days, *flags).succeeded()
    return home


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def imported(export):
    bundle = export.with_name(f"{export.name}-bundle")
    qlive("import", export, "--out", bundle).succeeded()
    return bundle


def parity(export, data):
    dossier = export.with_name(f"{export.name}-dossier")
    outcome = qlive("parity", imported(export), "--data", data, "--out", dossier)
    assert (dossier / "parity.json").exists(), outcome.text
    return read_json(dossier / "parity.json")


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def factor_script(name, formula):
    """A factor as RD-Agent writes them. `close` and `volume` have a column for each stock."""
    return f"""import numpy as np
import pandas as pd

prices = pd.read_hdf("daily_pv.h5", key="data").rename(columns=lambda name: name.lstrip("$"))
close, volume = (prices[name].astype("float64").unstack() for name in ("close", "volume"))
({formula}).stack().reindex(prices.index).to_frame("{name}").to_hdf("result.h5", key="data")
"""


def run_workflow(folder, name):
    """Runs Qlib's own `qrun` in `folder`."""
    shutil.rmtree(folder / "mlruns", ignore_errors=True)
    # Qlib logs metrics on a thread, and on a busy machine reads one back half written. With no caller it logs at once.
    program = "import qlib.cli.run, qlib.workflow.recorder as r; r.AsyncCaller = lambda: None; qlib.cli.run.run()"
    line = [sys.executable, "-c", program, name]
    done = subprocess.run(
        line, cwd=folder, capture_output=True, text=True, env=os.environ | {"MLFLOW_ALLOW_FILE_STORE": "true"}
    )
    assert done.returncode == 0, done.stderr[-3000:]


@contextmanager
def simulated_daemon(home, data, **settings):
    """Runs a daemon on a simulated clock. Yields a function that serves it the market from one day to another."""
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
    qlive("init", "--home", home, "--simulated", "--data", data).succeeded()
    config = yaml.safe_load((home / "qlive.yaml").read_text(encoding="utf-8"))
    config["gateway"]["url"] = f"ws://{address}"
    (home / "qlive.yaml").write_text(yaml.safe_dump(config | settings), encoding="utf-8")

    def serve(first_day, last_day, *flags):
        period = ["--start", first_day, "--end", last_day, *flags]
        qlive("gateway", "simulate", "--data", data, *period, "--pause", 0, "--listen", address).succeeded()

    with (home / "log").open("w") as log:
        daemon = subprocess.Popen([qlive_binary(), "run", "--home", home], stdout=log, stderr=log)
    try:
        eventually(lambda: (home / "control.address").exists(), home / "log")
        yield serve
    finally:
        daemon.kill()
        daemon.wait()


def eventually(condition, log):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline, log.read_text()[-3000:]
        time.sleep(0.1)
