"""Timeouts and retries, on the monotonic clock."""

import asyncio
import time

FIRST_RETRY_SECONDS = 0.25
LAST_RETRY_SECONDS = 5


async def wait(event: asyncio.Event, seconds: float) -> bool:
    """Returns whether the event came in time. If it did not, it is set, so it must have no other waiter."""
    is_in_time = True

    def time_out() -> None:
        nonlocal is_in_time
        is_in_time = event.is_set()
        event.set()

    # `wait_for` would add a task to each wake-up, and before Python 3.12 it can swallow a cancellation.
    timer = asyncio.get_running_loop().call_later(seconds, time_out)
    try:
        await event.wait()
    finally:
        timer.cancel()
    return is_in_time


def since(moment: float) -> float:
    return time.monotonic() - moment


class Backoff:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._seconds = FIRST_RETRY_SECONDS

    async def pause(self) -> None:
        await asyncio.sleep(self._seconds)
        self._seconds = min(2 * self._seconds, LAST_RETRY_SECONDS)
