"""The real `qlive` program, on the rig's clock and with a home that names the rig's gateway."""

import os
import subprocess

import yaml
from fake_broker import ACCOUNT
from support import OnOwnClock


class Home(OnOwnClock):
    def __init__(self, rig, clock_library, data, name, more_settings):
        self.folder, self.log_file = rig.folder / name, rig.folder / f"{name}.log"
        self.process = None
        super().__init__(self.folder, clock_library, rig.clock)
        self.run("init", "--data", data).succeeded()
        path = self.folder / "qlive.yaml"
        settings = yaml.safe_load(path.read_text())
        settings["gateway"] |= {"url": rig.url, "token_file": str(rig.token_file), "account": ACCOUNT}
        path.write_text(yaml.safe_dump(settings | more_settings))

    def use_clock(self, clock):
        self.environment["FAKE_CLOCK"] = str(clock.path)

    def account(self):
        return self.rows("account")[-1]

    def is_reconciled(self):
        return self.rows("status")[-1]["reconciled"]

    def log(self):
        return self.log_file.read_text() if self.log_file.exists() else ""

    def launch(self, *options):
        with self.log_file.open("a") as log:
            command = [os.environ["QLIVE_BINARY"], "run", *options]
            self.process = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
