"""Answering plans and halting in real Chromium, against `qlive demo`."""

import os
import re
import subprocess
import time
from contextlib import contextmanager

import pytest
import trustme
import yaml
from support import listed, qlive, require_modules, run_demo

require_modules("playwright")

from playwright.sync_api import expect  # noqa: E402

PLAN = "demo-20260106"
PAGES = ["/", "/orders", "/positions", "/risk", "/instances", "/gap?step=fees", "/bundles", "/research", "/audit"]


@contextmanager
def running(home, command, marker):
    """Gives the address that follows `marker` in what it prints."""
    qlive("--version").succeeded()
    log = home.with_suffix(".log")
    with log.open("w") as output:
        line = [os.environ["QLIVE_BINARY"], *command.split(), "--home", home]
        process = subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        while not (found := re.search(marker + r"([^\s;]+)[\s;]", log.read_text())):
            assert process.poll() is None, log.read_text()
            time.sleep(0.05)
        yield found[1]
    finally:
        process.kill()
        process.wait()


def sign_in(visit, link, home, name, role):
    token = qlive("users", "add", name, "--role", role, "--home", home).text.split()[0]
    page = visit(link.split("/sign-in")[0])
    page.get_by_label("Your token").fill(token)
    page.keyboard.press("Enter")
    expect(page.locator("footer")).to_contain_text(name)
    return page


def change(page, number):
    row = page.locator(f"#line-{PLAN}-{number}")
    # The page ignores a click on a plan that has only just appeared.
    page.wait_for_timeout(700)
    row.locator("summary").focus()
    page.keyboard.press("Enter")
    return row


def test_a_trader_answers_a_plan_sees_it_fill_and_halts_and_a_viewer_can_do_none_of_that(visit, tmp_path):
    home = tmp_path / "home"
    with running(home, "demo", "Console: ") as link:
        page, viewer = (sign_in(visit, link, home, role, role) for role in ("trader", "viewer"))
        plan = page.locator(f"#plan-{PLAN}")
        expect(plan).to_contain_text("Waiting for approval")
        lines = listed(home, "plans", PLAN)[0]["lines"]
        for line in lines:
            row = page.locator(f"#line-{PLAN}-{line['line']}")
            for part in (line["instrument"], "模拟", f"{line['quantity']:,}", "rank"):
                expect(row).to_contain_text(part, ignore_case=True)
        expect(page.locator("#top")).to_contain_text("Paper only")

        expect(viewer.locator(f"#plan-{PLAN}")).to_contain_text("Waiting for approval")
        expect(viewer.locator("main form")).to_have_count(0)
        expect(viewer.locator("#halt")).to_be_disabled()
        viewer.evaluate("() => { const halt = document.querySelector('#halt'); halt.disabled = false; halt.click() }")
        expect(viewer.locator("#toast")).to_contain_text("needs the role trader")

        row = change(page, 1)
        row.get_by_label("Why").fill("thin book")
        row.get_by_label("At most this many shares").fill("300")
        page.keyboard.press("Enter")
        expect(row.locator("s")).to_have_text(f"{lines[0]['quantity']:,}")
        row = change(page, 2)
        row.get_by_role("button", name="Reject").click()
        expect(row).to_contain_text("rejected", ignore_case=True)
        assert not listed(home, "orders")
        plan.get_by_role("button", name="Approve 7 on paper").click()

        for watcher in (page, viewer):
            expect(watcher.locator("#fills tbody tr")).to_have_count(7)
        filled = {fill["instrument"]: fill["quantity"] for fill in listed(home, "fills")}
        assert filled[lines[0]["instrument"]] == 300
        assert filled.keys() == {line["instrument"] for line in lines} - {lines[1]["instrument"]}

        page.get_by_role("link", name="Positions").click()
        page.get_by_role("button", name="Halt everything").click()
        expect(viewer.locator("#switches")).to_contain_text("trader")
        expect(viewer.get_by_role("button", name="Resume")).to_have_count(0)
        assert [(it["scope"], it["who"]) for it in listed(home, "status")[-1]["halts"]] == [("everything", "trader")]
        page.get_by_role("button", name="Resume").click()
        expect(viewer.locator("#switches")).to_be_empty()
        assert not listed(home, "status")[-1]["halts"]
        page.get_by_role("link", name="Audit").click()
        expect(page.locator("#trail")).to_contain_text("thin book")
    expect(page.locator("#offline")).to_be_visible()


def switches(home):
    return [(halt["scope"], halt["strength"]) for halt in listed(home, "status")[-1]["halts"]]


def middle(control):
    control.scroll_into_view_if_needed()
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_the_risk_form_keeps_its_scope_and_flatten_names_it(visit, tmp_path):
    home = tmp_path / "home"
    with running(home, "demo", "Console: ") as link:
        page, questions = visit(link), []
        page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.accept()))
        page.get_by_role("link", name="Risk").click()
        expect(page.get_by_label("Scope")).to_have_value("")
        page.get_by_label("Scope").select_option("instance demo")
        page.get_by_role("button", name="Reduce only").click()
        expect(page.locator("#toast")).to_contain_text("Reduce only: instance demo")
        expect(page.locator(".switch")).to_have_count(1)
        page.get_by_role("button", name="Flatten").click()
        expect(page.locator(".switch")).to_have_count(2)
        assert questions == ["Sell at the market all holdings of instance demo (Paper)?"]
        assert switches(home) == [("instance demo", "reduce_only"), ("instance demo", "flatten")]


def test_approving_all_waits_for_a_limit_that_is_typed_in_a_closed_panel(visit, tmp_path):
    home = tmp_path / "home"
    with running(home, "demo", "Console: ") as link:
        page = visit(link)
        expect(page.locator(f"#plan-{PLAN}")).to_contain_text("Waiting for approval")
        limit = change(page, 1).get_by_label("At most this many shares")
        limit.fill("300")
        page.keyboard.press("Escape")
        page.get_by_role("button", name="Approve 8 on paper").click()
        expect(page.locator("#toast")).to_contain_text("Shrink first")
        expect(limit).to_be_focused()
        assert not listed(home, "orders") and listed(home, "status")[0]["plans_waiting"] == 1


@pytest.mark.parametrize("width", [360, 1280])
def test_the_second_tap_of_a_double_tap_acts_on_nothing_else(visit, tmp_path, width):
    home = tmp_path / "home"
    with running(home, "demo", "Console: ") as link:
        page = visit(link, viewport={"width": width, "height": 740})
        expect(page.locator(f"#plan-{PLAN}")).to_be_visible()
        for instrument in ("SH600000", "SH600001"):
            qlive("halt", "--instrument", instrument, "--home", home).succeeded()
        page.get_by_role("link", name="Instances").click()
        expect(page.locator(".switch")).to_have_count(2)
        expect(page.locator(".pending")).to_have_count(0)
        # The page's clock stands still, so that the second tap is as quick on any machine.
        page.evaluate("() => { performance.now = () => 1e6 }")
        place = middle(page.get_by_role("button", name="Resume").first)
        page.mouse.click(*place)
        expect(page.locator(".switch")).to_have_count(1)
        page.mouse.click(*place)
        expect(page.locator("#toast")).to_contain_text("that tap did nothing")
        assert switches(home) == [("instrument SH600001", "halt")]

        page.evaluate("() => { performance.now = () => 2e6 }")
        page.mouse.click(*place)
        expect(page.locator(".switch")).to_have_count(0)

        page.evaluate("() => { performance.now = () => 3e6 }")
        lower = page.locator("#stage-demo-advice")
        left = lower.bounding_box()["x"]
        place = middle(lower)
        page.mouse.click(*place)
        expect(lower).to_be_disabled()
        page.mouse.click(*place)
        assert lower.bounding_box()["x"] == left and listed(home, "status")[0]["stage"] == "advice"


@pytest.mark.parametrize(("locale", "halt"), [("en-GB", "Halt everything"), ("zh-CN", "全部停止")])
def test_every_page_fits_a_phone_and_has_the_kill_switch(visit, tmp_path, locale, halt):
    home = run_demo(tmp_path / "home", 3)
    with running(home, "demo --stage approve", "Console: ") as link:
        page = visit(link, locale=locale, viewport={"width": 360, "height": 740})
        for path in [*PAGES, f"/orders/{listed(home, 'orders')[0]['order_id']}"]:
            assert page.goto(link.split("/sign-in")[0] + path).ok
            if "gap" in path:
                expect(page.locator("#ladder tbody tr")).to_have_count(10)
                expect(page.locator("#behind")).to_contain_text("E1N1")
            page.keyboard.press("End")
            expect(page.get_by_role("button", name=halt)).to_be_in_viewport()
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, path


def test_with_tls_a_browser_signs_in_and_its_cookie_stays_secure(visit, tmp_path):
    home, issued = tmp_path / "home", trustme.CA().issue_cert("127.0.0.1")
    qlive("demo", "--home", home, "--headless", "--days", 1).succeeded()
    issued.cert_chain_pems[0].write_to_path(home / "console.pem")
    issued.private_key_pem.write_to_path(home / "console.key")
    settings = yaml.safe_load((home / "qlive.yaml").read_text())
    settings["console"]["tls"] = {"certificate_file": "console.pem", "key_file": "console.key"}
    (home / "qlive.yaml").write_text(yaml.safe_dump(settings))
    with running(home, "demo", "Console: ") as link:
        page = visit(link, ignore_https_errors=True)
        expect(page.locator("h1")).to_have_text("Today")
        assert link.startswith("https://") and [cookie["secure"] for cookie in page.context.cookies()] == [True]
