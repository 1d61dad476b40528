import shutil
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).with_name("fake_sdk")))

from daemon_home import Home
from rig import Rig, until
from support import qlive


@pytest.fixture(scope="session")
def used_state(tmp_path_factory):
    """The state folder of a gateway that has run before, and so has no doubts about ids that it has not seen."""
    rig = Rig(tmp_path_factory.mktemp("used"))
    rig.set_time("10:00", "2025-12-01")
    rig.start()
    daemon = rig.daemon()
    daemon.send("cancel", client_id="primer")
    until(lambda: daemon.states("primer") == ["unknown", "rejected"], rig.clock)
    rig.close()
    return rig.state


@pytest.fixture
def rig(tmp_path, used_state):
    rig = Rig(tmp_path)
    shutil.copytree(used_state, rig.state)
    yield rig
    rig.close()


@pytest.fixture
def daemon(rig):
    """The trading connection of a gateway that is ready."""
    rig.start()
    return rig.daemon()


@pytest.fixture(scope="session")
def synthetic_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("synthetic") / "data"
    qlive("data", "synthetic", "--out", folder).succeeded()
    return folder


@pytest.fixture
def make_home(rig, clock_library, synthetic_data):
    """For a gateway that has started."""
    homes = []

    def make(name="home", **settings):
        homes.append(Home(rig, clock_library, synthetic_data, name, settings))
        return homes[-1]

    yield make
    for home in homes:
        home.kill()
