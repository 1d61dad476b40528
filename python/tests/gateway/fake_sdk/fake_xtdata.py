"""Stands in for `xtquant.xtdata`. `test_sdk_fidelity.py` holds its signatures to the real one's."""

import os
import queue
import threading

from fake_link import Link

enable_hello = True
_client = None


class _Client:
    def __init__(self):
        self.is_connected = True
        self.callbacks = {}
        self._link = Link.to_terminal()
        self._results = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()
        self.call("connect_data", os.getpid())

    def _listen(self):
        for kind, value in self._link:
            if kind == "ticks":
                self.callbacks[value[0]](value[1])
            else:
                self._results.put((kind, value))
        self.is_connected = False
        self._results.put(("error", "行情服务连接断开"))

    def call(self, name, *arguments):
        self._link.send("xtdata", name, arguments)
        kind, value = self._results.get()
        if kind == "error":
            raise Exception(value)
        return value


def connect(ip="", port=None, remember_if_success=True):
    global _client
    if not _client or not _client.is_connected:
        _client = _Client()
    return _client


def subscribe_whole_quote(code_list, callback=None):
    client = connect()
    seq = len(client.callbacks) + 1
    client.callbacks[seq] = callback
    return client.call("subscribe_whole_quote", seq, code_list)


def unsubscribe_quote(seq):
    return connect().call("unsubscribe_quote", seq)


def get_full_tick(code_list):
    return connect().call("get_full_tick", code_list)


def get_stock_list_in_sector(sector_name, real_timetag=-1):
    return connect().call("get_stock_list_in_sector", sector_name)


def get_instrument_detail(stock_code, iscomplete=False):
    return connect().call("get_instrument_detail", stock_code)


def get_divid_factors(stock_code, start_time="", end_time=""):
    import pandas as pd

    return pd.DataFrame(connect().call("get_divid_factors", stock_code, start_time, end_time)).T


def get_market_data_ex(
    field_list=[],  # noqa: B006
    stock_list=[],  # noqa: B006
    period="1d",
    start_time="",
    end_time="",
    count=-1,
    dividend_type="none",
    fill_data=True,
):
    import pandas as pd

    assert (count, dividend_type, fill_data) == (-1, "none", False), "only raw bars are faked"
    bars = connect().call("get_market_data_ex", stock_list, period, start_time, end_time)
    return {
        code: pd.DataFrame(list(rows.values()), index=list(rows), columns=field_list) for code, rows in bars.items()
    }


def get_trading_dates(market, start_time="", end_time="", count=-1):
    return connect().call("get_trading_dates")


def get_holidays():
    return connect().call("get_holidays")


def download_history_data2(stock_list, period, start_time="", end_time="", callback=None, incrementally=None):
    return connect().call("download_history_data2", stock_list, period, start_time, end_time)


def download_holiday_data(incrementally=True):
    return connect().call("download_holiday_data")


def download_sector_data():
    return connect().call("download_sector_data")


def download_history_contracts(incrementally=True):
    return connect().call("download_history_contracts")
