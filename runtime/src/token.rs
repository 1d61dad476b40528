//! Makes secrets that nobody can guess.

use anyhow::{Result, anyhow};

pub fn new_token() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("no random numbers for a token: {error}"))?;
    Ok(hex::encode(bytes))
}
