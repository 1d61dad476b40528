"""Real runs of more models, of filters and of rolling tasks: model_runs.py MARKET OUT [NAME...]."""

import copy
import os
import sys
from pathlib import Path

import yaml
from research_runs import EPOCH, FILL, FIT, PERIOD, TREES, handler, loader, model, part, workflow

STEP = 15
STEPS = {"weekly": "week", "monthly": "month"}
OWN_CODE = """
from qlib.contrib.model.gbdt import LGBModel
from qlib.data.dataset.processor import Processor


class Centred(Processor):
    def fit(self, frame):
        self.centre = frame["feature"].loc[:"2026-05-29"].mean()

    def __call__(self, frame):
        frame["feature"] = (frame["feature"] - self.centre).fillna(0.0)
        return frame


class Renamed(LGBModel):
    pass


class DayRanks(LGBModel):
    def predict(self, dataset, segment="test"):
        scores = super().predict(dataset, segment)
        return scores + scores.groupby("datetime").rank()
"""
NO_DATES = {"filter_start_time": None, "filter_end_time": None}
FILTERS = [
    {"filter_type": "NameDFilter", "name_rule_re": "SH6099(0|1)", **NO_DATES},
    {
        "filter_type": "ExpressionDFilter",
        "rule_expression": "$close>Ref($close,3)*0.97",
        "filter_start_time": "2026-07-06",
        "filter_end_time": None,
        "keep": False,
    },
]


def filtered_loader():
    config = loader()
    config["kwargs"]["filter_pipe"] = FILTERS
    return config


def sequence_loader(steps):
    """It has Alpha360's layout, with fewer days."""
    days = range(steps - 1, -1, -1)
    fields = {"close": "close", "open": "close", "high": "close", "low": "close", "vwap": "close", "volume": "volume"}
    features = {
        f"{field.upper()}{day}": f"Ref(${field},{day})/(${base}+1e-12)" if day else f"${field}/(${base}+1e-12)"
        for field, base in fields.items()
        for day in days
    }
    config = loader()
    config["kwargs"]["config"]["feature"] = [list(features.values()), list(features)]
    return config


def peeking_loader():
    config = loader()
    config["kwargs"]["config"]["feature"][0][0] = "Ref($close,-1)/$close"
    return config


def tasks():
    """By name: the model and the handler."""
    trees = model("gbdt.LGBModel", **TREES)
    linear = model("linear.LinearModel")
    # With no processors, the trees meet missing values.
    raw = handler(processors=[])
    members = {"num_models": 3, "epochs": 10, "decay": 0.5, "sub_weights": [1, 0.2, 0.3], "bins_fs": 2}
    members |= {"sample_ratios": [0.6, 0.4], "num_threads": 1, "min_data_in_leaf": 5, "verbosity": -1}
    catboost = {"thread_count": 1, "depth": 4, "learning_rate": 0.02, "allow_writing_files": False}
    catboost |= {"best_model_min_trees": 30}
    gats = model("pytorch_gats.GATs", base_model="GRU", **without(EPOCH, "batch_size"))
    fitted_on_test = {"class": "ZScoreNorm", "kwargs": FIT | {"fit_end_time": "2026-07-15"}}
    own = {"class": "DayRanks", "module_path": "own_models.py", "kwargs": TREES}
    centred = [part("own_models.Centred")]
    return {
        "xgboost": (model("xgboost.XGBModel", nthread=1, max_depth=4, eta=0.05), raw),
        "catboost": (model("catboost_model.CatBoostModel", **catboost), raw),
        "ensemble": (model("double_ensemble.DEnsembleModel", **members), raw),
        "filtered": (trees, handler(filtered_loader())),
        "weekly": (trees, handler()),
        "monthly": (trees, handler()),
        "gats": (gats, handler(sequence_loader(steps=2))),
        "own": (own, handler(filtered_loader(), centred)),
        "subclass": (part("own_models.Renamed", **TREES), raw),
        "peeking": (linear, handler(peeking_loader())),
        "overlapping": (linear, handler(processors=[fitted_on_test, FILL])),
        "rolling_tasks": (trees, handler()),
        "rolling_refitted": (linear, handler()),
        # Qlib's rolling module sets the label, which only Alpha158 and Alpha360 let it do.
        "rolling_module": (trees, part("qlib.contrib.data.handler.Alpha158", **PERIOD, **FIT)),
    }


def without(settings, name):
    return {key: value for key, value in settings.items() if key != name}


def roll_tasks(config, refits):
    from qlib.model.trainer import TrainerR
    from qlib.workflow.task.gen import RollingGen, task_generator

    periods = copy.deepcopy(task_generator(config["task"], RollingGen(step=STEP, trunc_days=2)))
    if refits:
        for task in periods:
            settings = task["dataset"]["kwargs"]
            fitting = settings["handler"]["kwargs"]["infer_processors"][0]["kwargs"]
            fitting["fit_end_time"] = settings["segments"]["train"][1]
            task["record"] = task["record"][:1]
    TrainerR("rolling").train(periods)


def run_here(name, config):
    import qlib
    from qlib.cli.run import workflow as qrun
    from qlib.contrib.rolling.base import Rolling

    Path("conf.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    if not name.startswith("rolling"):
        qrun("conf.yaml")
        return
    store = {"uri": Path("mlruns").resolve().as_uri(), "default_exp_name": "Experiment"}
    qlib.init(**config["qlib_init"], exp_manager=part("qlib.workflow.expm.MLflowExpManager", **store))
    if name == "rolling_module":
        Rolling(Path("conf.yaml").resolve(), exp_name="joined", horizon=1, step=STEP).run()
    else:
        roll_tasks(config, refits=name == "rolling_refitted")


def prepare_qlib():
    os.environ.update(MLFLOW_ALLOW_FILE_STORE="true", MLFLOW_DISABLE_TELEMETRY="true")
    from qlib.workflow import recorder

    # Qlib logs metrics on a thread, and on a busy machine reads one back half written. With no caller it logs at once.
    recorder.AsyncCaller = lambda: None


def train(market, out, names):
    prepare_qlib()
    for name in names:
        (out / name).mkdir(parents=True)
        os.chdir(out / name)
        config = workflow("linear", market)
        config["task"]["model"], config["task"]["dataset"]["kwargs"]["handler"] = tasks()[name]
        if name in STEPS:
            executor = part("qlib.backtest.executor.SimulatorExecutor", generate_portfolio_metrics=True)
            executor["kwargs"]["time_per_step"] = STEPS[name]
            config["task"]["record"][1]["kwargs"]["config"]["executor"] = executor
        Path("own_models.py").write_text(OWN_CODE)
        run_here(name, config)


if __name__ == "__main__":
    train(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or list(tasks()))
