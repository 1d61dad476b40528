"""Times the commands that users wait for, on copies of the real stocks and at several sizes."""

import csv
import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from programs import Cost, Programs, require, run

WHOLE_MARKET = 5400
ALL_DAYS = 10_000
SAMPLED_STOCKS = 20
TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")
#: The research run's test begins and ends on these days.
FIRST_DAY, LAST_DAY = "2025-01-02", "2025-12-31"
#: A command that takes less than this is run again, and its quickest run counts.
SHORT_SECONDS = 1.0
SHORT_ROUNDS = 7


@dataclass(frozen=True)
class Desk:
    """A home that has traded."""

    instruments: int
    instances: int
    days: int


def copied(programs: Programs, instruments: int, days: int) -> Path:
    out = programs.scratch / f"data-{instruments}-{days}"
    if not out.exists():
        programs.kernel("copy", programs.data, str(instruments), str(days), out)
        if days == ALL_DAYS:
            shutil.copytree(programs.data / "features/sh000300", out / "features/sh000300", copy_function=shutil.copy)
            (out / "features/sh000300").chmod(0o755)
    return out


def cost_of(programs: Programs, *arguments: str | Path) -> Cost:
    return run(programs.built["qlive"], *arguments)[1]


def least_cost_of(programs: Programs, *arguments: str | Path) -> Cost:
    first = cost_of(programs, *arguments)
    again = [cost_of(programs, *arguments) for _ in range(SHORT_ROUNDS - 1 if first.seconds < SHORT_SECONDS else 0)]
    return min([first, *again], key=lambda cost: cost.seconds)


@cache
def research(programs: Programs, instruments: int) -> tuple[Path, dict[str, Cost]]:
    """Returns an export of the real model on so many stocks, with the cost of replaying and proving it.

    Qlib would take a quarter of an hour for the whole market, so qlive's own results stand in for the run's.
    """
    data, folder = copied(programs, instruments, ALL_DAYS), programs.scratch / f"research-{instruments}"
    export = folder / "export"
    export.mkdir(parents=True)
    for name in ("conf.yaml", "features.json", "model.txt", "processors.json"):
        shutil.copyfile(programs.export / name, export / name)
    replay = "replay", export, "--data", data, "--rules"
    costs = {rules: cost_of(programs, *replay, rules, "--out", folder / rules) for rules in ("research", "exchange")}
    for name in ("scores", "orders", "positions", "report"):
        target = export / ("pred.parquet" if name == "scores" else f"{name}.csv")
        with (folder / f"research/{name}.csv").open() as results, target.open("w", newline="") as evidence:
            csv.writer(evidence).writerows(row[:-1] for row in csv.reader(results))
    stocks = sorted(path.name for path in (data / "features").iterdir() if path.name != "sh000300")
    sample = "--instruments", ",".join(stocks[:: len(stocks) // SAMPLED_STOCKS])
    expressions = "--expressions", export / "features.json", "--data", data, "--start", "2021-01-04", "--end", LAST_DAY
    run(programs.built["qlive"], "factors", *expressions, *sample, "--out", folder / "factors.csv")
    header, *rows = (folder / "factors.csv").read_text().splitlines(keepends=True)
    (export / "features_sample.parquet").write_text("".join([header, *(row for row in rows if row >= FIRST_DAY)]))
    costs["parity"] = cost_of(programs, "parity", export, "--data", data, "--out", folder / "proof")
    return export, costs


@contextmanager
def daemon(programs: Programs, home: Path, data: Path) -> Iterator[tuple[int, str]]:
    """Yields the process id of a new home's daemon, and the address at which it looks for a simulated gateway."""
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
    run(programs.built["qlive"], "init", "--simulated", "--data", data, "--home", home)
    (home / "qlive.yaml").write_text((home / "qlive.yaml").read_text().replace("127.0.0.1:7801", address))
    with subprocess.Popen([programs.built["qlive"], "run", "--home", home], stderr=subprocess.DEVNULL) as process:
        try:
            while not (home / "control.address").exists():
                require(process.poll() is None, "the daemon did not start")
                time.sleep(0.05)
            yield process.pid, address
        finally:
            process.terminate()


def processor_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
    return (int(user) + int(system)) / TICKS_A_SECOND


def most_mebibytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


@cache
def reviews(programs: Programs, desk: Desk) -> dict[str, Cost]:
    """Deploys the export, trades it on paper, and returns the cost of the preview and of each review."""
    export, _ = research(programs, desk.instruments)
    data = copied(programs, desk.instruments, ALL_DAYS)
    home = programs.scratch / f"home-{desk.instruments}-{desk.instances}-{desk.days}"
    days = [day for day in (data / "calendars/day.txt").read_text().split() if day >= FIRST_DAY][: desk.days]
    terms = "--capital", "20000000", "--venue", "paper", "--stage", "auto", "--risk-policy", "risk_research_v1"
    deploy = "deploy", export, *terms, "--certificate", export.parent / "proof", "--home", home
    with daemon(programs, home, data) as (pid, address):
        before = processor_seconds(pid)
        own = cost_of(programs, *deploy, "--name", "s0", "--dry-run")
        processor = own.processor_seconds + processor_seconds(pid) - before
        costs = {"preview": Cost(own.seconds, processor, most_mebibytes(pid))}
        for number in range(desk.instances):
            run(programs.built["qlive"], *deploy, "--name", f"s{number}")
        period = "--start", days[0], "--end", days[-1], "--pause", "0"
        run(programs.built["qlive"], "gateway", "simulate", "--data", data, *period, "--listen", address)
    closes = json.loads(run(programs.built["qlive"], "equity", "--json", "--home", home)[0])
    require(len(closes) == desk.instances * desk.days, f"{home} has {len(closes)} closes")
    for name in ("gates", "gap", "health"):
        costs[name] = least_cost_of(programs, name, "s0", "--home", home)
    for name in ("status", "orders", "slippage", "audit"):
        costs[name] = least_cost_of(programs, name, "--home", home)
    costs["one day's orders"] = least_cost_of(programs, "orders", "--day", days[len(days) // 2], "--home", home)
    return costs


def all_costs(programs: Programs, desk: Desk) -> dict[str, Cost]:
    return research(programs, desk.instruments)[1] | reviews(programs, desk)


def whole_market(programs: Programs) -> str:
    costs = all_costs(programs, Desk(WHOLE_MARKET, 1, 120))
    names = "research", "exchange", "parity", "preview", "gates", "gap", "health"
    shown = ((name, costs[name]) for name in names)
    return "; ".join(f"{name} {it.seconds:.1f} s, {it.processor_seconds:.1f} s of CPU time" for name, it in shown)


def command_scaling(programs: Programs) -> str:
    def growth(small: dict[str, Cost], large: dict[str, Cost]) -> str:
        pairs = ((name, small[name], large[name]) for name in small)
        return ", ".join(
            f"{name} {more.seconds / few.seconds:.1f} and {more.mebibytes / few.mebibytes:.1f}"
            for name, few, more in pairs
        )

    usual = Desk(WHOLE_MARKET // 10, 1, 24)
    longer = replace(usual, days=120)
    instruments = growth(all_costs(programs, longer), all_costs(programs, replace(longer, instruments=WHOLE_MARKET)))
    instances = growth(reviews(programs, usual), reviews(programs, replace(usual, instances=10)))
    days = growth(reviews(programs, usual), reviews(programs, replace(usual, days=240)))
    return (
        f"times the time and the memory, with ten times the instruments: {instruments}; "
        f"the instances: {instances}; the days: {days}"
    )
