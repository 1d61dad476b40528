"""Reads a Qlib run from its MLflow artifacts."""

from pathlib import Path
from typing import Any

import numpy as np
from qlib.data import D
from qlib.data.dataset import DatasetH, TSDatasetH

from .. import _expressions, _pickles
from .._errors import BadInput, as_bad_input, say, warn
from .._files import json_bytes
from . import (
    backtest,
    features,
    loaders,
    mlruns,
    models,
    packing,
    periods,
    processors,
    qlib_session,
    refusals,
    rolling,
    weight_class,
    weight_proof,
    workflow,
)
from .mlruns import Run
from .periods import Period
from .research import SCORE_TABLE_REMEDY, ReadOptions, Research


def read(run: Run, rolled: list[Run], options: ReadOptions) -> Research:
    """`rolled` has the periods of a rolling run. Then `run` holds their joined scores, or is one of them."""
    location = run.artifacts
    workflow_file = options.workflow or (rolling.workflow_beside(rolled[0]) if rolled else None)
    config = _rolling_settings(run, workflow_file) if rolled else _settings(run, workflow_file)
    workspace = workflow_file.parent if workflow_file else run.workspace or location
    data = qlib_session.data_folder(config.get("qlib_init") or {}, workspace, options.data, location)
    with qlib_session.started(config, workspace, data):
        configured = config["task"] if workflow_file else None
        if rolled:
            fitted = periods.in_order([Period(each.artifacts, _recorded_task(each.artifacts)) for each in rolled])
            task = rolling.whole_task(fitted[-1].task, configured, fitted[-1].dataset.handler)
            say(f"it is a rolling run of {len(fitted)} models")
        else:
            task = configured or _recorded_task(location)
            fitted = [Period(location, task)]
        workflow.require_task(task, location / "task")
        qlib_session.import_files(task)
        with as_bad_input(location, "expected a dataset with a handler and segments, as Qlib's DatasetH has"):
            causes = _looking_ahead(fitted[-1])
            overlaps = _warn_of_overlaps(fitted)
        weight_strategy = weight_class.find(task)
        gives_weights = weight_strategy is not None
        causes += refusals.of_workflow(config, task, gives_weights)
        causes += weight_class.refusals(weight_strategy) if gives_weights else []
        refusals.report(location, causes, options.force, gives_weights)
        sources = weight_class.sources(weight_strategy, config, workspace) if gives_weights else {}
        writers = [] if options.scores_only else [_model_writer(period) for period in fitted]

        with as_bad_input(location / "portfolio_analysis", "the backtest's records cannot be read"):
            if rolled and not run.joins:
                predictions = periods.joined_predictions(fitted)
                task = backtest.over_all_scores(task, predictions)
                evidence = backtest.run_now(task, predictions[["score"]], location)
                metrics = {}
            else:
                predictions = periods.read_predictions(location)
                evidence = backtest.tables(location, task, _pickles.load(location / "pred.pkl"))
                metrics = _metrics(location)
        described = workflow.described(config, task)
        runnable = _runnable(config, described)
        research = Research(location, workspace, described, predictions, metrics, evidence, data, runnable=runnable)
        research.overlaps = overlaps
        with as_bad_input(location, "the run's dataset cannot be built again"):
            chains = [] if options.scores_only else features.read(research, fitted)
            research.workflow = _effective_workflow(research, fitted, options.scores_only)
        if options.packs_model:
            # Loading a model imports the user's modules that it needs.
            for period in fitted:
                if period.model_file:
                    _pickles.load(period.model_file)
            modules = qlib_session.own_modules(config, workspace)
            research.saved_model = packing.saved_model(fitted, config, workspace, modules)
        elif not options.scores_only:
            names = list(research.features)
            files = [write(period.dataset, names) for write, period in zip(writers, fitted, strict=True)]
            research.model_files = _rolling_files(fitted, files, chains) if rolled else files[0]
        # A forced export gets no class, so that qlive refuses it as the warning said.
        if gives_weights and not causes:
            attributes = weight_class.settings(weight_strategy, task, config, workspace)
            attributes["market"] = _market(fitted[-1])
            scores = predictions[["score"]]
            try:
                research.strategy_class = weight_proof.proved_text(weight_strategy, task, scores, attributes, sources)
            except weight_proof.Refused as refused:
                refusals.report(location, [f"strategy: {refused}"], options.force, gives_weights)
    return research


def _settings(run: Run, workflow_file: Path | None) -> dict[str, Any]:
    artifacts = run.artifacts
    if not (artifacts / "config").is_file():
        joined = [other for other in mlruns.in_same_store(run) if other.joins and other.joins == run.experiment]
        if joined:
            raise BadInput(artifacts, f"it is one period of a rolling run; export {joined[-1].artifacts.parent}")
    if (artifacts / "task").is_file():
        if workflow_file:
            raise BadInput(artifacts, "the run recorded the workflow that really ran; leave out --workflow")
        return dict(_pickles.settings(artifacts / "config")) if (artifacts / "config").is_file() else {}
    if not workflow_file:
        raise BadInput(artifacts, "the run did not record its task; name the YAML that describes it with --workflow")
    return workflow.read(workflow_file)


def _rolling_settings(run: Run, workflow_file: Path | None) -> dict[str, Any]:
    if workflow_file:
        return workflow.read(workflow_file)
    if run.joins:
        cause = "a rolling run does not record its strategy"
        raise BadInput(run.artifacts, f"{cause}; name the YAML that was its conf_path with --workflow")
    return dict(_pickles.settings(run.artifacts / "config")) if (run.artifacts / "config").is_file() else {}


def _recorded_task(artifacts: Path) -> dict[str, Any]:
    task = _pickles.load(artifacts / "task")
    workflow.require_model_and_dataset(task, artifacts / "task")
    qlib_session.import_files(task)
    return dict(task)


def _runnable(config: dict[str, Any], described: dict[str, Any]) -> dict[str, Any]:
    start = described["qlib_init"] | qlib_session.kept_settings(config)
    return dict(workflow.plain({"qlib_init": start, "sys": config.get("sys") or {}, "task": described["task"]}))


def _market(period: Period) -> str | None:
    instruments = period.dataset.handler.instruments
    market = instruments["market"] if isinstance(instruments, dict) else instruments or "all"
    return market if isinstance(market, str) else None


def _looking_ahead(period: Period) -> list[str]:
    return [
        f"{name}: {expression} looks ahead, so the backtest used what was not yet known; remove the negative Ref"
        for name, expression in loaders.expressions(period.dataset.handler).items()
        if _expressions.days_ahead(expression)
    ]


def _warn_of_overlaps(fitted: list[Period]) -> bool:
    for period in fitted:
        if (until := period.fitted_until) is not None and until > period.first_day:
            cause = f"it learned from days up to {until:%Y-%m-%d}, but scores from {period.first_day:%Y-%m-%d}"
            remedy = "End `train`, `valid` and each `fit_end_time` before `test`, and run the workflow again"
            warn(f"{period.artifacts}: {cause}, which is look-ahead. {remedy}")
            return True
    return False


def _model_writer(period: Period) -> models.Writer:
    features.require_supported(period)
    if period.model_file is None:
        raise BadInput(period.artifacts, "the run saved no model as params.pkl; --score-table exports its scores alone")
    return models.writer(_pickles.load(period.model_file), period.model_file)


def _rolling_files(fitted: list[Period], files: list[models.Files], chains: list[list[dict[str, Any]]]) -> models.Files:
    whole: models.Files = {}
    listed = []
    for period, own_files, chain in zip(fitted, files, chains, strict=True):
        if (until := period.fitted_until) is None:
            raise BadInput(period.artifacts, f"its segments do not say where training ended; {SCORE_TABLE_REMEDY}")
        folder = f"periods/{period.first_day:%Y-%m-%d}"
        whole |= {f"{folder}/{name}": content for name, content in own_files.items()}
        if chain != chains[0]:
            whole[f"{folder}/processors.json"] = json_bytes(workflow.plain(chain))
        listed.append({"first_day": period.first_day, "fitted_until": until, "folder": folder})
    return whole | {"model.json": json_bytes(workflow.plain({"kind": "rolling", "periods": listed}))}


def _metrics(artifacts: Path) -> dict[str, Any]:
    step = backtest.stored_step(artifacts)
    path = artifacts / "portfolio_analysis" / f"port_analysis_{step}.pkl"
    if not path.is_file():
        return {}
    risk = _pickles.load(path)["risk"].astype("float64")
    return {group: risk[group][np.isfinite(risk[group])].to_dict() for group in risk.index.unique(0)}


def _effective_workflow(research: Research, fitted: list[Period], scores_only: bool) -> dict[str, Any]:
    handler = fitted[-1].dataset.handler
    configured = research.workflow["task"]["dataset"]
    whole_test = [
        workflow.plain(period.dataset.segments["test"])[end] for period, end in ((fitted[0], 0), (fitted[-1], 1))
    ]
    test = workflow.tested_period(whole_test, research.predictions)
    instruments = handler.instruments["market"] if isinstance(handler.instruments, dict) else handler.instruments
    frequency = "day" if scores_only else loaders.frequency(handler)
    settings = {
        "instruments": "all" if instruments is None else instruments,
        "start_time": workflow.day(handler.start_time, D.calendar(freq=frequency)[0]),
        "end_time": workflow.day(handler.end_time, test[1]),
        "infer_processors": [processors.as_configured(entry) for entry in research.processors],
    }
    if frequency != "day":
        settings["freq"] = frequency
    if not scores_only and (filters := loaders.filter_pipe(handler)):
        settings["filter_pipe"] = filters
    # A score table needs only the universe and the period. The rest might be what qlive has no form for.
    kept = {} if scores_only else workflow.settings_of(configured)
    handler_kept = _without_filters(workflow.settings_of(kept.get("handler")))
    handler_kept.pop("shared_processors", None)
    kept["handler"] = workflow.class_of(handler) | {"kwargs": handler_kept | settings}
    kept["segments"] = dict(fitted[0].dataset.segments) | {"test": test}
    if research.lead_days:
        kept["step_len"] = research.lead_days
    kind = TSDatasetH if research.lead_days else DatasetH
    effective = {"class": kind.__name__, "module_path": kind.__module__, "kwargs": kept}
    return workflow.with_dataset(research.workflow, effective)


def _without_filters(settings: Any) -> Any:
    """qlive reads the filters from the handler's own settings, wherever the workflow had them."""
    if isinstance(settings, dict):
        return {key: _without_filters(value) for key, value in settings.items() if key != "filter_pipe"}
    return list(map(_without_filters, settings)) if isinstance(settings, list) else settings
