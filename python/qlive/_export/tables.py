"""Gives each feature that no expression computed a form that qlive can trade: an expression or a dated table."""

import re
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._errors import BadInput, say, warn
from .._factors.compute import Factor, Script
from .._files import json_bytes, sha256
from . import factor_search, score_proof
from .factor_inputs import InputSearch
from .factor_proof import ProvedFactor, prove
from .research import FileFeature, Research
from .results_api import Task

SCORE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class FactorOptions:
    expressions: dict[str, str]
    static: list[str]
    code: list[Path]
    inputs: Path | None
    task: Task | None
    seconds: float


@dataclass(frozen=True)
class Table:
    id: str
    entry: dict[str, Any]
    values: pd.Series
    code: dict[str, bytes] = field(default_factory=dict)


def of_scores(research: Research, as_given: bool, seconds: float) -> Table:
    scores = research.predictions["score"]
    model = research.saved_model
    if as_given or isinstance(model, str):
        if not as_given:
            warn(f"`qlive-nightly` cannot score with this run's model, as {model}")
        table = _as_given("score", scores, 0)
        return replace(table, entry=table.entry | {"scores": True})
    assert research.data, "a run with a saved model has a data folder"
    values, cuts = score_proof.prove(model, scores, research.data, seconds)
    # Parity allows a table no rounding, and sees the dates of only the first model of a rolling run.
    is_exact = np.allclose(values, scores, rtol=SCORE_TOLERANCE, atol=0, equal_nan=True)
    is_proved = is_exact and not research.overlaps
    if not is_exact:
        warn("the saved model's scores differ from the run's in their last bits, so the certificate will be unproved")
    table_id = _id("score", model.archive)
    file = f"code/{table_id}.zip"
    entry = {
        "values": "recomputed" if is_proved else "research",
        "feature": "score",
        "dtype": "float64",
        "lead_days": 0,
        "scores": True,
        "saved_model": file,
        "fields": model.fields,
        "research_values_compared": int(scores.count()),
        "look_ahead": {"found": False, "history_cut_at": [f"{cut:%Y-%m-%d}" for cut in cuts]},
    }
    return Table(table_id, entry, values if is_proved else scores, {file: model.archive})


def of_features(research: Research, options: FactorOptions) -> tuple[dict[str, str], list[Table]]:
    """Returns the content of `features.json`, and the tables that it names."""
    _require_known_names(research, options)
    features = {}
    tables = []
    with tempfile.TemporaryDirectory() as scratch:
        search = InputSearch(research, options.inputs, Path(scratch))
        for name, source in research.features.items():
            if isinstance(source, str):
                features[name] = source
            elif name in options.expressions:
                features[name] = _typed(options.expressions[name], research.raw[name])
                say(f"factor {name} is {features[name]}, which `qlive parity` will prove or refuse")
            else:
                tables.append(_table(name, source, research, options, search))
                features[name] = f"Table('{tables[-1].id}')"
    return features, tables


def _require_known_names(research: Research, options: FactorOptions) -> None:
    columns = [name for name, source in research.features.items() if isinstance(source, FileFeature)]
    for name in (*options.expressions, *options.static):
        if name not in columns:
            raise BadInput(name, f"the run read no such factor from a file; it read {', '.join(columns) or 'none'}")
        if name in options.expressions and name in options.static:
            raise BadInput(name, "give --expression or --static for it, not both")


def _typed(expression: str, values: pd.Series) -> str:
    already = expression.startswith("Float64(")
    return expression if already or values.dtype == "float32" else f"Float64({expression})"


def _table(name: str, column: FileFeature, research: Research, options: FactorOptions, search: InputSearch) -> Table:
    if name not in options.static:
        candidates = _candidates(name, column, research, options)
        if (first := next(candidates, None)) or column.generated:
            paired = ((factor, search.of(factor)) for factor in chain([first] if first else [], candidates))
            return _recomputed(prove(name, paired, research, options.seconds), research.lead_days)
    if len(research.raw) < len(research.rows):
        raise BadInput(
            f"factor {name}", "the workspace kept its values for only some days; give its code or expression"
        )
    return _as_given(name, research.raw[name], research.lead_days)


def _candidates(name: str, column: FileFeature, research: Research, options: FactorOptions) -> Iterator[Factor]:
    """What the user named is all that is tried, if it has the factor."""
    if named := list(factor_search.candidates(name, options.code)):
        yield from named
    elif column.generated:
        if options.task:
            yield from factor_search.in_document(name, options.task.factors, f"task {options.task.id}")
        yield from factor_search.candidates(name, factor_search.usual_locations(research.workspace))


def _as_given(name: str, values: pd.Series, lead_days: int) -> Table:
    table_id = _id(name, values.to_numpy().tobytes())
    say(f"{name} is taken as given, so look-ahead in it cannot be seen; each evening it needs --table {name}=FILE")
    entry = {"values": "research", "feature": name, "dtype": str(values.dtype), "lead_days": lead_days}
    return Table(table_id, entry, values)


def _recomputed(proved: ProvedFactor, lead_days: int) -> Table:
    factor = proved.factor
    dtype = str(proved.values.dtype)
    code = factor.code.source if isinstance(factor.code, Script) else json_bytes(asdict(factor.code))
    # Bundles share the tables of one id, so it covers everything that decides their values.
    table_id = _id(factor.name, code + dtype.encode())
    files = {f"code/{table_id}.py": code} if isinstance(factor.code, Script) else {}
    entry = {"values": "recomputed", "feature": factor.name, "dtype": dtype, "lead_days": lead_days}
    entry |= {"code": next(iter(files))} if files else asdict(factor.code)
    entry |= {
        "first_input_day": f"{proved.first_input_day:%Y-%m-%d}",
        "research_values_compared": proved.compared,
        "look_ahead": {"found": False, "history_cut_at": [f"{cut:%Y-%m-%d}" for cut in proved.cuts]},
    }
    return Table(table_id, entry, proved.values, files)


def _id(name: str, content: bytes) -> str:
    readable = re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_")[:60] or "factor"
    return f"{readable}-{sha256(name.encode() + content)[:12]}"
