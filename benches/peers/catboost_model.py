"""CatBoost on one thread, on the rows that qlive scored. Arguments: MODEL FOLDER."""

import sys
from pathlib import Path

import catboost
import numpy as np
from timing import Latencies, report


def main() -> None:
    model, folder, calls = catboost.CatBoost().load_model(sys.argv[1], "json"), Path(sys.argv[2]), Latencies()
    expected = np.fromfile(folder / "scores")
    # CatBoost is quickest on its own `Pool` of float32 columns, so that is made beforehand.
    rows = catboost.Pool(np.asfortranarray(np.fromfile(folder / "rows").reshape(len(expected), -1), np.float32))
    for _ in range(50):
        scores = calls.time(lambda: model.predict(rows, thread_count=1))
    report(**calls.summary(), largest_difference=float(np.abs(scores - expected).max()))


main()
