"""Placing, cancelling and querying, and what the gateway does when the daemon falls silent."""

import fake_broker
from fake_broker import BUY, OURS, SELL
from rig import DAY, by_id, until


def test_the_account_counts_what_is_frozen_and_leaves_out_what_is_not_a_security(rig, daemon):
    terminal = rig.terminal
    rig.broker.give("000001.SZ", 799, 12.5)
    daemon.working("buy", symbol="600000.XSHG", quantity=2000, limit_price=10.01)
    daemon.working("sell", symbol="SZ000001", side="sell", quantity=299, limit_price=13)
    terminal.fill(terminal.order("buy"), 700, 10)
    order, trade = rig.broker.orders[0].row(), rig.broker.trades[0].row()
    labels = {"order_id": 5, "order_sysid": "5", "traded_id": "5", "order_remark": ""}
    others = ["732001.SH", "736001.SH", "00700.HK", "00700.HGT", "900901.SH", "888880.SH", "131990.SZ", "072001.SZ"]
    extra = {
        "Orders": [order | labels | {"stock_code": code} for code in [*others, "204001.SH"]],
        "Positions": [OURS | {"stock_code": code, "volume": 500} for code in [*others, "204007.SH", "131810.SZ"]],
        "Trades": [trade | labels | {"stock_code": code, "traded_volume": 500} for code in [*others, "131810.SZ"]]
        + [trade | labels | {"stock_code": "204001.SH", "traded_volume": 30, "order_type": SELL}]
        + [trade | labels | {"stock_code": "301001.SZ", "traded_price": 0.0}],
    }
    terminal.on_view = lambda view: {table: rows + extra.get(table, []) for table, rows in view.items()}
    for table in ("Orders", "Trades"):
        for row in extra[table]:
            terminal.push(f"Stock{table[:-1]}", row)
    account = daemon.account()
    assert (account.cash, account.lent_cash) == ("992994.93", "103000.00")
    holdings = [(holding.symbol, holding.quantity, holding.sellable, holding.price) for holding in account.holdings]
    assert holdings == [("SZ000001", 799, 799, 12.5), ("SH600000", 700, 0, 10.0)]
    orders = [(order.client_id, order.quantity, order.limit_price, order.filled_quantity) for order in account.orders]
    assert orders == [("buy", 2000, 10.01, 700), ("sell", 299, 13.0, 0)]
    assert list(account.trades) == daemon.all("trade")
    assert [(trade.symbol, trade.quantity, trade.price) for trade in account.trades] == [("SH600000", 700, 10.0)]


def test_an_order_that_the_sdk_would_mangle_or_that_is_late_never_reaches_it(rig, daemon):
    faults = [
        ({"symbol": "600000"}, "symbol:"),
        ({"symbol": "SH204001"}, "not a share"),
        ({"side": "BUY"}, "side:"),
        ({"quantity": 0}, "quantity:"),
        ({"quantity": 2**32 + 100}, "quantity:"),
        *(({"limit_price": price}, "limit_price:") for price in (0, -1, 10.0001, float("nan"), float("inf"))),
        ({"valid_seconds": -1}, "time allowed"),
    ]
    for number, (terms, reason) in enumerate(faults):
        daemon.place(f"bad{number}", **terms)
        assert reason in daemon.expect("order", client_id=f"bad{number}", state="rejected").reason
        daemon.place(f"bad{number}")
    for client_id in ("", "x" * 24, "with space", "订单1", "a\n"):
        daemon.place(client_id)
        daemon.send("cancel", client_id=client_id)
    assert "client_ids" in daemon.ask("account", client_ids=["a b"]).reason
    assert "since_day" in daemon.ask("account", since_day="20260616").reason
    assert len(daemon.all("failure", id=0)) == 10
    for client_id, moment in (("evening", ("15:00", DAY)), ("saturday", ("10:00", "2026-06-20"))):
        rig.set_time(*moment)
        daemon.place(client_id)
        assert "closed" in daemon.expect("order", client_id=client_id, state="rejected").reason
    assert not rig.terminal.remarks


def test_an_id_that_was_cancelled_or_asked_after_first_can_never_be_placed(rig, daemon):
    daemon.send("cancel", client_id="overtaken")
    assert daemon.expect("order", client_id="overtaken", state="rejected").symbol == ""
    assert by_id(daemon.account(client_ids=["asked"]))["asked"].state == "rejected"
    assert by_id(rig.reader().account(client_ids=["read"]))["read"].state == "unknown"
    daemon = rig.restart()
    for client_id in ("overtaken", "asked"):
        daemon.place(client_id)
        daemon.expect("order", client_id=client_id, state="rejected")
    daemon.working("read")
    assert rig.terminal.remarks == ["read"]


def test_behind_a_slow_call_cancels_go_first_and_repeats_do_not_pile_up(rig, daemon):
    terminal = rig.terminal
    terminal.is_cancelling = False
    daemon.working("first")
    daemon.account()
    served = []
    terminal.on_place = lambda enter, answer: (served.append(dict(terminal.calls)), terminal.accept(enter, answer))
    with terminal.lock:
        before = dict(terminal.calls)
        answers = [daemon.start_query("account") for _ in range(10)]
        daemon.ask("calendar")
        # The trader is now inside a snapshot, or about to be.
        daemon.send("cancel", client_id="first")
        daemon.place("second")
        daemon.place("withdrawn", valid_seconds=-1)
        for _ in range(20):
            daemon.send("cancel", client_id="first")
        daemon.ask("calendar")
    assert all(until(answer)[0].cash for answer in answers)
    daemon.expect("order", client_id="second", state="working")
    assert served[0]["cancelOrderStock"] == 1
    assert served[0]["queryStockAsset"] <= before["queryStockAsset"] + 1
    assert terminal.calls["queryStockAsset"] < before["queryStockAsset"] + 5
    # While the broker shows the cancel as pending, no other follows.
    rig.pass_seconds(6)
    daemon.send("cancel", client_id="first")
    daemon.ask_in_a_hurry()
    assert terminal.cancelled == [terminal.order("first")]
    assert terminal.remarks == ["first", "second"]


def test_an_order_expires_only_if_a_query_shows_it_working_after_the_day(rig, daemon):
    terminal = rig.terminal
    for client_id in ("seen", "unseen"):
        daemon.working(client_id)
    terminal.fill(terminal.order("seen"), 100)
    rig.set_time("15:10")
    assert {order.state for order in daemon.account().orders} == {"working"}
    hidden = terminal.order("unseen")
    terminal.on_view = lambda view: view | {"Orders": view["Orders"][:1]}
    rig.set_time("15:31")
    terminal.set_status(6)
    terminal.report(hidden)
    assert [(order.state, order.filled_quantity) for order in daemon.account().orders] == [
        ("expired", 100),
        ("working", 0),
    ]
    rig.kill()
    rig.set_time("09:00", "2026-06-17")
    rig.broker.next_day()
    daemon = rig.restart()
    daemon.send("cancel", client_id="unseen")
    assert [order.state for order in daemon.ask_in_a_hurry(client_ids=["seen", "unseen"]).orders] == [
        "expired",
        "unknown",
    ]
    assert not terminal.cancelled


def test_a_terminal_that_still_lists_an_earlier_day_doubles_no_trade(rig, daemon):
    terminal = rig.terminal
    daemon.working("dated")
    daemon.working("undated")
    with terminal.lock:
        terminal.fill(terminal.order("dated"))
        undated = terminal.order("undated")
        undated.time = rig.broker.fill(undated, 1000, 10).time = 95900
    assert len(daemon.account().trades) == 2
    for moment in (("00:10", "2026-06-17"), ("12:00", "2026-06-19"), ("12:00", "2026-06-20")):
        rig.set_time(*moment)
        account = daemon.ask_in_a_hurry(since_day=DAY)
        assert [trade.client_id for trade in account.trades] == ["dated", "undated"]
        assert [(order.day, order.state) for order in account.orders] == [(DAY, "filled")] * 2
    assert len(daemon.all("trade")) == 2


def test_a_trade_without_a_remark_waits_for_its_order_to_say_whose_it_is(rig, daemon):
    terminal = rig.terminal
    terminal.is_pushing, terminal.frozen_view = False, rig.broker.view()
    terminal.on_place = lambda enter, answer: (enter(), answer(-1))
    terminal.on_row = lambda row: row | {"order_remark": "", "traded_id": "1"} if "traded_id" in row else row
    daemon.place("quiet")
    daemon.expect("order", client_id="quiet", state="unknown")
    terminal.fill(terminal.order("quiet"))
    terminal.fill(terminal.manual("600000.SH", BUY, 100, 10))
    for trade in rig.broker.trades:
        terminal.push("StockTrade", terminal.on_row(trade.row()))
    terminal.frozen_view = None
    assert len(daemon.account().trades) == 2
    assert [(trade.client_id, trade.quantity) for trade in daemon.all("trade")] == [("quiet", 1000), ("", 100)]


def test_a_silent_daemons_orders_are_cancelled_when_the_exchange_allows_and_nobody_elses(rig):
    terminal = rig.terminal
    rig.set_time("09:21")
    rig.start("--cancel-after", 12)
    daemon = rig.daemon()
    daemon.working("ours")
    manual = terminal.manual("600000.SH", BUY, 1000, 10)
    rig.pass_seconds(15)
    assert not terminal.cancelled
    daemon.send("heartbeat")
    daemon.ask("calendar")
    rig.set_time("09:30")
    for _ in range(7):
        daemon.send("heartbeat")
        rig.pass_seconds(2)
    assert not terminal.cancelled
    # A reader's frames do not count.
    reader = rig.reader()
    until(lambda: reader.send("heartbeat") or terminal.cancelled, rig.clock)
    reader.expect("order", client_id="ours", state="cancelled")
    assert (terminal.cancelled, manual.status) == ([terminal.order("ours")], fake_broker.REPORTED)


def test_a_daemon_that_never_comes_back_after_a_restart_counts_as_silent(rig, daemon):
    daemon.working("orphan")
    rig.kill()
    rig.start("--cancel-after", 0.5)
    until(lambda: rig.terminal.order("orphan").status == fake_broker.CANCELLED)
    assert len(rig.terminal.cancelled) == 1
