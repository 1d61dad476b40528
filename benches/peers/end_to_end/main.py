"""From a tick in the fake miniQMT SDK to the SDK's order call, through the real gateway and daemon.

Arguments: QLIVE FOLDER. Each timed tick trips the stop loss of one live holding, while the whole market flows. The
floor gets the same tick, halfway between two of the gateway's. The fakes come from the gateway's tests.
"""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from fake_broker import ACCOUNT, SELL
from fake_link import Link
from rig import HERE, Rig, until
from stamps import Stamps
from timing import Latencies, cents, report

CODES = [f"{600_000 + number}.SH" for number in range(2700)] + [f"{1 + number:06}.SZ" for number in range(2700)]
SNAPSHOT_SECONDS = 3
SNAPSHOTS = 14
# This is off the beat of the snapshots, and leaves time for an order's fill before the floor's turn.
STOP_SECONDS = 0.139
# These stops come in pushes of their own. Each snapshot has one more, at a different place each time.
ALONE = CODES[:300]
INSIDE = CODES[300 : 300 + SNAPSHOTS]
SHARES = 1000
STOP_LOSS = "0.03"
STOPPED_CENTS = 960
CAPITAL = 10_000_000
# No stock reaches its least score, so it buys nothing and every order is a stop's.
STRATEGY = """
universe: synthetic
factors: {rise: $close / $open}
portfolio: {rule: top, count: 10, min_score: 100}
benchmark: SH000999
"""


class Home:
    """The real `qlive` program, on the rig's clock."""

    def __init__(self, program: Path, rig: Any) -> None:
        self._program, self._rig, self.folder = program, rig, rig.folder / "home"
        library = rig.folder / "shared_clock.so"
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", library, HERE / "fake_sdk/shared_clock.c"], check=True)
        variables = {"LD_PRELOAD": library, "FAKE_CLOCK": rig.clock.path, "QLIVE_HOME": self.folder}
        self._environment = os.environ | {name: str(value) for name, value in variables.items()}

    def run(self, *arguments: object) -> str:
        command = [str(part) for part in (self._program, *arguments)]
        done = subprocess.run(command, env=self._environment, cwd=self._rig.folder, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{' '.join(command)}\n{done.stdout}{done.stderr}")
        return done.stdout

    def rows(self, *arguments: object) -> Any:
        return json.loads(self.run(*arguments, "--json"))

    def start(self) -> subprocess.Popen[bytes]:
        """Makes the home, with a risk policy `stops`, and starts its daemon."""
        self.run("data", "synthetic", "--out", "data")
        self.run("init", "--data", "data", "--account", ACCOUNT)
        settings = yaml.safe_load((self.folder / "qlive.yaml").read_text())
        settings["gateway"] |= {"url": self._rig.url, "token_file": str(self._rig.token_file)}
        (self.folder / "qlive.yaml").write_text(yaml.safe_dump(settings))
        policy = (self.folder / "policies/risk_standard_v2.yaml").read_text().replace("risk_standard_v2", "stops")
        (self.folder / "policies/stops.yaml").write_text(policy.replace("stop_loss: null", f'stop_loss: "{STOP_LOSS}"'))
        self.run("policies", "lock")
        with (self._rig.folder / "daemon.log").open("w") as log:
            return subprocess.Popen([self._program, "run"], env=self._environment, stdout=log, stderr=log)

    def deploy(self) -> None:
        """Makes a live instance, and gives it the account's shares."""
        (self._rig.folder / "strategy.yaml").write_text(STRATEGY)
        self.run("backtest", "strategy.yaml", "--data", "data", "--capital", CAPITAL, "--out", "proof")
        terms = ("--name", "stops", "--capital", CAPITAL, "--venue", "live", "--stage", "auto")
        admission = ("--certificate", "proof", "--override-gates", "--reason", "benchmark")
        self.run("deploy", "proof/bundle", *terms, *admission, "--risk-policy", "stops")
        self.run("adopt", "stops", "--all", "--reason", "benchmark")


class Market:
    """Pushes ticks with five levels through the fake terminal, which fills each order at once."""

    def __init__(self, rig: Any) -> None:
        self._terminal, self._step = rig.terminal, 0
        self._stopped: set[str] = set()
        for code in CODES:
            rig.market.list(code)
        for code in ALONE + INSIDE:
            rig.broker.give(code, SHARES)
        rig.terminal.on_place = self._fill

    def _fill(self, enter: Callable[[], Any], answer: Callable[[int], None]) -> None:
        order = enter()
        answer(order.order_id)
        self._terminal.report(order)
        self._terminal.fill(order)

    def tick(self, last_cents: int) -> Any:
        bids, asks = ([(last_cents + side * depth) / 100 for depth in range(1, 6)] for side in (-1, 1))
        book = {"bidPrice": bids, "askPrice": asks, "bidVol": [500] * 5, "askVol": [500] * 5}
        return self._terminal.market.tick(last_cents / 100, 10_000 + 100 * self._step, **book)

    def stop_tick(self) -> Any:
        return self.tick(STOPPED_CENTS) | {"is_stop": True}

    def push_stop(self, code: str) -> None:
        self._stopped.add(code)
        self._push({code: self.stop_tick()})

    def push_snapshot(self, stop: str | None = None) -> None:
        self._step += 1
        ticks = [
            (code, self.tick(STOPPED_CENTS if code in self._stopped else cents(number, self._step)))
            for number, code in enumerate(CODES)
            if code != stop
        ]
        if stop:
            self._stopped.add(stop)
            ticks.insert(int(len(CODES) * (INSIDE.index(stop) + 0.5) / len(INSIDE)), (stop, self.stop_tick()))
        self._push(dict(ticks))

    def _push(self, ticks: dict[str, Any]) -> None:
        with self._terminal.lock:
            self._terminal.market.publish(ticks)


def stamped_environment(rig: Any, stamps: Path) -> dict[str, str]:
    path = os.pathsep.join([str(Path(__file__).parent), rig.environment()["PYTHONPATH"]])
    return {"PYTHONPATH": path, "STAMPS": str(stamps)}


def start_floor(rig: Any, stamps: Path, stack: ExitStack) -> Any:
    """Returns the link on which it takes ticks. It ends when that closes."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        variables = stamped_environment(rig, stamps) | {"FAKE_TERMINAL": str(listener.getsockname()[1])}
        command = [sys.executable, str(Path(__file__).with_name("floor.py")), str(rig.folder)]
        stack.callback(end, subprocess.Popen(command, env=rig.environment(**variables)))
        listener.settimeout(60)
        return Link(listener.accept()[0])


def end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()


def play(market: Market, floor: Any) -> None:
    def push_to_floor(code: str) -> None:
        floor.send("ticks", (1, {code: market.stop_tick()}))

    events: list[tuple[float, Callable[[], None]]] = []
    for number, code in enumerate(INSIDE):
        events.append((number * SNAPSHOT_SECONDS, partial(market.push_snapshot, code)))
    for number, code in enumerate(ALONE):
        events.append(((number + 1) * STOP_SECONDS, partial(market.push_stop, code)))
        events.append(((number + 1.5) * STOP_SECONDS, partial(push_to_floor, code)))
    began = time.perf_counter()
    for seconds, event in sorted(events, key=lambda event: event[0]):
        time.sleep(max(0, began + seconds - time.perf_counter()))
        event()


def summary(stamps: Stamps, codes: list[str]) -> dict[str, float]:
    latencies = Latencies()
    for code in codes:
        latencies.record(stamps.seconds(code))
    return latencies.summary()


def main() -> None:
    program, folder = Path(sys.argv[1]), Path(sys.argv[2])
    folder.mkdir()
    ours, least = Stamps.create(folder / "stamps"), Stamps.create(folder / "floor-stamps")
    with ExitStack() as stack:
        rig = Rig(folder, CAPITAL)
        stack.callback(rig.close)
        market, home = Market(rig), Home(program, rig)
        market.push_snapshot()
        rig.start(**stamped_environment(rig, folder / "stamps"))
        floor = start_floor(rig, folder / "floor-stamps", stack)
        stack.callback(end, home.start())

        def is_ready() -> bool:
            market.push_snapshot()
            time.sleep(SNAPSHOT_SECONDS)
            return f"{len(CODES)} of {len(CODES)} instruments" in rig.log() and home.rows("account")[-1]["opened"]

        until(is_ready)
        home.deploy()
        quotes_before = home.rows("status")[-1]["quotes"]
        play(market, floor)
        until(lambda: not home.rows("status")[0]["positions"])
        daemon = home.rows("status")[-1]
        if daemon["refused_items"] or not daemon["reconciled"]:
            raise RuntimeError(f"the daemon refused something, or disagrees with the broker: {daemon}")
        orders = sorted((order.code, order.side, order.traded) for order in rig.broker.all_orders)
        if orders != [(code, SELL, SHARES) for code in ALONE + INSIDE]:
            raise RuntimeError("the orders are not one sale of each holding")
    report(
        qlive=summary(ours, ALONE),
        floor=summary(least, ALONE),
        inside_snapshot=summary(ours, INSIDE),
        quotes_pushed=SNAPSHOTS * len(CODES) + len(ALONE),
        quotes_taken=daemon["quotes"] - quotes_before,
    )


main()
