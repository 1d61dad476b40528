import os
import shutil
import subprocess
import sys
from pathlib import Path

import model_runs
import pytest
import research_runs
from recorded_api import RecordedApi
from support import Outcome, lacking, qlive, require_modules

from qlive._export import cli as export_cli


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="skip the tests that are marked slow")


def pytest_runtest_setup(item):
    if item.config.getoption("quick") and item.get_closest_marker("slow"):
        pytest.skip("it is slow, so only scripts/test --full runs it")


@pytest.fixture(scope="session")
def fixtures():
    shared = Path(os.environ.get("QLIVE_SHARED") or Path(__file__).resolve().parents[3] / "shared")
    if not (shared / "fixtures").is_dir():
        lacking("the fixtures (set QLIVE_SHARED)")
    return shared.resolve() / "fixtures"


@pytest.fixture(scope="session")
def rd_agent(fixtures):
    return fixtures / "rd-agent"


@pytest.fixture(scope="session")
def clock_library(tmp_path_factory):
    path = tmp_path_factory.mktemp("clock") / "shared_clock.so"
    source = Path(__file__).parent / "gateway/fake_sdk/shared_clock.c"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", path, source, "-ldl"], check=True)
    return path


@pytest.fixture
def api():
    server = RecordedApi()
    yield server
    server.close()


@pytest.fixture
def workspace(rd_agent, tmp_path):
    """A copy to damage, with no factor code near it."""
    require_modules("lightgbm", "tables")
    return Path(shutil.copytree(rd_agent / "workspace", tmp_path / "workspace", copy_function=shutil.copyfile))


@pytest.fixture(scope="session")
def market(tmp_path_factory):
    folder = tmp_path_factory.mktemp("market") / "data"
    qlive("data", "synthetic", "--out", folder).succeeded()
    research_runs.add_index(folder)
    research_runs.suspend(folder, "SH609906", "2026-07-22", days=3)
    return folder


@pytest.fixture(scope="session")
def runs(market, tmp_path_factory):
    """A folder for each workflow, as `qrun` left it. One process trains them all, since importing Qlib is slow."""
    require_modules("qlib", "torch")
    folder = tmp_path_factory.mktemp("runs") / "RD-Agent_workspace"
    trained = subprocess.run([sys.executable, research_runs.__file__, market, folder], capture_output=True, text=True)
    assert trained.returncode == 0, trained.stderr[-4000:]
    return folder


@pytest.fixture(scope="session")
def more_runs(market, tmp_path_factory):
    """The same for the workflows of `model_runs`."""
    require_modules("qlib", "torch", "xgboost", "catboost")
    folder = tmp_path_factory.mktemp("more-runs")
    trained = subprocess.run([sys.executable, model_runs.__file__, market, folder], capture_output=True, text=True)
    assert trained.returncode == 0, trained.stderr[-4000:]
    return folder


@pytest.fixture
def export(capfd, tmp_path):
    def run(source, *flags, out="export"):
        code = export_cli.main([str(source), "--out", str(tmp_path / out), *map(str, flags)])
        if code:
            assert not (tmp_path / out).exists() and not list(tmp_path.glob(".qlive-*"))
        return Outcome(code, "".join(capfd.readouterr()), tmp_path / out)

    return run
