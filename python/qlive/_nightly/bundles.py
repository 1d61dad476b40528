"""What a bundle needs each evening. Nothing of it is used before its hash has been checked."""

import io
import json
import re
from dataclasses import dataclass, fields
from pathlib import Path

import pandas as pd

from .._errors import BadInput, as_bad_input
from .._factors.compute import Factor, Function, Script
from .._files import read_bytes, read_text, sha256
from .._panels import canonical_index, days_of, distinct_days, read_parquet
from .._saved_model.scores import SavedModel

TABLE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
COMPARED_DAYS = 20
FORMAT_VERSION = 1


@dataclass(frozen=True)
class TableSpec:
    """Describes a table that a bundle needs for each trading day."""

    id: str
    bundle: Path
    feature: str
    dtype: str
    lead_days: int
    # A table that the user supplies has neither a factor nor a model.
    factor: Factor | None
    model: SavedModel | None
    # These are the last days of the research's values, against which drift is checked.
    research: pd.Series
    first_input_day: pd.Timestamp | None
    is_scores: bool

    @property
    def is_supplied(self) -> bool:
        return self.factor is None and self.model is None

    def __str__(self) -> str:
        return f"table {self.id}"


def table_specs(bundle: Path) -> list[TableSpec]:
    if not (bundle / "manifest.json").is_file():
        raise BadInput(bundle, "not a bundle, as it has no manifest.json; make one with `qlive import`")
    with as_bad_input(bundle, "it is not as this version writes bundles; upgrade the qlive package, or export again"):
        manifest = json.loads(_unchanged(bundle / "manifest.json", read_text(bundle / "bundle.sha256").strip()))
        if (version := manifest["format_version"]) > FORMAT_VERSION:
            raise BadInput(bundle, f"bundle format {version} is newer than this package's; upgrade the qlive package")
        hashes = manifest["files"]

        def content(name: str) -> bytes:
            return _unchanged(bundle / name, hashes[name])

        entries = json.loads(content("tables.json"))["tables"] if "tables.json" in hashes else {}
        found = []
        for table_id, entry in entries.items():
            if not TABLE_ID.fullmatch(table_id):
                raise BadInput(bundle / "tables.json", f"{table_id!r} is not the id of a table")
            feature = entry.get("feature", table_id)
            factor = None
            model = None
            if "saved_model" in entry:
                model = SavedModel(content(entry["saved_model"]), entry["fields"], str(bundle / entry["saved_model"]))
            elif entry["values"] == "recomputed" and "code" in entry:
                factor = Factor(feature, Script(content(entry["code"])), str(bundle / entry["code"]))
            elif entry["values"] == "recomputed":
                function = Function(*(entry[field.name] for field in fields(Function)))
                factor = Factor(feature, function, f"{function.impl_module}.{function.impl_func}")
            values = read_parquet(io.BytesIO(content(f"tables/{table_id}.parquet")))["value"]
            values = values[days_of(values).isin(distinct_days(values)[-COMPARED_DAYS:])]
            found.append(
                TableSpec(
                    id=table_id,
                    bundle=bundle,
                    feature=feature,
                    dtype=entry.get("dtype", "float64"),
                    lead_days=entry.get("lead_days", 0),
                    factor=factor,
                    model=model,
                    research=values.set_axis(canonical_index(values.index)),
                    first_input_day=pd.Timestamp(entry["first_input_day"]) if factor else None,
                    is_scores=entry.get("scores", False),
                )
            )
        return found


def _unchanged(path: Path, expected: str) -> bytes:
    content = read_bytes(path)
    if sha256(content) != expected:
        raise BadInput(path, "damaged or edited since the import (its hash differs); import the research run again")
    return content
