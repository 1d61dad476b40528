"""Runs the `qlive` program."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

from .._errors import BadInput, CheckFailed, Failure

FAILURES = {failure.exit_code: failure for failure in (CheckFailed, BadInput)}


@dataclass(frozen=True)
class Answer:
    code: int
    output: str
    errors: str


@dataclass(frozen=True)
class Program:
    path: str
    seconds: float

    @classmethod
    def find(cls, name: str, seconds: float) -> "Program":
        if not (path := shutil.which(name)):
            raise BadInput(name, "there is no such program; put qlive on the PATH, or name it with --qlive")
        return cls(path, seconds)

    def attempt(self, *arguments: object) -> Answer:
        command = [self.path, *map(str, arguments)]
        # A Python class needs the research's environment, which is this one.
        environment = {"QLIVE_PYTHON": sys.executable, **os.environ}
        try:
            done = subprocess.run(
                command, env=environment, capture_output=True, encoding="utf-8", timeout=self.seconds, check=False
            )
        except subprocess.TimeoutExpired:
            cause = f"stopped after {self.seconds:g} seconds; --timeout allows more"
            raise Failure(f"qlive {arguments[0]}", cause) from None
        return Answer(done.returncode, done.stdout.rstrip(), done.stderr.strip().removeprefix("error: "))

    def run(self, *arguments: object) -> str:
        answer = self.attempt(*arguments)
        if answer.code:
            raise FAILURES.get(answer.code, Failure)(f"qlive {arguments[0]}", answer.errors or answer.output)
        return answer.output
