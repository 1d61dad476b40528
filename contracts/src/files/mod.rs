//! Reading users' files, and writing files so that they are whole or absent.

mod permissions;
mod text;
mod wording;

use std::{
    fmt::Display,
    fs::{self, File},
    io::{self, BufWriter, Read, Write},
    path::Path,
};

use serde::{Serialize, de::DeserializeOwned};
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, UserMessageFormatter};
use tempfile::{Builder, NamedTempFile};

pub use self::{
    permissions::{is_open_to_everyone, make_private},
    text::{NOT_TEXT, decode, encoding_of},
};
use crate::{BadInput, Hash, Locate};

/// The largest single file that is read into memory.
const MAX_FILE_BYTES: u64 = 1 << 30;
const MAX_YAML_BYTES: usize = 16 << 20;
/// Marks what a crash may leave beside a file or folder that was being written.
pub const STAGING_PREFIX: &str = ".qlive-partial-";

/// Whether the name ends in one of `endings`. Case does not matter, as some programs save `.CSV`.
pub fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|own| endings.iter().any(|ending| own.eq_ignore_ascii_case(ending)))
}

pub fn read(path: &Path) -> Result<Vec<u8>, BadInput> {
    read_known(path, &fs::metadata(path).at(path.display())?)
}

/// Returns `None` if there is no such file.
pub fn read_if_there(path: &Path) -> Result<Option<Vec<u8>>, BadInput> {
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        metadata => read_known(path, &metadata.at(path.display())?).map(Some),
    }
}

fn read_known(path: &Path, metadata: &fs::Metadata) -> Result<Vec<u8>, BadInput> {
    let place = path.display();
    if !metadata.is_file() {
        return Err(BadInput::new(place, "is not a regular file"));
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(BadInput::new(place, "is larger than the limit of 1 GiB"));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    // A bare file would be asked for its size again, which counts in a folder of 40,000.
    File::open(path).and_then(|file| file.take(u64::MAX).read_to_end(&mut bytes)).at(&place)?;
    Ok(bytes)
}

/// Reads a file that something has listed by hash. `cause` is the error if it has changed since.
pub fn read_unchanged(path: &Path, expected: Hash, cause: impl Display) -> Result<Vec<u8>, BadInput> {
    let bytes = read(path)?;
    if Hash::of(&bytes) != expected {
        return Err(BadInput::new(path.display(), cause));
    }
    Ok(bytes)
}

pub fn read_text(path: &Path) -> Result<String, BadInput> {
    decode(&read(path)?).at(path.display())
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, BadInput> {
    parse_json(read_text(path)?.as_bytes(), path.display())
}

pub fn parse_json<T: DeserializeOwned>(json: &[u8], place: impl Display) -> Result<T, BadInput> {
    serde_json::from_slice(json).map_err(|error| wording::plain(&error.to_string())).at(place)
}

/// Looks at `format_version` before anything else, since a newer file may have any shape.
pub fn read_versioned<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<T, BadInput> {
    let text = read_text(path)?;
    refuse_newer(text.as_bytes(), newest, path)?;
    parse_json(text.as_bytes(), path.display())
}

/// Any other fault of the JSON is left to its reader.
pub fn refuse_newer(json: &[u8], newest: u32, path: &Path) -> Result<(), BadInput> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format_version: u64,
    }

    match serde_json::from_slice(json) {
        Ok(Versioned { format_version }) if format_version > newest.into() => {
            let cause = format!("it has format {format_version}, so a newer qlive wrote it; upgrade this one");
            Err(BadInput::new(path.display(), cause))
        }
        _ => Ok(()),
    }
}

pub fn read_yaml<T: DeserializeOwned>(path: &Path) -> Result<T, BadInput> {
    parse_yaml(&read_text(path)?, path.display())
}

pub fn parse_yaml<T: DeserializeOwned>(text: &str, place: impl Display) -> Result<T, BadInput> {
    parse_yaml_with(text, place, DuplicateKeyPolicy::Error)
}

/// Parses a file that Python has read, where the last of two equal keys counted.
pub fn parse_python_yaml<T: DeserializeOwned>(text: &str, place: impl Display) -> Result<T, BadInput> {
    parse_yaml_with(text, place, DuplicateKeyPolicy::LastWins)
}

fn parse_yaml_with<T: DeserializeOwned>(
    text: &str,
    place: impl Display,
    duplicate_keys: DuplicateKeyPolicy,
) -> Result<T, BadInput> {
    if text.len() > MAX_YAML_BYTES {
        return Err(BadInput::new(place, "is larger than the limit of 16 MiB for YAML"));
    }
    let options = serde_saphyr::options! {
        with_snippet: false,
        allow_numeric_underscores: true,
        duplicate_keys: duplicate_keys,
        // As text it is refused where a number is needed, and harmless where nothing reads it.
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
    };
    let parsed = serde_saphyr::from_str_with_options(text, options);
    parsed.map_err(|error| wording::plain(&error.render_with_formatter(&UserMessageFormatter))).at(place)
}

/// Whether `name` can only mean an entry directly inside a folder.
pub fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('.') && !name.contains(['/', '\\', ':', '\0'])
}

fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn staging() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(STAGING_PREFIX);
    builder
}

/// A file that takes its name, replacing any other, only when it is committed.
pub struct StagedFile<'a> {
    path: &'a Path,
    writer: BufWriter<NamedTempFile>,
}

impl<'a> StagedFile<'a> {
    pub fn create(path: &'a Path) -> Result<Self, BadInput> {
        // `create_new` gives the usual permissions, where a temporary file's would be private.
        Self::with(path, |folder| staging().make_in(folder, |staged| File::create_new(staged)))
    }

    /// Readable by its owner alone, where the platform has such permissions.
    pub fn create_private(path: &'a Path) -> Result<Self, BadInput> {
        Self::with(path, |folder| staging().tempfile_in(folder))
    }

    fn with(path: &'a Path, make: impl FnOnce(&Path) -> io::Result<NamedTempFile>) -> Result<Self, BadInput> {
        let folder = parent_of(path);
        let file = fs::create_dir_all(folder).and_then(|()| make(folder)).at(path.display())?;
        Ok(Self { path, writer: BufWriter::new(file) })
    }

    pub fn commit(self) -> Result<(), BadInput> {
        let place = self.path.display();
        let file = self.writer.into_inner().at(&place)?;
        file.as_file().sync_all().at(&place)?;
        file.persist(self.path).map(drop).at(&place)
    }

    pub fn commit_with(mut self, bytes: impl AsRef<[u8]>) -> Result<(), BadInput> {
        self.write_all(bytes.as_ref()).at(self.path.display())?;
        self.commit()
    }
}

impl Write for StagedFile<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

pub fn write_whole(path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), BadInput> {
    StagedFile::create(path)?.commit_with(bytes)
}

pub fn to_yaml(value: &impl Serialize) -> Result<String, String> {
    serde_saphyr::to_string(value).map_err(|error| error.to_string())
}

pub fn require_new_folder(folder: &Path) -> Result<(), BadInput> {
    if folder.exists() && !fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(BadInput::new(folder.display(), "already exists and holds something else; choose a new folder"));
    }
    Ok(())
}

/// Fills a folder beside `folder` and renames it into place. Only an empty folder is replaced.
pub fn create_folder(folder: &Path, fill: impl FnOnce(&Path) -> Result<(), BadInput>) -> Result<(), BadInput> {
    let place = folder.display();
    require_new_folder(folder)?;
    let parent = parent_of(folder);
    let staged = fs::create_dir_all(parent).and_then(|()| staging().tempdir_in(parent)).at(&place)?;
    fill(staged.path())?;
    if folder.exists() {
        fs::remove_dir(folder).at(&place)?;
    }
    fs::rename(staged.path(), folder).at(&place)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_nothing() {
        let root = tempfile::tempdir().unwrap();
        let failed = create_folder(&root.path().join("out"), |staged| {
            write_whole(&staged.join("first"), "x")?;
            Err(BadInput::new("second", "no"))
        });
        assert!(failed.is_err());
        StagedFile::create(&root.path().join("file")).unwrap().write_all(b"never committed").unwrap();
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
    }
}
