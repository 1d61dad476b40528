"""Tencent, Sina and Tushare on one loopback port."""

import json
import threading
from dataclasses import astuple
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from real_market import CHINA, is_fund, is_index, limits

TOKEN = "a-token-that-must-stay-secret"
NO_PERMISSION = "您没有接口访问权限"
TENCENT_MINUTES = "/ifzqgtimg/appstock/app/kline/mkline?param"
BAR_FIELDS = ["ts_code", "trade_date", "pre_close", "open", "high", "low", "close", "vol", "amount"]


def five(levels):
    return [*levels, *[(0, 0)] * 5][:5]


def tencent_volume(name, shares):
    return shares if name.startswith("SH688") else round(shares / 100)


def tencent_line(name, quote, now):
    bar, fields = quote.so_far, [""] * 88
    fields[1:7] = "某股", name[2:], bar.close, bar.reference, bar.open, tencent_volume(name, bar.volume)
    fields[9:29] = [it for price, size in five(quote.bids) + five(quote.asks) for it in (price, round(size / 100))]
    fields[30], fields[40] = f"{now:%Y%m%d%H%M%S}", "S" if quote.suspended else ""
    fields[33:36] = bar.high, bar.low, f"{bar.close}/{fields[6]}/{bar.amount:.0f}"
    fields[48], fields[47] = (-1, -1) if is_index(name) else limits(name, bar.reference)
    return f'v_{name.lower()}="{"~".join(map(str, fields))}";\n'


def sina_line(name, quote, now):
    bar = quote.so_far
    volume = round(bar.volume / 100) if is_index(name) else bar.volume
    fields = ["某股", bar.open, bar.reference, bar.close, bar.high, bar.low, 0, 0, volume, f"{bar.amount:.2f}"]
    fields += [it for price, size in five(quote.bids) + five(quote.asks) for it in (size, price)]
    fields += [f"{now:%Y-%m-%d},{now:%H:%M:%S}", "03" if quote.suspended else "00"]
    return f'var hq_str_{name.lower()}="{",".join(map(str, fields))}";\n'


def tushare_code(name):
    return f"{name[2:]}.{name[:2]}"


def tushare_row(name, bar):
    day, *prices, volume, amount, _ = astuple(bar)
    return [tushare_code(name), day.replace("-", ""), *prices, volume / 100, amount / 1000]


class WebVendors:
    def __init__(self, market, clock):
        self.market, self.clock = market, clock
        self.refusing = set()
        # The share of each of these days' stocks that Tushare has so far.
        self.late = {}
        # Tushare's other calls. Each gives its fields and its rows for some parameters.
        self.paid_calls = {}
        # Tushare's next calls fail with these messages, but for any that is None.
        self.failures, self.failing_call = [], "daily"
        # Each is the vendor, the time, and what was asked for.
        self.requests = []
        vendors = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.answer(*vendors.get(self.path, self.headers["Referer"]))

            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                self.answer(200, json.dumps(vendors.tushare(request)).encode())

            def answer(self, status, body):
                self.send_response(status)
                self.send_header("Content-Length", len(body))
                self.end_headers()
                self.wfile.write(body)

            def date_time_string(self, timestamp=None):
                return super().date_time_string(clock.time())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def now(self):
        return datetime.fromtimestamp(self.clock.time(), CHINA)

    def get(self, path, referer):
        now, (kind, _, asked) = self.now(), path.partition("=")
        vendor = {"/q": "tencent", "/list": "sina", TENCENT_MINUTES: "tencent minutes"}.get(kind, "tencent bars")
        names = asked.upper().split(",")
        self.requests.append((vendor, now, names))
        if vendor in self.refusing or (vendor in ("sina", "tencent minutes") and not referer):
            return 456, b""
        if vendor == "tencent bars":
            return 200, json.dumps(self.tencent_bars(now, *asked.split(","))).encode()
        if vendor == "tencent minutes":
            return 200, json.dumps(self.tencent_minutes(now, *asked.split(","))).encode()
        line = sina_line if vendor == "sina" else tencent_line
        lines = [line(name, quote, now) for name in names if (quote := self.market.quote(name, now))]
        return 200, ("".join(lines) or 'v_pv_none_match="1";').encode("gbk")

    def tencent_bars(self, now, key, _period, first, last, count, adjustment):
        name, rows = key.upper(), []
        for bar in self.market.closed_bars(name, now):
            prices = [
                f"{it * (bar.factor if adjustment else 1):.3f}" for it in (bar.open, bar.close, bar.high, bar.low)
            ]
            rows.append([bar.day, *prices, str(tencent_volume(name, bar.volume)), {}, "1", f"{bar.amount / 1e4:.2f}"])
        rows = [row for row in rows if first <= row[0] <= last][-int(count) :]
        return {"code": 0, "msg": "", "data": {key: {f"{adjustment}day": rows}}}

    def tencent_minutes(self, now, key, period, _start, count):
        name, rows = key.upper(), []
        for bar in self.market.minute_bars(name, int(period[1:]), now, has_auction_row=period == "m1"):
            prices = [f"{it:.2f}" for it in (bar.open, bar.close, bar.high, bar.low)]
            end = "".join(filter(str.isdigit, bar.day))
            rows.append([end, *prices, f"{tencent_volume(name, bar.volume):.2f}", {}, "0.25"])
        return {"code": 0, "msg": "", "data": {key: {period: rows[-min(int(count), 320) :]}}}

    def tushare_minutes(self, asked):
        """For `paid_calls`. The newest row is first, and those past 8,000 are dropped."""
        code, length = asked["ts_code"], int(asked["freq"].removesuffix("min"))
        bars = self.market.minute_bars(code[-2:] + code[:6], length, self.now(), has_auction_row=True)
        rows = [[code, f"{it.day}:00", it.close, it.open, it.high, it.low, it.volume, it.amount] for it in bars]
        rows = [row for row in rows if asked["start_date"] <= row[1] <= asked["end_date"]]
        return ["ts_code", "trade_time", "close", "open", "high", "low", "vol", "amount"], rows[::-1][:8000]

    def bars_of(self, compact_day, funds=False):
        day = f"{datetime.strptime(compact_day, '%Y%m%d'):%Y-%m-%d}"
        has_closed = f"{day} 15:00" <= f"{self.now():%Y-%m-%d %H:%M}"
        traded = [(name, own[day]) for name, own in self.market.bars.items() if day in own and has_closed]
        traded = [(name, bar) for name, bar in traded if not is_index(name) and is_fund(name) == funds]
        return traded[: round(len(traded) * self.late.get(day, 1))]

    def tushare(self, request):
        api, parameters = request["api_name"], request["params"]
        self.requests.append((f"tushare {api}", self.now(), parameters))
        if request["token"] != TOKEN:
            return {"code": 40101, "msg": f"您的token不对: {request['token']}", "data": None}
        failure = self.failures.pop(0) if self.failures and api == self.failing_call else None
        if failure or (api != "daily" and api not in self.paid_calls):
            return {"code": 40203, "msg": failure or NO_PERMISSION, "data": None}
        if api == "daily":
            fields, rows = BAR_FIELDS, [tushare_row(*it) for it in self.bars_of(parameters["trade_date"])]
        else:
            fields, rows = self.paid_calls[api](parameters)
        return {"code": 0, "msg": "", "data": {"fields": fields, "items": rows, "has_more": False}}
