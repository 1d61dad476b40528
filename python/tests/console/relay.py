"""Stands between the daemon and the simulated gateway, so that a test can stop the day or change what is sent."""

import socket
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

from qlive._gateway import gateway_pb2 as wire


def millis(time):
    return int(datetime.fromisoformat(f"{time}+08:00").timestamp() * 1000)


class Relay:
    """From `until` on, the link stays up and the clock stands still. `edit` may change each frame before that."""

    def __init__(self, address, until, edit, loses_orders):
        self.address, self.until, self.edit, self.loses_orders = address, millis(until), edit, loses_orders
        self.has_stopped, self.has_ended = threading.Event(), threading.Event()

    def converse(self, daemon):
        with suppress(ConnectionClosed, OSError), connect(f"ws://{self.address}", proxy=None) as simulator:
            daemon.send(simulator.recv())
            simulator.send(daemon.recv())
            now, lost = self._pass_on(daemon, simulator)
            for place in lost:
                terms = {name: getattr(place, name) for name in ("client_id", "symbol", "side", "quantity")}
                report = wire.OrderReport(**terms, limit_price=place.limit_price, state="unknown")
                report.day = datetime.fromtimestamp(now / 1000 + 8 * 3600, UTC).date().isoformat()
                self._send(daemon, wire.GatewayFrame(order=report, time_ms=now))
            self.has_stopped.set()
            while not self.has_ended.wait(0.2):
                self._send(daemon, wire.GatewayFrame(heartbeat=wire.Heartbeat(), time_ms=now))

    def _pass_on(self, daemon, simulator):
        """Returns the time at which it stopped, and the orders that it kept from the broker."""
        now = 0
        while (frame := wire.GatewayFrame.FromString(simulator.recv())).time_ms <= self.until:
            now = frame.time_ms
            self.edit(frame)
            requests = self._send(daemon, frame)
            if self.loses_orders and (orders := [request.place for request in requests if request.HasField("place")]):
                return now, orders
            for request in requests:
                simulator.send(request.SerializeToString())
        return now, []

    def _send(self, daemon, frame):
        """Returns the daemon's requests, up to its word that it is ready."""
        daemon.send(frame.SerializeToString())
        requests = []
        while not requests or not requests[-1].HasField("ready"):
            requests.append(wire.DaemonFrame.FromString(daemon.recv()))
        return requests


@contextmanager
def day_until(desk, until, *flags, edit=lambda frame: None, loses_orders=False):
    """Serves the day of `until` up to that time, or with `loses_orders` up to its first live orders."""
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
    day = ["--start", until[:10], "--end", until[:10], "--pause", 0]
    simulator = desk.launch("gateway", "simulate", "--data", desk.data, *day, *flags, "--listen", address)
    relay = Relay(address, until, edit, loses_orders)
    host, port = desk.gateway_address.split(":")
    with serve(relay.converse, host, int(port), ping_interval=None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            desk.until(relay.has_stopped.is_set)
            yield
        finally:
            relay.has_ended.set()
            simulator.kill()
