"""A child process that runs one part of the SDK, whose calls can hang for good and cannot be interrupted."""

import asyncio
import json
import logging
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

START_SECONDS = 30
_MAX_LINE_BYTES = 64 << 20

log = logging.getLogger(__name__)

Listener = Callable[[str, Any], None]


class SdkFailed(Exception):
    """A call raised, missed its deadline, or lost its process. It may still have had its effect."""


class SdkProcess:
    def __init__(self, role: str, process: asyncio.subprocess.Process, listener: Listener) -> None:
        self._role = role
        self._process = process
        self._results: asyncio.Queue[tuple[str, Any]] = asyncio.Queue()
        self._reader = asyncio.create_task(self._read(listener))

    def check_alive(self) -> None:
        if self._reader.done():
            self._reader.result()
            raise SdkFailed(f"the {self._role} process ended")

    async def call(self, seconds: float, name: str, *arguments: object) -> Any:
        """Calls must not overlap. After `SdkFailed` the process is of no more use."""
        self.check_alive()
        assert self._process.stdin
        self._process.stdin.write(json.dumps([name, *arguments]).encode() + b"\n")
        result = asyncio.ensure_future(self._results.get())
        try:
            await asyncio.wait([result, self._reader], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if not result.done():
                self.check_alive()
                raise SdkFailed(f"the terminal did not answer `{name}` within {seconds:g} seconds")
        finally:
            result.cancel()
        kind, value = result.result()
        if kind == "error":
            raise SdkFailed(value)
        return value

    def notify(self, value: object) -> None:
        """Reaches the process even during a call, and has no answer. A call must have succeeded first."""
        assert self._process.stdin
        if not self._process.stdin.is_closing():
            self._process.stdin.write(json.dumps(["notice", value]).encode() + b"\n")

    async def _read(self, listener: Listener) -> None:
        assert self._process.stdout
        while (line := await self._process.stdout.readline()).endswith(b"\n"):
            kind, value = json.loads(line)
            if kind == "bytes":
                kind, size = value
                try:
                    value = await self._process.stdout.readexactly(size)
                except asyncio.IncompleteReadError:
                    # The process ended while it wrote.
                    return
            if kind in ("result", "error"):
                self._results.put_nowait((kind, value))
            elif kind == "warning":
                log.warning("%s", value)
            elif kind != "alive":
                listener(kind, value)

    async def stop(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()
        # What it had written still counts: an order's id may be among it.
        await asyncio.wait([self._reader], timeout=START_SECONDS)
        self._reader.cancel()
        assert self._process.stdin
        self._process.stdin.close()
        await self._process.wait()


@asynccontextmanager
async def started(role: str, listener: Listener = lambda kind, value: None) -> AsyncIterator[SdkProcess]:
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-m", f"{__package__}.sdk", role, stdin=pipe, stdout=pipe, limit=_MAX_LINE_BYTES
        )
    except OSError as error:
        raise SdkFailed(f"the {role} process could not be started: {error}") from error
    child = SdkProcess(role, process, listener)
    try:
        yield child
    finally:
        await child.stop()
