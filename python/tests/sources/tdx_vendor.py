"""A TDX server on loopback."""

import socketserver
import struct
import threading
import zlib
from datetime import datetime
from itertools import pairwise

from real_market import CHINA, is_fund, is_index
from web_vendors import five

MARKETS = ["SZ", "SH", "BJ"]
MINUTES_OF_PERIOD = {0: 5, 1: 15, 2: 30, 3: 60, 7: 1, 8: 1}


def varints(*values):
    written = bytearray()
    for value in values:
        written.append(abs(value) & 0x3F | (0x40 if value < 0 else 0))
        rest = abs(value) >> 6
        while rest:
            written[-1] |= 0x80
            written.append(rest & 0x7F)
            rest >>= 7
    return bytes(written)


def key_of(name):
    return bytes([MARKETS.index(name[:2])]) + name[2:].encode()


def quote_record(name, quote):
    bar, scale = quote.so_far, 1000 if is_fund(name) else 100
    last = round(bar.close * scale)
    prices = [round(price * scale) - last for price in (bar.reference, bar.open, bar.high, bar.low)]
    record = key_of(name) + bytes(2) + varints(last, *prices, 14_999_212, 0, round(bar.volume / 100), 0)
    record += struct.pack("<f", bar.amount) + bytes(4)
    for (bid, bid_size), (ask, ask_size) in zip(five(quote.bids), five(quote.asks), strict=True):
        record += varints(
            round(bid * scale) - last, round(ask * scale) - last, round(bid_size / 100), round(ask_size / 100)
        )
    return record + struct.pack("<H", 0x20 if quote.suspended else 0) + bytes(8)


def stamp(text):
    if " " not in text:
        return struct.pack("<I", int(text.replace("-", "")))
    end = datetime.fromisoformat(text)
    return struct.pack("<HH", (end.year - 2004) * 2048 + end.month * 100 + end.day, end.hour * 60 + end.minute)


def counted(records):
    return struct.pack("<H", len(records)) + b"".join(records)


class TdxVendor:
    def __init__(self, market, clock):
        self.market, self.clock = market, clock
        # It then answers as the real servers do when they turn a client away.
        self.is_refusing = False
        self.kept_minute_bars = 24_000
        self.requests = []
        vendor = self

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                while len(head := self.rfile.read(12)) == 12:
                    number, length, command = struct.unpack("<xIx2xHH", head)
                    body = vendor.answer(command, self.rfile.read(length - 2))
                    sent = min(body, zlib.compress(body), key=len)
                    self.wfile.write(
                        b"\xb1\xcb\x74\x00" + struct.pack("<xIxHHH", number, command, len(sent), len(body)) + sent
                    )

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self._server.daemon_threads = True
        self.url = f"tcp://127.0.0.1:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, command, body):
        now = datetime.fromtimestamp(self.clock.time(), CHINA)
        if command == 0x000D:
            return struct.pack("<xHBBBBxB", now.year, now.day, now.month, now.minute, now.hour, now.second) + bytes(80)
        if command in (0x044E, 0x0450):
            return self.listed(MARKETS[body[0]], None if command == 0x044E else struct.unpack("<2xH", body)[0])
        if self.is_refusing:
            return bytes(2)
        if command == 0x053E:
            names = [MARKETS[market] + code.decode() for market, code in struct.iter_unpack("B6s", body[10:])]
            self.requests.append(("tdx", now, names))
            return bytes(2) + counted(
                [quote_record(name, it) for name in names if (it := self.market.quote(name, now))]
            )
        if command == 0x000F:
            return self.actions(MARKETS[body[2]] + body[3:].decode(), now)
        market, code, period, back, count = struct.unpack("<H6sH2xHH10x", body)
        return self.bars(MARKETS[market] + code.decode(), now, period, back, count)

    def listed(self, market, start):
        names = [name for name in self.market.bars if name.startswith(market)]
        records = [struct.pack("<6sH8s13x", name[2:].encode(), 100, "某股".encode("gbk")) for name in names]
        return counted(records)[:2] if start is None else counted(records[start : start + 1000])

    def bars(self, name, now, period, back, count):
        self.requests.append(("tdx minutes" if period in MINUTES_OF_PERIOD else "tdx bars", now, [name]))
        records, close = [], 0
        bars = self.market.closed_bars(name, now)
        if period in MINUTES_OF_PERIOD:
            bars = self.market.minute_bars(name, MINUTES_OF_PERIOD[period], now)[-self.kept_minute_bars :]
        for bar in bars[::-1][back : back + count][::-1]:
            first, *others = (round(price * 1000) for price in (bar.open, bar.close, bar.high, bar.low))
            record = stamp(bar.day) + varints(first - close, *(price - first for price in others))
            sizes = struct.pack("<ff", bar.volume / (100 if is_index(name) else 1), bar.amount)
            records.append(record + sizes + bytes(4 if is_index(name) else 0))
            close = others[0]
        return counted(records)

    def actions(self, name, now):
        """A fund's large fall is a split, and any other fall is cash."""
        records = []
        for before, bar in pairwise(self.market.closed_bars(name, now)):
            if bar.reference != before.close:
                ratio, cash = before.close / bar.reference, (before.close - bar.reference) * 10
                kind, values = (11, [0, 0, ratio, 0]) if is_fund(name) and ratio > 1.1 else (1, [cash, 0, 0, 0])
                records.append(key_of(name) + struct.pack("<xIB4f", int(bar.day.replace("-", "")), kind, *values))
        return bytes(9) + counted(records)
