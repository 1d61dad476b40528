"""A clock that several processes share through a file. `shared_clock.c` reads the same file for the daemon."""

import mmap
import struct
import time

# The wall time at a monotonic time, the rate since then, and what is added to the gateway's monotonic clock.
LAYOUT = struct.Struct("4d")
# A count picks one of two slots, so that no reader sees half of a change.
COUNT = struct.Struct("Q")
SIZE = COUNT.size + 2 * LAYOUT.size
real_monotonic = time.monotonic


class Clock:
    def __init__(self, path):
        self.path = path
        with open(path, "r+b") as file:  # noqa: PTH123
            self._shared = memoryview(mmap.mmap(file.fileno(), SIZE))
        self._count = self._shared[: COUNT.size].cast("Q")

    def _read(self):
        while True:
            count = self._count[0]
            values = LAYOUT.unpack_from(self._shared, COUNT.size + count % 2 * LAYOUT.size)
            if count == self._count[0]:
                return values

    def _write(self, *values):
        LAYOUT.pack_into(self._shared, COUNT.size + (self._count[0] + 1) % 2 * LAYOUT.size, *values)
        self._count[0] += 1

    def time(self):
        wall, at, rate, _ = self._read()
        return wall + (real_monotonic() - at) * rate

    def monotonic(self):
        return real_monotonic() + self._read()[3]

    def set(self, wall, rate=1.0):
        self._write(wall, real_monotonic(), rate, self._read()[3])

    def hurry(self, seconds):
        """Brings the gateway's deadlines nearer."""
        *wall, hurried = self._read()
        self._write(*wall, hurried + seconds)

    def install(self):
        time.time, time.monotonic = self.time, self.monotonic
