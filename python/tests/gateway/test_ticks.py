"""How ticks become frames of quotes, as the protobuf library and the daemon read them."""

import random
from types import SimpleNamespace

import pytest
from rig import DAY, until

from qlive._gateway import frames
from qlive._gateway.gateway_pb2 import GatewayFrame, Quote
from qlive._gateway.sdk import few_ticks, quote_encoding, ticks
from qlive._gateway.sdk.tick_forwarder import TickForwarder

NAN, INF = float("nan"), float("inf")
TIME_MS = 1_781_575_200_000
TICK = {
    "time": TIME_MS,
    "lastClose": 10.0,
    "open": 10.1,
    "high": 10.4,
    "low": 9.9,
    "lastPrice": 10.200000000000001,
    "volume": 500,
    "amount": 510_000.004,
    "bidPrice": [10.19, 10.18, 10.17, 10.16, 10.15],
    "bidVol": [1, 2, 3, 4, 5],
    "askPrice": [10.21, 10.22, 10.23, 10.24, 10.25],
    "askVol": [6, 7, 8, 9, 10],
}
QUOTE = {
    "time_ms": TIME_MS,
    "reference": 10,
    "open": 10.1,
    "high": 10.4,
    "low": 9.9,
    "last": 10.2,
    "volume": 50_000,
    "amount": 510_000,
    "bid_prices": TICK["bidPrice"],
    "bid_sizes": [100, 200, 300, 400, 500],
    "ask_prices": TICK["askPrice"],
    "ask_sizes": [600, 700, 800, 900, 1000],
}
NO_BIDS = {"bid_prices": [0] * 5, "bid_sizes": [0] * 5}

# Each has a change to the tick, and the change that it makes to the quote.
MENDED = [
    ({}, {}),
    ({"time": 0, "timetag": "20260616 10:00:00.000"}, {}),
    ({"time": NAN, "timetag": "20260616 10:00:00"}, {}),
    ({"lastPrice": "10.2"}, {}),
    *(({"amount": value}, {"amount": 0}) for value in (NAN, -INF, None, 10**400)),
    *(({"bidVol": [value, 2, 3, 4, 5]}, {"bid_sizes": [0, 200, 300, 400, 500]}) for value in (NAN, INF, -1, "x")),
    *(({"bidPrice": value}, NO_BIDS) for value in (None, [], [0] * 5, [NAN, INF, -1, 0.0004, -INF])),
    (
        {"bidPrice": [0, 10.18, NAN, 10.16, -1]},
        {"bid_prices": [10.18, 10.16, 0, 0, 0], "bid_sizes": [200, 400, 0, 0, 0]},
    ),
    # The lengths add up to the usual twenty.
    (
        {"bidVol": [1, 2, 3, 4], "askVol": [6, 7, 8, 9, 10, 11]},
        {"bid_prices": [10.19, 10.18, 10.17, 10.16, 0], "bid_sizes": [100, 200, 300, 400, 0]},
    ),
    ({"amount": 5100}, {"amount": 5100, "volume": 500, "bid_sizes": [1, 2, 3, 4, 5], "ask_sizes": [6, 7, 8, 9, 10]}),
]
LEFT_OUT = [
    *(({"time": value}, "no time") for value in (0, 0.5, -1, NAN, 1e18, None)),
    *(({"lastClose": value}, "no previous close") for value in (0, -10, NAN, INF, "x", [10])),
    *(({"volume": value}, "not a number") for value in (-1, NAN, INF, None, "500", 10**400)),
    *(({"lastPrice": value}, "not a number") for value in (0, -1, NAN, None)),
    ({"amount": -1}, "not a number"),
    *(({"volume": value}, "too large") for value in (2**42 // 100 + 1, 2**63, 1e308)),
    ({"askVol": [6, 7, 8, 9, 1e308]}, "too large"),
    ({"askPrice": [10.21, 0, 0, 0, 1.7976931348623157e308]}, "too large"),
    ({"high": 1e300}, "too large"),
    ({"amount": 1e308}, "too large"),
    ({"bidPrice": 7}, "not iterable"),
]


def converted(pushed):
    """Returns the quotes as the protobuf library reads their frame, and the reasons for those left out."""
    columns, left_out = ticks.to_quotes(list(pushed.items()))
    labelled = list(frames.LABELLED_QUOTE.iter_unpack(quote_encoding.encode(columns)))
    quotes = list(GatewayFrame.FromString(frames.of_quotes([entry for *_, entry in labelled])).quotes.quotes)
    assert [row[:2] for row in labelled] == [(quote.symbol.encode(), quote.time_ms) for quote in quotes]
    return quotes, left_out


@pytest.mark.parametrize(("change", "effect"), MENDED)
def test_a_flaw_that_leaves_the_quote_usable_is_mended(change, effect):
    expected = [Quote(symbol="SH600000", **QUOTE | effect), Quote(symbol="SZ000001", **QUOTE)]
    assert converted({"SH600000": TICK | change, "SZ000001": TICK}) == (expected, {})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("change", "reason"), LEFT_OUT)
def test_a_bad_tick_is_left_out_and_costs_no_other(change, reason):
    quotes, left_out = converted({"SH600000": TICK, "SH600001": TICK | change, "SZ000001": TICK})
    assert quotes == [Quote(symbol="SH600000", **QUOTE), Quote(symbol="SZ000001", **QUOTE)]
    assert list(left_out) == ["SH600001"] and reason in left_out["SH600001"]


@pytest.mark.parametrize("tick", [None, 7, "text", [], {}])
def test_a_push_may_have_no_usable_tick(tick):
    quotes, left_out = converted({"SH600000": tick})
    assert not quotes and list(left_out) == ["SH600000"]


def test_integers_of_every_length_are_read_back():
    generator = random.Random(1)
    numbers = [
        number for bits in range(1, 43) for number in (2 ** (bits - 1), generator.getrandbits(bits), 2**bits - 1)
    ]
    # At this turnover the volumes are in shares.
    pushed = {
        f"SZ{index:06}": TICK | {"volume": number, "amount": 10 * number, "askVol": [number] * 5}
        for index, number in enumerate(filter(None, numbers))
    }
    quotes, _ = converted(pushed)
    assert [(quote.volume, quote.ask_sizes) for quote in quotes] == [
        (tick["volume"], tick["askVol"]) for tick in pushed.values()
    ]


def test_a_frame_has_the_usual_order_of_fields_that_the_daemon_reads_quickest(monkeypatch):
    monkeypatch.setattr("qlive._gateway.clock.now_ms", lambda: TIME_MS)
    # Integers this large need no padding, so the library writes the very same bytes.
    large = 2**40
    tick = TICK | {"volume": large, "amount": 10 * large, "bidVol": [large] * 5, "askVol": [large] * 5}
    columns, _ = ticks.to_quotes([("SH600000", tick)])
    *_, entry = frames.LABELLED_QUOTE.unpack(quote_encoding.encode(columns))
    frame = frames.with_time(frames.of_quotes([entry]))
    assert GatewayFrame.FromString(frame).SerializeToString() == frame


def random_tick(generator):
    """It is ordinary, or has one or two numbers that lie at an edge of rounding or of what is allowed."""

    def price():
        return generator.randrange(1, 400_000) / generator.choice((100, 1000, 2000)) + generator.choice((0, 1e-15))

    tick = {key: price() for key in ("lastClose", "open", "high", "low", "lastPrice")}
    tick |= {"time": TIME_MS + generator.randrange(10**7), "volume": generator.getrandbits(generator.randrange(1, 24))}
    tick["amount"] = tick["volume"] * price() * generator.choice((1, 100))
    for side in ("bid", "ask"):
        tick[f"{side}Price"] = ([price() for _ in range(generator.randrange(8))] + [0] * 5)[: generator.choice((5, 10))]
        tick[f"{side}Vol"] = [generator.getrandbits(generator.randrange(1, 36)) for _ in range(5)]
    edges = [0, -0.0, 0.0004, 0.0005, 0.005, 0.015, 0.5, 1, 2.5, -1, NAN, INF, None, "7", True, 1e17]
    edges += [2**42 // 100, 2**42 // 100 + 1, 2**42 - 2, 2**42 - 1.0001, 2**42 - 1, 2**42]
    for key in generator.sample(sorted(tick), generator.randrange(3)):
        if isinstance(tick[key], list):
            tick[key][generator.randrange(5)] = generator.choice(edges)
        else:
            tick[key] = generator.choice(edges)
    return tick


def test_a_few_ticks_get_the_same_bytes_without_numpy():
    generator = random.Random(2)
    batches = [[("SH600000", TICK | change)] for change, _ in MENDED + LEFT_OUT]
    for _ in range(10_000):
        batches.append([(f"SZ{index:06}", random_tick(generator)) for index in range(generator.choice((1, 1, 3)))])
    taken = [(batch, encoded) for batch in batches if (encoded := few_ticks.encode(batch))]
    assert len(batches) / 3 < len(taken) < len(batches)
    for batch, encoded in taken:
        columns, left_out = ticks.to_quotes(batch)
        assert (encoded, {}) == (quote_encoding.encode(columns), left_out), batch


def test_a_tick_that_nobody_follows_is_not_converted_but_shows_that_the_market_moves():
    sent = []
    forwarder = TickForwarder(SimpleNamespace(send=sent.append, send_bytes=lambda kind, data: sent.append(data[:8])))
    forwarder.listed = {"600000.SH": "SH600000", "000001.SZ": "SZ000001"}
    forwarder.follow(["SH600000"])
    forwarder.forward({"000001.SZ": TICK, "600000.SH": TICK})
    assert sent == [b"SH600000", "market_moved"]
    # Subscribing again repeats the last ticks, even if the terminal gets no new ones.
    for pushed in ({"000001.SZ": dict(TICK)}, {"000001.SZ": None}, {"019547.SH": TICK}):
        forwarder.forward(pushed)
    assert len(sent) == 2
    forwarder.forward({"000001.SZ": TICK | {"time": TIME_MS + 3000}})
    forwarder.follow(None)
    assert sent[2:] == ["market_moved", b"SZ000001"]


@pytest.mark.slow
def test_the_daemon_takes_every_usable_quote_of_a_whole_market(rig, make_home):
    codes = [f"{600000 + number}.SH" for number in range(2400)] + [f"{number:06}.SZ" for number in range(1, 3001)]
    for code in codes:
        rig.market.list(code)
    rig.start()
    home, reader = make_home(), rig.reader()
    home.launch()
    until(lambda: f"day opened day={DAY}" in home.log() and ": connected" in home.log())
    reader.instruments(count=len(codes))
    pushed = dict.fromkeys(codes, TICK)
    # Only the daemon objects to bids that rise.
    changes = [change for change, _ in MENDED + LEFT_OUT] + [{"bidPrice": TICK["bidPrice"][::-1]}]
    pushed |= {code: TICK | change for code, change in zip(codes[::100], changes, strict=False)}
    assert len(changes) <= len(codes[::100])
    rig.market.publish(pushed)

    def counts():
        status = home.rows("status")[-1]
        return status["quotes"], status["refused_items"]

    until(lambda: counts() == (len(codes) - len(LEFT_OUT), 1))
    assert home.log().count(": connected") == 1
