//! Keeps the new bars on disk until they are written, since a whole market's minutes do not fit in memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    path::Path,
};

use qlive_contracts::{Day, Symbol};
use serde::{Deserialize, Serialize};

use crate::user_files::minutes::PlacedDays;

/// What one source has of one instrument.
#[derive(Serialize, Deserialize)]
pub(super) struct Piece {
    pub(super) place: String,
    /// Whether it replaces the days that the folder has. Otherwise it only fills in what the folder lacks.
    pub(super) revises: bool,
    pub(super) days: PlacedDays,
}

pub(super) struct Spill {
    file: File,
    /// Each piece's offset in the file, and its length.
    pieces: BTreeMap<Symbol, Vec<(u64, usize)>>,
    /// The days with bars. One that is taken out of here is left out of every piece.
    pub(super) days: BTreeSet<Day>,
}

impl Spill {
    /// The file has no name, so nothing is left of it after a crash.
    pub(super) fn in_folder(folder: &Path) -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(folder)?, pieces: BTreeMap::new(), days: BTreeSet::new() })
    }

    pub(super) fn add(&mut self, symbol: Symbol, piece: &Piece) -> io::Result<()> {
        if piece.days.is_empty() {
            return Ok(());
        }
        let bytes = postcard::to_extend(piece, Vec::new()).map_err(io::Error::other)?;
        let offset = self.file.seek(SeekFrom::End(0))?;
        self.file.write_all(&bytes)?;
        self.pieces.entry(symbol).or_default().push((offset, bytes.len()));
        self.days.extend(piece.days.keys());
        Ok(())
    }

    pub(super) fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.pieces.keys().copied()
    }

    pub(super) fn read(&self, symbol: Symbol) -> io::Result<Vec<Piece>> {
        let read = |&(offset, length): &(u64, usize)| {
            let mut bytes = vec![0; length];
            (&self.file).seek(SeekFrom::Start(offset))?;
            (&self.file).read_exact(&mut bytes)?;
            let mut piece: Piece = postcard::from_bytes(&bytes).map_err(io::Error::other)?;
            piece.days.retain(|day, _| self.days.contains(day));
            Ok(piece)
        };
        self.pieces.get(&symbol).into_iter().flatten().map(read).collect()
    }
}
