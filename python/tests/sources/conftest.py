import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "gateway/fake_sdk"))

from laptop import Laptop
from real_market import RealMarket


@pytest.fixture(scope="session")
def stocks(fixtures):
    return RealMarket.of_stocks(fixtures / "cn-daily", "2024-12-02")


@pytest.fixture(scope="session")
def funds(fixtures):
    return RealMarket.of_funds(fixtures / "cn-funds")


@pytest.fixture
def laptop_on(tmp_path, clock_library):
    laptops = []

    def make(market, time):
        laptops.append(Laptop(tmp_path, clock_library, market))
        laptops[-1].set_time(time)
        return laptops[-1]

    yield make
    for laptop in laptops:
        laptop.close()
