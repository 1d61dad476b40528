"""Stands in for xtquant's Windows-only `xtpythonclient`, under the real `xttrader`."""

import ctypes
import itertools
import os
import queue
import threading
from types import SimpleNamespace

from fake_link import Link


def __getattr__(name):
    if name.endswith("Req"):
        return SimpleNamespace
    raise AttributeError(name)


def _native(value):
    if isinstance(value, list):
        return [_native(item) for item in value]
    return SimpleNamespace(**value) if isinstance(value, dict) else value


class XtQuantAsyncClient:
    def __init__(self, path, name, session):
        self._path, self._session = path.decode("gb18030"), session
        self._callbacks = {}
        self._numbers = itertools.count(1)
        self._connected = queue.SimpleQueue()

    def __getattr__(self, name):
        if name.startswith("bindOn"):
            return lambda callback: self._callbacks.update({name[len("bindOn") : -len("Callback")]: callback})
        if name.endswith("WithSeq"):
            return lambda seq, request: self._link.send(name.removesuffix("WithSeq"), seq, vars(request))
        raise AttributeError(name)

    def init(self):
        print("the real one prints too")

    def start(self):
        self._link = Link.to_terminal()
        threading.Thread(target=self._listen, daemon=True).start()

    def nextSeq(self):
        return next(self._numbers)

    def connect(self):
        self._link.send("connect", 0, {"path": self._path, "session": self._session, "pid": os.getpid()})
        return self._connected.get()

    def _listen(self):
        for name, *arguments in self._link:
            if name == "Connect":
                self._connected.put(*arguments)
            elif name == "Freeze":
                # Unlike `CDLL`, this keeps Python's lock for the length of the call.
                ctypes.PyDLL(None).sleep(600)
            else:
                self._callbacks[name](*map(_native, arguments))
        self._connected.put(-1)
        self._callbacks["Disconnected"]()
