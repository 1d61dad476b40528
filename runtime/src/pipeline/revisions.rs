//! Has a day scored again when its data changes before its plan has begun to trade. The engine decides what follows.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    fs,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use qlive_contracts::{BadInput, Day, Hash, InstanceName, ScoreRequest};
use qlive_engine::is_open_to_revision;
use qlive_reports::{AppContext, scoring::history_fingerprint};
use qlive_strategies::Strategy;

use super::handle::EngineHandle;
use crate::queue::Queue;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// A whole market has tens of thousands of files, so looking at them gets only one part in this many of the time.
const PAUSE_PER_LOOK: u32 = 50;

/// Changes whenever a file that a day's scores come from is written.
#[derive(Clone, PartialEq, Eq)]
struct DataVersion {
    history: u64,
    /// The size and time of each dated table's file.
    tables: Vec<(u64, Option<SystemTime>)>,
}

#[derive(Default)]
struct Watched {
    last_seen: Option<DataVersion>,
    /// It is `None` after a start, because the data may have changed while no daemon ran.
    last_scored: Option<DataVersion>,
}

struct RevisionWatch {
    context: Arc<AppContext>,
    engine: EngineHandle,
    score_requests: Queue<ScoreRequest>,
    strategies: BTreeMap<Hash, Arc<Strategy>>,
    instances: BTreeMap<InstanceName, Watched>,
}

pub(crate) async fn watch_revisions(
    context: Arc<AppContext>,
    engine: EngineHandle,
    score_requests: Queue<ScoreRequest>,
) {
    let mut watch =
        RevisionWatch { context, engine, score_requests, strategies: BTreeMap::new(), instances: BTreeMap::new() };
    loop {
        let began = Instant::now();
        let Ok(looked) = tokio::task::spawn_blocking(move || watch.look()).await else { return };
        watch = looked;
        tokio::time::sleep(SHORTEST_PAUSE.max(began.elapsed() * PAUSE_PER_LOOK).min(Duration::from_secs(30))).await;
    }
}

impl RevisionWatch {
    fn look(mut self) -> Self {
        for request in self.open_to_revision() {
            // A source that cannot be read is most likely being written. The next look will see it.
            let Ok(version) = self.data_version(request.bundle, request.day) else { continue };
            let watched = self.instances.entry(request.instance.clone()).or_default();
            let has_settled = watched.last_seen.replace(version.clone()).as_ref() == Some(&version);
            let is_new = watched.last_scored.as_ref() != Some(&version);
            if has_settled && is_new && self.score_requests.try_send(request).is_ok() {
                watched.last_scored = Some(version);
            }
        }
        self
    }

    fn open_to_revision(&mut self) -> Vec<ScoreRequest> {
        let state = self.engine.recorded();
        self.strategies.retain(|&bundle, _| state.active_instances().any(|instance| instance.spec.bundle == bundle));
        let mut requests = Vec::new();
        for instance in state.active_instances() {
            if let Some(day) = instance.last_signal_day.filter(|&day| is_open_to_revision(instance, day)) {
                requests.push(instance.score_request(day, self.engine.now()));
            }
        }
        requests
    }

    fn data_version(&mut self, bundle: Hash, day: Day) -> Result<DataVersion, BadInput> {
        let context = &self.context;
        let strategy = match self.strategies.entry(bundle) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                unknown.insert(Strategy::load(&context.bundle(bundle)?, Some(&context.home.tables()))?)
            }
        };
        let table_files = strategy.pipeline().map(|pipeline| pipeline.tables().files_of(day)).unwrap_or_default();
        let tables = table_files.iter().filter_map(|path| fs::metadata(path).ok());
        Ok(DataVersion {
            history: history_fingerprint(strategy, &context.history()?)?,
            tables: tables.map(|file| (file.len(), file.modified().ok())).collect(),
        })
    }
}
