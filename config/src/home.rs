//! The layout of a home. Every path inside one is named here.

use std::{
    fs,
    path::{Path, PathBuf},
};

use qlive_contracts::{BadInput, Calendar, Day, Hash, Locate, files};
use qlive_policies::{BUILT_IN_CALENDAR, Library, with_provisional_days};

use crate::settings::{Config, Setup};

/// The folder that holds everything of one daemon.
#[derive(Debug, Clone)]
pub struct Home {
    root: PathBuf,
}

impl Home {
    /// A folder that may or may not be a home yet.
    pub fn at(root: &Path) -> Self {
        Self { root: root.to_owned() }
    }

    pub fn open(root: &Path) -> Result<Self, BadInput> {
        let home = Self::at(root);
        if home.exists() {
            return Ok(home);
        }
        Err(BadInput::new(
            root.display(),
            "not a qlive home, as it has no qlive.yaml; check --home, or run `qlive init`",
        ))
    }

    pub fn exists(&self) -> bool {
        self.config_path().is_file()
    }

    /// The configuration is written last, so a folder is a home only once it is a whole one.
    pub fn create(&self, setup: &Setup) -> Result<(), BadInput> {
        fs::create_dir_all(&self.root).at(self.root.display())?;
        // A memory stick may have no permissions to set. The daemon and `qlive doctor` then say so.
        _ = files::make_private(&self.root);
        Library::write_built_in(&self.policies())?;
        match &setup.calendar {
            Some(calendar) => self.write_calendar(calendar)?,
            None if self.calendar_path().exists() => {}
            None => files::write_whole(&self.calendar_path(), BUILT_IN_CALENDAR)?,
        }
        files::StagedFile::create_private(&self.config_path())?.commit_with(setup.text())
    }

    /// Closes a home that every user can read, as earlier releases made them. One that is shared only with a group
    /// stays so. Returns what it closed.
    pub fn make_private(&self) -> Result<Vec<PathBuf>, BadInput> {
        let mut paths = vec![self.root.clone()];
        if files::is_open_to_everyone(&self.root) {
            paths.insert(0, self.config_path());
        }
        // The home's own permissions do not cover a link to another disk.
        if self.tapes().is_symlink() {
            paths.push(self.tapes());
        }
        paths.retain(|path| files::is_open_to_everyone(path));
        for path in &paths {
            files::make_private(path).at(path.display())?;
        }
        Ok(paths)
    }

    /// The comments of the file that it replaces are kept, at the top. They may say why a person closed a day.
    pub fn write_calendar(&self, calendar: &Calendar) -> Result<(), BadInput> {
        let path = self.calendar_path();
        let before = if path.exists() { files::read_text(&path)? } else { String::new() };
        let mut text = String::new();
        for line in before.lines().map(str::trim).filter(|line| line.contains('#')) {
            let mark = if line.starts_with('#') { "" } else { "# " };
            text += &format!("{mark}{line}\n");
        }
        text += &files::to_yaml(calendar).at(path.display())?;
        files::write_whole(&path, text)
    }

    pub fn config(&self) -> Result<Config, BadInput> {
        Config::read(&self.config_path())
    }

    /// The calendar to trade by: the confirmed days, and the provisional ones after them.
    pub fn calendar(&self) -> Result<Calendar, BadInput> {
        self.confirmed_calendar().map(with_provisional_days)
    }

    /// The days that the home's own file covers.
    pub fn confirmed_calendar(&self) -> Result<Calendar, BadInput> {
        files::read_yaml(&self.calendar_path())
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn config_path(&self) -> PathBuf {
        self.root.join("qlive.yaml")
    }

    pub fn calendar_path(&self) -> PathBuf {
        self.root.join("calendar.yaml")
    }

    pub fn policies(&self) -> PathBuf {
        self.root.join("policies")
    }

    pub fn journal(&self) -> PathBuf {
        self.root.join("journal.sqlite")
    }

    /// Where the journal's file goes once PostgreSQL has all of it.
    pub fn moved_journal(&self) -> PathBuf {
        self.root.join("journal.sqlite.moved")
    }

    /// What this home and PostgreSQL last agreed that each shared file holds.
    pub fn shared_files(&self) -> PathBuf {
        self.root.join("shared-files.json")
    }

    /// What a standby shares with the active daemon, besides the journal.
    pub const SHARED: [&str; 8] =
        ["alerts", "bars", "bundles", "calendar.yaml", "dossiers", "instruments.csv", "policies", "users.json"];

    /// Says that a home is a demo's.
    pub fn demo_marker(&self) -> PathBuf {
        self.root.join("demo.json")
    }

    pub fn tapes(&self) -> PathBuf {
        self.root.join("tapes")
    }

    pub fn bundle(&self, hash: Hash) -> PathBuf {
        self.root.join("bundles").join(hash.to_string())
    }

    /// A copy of a certificate, by the hash of its manifest.
    pub fn dossier(&self, hash: Hash) -> PathBuf {
        self.root.join("dossiers").join(hash.to_string())
    }

    /// Dated tables, which something outside the daemon writes.
    pub fn tables(&self) -> PathBuf {
        self.root.join("tables")
    }

    /// The bars that the feed gave for a day.
    pub fn feed_bars(&self, day: Day) -> PathBuf {
        self.root.join("bars").join(format!("{day}.json"))
    }

    /// The minute bars that the feed gave for a day.
    pub fn feed_minutes(&self, day: Day) -> PathBuf {
        self.root.join("minutes").join(format!("{day}.minutes"))
    }

    /// The days that the history source has given since the end of the data folder.
    pub fn continuation(&self) -> PathBuf {
        self.root.join("continuation")
    }

    /// The data folder with those days, written out whole for `qlive-nightly`.
    pub fn continued_copy(&self) -> PathBuf {
        self.root.join("continued-data")
    }

    /// What `qlive-nightly` printed when the daemon last started it.
    pub fn nightly_log(&self) -> PathBuf {
        self.root.join("nightly.log")
    }

    pub fn control_token(&self) -> PathBuf {
        self.root.join("control.token")
    }

    /// Names, roles and the hashes of tokens.
    pub fn users(&self) -> PathBuf {
        self.root.join("users.json")
    }

    /// A person's own list of instruments.
    pub fn instruments(&self) -> PathBuf {
        self.root.join("instruments.csv")
    }

    /// What gateways have said of instruments.
    pub fn profiles(&self) -> PathBuf {
        self.root.join("profiles.json")
    }

    /// Any of these throws a kill switch. Notepad adds the ending by itself.
    pub fn halt_files(&self) -> [PathBuf; 4] {
        ["HALT", "HALT.txt", "halt", "halt.txt"].map(|name| self.root.join(name))
    }

    /// A table of weights that is put here under an instance's name gives that instance its next targets.
    pub fn targets(&self) -> PathBuf {
        self.root.join("targets")
    }

    /// How far in the journal a webhook's alerts have been delivered.
    pub fn alert_cursor(&self, webhook: Hash) -> PathBuf {
        self.root.join("alerts").join(webhook.short())
    }

    /// Research results that have been synced.
    pub fn catalogue(&self) -> PathBuf {
        self.root.join("research.json")
    }

    pub fn deliveries(&self) -> PathBuf {
        self.root.join("deliveries")
    }

    /// The running daemon holds a lock on this file. The operating system frees it however the daemon ends.
    pub fn lock(&self) -> PathBuf {
        self.root.join("daemon.lock")
    }

    /// This file exists while the daemon waits for the account's lock.
    pub fn standby_marker(&self) -> PathBuf {
        self.root.join("standby")
    }

    /// Where the running daemon's gRPC service listens.
    pub fn control_address(&self) -> PathBuf {
        self.root.join("control.address")
    }

    /// What belongs to one run of a daemon or to one machine, and so to no backup. The journal is copied by its rows.
    pub fn run_time_files(&self) -> Vec<PathBuf> {
        let journal = ["", "-wal", "-shm", "-journal"].map(|ending| self.root.join(format!("journal.sqlite{ending}")));
        let others = [self.lock(), self.control_address(), self.control_token(), self.standby_marker()];
        [
            &journal[..],
            &others,
            &[self.moved_journal(), self.shared_files(), self.last_health()],
            &[self.continued_copy(), self.nightly_log(), self.console_memory()],
        ]
        .concat()
    }

    /// The console's sign-ins. A backup leaves them out, so that a restore revives none that has ended.
    pub fn console_memory(&self) -> PathBuf {
        self.root.join("console.json")
    }

    /// The counters and latencies of the last daemon that stopped cleanly.
    pub fn last_health(&self) -> PathBuf {
        self.root.join("last-health.json")
    }
}
