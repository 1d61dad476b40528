"""The line between the fake SDK and the fake terminal."""

import os
import pickle
import socket
import threading
from contextlib import suppress


class Link:
    def __init__(self, connected):
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = connected
        self._lock = threading.Lock()

    @classmethod
    def to_terminal(cls):
        return cls(socket.create_connection(("127.0.0.1", int(os.environ["FAKE_TERMINAL"]))))

    def send(self, *message):
        with self._lock, suppress(OSError):
            self._socket.sendall(pickle.dumps(message))

    def __iter__(self):
        with self._socket, self._socket.makefile("rb") as file, suppress(OSError, EOFError, pickle.UnpicklingError):
            while True:
                yield pickle.load(file)

    def close(self):
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
