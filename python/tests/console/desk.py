"""A home with the real daemon and the simulated gateway, for the console to show."""

import json
import os
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from datetime import datetime

import yaml
from support import REPOSITORY, eventually, qlive, qlive_binary
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

DEMO_RUN = REPOSITORY / "examples/demo/run"


def prove_demo(folder):
    """Writes the synthetic market into `data`, and the certificate of the demo's run into `proof`."""
    qlive("data", "synthetic", "--out", folder / "data").succeeded()
    qlive("parity", DEMO_RUN, "--data", folder / "data", "--out", folder / "proof").succeeded()
    return folder


class Desk:
    def __init__(self, folder, proved):
        self.folder, self.home = folder, folder / "home"
        self.data, self.proof = proved / "data", proved / "proof"
        self.environment = os.environ | {"QLIVE_HOME": str(self.home)}
        self.daemon, self._processes = None, []
        with socket.create_server(("127.0.0.1", 0)) as reserved:
            self.gateway_address = f"127.0.0.1:{reserved.getsockname()[1]}"

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()

    def run(self, *arguments, token=None):
        environment = self.environment | ({"QLIVE_TOKEN": token} if token else {})
        done = subprocess.run([qlive_binary(), *map(str, arguments)], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def rows(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))

    def launch(self, *arguments):
        with (self.folder / "log").open("a") as log:
            command = [qlive_binary(), *map(str, arguments)]
            self._processes.append(subprocess.Popen(command, env=self.environment, stdout=log, stderr=log))
        return self._processes[-1]

    def until(self, condition):
        eventually(condition, self.folder / "log")

    def create(self, *flags, is_simulated=True, **settings):
        self.run("init", "--data", self.data, *flags, *(["--simulated"] if is_simulated else []))
        config = yaml.safe_load((self.home / "qlive.yaml").read_text(encoding="utf-8"))
        config["gateway"]["url"] = f"ws://{self.gateway_address}"
        (self.home / "qlive.yaml").write_text(yaml.safe_dump(config | settings), encoding="utf-8")
        return self

    def add_risk_policy(self, name, change):
        """Freezes a copy of the standard policy, after `change` has edited its rules."""
        policy = yaml.safe_load((self.home / "policies/risk_standard_v2.yaml").read_text(encoding="utf-8"))
        change(policy["rules"])
        (self.home / f"policies/{name}.yaml").write_text(yaml.safe_dump(policy | {"id": name}), encoding="utf-8")
        self.run("policies", "lock")
        return self

    def start(self):
        (self.home / "control.address").unlink(missing_ok=True)
        self.daemon = self.launch("run")
        self.until((self.home / "control.address").exists)
        return self

    def stop(self):
        self.daemon.kill()
        self.daemon.wait()

    def deploy(self, name, stage, *flags, venue="paper", capital=2_000_000):
        terms = ["--name", name, "--stage", stage, "--venue", venue, "--capital", capital]
        self.run("deploy", DEMO_RUN, *terms, "--certificate", self.proof, *flags)

    def simulator(self, first_day, last_day, *flags, pause=0):
        period = ["--start", first_day, "--end", last_day, "--pause", pause, *flags]
        return self.launch("gateway", "simulate", "--data", self.data, *period, "--listen", self.gateway_address)

    def serve(self, first_day, last_day=None, *flags):
        assert self.simulator(first_day, last_day or first_day, *flags).wait() == 0

    @contextmanager
    def silent_gateway(self, is_simulated=True):
        """Serves a gateway that stays connected, and sends no quote. A simulated one's clock stands still."""
        now = datetime.fromisoformat(self.rows("status")[-1]["engine_time"] + "+08:00") if is_simulated else None
        stamp = {"time_ms": int(now.timestamp() * 1000)} if now else {}

        def converse(connection):
            with suppress(ConnectionClosed):
                connection.send(json.dumps({"greeting": {"protocol_version": 1, "simulated_clock": is_simulated}}))
                connection.recv()
                connection.send(json.dumps({"welcome": {}} | stamp))
                while not has_ended.wait(0.2):
                    connection.send(json.dumps({"heartbeat": {}} | stamp))

        has_ended = threading.Event()
        host, port = self.gateway_address.split(":")
        with serve(converse, host, int(port), ping_interval=None) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield
            finally:
                has_ended.set()

    def link(self, role=None, name=None):
        """Returns a sign-in link of the owner, or of a new user with that role."""
        token = role and self.run("users", "add", name or role, "--role", role).split()[0]
        return self.run("console", token=token).strip()

    def instance(self, name):
        return next(row for row in self.rows("status") if row.get("instance") == name)

    def stocks(self):
        """Returns the stocks that are listed all through the data."""
        spans = [line.split() for line in (self.data / "instruments/all.txt").read_text().splitlines()]
        return [code for code, first, last in spans if (first, last) == tuple(spans[0][1:]) and code[:5] != "SH000"]


def build_year(desk):
    desk.create()
    rows = [f"{code},样本{number},行业{number % 6}" for number, code in enumerate(desk.stocks())]
    (desk.home / "instruments.csv").write_text("\n".join(["code,name,industry", *rows]), encoding="utf-8")
    desk.start()
    for number in range(10):
        desk.deploy(f"s{number}", "auto", "--risk-policy", "risk_research_v1", capital=1_000_000 + number * 200_000)
    desk.serve("2026-01-05", "2026-12-29")
    return desk
