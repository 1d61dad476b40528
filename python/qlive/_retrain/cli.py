"""The `qlive-retrain` command."""

import argparse
import json
import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

import yaml

from .. import _arguments, _home, _process
from .._errors import BadInput, CheckFailed, Failure, exit_code, say, warn
from .._export import cli as export_cli
from .._export import workflow
from .._factors import provider
from .._files import json_bytes, read_json, read_text, require_new_folder, write_whole
from . import comparison, dates, relocation
from .program import Program

TRAINING_SECONDS = 86_400


def parser() -> argparse.ArgumentParser:
    command = argparse.ArgumentParser(
        prog="qlive-retrain",
        description="Train an instance's model again on the newest data, export and prove it, and compare it with the "
        "running bundle. It changes no instance: it prints the `qlive replace` command for you to run. "
        "Run it in the environment that ran the research.",
        epilog="Exit 0: ready to replace; 1: a check or a gate failed; 2: bad input; 3: another failure.",
        allow_abbrev=False,
    )
    add = command.add_argument
    add("instance", metavar="INSTANCE", help="the instance whose bundle is retrained")
    add("--out", type=_arguments.path, required=True, metavar="DIR", help="a new or empty folder")
    add("--home", type=_arguments.path, metavar="DIR", help="default: QLIVE_HOME, or qlive-home")
    add("--data", type=_arguments.folder, metavar="DIR", help="a Qlib data folder (default: the home's history)")
    add("--workflow", type=_arguments.path, metavar="FILE", help="a YAML to run in place of the bundle's own")
    text = "where the workflow's own code and files are (default: the folder of --workflow, or this one)"
    add("--workspace", type=_arguments.folder, metavar="DIR", help=text)
    text = f"the trading days that are kept back for the proof (default: {dates.TEST_DAYS['D']} for a daily strategy)"
    add("--test-days", type=_days, metavar="N", help=text)
    text = f"the trading days of `valid` (default: as before, but at most {dates.VALID_DAYS})"
    add("--valid-days", type=_days, metavar="N", help=text)
    text = "a further flag of qlive-export, as in --export-flag=--static=Mood (repeatable)"
    add("--export-flag", action="append", default=[], metavar="FLAG", help=text)
    add("--dry-run", action="store_true", help="only show the new dates")
    add("--qlive", default="qlive", metavar="PROGRAM", help="the qlive program (default: the one on the PATH)")
    _arguments.add_timeout(command, TRAINING_SECONDS)
    return command


def _days(text: str) -> int:
    if not text.isdecimal() or int(text) < 2:
        raise argparse.ArgumentTypeError("expected 2 or more trading days")
    return int(text)


def main(argv: list[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    return exit_code(lambda: _retrain(arguments))


def _retrain(arguments: argparse.Namespace) -> int:
    out = arguments.out
    require_new_folder(out)
    qlive = Program.find(arguments.qlive, arguments.timeout)
    home = arguments.home or _arguments.path(os.environ.get("QLIVE_HOME") or "qlive-home")
    _home.require(home)
    instance = _instance(qlive, home, arguments.instance)
    if (instance.get("intraday") or {}).get("schedule", "").endswith("min"):
        raise BadInput(
            arguments.instance, "it reads minute bars; run its workflow again yourself, and `qlive replace` it"
        )
    running = home / "bundles" / instance["bundle"]
    _require_the_runs_strategy(running)
    if not (data := arguments.data or _home.history(home)):
        raise BadInput(home, "it has no history; name a Qlib data folder with --data")

    source = arguments.workflow or _workflow_of(running)
    config = workflow.plain(workflow.read(source))
    calendar = provider.calendar(data)
    new_dates = dates.latest(config["task"], calendar, arguments.test_days, arguments.valid_days, source)
    config["task"] = dates.applied(config["task"], new_dates, calendar, source)
    say(str(new_dates))
    if arguments.dry_run:
        return 0

    workspace = arguments.workspace or (source.parent if arguments.workflow else Path.cwd())
    config = relocation.relocated(config, workspace, data.resolve())
    write_whole(out / "conf.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True).encode())
    say(f"running qrun {out / 'conf.yaml'}")
    _process.run_python("qrun", ["-m", f"{__package__}.qrun", "conf.yaml"], out, arguments.timeout)

    export = out / "export"
    flags = [*_export_flags(running), "--timeout", str(arguments.timeout), *arguments.export_flag]
    if code := export_cli.main([str(out / "mlruns"), "--out", str(export), *flags]):
        return code
    capital = instance["equity"] if float(instance["equity"]) >= 1 else instance["capital"]
    terms = ["--data", data, "--home", home, "--capital", capital, "--out", out / "certificate"]
    if (export / workflow.CLASS_FILE).is_file():
        _warn_of_another_class(running, export)
        command, bundle = "backtest", out / "certificate/bundle"
        proof = qlive.attempt(command, export, *terms)
    else:
        command, bundle = "parity", out / "bundle"
        qlive.run("import", export, "--out", bundle)
        proof = qlive.attempt(command, bundle, *terms)
    if not (out / "certificate/parity.json").is_file():
        raise (BadInput if proof.code == BadInput.exit_code else Failure)(f"qlive {command}", proof.errors)
    say(proof.output)
    verdict = read_json(out / "certificate/parity.json")
    if not verdict["pass"]:
        raise CheckFailed(
            out / "certificate", "the retrained bundle failed parity, so it cannot replace the running one"
        )

    _compare(qlive, (running, bundle), home, data, out, new_dates, capital)
    replace = ["replace", arguments.instance, bundle, "--certificate", out / "certificate", "--home", home]
    if not verdict["admitted"]:
        cause = f"the retrained bundle failed the gates {', '.join(verdict['failed_gates'])}"
        override = _command_line([*replace, "--override-gates", "--reason", "TEXT"])
        raise CheckFailed(out / "certificate", f"{cause}. Nothing was replaced. An admin may still run:\n  {override}")
    preview = qlive.attempt(*replace, "--dry-run")
    if preview.code == BadInput.exit_code:
        warn(f"the daemon would refuse the replacement now: {preview.errors}")
    else:
        say(f"there is no preview of the trades: {preview.errors}" if preview.code else preview.output)
    say(f"Nothing was replaced. To confirm, run:\n  {_command_line(replace)}")
    return 0


def _instance(qlive: Program, home: Path, name: str) -> dict[str, Any]:
    rows = json.loads(qlive.run("status", "--home", home, "--json"))
    active = {row["instance"]: row for row in rows if row["kind"] == "instance" and not row["retired"]}
    if name not in active:
        raise BadInput(name, f"{home} runs no such instance; it runs {', '.join(active) or 'none'}")
    return dict(active[name])


def _workflow_of(bundle: Path) -> Path:
    if (bundle / workflow.RUNNABLE).is_file():
        return bundle / workflow.RUNNABLE
    # Its conf.yaml lacks settings that trading does not need, such as a DropCol's columns, so it would train wrongly.
    raise BadInput(bundle, "it does not keep a workflow that qrun can run; name the research's YAML with --workflow")


def _require_the_runs_strategy(bundle: Path) -> None:
    """A bundle may take a run's scores and trade them by a rule of its own, which a new export would lack."""
    code = bundle / workflow.CLASS_FILE
    if (bundle / "strategy.json").is_file() and not (code.is_file() and "QlibWeightStrategy" in read_text(code)):
        remedy = "run and export the research again, and `qlive backtest` your strategy on the new scores"
        raise BadInput(bundle, f"it trades by a strategy of your own, which retraining would replace; {remedy}")


def _warn_of_another_class(running: Path, export: Path) -> None:
    old, new = running / workflow.CLASS_FILE, export / workflow.CLASS_FILE
    if old.is_file() and read_text(old) != read_text(new):
        warn(f"{new} differs from {old}; a change that you made there by hand is not carried over")


def _export_flags(bundle: Path) -> list[str]:
    """The new model is exported in the same way as the running one."""
    tables = read_json(bundle / "tables.json")["tables"].values() if (bundle / "tables.json").is_file() else []
    return ["--score-table"] if any(entry.get("scores") for entry in tables) else []


def _compare(
    qlive: Program, bundles: tuple[Path, Path], home: Path, data: Path, out: Path, new_dates: dates.Dates, capital: str
) -> None:
    running, retrained = bundles
    calendar = provider.calendar(data)
    # Both start on the test's second day, with the first day's scores.
    first_day = calendar[calendar.get_loc(new_dates.test[0]) + 1]
    period = ["--start", f"{first_day:%Y-%m-%d}", "--end", f"{new_dates.backtest_end:%Y-%m-%d}"]
    flags = ["--data", data, "--capital", capital, *period]
    if any((bundle / workflow.CLASS_FILE).is_file() for bundle in bundles):
        # Only a backtest runs a Python class.
        command, rules, tables = ["backtest", "--home", home], "exchange", []
    else:
        command, rules = ["replay", "--rules", "research"], "research"
        tables = ["--tables", home / "tables"] if (home / "tables").is_dir() else []
    qlive.run(*command, retrained, *flags, "--out", out / "replay-retrained")
    if (answer := qlive.attempt(*command, running, *flags, *tables, "--out", out / "replay-running")).code:
        warn(f"there is no comparison, as the running bundle cannot be replayed on these days: {answer.errors}")
        return
    result = comparison.compare(out / "replay-running", out / "replay-retrained", out / "export", float(capital))
    if result["running"]["scored_days"] < result["retrained"]["scored_days"]:
        warn("the running bundle has no scores on some of these days and idles on them, so the returns do not compare")
    write_whole(out / "comparison.json", json_bytes({"first_day": period[1], "last_day": period[3]} | result))
    say(f"\nFrom {period[1]} to {period[3]}, under the {rules} rules:\n{comparison.text(result)}\n")


def _command_line(arguments: list[Any]) -> str:
    words = ["qlive", *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
