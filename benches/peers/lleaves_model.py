"""lleaves on one thread, on the rows that qlive scored. Arguments: MODEL FOLDER CACHE."""

import sys
from pathlib import Path

import lleaves
import numpy as np
from timing import Latencies, report


def main() -> None:
    model, folder, calls = lleaves.Model(sys.argv[1]), Path(sys.argv[2]), Latencies()
    model.compile(cache=str(Path(sys.argv[3]) / "lleaves.o"))
    rows = np.fromfile(folder / "rows").reshape(-1, model.num_feature())
    for _ in range(50):
        scores = calls.time(lambda: model.predict(rows, n_jobs=1))
    report(**calls.summary(), largest_difference=float(np.abs(scores - np.fromfile(folder / "scores")).max()))


main()
