"""Kills the real daemon and the real gateway at random while they trade, then holds the books to the broker's.

QLIVE_KILLS says how often each is killed, and QLIVE_SEED seeds the choices. Timing differs from run to run.
"""

import os
from collections import Counter
from decimal import Decimal

from fake_broker import BUY, fees
from fake_market import seconds
from rig import until
from trading_run import CAPITALS, EVE, TradingRun, xt_code

KILLS = int(os.environ.get("QLIVE_KILLS", "10"))
SEED = int(os.environ.get("QLIVE_SEED", "1"))


def books(home):
    """Without prices, which move with no trade."""
    positions = [(row["instance"], row["instrument"], row["quantity"], row["cost"]) for row in home.rows("positions")]
    return home.rows("orders"), home.rows("fills"), positions, [row["cash"] for row in home.rows("account")]


def assert_books_equal_the_brokers(home, broker):
    account = home.account()
    assert (account["disagreement"], account["unknown_orders"]) == (None, [])
    assert Decimal(account["cash"]) == broker.cash
    holdings = {xt_code(row["instrument"]): row["quantity"] for row in account["holdings"]}
    assert holdings == {code: shares for code, shares in broker.shares.items() if shares}


def assert_each_instance_has_what_it_traded(home, broker):
    """Worked out from the broker's trades, so that no correction can have hidden an error."""
    owners = {order["order_id"]: order["instance"] for order in home.rows("orders")}
    cash, held = {name: Decimal(capital) for name, capital in CAPITALS.items()}, Counter()
    for order in (order for order in broker.all_orders if order.remark):
        owner, sign = owners[order.remark], 1 if order.side == BUY else -1
        cash[owner] -= sign * order.value + fees(order.side, order.value)
        held[owner, order.code] += sign * order.traded
    for movement in home.rows("movements"):
        # The one change without a trade: odd shares that only the whole account could sell go to the unassigned book.
        assert movement["cause"] == "reassignment", movement
        if owner := movement["instance"]:
            assert -200 < movement["quantity"] < 0, movement
            cash[owner] += Decimal(movement["cash"])
            held[owner, xt_code(movement["instrument"])] += movement["quantity"]
    assert {row["instance"]: Decimal(row["cash"]) for row in home.rows("account") if row.get("instance")} == cash
    positions = {(row["instance"], xt_code(row["instrument"])): row["quantity"] for row in home.rows("positions")}
    assert {key: count for key, count in positions.items() if key[0]} == {key: n for key, n in held.items() if n}


def assert_each_trade_is_booked_once(home, broker, day_of):
    def booked(fill):
        terms = (xt_code(fill["instrument"]), fill["side"] == "buy", fill["quantity"], Decimal(fill["price"]))
        return fill["date"], fill["trade_id"], fill["order_id"] if fill["instance"] else "", *terms

    def made(trade):
        order = trade.order
        return (
            day_of(trade.time),
            trade.trade_id,
            order.remark,
            order.code,
            order.side == BUY,
            trade.volume,
            trade.price,
        )

    assert Counter(map(booked, home.rows("fills"))) == Counter(map(made, broker.all_trades))


def assert_no_line_traded_too_much(home, broker):
    lines = {(plan["plan_id"], line["line"]): line for plan in home.rows("plans") for line in plan["lines"]}
    orders = {order["order_id"]: order for order in home.rows("orders")}
    shares, values, held = Counter(), Counter(), Counter()
    for trade in (trade for trade in broker.all_trades if trade.order.remark):
        order = orders[trade.order.remark]
        key = (order["plan_id"], order["line"])
        assert (xt_code(lines[key]["instrument"]), lines[key]["side"] == "buy") == (
            trade.order.code,
            trade.order.side == BUY,
        )
        shares[key] += trade.volume
        values[key] += trade.volume * trade.price
        held[order["instance"], trade.order.code] += trade.volume if trade.order.side == BUY else -trade.volume
        assert held[order["instance"], trade.order.code] >= 0
    for key, line in lines.items():
        assert shares[key] == line["filled_quantity"]
        assert values[key] <= Decimal(line["max_value"]) if line["side"] == "buy" else shares[key] <= line["quantity"]


def test_the_books_equal_the_brokers_after_both_are_killed_again_and_again(rig, make_home, synthetic_data):
    terminal, broker = rig.terminal, rig.broker
    rig.set_time("21:00", EVE)
    rig.start("--cancel-after", 2)
    home = make_home()
    run = TradingRun(rig, home, synthetic_data, KILLS, SEED)
    run.deploy()
    run.trade(least_days=3)
    morning = run.calm_down()

    traded = [order for order in broker.all_orders if order.remark and order.traded]
    fills = Counter(trade.order for trade in broker.all_trades)
    figures = {
        "days": len(run.days),
        "orders at the broker": len(terminal.remarks),
        "orders that traded": len(traded),
        "orders filled in parts": sum(count > 1 for count in fills.values()),
        "trades": len(broker.all_trades),
        "trades by hand": sum(not trade.order.remark for trade in broker.all_trades),
        "cancels": len(terminal.cancelled),
        "lost orders settled by a person": len(run.settled),
    }
    print("figures:", figures, dict(run.kills), dict(run.gremlins.counts))
    assert run.kills.total() == 2 * KILLS
    assert len(traded) >= 20 * len(run.days)
    assert figures["orders filled in parts"] and figures["trades by hand"] and figures["cancels"]
    assert len(set(terminal.remarks)) == len(terminal.remarks)
    assert_books_equal_the_brokers(home, broker)
    assert_each_trade_is_booked_once(home, broker, lambda at: max(day for day in run.days if seconds(day) <= at))
    assert_each_instance_has_what_it_traded(home, broker)
    assert_no_line_traded_too_much(home, broker)

    before, sent = books(home), (len(terminal.remarks), len(terminal.cancelled))
    for minute in ("09:16", "09:18"):
        home.kill()
        rig.kill()
        rig.start("--cancel-after", 2)
        rig.clock.set(seconds(f"{morning}T{minute}"), 10)
        home.launch()
        until(home.is_reconciled)
        until(lambda minute=minute: rig.clock.time() > seconds(f"{morning}T{minute}:40"))
        assert books(home) == before
    assert (len(terminal.remarks), len(terminal.cancelled)) == sent
    home.process.terminate()
    assert home.process.wait(60) == 0
    home.run("audit").succeeded()
