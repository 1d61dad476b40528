//! What a page needs that replays tapes or reads history. It is worked out in the background, one thing at a time.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::Result;
use qlive_contracts::Hash;
use qlive_reports::AppContext;
use qlive_runtime::{control::Service, locked};

/// A result expires after this long, because history is updated with no fact to show it.
const LIFE: Duration = Duration::from_secs(900);
/// A failure is tried again this soon, so that it clears once its cause is mended.
const LIFE_OF_FAILURE: Duration = Duration::from_secs(2);
const MAX_RESULTS: usize = 128;

/// A result, or why there is none.
pub(crate) type Outcome<T> = Result<Arc<T>, String>;

struct Done<T> {
    basis: Hash,
    expires: Instant,
    outcome: Outcome<T>,
}

pub(crate) struct Background<K, T> {
    done: Arc<Mutex<BTreeMap<K, Done<T>>>>,
    worker: Mutex<Option<JoinHandle<()>>>,
}

impl<K, T> Default for Background<K, T> {
    fn default() -> Self {
        Self { done: Arc::default(), worker: Mutex::default() }
    }
}

impl<K: Ord + Clone + Send + 'static, T: Send + Sync + 'static> Background<K, T> {
    /// Returns the latest outcome. If that is old, or had another `basis`, a new one is begun, and pages are told when
    /// it is ready.
    pub(crate) fn latest(
        &self,
        service: &Service,
        key: &K,
        basis: Hash,
        work: impl FnOnce(&AppContext) -> Result<T> + Send + 'static,
    ) -> Option<Outcome<T>> {
        let (outcome, is_current) = match locked(&self.done).get(key) {
            Some(done) => (Some(done.outcome.clone()), done.basis == basis && Instant::now() < done.expires),
            None => (None, false),
        };
        let mut worker = locked(&self.worker);
        if !is_current && worker.as_ref().is_none_or(JoinHandle::is_finished) {
            let service = service.clone();
            let key = key.clone();
            let done = Arc::clone(&self.done);
            let work = move || {
                let outcome = work(&service.context).map(Arc::new).map_err(|cause| cause.to_string());
                let life = if outcome.is_ok() { LIFE } else { LIFE_OF_FAILURE };
                keep(&mut locked(&done), key, Done { basis, expires: Instant::now() + life, outcome });
                service.metrics().changes.fetch_add(1, Relaxed);
            };
            *worker = thread::Builder::new().name("review".to_owned()).spawn(work).ok();
        }
        outcome
    }
}

fn keep<K: Ord + Clone, T>(all: &mut BTreeMap<K, Done<T>>, key: K, done: Done<T>) {
    if all.len() >= MAX_RESULTS
        && let Some((oldest, _)) = all.iter().min_by_key(|(_, done)| done.expires)
    {
        all.remove(&oldest.clone());
    }
    all.insert(key, done);
}
