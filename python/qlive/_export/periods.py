"""The fitted models of a run, each with the days that it scores. Only a rolling run has more than one."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd
from qlib.utils import init_instance_by_config

from .. import _pickles
from .._errors import BadInput, as_bad_input
from .._panels import LEVELS, days_of
from . import workflow

# Qlib's own example of a workflow in code uses the second name.
MODEL_FILES = ("params.pkl", "trained_model")


@dataclass
class Period:
    artifacts: Path
    task: dict[str, Any]

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return read_predictions(self.artifacts)

    @property
    def first_day(self) -> pd.Timestamp:
        return days_of(self.predictions).min()

    @property
    def model_file(self) -> Path | None:
        return next((path for name in MODEL_FILES if (path := self.artifacts / name).is_file()), None)

    @cached_property
    def dataset(self) -> Any:
        saved = self.artifacts / "dataset"
        with as_bad_input(self.artifacts, "the run's dataset cannot be built again"):
            return _pickles.load(saved) if saved.is_file() else init_instance_by_config(self.task["dataset"])

    @property
    def fitted_until(self) -> pd.Timestamp | None:
        """Returns the last day that the model or a processor learned from, if the run says."""
        segments = workflow.plain(self.dataset.segments)
        ends = [segments[name][-1] for name in ("train", "valid") if name in segments]
        ends += [getattr(processor, "fit_end_time", None) for processor in infer_processors(self.dataset.handler)]
        return max((pd.Timestamp(str(end)) for end in ends if end is not None), default=None)


def infer_processors(handler: Any) -> list[Any]:
    return [*getattr(handler, "shared_processors", []), *getattr(handler, "infer_processors", [])]


def read_predictions(artifacts: Path) -> pd.DataFrame:
    """The columns are `score`, and `label` if the run kept it."""
    stored = _pickles.load(artifacts / "pred.pkl")
    with as_bad_input(artifacts / "pred.pkl", "expected scores indexed by datetime and instrument"):
        # Qlib's strategies trade on the first column.
        scores = pd.DataFrame(stored).iloc[:, 0].astype("float64").reorder_levels(LEVELS).sort_index()
    if scores.isna().all() or scores.index.has_duplicates:
        raise BadInput(artifacts / "pred.pkl", "it holds no score, or two for one stock and day; correct the research")
    predictions = scores.to_frame("score")
    labels = _pickles.load(artifacts / "label.pkl") if (artifacts / "label.pkl").is_file() else None
    if isinstance(labels, pd.DataFrame) and not labels.empty:
        predictions["label"] = labels.iloc[:, 0].reorder_levels(LEVELS)
    return predictions


def in_order(periods: list[Period]) -> list[Period]:
    ordered = sorted(periods, key=lambda period: period.first_day)
    for earlier, later in pairwise(ordered):
        if earlier.first_day == later.first_day:
            cause = f"it and {earlier.artifacts} both score from {later.first_day:%Y-%m-%d}"
            raise BadInput(later.artifacts, f"{cause}, so they are not periods of one rolling run; delete one of them")
    return ordered


def scored_by(number: int, periods: list[Period], rows: pd.DataFrame) -> pd.DataFrame:
    """As in Qlib's `RollingEnsemble`, the later of two periods scores a day that both have."""
    rows = rows[days_of(rows) >= periods[number].first_day]
    return rows if number + 1 == len(periods) else rows[days_of(rows) < periods[number + 1].first_day]


def joined_predictions(periods: list[Period]) -> pd.DataFrame:
    return pd.concat([scored_by(number, periods, period.predictions) for number, period in enumerate(periods)])
