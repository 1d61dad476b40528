"""Finds and reads the research run in the source that the user named."""

import io
from contextlib import redirect_stderr
from pathlib import Path

from .._errors import BadInput, CheckFailed, say
from .._files import read_bytes, sha256
from . import mlruns, plain_workspace, refusals
from .research import ReadOptions, Research
from .results_api import Task


def read(source: Path, task: Task | None, options: ReadOptions) -> Research:
    if not source.exists():
        raise BadInput(source, "there is no such folder, and it is not an RD-Agent task id")
    if runs := mlruns.find(source):
        # A workspace that was run twice holds two models, and the task knows which one counts.
        runs = [run for run in runs if task is None or _is_model_of(task, run.artifacts / "params.pkl")] or runs
        if options.is_rolling:
            rolled = mlruns.periods_of_one_experiment(source, runs)
            run = rolled[-1]
        else:
            run = mlruns.choose(source, runs, options.run_id)
            rolled = mlruns.joined_periods(run) if run.joins else []
        _require_model_of(task, run.artifacts / "params.pkl")
        say(f"reading {run.artifacts}")
        # A library that Qlib imports prints a notice about itself, which would read as an error of the export.
        with redirect_stderr(io.StringIO()):
            from . import qlib_run

        research = qlib_run.read(run, rolled, options)
    elif (source / plain_workspace.SCORES).is_file():
        _require_model_of(task, plain_workspace.model_file(source))
        research = plain_workspace.read(source, options.workflow, options.data, options.scores_only)
        causes = refusals.of_workflow(research.workflow, research.workflow["task"], gives_weights=False)
        refusals.report(source, causes, options.force)
    else:
        remedy = "name the `mlruns` folder of a finished qrun, one of its runs, or the RD-Agent workspace that holds it"
        raise BadInput(source, f"it holds no run with a pred.pkl; {remedy}")
    if task:
        # The API's order is not to be trusted: it does not know that some loaders sort the columns.
        if research.features and (odd := sorted(set(task.features) ^ set(research.features))):
            raise CheckFailed(source, f"only one of it and task {task.id} has the feature {odd[0]}; check --workspace")
        research.metrics["rd_agent"] = task.provenance
    return research


def _is_model_of(task: Task, path: Path) -> bool:
    return path.is_file() and sha256(read_bytes(path)) == task.model_sha256


def _require_model_of(task: Task | None, path: Path) -> None:
    if task and not _is_model_of(task, path):
        raise CheckFailed(path, f"this is not the model that the API serves for task {task.id}; check --workspace")
