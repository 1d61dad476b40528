"""The comparisons. Each checks that both sides did the work."""

import csv
import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from programs import Programs, Result, measure, require, run
from units import duration, percentiles, rate

BARTER = "barter 0.14.0"
BURST_INTERVAL_US = 200_000


@dataclass
class Line:
    ours: str
    peer: str
    theirs: str
    ratio: float
    note: str = ""


def by_rate(ours: Result, peer: str, theirs: Result, note: str = "") -> Line:
    ratio = ours["per_second"] / theirs["per_second"]
    return Line(rate(ours["per_second"]), peer, rate(theirs["per_second"]), ratio, note)


def by_latency(key: str, ours: Result, peer: str, theirs: Result, note: str = "") -> Line:
    return Line(percentiles(ours), peer, percentiles(theirs), theirs[key] / ours[key], note)


def quotes(programs: Programs) -> Line:
    theirs, ours = measure(programs.barter), programs.kernel("quotes", "1", "100")
    require(ours["marks_cents"] == theirs["marks_cents"], f"the holdings are marked differently: {ours}, {theirs}")
    return by_rate(ours, BARTER, theirs)


def decide(programs: Programs) -> Line:
    theirs, ours = measure(programs.barter, "decide"), programs.kernel("decide")
    require(ours["samples"] == theirs["samples"], f"the orders differ: {ours}, {theirs}")
    return by_latency("p99_us", ours, BARTER, theirs)


def wire(programs: Programs) -> Line:
    both = programs.daemon("wire")
    note = f"p99 is {both['qlive']['p99_us'] / both['floor']['p99_us']:.2g} times the floor's"
    return by_latency("p50_us", both["qlive"], "An echo and one synced write", both["floor"], note)


def burst(programs: Programs) -> Line:
    theirs, ours = programs.peer("vnpy_burst"), programs.daemon("burst")
    require(theirs["instruments"] == 5400, f"vnpy did not see the whole market: {theirs}")
    require(ours["p99_us"] < BURST_INTERVAL_US, f"frames waited in the socket, unseen by the timing: {ours}")
    require(theirs["p50_us"] < BURST_INTERVAL_US, f"vnpy fell behind, so its figure is of a queue: {theirs}")
    return by_latency("p50_us", ours, programs.named("vnpy"), theirs)


def replay(programs: Programs) -> Line:
    theirs, ours = programs.peer("nautilus_replay"), programs.kernel("replay")
    for side in (ours, theirs):
        require(side["orders_filled"] * 100 == side["quotes"], f"not one order in a hundred quotes was filled: {side}")
    return by_rate(ours, f"{programs.named('nautilus_trader')}, `BacktestEngine` (Cython)", theirs)


@cache
def factors(programs: Programs) -> tuple[Result, str, Result, str]:
    theirs = programs.peer("kunquant_factors", programs.data, programs.cache)
    ours = programs.kernel("factors", programs.export, programs.data)
    require(ours["instruments"] == theirs["instruments"], "the instruments differ")
    require(ours["medians"].keys() == theirs["medians"].keys(), "the factors differ")

    def agrees(name: str) -> bool:
        one, other = ours["medians"][name], theirs["medians"][name]
        return bool(one == other) or (None not in (one, other) and math.isclose(one, other, rel_tol=0.02, abs_tol=1e-3))

    differing = [name for name in ours["medians"] if not agrees(name)]
    note = (
        f"the last day's median is within 2% for {158 - len(differing)} of 158 factors; not for {' '.join(differing)}"
    )
    require(len(differing) < 158 / 4, note)
    return ours, programs.named("KunQuant"), theirs, note


def factors_batch(programs: Programs) -> Line:
    ours, peer, theirs, note = factors(programs)
    return by_rate(ours, f"{peer}, AVX2, STs", theirs, note)


def factors_stream(programs: Programs) -> Line:
    ours, peer, theirs, _ = factors(programs)
    return by_latency("p50_us", ours["bar"], f"{peer}, stream", theirs["bar"])


def model(programs: Programs) -> Line:
    ours = programs.kernel("model", programs.export, programs.data, programs.scratch)
    theirs = programs.peer("lleaves_model", programs.export / "model.txt", programs.scratch, programs.cache)
    require(theirs["largest_difference"] < 1e-12, f"the scores differ by {theirs['largest_difference']}")
    return by_latency("p50_us", ours, programs.named("lleaves"), theirs)


def backtest(programs: Programs) -> Line:
    theirs, times = programs.peer("qlib_backtest", programs.export, programs.data), []
    for number in range(5):
        out = programs.scratch / f"replay-{number}"
        options = ("--data", programs.data, "--rules", "research", "--out", out)
        times.append(run(programs.built["qlive"], "replay", programs.export, *options)[1])
        account = float([*csv.DictReader((out / "report.csv").read_text().splitlines())][-1]["account"])
        require(math.isclose(account, theirs["account"], rel_tol=1e-9), f"{account} is not Qlib's {theirs['account']}")
    ours, seconds = statistics.median(times), theirs["process_seconds"]
    return Line(duration(ours * 1e6), programs.named("pyqlib"), duration(seconds * 1e6), seconds / ours)


LINES: dict[str, Callable[[Programs], Line]] = {
    line.__name__: line
    for line in (quotes, decide, wire, burst, replay, factors_batch, factors_stream, model, backtest)
}
