//! `qlive users`: adds, removes and lists a home's users.

use anyhow::Result;
use clap::Subcommand;
use qlive_reports::{note, output::list, say};
use qlive_runtime::control::{Role, Users};
use serde_json::{Value, json};

use super::options::HomeOption;

#[derive(Subcommand)]
pub(super) enum UserCommand {
    /// Add a user, and print their token once
    Add {
        name: String,
        #[arg(long)]
        role: Role,
        #[command(flatten)]
        home: HomeOption,
    },
    /// Remove a user, which signs them out at once
    Remove {
        name: String,
        #[command(flatten)]
        home: HomeOption,
    },
    /// List the users
    List {
        /// Print an array of objects
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        home: HomeOption,
    },
}

impl UserCommand {
    pub(super) fn run(self) -> Result<()> {
        let (Self::Add { home, .. } | Self::Remove { home, .. } | Self::List { home, .. }) = &self;
        let home = home.open()?;
        let mut known = Users::read(&home)?;
        match self {
            Self::Add { name, role, .. } => {
                let token = known.add(&name, role, None)?;
                known.write(&home)?;
                note!(
                    "Added {name} as {role}. This token signs in to the console, and serves as QLIVE_TOKEN. It is shown only now."
                );
                say!("{token}");
            }
            Self::Remove { name, .. } => {
                known.remove(&name, None)?;
                known.write(&home)?;
                say!("Removed {name}.");
            }
            Self::List { json, .. } => {
                let rows: Vec<Value> =
                    known.users.iter().map(|(name, user)| json!({"user": name, "role": user.role})).collect();
                list("users", &rows, "user role", json);
            }
        }
        Ok(())
    }
}
