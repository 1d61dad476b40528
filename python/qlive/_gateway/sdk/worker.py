"""Runs in each SDK process. It serves one call at a time in JSON lines, and ends when the gateway has gone."""

import faulthandler
import importlib
import json
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn

# Native code that hangs with Python's lock held keeps the child from noticing that the gateway has gone.
FROZEN_SECONDS = {"trader": 10, "quotes": 40, "history": 70}
# A thread with a tick or a notice waits this long for Python's lock. The default is five times as long.
_SWITCH_SECONDS = 0.001


class TerminalProblem(Exception):
    """Its text goes to the gateway as it is, since it was written for the user."""


class Parent:
    def __init__(self) -> None:
        # The SDK prints, also from native code, so the pipe moves out of its way.
        self._pipe = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        self._lock = threading.Lock()
        self._warned: set[str] = set()
        # It runs beside the call that is being served, so it must not call the SDK.
        self.on_notice: Callable[[Any], None] = lambda value: None

    def send(self, kind: str, value: object = None) -> None:
        """Returns only if the gateway is alive."""
        self._write(_line(kind, value))

    def send_bytes(self, kind: str, data: bytes) -> None:
        """The bytes follow a line that gives their number."""
        self._write(_line("bytes", [kind, len(data)]) + data)

    def _write(self, message: bytes) -> None:
        with self._lock:
            try:
                self._pipe.write(message)
                self._pipe.flush()
            except OSError:
                os._exit(0)

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.send("warning", message)


def _line(kind: str, value: object) -> bytes:
    return json.dumps([kind, value], allow_nan=False).encode() + b"\n"


def serve(role: str) -> NoReturn:
    # Ctrl-C reaches every process of a console, and it is for the gateway to act on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.setswitchinterval(_SWITCH_SECONDS)
    parent = Parent()
    calls: queue.SimpleQueue[list[Any]] = queue.SimpleQueue()
    # On Windows, loading a DLL can hang while another thread waits on standard input itself.
    requests = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_read, args=(requests, calls, parent), daemon=True).start()
    threading.Thread(target=_run_watchdog, args=(FROZEN_SECONDS[role],), daemon=True).start()
    worker = None
    while True:
        name, *arguments = calls.get()
        try:
            worker = worker or _load(role, parent)
            parent.send("result", getattr(worker, name)(*arguments))
        except TerminalProblem as problem:
            parent.send("error", str(problem))
        except Exception as error:
            parent.send("error", f"xtquant failed in `{name}` ({type(error).__name__}: {error})")


def _load(role: str, parent: Parent) -> Any:
    # With `requests` at hand, xtquant spends up to 10 seconds of each start asking the internet for a newer version.
    modules: dict[str, Any] = sys.modules
    modules["requests"] = None
    importlib.import_module("xtquant")
    del modules["requests"]
    return getattr(importlib.import_module(f".{role}", __package__), role.capitalize())(parent)


def _read(requests: int, calls: queue.SimpleQueue[list[Any]], parent: Parent) -> None:
    try:
        for line in os.fdopen(requests, "rb"):
            if not line.endswith(b"\n"):
                break
            request = json.loads(line)
            if request[0] == "notice":
                parent.on_notice(request[1])
            else:
                calls.put(request)
    finally:
        os._exit(0)


def _run_watchdog(seconds: float) -> None:
    while True:
        # Its timer runs in C and needs no lock.
        faulthandler.dump_traceback_later(seconds, exit=True)
        time.sleep(1)
