//! How a new version of a data folder takes the old one's place, whole or not at all.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use qlive_contracts::{BadInput, Locate};
use walkdir::WalkDir;

use super::{
    exact::{ADDITIONS_FOLDER, EXACT_FILE},
    last_bars::LAST_BARS_FILE,
};
use crate::import_manifest::MANIFEST_FILE;

pub const FINDINGS_FILE: &str = "findings.csv";

/// The sole right to replace a folder.
pub(super) struct Replacement {
    folder: PathBuf,
    /// Where the new version is written, and where the old one waits to be removed.
    next: PathBuf,
    previous: PathBuf,
    _lock: File,
}

impl Replacement {
    /// Takes the lock, and undoes what an update that was cut off left behind.
    pub(super) fn begin(folder: &Path) -> Result<Self, BadInput> {
        let place = folder.display();
        // Through a link, the folder that it leads to is replaced.
        let folder = fs::canonicalize(folder).or_else(|_| std::path::absolute(folder)).at(&place)?;
        let name = folder.file_name().ok_or("is not a folder that can be replaced").at(&place)?.to_string_lossy();
        let [lock, next, previous] =
            ["lock", "next", "previous"].map(|role| folder.with_file_name(format!(".{name}.qlive-{role}")));
        let lock = folder.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(&lock)).at(&place)?;
        lock.try_lock().map_err(|_| "another import is updating it; try again when that has ended").at(&place)?;
        if previous.exists() && !folder.exists() {
            fs::rename(&previous, &folder).at(&place)?;
        }
        for leftover in [&next, &previous].into_iter().filter(|leftover| leftover.exists()) {
            fs::remove_dir_all(leftover).at(leftover.display())?;
        }
        Ok(Self { folder, next, previous, _lock: lock })
    }

    /// The folder that holds this one, and so is on the same disk.
    pub(super) fn parent(&self) -> &Path {
        self.folder.parent().unwrap_or(&self.folder)
    }

    /// No file of the old version is ever changed, so a reader gets whole files. The new version starts with the files
    /// whose relative paths `is_kept`. `fill` may replace such a file, but must not write into it.
    pub(super) fn replace(
        self,
        is_kept: impl Fn(&Path) -> bool,
        fill: impl FnOnce(&Path) -> Result<(), BadInput>,
    ) -> Result<(), BadInput> {
        let place = self.folder.display();
        let filled = fs::create_dir(&self.next).and_then(|()| keep_files(&self.folder, &self.next, is_kept)).at(&place);
        let swapped = filled.and_then(|()| fill(&self.next)).and_then(|()| {
            rename(&self.folder, &self.previous).at(&place)?;
            rename(&self.next, &self.folder).inspect_err(|_| _ = rename(&self.previous, &self.folder)).at(&place)
        });
        // What cannot be removed now is removed by the next update.
        _ = fs::remove_dir_all(if swapped.is_ok() { &self.previous } else { &self.next });
        swapped
    }
}

/// Windows refuses to rename a folder while a reader has one of its files open.
fn rename(from: &Path, to: &Path) -> io::Result<()> {
    for _ in 0..300 {
        match fs::rename(from, to) {
            Err(error) if cfg!(windows) && error.kind() == io::ErrorKind::PermissionDenied => {
                thread::sleep(Duration::from_millis(100));
            }
            outcome => return outcome,
        }
    }
    fs::rename(from, to)
}

/// Whether a daily import leaves the file alone: a membership list, minute bars, or whatever else the user keeps there.
pub(super) fn outlasts_daily_import(path: &Path) -> bool {
    const OURS: [&str; 5] = [EXACT_FILE, ADDITIONS_FOLDER, LAST_BARS_FILE, MANIFEST_FILE, FINDINGS_FILE];
    if path.starts_with("features") {
        return path.to_string_lossy().ends_with("min.bin");
    }
    !OURS.iter().any(|ours| path.starts_with(ours))
}

/// A second link to a file takes no time and no space. Where the disk has no such links, the file is copied.
fn keep_files(from: &Path, to: &Path, is_kept: impl Fn(&Path) -> bool) -> io::Result<()> {
    for entry in WalkDir::new(from).min_depth(1).follow_links(true) {
        // The caller names the folder, so the system's own error is passed on without a path.
        let entry = entry.map_err(|error| error.into_io_error().unwrap_or(io::Error::other("links form a loop")))?;
        let relative = entry.path().strip_prefix(from).expect("the walk began there");
        if !is_kept(relative) {
            continue;
        }
        let kept = to.join(relative);
        if entry.file_type().is_dir() {
            fs::create_dir_all(kept)?;
            continue;
        }
        kept.parent().map_or(Ok(()), fs::create_dir_all)?;
        if entry.path_is_symlink() || fs::hard_link(entry.path(), &kept).is_err() {
            fs::copy(entry.path(), kept)?;
        }
    }
    Ok(())
}
