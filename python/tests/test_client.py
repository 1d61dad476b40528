"""Operates a real daemon on a simulated clock through `qlive.client`."""

import pandas as pd
import pytest
from support import REPOSITORY, eventually, listed, qlive, qlive_binary, simulated_daemon

from qlive.client import Client, QliveError

A, B, C = "SH609900", "SZ004902", "SH609912"


def table(date, weights):
    return pd.DataFrame({"date": pd.Timestamp(date), "instrument": list(weights), "weight": list(weights.values())})


def test_a_script_deploys_gives_targets_decides_on_plans_and_halts(market, tmp_path):
    home, weights, proof = tmp_path / "home", tmp_path / "weights.csv", tmp_path / "proof"
    table("2026-01-05", {A: 0.2, B: 0.2}).to_csv(weights, index=False)
    terms = ["--data", market, "--capital", 2_000_000, "--end", "2026-01-20"]
    qlive("backtest", weights, *terms, "--out", proof).succeeded()
    client = Client(home, program=qlive_binary())

    def planned():
        return [(line["side"], line["instrument"]) for plan in client.plans() for line in plan["lines"]]

    def traded_on(date):
        fills = client.fills("a")
        return set(fills[fills["date"] == date][["side", "instrument"]].itertuples(index=False, name=None))

    with simulated_daemon(home, market) as serve:
        with pytest.warns(UserWarning, match="gates unchecked|its weights end on 2026-01-05"):
            client.deploy(weights, name="a", capital=2_000_000, stage="approve", certificate=proof, reason="-trial")
        assert listed(home, "status")[0]["stage"] == "approve"
        serve("2026-01-05", "2026-01-05")
        assert planned() == [("buy", A), ("buy", B)]
        with pytest.raises(QliveError, match="`lines` is empty"):
            client.approve("a", lines=[])
        assert "a-20260106" in client.approve("a")
        serve("2026-01-06", "2026-01-06")
        assert traded_on("2026-01-06") == {("buy", A), ("buy", B)}

        with pytest.raises(QliveError, match=r"the weights sum to 1\.2") as refused:
            client.targets("a", table("2026-01-06", {A: 0.6, B: 0.6}))
        assert refused.value.exit_code == 2
        assert "2026-01-06" in client.targets("a", table("2026-01-06", {A: 0.1, C: 0.2}), sequence=2)
        eventually(lambda: planned() == [("sell", A), ("sell", B), ("buy", C)], home / "log")
        with pytest.raises(QliveError, match="has had 2"):
            client.targets("a", table("2026-01-06", {A: 0.15}), sequence=1)
        (plan,) = client.plans()
        first, second, third = (line["line"] for line in plan["lines"])
        client.reject(plan["plan_id"], lines=[second], reason="keep it")
        client.approve(plan["plan_id"], lines=[first, third])
        serve("2026-01-07", "2026-01-07")
        assert traded_on("2026-01-07") == {("sell", A), ("buy", C)}

        # The names may be in the frame's index too.
        client.targets("a", table("2026-01-07", {C: 0.1}).set_index(["date", "instrument"]))
        eventually(lambda: len(planned()) == 3, home / "log")
        client.approve("a")
        client.halt("a", reason="a drill")
        serve("2026-01-08", "2026-01-08")
        assert traded_on("2026-01-08") == set()

        client.resume("a", reason="the drill is over")
        client.halt(reason="a wider drill")
        assert "a wider drill" in qlive("status", "--home", home).text
        client.resume(reason="that is over too")
        client.targets("a", table("2026-01-08", {C: 0.1}))
        eventually(lambda: len(planned()) == 3, home / "log")
        client.approve("a")
        serve("2026-01-09", "2026-01-09")
        assert traded_on("2026-01-09") == {("sell", A), ("sell", B), ("sell", C)}


def test_a_script_approves_a_mandate(tmp_path):
    home, data, proof = tmp_path / "home", tmp_path / "data", tmp_path / "proof"
    strategy = REPOSITORY / "examples/strategies/intraday_dips.yaml"
    qlive("data", "synthetic", "--freq", "15min", "--out", data).succeeded()
    qlive(
        "backtest", strategy, "--data", data, "--capital", 1_000_000, "--end", "2026-11-10", "--out", proof
    ).succeeded()
    client = Client(home, program=qlive_binary())
    with simulated_daemon(home, data) as serve:
        with pytest.warns(UserWarning, match="gates unchecked"):
            client.deploy(strategy, name="a", capital=1_000_000, stage="approve", certificate=proof)
        serve("2026-11-09", "2026-11-09", "--freq", "15min")
        with pytest.raises(QliveError, match="--only"):
            client.approve_mandate("a", only=[])
        assert "in force" in client.approve_mandate("a", only=["SH609900", "SH609919"], loss=0.01)
        serve("2026-11-10", "2026-11-11", "--freq", "15min")
    fills = client.fills("a")
    assert set(fills["instrument"]) == {"SH609900", "SH609919"} and set(fills["date"]) == {pd.Timestamp("2026-11-10")}
