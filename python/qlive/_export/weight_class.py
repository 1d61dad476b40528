"""Writes the `strategy.py` that runs a run's subclass of `WeightStrategyBase`."""

import ast
import importlib.util
import pprint
import re
from pathlib import Path
from typing import Any

from qlib.contrib.strategy.signal_strategy import WeightStrategyBase
from qlib.utils import get_callable_kwargs

from . import qlib_session, workflow

SIGNAL_SETTINGS = ("signal", "model", "dataset")
# The adapter sets the others itself.
EXCHANGE_SETTINGS = (
    *("deal_price", "limit_threshold", "subscribe_fields", "trade_unit"),
    *("open_cost", "close_cost", "min_cost", "impact_cost"),
)
HEADER = '''"""The run's Qlib strategy, as qlive-export wrote it. `qlive backtest` on this folder proves it."""

{imports}from qlive.qlib_weights import QlibWeightStrategy


class Exported(QlibWeightStrategy):
    scores = "."
'''


def find(task: dict[str, Any]) -> Any:
    """Returns the run's strategy class if it gives weights, and otherwise `None`."""
    if not isinstance(strategy := workflow.backtest_config(task).get("strategy"), dict):
        return None
    try:
        kind = get_callable_kwargs(strategy)[0]
    except (ImportError, AttributeError):
        return None
    # Qlib has just run the class's file again, and the new module lacks the mark of a named file.
    qlib_session.import_files(strategy)
    return kind if isinstance(kind, type) and issubclass(kind, WeightStrategyBase) else None


def refusals(kind: Any) -> list[str]:
    causes = []
    if kind.generate_trade_decision is not WeightStrategyBase.generate_trade_decision:
        remedy = "write only generate_target_weight_position, which may return None to hold"
        causes.append(f"strategy: {kind.__name__} makes its own orders in generate_trade_decision; {remedy}")
    if kind.__module__ == "__main__" or kind.__qualname__ != kind.__name__:
        causes.append(f"strategy: {kind.__name__} cannot be imported; put it at the top level of a module")
    return causes


def settings(kind: Any, task: dict[str, Any], config: dict[str, Any], workspace: Path) -> dict[str, Any]:
    """Returns the attributes of the exported class that the workflow decides."""
    portfolio = workflow.backtest_config(task)
    given = workflow.settings_of(portfolio["strategy"])
    own = workflow.plain({name: value for name, value in given.items() if name not in SIGNAL_SETTINGS})
    exchange = (portfolio.get("backtest") or {}).get("exchange_kwargs") or {}
    # An exchange setting that the run left out is taken from `qlib_init`.
    exchange = qlib_session.kept_settings(config) | exchange
    return {
        "qlib_class": f"{kind.__module__}.{kind.__name__}",
        "qlib_kwargs": workflow.with_whole_paths(own, workspace),
        "exchange_kwargs": workflow.plain({name: exchange[name] for name in EXCHANGE_SETTINGS if name in exchange}),
    }


def sources(kind: Any, config: dict[str, Any], workspace: Path) -> dict[str, str]:
    """Returns the class's module and what that imports, as far as they are the research's own."""
    files = qlib_session.own_modules(config, workspace)
    found: dict[str, str] = {}
    waiting = [kind.__module__]
    while waiting:
        if (name := waiting.pop()) in found or name not in files:
            continue
        found[name] = importlib.util.decode_source(files[name].read_bytes())
        package = name if files[name].name == "__init__.py" else name.rpartition(".")[0]
        waiting += [*_parents(name), *_imports(found[name], package)]
    # A package needs no `__init__.py`.
    return dict(sorted(({parent: "" for name in found for parent in _parents(name)} | found).items()))


def _parents(name: str) -> list[str]:
    return [name[:end] for end, letter in enumerate(name) if letter == "."]


def _imports(source: str, package: str) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    return names


def text(attributes: dict[str, Any], modules: dict[str, str]) -> str:
    lines = []
    for name, value in attributes.items():
        start = f"    {name} = "
        shown = pprint.pformat(value, width=120 - len(start), sort_dicts=False)
        lines.append(start + shown.replace("\n", "\n" + " " * len(start)))
    if modules:
        lines.append("    modules = {")
        for name, source in modules.items():
            quoted = source.replace("\\", "\\\\").replace("'''", r"\'\'\'").rstrip("\n")
            lines.append(f"        {name!r}: '''\\\n{quoted}\n''',")
        lines.append("    }")
    # Python prints these two numbers as bare names.
    imports = "from math import inf, nan\n\n" if re.search(r"\b(inf|nan)\b", repr(attributes)) else ""
    return HEADER.format(imports=imports) + "\n".join(lines) + "\n"
