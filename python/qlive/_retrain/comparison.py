"""Holds a retrained bundle against the running one, on days that neither learned from."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._panels import LEVELS, canonical_index, distinct_days, read_parquet

ROWS = {
    "scored_days": ("days with scores", "{:d}"),
    "rank_ic": ("rank IC, on days that both scored", "{:.3f}"),
    "return": ("return after costs", "{:.2%}"),
    "max_drawdown": ("largest drawdown", "{:.2%}"),
    "turnover": ("mean turnover of a step", "{:.1%}"),
}


def compare(running: Path, retrained: Path, export: Path, capital: float) -> dict[str, Any]:
    """`running` and `retrained` hold replays of the same days. The export has the labels."""
    folders = {"running": running, "retrained": retrained}
    scores = {name: _scores(folder) for name, folder in folders.items()}
    common = pd.concat(scores, axis=1).dropna()
    predictions = read_parquet(export / "pred.parquet")
    predictions = predictions.set_axis(canonical_index(predictions.index))
    labels = predictions.reindex(index=common.index, columns=["label"])["label"]
    result: dict[str, Any] = {}
    for name, folder in folders.items():
        result[name] = {"scored_days": len(distinct_days(scores[name]))}
        result[name] |= {"rank_ic": _rank_correlation(common[name], labels)} | _performance(folder, capital)
    return result | {"rank_correlation": _rank_correlation(common["running"], common["retrained"])}


def text(result: dict[str, Any]) -> str:
    lines = [f"{'':36}{'running':>10}{'retrained':>11}"]
    for key, (title, form) in ROWS.items():
        old, new = (_shown(result[name][key], form) for name in ("running", "retrained"))
        lines.append(f"{title:36}{old:>10}{new:>11}")
    lines.append(f"The two rank the stocks with a correlation of {_shown(result['rank_correlation'], '{:.2f}')}.")
    lines.append("So few days can show a broken model, but not which of two sound ones is better.")
    return "\n".join(lines)


def _shown(value: float | None, form: str) -> str:
    return "none" if value is None else form.format(value)


def _scores(replay: Path) -> pd.Series:
    table = pd.read_csv(replay / "scores.csv")
    table["datetime"] = pd.to_datetime(table["date"])
    return table.set_index(LEVELS)["score"].astype("float64").dropna()


def _rank_correlation(one: pd.Series, other: pd.Series) -> float | None:
    """Returns the mean over the days that have one."""
    days = pd.concat([one, other], axis=1).dropna().groupby(level="datetime")
    daily = pd.Series([day.rank().corr().iloc[0, 1] for _, day in days], dtype="float64").dropna()
    return float(daily.mean()) if len(daily) else None


def _performance(replay: Path, capital: float) -> dict[str, float]:
    report = pd.read_csv(replay / "report.csv")
    equity = np.concatenate([[capital], report["account"]])
    return {
        "return": float(equity[-1] / capital - 1),
        "max_drawdown": float((1 - equity / np.maximum.accumulate(equity)).max()),
        "turnover": float(report["turnover"].mean()),
    }
