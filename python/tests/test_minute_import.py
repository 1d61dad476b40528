"""Qlib itself reads the minute folders that `qlive data import` writes."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import qlive, require_modules

pytestmark = pytest.mark.slow

# Qlib keeps its settings for the whole process, so it gets one of its own.
READER = """
import sys, qlib
from qlib.data import D
folder, market, freq, out = sys.argv[1:]
qlib.init(provider_uri={freq: folder}, kernels=1)
fields = ["$open", "$high", "$low", "$close", "$volume", "$amount", "$factor"]
D.features(D.instruments(market), fields, freq=freq).rename(columns=lambda name: name[1:]).to_pickle(out)
"""
# The first is suspended for ten days, and both pay dividends.
NAMES = ["SH601088", "SZ000001"]
JOINED = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum", "amount": "sum"}


def read_with_qlib(folder, market, freq):
    out = folder.parent / "read.pkl"
    done = subprocess.run([sys.executable, "-c", READER, folder, market, freq, out], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return pd.read_pickle(out)


def half_hours(fixtures, name):
    rows = pd.read_csv(fixtures / f"cn-minute/15min/{name}.csv", parse_dates=["time"])
    rows = rows[(rows.volume > 0) & (rows.time < "2026-01-10")]
    return rows.groupby((rows.time - pd.Timedelta("15min")).dt.floor("30min")).agg(JOINED)


@pytest.mark.parametrize("market", ["all", "all_minutes"])
def test_qlib_reads_every_bar_alone_or_beside_daily_files(fixtures, tmp_path, market):
    require_modules("qlib")
    folder, daily = tmp_path / "data", ["--daily", fixtures / "cn-daily"]
    if market == "all_minutes":
        qlive("data", "import", fixtures / "cn-daily", "--out", folder).succeeded()
        daily = []
    for name in NAMES:
        source = fixtures / f"cn-minute/15min/{name}.csv"
        qlive("data", "import", source, "--freq", "30min", "--out", folder, "--update", *daily).succeeded(f"`{market}`")

    read = read_with_qlib(folder, market, "30min")
    assert len(read) == len(NAMES) * 248 * 8 and read.close.isna().sum() == 10 * 8
    for name in NAMES:
        bars, real = read.loc[name].dropna(), half_hours(fixtures, name)
        assert list(bars.index) == list(real.index) and bars.factor.nunique() > 1
        for price in ("open", "high", "low", "close"):
            np.testing.assert_allclose(bars[price] / bars.factor, real[price], rtol=2e-7)
        np.testing.assert_allclose(bars.volume * bars.factor, real.volume, rtol=2e-7)
        np.testing.assert_allclose(bars.amount, real.amount, rtol=2e-7)
