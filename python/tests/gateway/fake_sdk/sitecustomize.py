"""On the PYTHONPATH of a gateway under test: gives it the test's clock, and xtquant's native parts as fakes."""

import importlib.util
import os
import sys
from pathlib import Path

FAKES = {"xtquant.xtpythonclient": "fake_native_client.py", "xtquant.xtdata": "fake_xtdata.py"}


class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "requests" and "xtquant" in sys.modules and "xtquant.xtdata" not in sys.modules:
            Path(os.environ["FAKE_CLOCK"]).with_name("version-check").touch()
            raise ImportError("xtquant must not ask the internet for its version")
        if name in FAKES:
            return importlib.util.spec_from_file_location(name, Path(__file__).with_name(FAKES[name]))
        return None


if "FAKE_TERMINAL" in os.environ:
    import fake_clock

    fake_clock.Clock(os.environ["FAKE_CLOCK"]).install()
    sys.meta_path.insert(0, Finder)
