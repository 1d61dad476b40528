"""The terminal's market data. Methods named as in xtdata serve `fake_xtdata`."""

from datetime import datetime, timedelta, timezone

CHINA = timezone(timedelta(hours=8))


def seconds(text):
    return datetime.fromisoformat(text).replace(tzinfo=CHINA).timestamp()


class Market:
    def __init__(self, clock):
        self.clock = clock
        self.details, self.ticks, self.delisted = {}, {}, {}
        # By instrument and then by YYYYMMDD. Bars can be read only once they have been downloaded.
        self.bars, self.dividends = {}, {}
        # By period, by instrument and then by YYYYMMDDhhmmss.
        self.minute_bars = {"1m": {}, "5m": {}}
        self.trading_days, self.holidays = [], []
        self.subscriptions = {}
        self.takes_beijing = True
        self._downloaded = set()

    def today(self):
        return datetime.fromtimestamp(self.clock.time(), CHINA).strftime("%Y%m%d")

    def list(self, code, close=10.0, **fields):
        limits = {"UpStopPrice": round(close * 1.1, 2), "DownStopPrice": round(close * 0.9, 2)}
        days = {"TradingDay": self.today(), "ExpireDate": "99999999"}
        self.details[code] = {"PreClose": close, "InstrumentStatus": 0, "IsTrading": False} | limits | days | fields

    def tick(self, price=10.0, lots=100, **fields):
        return {
            "time": int(self.clock.time()) * 1000,
            "lastClose": 10.0,
            **dict.fromkeys(("lastPrice", "open", "high", "low"), price),
            "volume": lots,
            "amount": lots * 100 * price,
            "bidPrice": [price - 0.01, 0, 0, 0, 0],
            "bidVol": [30, 0, 0, 0, 0],
            "askPrice": [price + 0.01, 0, 0, 0, 0],
            "askVol": [40, 0, 0, 0, 0],
            "openInt": 13,
        } | fields

    def publish(self, ticks):
        self.ticks |= ticks
        for (link, seq), wanted in list(self.subscriptions.items()):
            self._push(link, seq, wanted, ticks)

    def _push(self, link, seq, wanted, ticks):
        if chosen := {code: tick for code, tick in ticks.items() if code in wanted or code[-2:] in wanted}:
            link.send("ticks", (seq, chosen))

    def subscribe_whole_quote(self, link, seq, wanted):
        if "BJ" in wanted and not self.takes_beijing:
            return -1
        self.subscriptions[link, seq] = wanted
        self._push(link, seq, wanted, self.ticks)
        return seq

    def unsubscribe_quote(self, link, seq):
        self.subscriptions.pop((link, seq), None)

    def get_full_tick(self, link, codes):
        return {code: self.ticks[code] for code in codes if code in self.ticks}

    def get_stock_list_in_sector(self, link, sector):
        def sector_of(code):
            return "京市A股" if code.endswith("BJ") else "沪深ETF" if code[0] in "15" else "沪深A股"

        return [code for code in self.details if sector_of(code) == sector]

    def get_instrument_detail(self, link, code):
        return self.details.get(code) or (self.delisted.get(code) if "contracts" in self._downloaded else None)

    def get_divid_factors(self, link, code, start, end):
        blank = dict.fromkeys(("interest", "stockBonus", "stockGift", "allotNum", "allotPrice", "gugai"), 0.0)
        return {day: blank | row for day, row in self.dividends.get(code, {}).items() if start <= day <= end}

    def _between(self, code, period, start, end):
        bars = {"1d": self.bars, **self.minute_bars}[period].get(code, {})
        return {stamp: bar for stamp, bar in bars.items() if start <= stamp <= end}

    def download_history_data2(self, link, codes, period, start, end):
        self._downloaded |= {(code, period, it) for code in codes for it in self._between(code, period, start, end)}

    def get_market_data_ex(self, link, codes, period, start, end):
        def stored(code):
            bars = self._between(code, period, start, end)
            return {stamp: bar for stamp, bar in bars.items() if (code, period, stamp) in self._downloaded}

        return {code: stored(code) for code in codes}

    def add_bar(self, code, time, close=10.0, period="1d", **fields):
        """`time` is a day, or a minute bar's end with its seconds."""
        bar = {"time": int(seconds(time) * 1000), "preClose": 10.0, "volume": 500, "amount": 50_000 * close}
        bar |= dict.fromkeys(("open", "high", "low", "close"), close) | {"suspendFlag": 0}
        bars = self.bars if period == "1d" else self.minute_bars[period]
        bars.setdefault(code, {})["".join(filter(str.isdigit, time))] = bar | fields

    def get_trading_dates(self, link):
        return [int(seconds(day) * 1000) for day in self.trading_days]

    def get_holidays(self, link):
        return self.holidays

    def download_history_contracts(self, link):
        self._downloaded.add("contracts")

    def download_holiday_data(self, link):
        """They are stored already."""

    def download_sector_data(self, link):
        """They are stored already."""
