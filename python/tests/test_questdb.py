"""The copy in a real QuestDB, which is killed while the daemon trades."""

import json
import os
import socket
import subprocess
import time
import urllib.parse
import urllib.request

import pytest
from support import edit, lacking, listed, qlive, run_demo


def until(found, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := found()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


class QuestDb:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.folder, self.process = folder, None
        folder.mkdir()

    def start(self):
        off = ("TELEMETRY", "PG", "HTTP_MIN", "LINE_TCP", "LINE_UDP")
        settings = {f"QDB_{name}_ENABLED": "false" for name in off} | {"QDB_HTTP_NET_BIND_TO": self.address}
        module = ["-p", os.environ["QLIVE_QUESTDB_JAR"], "-m", "io.questdb/io.questdb.ServerMain"]
        line = ["java", "-Xmx1g", "--add-exports", "java.base/jdk.internal.math=io.questdb", *module, "-d", self.folder]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(line, env=os.environ | settings, stdout=log, stderr=log)
        until(lambda: self.process.poll() is not None or self.rows("SELECT 1"))
        assert self.process.poll() is None, (self.folder / "log").read_text()[-3000:]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def rows(self, query):
        url = f"http://{self.address}/exec?{urllib.parse.urlencode({'query': query})}"
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as answer:
                return json.load(answer).get("dataset")
        except OSError:
            return None

    def settled(self, query):
        until(lambda: self.rows("SELECT count() FROM wal_tables() WHERE writerTxn < sequencerTxn") == [[0]])
        return self.rows(query)


@pytest.fixture
def questdb(tmp_path):
    if not os.environ.get("QLIVE_QUESTDB_JAR"):
        lacking("QuestDB (set QLIVE_QUESTDB_JAR)")
    server = QuestDb(tmp_path / "questdb")
    server.start()
    yield server
    server.kill()


def test_killed_mid_run_it_ends_with_each_fill_once_and_trading_is_the_same(questdb, tmp_path):
    home, days = run_demo(tmp_path / "home", 1), 8
    edit(home / "qlive.yaml", "questdb: null", f"questdb: {{url: 'http://{questdb.address}', quotes: true}}")
    with (tmp_path / "demo.log").open("w") as log:
        line = [os.environ["QLIVE_BINARY"], "demo", "--home", home, "--days", "200"]
        demo = subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    query = "SELECT order_id, quantity, price, fees, simulated FROM qlive_fills ORDER BY fact"

    def journalled():
        return [
            [it["order_id"], it["quantity"], float(it["price"]), float(it["fees"]), True]
            for it in listed(home, "fills")
        ]

    try:
        copied = len(until(lambda: questdb.rows(query)))
        questdb.kill()
        until(lambda: len(journalled()) > copied + 4 and "QuestDB" in str(listed(home, "status")[-1]["warnings"]))
        questdb.start()
        until(lambda: listed(home, "status")[-1]["days_closed"] > days)
        qlive("halt", "--home", home).succeeded()
        until(lambda: not listed(home, "status")[0]["open_orders"] and questdb.settled(query) == journalled())
        assert not listed(home, "status")[-1]["warnings"]
    finally:
        demo.kill()
        demo.wait()
    undisturbed = listed(run_demo(tmp_path / "alone", days), "fills")
    trades = [
        [it[name] for name in ("date", "time", "instrument", "quantity", "price")]
        for it in undisturbed + listed(home, "fills")
    ]
    assert trades[: len(undisturbed)] == trades[len(undisturbed) :][: len(undisturbed)]

    def counts():
        tables = ("fills", "slippage", "order_events", "equity", "risk_events", "quotes")
        return {table: questdb.settled(f"SELECT count() FROM qlive_{table}")[0][0] for table in tables}

    qlive("questdb", "sync", "--home", home).succeeded()
    before = counts()
    assert all(before.values()) and before["equity"] == len(listed(home, "equity"))
    questdb.rows("DROP TABLE qlive_fills")
    for command in ("sync", "rebuild"):
        qlive("questdb", command, "--home", home).succeeded()
        assert counts() == before and questdb.settled(query) == journalled()
    assert questdb.rows("SELECT count() FROM qlive_latencies WHERE name = 'durable'")[0][0]
