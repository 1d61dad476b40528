//! The feed's way into the engine's queue. When that is full, an instrument's newer quote replaces its older
//! one. This happens before the tape, so a replay sees what the engine saw.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use crossbeam::channel::TrySendError;
use qlive_contracts::{Event, Quote, SymbolMap};

use super::{engine_thread::FromFeed, health::Meters, queue::Queue};

pub(super) const RETRY: Duration = Duration::from_millis(1);

pub(super) struct Outbox {
    queue: Queue<FromFeed>,
    meters: Arc<Meters>,
    /// With the arrival of the oldest, so that waiting counts in the latency.
    held: Option<(Instant, SymbolMap<Quote>)>,
}

impl Outbox {
    pub(super) fn new(queue: Queue<FromFeed>, meters: Arc<Meters>) -> Self {
        Self { queue, meters, held: None }
    }

    pub(super) fn is_holding(&self) -> bool {
        self.held.is_some()
    }

    /// Never waits.
    pub(super) fn offer_quotes(&mut self, quotes: Vec<Quote>, arrived: Instant) {
        if self.is_holding() {
            self.hold(quotes, arrived);
            self.offer_held();
        } else {
            self.offer(quotes, arrived);
        }
    }

    pub(super) fn offer_held(&mut self) {
        if let Some((arrived, quotes)) = self.held.take_if(|_| !self.queue.sender.is_full()) {
            self.offer(quotes.into_values(), arrived);
        }
    }

    fn offer(&mut self, quotes: Vec<Quote>, arrived: Instant) {
        let sent = self.queue.try_send(FromFeed { event: Event::Quotes(quotes), arrived, step: None });
        if let Err(TrySendError::Full(FromFeed { event: Event::Quotes(quotes), .. })) = sent {
            self.hold(quotes, arrived);
        }
    }

    fn hold(&mut self, quotes: Vec<Quote>, arrived: Instant) {
        let (_, held) = self.held.get_or_insert_with(|| (arrived, SymbolMap::default()));
        for quote in quotes {
            let older = held.get(quote.symbol);
            self.meters.quotes_conflated.fetch_add(older.is_some().into(), Relaxed);
            if older.is_none_or(|older| quote.follows(older) || quote.at.day() > older.at.day()) {
                held.insert(quote.symbol, quote);
            }
        }
    }

    /// For what is never dropped: waits for room.
    pub(super) async fn send(&mut self, mut message: FromFeed) {
        while let Err(TrySendError::Full(returned)) = self.queue.try_send(message) {
            message = returned;
            tokio::time::sleep(RETRY).await;
        }
    }
}
