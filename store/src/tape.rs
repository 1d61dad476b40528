//! Tape segments: every input of one date and one start of the daemon.
//!
//! A segment is [`MAGIC`], a version byte, and frames. A frame is its payload's length and CRC-32, both
//! little-endian u32, then the payload. The first payload is the header as JSON. Each later one is a kind
//! byte, the input's number and time as little-endian 64-bit integers, and the event.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use qlive_contracts::{Day, Event, Input, SegmentHeader, Timestamp};

use crate::packing::QuotePacking;

const MAGIC: &[u8; 7] = b"QLTAPE\n";
const VERSION: u8 = 1;
const MAX_PAYLOAD_BYTES: u32 = 256 << 20;
/// Quotes are nearly all of a tape, so they alone are packed. JSON lets every other event grow fields.
const PACKED_QUOTES: u8 = 1;
const JSON_EVENT: u8 = 2;

#[derive(Debug, thiserror::Error)]
pub enum TapeError {
    #[error("{} is missing", .0.display())]
    Missing(PathBuf),
    #[error("{} is torn or damaged at byte {offset}: {cause}", path.display())]
    Torn { path: PathBuf, offset: u64, cause: String },
    #[error("{} has tape format {version}, and this qlive reads {VERSION}; a newer qlive wrote it", path.display())]
    OtherVersion { path: PathBuf, version: u8 },
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

pub fn segment_path(folder: &Path, day: Day, epoch: u32) -> PathBuf {
    folder.join(format!("{day}.{epoch}.tape"))
}

/// The segments that prove a start later than `epoch` to have been committed, since no second input is taken before
/// that. A journal that ends at `epoch` has then lost facts.
pub fn segments_beyond(folder: &Path, epoch: u32) -> Vec<(Day, u32)> {
    let is_proof = |&(day, later): &(Day, u32)| {
        let second = |(_, mut tape): (_, TapeReader)| tape.next_input().and(tape.next_input());
        later > epoch
            && TapeReader::open(&segment_path(folder, day, later)).and_then(second).is_ok_and(|input| input.is_some())
    };
    segments(folder).into_iter().filter(is_proof).collect()
}

/// The date and epoch of each, in order.
pub fn segments(folder: &Path) -> Vec<(Day, u32)> {
    let parse = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let (day, epoch) = name.strip_suffix(".tape")?.split_once('.')?;
        let day = day.parse().ok()?;
        let epoch = epoch.parse().ok()?;
        (segment_path(folder, day, epoch) == entry.path()).then_some((day, epoch))
    };
    let mut found: Vec<(Day, u32)> = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(parse).collect();
    found.sort();
    found
}

/// Tapes are flushed before their facts commit but never synced: the journal is the record.
#[derive(Debug)]
pub struct TapeWriter {
    file: BufWriter<File>,
    path: PathBuf,
    payload: Vec<u8>,
    packing: QuotePacking,
}

impl TapeWriter {
    /// A segment of that name can only be from a start that never committed, so it is replaced.
    pub fn create(folder: &Path, header: &SegmentHeader) -> Result<Self, TapeError> {
        let path = segment_path(folder, header.day, header.epoch);
        let file = fs::create_dir_all(folder).and_then(|()| File::create(&path));
        let file = file.map_err(|source| TapeError::Io { path: path.clone(), source })?;
        let file = BufWriter::with_capacity(1 << 16, file);
        let mut writer = Self { file, path, payload: Vec::new(), packing: QuotePacking::default() };
        writer.attempt(|writer| {
            writer.file.write_all(MAGIC)?;
            writer.file.write_all(&[VERSION])?;
            serde_json::to_writer(&mut writer.payload, header)?;
            writer.write_frame()
        })?;
        Ok(writer)
    }

    pub fn append(&mut self, input: &Input) -> Result<(), TapeError> {
        self.attempt(|writer| {
            let payload = &mut writer.payload;
            payload.clear();
            payload.push(if matches!(input.event, Event::Quotes(_)) { PACKED_QUOTES } else { JSON_EVENT });
            payload.extend(input.number.to_le_bytes());
            payload.extend(input.at.millis().to_le_bytes());
            match &input.event {
                Event::Quotes(quotes) => writer.packing.pack(quotes, payload),
                event => serde_json::to_writer(payload, event)?,
            }
            writer.write_frame()
        })
    }

    pub fn flush(&mut self) -> Result<(), TapeError> {
        self.attempt(|writer| writer.file.flush())
    }

    fn write_frame(&mut self) -> io::Result<()> {
        self.file.write_all(&(self.payload.len() as u32).to_le_bytes())?;
        self.file.write_all(&crc32fast::hash(&self.payload).to_le_bytes())?;
        self.file.write_all(&self.payload)
    }

    fn attempt(&mut self, work: impl FnOnce(&mut Self) -> io::Result<()>) -> Result<(), TapeError> {
        work(self).map_err(|source| TapeError::Io { path: self.path.clone(), source })
    }
}

/// Reads one segment's inputs in order, and checks each frame's checksum.
#[derive(Debug)]
pub struct TapeReader {
    file: BufReader<File>,
    path: PathBuf,
    /// Where the frame being read starts.
    offset: u64,
    payload: Vec<u8>,
    packing: QuotePacking,
}

impl TapeReader {
    pub fn open(path: &Path) -> Result<(SegmentHeader, Self), TapeError> {
        let file = File::open(path).map_err(|source| match source.kind() {
            io::ErrorKind::NotFound => TapeError::Missing(path.to_owned()),
            _ => TapeError::Io { path: path.to_owned(), source },
        })?;
        let mut reader = Self {
            file: BufReader::with_capacity(1 << 16, file),
            path: path.to_owned(),
            offset: 0,
            payload: Vec::new(),
            packing: QuotePacking::default(),
        };
        let mut start = [0; MAGIC.len() + 1];
        if reader.file.read_exact(&mut start).is_err() || !start.starts_with(MAGIC) {
            return Err(reader.torn("it does not start like a tape"));
        }
        if let [.., version] = start
            && version != VERSION
        {
            return Err(TapeError::OtherVersion { path: reader.path, version });
        }
        reader.offset = start.len() as u64;
        let header = reader.frame(|payload, _| serde_json::from_slice(payload).map_err(|error| error.to_string()))?;
        Ok((header, reader))
    }

    /// `None` at the end of the file.
    pub fn next_input(&mut self) -> Result<Option<Input>, TapeError> {
        if self.file.fill_buf().is_ok_and(<[u8]>::is_empty) { Ok(None) } else { self.frame(decode_input).map(Some) }
    }

    /// For a tape that is still being written. A frame that is not whole yet is read again at the next call.
    pub fn next_written_input(&mut self) -> Result<Option<Input>, TapeError> {
        match self.next_input() {
            Err(TapeError::Torn { offset, .. }) => {
                let rewound = self.file.seek(SeekFrom::Start(offset));
                rewound.map(|_| None).map_err(|source| TapeError::Io { path: self.path.clone(), source })
            }
            read => read,
        }
    }

    fn frame<T>(&mut self, decode: impl FnOnce(&[u8], &mut QuotePacking) -> Result<T, String>) -> Result<T, TapeError> {
        let mut words = [[0; 4]; 2];
        self.file.read_exact(words.as_flattened_mut()).map_err(|_| self.torn("it ends inside a frame"))?;
        let [length, checksum] = words.map(u32::from_le_bytes);
        self.payload.clear();
        let read = self.file.by_ref().take(length.min(MAX_PAYLOAD_BYTES).into()).read_to_end(&mut self.payload);
        if read.ok() != Some(length as usize) {
            return Err(self.torn("it ends inside a frame"));
        }
        if crc32fast::hash(&self.payload) != checksum {
            return Err(self.torn("a checksum does not match"));
        }
        let decoded = decode(&self.payload, &mut self.packing).map_err(|cause| self.torn(&cause))?;
        self.offset += 8 + u64::from(length);
        Ok(decoded)
    }

    fn torn(&self, cause: &str) -> TapeError {
        TapeError::Torn { path: self.path.clone(), offset: self.offset, cause: cause.to_owned() }
    }
}

fn decode_input(payload: &[u8], packing: &mut QuotePacking) -> Result<Input, String> {
    let parts = || {
        let (&kind, rest) = payload.split_first()?;
        let (&number, rest) = rest.split_first_chunk()?;
        let (&at, body) = rest.split_first_chunk()?;
        Some((kind, u64::from_le_bytes(number), Timestamp::from_millis(i64::from_le_bytes(at)), body))
    };
    let (kind, number, at, body) = parts().ok_or("a frame is too short")?;
    let event = match kind {
        PACKED_QUOTES => Event::Quotes(packing.unpack(body).ok_or("its quotes cannot be read")?),
        JSON_EVENT => serde_json::from_slice(body).map_err(|error| error.to_string())?,
        _ => return Err(format!("a frame is of unknown kind {kind}")),
    };
    Ok(Input { number, at, event })
}
