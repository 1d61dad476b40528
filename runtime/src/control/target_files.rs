//! Gives an instance the targets of a file that has its name, in the home's `targets` folder.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use qlive_contracts::{Actor, BadInput, Command, Hash, Locate, files};
use qlive_market::user_files::read_weights_file;
use qlive_reports::AppContext;

use super::{request::named_instance, targets::check_targets, users::FILE};
use crate::pipeline::handle::{EngineHandle, SubmitError};

const POLL: Duration = Duration::from_secs(1);
const ENDINGS: [&str; 3] = ["csv", "parquet", "xlsx"];

/// A file's size and time.
type Version = (u64, Option<SystemTime>);

pub(crate) async fn watch_target_files(context: Arc<AppContext>, engine: EngineHandle) {
    let folder = context.home.targets();
    _ = fs::create_dir_all(&folder);
    let mut seen = BTreeMap::new();
    // Each file's version that has been dealt with, and why it was refused if it was.
    let mut handled: BTreeMap<PathBuf, (Version, Option<String>)> = BTreeMap::new();
    loop {
        tokio::time::sleep(POLL).await;
        let before = std::mem::replace(&mut seen, list(&folder));
        handled.retain(|path, _| seen.contains_key(path));
        for (path, version) in &seen {
            // A file that is half written would sell what it lacks so far, so it must have stopped changing.
            let has_settled = before.get(path) == Some(version);
            let is_handled = handled.get(path).is_some_and(|(known, _)| known == version);
            if !has_settled || is_handled {
                continue;
            }
            match give(&context, &engine, path).await {
                Ok(refusal) => _ = handled.insert(path.clone(), (*version, refusal)),
                Err(cause) => tracing::debug!("{} is read again at the next poll: {cause}", path.display()),
            }
        }
        let refusals: Vec<&str> = handled.values().filter_map(|(_, refusal)| refusal.as_deref()).collect();
        let problem = (!refusals.is_empty()).then(|| format!("targets were refused: {}", refusals.join("; ")));
        engine.metrics.note_problem("targets", problem);
    }
}

fn list(folder: &Path) -> BTreeMap<PathBuf, Version> {
    let is_table = |path: &PathBuf| {
        // Editors and Excel keep working copies beside a file.
        qlive_contracts::files::has_ending(path, &ENDINGS)
            && !path.file_name().unwrap_or_default().to_string_lossy().starts_with(['.', '~'])
    };
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_table);
    let with_version = |path: PathBuf| {
        let file = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
        Some((path, (file.len(), file.modified().ok())))
    };
    paths.filter_map(with_version).collect()
}

/// Returns why the file was refused, if it was. An error means that the engine could not be asked.
async fn give(context: &Arc<AppContext>, engine: &EngineHandle, path: &Path) -> Result<Option<String>, SubmitError> {
    let checking = tokio::task::spawn_blocking({
        let (context, engine, path) = (Arc::clone(context), engine.clone(), path.to_owned());
        move || check_file(&context, &engine, &path)
    });
    let (command, content) = match checking.await.map_err(|_| SubmitError::Stopped)? {
        Ok(Some(new)) => new,
        Ok(None) => return Ok(None),
        Err(cause) => return Ok(Some(cause.to_string())),
    };
    let name = path.file_name().unwrap_or_default().display().to_string();
    match engine.submit(command, Actor { who: FILE.to_owned(), reason: name }).await {
        Ok(()) => Ok(files::write_whole(&receipt(path), content.to_string()).err().map(|cause| cause.to_string())),
        Err(SubmitError::Refused(cause)) => Ok(Some(format!("{}: {cause}", path.display()))),
        Err(busy) => Err(busy),
    }
}

/// Returns `None` for content that has been taken already. After a restart it must not undo targets that came later.
fn check_file(context: &AppContext, engine: &EngineHandle, path: &Path) -> Result<Option<(Command, Hash)>, BadInput> {
    let content = Hash::of(files::read(path)?);
    if files::read_text(&receipt(path)).is_ok_and(|taken| taken == content.to_string()) {
        return Ok(None);
    }
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let instance = named_instance(&engine.recorded(), &name).at(path.display())?;
    let table = read_weights_file(path)?;
    let command = check_targets(context, &instance, engine.now().day(), table, None).at(path.display())?;
    Ok(Some((command, content)))
}

fn receipt(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.taken", path.file_name().unwrap_or_default().display()))
}
