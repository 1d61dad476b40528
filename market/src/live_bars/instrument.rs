//! One instrument's minutes of a day, from the differences between its snapshots.

use std::ops::Range;

use qlive_contracts::{MINUTES_A_DAY, Price, Quote, Shares, Timestamp};
use serde::{Deserialize, Serialize};

/// After so many snapshots in a row that are later and yet have less volume, the one before them was the wrong one.
const SNAPSHOTS_THAT_OUTVOTE: u8 = 3;

/// Trading in a stretch of time. Its prices mean nothing without volume.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Traded {
    pub(super) open: Price,
    pub(super) high: Price,
    pub(super) low: Price,
    pub(super) close: Price,
    pub(super) volume: Shares,
    pub(super) amount_cents: i64,
}

impl Traded {
    pub(super) fn flat(price: Price) -> Self {
        Self { open: price, high: price, low: price, close: price, ..Self::default() }
    }

    pub(super) fn then(self, later: Self) -> Self {
        if !later.volume.is_positive() {
            return self;
        }
        if !self.volume.is_positive() {
            return later;
        }
        Self {
            open: self.open,
            high: self.high.max(later.high),
            low: self.low.min(later.low),
            close: later.close,
            volume: self.volume + later.volume,
            amount_cents: self.amount_cents + later.amount_cents,
        }
    }

    /// A snapshot's running totals count even the trades that fell between snapshots.
    fn day_so_far(quote: &Quote) -> Self {
        let Some(close) = quote.traded() else { return Self::default() };
        let [open, high, low] =
            [quote.open, quote.high, quote.low].map(|price| if price.is_positive() { price } else { close });
        Self { open, high, low, close, volume: quote.volume, amount_cents: quote.amount_cents }
    }

    /// A new high or low of the day must have been made in between.
    fn since(self, before: Self) -> Self {
        if !before.volume.is_positive() {
            return self;
        }
        Self {
            high: if self.high > before.high { self.high } else { self.close },
            low: if self.low < before.low { self.low } else { self.close },
            volume: self.volume - before.volume,
            amount_cents: self.amount_cents - before.amount_cents,
            ..Self::flat(self.close)
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct InstrumentMinutes {
    pub(super) reference: Price,
    /// The minute of its first snapshot.
    pub(super) first_minute: u32,
    /// It has every minute from the start, so that memory does not grow with the day.
    minutes: Vec<Traded>,
    latest_at: Timestamp,
    /// The totals that are in `minutes` already.
    counted: Traded,
    contradictions: u8,
}

impl InstrumentMinutes {
    pub(super) fn new(reference: Price, first_minute: u32) -> Self {
        Self {
            reference,
            first_minute,
            minutes: vec![Traded::default(); MINUTES_A_DAY as usize],
            latest_at: Timestamp::default(),
            counted: Traded::default(),
            contradictions: 0,
        }
    }

    /// Adds what has traded since its previous snapshot to `minute`, which must still be open.
    pub(super) fn add(&mut self, quote: &Quote, minute: u32) {
        if quote.at < self.latest_at {
            return;
        }
        let totals = Traded::day_so_far(quote);
        if totals.volume < self.counted.volume {
            self.contradictions += 1;
            if self.contradictions == SNAPSHOTS_THAT_OUTVOTE && totals.volume.is_positive() {
                self.counted = totals;
            }
            self.contradictions %= SNAPSHOTS_THAT_OUTVOTE;
            return;
        }
        self.contradictions = 0;
        self.latest_at = quote.at;
        if !self.counted.volume.is_positive() {
            self.reference = quote.reference;
        }
        let bar = &mut self.minutes[minute as usize];
        let traded = totals.since(self.counted);
        if traded.volume.is_positive() {
            *bar = bar.then(traded);
        } else if bar.volume.is_positive() {
            // Some feeds restate the amount with no new volume.
            bar.amount_cents += traded.amount_cents;
        } else {
            return;
        }
        self.counted = totals;
    }

    pub(super) fn is_whole(&self) -> bool {
        self.minutes.len() == MINUTES_A_DAY as usize
    }

    pub(super) fn minute(&self, minute: u32) -> Traded {
        self.minutes[minute as usize]
    }

    /// The latest price of these minutes, if any had a trade.
    pub(super) fn last_price(&self, minutes: Range<u32>) -> Option<Price> {
        minutes.rev().map(|minute| self.minute(minute)).find(|it| it.volume.is_positive()).map(|it| it.close)
    }
}
