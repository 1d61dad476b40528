"""An intraday instance's day, from its mandate to its reports."""

# ruff: noqa: RUF001

import json
import shutil

import pytest
from relay import day_until
from support import REPOSITORY, edit, require_modules

require_modules("playwright")

pytestmark = pytest.mark.slow


def test_a_trader_approves_and_withdraws_a_mandate(desk, open_screen):
    strategy = REPOSITORY / "examples/strategies/intraday_dips.yaml"
    desk.data, desk.proof = desk.folder / "data", desk.folder / "proof"
    desk.run("data", "synthetic", "--freq", "15min", "--out", desk.data)
    terms = ["--capital", 1_000_000]
    desk.run("backtest", strategy, "--data", desk.data, *terms, "--end", "2026-11-10", "--out", desk.proof)
    desk.create().start()
    desk.run(
        "deploy", strategy, "--name", "a", *terms, "--venue", "paper", "--stage", "approve", "--certificate", desk.proof
    )
    desk.serve("2026-11-09", None, "--freq", "15min")

    screen = open_screen(desk.link())
    screen.says("#mandate-a", "Not approved", "尚未授权")
    screen.check()
    screen("#mandate-a [name=only]").fill("609900.SH，SH609919")
    screen("#mandate-a [name=loss]").fill("1.5")
    screen.press("Approve the mandate", "批准授权")
    screen.says("#mandate-a .status", "In force", "已生效")
    assert desk.instance("a")["intraday"]["mandate"]["terms"]["max_loss"] == "0.015"

    desk.serve("2026-11-10", None, "--freq", "15min")
    assert {fill["instrument"] for fill in desk.rows("fills")} == {"SH609900", "SH609919"}
    screen.says("#mandate-a", "2026-11-11")
    screen.press("Approve the mandate", "批准授权")
    screen.says("#mandate-a .status", "In force", "已生效")
    screen.press("Withdraw it", "撤回授权")
    screen.says("#mandate-a .status", "Not approved", "尚未授权")
    order = desk.rows("orders")[0]["order_id"]
    for path in ["/", "/instances/a", "/plans", "/gap", "/audit", "/stocks/SH609900", f"/orders/{order}"]:
        screen.go(path)
        screen.check()


def test_skipped_bars_are_told_and_the_gap_gives_what_settlement_costs(desk, fixtures, api, open_screen):
    run, desk.data = desk.folder / "run", fixtures / "cn-minute/qlib"
    # The real run holds each purchase for a day. This one may sell at the next bar, so it keeps only the scores.
    run.mkdir()
    for path in (fixtures / "cn-minute/run").iterdir():
        if path.suffix != ".csv":
            shutil.copyfile(path, run / path.name)
    edit(run / "conf.yaml", "hold_thresh: 16", "hold_thresh: 1")
    api.answers["POST", "/hook"] = (200, {})
    desk.run("parity", run, "--data", desk.data, "--out", desk.folder / "proof")
    desk.create(alerts=[{"url": f"{api.url}/hook", "format": "json", "language": "zh"}]).start()
    terms = [
        "--name",
        "a",
        "--capital",
        2_000_000,
        "--venue",
        "paper",
        "--stage",
        "auto",
        "--certificate",
        desk.folder / "proof",
    ]
    desk.run("deploy", run, *terms, "--risk-policy", "risk_research_v1", "--override-gates", "--reason", "试运行")
    desk.serve("2025-10-09", "2025-10-10", "--freq", "15min")
    screen = open_screen(desk.link("viewer"))
    screen.go("/gap")
    cost = float(json.loads(desk.run("gap", "a", "--json"))["t_plus_one"])
    assert cost
    screen.says("#ladder", f"T+1 accounts for {cost:+,.2f}", f"T+1 的影响为 {cost:+,.2f}")
    screen.check()

    def skipped():
        alerts = [alert for _, body in api.posts() for alert in body["alerts"]]
        return [alert["text"] for alert in alerts if alert["kind"] == "missed_plan"]

    assert not skipped()
    with day_until(desk, "2025-10-13 10:30:00", "--freq", "15min", edit=lambda frame: frame.quotes.quotes.clear()):
        desk.until(skipped)
        assert skipped() == ["[模拟盘] a 跳过 1 根 K 线，截至 2025-10-13 09:45:00：守护进程未运行，或来不及决策"]
        screen.go("/")
        screen.check()
