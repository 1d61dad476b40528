"""A home with ten instances and a year of trading."""

import re

import pytest
from browsing import amount
from support import require_modules

require_modules("playwright")

from playwright.sync_api import expect  # noqa: E402

pytestmark = pytest.mark.slow


def test_every_page_fits_and_speaks_its_language(year, open_screen):
    screen = open_screen(year.link())
    order = year.rows("orders", "--day", "2026-06-16")[0]
    pages = "/ /overview /plans /orders /fills /positions /risk /instances /instances/s3 /bundles /audit /users"
    steps = [f"/gap?instance=s9&step={step}" for step in ("exchange_rules", "fees", "unfilled", "slippage")]
    details = [f"/orders/{order['order_id']}", f"/plans/{order['plan_id']}", f"/stocks/{order['instrument']}"]
    for path in [*pages.split(), *steps, *details]:
        screen.go(path)
        screen.check()


def test_any_order_fill_or_plan_can_be_found(year, open_screen):
    screen = open_screen(year.link())
    orders = year.rows("orders")
    screen.go("/orders")
    screen.says(".paging", f"{len(orders):,}")
    screen("[rel=last]").click()
    screen.says(f"#order-{orders[0]['order_id']}", f"{float(orders[0]['filled_value']):,.2f}")
    screen.go("/orders?page=11")
    screen.says("#orders tbody tr", orders[-501]["order_id"])

    code = year.stocks()[7]
    screen("[name=q]").fill("样本7")
    screen("#filters summary").click()
    screen("select[name=instance]").select_option("s2")
    screen("select[name=side]").select_option("sell")
    screen("[name=from]").fill("2026-02-01")
    screen.press("Apply", "应用")
    own = [it for it in orders if (it["instrument"], it["instance"], it["side"]) == (code, "s2", "sell")]
    wanted = [f"order-{order['order_id']}" for order in reversed(own) if order["date"] >= "2026-02-01"]
    expect(screen("#orders tbody tr")).to_have_count(len(wanted))
    assert wanted and screen("#orders tbody tr").evaluate_all("rows => rows.map((row) => row.id)") == wanted

    screen.go("/orders?sort=cost&instance=s9")
    measured = year.rows("slippage", "--instance", "s9", "--by", "order")
    fees = {order["order_id"]: float(order["fees"]) for order in orders}
    costliest = max(measured, key=lambda it: float(it["value"]) * it["vs_arrival"] + fees[it["order_id"]])
    screen.says("#orders tbody tr", costliest["order_id"])
    screen.says("#orders tbody tr", f"{costliest['vs_arrival'] * 1e4:.1f} bp")

    fills = year.rows("fills", "--day", "2026-06-16")
    screen.go("/fills?day=2026-06-16")
    screen.says("#fills p", f"{sum(float(fill['fees']) for fill in fills):,.2f}")
    screen.go("/plans?q=s4-20260616")
    expect(screen("#plan-list tbody tr")).to_have_count(1)
    screen.go("/audit?q=s7")
    expect(screen("#trail tbody tr")).to_have_count(1)
    screen.go("/fills?from=soon")
    screen.says(".note.bad", "is not a date", "不是有效的日期")
    expect(screen("#fills tbody tr")).to_have_count(0)


def point_at_end(screen, chart):
    screen(f"{chart} svg").first.scroll_into_view_if_needed()
    box = screen(f"{chart} svg").first.bounding_box()
    screen(f"{chart} svg").first.hover(position={"x": box["width"] - 2, "y": box["height"] / 2})
    return screen(f"{chart} figcaption").first.inner_text().split(" · ")


def test_the_overview_and_a_stocks_page_agree_with_the_command_line(year, open_screen):
    screen = open_screen(year.link())
    screen.go("/overview")
    screen.settle()
    instances = year.rows("status")[:-1]
    equity, capital = (sum(float(row[name]) for row in instances) for name in ("equity", "capital"))
    day, actual, _backtest, _benchmark = point_at_end(screen, "#performance")
    assert day == "2026-12-29" and amount(actual) == pytest.approx((equity / capital - 1) * 100, abs=0.006)
    expect(screen("#progress tbody tr")).to_have_count(10)
    industries = screen("#industries tbody td:nth-child(3)").all_inner_texts()
    assert sum(map(amount, industries)) == pytest.approx(equity - sum(float(row["cash"]) for row in instances))
    screen.page.get_by_role("link", name=screen.t("1 month", "1 个月")).click()
    expect(screen("#performance svg").first).to_have_attribute("data-readout", re.compile(r"^\S+ 2026-11-30 "))

    [line, *_] = year.rows("plans", "s0-20261230")[0]["lines"]
    screen.go("/positions")
    screen(f"#book-s0 a[href$={line['instrument']}]").click()
    screen.settle()
    fills = [fill for fill in year.rows("fills") if fill["instrument"] == line["instrument"]]
    expect(screen("#price circle")).to_have_count(len(fills))
    assert amount(point_at_end(screen, "#price")[1]) == float(line["price"])
    score, rank = (point_at_end(screen, f"#scores figure:nth-of-type({number})")[1] for number in (1, 2))
    assert line["reason"].startswith(f"rank {amount(rank):.0f} of") and f"{amount(score):.5f}" in line["reason"]
    screen.says("#holders", f"{line['quantity']:,}")
