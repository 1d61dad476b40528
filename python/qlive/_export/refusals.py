"""Says what `qlive parity` would refuse in a run, before the slow part of an export, and what to do about it."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._errors import BadInput, warn
from . import workflow

COMMON_SETTINGS = {"signal", "model", "dataset", "topk", "risk_degree"}
TOPK_SETTINGS = {"n_drop", "hold_thresh", "only_tradable", "forbid_all_trade_at_limit", "method_buy", "method_sell"}
ENHANCED_SETTINGS = {
    *("min_score", "max_position_ratio", "stop_loss", "max_single_order_value", "max_single_order_amount"),
    *("lot_size", "min_trade_price", "max_trade_price"),
}
STRATEGIES = {
    "TopkDropoutStrategy": COMMON_SETTINGS | TOPK_SETTINGS,
    "EnhancedTopkDropoutStrategy": COMMON_SETTINGS | TOPK_SETTINGS | ENHANCED_SETTINGS,
    "TargetWeightStrategy": COMMON_SETTINGS | {"weighting"},
}
BACKTEST_SETTINGS = {"start_time", "end_time", "account", "benchmark", "exchange_kwargs", "pos_type"}
EXCHANGE_SETTINGS = {
    *("freq", "codes", "subscribe_fields", "deal_price", "limit_threshold", "open_cost", "close_cost", "min_cost"),
    *("impact_cost", "trade_unit"),
}
DAILY_STEPS = ("day", "1day", "1d")
STEPS = (*DAILY_STEPS, "week", "1week", "1w", "month", "1month", "1mon")
MINUTE_STEPS = tuple(f"{minutes}min" for minutes in range(1, 121) if 120 % minutes == 0)
IMPORT_SECONDS = 600


def report(location: object, causes: list[str], force: bool, gives_weights: bool = False) -> None:
    if not causes:
        return
    listed = "".join(f"\n  {cause}" for cause in causes)
    command = "`qlive backtest`" if gives_weights else "`qlive parity`"
    if not force:
        remedy = "Change the workflow and run it again. --force writes the export all the same"
        raise BadInput(location, f"{command} would refuse this run:{listed}\n{remedy}")
    warn(f"{location}: {command} will refuse this run:{listed}")


def of_workflow(config: dict[str, Any], task: dict[str, Any], gives_weights: bool) -> list[str]:
    """`gives_weights` says that the strategy derives from Qlib's `WeightStrategyBase`."""
    portfolio = workflow.plain(workflow.backtest_config(task))
    causes = list(_one_of("qlib_init", config.get("qlib_init") or {}, "region", ("cn",), "qlive trades only in China"))
    if gives_weights:
        causes += _of_weights(portfolio)
    elif portfolio.get("strategy"):
        causes += _strategy(portfolio["strategy"])
    if portfolio.get("executor"):
        causes += _executor(portfolio["executor"])
    step = workflow.settings_of(portfolio.get("executor")).get("time_per_step")
    return causes + list(_backtest(portfolio.get("backtest") or {}, step if step in MINUTE_STEPS else "day"))


def of_program(export: Path) -> list[str]:
    """The program has the last word, where it is installed beside the research."""
    if not (program := shutil.which("qlive")):
        return []
    with tempfile.TemporaryDirectory() as scratch:
        if (export / workflow.CLASS_FILE).is_file():
            export = _with_built_in_strategy(export, Path(scratch, "export"))
        command = [program, "import", str(export), "--out", str(Path(scratch, "bundle"))]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=IMPORT_SECONDS, check=False)
    if done.returncode != BadInput.exit_code:
        return []
    return [done.stderr.strip().removeprefix("error: ").replace(str(export), "export")]


def _with_built_in_strategy(export: Path, copy: Path) -> Path:
    """`qlive import` takes no Python class, but it can still judge the rest."""
    shutil.copytree(export, copy)
    (copy / workflow.CLASS_FILE).unlink()
    config = workflow.read(copy / "conf.yaml")
    portfolio = workflow.backtest_record(config["task"])["kwargs"]["config"]
    portfolio["strategy"] = {"class": "TargetWeightStrategy", "kwargs": {"signal": "<PRED>", "topk": 1}}
    (copy / "conf.yaml").write_bytes(workflow.text(config))
    return copy


def _of_weights(portfolio: dict[str, Any]) -> Iterator[str]:
    if workflow.settings_of(portfolio["strategy"]).get("signal") not in (None, "<PRED>", ["<MODEL>", "<DATASET>"]):
        yield "strategy.signal: qlive gives the strategy the model's own scores; use <PRED>"
    if (step := workflow.settings_of(portfolio.get("executor")).get("time_per_step")) in STEPS[len(DAILY_STEPS) :]:
        cause = f"Qlib deals a {step} on its last day, and the `schedule` of a Python class trades on the first"
        yield f"executor.time_per_step: {cause}; use day, and then set `schedule` in the export's strategy.py"
    if step in MINUTE_STEPS:
        yield "executor.time_per_step: a WeightStrategyBase runs on daily bars only; write a qlive class instead"
    exchange = (portfolio.get("backtest") or {}).get("exchange_kwargs") or {}
    yield from _one_of("exchange_kwargs", exchange, "codes", ("all",), "the strategy may buy whatever has a score")


def _strategy(strategy: Any) -> Iterator[str]:
    name = workflow.class_name(strategy)
    if name not in STRATEGIES:
        yield f"strategy: qlive cannot trade {name}; use {', '.join(STRATEGIES)} or a subclass of WeightStrategyBase"
        return
    settings = workflow.settings_of(strategy)
    yield from _unknown("strategy", settings, STRATEGIES[name])
    if name == "TopkDropoutStrategy":
        yield from _one_of("strategy", settings, "method_buy", ("top",), "a random choice cannot be repeated")
        yield from _one_of("strategy", settings, "method_sell", ("bottom",), "a random choice cannot be repeated")


def _executor(executor: Any) -> Iterator[str]:
    if (name := workflow.class_name(executor)) != "SimulatorExecutor":
        yield f"executor: qlive cannot repeat {name}; use SimulatorExecutor, and an execution policy to work the orders"
        return
    settings = workflow.settings_of(executor)
    reason = "qlive steps by a day, a week, a month, or minutes that divide 120"
    yield from _one_of("executor", settings, "time_per_step", STEPS + MINUTE_STEPS, reason)
    yield from _one_of("executor", settings, "trade_type", ("serial",), "qlive sells first and then buys")
    yield from _one_of("executor", settings, "settle_type", ("None",), "a sale's cash can be spent the same day")


def _backtest(backtest: dict[str, Any], bars: str) -> Iterator[str]:
    yield from _unknown("backtest", backtest, BACKTEST_SETTINGS)
    yield from _one_of("backtest", backtest, "pos_type", ("Position",), "an account has limited cash")
    if isinstance(backtest.get("account"), dict) and backtest["account"].keys() != {"cash"}:
        yield "backtest.account: a replay starts with cash alone; give a number"
    exchange = backtest.get("exchange_kwargs") or {}
    yield from _unknown("exchange_kwargs", exchange, EXCHANGE_SETTINGS)
    reason = "qlive deals on the bars that the executor steps by"
    yield from _one_of("exchange_kwargs", {"freq": "day"} | exchange, "freq", (bars,), reason)
    if isinstance(exchange.get("limit_threshold"), list | str):
        yield "exchange_kwargs.limit_threshold: qlive takes no expressions here; give a number, such as 0.095"
    prices = exchange.get("deal_price") or "close"
    if not all(str(price).lstrip("$").isidentifier() for price in (prices if isinstance(prices, list) else [prices])):
        yield "exchange_kwargs.deal_price: qlive takes no expression here; name a field, such as close, open or vwap"


def _unknown(section: str, settings: dict[str, Any], known: set[str]) -> Iterator[str]:
    for name, value in settings.items():
        if name not in known and value is not None:
            yield f"{section}.{name}: qlive has no such setting, and it might change the orders; leave it out"


def _one_of(section: str, settings: dict[str, Any], name: str, allowed: tuple[str, ...], reason: str) -> Iterator[str]:
    if settings.get(name) not in (None, *allowed):
        yield f"{section}.{name}: {settings[name]} is refused, as {reason}; use {allowed[0]}"
