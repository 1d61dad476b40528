"""A file in which the fake SDK notes when each stock's stop came and when its order left, on the host's own clock."""

import mmap
from pathlib import Path

# A stock's place in the file is given by the last three digits of its code.
PLACES = 1000


class Stamps:
    def __init__(self, path: Path) -> None:
        # Writing to mapped memory takes no system call, so it does not disturb what is timed.
        with path.open("r+b") as file:
            times = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")
        self.ticks, self.orders = times[:PLACES], times[PLACES:]

    @classmethod
    def create(cls, path: Path) -> "Stamps":
        path.write_bytes(bytes(2 * PLACES * 8))
        return cls(path)

    def seconds(self, code: str) -> float:
        tick, order = self.ticks[place(code)], self.orders[place(code)]
        if not 0 < tick < order:
            raise RuntimeError(f"{code} has no order after its stop")
        return order - tick


def place(code: str) -> int:
    return int(code[3:6])
