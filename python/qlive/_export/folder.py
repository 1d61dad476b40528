"""Writes the files of an export folder."""

import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from .._files import json_bytes
from .._panels import days_of, write_parquet
from . import samples, workflow
from .research import FileFeature, Research
from .tables import Table

PACKAGES = ("qlive", "pyqlib", "lightgbm", "xgboost", "xgboost-cpu", "catboost", "torch", "pandas", "numpy")


def write(folder: Path, research: Research, features: dict[str, str], tables: list[Table]) -> None:
    files = research.model_files | {
        "conf.yaml": workflow.text(research.workflow),
        "features.json": json_bytes(features),
        "processors.json": json_bytes(workflow.plain(research.processors)),
        "metrics.json": json_bytes(research.metrics | {"versions": _versions()}),
    }
    if research.runnable:
        files[workflow.RUNNABLE] = workflow.text(research.runnable)
    if research.strategy_class:
        files[workflow.CLASS_FILE] = research.strategy_class.encode()
    if tables or research.missing_together:
        entries = {table.id: table.entry for table in tables}
        files["tables.json"] = json_bytes({"missing_together": research.missing_together, "tables": entries})
    for table in tables:
        files |= table.code
        write_parquet(table.values.astype("float64").to_frame("value"), folder / "tables" / f"{table.id}.parquet")
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    for name, frame in research.backtest.items():
        frame.to_csv(folder / name, index=False, lineterminator="\n")
    write_parquet(research.predictions, folder / "pred.parquet")
    if features:
        _write_samples(folder, research, len(tables))


def _write_samples(folder: Path, research: Research, tables: int) -> None:
    given_expressions = sum(isinstance(source, FileFeature) for source in research.features.values()) > tables
    partial = len(research.raw) < len(research.rows)
    rows = samples.rows(research.raw, days_of(research.predictions).min(), given_expressions or partial)
    write_parquet(research.raw.loc[rows], folder / "features_sample.parquet")
    if research.inputs is not None:
        write_parquet(research.inputs[research.inputs.index.isin(rows)], folder / "inputs_sample.parquet")


def _versions() -> dict[str, Any]:
    """Returns the versions in the environment that exported, and so reproduced, the run."""
    versions = {"python": platform.python_version()}
    for name in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
