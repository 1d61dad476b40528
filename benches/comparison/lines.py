"""The comparisons. Each checks that both sides did the work."""

import csv
import json
import math
import os
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from programs import PEERS, ROOT, Programs, Result, measure, require, run
from units import duration, percentiles, rate

BARTER = "barter 0.14.0"
NAUTILUS = "nautilus-backtest 0.57.0"
NAUTILUS_ROUNDS = 7
DECIDE_ROUNDS = 5
BURST_INTERVAL_US = 200_000
BACKTEST_CORES = 2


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


@cache
def decisions(programs: Programs) -> tuple[Result, Result]:
    """One stall of the host would be a whole run's p99, so each figure is the median of several runs."""
    rounds = [(programs.kernel("decide"), measure(programs.barter, "decide")) for _ in range(DECIDE_ROUNDS)]
    for ours, theirs in rounds:
        require(ours["samples"] == theirs["samples"], f"the orders differ: {ours}, {theirs}")
    ours, theirs = (
        {key: statistics.median(it[key] for it in side) for key in ("p50_us", "p99_us")}
        for side in zip(*rounds, strict=True)
    )
    return ours, theirs


def decide(programs: Programs) -> Line:
    ours, theirs = decisions(programs)
    return by_latency("p50_us", ours, BARTER, theirs)


def decide_p99(programs: Programs) -> Line:
    ours, theirs = decisions(programs)
    return by_latency("p99_us", ours, BARTER, theirs)


def wire(programs: Programs) -> Line:
    both = programs.daemon("wire")
    note = f"p99 is {both['qlive']['p99_us'] / both['floor']['p99_us']:.2g} times the floor's"
    return by_latency("p50_us", both["qlive"], "An echo and one synced write", both["floor"], note)


def end_to_end(programs: Programs) -> Line:
    tests = ROOT / "python/tests/gateway"
    path = os.pathsep.join(map(str, (PEERS, ROOT / "python", tests, tests / "fake_sdk")))
    command = programs.python, PEERS / "end_to_end/main.py", programs.built["qlive"], programs.scratch / "end-to-end"
    it = measure("env", f"PYTHONPATH={path}", *command)
    note = (
        f"a stop that comes inside a whole-market push takes {duration(it['inside_snapshot']['p50_us'])} at p50; "
        f"the daemon took {it['quotes_taken']:,} of the {it['quotes_pushed']:,} quotes"
    )
    return by_latency("p50_us", it["qlive"], "Bare hops and two synced writes", it["floor"], note)


def kept_up(side: str, latencies: Result) -> Result:
    require(latencies["p50_us"] < BURST_INTERVAL_US, f"{side} fell behind, so its figure is of a queue: {latencies}")
    return latencies


@cache
def protobuf_burst(programs: Programs) -> Result:
    return kept_up("qlive", programs.daemon("burst"))


def burst(programs: Programs) -> Line:
    theirs, ours = kept_up("vnpy", programs.peer("vnpy_burst")), protobuf_burst(programs)
    require(theirs["instruments"] == 5400, f"vnpy did not see the whole market: {theirs}")
    require(ours["samples"] >= theirs["samples"], f"qlive timed fewer snapshots: {ours}, {theirs}")
    return by_latency("p50_us", ours, programs.named("vnpy"), theirs)


def burst_json(programs: Programs) -> Line:
    text = kept_up("qlive in JSON", programs.daemon("burst", "--json"))
    return by_latency("p50_us", text, "qlive's `burst` in protobuf", protobuf_burst(programs))


def replay(programs: Programs) -> Line:
    rounds = sorted((measure(programs.nautilus) for _ in range(NAUTILUS_ROUNDS)), key=lambda it: it["per_second"])
    ours = programs.kernel("replay")
    for side in (ours, *rounds):
        require(side["quotes"] == ours["quotes"], f"the quotes differ: {ours}, {side}")
        require(side["orders_filled"] * 100 == side["quotes"], f"not one order in a hundred quotes was filled: {side}")
    return by_rate(ours, NAUTILUS, rounds[len(rounds) // 2])


@cache
def factors(programs: Programs) -> tuple[Result, str, Result, str]:
    ours = programs.kernel("factors", programs.export, programs.data, programs.scratch / "factors", cores=1)
    (programs.scratch / "labels.json").write_text(json.dumps({key: ours[key] for key in ("names", "symbols")}))
    theirs = programs.peer("kunquant_factors", programs.data, programs.scratch, programs.cache, cores=1)
    require(len(ours["names"]) == theirs["factors"] == 158, "each side must compute all 158 factors")
    for form in ("batch", "stream"):
        differing = theirs[f"differing_in_{form}"]
        require(not differing, f"KunQuant's {form} differs from qlive in {' '.join(differing)}")
    compared, stocks = theirs["stocks_compared"], len(ours["symbols"])
    require(compared > 0.95 * stocks, f"only {compared} of {stocks} stocks could be compared")
    note = (
        f"on the last day, all 158 factors agree for the {compared} of {stocks} stocks that miss no recent bar; "
        f"{theirs['checked_in_float64']} of them drift in KunQuant's float32, and agree in its float64"
    )
    return ours, programs.named("KunQuant"), theirs, note


def factors_batch(programs: Programs) -> Line:
    ours, peer, theirs, note = factors(programs)
    return by_rate(ours, f"{peer}, AVX2, STs", theirs, note)


def factors_stream(programs: Programs) -> Line:
    ours, peer, theirs, _ = factors(programs)
    return by_latency("p50_us", ours["bar"], f"{peer}, stream", theirs["bar"])


def scoring(programs: Programs, export: Path, package: str, peer: str, *arguments: str | Path) -> Line:
    """qlive leaves its rows and scores in the scratch folder, where the peer reads them."""
    ours = programs.kernel("model", export, programs.data, programs.scratch, cores=1)
    theirs = programs.peer(peer, *arguments, cores=1)
    require(theirs["largest_difference"] < 1e-12, f"the scores differ by {theirs['largest_difference']}")
    return by_latency("p50_us", ours, programs.named(package), theirs)


def model(programs: Programs) -> Line:
    arguments = programs.export / "model.txt", programs.scratch, programs.cache
    return scoring(programs, programs.export, "lleaves", "lleaves_model", *arguments)


def model_xgboost(programs: Programs) -> Line:
    export = programs.trained("xgboost")
    return scoring(programs, export, "xgboost-cpu", "xgboost_model", export / "model.xgboost.json", programs.scratch)


def model_catboost(programs: Programs) -> Line:
    export = programs.trained("catboost")
    return scoring(programs, export, "catboost", "catboost_model", export / "model.catboost.json", programs.scratch)


def backtest(programs: Programs) -> Line:
    theirs = programs.peer("qlib_backtest", programs.export, programs.data, str(BACKTEST_CORES), cores=BACKTEST_CORES)
    times = []
    for number in range(5):
        out = programs.scratch / f"replay-{number}"
        options = ("--data", programs.data, "--rules", "research", "--out", out)
        _, cost = run(programs.built["qlive"], "replay", programs.export, *options, cores=BACKTEST_CORES)
        times.append(cost.seconds)
        account = float([*csv.DictReader((out / "report.csv").read_text().splitlines())][-1]["account"])
        require(math.isclose(account, theirs["account"], rel_tol=1e-9), f"{account} is not Qlib's {theirs['account']}")
    ours, seconds = statistics.median(times), theirs["process_seconds"]
    return Line(duration(ours * 1e6), programs.named("pyqlib"), duration(seconds * 1e6), seconds / ours)


LINES: dict[str, Callable[[Programs], Line]] = {
    line.__name__: line
    for line in (
        quotes,
        decide,
        decide_p99,
        wire,
        end_to_end,
        burst,
        burst_json,
        replay,
        factors_batch,
        factors_stream,
        model,
        model_xgboost,
        model_catboost,
        backtest,
    )
}
