"""Holds the fakes, and the names that the gateway reads, to the real xtquant package. Its source is parsed, not run."""

import ast
import importlib.util
import re
import time
from pathlib import Path

import fake_broker
from fake_market import Market
from rig import HERE

REAL = Path(importlib.util.find_spec("xtquant").origin).parent
SDK = HERE.parents[1] / "qlive/_gateway/sdk"
OURS = "".join(path.read_text(encoding="utf-8") for path in SDK.glob("*.py"))


def read(path):
    return path.read_text(encoding="utf-8")


def definitions(path, kind):
    return {node.name: node for node in ast.parse(read(path)).body if isinstance(node, kind)}


def fields(class_name):
    return set(re.findall(r"self\.(\w+) =", ast.unparse(definitions(REAL / "xttype.py", ast.ClassDef)[class_name])))


def test_the_fake_xtdata_has_the_real_signatures_of_all_that_the_gateway_calls():
    real, fake = (definitions(path, ast.FunctionDef) for path in (REAL / "xtdata.py", HERE / "fake_sdk/fake_xtdata.py"))
    assert set(re.findall(r"xtdata\.(\w+)\(", OURS)) == fake.keys()
    assert {name: ast.unparse(fake[name].args) for name in fake} == {
        name: ast.unparse(real[name].args) for name in fake
    }
    assert "enable_hello = True" in read(REAL / "xtdata.py")


def test_the_fake_brokers_constants_are_the_real_ones():
    real = {name: int(value) for name, value in re.findall(r"(?m)^(\w+) *= *(-?\d+)", read(REAL / "xtconstant.py"))}
    names = {
        "BUY": "STOCK_BUY",
        "SELL": "STOCK_SELL",
        "UNREPORTED": "ORDER_UNREPORTED",
        "WAITING": "ORDER_WAIT_REPORTING",
        "REPORTED": "ORDER_REPORTED",
        "CANCEL_PENDING": "ORDER_REPORTED_CANCEL",
        "PART_CANCEL_PENDING": "ORDER_PARTSUCC_CANCEL",
        "PART_CANCELLED": "ORDER_PART_CANCEL",
        "CANCELLED": "ORDER_CANCELED",
        "PART_FILLED": "ORDER_PART_SUCC",
        "FILLED": "ORDER_SUCCEEDED",
        "JUNK": "ORDER_JUNK",
        "UNKNOWN": "ORDER_UNKNOWN",
    }
    assert {name: value for name, value in vars(fake_broker).items() if type(value) is int} == {
        name: real[real_name] for name, real_name in names.items()
    }
    assert fake_broker.OURS["account_type"] == real["SECURITY_ACCOUNT"]
    assert set(re.findall(r"xtconstant\.(\w+)", OURS)) - real.keys() == {"MARKET_STR_TO_ENUM_MAPPING"}


def test_the_trading_fields_are_the_real_ones():
    broker = fake_broker.Broker(time, 10_000)
    broker.fill(broker.place("600000.SH", fake_broker.BUY, 100, 10), 100, 10)
    classes = {"Asset": "XtAsset", "Positions": "XtPosition", "Orders": "XtOrder", "Trades": "XtTrade"}
    for table, (row,) in broker.view().items():
        assert row.keys() <= fields(classes[table])
    known = set().union(*map(fields, [*classes.values(), "XtOrderError", "XtCancelError", "XtAccountStatus"]))
    used = set(re.findall(r'(?:text|number|getattr)\((?:item|position|asset), "(\w+)"', OURS))
    assert len(used) > 20 and used <= known
    callbacks = definitions(REAL / "xttrader.py", ast.ClassDef)["XtQuantTraderCallback"]
    assert set(re.findall(r"def (on_\w+)", OURS)) < {node.name for node in callbacks.body if hasattr(node, "name")}


def test_the_market_data_fields_are_the_real_ones():
    market = Market(time)
    market.list("600000.SH")
    market.add_bar("600000.SH", "2026-06-16")
    market.dividends["600000.SH"] = {"20260616": {}}
    dividend = market.get_divid_factors(None, "600000.SH", "2026", "2027")["20260616"]
    documented = set(re.findall(r"(?m)^'(\w+)'", read(REAL / "doc/xtdata.md")))
    assert {*market.tick(), *market.bars["600000.SH"]["20260616"], *dividend} <= documented
    detail = ast.unparse(definitions(REAL / "xtdata.py", ast.FunctionDef)["get_instrument_detail"])
    assert all(f"'{name}'" in detail for name in market.details["600000.SH"])
