"""The console shows only states that hold, and says what an action really did."""

# ruff: noqa: RUF001

import signal

import pytest
from browsing import amount
from support import require_modules

require_modules("playwright")

from playwright.sync_api import expect  # noqa: E402

pytestmark = pytest.mark.slow

LIVE = ["--override-gates", "--reason", "试运行"]


def figure(screen, plan, number):
    return screen(f"#plan-{plan} .figures dd").nth(number).inner_text()


def test_a_plan_is_cleared_only_while_nothing_holds_it_and_a_halt_stays_in_sight(desk, open_screen):
    desk.create().start().deploy("a", "auto")
    desk.serve("2026-01-05")
    screen = open_screen(desk.link())
    screen.says(".plan .status", "Held back", "暂不下单")
    screen.says(".plan .unusual", "The feed is not connected", "行情未连接")
    with desk.silent_gateway():
        screen.says(".plan .status", "Cleared to trade", "可以交易")
        expect(screen("#alarm")).to_have_count(0)
        screen.press("Halt everything", "全部停止")
        screen.says(".plan .unusual", "A kill switch is on", "熔断开关生效中")
        screen.says(".plan .status", "Held back", "暂不下单")
        screen.press("Halt everything", "全部停止")
        screen.says("#toast", "was on already", "此前已生效")
        for path in ["/risk", "/bundles", "/research", "/"]:
            screen.go(path)
            screen.says("#switches", "until a trader resumes", "在交易员恢复之前")
            screen.page.evaluate("scrollTo(0, 1e6)")
            expect(screen("#alarm")).to_be_in_viewport(ratio=1)
        screen.press("Resume", "恢复")
        screen.says(".plan .status", "Cleared to trade", "可以交易")
        desk.run("halt", "--strength", "flatten")
        screen.says(".plan .status", "Held back", "暂不下单")
        screen.check()

    screen.go("/risk")
    screen("[name=scope]").last.select_option("instrument")
    screen("[name=instrument]").fill("600000")
    screen.press("Halt", "停止交易")
    screen.says("#toast", "No instance holds or plans SH600000", "没有实例持有或计划交易 SH600000")
    screen.go("/instances")
    screen("#stage-a-auto").evaluate("button => { button.disabled = false; button.click() }")
    screen.says("#toast", "Nothing changed", "没有变化")


def test_an_action_is_pending_and_times_out_and_a_dead_daemon_shows_over_everything(desk, open_screen):
    screen = open_screen(desk.create().start().link())
    screen.go("/audit")
    desk.daemon.send_signal(signal.SIGSTOP)
    screen.press("Halt everything", "全部停止")
    screen.says("#toast", "Sending", "正在提交")
    expect(screen("#halt")).to_have_attribute("aria-busy", "true")
    screen.says("#toast", "may or may not have been done", "也可能未执行")
    expect(screen("#offline")).to_be_in_viewport(ratio=1)
    on_top = """banner => {
      const { left, top, right, bottom } = banner.getBoundingClientRect();
      return [top + 2, bottom - 2].every((y) => banner.contains(document.elementFromPoint((left + right) / 2, y)));
    }"""
    assert screen("#offline").evaluate(on_top)
    desk.daemon.send_signal(signal.SIGCONT)
    expect(screen("#offline")).to_be_hidden()


def test_shrinking_says_what_it_did_and_asks_before_it_rejects_a_line(desk, open_screen):
    desk.create().start().deploy("a", "approve")
    desk.serve("2026-01-05")
    screen = open_screen(desk.link("trader"))
    before = desk.rows("plans", "a-20260106")
    lines = before[0]["lines"]
    row = "#line-a-20260106-1"
    screen(f"{row} summary").click()
    screen(f"{row} [name=quantity]").fill("200")
    screen(f"{row} [name=reason]").fill("太薄")
    screen.page.wait_for_timeout(1100)
    screen.page.keyboard.press("Enter")
    screen(".answer [name=percent]").fill("1")
    screen(".answer [name=reason]").press("Enter")
    screen.agrees = False
    with screen.page.expect_response("**/act/shrink") as asked:
        screen.press("Shrink all", "全部缩减")
    expect(screen("#toast")).to_be_hidden()
    assert asked.value.status == 409 and desk.rows("plans", "a-20260106") == before

    screen(f"{row} [name=quantity]").fill(str(lines[0]["quantity"]))
    screen.press("Shrink", "缩减", within=row)
    screen.says("#toast", "No line got smaller", "没有任何一行变小")
    screen.agrees = True
    screen.press("Shrink all", "全部缩减")
    screen.says("#toast", "will not trade", "不再交易")
    lost = [str(line["line"]) for line in desk.rows("plans", "a-20260106")[0]["lines"] if line["shrunk_to"] == 0]
    assert 0 < len(lost) < len(lines) and f" {', '.join(lost)}" in screen.questions[-1]


def test_buys_are_estimated_again_when_the_sells_are_rejected(desk, open_screen):
    desk.create().start().deploy("a", "auto")
    desk.serve("2026-01-05", "2026-01-08")
    desk.run("stage", "a", "approve")
    plan = "a-20260109"
    screen = open_screen(desk.link())
    lines = desk.rows("plans", plan)[0]["lines"]
    planned = sum(line["quantity"] * float(line["price"]) for line in lines if line["side"] == "buy")
    cash = float(desk.instance("a")["cash"])
    assert amount(figure(screen, plan, 1)) == pytest.approx(planned) and planned > 2 * cash
    screen.says(".plan", "These are estimates", "以上为剩余部分的估算")
    screen.says(f"#line-{plan}-1", f"{lines[0]['lowest_price']}–{lines[0]['highest_price']}")
    for line in lines:
        if line["side"] == "sell":
            desk.run("reject", plan, "--line", line["line"])
    expect(screen(f"#plan-{plan} .figures dd").first).to_have_text("0.00")
    screen.says(".unusual", "the buys are estimated again", "买入已重新估算")
    estimated = amount(figure(screen, plan, 1))
    assert 0 < estimated <= cash and "-" not in figure(screen, plan, 5)

    desk.run("approve", plan)
    desk.serve("2026-01-09")
    bought = sum(fill["quantity"] * float(fill["price"]) for fill in desk.rows("fills", "--day", "2026-01-09"))
    assert bought == pytest.approx(estimated, rel=0.2)


def test_a_plan_that_was_made_again_is_withdrawn_and_not_expired(desk, open_screen):
    desk.create().start().deploy("a", "auto")
    desk.serve("2026-01-05")
    desk.run("capital", "a", "--add", 100_000)
    desk.serve("2026-01-06")
    screen = open_screen(desk.link())
    expect(screen("#fills tbody tr")).to_have_count(len(desk.rows("fills", "--day", "2026-01-06")))
    expect(screen("#unsent")).to_have_count(0)
    screen.go("/plans/a-20260106")
    screen.says(".plan .status", "Withdrawn", "已撤回")


def test_the_first_of_two_approvers_is_told_of_the_second(desk, open_screen):
    desk.create().add_risk_policy("risk_two_v1", lambda rules: rules.update(two_people_above="1000")).start()
    desk.deploy("a", "approve", "--risk-policy", "risk_two_v1")
    desk.serve("2026-01-05")
    first, second = (open_screen(desk.link("trader", name)) for name in ("first", "second"))
    first.press("Approve 8 on paper", "批准 8 行（模拟盘）")
    first.says("#toast", "A second person must approve", "还需要另一人批准")
    expect(first(".approve")).to_have_count(0)
    second.says(".plan .status", "Waiting for a second person", "等待第二人审批")
    second.press("Approve 8 on paper", "批准 8 行（模拟盘）")
    second.says("#toast", "Held back for now: The feed is not connected", "暂时不会下单：行情未连接")
    assert desk.instance("a")["plans_waiting"] == 0


def test_an_orders_page_follows_it_and_each_price_has_its_age(desk, open_screen):
    desk.create().start().deploy("a", "auto")
    desk.serve("2026-01-05", "2026-01-06")
    screen = open_screen(desk.link())
    screen.go("/positions")
    screen.says(".age", "close of 2026-01-06", "2026-01-06 收盘")

    gateway = desk.simulator("2026-01-07", "2026-01-07", pause=1000)
    screen.says(".age", "feed, ", "实时，")
    gateway.kill()
    screen.says(".age.trouble", "frozen since", "起未更新")
    screen.says("#alarm", "The feed is not connected", "行情未连接")
    screen.check()

    gateway = desk.simulator("2026-01-07", "2026-01-07", pause=600)

    def working():
        return [order for order in desk.rows("orders") if order["state"] == "working"]

    desk.until(working)
    gateway.send_signal(signal.SIGSTOP)
    screen.go(f"/orders/{working()[0]['order_id']}")
    screen.says("#order h2", "Working", "已报")
    gateway.send_signal(signal.SIGCONT)
    screen.says("#order h2", "Filled", "已成交")
    screen.check()


def test_a_flatten_says_what_is_left_and_why_as_that_changes(desk, open_screen):
    desk.create().start().deploy("a", "auto")
    desk.serve("2026-01-05", "2026-01-06")
    desk.run("halt", "--strength", "flatten")
    screen = open_screen(desk.link())
    screen.says("#switches", "Holdings left to sell: 8", "还有 8 只持仓待卖出")
    screen("#switches a").click()
    expect(screen("#flatten tbody tr")).to_have_count(8)
    screen.says(
        "#flatten", "The feed is not connected. The sale is planned for 2026-01-07", "行情未连接。计划于 2026-01-07"
    )
    screen.check()
    with desk.silent_gateway():
        screen.says("#flatten", "It is sold when the market takes orders", "的交易时段卖出")
    desk.serve("2026-01-07")
    screen.says("#flatten", "Nothing is left to sell", "没有待卖出的持仓")
    assert not desk.rows("positions")


def test_a_breached_health_monitor_has_its_gauge_and_its_demotion_shows_on_every_page(desk, open_screen):
    def tighten(rules):
        rules["monitors"] |= {"score_drift": {"limit": "0.001", "switch": None}}

    desk.create().add_risk_policy("risk_tight_v1", tighten).start()
    desk.deploy("a", "auto", "--risk-policy", "risk_tight_v1")
    desk.serve("2026-01-05", "2026-02-10")
    screen = open_screen(desk.link("viewer"))
    screen.says("#troubles", "Drift of scores (limit: 0.1%", "得分漂移（限制：0.1%")
    screen.go("/risk")
    screen.says("#alarm", "a was demoted", "a 已被降级")
    screen.check()
    expect(screen(".health .gauge")).to_have_count(6)
    screen.says(".health .gauge.bad", "Drift of scores breached on", "超限")
    screen.says(".health .gauge", "not proved", "未证实")
    screen.go("/gap")
    screen.says("[id^=health-] dd", "not proved", "未证实")
    screen.press("Dismiss", "知道了")
    expect(screen("[id='demotion a']")).to_have_count(0)

    admin = open_screen(desk.link())
    admin("[id='demotion a'] a").click()
    admin("#acknowledge summary").click()
    admin("#acknowledge [name=reason]").fill("已查明")
    admin.press("Acknowledge", "确认")
    expect(admin("[id='demotion a']")).to_have_count(0)
    assert desk.instance("a")["stage"] == "auto"


def test_a_break_shows_everywhere_holds_the_buys_and_is_settled_by_an_admin(desk, open_screen):
    desk.create("--account", "simulated").start()
    desk.deploy("real", "approve", *LIVE, venue="live", capital=1_000_000)
    desk.serve("2026-01-05", None, "--cash", 3_000_000)
    desk.run("approve", "real-20260106")
    # The next simulator's account has less cash than the instance alone.
    desk.simulator("2026-01-06", "2026-01-06", "--cash", 900_000, pause=2000)
    screen = open_screen(desk.link("trader"))
    screen.says("#alarm", "The books and the broker disagree", "账目与券商不符")
    screen.says(".plan .unusual", "The books and the broker disagree", "账目与券商不符")
    screen.says(".plan .status", "Held back", "暂不下单")
    screen.check()
    screen("#break a").click()
    screen.says("#disagreement", "100000.00 CNY", "100000.00 元")
    expect(screen("main form")).to_have_count(0)

    admin = open_screen(desk.link())
    admin.go("/account")
    admin.check()
    admin("#disagreement [name=instance]").select_option("real")
    admin("#disagreement [name=reason]").fill("已出金")
    admin.press("Settle", "处理")
    admin.says("#toast", "Settled", "已处理")
    expect(screen("#break")).to_have_count(0)
    assert desk.rows("account")[-1]["disagreement"] is None
