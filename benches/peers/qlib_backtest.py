"""Qlib's features, scores and backtest for a run whose model is trained already. Arguments: EXPORT DATA."""

import sys
from pathlib import Path

import lightgbm
import qlib
import yaml
from qlib.backtest import backtest
from qlib.contrib.model.gbdt import LGBModel
from qlib.utils import init_instance_by_config
from timing import report


def main() -> None:
    export = Path(sys.argv[1])
    task = yaml.safe_load((export / "conf.yaml").read_text())["task"]
    qlib.init(provider_uri=sys.argv[2], region="cn")
    # Only training needs the processors of labels.
    task["dataset"]["kwargs"]["handler"]["kwargs"]["learn_processors"] = []
    model = LGBModel()
    model.model = lightgbm.Booster(model_file=export / "model.txt")
    settings = task["record"][-1]["kwargs"]["config"]
    settings["strategy"]["kwargs"]["signal"] = model.predict(init_instance_by_config(task["dataset"]))
    executor = {
        "class": "SimulatorExecutor",
        "module_path": "qlib.backtest.executor",
        "kwargs": {"time_per_step": "day", "generate_portfolio_metrics": True},
    }
    portfolio, _ = backtest(strategy=settings["strategy"], executor=executor, **settings["backtest"])
    report(account=float(portfolio["1day"][0]["account"].iloc[-1]))


if __name__ == "__main__":
    main()
