"""Command-line values that several commands take."""

import argparse
import math
from pathlib import Path


def path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser().resolve()


def folder(text: str) -> Path:
    if not path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return path(text)


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("expected a number of seconds above 0")
    return float(text)


def add_timeout(parser: argparse.ArgumentParser, default: float = 1800) -> None:
    text = "the deadline of each program that is run (default: %(default)s)"
    parser.add_argument("--timeout", type=seconds, default=default, metavar="SECONDS", help=text)
