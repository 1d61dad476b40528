"""A connection that names its instruments gets only their quotes."""

import pytest
from rig import until

CODES = ["600000.SH", "600001.SH", "000001.SZ", "920002.BJ"]


@pytest.fixture
def start(rig):
    def started(*flags):
        for code in CODES:
            rig.market.list(code)
        rig.start(*flags)
        client = rig.reader() if "--quotes-only" in flags else rig.daemon()
        client.instruments(count=len(CODES))
        return client

    return started


def follow(client, *symbols):
    """Returns once the gateway has the list, as it refuses a bad query only after reading what came before."""
    client.send("follow", symbols=symbols)
    assert "not a day" in client.ask("calendar").reason


def publish(rig, price, codes=CODES, **fields):
    with rig.terminal.lock:
        rig.market.publish({code: rig.market.tick(price, **fields) for code in codes})


def prices(client, symbol):
    return [quote.last for quote in client.quotes(symbol)]


def test_each_connection_gets_what_it_follows_in_any_spelling_and_all_details(rig, start):
    daemon, reader = start(), rig.reader()
    assert daemon.expect("greeting").can_follow
    follow(daemon, "SH600000", "920002.BJ", "SH699999", "nonsense")
    follow(reader, "000001.XSHE", "bj920002")
    publish(rig, 10.1)
    for client, symbols in ((daemon, {"SH600000", "BJ920002"}), (reader, {"SZ000001", "BJ920002"})):
        client.quote("BJ920002", 10.1)
        assert {quote.symbol for sent in client.all("quotes") for quote in sent.quotes} == symbols
    rig.market.list("600002.SH")
    assert "SH600002" in daemon.instruments(count=len(CODES) + 1, hurry=True)


@pytest.mark.parametrize("is_followed_by_another", [False, True])
def test_an_instrument_that_is_new_to_the_list_gets_its_latest_quote_and_no_stale_one(
    rig, start, is_followed_by_another
):
    reader = start("--quotes-only")
    if is_followed_by_another:
        rig.reader()
    publish(rig, 10.1)
    reader.quote("BJ920002", 10.1)
    follow(reader, "BJ920002")
    for price in (10.2, 10.3):
        publish(rig, price)
        reader.quote("BJ920002", price)
    follow(reader, "BJ920002", "SH600000")
    reader.quote("SH600000", 10.3)
    assert prices(reader, "SH600000") == [10.1, 10.3]
    assert prices(reader, "SH600001") == [10.1]
    follow(reader)
    reader.quote("SH600001", 10.3)
    assert prices(reader, "SH600001") == [10.1, 10.3]
    assert prices(reader, "BJ920002") == [10.1, 10.2, 10.3]


def test_a_newcomer_gets_the_whole_market_and_a_list_of_unknown_symbols_gets_nothing(rig, start):
    first = start("--quotes-only")
    follow(first, "nonsense")
    publish(rig, 10.1)
    second = rig.reader()
    for symbol in ("SH600000", "SH600001", "SZ000001", "BJ920002"):
        second.quote(symbol, 10.1)
    follow(first, "SH600000")
    first.quote("SH600000", 10.1)
    assert [quote.symbol for sent in first.all("quotes") for quote in sent.quotes] == ["SH600000"]


def test_quotes_never_go_back_or_stop_while_the_list_keeps_changing(rig, start):
    reader = start("--quotes-only")
    # With equal times, only the order of sending keeps the quotes in order.
    time_ms = rig.market.tick()["time"]
    for step in range(200):
        publish(rig, 10 + step / 100, time=time_ms)
        reader.send("follow", symbols=["SH600000"] if step % 2 else ["SZ000001"])
    reader.quote("SH600000", 11.99)
    assert prices(reader, "SH600000") == sorted(prices(reader, "SH600000"))


def test_a_new_quotes_process_keeps_to_the_list_and_can_widen_it(rig, start):
    reader = start("--quotes-only")
    follow(reader, "SH600000")
    with rig.terminal.lock:
        rig.terminal.stop()
        publish(rig, 10.1)
    until(lambda: "no quotes" in rig.log(), rig.clock)
    rig.terminal.is_running = True
    reader.quote("SH600000", 10.1, hurry=True)
    assert not reader.quotes("SZ000001")
    follow(reader, "SZ000001")
    reader.quote("SZ000001", 10.1)


def test_follow_fails_with_all_quotes_and_without_quotes(rig, start):
    start("--quotes-only")
    quiet = rig.reader(without_quotes=True)
    follow(quiet, "SH600000")
    assert "without quotes" in quiet.expect("failure", id=0).reason
    rig.kill()
    reader = start("--quotes-only", "--all-quotes")
    assert not reader.expect("greeting").can_follow
    follow(reader, "SH600000")
    assert "--all-quotes" in reader.expect("failure", id=0).reason
    publish(rig, 10.1)
    reader.quote("SZ000001", 10.1)
