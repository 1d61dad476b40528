"""Finds runs in MLflow's file store or SQLite store, without MLflow."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from .._errors import BadInput, as_bad_input
from .._files import read_text, read_yaml

DATABASE = "mlflow.db"
FILE_STORE_FINISHED = 3
# `qlib.contrib.rolling` logs this parameter with the joined scores.
JOINS = "exp_name"
# The source may be anything from the run's own folder up to the folder that holds the store.
PATTERNS = ("artifacts", "*/artifacts", "*/*/artifacts", "mlruns/*/*/artifacts")


@dataclass(frozen=True)
class Run:
    id: str
    artifacts: Path
    finished: bool = True
    experiment: str = ""
    started_ms: int = 0
    # A run that joins the scores of a rolling run names the experiment that holds the periods.
    joins: str = ""

    def __str__(self) -> str:
        started = f"{datetime.fromtimestamp(self.started_ms / 1000):%Y-%m-%d %H:%M:%S}" if self.started_ms else ""
        return f"  {self.id}  {started}  {self.experiment}{'' if self.finished else '  (unfinished or deleted)'}"

    @property
    def workspace(self) -> Path | None:
        """Returns where `qrun` was started, as it makes its store there."""
        parents = self.artifacts.parents
        return parents[3] if self.artifacts.name == "artifacts" and len(parents) > 3 else None


def find(source: Path) -> list[Run]:
    """Returns the runs that have predictions, oldest first."""
    if source.is_file():
        return _in_database(source) if source.suffix in (".db", ".sqlite") else []
    if (source / "pred.pkl").is_file():
        folders = [source]
    else:
        folders = [folder for pattern in PATTERNS for folder in source.glob(pattern)]
    runs = {
        folder.parent.name: _in_file_store(folder)
        for folder in folders
        if (folder / "pred.pkl").is_file() and ".trash" not in folder.relative_to(source).parts
    }
    for database in (folder / DATABASE for folder in (source, *source.parents[:2])):
        if database.is_file():
            recorded = _in_database(database)
            runs |= {run.id: run for run in recorded if run.id in runs or database.parent == source}
    return sorted(runs.values(), key=lambda run: (run.started_ms, run.id))


def choose(source: Path, runs: list[Run], wanted: str | None) -> Run:
    if wanted:
        chosen = [run for run in runs if run.id.startswith(wanted)]
    else:
        named = [run for run in runs if source in (run.artifacts, run.artifacts.parent)]
        joined = {run.joins for run in runs if run.joins}
        chosen = named or [run for run in runs if run.finished and run.experiment not in joined]
    if len(chosen) == 1:
        return chosen[0]
    cause = f"{len(chosen)} runs have an id that starts with {wanted!r}" if wanted else f"{len(chosen)} runs finished"
    remedy = "choose one of these with --run ID, or give --rolling if they are the periods of one rolling run"
    raise BadInput(source, "\n".join([f"{cause}; {remedy}", *map(str, runs)]))


def in_same_store(run: Run) -> list[Run]:
    return find(run.artifacts.parents[2]) if run.workspace else []


def joined_periods(run: Run) -> list[Run]:
    periods = [other for other in in_same_store(run) if other.finished and other.experiment == run.joins]
    if not periods:
        cause = f"it joins the scores of a rolling run, whose models were in the experiment {run.joins}"
        raise BadInput(run.artifacts, f"{cause}; put that experiment back into the store, or run the research again")
    return periods


def periods_of_one_experiment(source: Path, runs: list[Run]) -> list[Run]:
    finished = [run for run in runs if run.finished]
    if len({run.experiment for run in finished}) != 1 or any(run.joins for run in finished):
        remedy = "name that experiment's folder, or leave the flag out for a run of qlib.contrib.rolling"
        raise BadInput(source, f"--rolling takes the finished runs of one experiment; {remedy}")
    return finished


def _in_file_store(artifacts: Path) -> Run:
    folder = artifacts.parent
    if not (folder / "meta.yaml").is_file():
        return Run(folder.name, artifacts)
    meta = read_yaml(folder / "meta.yaml")
    experiment = folder.parent / "meta.yaml"
    finished = meta.get("status") == FILE_STORE_FINISHED and meta.get("lifecycle_stage") != "deleted"
    name = read_yaml(experiment).get("name", "") if experiment.is_file() else ""
    parameter = folder / "params" / JOINS
    joins = read_text(parameter) if parameter.is_file() else ""
    return _run(folder.name, artifacts, finished, str(name), int(meta.get("start_time") or 0), joins)


def _in_database(path: Path) -> list[Run]:
    query = """select run_uuid, artifact_uri, status = 'FINISHED' and runs.lifecycle_stage = 'active', experiments.name,
               start_time, (select value from params where params.run_uuid = runs.run_uuid and key = ?)
               from runs join experiments using (experiment_id) order by start_time"""
    with (
        as_bad_input(path, "it is not an MLflow database"),
        closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database,
    ):
        rows = database.execute(query, [JOINS]).fetchall()
    runs = []
    for run_id, uri, finished, experiment, started_ms, joins in rows:
        recorded = Path(url2pathname(urlparse(uri).path) if uri.startswith("file:") else uri)
        # A store that was copied or moved still records its old place.
        for folder in (path.parent.joinpath(*recorded.parts[-4:]), path.parent / recorded):
            if (folder / "pred.pkl").is_file():
                runs.append(_run(run_id, folder, bool(finished), experiment, started_ms or 0, joins or ""))
                break
    return runs


def _run(run_id: str, artifacts: Path, finished: bool, experiment: str, started_ms: int, joins: str) -> Run:
    """A run with a task or a model of its own joins nothing, whatever parameters it logged."""
    has_own = any((artifacts / name).is_file() for name in ("task", "params.pkl"))
    return Run(run_id, artifacts, finished, experiment, started_ms, "" if has_own else joins)
