"""XGBoost on one thread, on the rows that qlive scored. Arguments: MODEL FOLDER."""

import sys
from pathlib import Path

import numpy as np
import xgboost
from timing import Latencies, report


def main() -> None:
    model, folder, calls = xgboost.Booster({"nthread": 1}, model_file=sys.argv[1]), Path(sys.argv[2]), Latencies()
    # `inplace_predict` reads float32 rows where they lie. `predict` would answer a repeat from its cache.
    rows = np.fromfile(folder / "rows").reshape(-1, model.num_features()).astype(np.float32)
    for _ in range(50):
        scores = calls.time(lambda: model.inplace_predict(rows, validate_features=False))
    report(**calls.summary(), largest_difference=float(np.abs(scores - np.fromfile(folder / "scores")).max()))


main()
