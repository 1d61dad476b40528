"""States that last only for a part of a trading day, which is stopped there."""

# ruff: noqa: RUF001

import pytest
from relay import day_until, millis
from support import require_modules

require_modules("playwright")

from playwright.sync_api import expect  # noqa: E402

pytestmark = pytest.mark.slow


def test_one_frozen_stock_stands_out_and_a_flatten_names_its_orders_and_what_has_not_settled(desk, open_screen):
    codes = desk.stocks()
    rows = [
        f"{day},{code},0.07" for day, held in [("2026-01-05", codes[:10]), ("2026-01-06", codes[:12])] for code in held
    ]
    table = desk.folder / "weights.csv"
    table.write_text("\n".join(["date,instrument,weight", *rows]))
    desk.create().start().run(
        "deploy", table, "--name", "a", "--capital", 2_000_000, "--venue", "paper", "--stage", "auto"
    )
    desk.serve("2026-01-05", "2026-01-06")
    frozen = desk.rows("positions")[0]["instrument"]

    def freeze(frame):
        for place, quote in enumerate(frame.quotes.quotes):
            if quote.symbol == frozen and frame.time_ms > millis("2026-01-07 10:00:00"):
                del frame.quotes.quotes[place]

    screen = open_screen(desk.link())
    screen.go("/positions")
    with day_until(desk, "2026-01-07 10:30:00", edit=freeze):
        screen.says(f"tr:has-text('{frozen}') .age", "frozen since 10:00:00, 30 min", "10:00:00 起未更新，已 30 分")
        expect(screen(".age.trouble")).to_have_count(1)
        expect(screen("#alarm")).to_have_count(0)
        screen.check()

        desk.run("halt", "--strength", "flatten")
        screen.go("/risk")
        bought = next(row["instrument"] for row in desk.rows("positions") if row["sellable"] == 0)
        screen.says(f"#flatten tr:has-text('{bought}')", "have not settled (T+1)", "尚未交收（T+1）")
        order = next(order for order in desk.rows("orders") if order["state"] == "working")
        shares, price = f"{order['quantity']:,}", order["limit_price"]
        row = f"#flatten tr:has-text('{order['instrument']}')"
        screen.says(
            row, f"An order for {shares} at {price} has not filled", f"{shares} 股的委托（价格 {price}）尚未成交"
        )
        screen.check()


def test_an_admin_says_that_an_order_of_unknown_outcome_is_not_at_the_broker(desk, open_screen):
    desk.create("--account", "simulated").start()
    desk.deploy("real", "auto", "--override-gates", "--reason", "试运行", venue="live", capital=1_000_000)
    with day_until(desk, "2026-01-05 15:00:00", "--cash", 3_000_000, loses_orders=True):
        [lost, *others] = [order["order_id"] for order in desk.rows("orders") if order["state"] == "unknown"]
        screen = open_screen(desk.link())
        screen.go("/account")
        screen.says(f"#unknown-{lost}", "Unknown outcome", "状态未知")
        screen.check()
        screen(f"#unknown-{lost} [name=reason]").fill("已查券商端")
        screen.press("It is not at the broker", "券商端没有此委托", within=f"#unknown-{lost}")
        screen.says("#toast", "Settled.", "已处理。账目")
        expect(screen("main [id^=unknown-]")).to_have_count(len(others))
        assert desk.rows("account")[-1]["unknown_orders"] == others
