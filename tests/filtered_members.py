"""Asks Qlib which members each handler of handlers.json keeps on each day."""

import json
import sys
from pathlib import Path

import qlib
from qlib.data import D

qlib.init(provider_uri=sys.argv[1], kernels=1)
kept = []
for handler in json.loads(Path("handlers.json").read_text()):
    instruments = D.instruments(handler["instruments"], handler["filter_pipe"])
    frame = D.features(instruments, ["$close"], handler["start_time"], handler["end_time"])
    kept.append([f"{day:%Y-%m-%d} {instrument}" for instrument, day in frame.index])
Path("kept.json").write_text(json.dumps(kept))
