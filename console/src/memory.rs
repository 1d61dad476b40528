//! What the console keeps across a restart: its sessions, its port, and what each user has seen.

use std::{collections::BTreeMap, path::PathBuf, sync::Mutex};

use qlive_config::Home;
use qlive_contracts::{BadInput, Hash, Locate, Timestamp, files};
use qlive_gateway::Clock;
use qlive_runtime::locked;
use serde::{Deserialize, Serialize};

const FORMAT_VERSION: u32 = 1;

/// Only the hash of a session's cookie is kept, so the file signs nobody in.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Session {
    pub(crate) id: Hash,
    /// The hash of the user's token. The owner has none here, since that token changes at each start.
    pub(crate) credential: Option<Hash>,
    pub(crate) lapses: Timestamp,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Remembered {
    format_version: u32,
    /// The port on which somebody last signed in.
    pub(crate) port: Option<u16>,
    /// The oldest session is first.
    pub(crate) sessions: Vec<Session>,
    /// For each user and subject, the number of the latest news that the user has dismissed.
    pub(crate) seen: BTreeMap<String, BTreeMap<String, u64>>,
}

pub(crate) struct Memory {
    path: PathBuf,
    remembered: Mutex<Remembered>,
}

impl Memory {
    /// A damaged file only signs everybody out, which must not keep the daemon from starting.
    pub(crate) fn open(home: &Home) -> Self {
        let path = home.console_memory();
        let mut remembered = Remembered::default();
        if path.exists() {
            match files::read_versioned(&path, FORMAT_VERSION) {
                Ok(found) => remembered = found,
                Err(cause) => tracing::warn!("{cause}; everybody must sign in to the console again"),
            }
        }
        Self { path, remembered: Mutex::new(Remembered { format_version: FORMAT_VERSION, ..remembered }) }
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&Remembered) -> T) -> T {
        read(&locked(&self.remembered))
    }

    /// The change holds even if it cannot be saved, so that a person can sign in and halt with the disk full.
    pub(crate) fn change(&self, change: impl FnOnce(&mut Remembered)) {
        let mut remembered = locked(&self.remembered);
        change(&mut remembered);
        if let Err(cause) = self.save(&remembered) {
            tracing::warn!("{cause}");
        }
    }

    fn save(&self, remembered: &Remembered) -> Result<(), BadInput> {
        let text = serde_json::to_vec_pretty(remembered).at(self.path.display())?;
        files::StagedFile::create_private(&self.path)?.commit_with(text)
    }

    pub(crate) fn has_open_session(&self) -> bool {
        self.read(|remembered| remembered.sessions.iter().any(|session| Clock::HOST.now() < session.lapses))
    }

    pub(crate) fn seen(&self, user: &str, subject: &str) -> Option<u64> {
        self.read(|remembered| remembered.seen.get(user)?.get(subject).copied())
    }
}
