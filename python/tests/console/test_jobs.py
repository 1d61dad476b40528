"""The work that needs no terminal: deploying, users, trading by hand, targets and research."""

# ruff: noqa: RUF001

import csv
import json
import shutil

import numpy as np
import pytest
from browsing import amount
from desk import DEMO_RUN
from support import require_modules

require_modules("playwright")

from playwright.sync_api import expect  # noqa: E402

pytestmark = pytest.mark.slow

PAGES = "/ /overview /plans /orders /fills /positions /risk /account /instances /deploy /gap /bundles /research /audit"


def fill(screen, within, **fields):
    for name, value in fields.items():
        screen(f"{within} [name={name}]").fill(str(value))


def test_an_empty_home_says_how_to_begin_and_an_admin_runs_an_instance_from_start_to_end(desk, open_screen):
    screen = open_screen(desk.create().start().link())
    for path in [*PAGES.split(), "/users", "/stocks/SH600000"]:
        screen.go(path)
        screen.check()
    screen.go("/")
    screen("#begin a").click()
    fill(screen, "#deploy", bundle=DEMO_RUN, name="a", capital="2000000")
    screen.press("Preview", "预览")
    screen.says("output", "needs a certificate", "需要该策略包的证书")
    screen.check()
    fill(screen, "#deploy", certificate=desk.proof)
    screen.press("Preview", "预览")
    screen.says("output", "This is a preview", "以下为预览")
    assert len(desk.rows("status")) == 1
    screen.press("Deploy", "部署")
    screen.says("output", "a is deployed", "a 已部署")
    first_bundle = desk.instance("a")["bundle"]

    screen.go("/instances/a")
    for panel in ["capital", "replace", "retire"]:
        screen(f"#{panel} summary").click()
    fill(screen, "#capital", capital="2500000")
    screen.press("Change the capital", "修改本金")
    screen.says("#toast", "2,500,000.00")
    assert float(desk.instance("a")["capital"]) == 2_500_000

    strategy = desk.folder / "动量.yaml"
    factors = 'factors: {rise: {expression: "$close / Ref($close, 20)", weight: 1}}'
    strategy.write_text(f"universe: all\n{factors}\nportfolio: {{rule: top, count: 20}}\nschedule: monthly\n")
    proof = desk.folder / "proof"
    desk.launch("backtest", strategy, "--data", desk.data, "--capital", 2_500_000, "--out", proof).wait()
    fill(screen, "#replace", bundle=strategy, certificate=proof, reason="换策略")
    screen("#replace [name=override]").check()
    screen.press("Replace", "更换")
    screen.says("#replace output", "now runs the new bundle", "已改用新的策略包")
    assert desk.instance("a")["bundle"] != first_bundle

    screen.go("/bundles")
    screen.check()
    for report in screen("a[href^='/bundles/report']").evaluate_all("links => links.map((link) => link.pathname)"):
        screen.go(report)
        screen.says("body", "What was tested", "验证对象")
        screen.check()

    screen.go("/instances/a")
    screen("#roll-back summary").click()
    screen.press(f"Go back to {first_bundle[:12]}", f"回滚到 {first_bundle[:12]}")
    screen.says("#toast", "its earlier bundle", "上一个策略包")
    screen("#retire summary").click()
    screen.press("Retire", "退役")
    expect(screen("#administration")).to_have_count(0)
    screen.says("#instance-a h2", "Retired", "已退役")


def test_a_certificate_shows_its_instance_its_capital_and_what_to_do_about_a_failed_gate(desk, open_screen):
    desk.create().start()
    desk.proof = desk.folder / "small"
    desk.launch("parity", DEMO_RUN, "--data", desk.data, "--capital", 15_000, "--out", desk.proof).wait()
    desk.deploy("a", "approve", "--override-gates", "--reason", "试运行", capital=16_000)
    screen = open_screen(desk.link("viewer"))
    screen.go("/bundles")
    screen.says(".certificate h3", "Reproduced", "已复现")
    screen.says(".certificate", "Proved with 15,000.00 CNY", "验证所用本金 15,000.00 元")
    screen.says(".certificate", "runs it with 16,000.00 CNY", "正以 16,000.00 元运行")
    screen.says(".certificate .bad", "Prove it again with more capital", "请增加本金")
    screen.check()


def test_an_admin_adds_a_user_who_returns_to_the_page_asked_for_and_stays_in_over_a_restart(desk, open_screen):
    link = desk.create().start().link("admin")
    admin = open_screen(link)
    admin.page.goto(link)
    admin.says("h1", "Today", "今日")
    admin.go("/users")
    fill(admin, "#add-user", name="second")
    admin("[name=role]").select_option("trader")
    admin.press("Add", "添加")
    admin.says("output", "shown only now", "只显示这一次")
    token = admin("output").inner_text().split()[-1]

    user = open_screen(link)
    user.says("[role=alert]", "been used", "已被使用")
    user.page.goto(f"{user.origin}/orders?q=600000&side=buy")
    user("[name=token]").fill(token)
    user.page.keyboard.press("Enter")
    expect(user.page).to_have_url(f"{user.origin}/orders?q=600000&side=buy")

    desk.stop()
    expect(user("#offline")).to_be_visible()
    desk.start()
    expect(user("#offline")).to_be_hidden()
    user.press("Halt everything", "全部停止")
    user.says("#switches", "second")

    admin.press("Remove", "删除", within="#user-second")
    expect(user("[name=token]")).to_be_visible()
    admin.go("/audit?who=admin")
    expect(admin("#trail tbody tr")).to_have_count(2)
    admin.says("#trail", "User second was removed", "已删除用户 second")


def test_a_basket_is_downloaded_and_the_brokers_file_is_uploaded(desk, open_screen):
    desk.create().start().deploy("a", "advice", venue="live")
    desk.serve("2026-01-05")
    screen = open_screen(desk.link("trader"))
    with screen.page.expect_download() as download:
        screen("a[href$='basket.csv']").click()
    desk.run("basket", "a-20260106", "--out", desk.folder / "basket.csv")
    lines = download.value.path().read_text(encoding="utf-8-sig").splitlines()
    assert lines == (desk.folder / "basket.csv").read_text().splitlines() and len(lines) == 9

    desk.serve("2026-01-06")
    rows = [f"{it['instrument'][2:]}\t证券买入\t{it['quantity']}\t{it['price']}" for it in csv.DictReader(lines)]
    statement = desk.folder / "交割单.xls"
    statement.write_bytes("\r\n".join(["证券代码\t操作\t成交数量\t成交均价", *rows[:5]]).encode("gbk"))
    screen.go("/instances/a")
    screen("#trades [name=file]").set_input_files(statement)
    screen.press("Preview", "预览")
    screen.says("#trades output", "the file has no dates", "文件中没有日期")
    fill(screen, "#trades", day="2026-01-06")
    screen.press("Preview", "预览")
    screen.says("#trades output", "would be booked: 5", "将入账 5 笔")
    assert not desk.rows("fills")
    screen.press("Book the trades", "入账")
    screen.says("#trades output", "Trades booked: 5", "已入账 5 笔")
    screen.check()

    screen.go("/fills?q=M3")
    screen.press("Void", "作废")
    screen.says("#toast", "M3 is void", "M3 已作废")
    assert len(desk.rows("fills")) == 4


def test_targets_are_uploaded_and_a_long_plan_keeps_its_action_in_reach(desk, open_screen):
    def table(day, codes):
        path = desk.folder / f"{day}.csv"
        path.write_text("\n".join(["date,instrument,weight", *(f"{day},{code},0.019" for code in codes)]))
        return path

    codes = desk.stocks()[:50]
    desk.create().start()
    terms = ["--name", "table", "--capital", 20_000_000, "--venue", "paper", "--stage", "approve"]
    desk.run("deploy", table("2026-01-05", codes), *terms)
    desk.serve("2026-01-05")
    screen = open_screen(desk.link("trader"))
    assert len(desk.rows("plans", "table-20260106")[0]["lines"]) == 50
    assert screen(".plan").bounding_box()["height"] < 2 * 740
    screen.page.get_by_role("link", name=screen.t("See all 50 lines", "查看全部 50 行")).click()
    screen("#line-table-20260106-25").scroll_into_view_if_needed()
    expect(screen(".approve button")).to_be_in_viewport(ratio=1)
    screen.check()
    screen.press("Approve 50 on paper", "批准 50 行（模拟盘）")
    expect(screen(".approve")).to_have_count(0)

    screen.go("/instances/table")
    screen("#targets [name=file]").set_input_files(table("2026-01-06", codes[:3]))
    screen.press("Give it these targets", "提交目标权重")
    screen.says("#targets", "Signal day 2026-01-06, names: 3", "信号日 2026-01-06，3 只")


def test_research_stays_new_until_it_is_seen_and_leads_to_trading(desk, open_screen):
    def write(syncs, loops):
        task = {"loops": loops, "factors": {}, "is_exportable": None}
        catalogue = {"format_version": 1, "syncs": syncs, "tasks": {"2026-01-06": task}}
        (desk.home / "research.json").write_text(json.dumps(catalogue))

    found = {"kind": "factor", "ic": 0.0312345678901234, "factors": [], "workspace": "/work space", "found_in": 1}
    desk.create().start()
    write(3, {"0": found})
    screen = open_screen(desk.link())
    screen.go("/research")
    screen.says("#results .tag", "New", "新")
    screen("#results summary").click()
    screen.says("#results code", "qlive-export --out export '/work space'")
    screen.check()
    screen.press("Mark all as seen", "全部标为已读")
    expect(screen("#results .tag")).to_have_count(0)
    write(4, {"0": found, "1": found | {"kind": "model", "workspace": None, "found_in": 4}})
    expect(screen("#results .tag")).to_have_count(1)
    screen("#loop-2026-01-06-1 summary").click()
    screen.says("#loop-2026-01-06-1", "from its workspace folder", "从其工作区文件夹导出")
    screen("#loop-2026-01-06-1 a").click()
    expect(screen("#deploy")).to_be_visible()


def test_the_gap_prices_each_trade_and_a_mended_error_clears(desk, open_screen):
    desk.data = shutil.copytree(desk.data, desk.folder / "data")
    desk.create().start().deploy("a", "approve")
    desk.serve("2026-01-05")
    for line in (1, 2):
        desk.run("reject", "a-20260106", "--line", line)
    desk.run("approve", "a-20260106")
    desk.serve("2026-01-06", "2026-01-08")
    screen = open_screen(desk.link("viewer"))
    desk.data.rename(desk.folder / "away")
    screen.go("/gap?step=people")
    expect(screen("main .note.bad")).to_be_visible()
    (desk.folder / "away").rename(desk.data)

    gap = json.loads(desk.run("gap", "a", "--json"))
    screen.says("#total b", f"{gap['actual_pnl'] - gap['research_pnl']:+,.2f}")
    screen.says("#step-people", "Lines rejected", "被拒绝")
    screen.check()
    effects = [amount(text) for text in screen("#behind td.effect").all_inner_texts()]
    assert len(effects) >= 2 and effects == sorted(effects)
    missed = desk.rows("gap", "a", "--step", "people")[0]
    bars = csv.DictReader(desk.run("data", "show", desk.data, missed["instrument"]).splitlines())
    close = next(float(bar["close"]) for bar in bars if bar["date"] == "2026-01-08")
    gain = missed["quantity_before"] * (close - float(missed["price_before"])) - float(missed["fees_before"])
    assert (missed["side"], missed["quantity_after"]) == ("buy", 0) and pytest.approx(-gain, abs=0.1) in effects
    listed, rest = map(amount, screen("#behind > p span").all_inner_texts()[:2])
    assert listed == pytest.approx(sum(effects), abs=0.1)
    assert listed + rest == pytest.approx(next(step["pnl"] for step in gap["steps"] if step["name"] == "people"))


def test_the_gap_names_the_rule_that_kept_a_trade_from_happening(desk, open_screen):
    desk.data = shutil.copytree(desk.data, desk.folder / "data")
    desk.create().start().deploy("a", "auto")
    desk.serve("2026-01-05")
    line = next(it for it in desk.rows("plans", "a-20260106")[0]["lines"] if it["side"] == "buy")
    # It is sealed all day at the 5% limit of a risk warning, which is under the run's own threshold.
    row = (desk.data / "calendars/day.txt").read_text().split().index("2026-01-06")
    folder = desk.data / "features" / line["instrument"].lower()
    factors = np.fromfile(folder / "factor.day.bin", np.float32)
    place = row - int(factors[0]) + 1
    price = round(float(line["price"]) * 1.05, 2)
    prices = dict.fromkeys(["open", "high", "low", "close"], price * factors[place])
    for field, value in (prices | {"change": price / float(line["price"]) - 1}).items():
        values = np.fromfile(folder / f"{field}.day.bin", np.float32)
        values[place] = value
        values.tofile(folder / f"{field}.day.bin")
    desk.serve("2026-01-06")
    screen = open_screen(desk.link("viewer"))
    screen.go("/gap?step=exchange_rules")
    screen.says(f"#behind tr:has-text('{line['instrument']}')", "had one price all day", "全天一字板")
    screen.check()


def test_going_live_is_refused_by_its_gates_until_an_admin_overrides_them(desk, open_screen):
    desk.create("--account", "simulated").start().deploy("a", "auto")
    desk.serve("2026-01-05", None, "--cash", 3_000_000)
    screen = open_screen(desk.link())
    screen.go("/instances/a")
    screen("#go-live summary").click()
    fill(screen, "#go-live", name="real", capital="1000000")
    screen.press("Go live", "转为实盘")
    screen.says("#go-live output", "Days run (limit: 20; observed: 1)", "运行天数（限制：20；实际：1）")
    screen.check()
    fill(screen, "#go-live", reason="试运行")
    screen("#go-live [name=override]").check()
    screen.press("Go live", "转为实盘")
    screen.says("#top", "Live money", "实盘资金")
    screen.check()
    assert desk.instance("real")["venue"] == "live" and screen.t("LIVE money", "实盘资金") in screen.questions[-1]


def test_without_scripts_a_question_is_asked_on_a_page_of_its_own(desk, visit):
    desk.create().start().deploy("a", "approve")
    desk.serve("2026-01-05")
    page = visit(desk.link(), java_script_enabled=False)
    page.locator(".answer [name=percent]").fill("1")
    page.get_by_role("button", name="Shrink all").click()
    expect(page.get_by_role("alert")).to_contain_text("rejects each of those for good")
    assert not any(line["shrunk_to"] is not None for line in desk.rows("plans", "a-20260106")[0]["lines"])
    page.get_by_role("button", name="Go ahead").click()
    expect(page.get_by_role("alert")).to_contain_text("will not trade")
