"""Learns from a Qlib data loader, of any class, where each feature comes from."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from qlib.config import C
from qlib.data import D
from qlib.data.dataset import loader as qlib_loaders
from qlib.utils import init_instance_by_config

from .. import _expressions
from .._errors import BadInput, CheckFailed
from .._panels import difference
from . import workflow
from .research import GENERATED_FILE, SCORE_TABLE_REMEDY, FileFeature

FILTER_TYPES = ("NameDFilter", "ExpressionDFilter")
# These need point-in-time or intraday data.
REFUSED_OPERATORS = ("P", "PRef", "TResample")


def parts(holder: Any, seen: set[int] | None = None) -> Iterator[Any]:
    """Yields Qlib's own loaders inside a loader, in their order."""
    seen = set() if seen is None else seen
    if id(holder) in seen or isinstance(holder, pd.DataFrame | pd.Series | type):
        return
    seen.add(id(holder))
    if isinstance(holder, qlib_loaders.QlibDataLoader | qlib_loaders.StaticDataLoader):
        yield holder
        return
    members = holder if isinstance(holder, list | tuple | dict) else getattr(holder, "__dict__", ())
    for member in members.values() if isinstance(members, dict) else members:
        yield from parts(member, seen)


def expressions(handler: Any) -> dict[str, str]:
    """Returns every expression that decides a score, by a name for messages."""
    found: dict[str, str] = {}
    for part in _expression_parts(handler):
        found |= {f"feature {name}": expression for name, expression in _features(part).items()}
    for number, entry in enumerate(entry for pipe in _filter_pipes(handler) for entry in pipe):
        if "rule_expression" in entry:
            found[f"filter {number + 1}"] = entry["rule_expression"]
    return found


def reads_files(handler: Any) -> bool:
    return any(isinstance(part, qlib_loaders.StaticDataLoader) for part in parts(handler.data_loader))


def is_daily(handler: Any) -> bool:
    return all(part.freq == "day" for part in _expression_parts(handler))


def frequency(handler: Any) -> str | None:
    """Returns the length of the bars that it reads, such as `day` or `15min`. It is `None` if they differ."""
    first, *others = [part.freq for part in _expression_parts(handler)] or ["day"]
    return first if isinstance(first, str) and all(other == first for other in others) else None


def require_supported(handler: Any, location: object) -> None:
    if frequency(handler) is None or any(part.inst_processors for part in _expression_parts(handler)):
        cause = "the loader has inst_processors or bars of several lengths, which qlive cannot repeat"
        raise BadInput(location, f"{cause}; {SCORE_TABLE_REMEDY}")
    if any(pipe != filter_pipe(handler) for pipe in _filter_pipes(handler)):
        raise BadInput(location, f"its loaders have different filter_pipe settings; {SCORE_TABLE_REMEDY}")
    for entry in filter_pipe(handler):
        if entry.get("filter_type") not in FILTER_TYPES:
            raise BadInput(location, f"qlive has no filter {entry.get('filter_type')}; {SCORE_TABLE_REMEDY}")
    custom = {workflow.class_name(operator) for operator in C.get("custom_ops") or []}
    for name, expression in expressions(handler).items():
        if unknown := sorted(_expressions.operators(expression) & {*custom, *REFUSED_OPERATORS}):
            raise BadInput(location, f"{name} uses {unknown[0]}, which qlive does not compute; {SCORE_TABLE_REMEDY}")


def filter_pipe(handler: Any) -> list[dict[str, Any]]:
    return next(iter(_filter_pipes(handler)), [])


def usable(handler: Any, handler_config: Any) -> Any:
    """A pickled `StaticDataLoader` has forgotten its file, so a loader that holds one is made again."""
    static = [part for part in parts(handler.data_loader) if isinstance(part, qlib_loaders.StaticDataLoader)]
    if all(hasattr(part, "_config") for part in static):
        return handler.data_loader
    if config := workflow.settings_of(handler_config).get("data_loader"):
        return init_instance_by_config(config, qlib_loaders, accept_types=qlib_loaders.DataLoader)
    return init_instance_by_config(handler_config, try_kwargs={"init_data": False}).data_loader


def sources(loader: Any, names: list[str], location: object) -> dict[str, str | FileFeature]:
    found: dict[str, str | FileFeature] = {}
    # As in `NestedDataLoader`, the later of two loaders supplies a name that both have.
    for part in parts(loader):
        if isinstance(part, qlib_loaders.StaticDataLoader):
            found |= dict.fromkeys(_static_names(part), FileFeature(generated=_is_generated(part)))
        else:
            found |= _features(part)
    if repeated := [name for name in names if names.count(name) > 1]:
        raise BadInput(location, f"two features are named {repeated[0]}; rename one and run the workflow again")
    return {name: found.get(name, FileFeature(generated=False)) for name in names}


def missing_together(loader: Any, names: list[str]) -> list[str]:
    """Where RD-Agent dropped each row with any factor missing, its file has no missing value, even in a warm-up."""
    for part in parts(loader):
        if isinstance(part, qlib_loaders.StaticDataLoader) and _is_generated(part):
            together = [name for name in names if name in _static_names(part)]
            if len(together) > 1 and part._data.notna().to_numpy().all():
                return together
    return []


def require_expressions_hold(expressions: dict[str, str], raw: pd.DataFrame, handler: Any) -> None:
    """A loader of the user's own may change what its expressions computed."""
    stocks = raw.index.unique("instrument").sort_values()
    sample = list(stocks[np.linspace(0, len(stocks) - 1, 3).astype(int)].unique())
    distinct = list(dict.fromkeys(expressions.values()))
    computed = D.features(sample, distinct, handler.start_time, handler.end_time, frequency(handler))
    computed = computed.set_axis(distinct, axis=1).swaplevel()
    rows = raw.index.intersection(computed.index)
    computed = computed.loc[rows]
    loaded = raw.loc[rows]
    for name, expression in expressions.items():
        if found := difference(loaded[name], computed[expression], 0.0):
            values = found.describe("the run's loader gives", f"{expression} gives")
            raise CheckFailed(f"feature {name}", f"{values}; {SCORE_TABLE_REMEDY}")


def _expression_parts(handler: Any) -> list[Any]:
    return [part for part in parts(handler.data_loader) if isinstance(part, qlib_loaders.QlibDataLoader)]


def _features(part: Any) -> dict[str, str]:
    texts, names = part.fields.get("feature", ((), ())) if part.is_group else part.fields
    return dict(zip(map(str, names), texts, strict=True))


def _filter_pipes(handler: Any) -> list[list[dict[str, Any]]]:
    """Qlib applies a loader's filters only to a market that is given by its name."""
    if isinstance(handler.instruments, dict):
        pipes = [handler.instruments.get("filter_pipe")]
    elif handler.instruments is None or isinstance(handler.instruments, str):
        pipes = [part.filter_pipe for part in _expression_parts(handler)]
    else:
        pipes = []
    return [[entry if isinstance(entry, dict) else entry.to_config() for entry in pipe or []] for pipe in pipes]


def _static_names(part: Any) -> list[str]:
    return [] if part._data is None else [str(name) for name in part._data.columns.get_level_values(-1)]


def _is_generated(part: Any) -> bool:
    return not isinstance(part._config, pd.DataFrame) and GENERATED_FILE in str(part._config)
