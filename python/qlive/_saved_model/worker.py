"""The program that loads a run's pickles and calls the model's own `predict`.

Its arguments are the unpacked archive, the data folder, the first and the last day to score, and the result's file.
"""

import logging
import sys
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from .. import _pickles
from .._errors import Failure, missing_module
from .._files import read_json
from .._panels import LEVELS, days_of, write_parquet
from .archive import DESCRIPTION, MODULES


def score(folder: Path, data: str, first_day: pd.Timestamp, last_day: pd.Timestamp) -> pd.Series:
    import qlib

    description = read_json(folder / DESCRIPTION)
    sys.path.insert(0, str(folder / MODULES))
    qlib.init(provider_uri=data, logging_level=logging.ERROR, **description["qlib_init"])
    periods = description["periods"]
    starts = [pd.Timestamp(period["first_day"]) for period in periods]
    ends = [min(start - pd.Timedelta(days=1), last_day) for start in starts[1:]] + [last_day]
    if last_day < starts[0]:
        sys.exit(f"the run's first model scores only from {starts[0]:%Y-%m-%d}")
    found = []
    for period, start, end in zip(periods, starts, ends, strict=True):
        if max(start, first_day) <= end:
            model = _load_model(folder / period["model"])
            dataset = _pickles.load(folder / period["dataset"])
            found.append(predict(model, dataset, start, end))
    scores = pd.concat(found).sort_index()
    return scores[(days_of(scores) >= first_day) & (days_of(scores) <= last_day)]


def _load_model(path: Path) -> Any:
    """A network runs on the GPU that it was trained on if there is one, as HIST and TRA insist."""
    model = _pickles.load(path, uses_gpu=True)
    if (torch := sys.modules.get("torch")) and not torch.cuda.is_available():
        _pickles.move_to_cpu(model)
    # Qlib saves no attribute that starts with an underscore, but TRA reads this one.
    if hasattr(model, "tra") and not hasattr(model, "_writer"):
        model._writer = None
    return model


def predict(model: Any, dataset: Any, start: pd.Timestamp, end: pd.Timestamp) -> pd.Series:
    """The data and the test segment start where the run's did, as running sums and a model's memory depend on that."""
    from qlib.data.dataset.handler import DataHandlerLP

    dataset.config(handler_kwargs={"end_time": end}, segments=dict(dataset.segments) | {"test": (start, end)})
    # The processors keep the values that the run fitted.
    loading = {"init_type": DataHandlerLP.IT_LS} if isinstance(dataset.handler, DataHandlerLP) else {}
    dataset.setup_data(handler_kwargs=loading)
    if getattr(dataset, "num_states", 0):
        # TRA routes by its past errors, which it noted in the dataset as it went through these segments.
        for segment in ("train", "valid"):
            model.predict(dataset, segment)
    # Qlib's strategies trade on the first column.
    scores = pd.DataFrame(model.predict(dataset)).iloc[:, 0]
    return scores.astype("float64").reorder_levels(LEVELS)


def main(folder: str, data: str, first_day: str, last_day: str, result: str) -> None:
    warnings.simplefilter("ignore")
    try:
        scores = score(Path(folder), data, pd.Timestamp(first_day), pd.Timestamp(last_day))
    except ModuleNotFoundError as error:
        sys.exit(str(missing_module(error)))
    except Failure as failure:
        sys.exit(str(failure))
    write_parquet(scores.to_frame("score"), Path(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
