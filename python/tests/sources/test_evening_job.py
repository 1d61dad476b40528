"""The daemon starts `qlive-nightly` by itself, on the days that it has fetched."""

import sys
from pathlib import Path

import pandas as pd
import pytest
from real_market import RealMarket, copy_until

pytestmark = pytest.mark.slow


def test_a_generated_factor_is_computed_on_the_fetched_days(runs, market, export, laptop_on, tmp_path):
    run = export(runs / "general", "--expression", "Busy=$volume/Mean($volume,5)").succeeded()
    laptop = laptop_on(RealMarket.of_stocks(market, "2026-08-31"), "2026-09-08 18:00")
    data = copy_until(market, tmp_path / "data", "2026-09-04")
    laptop.make_home(data, nightly=[str(Path(sys.executable).with_name("qlive-nightly"))])
    laptop.launch("run")
    laptop.until(lambda: "serving gRPC" in laptop.log())
    laptop.run(
        "deploy", run, "--name", "a", "--capital", 2_000_000, "--venue", "paper", "--stage", "advice"
    ).succeeded()
    assert {plan["date"] for plan in laptop.until(lambda: laptop.rows("plans"))} == {"2026-09-09"}

    [path] = laptop.home.glob("tables/*/2026-09-08.*")
    computed = pd.read_csv(path, index_col="instrument")["value"]
    # Research computed it from the folder that had those days from the start.
    research = pd.read_parquet(runs / "general/combined_factors_df.parquet")["feature"]["Momentum"].loc["2026-09-08"]
    # The free tier has no index.
    research = research.drop("SH000999")
    assert len(research) > 50 and computed[research.index].to_numpy() == pytest.approx(research.to_numpy(), abs=1e-5)
