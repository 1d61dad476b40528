"""Whole-market snapshots through vnpy's event engine, each timed from when it was due until its last tick is handled.

Its ticks are built beforehand, and nothing is recorded.
"""

import os
import threading
import time
from datetime import datetime
from typing import Any

from timing import Latencies, cents, report, wait_until
from vnpy.event import Event, EventEngine
from vnpy.trader.constant import Exchange
from vnpy.trader.object import TickData

INSTRUMENTS = 5400
SNAPSHOTS = 200
SNAPSHOTS_A_SECOND = 5


def tick(instrument: int) -> Any:
    last = cents(instrument, 0) / 100
    book: dict[str, Any] = {}
    for depth in range(1, 6):
        book |= {f"bid_price_{depth}": last - depth / 100, f"ask_price_{depth}": last + depth / 100}
        book |= {f"bid_volume_{depth}": 50_000, f"ask_volume_{depth}": 50_000}
    return TickData("benchmark", str(600_000 + instrument), Exchange.SSE, datetime.now(), last_price=last, **book)


def main() -> None:
    # Its two threads share the interpreter's lock, and are twice as quick on one core as on two.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    ticks = [tick(instrument) for instrument in range(INSTRUMENTS)]
    latest: dict[str, Any] = {}
    latencies, done, engine = Latencies(), threading.Semaphore(0), EventEngine()
    due = time.perf_counter()

    def keep(event: Any) -> None:
        latest[event.data.vt_symbol] = event.data
        if event.data is ticks[-1]:
            latencies.record(time.perf_counter() - due)
            done.release()

    engine.register("eTick.", keep)
    engine.start()
    for _ in range(SNAPSHOTS):
        due += 1 / SNAPSHOTS_A_SECOND
        wait_until(due)
        for data in ticks:
            engine.put(Event("eTick.", data))
        done.acquire()
    engine.stop()
    report(**latencies.summary(), instruments=len(latest))


main()
