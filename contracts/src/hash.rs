//! The hash by which bundles, plans, policies and files are identified.

use std::{fmt, str::FromStr};

use sha2::{Digest, Sha256};

use crate::text_type::serde_as_text;

/// A SHA-256 digest, written as 64 hexadecimal digits.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hash([u8; 32]);

impl Hash {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The hash of the parts, one after another.
    pub fn of_parts(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self(parts.into_iter().fold(Sha256::new(), Sha256::chain_update).finalize().into())
    }

    /// Enough digits for a person to tell two hashes apart.
    pub fn short(&self) -> String {
        hex::encode(&self.0[..6])
    }
}

/// A hash whose bytes come in parts, between which other work is done.
#[derive(Clone, Default)]
pub struct PartialHash(Sha256);

impl PartialHash {
    pub fn add(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(self) -> Hash {
        Hash(self.0.finalize().into())
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl FromStr for Hash {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes).map_err(|_| "a hash is 64 hexadecimal digits".to_owned())?;
        Ok(Self(bytes))
    }
}

serde_as_text!(Hash);
