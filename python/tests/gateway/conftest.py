import shutil
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).with_name("fake_sdk")))

from rig import Rig, until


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
