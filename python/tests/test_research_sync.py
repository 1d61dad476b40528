"""`qlive research sync`, against the recorded Results API and registry."""

import sqlite3
from contextlib import closing
from urllib.parse import parse_qs, urlsplit

import pytest
from support import listed, qlive, read_json

TASK = "2026-01-06_06-00-53-000001"


@pytest.fixture
def home(tmp_path):
    qlive("init", "--home", tmp_path / "home").succeeded()
    return tmp_path / "home"


def write_registry(path, tables):
    with closing(sqlite3.connect(path)) as database, database:
        for table, rows in tables.items():
            database.execute(f"CREATE TABLE {table} ({', '.join(rows[0])})")
            marks = ", ".join("?" * len(rows[0]))
            database.executemany(f"INSERT INTO {table} VALUES ({marks})", [list(row.values()) for row in rows])
    return path


def test_both_sources_give_one_result_which_is_new_once(home, api, rd_agent, tmp_path):
    registry = write_registry(tmp_path / "registry.sqlite", read_json(rd_agent / "registry_rows.json"))
    stored = registry.read_bytes()
    [found] = listed(home, "research", "sync", "--registry", registry)
    assert found["export_command"].endswith("30dbf52cb68b492fa97e24bb8d8d94dc") and registry.read_bytes() == stored
    api.replay(rd_agent / "api")
    assert listed(home, "research", "sync", "--url", api.url) == []
    [merged] = listed(home, "research", "list")
    for row in (found, merged):
        assert (row["task"], row["loop"], row["kind"]) == (TASK, 0, "factor")
        figures = [row[name] for name in ("ic", "annual_return", "max_drawdown")]
        assert figures == pytest.approx([0.46033, 0.01847, 0.03308], abs=1e-5)
        assert [(it["factor"], "frac" in it["formula"]) for it in row["factors"]] == [
            ("Momentum_10D", True),
            ("Volume_Ratio_5D", True),
        ]
    assert merged["export_command"] == f"qlive-export --out export --api {api.url} {TASK}" and not merged["new"]

    api.answers["GET", f"/tasks/{TASK}/loops"][1]["loops"] += [{"loop_id": 10, "valid_score": 0.1}, {"loop_id": 11}]
    assert [row["loop"] for row in listed(home, "research", "sync", "--url", api.url)] == [10]
    assert not api.posts()


def test_every_page_is_read_and_a_task_id_stays_one_word(home, api):
    names = [f"task{number:03}" for number in range(450)] + ["../ops/x y?;$(z)"]

    def page(path):
        limit, offset = (int(parse_qs(urlsplit(path).query)[name][0]) for name in ("limit", "offset"))
        return 200, {"ok": True, "items": [{"task_id": name, "has_sota": True} for name in names[offset:][:limit]]}

    api.answers["GET", "/tasks"] = page
    for name in [*names[:-1], "..%2Fops%2Fx%20y%3F%3B%24%28z%29"]:
        api.answers["GET", f"/tasks/{name}/loops"] = (
            200,
            {"loops": [{"loop_id": 0, "valid_score": 0.1, "is_sota": True}]},
        )
        api.answers["GET", f"/tasks/{name}/v2_alignment_preview"] = (200, {"is_aligned": True})
    rows = listed(home, "research", "sync", "--url", api.url)
    assert sorted(row["task"] for row in rows) == sorted(names) and rows[-1]["export_command"].endswith(
        f"'{names[-1]}'"
    )


@pytest.mark.parametrize(
    ("status", "body", "said"),
    [
        (404, "error_task_unknown.json", "task log dir not found"),
        (422, "error_validation.json", "query.limit: Input should be greater"),
        (200, "error_ok_false.json", "session_root_not_found"),
        (500, {"detail": {"steps": [{"name": "导出", "ok": False}]}}, "导出"),
    ],
)
def test_each_shape_of_error_is_named_and_loses_nothing(home, api, rd_agent, status, body, said):
    api.replay(rd_agent / "api")
    known, error = (
        listed(home, "research", "sync", "--url", api.url),
        (status, body if status == 500 else read_json(rd_agent / "api" / body)),
    )
    for route, code in [(f"/tasks/{TASK}/loops", 0), ("/tasks", 3)]:
        api.answers["GET", route] = error
        qlive("research", "sync", "--home", home, "--url", api.url).ended(code, route, said)
        assert listed(home, "research", "list") == [row | {"new": False} for row in known]
    qlive("research", "sync", "--home", home, "--registry", home / "qlive.yaml").ended(2, "not a readable registry")
