"""The `qlive-nightly` command."""

import argparse
import time
from collections.abc import Callable
from datetime import date, datetime
from functools import partial

import pandas as pd

from .. import _arguments, _home
from .._errors import BadInput, CheckFailed, Failure, exit_code, report, say, warn
from .._factors import provider
from . import attempt, bundles, supplied
from .attempt import NightlyJob
from .bundles import TableSpec
from .calendar import BARS_FINAL, CHINA, Calendar
from .store import TableStore

RETRY_SECONDS = 600


def now() -> datetime:
    return datetime.now(CHINA)


def parser() -> argparse.ArgumentParser:
    command = argparse.ArgumentParser(
        prog="qlive-nightly",
        description="Run your data update, then write the day's table of each bundle's factors or saved model. "
        "What is not ready is tried again every 10 minutes until 09:15, China time, on the next trading day.",
        epilog="Exit 0: done; 1: a check failed; 2: bad input; 3: not ready in time, or another failure.",
        allow_abbrev=False,
    )
    add = command.add_argument
    add("bundles", nargs="*", type=_arguments.path, metavar="BUNDLE", help="default: every bundle of --home")
    add("--home", type=_arguments.path, metavar="DIR", help="gives the bundles, the calendar, --data and --tables")
    add("--tables", type=_arguments.path, metavar="DIR", help="where tables are written (default: HOME/tables)")
    text = "a shell command that updates your data; QLIVE_DAY holds the day (repeatable)"
    add("--update", action="append", default=[], metavar="COMMAND", help=text)
    add("--data", type=_arguments.path, metavar="DIR", help="a Qlib data folder (default: the home's history)")
    add("--inputs", type=_arguments.path, metavar="DIR", help="a folder with daily_pv.h5 (default: built from --data)")
    text = "your own file of a static factor or of scores (repeatable)"
    add("--table", action="append", default=[], metavar="[NAME=]FILE", help=text)
    add("--day", type=date.fromisoformat, metavar="YYYY-MM-DD", help="default: the last trading day that has closed")
    add("--once", action="store_true", help="do not try again")
    text = "run on a simulated clock, which stamps each table with the close of its day; needs --day"
    add("--rehearse", action="store_true", help=text)
    add("--until", type=date.fromisoformat, metavar="YYYY-MM-DD", help="rehearse every trading day from --day to this")
    _arguments.add_timeout(command)
    return command


def main(argv: list[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    return exit_code(lambda: _nightly(arguments))


def _nightly(arguments: argparse.Namespace) -> int:
    home = arguments.home
    if not home and not (arguments.bundles and arguments.tables):
        raise BadInput("qlive-nightly", "give --home, or bundles and --tables")
    if home:
        _home.require(home)
    calendar = Calendar.read(home / "calendar.yaml") if home else Calendar()
    # The daemon of a simulated home names the day of its own clock.
    if arguments.rehearse or (home and arguments.day and _home.is_simulated(home)):
        return _rehearse(arguments, calendar)
    if arguments.until:
        raise BadInput("--until", "it goes with --rehearse")
    day = calendar.evening_of(now(), arguments.day)
    return _evening(arguments, calendar, day, now, now() if arguments.once else calendar.deadline(day))


def _rehearse(arguments: argparse.Namespace, calendar: Calendar) -> int:
    if not arguments.day:
        raise BadInput("--rehearse", "name the evening with --day")
    tables = arguments.tables or arguments.home / "tables"
    # A real daemon relies on the stamps to tell what was known when.
    if tables.name == "tables" and (tables.parent / "qlive.yaml").is_file() and not _home.is_simulated(tables.parent):
        raise BadInput("--rehearse", f"{tables.parent} runs on the real clock; name another folder with --tables")
    last_day = arguments.until or arguments.day
    if last_day < arguments.day:
        raise BadInput("--until", f"{last_day} is before --day")
    # With no home, the data knows the holidays.
    if not arguments.home and arguments.data:
        calendar = Calendar.of_days(provider.calendar(arguments.data).date)
    day = arguments.day
    while day <= last_day:
        close = datetime.combine(day, BARS_FINAL)
        calendar.evening_of(close, day)
        if code := _evening(arguments, calendar, day, partial(datetime.combine, day, BARS_FINAL), close):
            return code
        day = calendar.step(day, 1)
    return 0


def _evening(
    arguments: argparse.Namespace, calendar: Calendar, day: date, clock: Callable[[], datetime], deadline: datetime
) -> int:
    home = arguments.home
    # One bundle's fault must not cost the others their trading day.
    codes = []
    specs = []
    for bundle in arguments.bundles or sorted(path for path in home.glob("bundles/[!.]*") if path.is_dir()):
        try:
            specs += bundles.table_specs(bundle)
        except BadInput as failure:
            codes.append(report(failure))
    earlier = [calendar.step(day, -1)]
    while len(earlier) < max((spec.lead_days for spec in specs), default=0):
        earlier.insert(0, calendar.step(earlier[0], -1))
    job = NightlyJob(
        day=pd.Timestamp(day),
        earlier=list(map(pd.Timestamp, earlier)),
        specs=specs,
        store=TableStore(arguments.tables or home / "tables"),
        updates=arguments.update,
        data=arguments.data or (_home.history(home) if home else None),
        inputs=arguments.inputs,
        supplied=supplied.parse(arguments.table, specs),
        seconds=arguments.timeout,
        now=clock,
    )
    table_ids = []
    for spec in {spec.id: spec for spec in specs}.values():
        try:
            _require_source(spec, job)
            table_ids.append(spec.id)
        except BadInput as failure:
            codes.append(report(failure))
    codes += _retry(job, table_ids, deadline)
    if not codes:
        say(f"{day} is done, with {len(table_ids)} table{'' if len(table_ids) == 1 else 's'}")
    return min(codes, default=0)


def _require_source(spec: TableSpec, job: NightlyJob) -> None:
    if not job.missing_days(spec.id):
        return
    if spec.model and not job.data:
        raise BadInput(spec, "its model needs a Qlib data folder; give --data, or set the home's history")
    if spec.is_supplied:
        supplied.SuppliedTables(job.supplied, job.specs).candidates(spec)
    elif not job.inputs and not job.data:
        raise BadInput(spec, "its code needs data; give --inputs or --data, or set the home's history")


def _retry(job: NightlyJob, table_ids: list[str], deadline: datetime) -> list[int]:
    """Returns the exit codes of what failed. Even a file that cannot be read may only be half downloaded."""
    codes = []
    while True:
        waiting: list[Failure] = []
        for table_id, failure in attempt.run(job, table_ids).items():
            if isinstance(failure, CheckFailed):
                codes.append(report(failure))
                table_ids = [other for other in table_ids if other != table_id]
            else:
                waiting.append(failure)
        left = (deadline - job.now()).total_seconds()
        if not waiting or left <= 0:
            return codes + [report(failure) for failure in waiting]
        for failure in waiting:
            warn(str(failure))
        say(f"{now():%H:%M} China time: not ready; trying again until {deadline:%Y-%m-%d %H:%M}")
        time.sleep(min(RETRY_SECONDS, left))
