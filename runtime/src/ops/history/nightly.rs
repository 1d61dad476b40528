//! Starts the program that writes each day's dated tables. It runs research code, so it has a process of its own.

use std::{
    fs::{self, File},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use qlive_contracts::{Day, Locate};
use qlive_reports::AppContext;

/// Returns when the program has ended. `command` is the program and its first arguments.
pub(super) fn run(context: &AppContext, command: &[String], day: Day) -> Result<()> {
    let home = &context.home;
    if context.config.history_source.source.is_some() {
        let copy = home.continued_copy();
        if copy.exists() {
            fs::remove_dir_all(&copy).at(copy.display())?;
        }
        let history = context.history()?;
        if history.last_day() > history.folder_ends() {
            history.write_copy(&copy)?;
        }
    }
    let log = File::create(home.nightly_log()).at(home.nightly_log().display())?;
    let program = &command[0];
    let status = Command::new(program)
        .args(&command[1..])
        .arg("--home")
        .arg(home.root())
        .args(["--once", "--day", &day.to_string()])
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log)
        .status();
    let status = status.map_err(|error| format!("{program} cannot be started: {error}; check `nightly` in qlive.yaml"));
    let status = status.map_err(anyhow::Error::msg)?;
    let code = status.code().with_context(|| format!("{program} was killed on {day}"))?;
    ensure!(code == 0, "{program} exited with {code} on {day}; see {}", home.nightly_log().display());
    Ok(())
}
