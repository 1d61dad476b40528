"""A real gateway process beside a fake terminal, and a client that holds every frame to the `.proto`."""

import itertools
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import fake_clock
from fake_broker import ACCOUNT
from fake_market import seconds
from fake_terminal import Terminal
from google.protobuf.message import DecodeError
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from qlive._gateway.gateway_pb2 import DaemonFrame, GatewayFrame

HERE = Path(__file__).resolve().parent
TOKEN = "a-token-of-fair-length"
DAY = "2026-06-16"
PATIENCE_SECONDS = 60


def until(condition, hurry=None):
    """The condition's first true value. With a clock to hurry, the gateway's timers run about eight times as fast."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
        if hurry:
            hurry.hurry(0.07)
    return value


def by_id(account):
    return {order.client_id: order for order in account.orders if order.client_id}


def encoded(kind, **fields):
    return DaemonFrame(**{kind: fields}).SerializeToString()


class Client:
    def __init__(self, url, clock, **options):
        self.socket = connect(url, max_size=16 << 20, proxy=None, close_timeout=1, legacy=True, **options)
        self.clock = clock
        self.frames = []
        self._ids = itertools.count(1)
        self._fault = None
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        try:
            with suppress(ConnectionClosed):
                for message in self.socket:
                    self.frames.append(GatewayFrame.FromString(message))
        except (DecodeError, TypeError) as error:
            self._fault = error

    def is_closed(self):
        return not self._reader.is_alive()

    def close(self):
        self.socket.close()
        self._reader.join()
        assert not self._fault

    def send(self, kind, **fields):
        self.socket.send(encoded(kind, **fields))

    def all(self, kind, **fields):
        assert not self._fault
        bodies = [getattr(frame, kind) for frame in list(self.frames) if frame.WhichOneof("body") == kind]
        return [body for body in bodies if all(getattr(body, name) == value for name, value in fields.items())]

    def expect(self, kind, hurry=False, **fields):
        return until(lambda: self.all(kind, **fields), hurry and self.clock)[-1]

    def becomes(self, is_ready, hurry=False):
        until(lambda: (last := self.all("broker")[-1:]) and last[0].is_ready == is_ready, hurry and self.clock)
        return self.all("broker")[-1]

    def place(self, client_id, symbol="SH600000", side="buy", quantity=1000, limit_price=10.0, valid_seconds=600):
        terms = {"symbol": symbol, "side": side, "quantity": quantity, "limit_price": limit_price}
        self.send("place", client_id=client_id, valid_until_ms=int((self.clock.time() + valid_seconds) * 1000), **terms)

    def working(self, client_id, **terms):
        self.place(client_id, **terms)
        return self.expect("order", client_id=client_id, state="working")

    def states(self, client_id):
        """With repeats left out."""
        return [
            state for state, _ in itertools.groupby(order.state for order in self.all("order", client_id=client_id))
        ]

    def start_query(self, kind, **fields):
        self.send(f"query_{kind}", id=(query_id := next(self._ids)), **fields)
        report = "minutes" if fields.get("bar_minutes") else kind
        return lambda: self.all(report, id=query_id) + self.all("failure", id=query_id)

    def ask(self, kind, hurry=False, **fields):
        """The report, or the failure."""
        (answer,) = until(self.start_query(kind, **fields), hurry and self.clock)
        return answer

    def account(self, **fields):
        answer = self.ask("account", **fields)
        assert hasattr(answer, "cash"), answer.reason
        return answer

    def ask_in_a_hurry(self, **fields):
        """On a busy machine a hurried deadline may cost the gateway its trader process, and the query with it."""
        while "did not answer" in getattr(answer := self.ask("account", hurry=True, **fields), "reason", ""):
            self.becomes(True)
        return answer

    def instruments(self, day=DAY, count=1, hurry=False):
        def latest():
            lists = [sent.instruments for sent in self.all("instruments") if sent.instruments[0].day == day]
            return lists and len(lists[-1]) >= count and {item.symbol: item for item in lists[-1]}

        return until(latest, hurry and self.clock)

    def quotes(self, symbol):
        return [quote for sent in self.all("quotes") for quote in sent.quotes if quote.symbol == symbol]

    def quote(self, symbol, last, hurry=False):
        return until(lambda: [quote for quote in self.quotes(symbol) if quote.last == last], hurry and self.clock)[-1]


class Rig:
    def __init__(self, folder, cash=1_000_000):
        self.folder = folder
        self.state, self.token_file = folder / "state", folder / "token"
        self.token_file.write_text(f"{TOKEN}\n")
        (folder / "clock").write_bytes(bytes(fake_clock.SIZE))
        self.clock = fake_clock.Clock(folder / "clock")
        self.set_time("10:00")
        self.terminal = Terminal(self.clock, cash)
        self.broker, self.market = self.terminal.broker, self.terminal.market
        self.process, self.port, self.clients = None, 0, []
        self._output = []

    def set_time(self, time_of_day, day=DAY):
        self.clock.set(seconds(f"{day}T{time_of_day}"))

    def environment(self, **more):
        path = os.pathsep.join(map(str, (HERE / "fake_sdk", HERE.parents[1])))
        fakes = {"FAKE_TERMINAL": str(self.terminal.port), "FAKE_CLOCK": str(self.clock.path), "PYTHONPATH": path}
        return os.environ | fakes | {"TZ": "America/Los_Angeles", "OPENBLAS_NUM_THREADS": "1"} | more

    def command(self, *flags):
        account = ["--account", ACCOUNT, "--userdata", self.folder, "--state", self.state, "--cancel-after", 86_400]
        usual = ["--token-file", self.token_file, "--listen", f"127.0.0.1:{self.port}"]
        arguments = [*usual, *([] if "--quotes-only" in flags else account), *flags]
        return [sys.executable, "-m", "qlive._gateway", *map(str, arguments)]

    def launch(self, *flags, **variables):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(self.command(*flags), env=self.environment(**variables), text=True, **pipes)
        threading.Thread(target=self._collect, args=(self.process.stdout,), daemon=True).start()

    def _collect(self, stream):
        with stream:
            for line in stream:
                self._output.append(line)

    def log(self, first_line=0):
        return "".join(self._output[first_line:])

    def start(self, *flags, **variables):
        first_line = len(self._output)
        self.launch(*flags, **variables)

        def address():
            assert self.process.poll() is None, self.log()
            return re.search(r"listening on (wss?://127.0.0.1:(\d+))", self.log(first_line))

        self.url, port = until(address).groups()
        self.port = int(port)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def connect(self, **options):
        self.clients.append(Client(self.url, self.clock, **options))
        return self.clients[-1]

    def reader(self, **fields):
        client = self.connect()
        client.send("subscribe", token=TOKEN, **fields)
        client.expect("welcome")
        return client

    def daemon(self, epoch=1, is_ready=True):
        client = self.reader(epoch=epoch, account=ACCOUNT)
        if is_ready:
            client.becomes(True)
        return client

    def restart(self, *flags, **options):
        self.kill()
        self.start(*flags)
        return self.daemon(**options)

    def pass_seconds(self, count):
        """On the gateway's monotonic clock."""
        end = self.clock.monotonic() + count
        until(lambda: self.clock.monotonic() > end, self.clock)

    def close(self):
        if self.process:
            self.kill()
        self.terminal.close()
        for client in self.clients:
            client.close()
        print(self.log())
        assert TOKEN not in self.log()
        assert "Traceback" not in self.log()
        assert not (self.folder / "version-check").exists()
