"""KunQuant's Alpha158 on one thread, as a batch in its STs layout and as a stream. Arguments: DATA FOLDER CACHE.

The folder holds qlive's values of the last day, and both of KunQuant's results are checked against them.
"""

import hashlib
import json
import statistics
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from KunQuant.Driver import KunCompilerConfig
from KunQuant.jit import cfake
from KunQuant.Op import Builder, Input, Output
from KunQuant.ops import BackRef, Log, WindowedCorrelation, WindowedMax, WindowedMin
from KunQuant.predefined.Alpha158 import AllData
from KunQuant.runner import KunRunner
from KunQuant.Stage import Function
from timing import Latencies, report

FIELDS = ["open", "close", "high", "low", "volume", "vwap"]
WINDOWS = [5, 10, 20, 30, 60]
VECTOR_BYTES = 32
LANES = VECTOR_BYTES // 4
# This is a share of a value's size plus its factor's mean size. Correlations in float32 keep about five digits.
TOLERANCE = 1e-4
# KunQuant keeps a regression's running sums in float32 and never renews them, so their rounding errors grow each day.
# It is timed that way, which is its quickest. A float64 build of these factors is checked in their place, untimed.
DRIFTING = ("BETA", "RSQR", "RESI")

# An array for each field or factor, by name.
Tables = dict[str, Any]


def alpha158(families: tuple[str, ...] = ("",)) -> Any:
    """Returns the graph of the factors whose names begin with one of `families`."""
    builder = Builder()
    with builder:
        inputs = {field: Input(field) for field in FIELDS}
        data = AllData(**inputs)
        prices = [(field, inputs[field]) for field in ("open", "high", "low", "vwap")]
        rolling = {"windows": WINDOWS, "exclude": ["RSV", "CORR", "CORD"]}
        values, names = data.build({"kbar": {}, "price": {"windows": [0], "feature": prices}, "rolling": rolling})
        for name, factor in (dict(zip(names, values, strict=True)) | as_in_qlib(data)).items():
            if name.startswith(families):
                Output(factor, name)
    return Function(builder.ops)


def as_in_qlib(data: Any) -> dict[str, Any]:
    """KunQuant's own forms of these clip the result or put 0 for a missing one, which Qlib's do not."""
    factors = {}
    for window in WINDOWS:
        low, high = WindowedMin(data.low, window), WindowedMax(data.high, window)
        price_ratio, volume_ratio = data.close / BackRef(data.close, 1), data.volume / BackRef(data.volume, 1)
        factors[f"RSV{window}"] = (data.close - low) / (high - low + 1e-12)
        factors[f"CORR{window}"] = WindowedCorrelation(data.close, window, Log(data.volume + 1))
        factors[f"CORD{window}"] = WindowedCorrelation(price_ratio, window, Log(volume_ratio + 1))
    return factors


def library(cache: Path) -> Any:
    """Compiling takes minutes, so the result is kept under a hash of what was compiled."""
    modules = [
        ("batch", alpha158(), KunCompilerConfig(blocking_len=LANES)),
        ("stream", alpha158(), KunCompilerConfig(8, blocking_len=LANES, output_layout="STREAM")),
        ("drifting", alpha158(DRIFTING), KunCompilerConfig(dtype="double", options={"no_fast_stat": True})),
    ]
    description = [version("KunQuant"), *(str(part) for module in modules for part in module)]
    name = f"alpha158_{hashlib.sha256(repr(description).encode()).hexdigest()[:12]}"
    if not (built := cache / name / f"{name}.so").exists():
        compiler = cfake.CppCompilerConfig(machine=cfake.X64CPUFlags())
        cfake.compileit(modules, name, compiler, tempdir=str(cache), keep_files=True, load=False)
    return KunRunner.Library.load(str(built))


def read(data: Path, symbols: list[str]) -> Tables:
    """Returns each field by day and instrument, padded to whole vectors."""
    days = len((data / "calendars" / "day.txt").read_text().split())
    shape = (days, -(-len(symbols) // LANES) * LANES)
    fields: Tables = {field: np.full(shape, np.nan, np.float32) for field in FIELDS}
    for column, symbol in enumerate(symbols):
        for field, table in fields.items():
            if (path := data / "features" / symbol.lower() / f"{field}.day.bin").exists():
                stored = np.fromfile(path, np.float32)
                table[int(stored[0]) : int(stored[0]) + len(stored) - 1, column] = stored[1:]
    return fields


def run_batch(module: Any, fields: Tables, rounds: int) -> tuple[float, Tables]:
    """Returns the median seconds, and the last day's values."""
    days, lanes = len(fields["close"]), VECTOR_BYTES // fields["close"].itemsize
    blocked = {name: table.reshape(days, -1, lanes).transpose(1, 0, 2).copy() for name, table in fields.items()}
    outputs = {name: np.ones_like(blocked["close"]) for name in module.getOutputNames()}
    executor, seconds = KunRunner.createSingleThreadExecutor(), []
    for _ in range(rounds):
        began = time.perf_counter()
        KunRunner.runGraph(executor, module, blocked, 0, days, outputs)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds), {name: values[:, -1].ravel() for name, values in outputs.items()}


def run_stream(module: Any, fields: Tables) -> tuple[Latencies, Tables]:
    """Returns the time of each bar, and the last day's values. Like qlive, it copies every value out at each bar."""
    (days, width), names = fields["close"].shape, module.getOutputNames()
    executor = KunRunner.createSingleThreadExecutor()
    stream, bars = KunRunner.StreamContext(executor, module, width), Latencies()
    inputs = [(stream.queryBufferHandle(name), table) for name, table in fields.items()]
    outputs = [stream.queryBufferHandle(name) for name in names]
    latest = np.ones(len(names) * width, np.float32)
    for day in range(days):
        began = time.perf_counter()
        for handle, table in inputs:
            stream.pushData(handle, table[day])
        stream.run()
        np.concatenate(list(map(stream.getCurrentBuffer, outputs)), out=latest)
        bars.record(time.perf_counter() - began)
    return bars, dict(zip(names, latest.reshape(-1, width), strict=True))


def differing(expected: Tables, found: Tables, stocks: Any) -> list[str]:
    """Returns the expected factors that differ for any of the stocks. A missing value agrees only with another."""

    def agrees(name: str) -> bool:
        one, other = expected[name][stocks], found[name][stocks]
        slack = TOLERANCE * np.abs(np.nan_to_num(one)).mean()
        return bool(np.allclose(other, one, rtol=TOLERANCE, atol=slack, equal_nan=True))

    return [name for name in expected if name not in found or not agrees(name)]


def main() -> None:
    data, folder, cache = map(Path, sys.argv[1:])
    labels = json.loads((folder / "labels.json").read_text())
    values = np.fromfile(folder / "factors", "<f4").reshape(len(labels["symbols"]), len(labels["names"]))
    ours = dict(zip(labels["names"], values.T, strict=True))
    fields, built = read(data, labels["symbols"]), library(cache)

    seconds, batch = run_batch(built.getModule("batch"), fields, rounds=5)
    bars, stream = run_stream(built.getModule("stream"), fields)
    doubles = {name: table.astype(np.float64) for name, table in fields.items()}
    _, precise = run_batch(built.getModule("drifting"), doubles, rounds=1)

    # Qlib skips a missing bar in a window, and KunQuant gives no value. So only stocks without one can be compared.
    stocks = np.flatnonzero(np.isfinite(fields["close"][-max(WINDOWS) - 1 :]).all(axis=0))
    # The stream has no float64 form, so its drifting factors must equal those of the batch.
    drifted = {name: batch[name] for name in precise}
    report(
        per_second=len(fields["close"]) * len(values) / seconds,
        bar=bars.summary(),
        factors=len(batch),
        stocks_compared=len(stocks),
        checked_in_float64=len(precise),
        differing_in_batch=differing(ours, batch | precise, stocks),
        differing_in_stream=differing(ours | drifted, stream, stocks),
    )


main()
