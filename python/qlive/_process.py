"""Runs another program with a deadline."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from ._errors import Failure

TAIL_BYTES = 2000


class ProgramFailed(Failure):
    pass


def run(what: str, command: str | list[str], folder: Path | None, seconds: float, variables: dict[str, str]) -> None:
    """Text goes to the shell as the user typed it; a list goes to no shell."""
    # The output goes to a file, as a pipe would stay open for as long as any child that the program left behind.
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            cwd=folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            code = process.wait(seconds)
        except subprocess.TimeoutExpired:
            raise ProgramFailed(what, f"stopped after {seconds:g} seconds; --timeout allows more") from None
        finally:
            if process.poll() is None:
                _kill_with_children(process.pid)
                process.wait()
        if code != 0:
            output.seek(max(0, output.seek(0, os.SEEK_END) - TAIL_BYTES))
            raise ProgramFailed(what, f"it ended with code {code}\n{output.read().decode(errors='replace')}".rstrip())


def _kill_with_children(pid: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)


def run_python(what: str, arguments: list[str], folder: Path, seconds: float) -> None:
    """Runs research code with this Python, in a way that repeats and leaves no compiled files behind."""
    # The code runs in another folder, where a relative PYTHONPATH would point at nothing.
    search = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    variables = {
        "PYTHONPATH": os.pathsep.join(str(Path(entry).resolve()) for entry in search if entry),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
    }
    run(what, [sys.executable, *arguments], folder, seconds, variables)
