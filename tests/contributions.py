"""Asks LightGBM for its own contributions to the scores that why.json explains."""

import json
import sys
from pathlib import Path

import lightgbm
import numpy as np

export = Path(sys.argv[1])
names = list(json.loads((export / "features.json").read_text()))
booster = lightgbm.Booster(model_file=export / "model.txt")
expected = []
for why in json.loads(Path("why.json").read_text()):
    inputs = {factor["factor"]: factor["input"] for factor in why["factors"]}
    *parts, base = booster.predict(np.array([[inputs[name] for name in names]], dtype=float), pred_contrib=True)[0]
    expected.append({"base": base, "factors": dict(zip(names, parts, strict=True))})
Path("expected.json").write_text(json.dumps(expected))
