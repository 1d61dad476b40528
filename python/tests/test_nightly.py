"""Runs evenings for bundles that were really exported and imported. The clock is the test's."""

import shutil
import subprocess
import sys
from datetime import date, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support import REPOSITORY, Outcome, edit, imported, qlive, read_json, require_modules
from test_export_workspace import LIBRARY, RATIO

from qlive._export import cli as export_cli
from qlive._nightly import cli
from qlive._nightly.calendar import Calendar

# A Friday, and the last day of the sample's research.
RESEARCH_END = "2024-08-02"
DAY = "2024-08-05"


def make_bundle(folder, source, *flags):
    require_modules("lightgbm", "tables")
    assert export_cli.main([str(source), "--out", str(folder / "export"), *map(str, flags)]) == 0
    return imported(folder / "export")


@pytest.fixture(scope="module")
def momentum(rd_agent, tmp_path_factory):
    return make_bundle(tmp_path_factory.mktemp("momentum"), rd_agent / "workspace", "--expression", RATIO)


@pytest.fixture
def prices(rd_agent):
    """The research's bars and one more day."""
    bars = pd.read_csv(rd_agent / "workspace/derived_bars.csv", parse_dates=["datetime"], index_col=[0, 1])
    newest = bars.loc[RESEARCH_END] * np.linspace(0.95, 1.05, 30)[:, None]
    return pd.concat([bars, pd.concat({pd.Timestamp(DAY): newest}, names=["datetime"])]).astype("float32")


@pytest.fixture
def night(tmp_path, monkeypatch, capfd):
    state = SimpleNamespace(now=datetime.fromisoformat(f"{DAY}T18:30:00+08:00"), on_sleep=lambda: None)
    state.tables, state.inputs = tmp_path / "tables", tmp_path / "inputs"
    state.inputs.mkdir()

    def sleep(seconds):
        state.now += timedelta(seconds=seconds)
        state.on_sleep()

    def run(*arguments):
        code = cli.main(["--tables", str(state.tables), *map(str, arguments)])
        return Outcome(code, "".join(capfd.readouterr()))

    def once(bundle, frame):
        state.supply(frame)
        return run(bundle, "--inputs", state.inputs, "--once")

    monkeypatch.setattr(cli, "now", lambda: state.now)
    monkeypatch.setattr(cli, "time", SimpleNamespace(sleep=sleep))
    state.run, state.once = run, once
    state.supply = lambda frame: frame.to_hdf(state.inputs / "daily_pv.h5", key="data", mode="w")
    state.written = lambda: sorted(state.tables.glob("*/*"))
    return state


def read_written(path):
    return pd.read_csv(path, index_col="instrument", float_precision="round_trip")


def test_an_evenings_table_scores_as_the_same_factors_expression_does(momentum, prices, night, rd_agent, tmp_path):
    night.once(momentum, prices).succeeded()
    next_day = pd.concat({pd.Timestamp("2024-08-06"): prices.loc[DAY]}, names=["datetime"])
    pd.concat([prices, next_day]).to_parquet(tmp_path / "bars.parquet")
    qlive("data", "import", tmp_path / "bars.parquet", "--out", tmp_path / "data").succeeded()
    flags = ["--expression", RATIO, "--expression", "Momentum_10D=$close/Ref($close,10)-1"]
    scores = []
    for bundle in (momentum, make_bundle(tmp_path, rd_agent / "workspace", *flags)):
        period = ["--start", DAY, "--end", "2024-08-06", "--tables", night.tables, "--out", tmp_path / "out"]
        qlive("replay", bundle, "--data", tmp_path / "data", "--rules", "research", *period).succeeded()
        scores.append(pd.read_csv(tmp_path / "out/scores.csv").query("date == @DAY"))
    assert len(scores[0]) == 30 and scores[0].equals(scores[1])


def test_an_evening_writes_the_days_exact_values_once(momentum, prices, night):
    prices.loc[(DAY, "000002.SZ")] = np.nan
    night.once(momentum, prices).succeeded("29 values")
    [path] = night.written()
    assert [path.parent.name] == list(read_json(momentum / "tables.json")["tables"]) and path.name == f"{DAY}.csv"
    close = prices["close"].astype("float64").xs("000001.SZ", level="instrument")
    lines = path.read_text().splitlines()
    assert lines[0] == "instrument,value,available_at" and f"SZ000002,,{DAY}T18:30:00+08:00" in lines
    assert read_written(path)["value"]["SZ000001"] == close.iloc[-1] / close.iloc[-11] - 1
    night.now += timedelta(hours=1)
    night.once(momentum, prices * 2).succeeded()
    assert path.read_text().splitlines() == lines


def test_data_that_is_late_partial_or_repeated_gives_no_table(momentum, prices, night):
    night.once(momentum, prices.loc[:RESEARCH_END]).ended(3, f"no values for {DAY} (its last are of {RESEARCH_END})")
    night.once(momentum, prices.iloc[:-12]).ended(3, f"18 instruments on {DAY}")
    night.once(momentum, prices.assign(close=prices["close"].iloc[:-30])).ended(3, "column close")
    prices.loc[DAY] = prices.loc[RESEARCH_END].to_numpy()
    night.once(momentum, prices).ended(3, "only repeat")
    assert not night.written()


def test_it_tries_again_until_the_data_comes(momentum, prices, night):
    night.on_sleep = lambda: night.now.hour == 19 and night.supply(prices)
    night.run(momentum, "--inputs", night.inputs).succeeded("trying again until 2024-08-06 09:15")
    assert set(read_written(night.written()[0])["available_at"]) == {f"{DAY}T19:00:00+08:00"}


@pytest.mark.parametrize(
    ("start", "day", "end"),
    [
        ("2026-09-30T07:04:00+00:00", "2026-09-29", "2026-09-30T07:04:00+00:00"),
        ("2026-09-30T07:05:00+00:00", "2026-09-30", "2026-10-08T09:15:00+08:00"),
        ("2026-12-31T18:00:00+08:00", "2026-12-31", "2027-01-04T09:15:00+08:00"),
        ("2027-02-09T18:00:00+08:00", "2027-02-04", "2027-02-15T09:15:00+08:00"),
        ("2026-10-11T23:00:00+08:00", "2026-10-09", "2026-10-12T09:15:00+08:00"),
    ],
)
def test_the_day_and_the_deadline_follow_the_homes_calendar(momentum, night, tmp_path, monkeypatch, start, day, end):
    qlive("init", "--home", tmp_path / "home").succeeded()
    shutil.copytree(momentum, tmp_path / "home/bundles/one")
    monkeypatch.setattr(cli, "RETRY_SECONDS", 86_400)
    night.now = datetime.fromisoformat(start)
    update = f'"{sys.executable}" -c "import os; exit(os.environ[\'QLIVE_DAY\'])"'
    night.run("--home", tmp_path / "home", "--inputs", night.inputs, "--update", update).ended(3, f"code 1\n{day}")
    assert night.now == datetime.fromisoformat(end)


def test_a_released_homes_calendar_is_continued_as_the_daemon_continues_it(tmp_path):
    released = REPOSITORY / "tests/released/0.1.0/home/calendar.yaml"
    calendar, provisional = Calendar.read(released), Calendar.read(REPOSITORY / "policies/calendar_provisional.yaml")
    assert calendar.last_day == provisional.last_day
    assert {day for day in calendar.closed if day.year > 2026} == provisional.closed

    own = tmp_path / "calendar.yaml"
    own.write_text("{last_day: 2027-02-05, closed: [2027-02-04]}")
    assert [Calendar.read(own).step(date(2027, 2, day), 1).day for day in (3, 5)] == [5, 15]
    own.write_text("{last_day: 2026-06-30, closed: []}")
    assert Calendar.read(own).last_day == date(2026, 6, 30)


def test_a_day_that_has_not_closed_is_refused(momentum, night):
    night.run(momentum, "--day", "2024-08-06").ended(2, "not final")
    night.run(momentum, "--day", "2024-08-04").ended(2, "not a trading day")
    night.run(momentum).ended(2, "--inputs or --data")


def test_values_that_the_research_never_had_are_refused(momentum, prices, night):
    night.once(momentum, prices.assign(close=prices["close"] + 1)).ended(1, "no longer gives", "the research had")
    assert not night.written()
    # A dividend rescales forward-adjusted history, which leaves a ratio as it was.
    night.once(momentum, prices * np.float32(0.973)).succeeded("wrote")


def test_edited_code_is_not_run_and_costs_other_bundles_nothing(momentum, prices, night, tmp_path):
    edited = shutil.copytree(momentum, tmp_path / "edited")
    [code] = edited.glob("code/*.py")
    code.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    night.supply(prices)
    night.run(edited, momentum, "--inputs", night.inputs).ended(2, code.name, "hash differs", "wrote")
    assert not (tmp_path / "ran").exists()


def test_a_library_that_has_changed_or_looks_ahead_gives_no_table(workspace, prices, night, tmp_path, monkeypatch):
    (tmp_path / "rd_factors_lib").mkdir()
    library = tmp_path / "rd_factors_lib/generated.py"
    # Only a history that is longer than the research's shows this one's fault.
    library.write_text(LIBRARY.replace("shift(10) - 1", f"shift(10) - 1 + (len(df) > {len(prices) - 30}) * 1e-5"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    bundle = make_bundle(tmp_path, workspace, "--expression", RATIO)
    night.once(bundle, prices).ended(1, "looks ahead")
    library.write_text(LIBRARY)
    night.once(bundle, prices).ended(3, "edited since the export")
    edit(library, "20261225", "20270101")
    night.once(bundle, prices).ended(3, "install version 20261225")
    assert not night.written()


def test_two_at_once_update_and_write_only_once(momentum, prices, night, tmp_path):
    prices.to_hdf(tmp_path / "new.h5", key="data")
    (tmp_path / "update.py").write_text(
        "import shutil; shutil.copy('new.h5', 'inputs/daily_pv.h5'); print('ran', file=open('log', 'a'))"
    )
    program = [sys.executable, "-c", "from qlive._nightly.cli import main; exit(main())", momentum, "--day", DAY]
    flags = ["--tables", "tables", "--inputs", "inputs", "--update", f'"{sys.executable}" update.py']
    both = [subprocess.Popen([*program, *flags], cwd=tmp_path) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    assert (tmp_path / "log").read_text() == "ran\n" and len(night.written()) == 1


def test_a_sequence_model_gets_its_earlier_days_from_a_qlib_folder(runs, market, night, tmp_path):
    bundle = make_bundle(tmp_path, runs / "general", "--expression", "Busy=$volume/Mean($volume,5)")
    night.now = datetime.fromisoformat("2026-09-02T17:00:00+08:00")
    night.run(bundle, "--data", market).succeeded()
    days = ["2026-08-26", "2026-08-27", "2026-08-28", "2026-08-31", "2026-09-01", "2026-09-02"]
    assert [path.stem for path in night.written()] == days
    research = pd.read_parquet(runs / "general/combined_factors_df.parquet")["feature"]["Momentum"].loc[days[-1]]
    assert read_written(night.written()[-1])["value"][research.index].tolist() == research.tolist()


def test_a_static_factor_comes_from_the_users_file(runs, night, tmp_path):
    bundle, mine = make_bundle(tmp_path, runs / "static"), pd.read_parquet(runs / "static/mine.parquet")
    night.now = datetime.fromisoformat("2026-09-01T17:00:00+08:00")
    night.run(bundle).ended(2, "--table Mood=FILE")
    night.run(bundle, "--table", "Mod=x.csv").ended(2, "no bundle takes such a table")
    (mine * 100).to_parquet(tmp_path / "percent.parquet")
    night.run(bundle, "--table", tmp_path / "percent.parquet").ended(1, "no longer gives")
    night.run(bundle, "--table", runs / "static/mine.parquet").succeeded("wrote")
    assert read_written(night.written()[0])["value"]["SH609900"] == mine.loc[("2026-09-01", "SH609900")].item()


def test_scores_are_never_yesterdays_nor_all_missing(runs, night, tmp_path):
    bundle = make_bundle(tmp_path, runs / "opaque", "--score-table", "--static", "score")
    file = tmp_path / "scores.csv"

    def evening(day, written_as, scores):
        night.now = datetime.fromisoformat(f"{day}T17:00:00+08:00")
        rows = [f"{written_as},60990{number}.SH,{score}" for number, score in enumerate(scores)]
        file.write_text("\n".join(["date,instrument,prediction", *rows]))
        return night.run(bundle, "--table", f"score={file}", "--once")

    evening("2026-09-01", "2026-09-01", [0.1, 0.2]).succeeded()
    evening("2026-09-02", "2026-09-01", [0.1, 0.2]).ended(3, "no values for 2026-09-02")
    evening("2026-09-02", "2026-09-02", [0.1, 0.2]).ended(3, "only repeat")
    evening("2026-09-02", "2026-09-02", ["", "nan"]).ended(3, "no values")
    evening("2026-09-02", "2026-09-02", [0.3, 0.2]).succeeded()
    assert [path.stem for path in night.written()] == ["2026-09-01", "2026-09-02"]
