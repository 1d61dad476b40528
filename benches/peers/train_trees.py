"""Trains XGBoost or CatBoost on Alpha158, and writes the model as an export folder.

Arguments: KIND EXPORT FACTORS OUT. The new export is that of a LightGBM run with its model replaced. FACTORS is what
`qlive factors` wrote for that run's features and for `close`.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import catboost
import pandas as pd
import xgboost
import yaml

# These are the settings of Qlib's benchmarks.
XGBOOST = {"eta": 0.0421, "max_depth": 8, "colsample_bytree": 0.8879, "subsample": 0.8789}
XGBOOST_TREES = 647
# Qlib's benchmark grows lopsided trees. These are symmetric, which is CatBoost's default and what it scores quickest.
CATBOOST = {"learning_rate": 0.0421, "max_depth": 6, "subsample": 0.8789, "iterations": 1000}


def examples(factors: Path, names: list[str]) -> tuple[Any, Any]:
    """The label is Qlib's: the return from the next close to the one after, as a z-score within its day."""
    table = pd.read_csv(factors, index_col=["date", "instrument"]).sort_index()
    close = table["close"].unstack()
    returns = close.shift(-2) / close.shift(-1) - 1
    labels = returns.sub(returns.mean(axis=1), axis=0).div(returns.std(axis=1), axis=0).stack().dropna()
    labels = labels[labels.index.isin(table.index)]
    return table.loc[labels.index, names].to_numpy("float32"), labels.to_numpy()


def main() -> None:
    kind, (export, factors, out) = sys.argv[1], map(Path, sys.argv[2:])
    rows, labels = examples(factors, list(json.loads((export / "features.json").read_text())))
    out.mkdir()
    path = str(out / f"model.{kind}.json")
    if kind == "xgboost":
        xgboost.train(XGBOOST, xgboost.DMatrix(rows, labels), XGBOOST_TREES).save_model(path)
        model = {"class": "XGBModel", "module_path": "qlib.contrib.model.xgboost", "kwargs": XGBOOST}
    else:
        trainer = catboost.CatBoostRegressor(**CATBOOST, verbose=False, allow_writing_files=False)
        trainer.fit(rows, labels).save_model(path, format="json")
        model = {"class": "CatBoostModel", "module_path": "qlib.contrib.model.catboost_model", "kwargs": CATBOOST}
    workflow = yaml.safe_load((export / "conf.yaml").read_text())
    workflow["task"]["model"] = model
    (out / "conf.yaml").write_text(yaml.safe_dump(workflow))
    (out / "model.json").write_text(json.dumps({"kind": kind}))
    for name in ("features.json", "processors.json"):
        shutil.copyfile(export / name, out / name)


main()
