"""A daemon on the host's clock, with a gateway that is connected and sends no quote."""

# ruff: noqa: RUF001

from datetime import datetime, timedelta, timezone

import fake_clock
import pytest
from support import require_modules

require_modules("playwright")


pytestmark = pytest.mark.slow

CHINA = timezone(timedelta(hours=8))
# The clock runs as fast as it can without seeming to jump.
FAST = 45


class HostClock:
    def __init__(self, desk, library):
        (desk.folder / "clock").write_bytes(bytes(fake_clock.SIZE))
        self.clock = fake_clock.Clock(desk.folder / "clock")
        desk.environment |= {"LD_PRELOAD": str(library), "FAKE_CLOCK": str(self.clock.path)}

    def set(self, text, rate=1.0):
        self.clock.set(datetime.fromisoformat(text).replace(tzinfo=CHINA).timestamp(), rate)


@pytest.fixture
def clock(desk, clock_library):
    return HostClock(desk, clock_library)


@pytest.fixture
def silent_gateway(desk):
    with desk.silent_gateway(is_simulated=False):
        yield


@pytest.mark.usefixtures("silent_gateway")
def test_a_stale_feed_demotes_with_alerts_and_the_plan_expires_with_a_word(desk, clock, api, open_screen):
    def alerts(kind):
        return [alert["text"] for _, body in api.posts() for alert in body["alerts"] if alert["kind"] == kind]

    api.answers["POST", "/hook"] = (200, {})
    clock.set("2026-01-06 08:00:00")
    desk.create(is_simulated=False, alerts=[{"url": f"{api.url}/hook", "format": "json", "language": "zh"}]).start()
    desk.deploy("a", "auto")
    screen = open_screen(desk.link())
    screen.says("#plan-a-20260106 .status", "Cleared to trade", "可以交易")

    desk.stop()
    clock.set("2026-01-06 09:30:00")
    desk.start()
    clock.set("2026-01-06 09:30:05", rate=FAST)
    screen.says("#alarm", "The feed is stale", "行情中断")
    screen.says(".plan .unusual", "The feed is stale", "行情中断")
    screen.says("[id='demotion a']", "Stale feed: for ", "行情中断：已持续 ")
    screen.says(".plan .status", "Waiting for approval", "等待审批")
    desk.until(lambda: alerts("demotion"))
    assert "a 已被降级为人工审批，其计划正在等待审批 (qlive: 行情中断：已持续 " in alerts("demotion")[0]

    desk.stop()
    clock.set("2026-01-06 14:59:55")
    desk.start()
    screen.says("#unsent", "Lines not traded in full: 8", "8 行未全部成交")
    screen.says("#unsent", desk.rows("plans", "a-20260106")[0]["lines"][0]["instrument"])
    screen.check()
    screen("#unsent > p:last-child a").click()
    screen.says("#plan-list", "Ended with nothing traded", "已结束，没有成交")
    screen.press("Halt everything", "全部停止")
    desk.until(lambda: alerts("halt"))
    assert alerts("halt") == ["熔断开关已触发。停止交易：全部 (owner)"]
