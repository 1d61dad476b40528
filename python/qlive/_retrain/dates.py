"""Moves a workflow's periods, so that the model learns from the newest days that still leave a test to prove it on."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .. import _expressions
from .._errors import BadInput, as_bad_input
from .._export import workflow

# The stress gates need 20 days that trade, and the first step of a backtest is idle.
TEST_DAYS = {"D": 21, "W": 25, "M": 65}
VALID_DAYS = 20
# Alpha158 and Alpha360 have this label unless the workflow gives another.
USUAL_LABEL = "Ref($close, -2)/Ref($close, -1) - 1"

Span = tuple[pd.Timestamp, pd.Timestamp]


@dataclass(frozen=True)
class Dates:
    train: Span
    valid: Span | None
    test: Span
    backtest_end: pd.Timestamp

    def __str__(self) -> str:
        spans = {"train": self.train, "valid": self.valid, "test": self.test}
        return ", ".join(f"{name} {span[0]:%Y-%m-%d} to {span[1]:%Y-%m-%d}" for name, span in spans.items() if span)


def latest(
    task: dict[str, Any], calendar: pd.DatetimeIndex, test_days: int | None, valid_days: int | None, location: object
) -> Dates:
    """Counts back from the data's last day. `train` keeps its length, as far as the handler's first day allows."""
    old = _segments(task, calendar, location)
    step = _step(task)
    # Qlib reads the calendar one step past the end of a backtest.
    steps = calendar.to_period(step)
    backtest_end = int(steps.searchsorted(steps[-1])) - 1
    test_start = backtest_end + 1 - (test_days or TEST_DAYS[step])
    # A day's label is known only this many days later, and must be known when the next segment begins.
    gap = max(1, *map(_expressions.days_ahead, list(_labels(task["dataset"])) or [USUAL_LABEL]))
    fit_end = test_start - gap
    train_end = fit_end
    valid_start = None
    if "valid" in old:
        valid_start = fit_end + 1 - (valid_days or min(VALID_DAYS, _length(old["valid"], calendar)))
        train_end = valid_start - gap
    handler_start = workflow.day(_handler_settings(task, location).get("start_time"), calendar[0])
    train_start = max(train_end + 1 - _length(old["train"], calendar), int(calendar.searchsorted(handler_start)))
    if train_start >= train_end:
        raise BadInput(location, "the data leaves no days to train on; lower --test-days or --valid-days")
    learned_until = max(old[name][1] for name in ("train", "valid") if name in old)
    if calendar[fit_end] <= learned_until:
        cause = f"it learns from days up to {learned_until:%Y-%m-%d}, and data up to {calendar[-1]:%Y-%m-%d}"
        raise BadInput(location, f"{cause} gives it no later ones; update the data, or name newer with --data")
    return Dates(
        train=(calendar[train_start], calendar[train_end]),
        valid=None if valid_start is None else (calendar[valid_start], calendar[fit_end]),
        test=(calendar[test_start], calendar[-1]),
        backtest_end=calendar[backtest_end],
    )


def applied(task: dict[str, Any], dates: Dates, calendar: pd.DatetimeIndex, location: object) -> dict[str, Any]:
    """The handler's first day stays, so that running sums start where they did."""
    old = _segments(task, calendar, location)
    task = copy.deepcopy(task)
    new = {"train": dates.train, "valid": dates.valid, "test": dates.test}
    # A further segment, such as TabNet's `pretrain`, follows the one that it was equal to.
    moved = {old[name]: span for name, span in new.items() if span}
    settings = task["dataset"]["kwargs"]
    settings["segments"] = {name: new.get(name) or moved.get(span, span) for name, span in old.items()}
    _handler_settings(task, location)["end_time"] = dates.test[1]
    for mapping in _mappings(settings["handler"]):
        if "fit_end_time" in mapping:
            mapping.update(fit_start_time=dates.train[0], fit_end_time=dates.train[1])
        # A filter that lasted to the end of the old run must last to the end of the new one, and into trading.
        if mapping.get("filter_end_time") and pd.Timestamp(mapping["filter_end_time"]) >= old["test"][1]:
            mapping["filter_end_time"] = None
    if not (config := workflow.backtest_config(task)):
        raise BadInput(location, "its PortAnaRecord has no config, so the backtest cannot be moved; add one")
    config["backtest"].update(start_time=dates.test[0], end_time=dates.backtest_end)
    return dict(workflow.plain(task))


def _segments(task: dict[str, Any], calendar: pd.DatetimeIndex, location: object) -> dict[str, Span]:
    with as_bad_input(location, "expected the segments `train` and `test`, each with a first and a last day"):
        segments = {
            name: (workflow.day(first, calendar[0]), workflow.day(last, calendar[-1]))
            for name, (first, last) in task["dataset"]["kwargs"]["segments"].items()
        }
        return {"train": segments["train"]} | segments | {"test": segments["test"]}


def _handler_settings(task: dict[str, Any], location: object) -> dict[str, Any]:
    handler = workflow.settings_of(task["dataset"]).get("handler")
    if not isinstance(handler, dict):
        raise BadInput(
            location, "its handler is a saved file, which has no later days; give --workflow with its settings"
        )
    settings: dict[str, Any] = handler.setdefault("kwargs", {})
    return settings


def _length(span: Span, calendar: pd.DatetimeIndex) -> int:
    return max(1, int(((calendar >= span[0]) & (calendar <= span[1])).sum()))


def _step(task: dict[str, Any]) -> str:
    """Returns pandas' letter for a day, a week or a month."""
    step = workflow.settings_of(workflow.backtest_config(task).get("executor")).get("time_per_step", "day")
    letter = str(step).removeprefix("1")[:1].upper()
    return letter if letter in TEST_DAYS else "D"


def _mappings(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for member in list(value.values() if isinstance(value, dict) else value):
            yield from _mappings(member)


def _labels(dataset: Any) -> Iterator[str]:
    for mapping in _mappings(dataset):
        yield from _texts(mapping.get("label"))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for member in value:
            yield from _texts(member)
