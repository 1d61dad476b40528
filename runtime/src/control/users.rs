//! Who may do what. Only the hashes of tokens are kept. A token is 256 random bits, so a plain hash is enough.

use std::{
    collections::BTreeMap,
    fmt,
    sync::Mutex,
    time::{Duration, Instant},
};

use anyhow::Result;
use clap::ValueEnum;
use qlive_config::Home;
use qlive_contracts::{Actor, BadInput, Hash, InstanceName, Locate, Timestamp, files};
use qlive_gateway::Clock;
use serde::{Deserialize, Serialize};

use crate::sync::locked;

use crate::token::new_token;

const FORMAT_VERSION: u32 = 1;
const MAX_USERS: usize = 200;
const MAX_LINKS: usize = 100;
/// The owner is whoever can read the home's `control.token`.
pub const OWNER: &str = "owner";
/// Signs what a file in the home does.
pub(crate) const FILE: &str = "file";

/// Each role may do all that the one before it may.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Viewer,
    Trader,
    Admin,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Viewer, Self::Trader, Self::Admin];
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Viewer => "viewer",
            Self::Trader => "trader",
            Self::Admin => "admin",
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct User {
    pub role: Role,
    token_hash: Hash,
}

#[derive(Serialize, Deserialize)]
pub struct Users {
    format_version: u32,
    pub users: BTreeMap<String, User>,
    /// Users change whether or not a daemon is there to write the journal, so this file keeps their history.
    #[serde(default)]
    pub changes: Vec<UserChange>,
}

#[derive(Serialize, Deserialize)]
pub struct UserChange {
    pub at: Timestamp,
    pub user: String,
    pub role: Role,
    pub is_removal: bool,
    /// The admin who made the change in the console. Otherwise it was the owner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

impl UserChange {
    fn now(user: &str, role: Role, by: Option<&str>) -> Self {
        Self { at: Clock::HOST.now(), user: user.to_owned(), role, is_removal: false, by: by.map(str::to_owned) }
    }
}

impl Users {
    pub fn read(home: &Home) -> Result<Self, BadInput> {
        let path = home.users();
        if !path.exists() {
            return Ok(Self { format_version: FORMAT_VERSION, users: BTreeMap::new(), changes: Vec::new() });
        }
        files::read_versioned(&path, FORMAT_VERSION)
    }

    pub fn write(&self, home: &Home) -> Result<()> {
        Ok(files::StagedFile::create_private(&home.users())?.commit_with(serde_json::to_vec_pretty(self)?)?)
    }

    /// Returns the user's token, which cannot be found again.
    pub fn add(&mut self, name: &str, role: Role, by: Option<&str>) -> Result<String> {
        name.parse::<InstanceName>().at("name")?;
        let is_same = |taken: &str| taken.to_lowercase() == name.to_lowercase();
        if self.users.keys().map(String::as_str).chain([OWNER, FILE, Actor::DAEMON]).any(is_same) {
            return Err(
                BadInput::new(name, "that name is taken; for a new token or role, remove the user first").into()
            );
        }
        if self.users.len() >= MAX_USERS {
            return Err(BadInput::new(name, format!("a home has at most {MAX_USERS} users")).into());
        }
        let token = new_token()?;
        self.users.insert(name.to_owned(), User { role, token_hash: Hash::of(&token) });
        self.changes.push(UserChange::now(name, role, by));
        Ok(token)
    }

    pub fn remove(&mut self, name: &str, by: Option<&str>) -> Result<(), BadInput> {
        let User { role, .. } =
            self.users.remove(name).ok_or("there is no such user; `qlive users list` lists them").at(name)?;
        self.changes.push(UserChange { is_removal: true, ..UserChange::now(name, role, by) });
        Ok(())
    }
}

#[derive(Debug, Clone)]
pub struct Caller {
    pub name: String,
    pub role: Role,
    /// The hash of the token.
    pub credential: Hash,
}

impl Caller {
    /// Refuses a caller whose role is too low.
    pub fn require(&self, needed: Role) -> Result<(), tonic::Status> {
        self.sign(needed, "").map(drop)
    }
}

/// Tells a running daemon who is calling.
pub struct Access {
    home: Home,
    owner: Hash,
    /// The hash of each sign-in link's token, when it lapses, and the credential that it stands for.
    links: Mutex<Vec<(Hash, Instant, Hash)>>,
}

impl Access {
    /// Writes a new `control.token`, so one that is found at rest or in a backup opens nothing.
    pub(crate) fn open(home: &Home) -> Result<Self> {
        Users::read(home)?;
        let token = new_token()?;
        files::StagedFile::create_private(&home.control_token())?.commit_with(format!("{token}\n"))?;
        Ok(Self { home: home.clone(), owner: Hash::of(token), links: Mutex::default() })
    }

    pub fn owner(&self) -> Caller {
        Caller { name: OWNER.to_owned(), role: Role::Admin, credential: self.owner }
    }

    /// Reads the file each time, so that a user who is removed is out at once. Comparing hashes tells a caller
    /// nothing about how much of a guess was right.
    pub fn caller(&self, credential: Hash) -> Option<Caller> {
        if credential == self.owner {
            return Some(self.owner());
        }
        let users = Users::read(&self.home).inspect_err(|error| tracing::warn!("{error}")).ok()?.users;
        let (name, user) = users.into_iter().find(|(_, user)| user.token_hash == credential)?;
        Some(Caller { name, role: user.role, credential })
    }

    /// Returns a token that signs one browser in as `caller`, and does nothing else.
    pub(crate) fn new_link(&self, caller: &Caller, life: Duration) -> Result<String> {
        let token = new_token()?;
        let mut links = locked(&self.links);
        links.retain(|(_, lapses, _)| Instant::now() < *lapses);
        if links.len() >= MAX_LINKS {
            links.remove(0);
        }
        links.push((Hash::of(&token), Instant::now() + life, caller.credential));
        Ok(token)
    }

    /// Finds the caller by a user's token or a link's. A link is used up, since it stays in a browser's history.
    pub fn sign_in(&self, token: &str) -> Option<Caller> {
        let given = Hash::of(token.trim());
        let link = locked(&self.links).extract_if(.., |(link, ..)| *link == given).next();
        match link {
            Some((_, lapses, credential)) if Instant::now() < lapses => self.caller(credential),
            Some(_) => None,
            None => self.caller(given),
        }
    }
}
