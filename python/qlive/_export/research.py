"""What a research run computed, wherever it was read from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from .._saved_model.scores import SavedModel

# RD-Agent hands its generated factors to Qlib in this file.
GENERATED_FILE = "combined_factors_df"
SCORE_TABLE_REMEDY = "--score-table exports the scores, and `qlive-nightly` then runs the saved model each evening"


@dataclass(frozen=True)
class FileFeature:
    """A feature that no expression computed: the run read it from a file."""

    generated: bool


@dataclass(frozen=True)
class ReadOptions:
    run_id: str | None
    is_rolling: bool
    workflow: Path | None
    data: Path | None
    scores_only: bool
    # The model of a score table goes into the export, unless the user supplies the scores.
    packs_model: bool
    # It goes on past what parity would refuse.
    force: bool


@dataclass
class Research:
    location: Path
    # The workflow's relative paths start at this folder.
    workspace: Path
    workflow: dict[str, Any]
    # The columns are `score`, and the raw `label` if it was kept.
    predictions: pd.DataFrame
    metrics: dict[str, Any]
    backtest: dict[str, pd.DataFrame]
    data: Path | None = None
    bars: Path | None = None
    # This is the workflow in the form that `qrun` takes, for retraining.
    runnable: dict[str, Any] | None = None
    # For a score table, this is the model that scores each evening, or the reason why there is none.
    saved_model: SavedModel | str = "the workspace has no mlruns"
    # A model or a processor learned from days that it scores.
    overlaps: bool = False
    # This is the text of `strategy.py`, for a subclass of `WeightStrategyBase`.
    strategy_class: str | None = None

    # The rest stays empty for a score table. Features are in the model's order.
    features: dict[str, str | FileFeature] = field(default_factory=dict)
    missing_together: list[str] = field(default_factory=list)
    # These are a rolling run's first processors. A later period's own are among the model files.
    processors: list[dict[str, Any]] = field(default_factory=list)
    model_files: dict[str, bytes] = field(default_factory=dict)
    # A sequence reaches this many days back from the day that is scored.
    lead_days: int = 0
    # These are the features before the processors, with the lead days. A workspace may have kept only some days.
    raw: pd.DataFrame = field(default_factory=pd.DataFrame)
    inputs: pd.DataFrame | None = None

    @property
    def rows(self) -> pd.MultiIndex:
        """Returns every row that scoring the test period reads."""
        return self.raw.index.union(self.predictions.index)
