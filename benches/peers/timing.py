"""What the peers' programs share. Each prints one JSON object, as its last line."""

import json
import time
from collections.abc import Callable
from typing import Any

from hdrh.histogram import HdrHistogram

# A sleep may overrun by about this much, so the rest of a wait is spun.
SLEEP_ERROR_SECONDS = 300e-6


class Latencies:
    def __init__(self) -> None:
        self._nanoseconds = HdrHistogram(1, 3_600_000_000_000, 3)

    def record(self, seconds: float) -> None:
        self._nanoseconds.record_value(round(seconds * 1e9))

    def time(self, work: Callable[[], Any]) -> Any:
        began = time.perf_counter()
        result = work()
        self.record(time.perf_counter() - began)
        return result

    def summary(self) -> dict[str, float]:
        shares = {"p50_us": 50, "p99_us": 99, "max_us": 100}
        micros = {name: self._nanoseconds.get_value_at_percentile(share) / 1000 for name, share in shares.items()}
        return {"samples": self._nanoseconds.get_total_count(), **micros}


def wait_until(due: float) -> None:
    """Waits as `Pace` does in benches/src/timing.rs, so that a late wake-up is charged to neither side."""
    time.sleep(max(0, due - time.perf_counter() - SLEEP_ERROR_SECONDS))
    while time.perf_counter() < due:
        pass


def cents(instrument: int, step: int) -> int:
    """The last price in benches/src/market.rs."""
    return 995 + (step * 7 + instrument * 13) % 11


def report(**results: object) -> None:
    print(json.dumps(results))
