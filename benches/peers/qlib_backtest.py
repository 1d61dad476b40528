"""Qlib's features, scores and backtest for a run whose model is trained already. Arguments: EXPORT DATA CORES."""

import sys
from pathlib import Path

import lightgbm
import pandas as pd
import qlib
import yaml
from qlib.backtest import backtest
from qlib.utils import init_instance_by_config
from timing import report


def main() -> None:
    export, cores = Path(sys.argv[1]), int(sys.argv[3])
    task = yaml.safe_load((export / "conf.yaml").read_text())["task"]
    qlib.init(provider_uri=sys.argv[2], region="cn", kernels=cores)
    # Only training needs the processors of labels.
    task["dataset"]["kwargs"]["handler"]["kwargs"]["learn_processors"] = []
    # This is what `LGBModel.predict` does, but that has no setting for threads.
    rows = init_instance_by_config(task["dataset"]).prepare("test", col_set="feature", data_key="infer")
    scores = lightgbm.Booster(model_file=export / "model.txt").predict(rows.to_numpy(), num_threads=cores)
    settings = task["record"][-1]["kwargs"]["config"]
    settings["strategy"]["kwargs"]["signal"] = pd.Series(scores, index=rows.index)
    executor = {
        "class": "SimulatorExecutor",
        "module_path": "qlib.backtest.executor",
        "kwargs": {"time_per_step": "day", "generate_portfolio_metrics": True},
    }
    portfolio, _ = backtest(strategy=settings["strategy"], executor=executor, **settings["backtest"])
    report(account=float(portfolio["1day"][0]["account"].iloc[-1]))


if __name__ == "__main__":
    main()
