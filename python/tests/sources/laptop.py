"""The real `qlive` program on a clock that a test sets, with every vendor on loopback."""

import subprocess
import time
from datetime import datetime

import fake_clock
import yaml
from real_market import CHINA
from support import OnOwnClock, qlive_binary
from tdx_vendor import TdxVendor
from web_vendors import TOKEN, WebVendors

PATIENCE_SECONDS = 180


class Laptop(OnOwnClock):
    def __init__(self, folder, clock_library, market):
        (folder / "clock").write_bytes(bytes(fake_clock.SIZE))
        self.folder, self.home, self.process = folder, folder / "home", None
        self.clock = fake_clock.Clock(folder / "clock")
        self.web, self.tdx = WebVendors(market, self.clock), TdxVendor(market, self.clock)
        super().__init__(self.home, clock_library, self.clock, cwd=folder)
        self.environment["TUSHARE_TOKEN"] = TOKEN

    def close(self):
        self.power_off()
        self.web.close()
        self.tdx.close()

    def url(self, vendor):
        return self.tdx.url if vendor == "tdx" else self.web.url

    def set_time(self, text, rate=1.0):
        self.clock.set(datetime.fromisoformat(text).replace(tzinfo=CHINA).timestamp(), rate)

    def make_home(self, data, **more_settings):
        """Its quotes come from Tencent, and its history from Tushare."""
        self.run("init", "--data", data, "--feed", "tencent", "--history-source", "tushare").succeeded()
        settings = yaml.safe_load((self.home / "qlive.yaml").read_text())
        settings["feed"]["url"] = settings["history_source"]["url"] = self.web.url
        (self.home / "qlive.yaml").write_text(yaml.safe_dump(settings | more_settings))

    def instance(self):
        return self.rows("status")[0]

    def launch(self, *arguments):
        with (self.folder / "log").open("a") as log:
            command = [qlive_binary(), *map(str, arguments)]
            self.process = subprocess.Popen(command, env=self.environment, cwd=self.folder, stdout=log, stderr=log)

    def power_off(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def log(self):
        return (self.folder / "log").read_text()

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (value := condition()):
            assert time.monotonic() < deadline and self.process.poll() is None, self.log()[-3000:]
            time.sleep(0.05)
        return value

    def poll_at(self, text, instruments=20):
        """Moves the clock on, and waits until the daemon has had that time's quotes of so many instruments."""
        self.set_time(text)
        since, answering = self.web.now(), {"tencent", "sina", "tdx"} - self.web.refusing

        def quoted():
            latest = self.web.requests[-20:] + self.tdx.requests[-20:]
            return {name for vendor, now, names in latest if vendor in answering and now >= since for name in names}

        self.until(lambda: len(quoted()) >= instruments)
        self.until(lambda: self.rows("status")[-1]["engine_time"] >= text)
        time.sleep(0.2)
