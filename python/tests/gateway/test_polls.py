"""Polls of the account keep orders waiting as little as they can, and still find what pushes lost."""

import itertools
import threading
import time

from rig import PATIENCE_SECONDS, until

QUERIES = ("queryStockAsset", "queryStockPositions", "queryStockOrders", "queryStockTrades")


def overtakes_poll(rig, daemon, client_id):
    """Places an order while a poll reads the assets. Returns whether it left before that poll's next query."""
    terminal, is_held, may_go = rig.terminal, threading.Event(), threading.Event()
    before, counts = terminal.calls["queryStockAsset"], []

    def count():
        counts.append([terminal.calls[name] for name in QUERIES])

    def hold(view):
        if terminal.calls["queryStockAsset"] > before and not is_held.is_set():
            count()
            is_held.set()
            may_go.wait(PATIENCE_SECONDS)
        return view

    def place(enter, answer):
        count()
        terminal.accept(enter, answer)

    terminal.on_view, terminal.on_place = hold, place
    answers = daemon.start_query("account")
    until(is_held.is_set)
    daemon.place(client_id)
    # If this is too short for the order to arrive, the test only tries again.
    time.sleep(0.1)
    may_go.set()
    daemon.expect("order", client_id=client_id, state="working")
    assert until(answers)[0].cash
    return counts[0] == counts[1]


def test_an_order_interrupts_a_poll_and_the_account_query_is_still_answered(rig, daemon):
    client_ids = (f"order{number}" for number in itertools.count())
    until(lambda: overtakes_poll(rig, daemon, next(client_ids)))
    assert len(set(rig.terminal.remarks)) == len(rig.terminal.remarks)


def test_a_poll_finds_a_late_fill_of_an_order_that_earlier_polls_showed_as_cancelled(rig, daemon):
    terminal = rig.terminal
    daemon.working("late")
    daemon.send("cancel", client_id="late")
    daemon.expect("order", client_id="late", state="cancelled")
    for _ in range(2):
        assert daemon.account().orders[0].filled_quantity == 0
    terminal.is_pushing = False
    terminal.on_row = lambda row: row | {"traded_volume": 300} if "order_status" in row else row
    assert daemon.expect("order", client_id="late", filled_quantity=300).state == "cancelled"
