//! Works out which instruments a gateway must quote. The rest of the market would only fill the tape.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::Duration,
};

use anyhow::Result;
use qlive_contracts::{BadInput, Day, InstrumentDay, Symbol};
use qlive_gateway::proto::Follow;
use qlive_reports::AppContext;
use tokio::sync::watch;

use super::handle::EngineHandle;
use crate::needs::{Needs, active_bundles, instruments_in_use};

const PAUSE: Duration = Duration::from_millis(500);
/// One code in so many is followed as well, since those show whether a loss is the market's.
const SAMPLE_STEP: u32 = 20;

/// `None` stands for every instrument.
type Wanted = Option<BTreeSet<Symbol>>;

/// Tells the link what the home needs, whenever that changes.
pub(crate) struct NeedsWatch {
    context: Arc<AppContext>,
    engine: EngineHandle,
    needs: Needs,
    /// The day for which the universes were read.
    read_on: Option<Day>,
    wanted: Wanted,
}

impl NeedsWatch {
    pub(crate) fn new(context: Arc<AppContext>, engine: EngineHandle) -> Self {
        Self { context, engine, needs: Needs::default(), read_on: None, wanted: None }
    }

    pub(crate) fn run(mut self, link: &watch::Sender<Wanted>) -> Result<()> {
        while !self.engine.metrics.is_stopping.load(Relaxed) {
            // Scoring reports a bundle or a history that cannot be read. Until it can be, everything is quoted.
            if self.look().is_err() {
                self.wanted = None;
                self.read_on = None;
            }
            if *link.borrow() != self.wanted {
                link.send_replace(self.wanted.clone());
            }
            thread::sleep(PAUSE);
        }
        Ok(())
    }

    /// A holding that is sold stays wanted until the next day, so that its snapshots go on to the close.
    fn look(&mut self) -> Result<(), BadInput> {
        let today = self.engine.now().day();
        let state = self.engine.recorded();
        let (bundles, in_use) = (active_bundles(&state), instruments_in_use(&state));
        drop(state);
        let has_other_bundles = self.needs.follow(&self.context, bundles)?;
        if has_other_bundles || self.read_on != Some(today) {
            let earlier = self.wanted.take().filter(|_| self.read_on == Some(today));
            self.wanted = self.universes()?.map(|members| &members | &earlier.unwrap_or_default());
            self.read_on = Some(today);
        }
        if let Some(wanted) = &mut self.wanted {
            wanted.extend(in_use);
        }
        Ok(())
    }

    /// A home with minute history may be given an intraday strategy at any time, which then reads the day's earlier bars.
    fn universes(&self) -> Result<Wanted, BadInput> {
        if self.needs.bundles.is_empty() {
            return Ok(None);
        }
        let history = self.context.history()?;
        history.bar_lengths().is_empty().then(|| self.needs.past_and_present_members(&history)).transpose()
    }
}

/// The link's end: what the home needs, and a sample of what the gateway has.
pub(crate) struct Following {
    wanted: watch::Receiver<Wanted>,
    sample: BTreeSet<Symbol>,
}

impl Following {
    pub(crate) fn new() -> (watch::Sender<Wanted>, Self) {
        let (sender, wanted) = watch::channel(None);
        (sender, Self { wanted, sample: BTreeSet::new() })
    }

    /// Every connection begins with the day's details, and so is told what to follow.
    pub(crate) fn note_details(&mut self, details: &[InstrumentDay]) {
        let symbols = details.iter().map(|details| details.symbol);
        self.sample.extend(symbols.filter(|symbol| symbol.code().is_multiple_of(SAMPLE_STEP)));
        self.wanted.mark_changed();
    }

    /// Waits until the gateway should be told anew. Dropping the future loses nothing.
    pub(crate) async fn next(&mut self) -> Option<Follow> {
        self.wanted.changed().await.ok()?;
        let wanted = self.wanted.borrow_and_update();
        let symbols = wanted.iter().flat_map(|wanted| wanted.union(&self.sample));
        Some(Follow { symbols: symbols.map(Symbol::to_string).collect() })
    }
}
