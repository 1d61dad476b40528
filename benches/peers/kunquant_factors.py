"""KunQuant's Alpha158 on one thread, as a batch in its STs layout and as a stream. Arguments: DATA CACHE."""

import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from KunQuant.Driver import KunCompilerConfig
from KunQuant.jit import cfake
from KunQuant.Op import Builder, Input, Output
from KunQuant.predefined.Alpha158 import AllData
from KunQuant.runner import KunRunner
from KunQuant.Stage import Function
from timing import Latencies, report

FIELDS = ["open", "close", "high", "low", "volume", "amount"]
LANES = 8


def alpha158() -> Any:
    builder = Builder()
    with builder:
        data = AllData(*(Input(field) for field in FIELDS))
        prices = [("OPEN", data.open), ("HIGH", data.high), ("LOW", data.low), ("VWAP", data.vwap)]
        settings = {"kbar": {}, "price": {"windows": [0], "feature": prices}, "rolling": {}}
        for factor, name in zip(*data.build(settings), strict=True):
            Output(factor, name)
    return Function(builder.ops)


def library(cache: Path) -> Any:
    """Compiling takes minutes, so it is kept."""
    if not (built := cache / "alpha158" / "alpha158.so").exists():
        modules = [
            ("batch", alpha158(), KunCompilerConfig(blocking_len=LANES)),
            ("stream", alpha158(), KunCompilerConfig(8, blocking_len=LANES, output_layout="STREAM")),
        ]
        compiler = cfake.CppCompilerConfig(machine=cfake.X64CPUFlags())
        cfake.compileit(modules, "alpha158", compiler, tempdir=str(cache), keep_files=True, load=False)
    return KunRunner.Library.load(str(built))


def read(data: Path) -> tuple[dict[str, Any], int]:
    """Each field by day and instrument, padded to whole vectors, with the number of real instruments."""
    days = len((data / "calendars" / "day.txt").read_text().split())
    names = sorted({line.split()[0].lower() for line in (data / "instruments" / "csi300.txt").read_text().splitlines()})
    shape = (days, -(-len(names) // LANES) * LANES)
    fields: dict[str, Any] = {field: np.full(shape, np.nan, np.float32) for field in FIELDS}
    for column, name in enumerate(names):
        for field, table in fields.items():
            if (path := data / "features" / name / f"{field}.day.bin").exists():
                stored = np.fromfile(path, np.float32)
                table[int(stored[0]) : int(stored[0]) + len(stored) - 1, column] = stored[1:]
    return fields, len(names)


def main() -> None:
    (fields, instruments), built = read(Path(sys.argv[1])), library(Path(sys.argv[2]))
    (days, width), executor = fields["close"].shape, KunRunner.createSingleThreadExecutor()

    batch, seconds = built.getModule("batch"), []
    blocked = {name: table.reshape(days, -1, LANES).transpose(1, 0, 2).copy() for name, table in fields.items()}
    outputs = {name: np.ones_like(blocked["close"]) for name in batch.getOutputNames()}
    for _ in range(5):
        began = time.perf_counter()
        KunRunner.runGraph(executor, batch, blocked, 0, days, outputs)
        seconds.append(time.perf_counter() - began)
    last_day = {name: values[:, -1].ravel() for name, values in outputs.items()}
    finite = {name: np.sort(values[np.isfinite(values)]) for name, values in last_day.items()}
    medians = {name: float(values[len(values) // 2]) if len(values) else None for name, values in finite.items()}

    stream, bars = KunRunner.StreamContext(executor, built.getModule("stream"), width), Latencies()
    inputs = [(stream.queryBufferHandle(name), table) for name, table in fields.items()]
    for day in range(days):
        began = time.perf_counter()
        for handle, table in inputs:
            stream.pushData(handle, table[day])
        stream.run()
        bars.record(time.perf_counter() - began)
    per_second = days * instruments / statistics.median(seconds)
    report(per_second=per_second, bar=bars.summary(), instruments=instruments, medians=medians)


main()
