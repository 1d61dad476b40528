//! The feed's way into the engine's queue. When the engine or the tape is behind, an instrument's newer quote
//! replaces its older one. This happens before the tape, so a replay sees what the engine saw.

use std::{
    mem,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use crossbeam::channel::TrySendError;
use qlive_contracts::{Event, Quote, SymbolMap};

use super::{buffers::Buffers, engine_thread::FromFeed, health::Meters, queue::Queue};

pub(super) const RETRY: Duration = Duration::from_millis(1);

pub(super) struct Outbox {
    queue: Queue<FromFeed>,
    buffers: Arc<Buffers>,
    meters: Arc<Meters>,
    /// The link fills it, and then offers it.
    pub(super) quotes: Vec<Quote>,
    /// With the arrival of the oldest, so that waiting counts in the latency.
    held: Option<(Instant, SymbolMap<Quote>)>,
}

impl Outbox {
    pub(super) fn new(queue: Queue<FromFeed>, buffers: Arc<Buffers>, meters: Arc<Meters>) -> Self {
        Self { queue, buffers, meters, quotes: Vec::new(), held: None }
    }

    pub(super) fn is_holding(&self) -> bool {
        self.held.is_some()
    }

    /// Never waits.
    pub(super) fn offer_quotes(&mut self, arrived: Instant) {
        match (!self.is_holding()).then(|| self.buffer_to_send()).flatten() {
            Some(spare) => {
                let quotes = mem::replace(&mut self.quotes, spare);
                self.send_quotes(quotes, arrived);
            }
            None => {
                self.queue.meter.times_full.fetch_add((!self.is_holding()).into(), Relaxed);
                self.hold(arrived);
                self.offer_held();
            }
        }
    }

    pub(super) fn offer_held(&mut self) {
        if self.is_holding()
            && let Some(mut buffer) = self.buffer_to_send()
            && let Some((arrived, held)) = self.held.take()
        {
            buffer.clear();
            buffer.extend_from_slice(held.values());
            self.send_quotes(buffer, arrived);
        }
    }

    fn buffer_to_send(&self) -> Option<Vec<Quote>> {
        if self.queue.sender.is_full() { None } else { self.buffers.take() }
    }

    /// There is room, since nothing else sends to this queue.
    fn send_quotes(&self, quotes: Vec<Quote>, arrived: Instant) {
        _ = self.queue.try_send(FromFeed { event: Event::Quotes(quotes), arrived, step: None });
    }

    fn hold(&mut self, arrived: Instant) {
        let (_, held) = self.held.get_or_insert_with(|| (arrived, SymbolMap::default()));
        let mut conflated = 0;
        for quote in &self.quotes {
            let older = held.get(quote.symbol);
            conflated += u64::from(older.is_some());
            if older.is_none_or(|older| quote.follows(older) || quote.at.day() > older.at.day()) {
                held.insert(quote.symbol, *quote);
            }
        }
        self.meters.quotes_conflated.fetch_add(conflated, Relaxed);
    }

    /// For a simulated clock, which waits for each frame and so never runs out of buffers.
    pub(super) fn take_quotes(&mut self) -> Vec<Quote> {
        mem::replace(&mut self.quotes, self.buffers.take().unwrap_or_default())
    }

    /// For what is never dropped: waits for room.
    pub(super) async fn send(&mut self, mut message: FromFeed) {
        while let Err(TrySendError::Full(returned)) = self.queue.try_send(message) {
            message = returned;
            tokio::time::sleep(RETRY).await;
        }
    }
}
