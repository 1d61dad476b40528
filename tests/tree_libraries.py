"""Trains small models with each library, and writes each as an export with the library's scores and contributions."""

import itertools
import json
import math
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import xgboost

NAMES = list("ABCDEF")
random = np.random.default_rng(7)
train = random.normal(size=(600, len(NAMES)))
train[:, 1] = train[:, 1].round()
label = train[:, 0] * train[:, 1] + np.sin(3 * train[:, 2]) + (train[:, 3] > 0) + random.normal(size=len(train)) / 4
# The last columns have no missing value in training, and get one only when they are scored.
train[:, :4][random.random((len(train), 4)) < 0.1] = np.nan


def rows_around(thresholds):
    """Most values lie on a float32 threshold, on its neighbour, or halfway, where rounding decides the branch."""
    rows = random.normal(size=(200, len(NAMES)))
    for column in range(len(NAMES)):
        on = np.array([value for at, value in thresholds if at == column and abs(value) < 1e9] + [0], dtype=np.float32)
        beside = [np.nextafter(on, np.float32(side)).astype(float) for side in (-np.inf, np.inf)]
        halfway = [(on + other) / 2 for other in beside]
        near = [np.nextafter(half, side) for half in halfway for side in (-np.inf, np.inf)]
        rows[40:, column] = random.choice(np.concatenate([on, *beside, *halfway, *near]), len(rows) - 40)
    rows[random.random(rows.shape) < 0.1] = np.nan
    return rows


def folder_for(name, description):
    folder = Path(name)
    (folder / "models").mkdir(parents=True)
    (folder / "model.json").write_text(json.dumps(description))
    (folder / "features.json").write_text(json.dumps(dict.fromkeys(NAMES, "$close")))
    return folder


def expect(folder, rows, scores, contributions):
    for name, values in {"rows": rows, "scores": scores, "contributions": contributions}.items():
        np.asarray(values, dtype="<f8").tofile(folder / name)


def with_xgboost(name, **parameters):
    folder = folder_for(f"xgboost-{name}", {"kind": "xgboost"})
    booster = xgboost.train({"nthread": 1, **parameters}, xgboost.DMatrix(train, label), 40)
    booster.save_model(folder / "model.xgboost.json")
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    rows = rows_around([pair for t in trees for pair in zip(t["split_indices"], t["split_conditions"], strict=True)])
    matrix = xgboost.DMatrix(rows)
    expect(folder, rows, booster.predict(matrix), booster.predict(matrix, pred_contribs=True))


def by_definition(model, rows):
    """Shapley values from every subset of the columns. For trees that are not symmetric, CatBoost's own do not add up
    to its scores."""

    def output_and_weight(node, present):
        if "split" not in node:
            return np.full(len(rows), node["value"], dtype=float), node["weight"]
        (left, on_left), (right, on_right) = (output_and_weight(node[side], present) for side in ("left", "right"))
        column, weight = node["split"]["float_feature_index"], on_left + on_right
        if column in present:
            return np.where(
                rows[:, column].astype(np.float32) > np.float32(node["split"]["border"]), right, left
            ), weight
        return (left * on_left + right * on_right) / (weight or 1), weight

    count = len(NAMES)
    subsets = [frozenset(some) for size in range(count + 1) for some in itertools.combinations(range(count), size)]
    worth = {subset: sum(output_and_weight(tree, subset)[0] for tree in model["trees"]) for subset in subsets}
    values = [
        sum(
            (worth[s | {column}] - worth[s]) / (count * math.comb(count - 1, len(s)))
            for s in subsets
            if column not in s
        )
        for column in range(count)
    ]
    return np.column_stack([*values, worth[frozenset()] + model["scale_and_bias"][1][0]])


def with_catboost(name, target=label, **parameters):
    folder = folder_for(f"catboost-{name}", {"kind": "catboost"})
    model = catboost.CatBoost({"iterations": 30, "thread_count": 1, "allow_writing_files": False, **parameters})
    model.fit(train, target, verbose=False)
    model.save_model(str(folder / "model.catboost.json"), format="json")
    rows = rows_around([(column, border) for column, borders in model.get_borders().items() for border in borders])
    if "grow_policy" in parameters:
        contributions = by_definition(json.loads((folder / "model.catboost.json").read_text()), rows)
    else:
        contributions = model.get_feature_importance(catboost.Pool(rows), type="ShapValues")
    expect(folder, rows, model.predict(rows), contributions)


def with_ensemble(members):
    listed = [{"file": f"models/{at}.txt", "weight": w, "features": list(own)} for at, (w, own) in enumerate(members)]
    folder = folder_for("ensemble", {"kind": "ensemble", "members": listed})
    rows = rows_around([])
    scores, contributions = np.zeros(len(rows)), np.zeros((len(rows), len(NAMES) + 1))
    for member in listed:
        columns = [NAMES.index(name) for name in member["features"]]
        booster = lightgbm.train({"num_threads": 1, "verbose": -1}, lightgbm.Dataset(train[:, columns], label), 15)
        booster.save_model(folder / member["file"])
        scores += booster.predict(rows[:, columns]) * member["weight"]
        contributions[:, [*columns, -1]] += booster.predict(rows[:, columns], pred_contrib=True) * member["weight"]
    total = np.sum([weight for weight, _ in members])
    expect(folder, rows, scores / total, contributions / total)


with_xgboost("plain")
with_xgboost("pruned", tree_method="exact", gamma=2, max_depth=8)
with_xgboost("forest", num_parallel_tree=3, subsample=0.7, grow_policy="lossguide", max_leaves=12, max_depth=0)
with_xgboost("absolute", objective="reg:absoluteerror")
with_catboost("plain")
with_catboost("high-nan", nan_mode="Max", depth=8)
with_catboost("classifier", target=label > 0.5, loss_function="Logloss")
with_catboost("lossguide", grow_policy="Lossguide", max_leaves=20)
with_catboost("depthwise", grow_policy="Depthwise")
with_ensemble([(1, "ABCDEF"), (0.2, "DCA"), (0.7, "FBAC")])
