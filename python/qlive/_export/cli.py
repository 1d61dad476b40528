"""The `qlive-export` command."""

import argparse
import re
from pathlib import Path

from .. import _arguments
from .._errors import BadInput, exit_code, say
from .._files import json_bytes, require_new_folder, staged_folder
from . import check, folder, refusals, results_api, source, tables
from .research import ReadOptions

SCORE = "score"


def parser() -> argparse.ArgumentParser:
    command = argparse.ArgumentParser(
        prog="qlive-export",
        description="Export a Qlib or RD-Agent run for `qlive import`, and check the export against its predictions. "
        "Run it in the environment that ran the research: it loads the run's pickles and runs its factor code.",
        epilog="Exit 0: done; 1: a check failed; 2: bad input; 3: another failure.",
        allow_abbrev=False,
    )
    add = command.add_argument
    add("source", metavar="SOURCE", help="an mlruns folder or one of its runs, an RD-Agent workspace, or a task id")
    add("--out", type=_arguments.path, required=True, metavar="DIR", help="a new or empty folder")
    add("--run", metavar="ID", help="which run, if there are several; the start of its id is enough")
    add("--rolling", action="store_true", help="join an experiment's runs, as the periods of one rolling run")
    add("--data", type=_arguments.folder, metavar="DIR", help="the run's Qlib data folder, if it has moved")
    add("--workflow", type=_arguments.path, metavar="FILE", help="the YAML that ran, if the run did not record it")
    add("--score-table", action="store_true", help="for a model with no export: qlive-nightly scores with its pickle")
    add("--force", action="store_true", help="write the export even if `qlive parity` would refuse it")
    _arguments.add_timeout(command)
    add = command.add_argument_group("factors that the run read from a file").add_argument
    text = "their code: a script, a folder, sota_factors_aligned.json or factor_meta.json (repeatable)"
    add("--factors", type=_arguments.path, action="append", default=[], metavar="PATH", help=text)
    add("--inputs", type=_arguments.folder, metavar="DIR", help="the folder with the daily_pv.h5 that the code read")
    text = "compute this factor by an equivalent expression (repeatable)"
    add("--expression", type=_named_expression, action="append", default=[], metavar="NAME=EXPR", help=text)
    add("--static", action="append", default=[], metavar="NAME", help="take this factor's values as given (repeatable)")
    add = command.add_argument_group("an RD-Agent task id").add_argument
    add("--api", metavar="URL", help=f"the Results API (default: {results_api.DEFAULT_URL})")
    add("--workspace", type=_arguments.folder, metavar="DIR", help="the task's workspace, if not where the API says")
    return command


def _named_expression(text: str) -> tuple[str, str]:
    name, _, expression = (part.strip() for part in text.partition("="))
    if not name or not expression:
        raise argparse.ArgumentTypeError("expected NAME=EXPR; in single quotes, so that the shell leaves each $ alone")
    return name, expression


def main(argv: list[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    return exit_code(lambda: _export(arguments))


def _export(arguments: argparse.Namespace) -> int:
    require_new_folder(arguments.out)
    _require_consistent(arguments)
    location, task = _locate(arguments)
    as_given = SCORE in arguments.static
    reading = ReadOptions(
        run_id=arguments.run,
        is_rolling=arguments.rolling,
        workflow=arguments.workflow,
        data=arguments.data,
        scores_only=arguments.score_table,
        packs_model=arguments.score_table and not as_given,
        force=arguments.force,
    )
    research = source.read(location, task, reading)
    if arguments.score_table:
        features: dict[str, str] = {}
        dated = [tables.of_scores(research, as_given, arguments.timeout)]
        research.model_files = {"model.json": json_bytes({"kind": "table", "table": dated[0].id})}
    else:
        expressions = dict(arguments.expression)
        options = tables.FactorOptions(
            expressions, arguments.static, arguments.factors, arguments.inputs, task, arguments.timeout
        )
        features, dated = tables.of_features(research, options)
    with staged_folder(arguments.out) as staged:
        folder.write(staged, research, features, dated)
        gives_weights = research.strategy_class is not None
        refusals.report(research.location, refusals.of_program(staged), arguments.force, gives_weights)
        if features:
            compared = check.require_same_scores(staged, research)
            scores = research.predictions["score"].count()
            rest = "" if compared == scores else "; the workspace kept no features for the others"
            say(f"the exported model and {len(features)} features reproduce {compared} of {scores} scores{rest}")
    backtest = f"qlive backtest {arguments.out} --data {research.data} --capital CNY --out DIR"
    say(f"wrote {arguments.out}; next: {backtest if gives_weights else 'qlive parity'}")
    return 0


def _require_consistent(arguments: argparse.Namespace) -> None:
    if arguments.rolling and arguments.run:
        raise BadInput("--rolling", "it takes every run of an experiment, so leave out --run")
    about_factors = arguments.factors or arguments.inputs or arguments.expression or set(arguments.static) - {SCORE}
    if arguments.score_table and about_factors:
        raise BadInput("--score-table", "it exports no features, so leave out the flags about factors")
    if len(dict(arguments.expression)) < len(arguments.expression):
        raise BadInput("--expression", "a factor is named twice; give each one expression")
    for path in arguments.factors:
        if not path.exists():
            raise BadInput(path, "there is no such file or folder; check --factors")


def _locate(arguments: argparse.Namespace) -> tuple[Path, results_api.Task | None]:
    location = Path(arguments.source).expanduser().resolve()
    looks_like_task = not location.exists() and results_api.TASK_ID.fullmatch(arguments.source)
    if not (looks_like_task or arguments.api or arguments.workspace):
        return location, None
    if not re.fullmatch(r"\w[\w.-]*", arguments.source):
        raise BadInput(arguments.source, "--api and --workspace go with a task id, such as 2026-01-06_06-00-53-321254")
    task = results_api.fetch(arguments.api or results_api.DEFAULT_URL, arguments.source)
    return arguments.workspace or results_api.workspace(task), task
