//! A trading day's minute bars, as far as the feed has given them.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use qlive_contracts::{
    Bar, BarEnd, CONTINUOUS_MINUTES, Day, Event, MINUTES_A_DAY, Quote, Shares, Symbol, SymbolMap, TimeOfDay, Timestamp,
    closed_minutes, minute_of,
};

use super::instrument::{InstrumentMinutes, Traded};

/// Nothing trades before the opening auction ends, so a snapshot's totals until then are yesterday's.
const FIRST_TRADES: TimeOfDay = TimeOfDay::hms(9, 25, 0);
/// A snapshot stamped further ahead than this would make every true one after it look delayed.
const MAX_CLOCK_LEAD_SECONDS: i32 = 60;
/// One thinly traded stock may be quiet for a minute. A feed that is quiet for this many whole minutes is down.
const OUTAGE_MINUTES: usize = 2;

#[derive(Debug, Clone)]
pub struct LiveDay {
    pub(super) day: Day,
    pub(super) instruments: SymbolMap<(Symbol, InstrumentMinutes)>,
    /// Each instrument that the feed calls suspended, with the minute in which it first did.
    pub(super) suspended: BTreeMap<Symbol, u32>,
    /// For each minute, whether any snapshot came in it.
    pub(super) heard: Vec<bool>,
    pub(super) closed: u32,
    latest_quote: Timestamp,
}

/// How much of a stretch of time the feed has shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    Whole,
    /// An outage hid its start. What traded in the outage is known from the totals, and is spread evenly over it.
    Estimated,
    /// An outage hid its end, so its bars are estimates too, or have yet to be known.
    EndUnseen,
}

/// Every quoted instrument's bar of the same minutes, in the exchange's prices.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FeedBars {
    pub end: BarEnd,
    /// One in which nothing traded has no volume, and stands at the last price.
    pub bars: Vec<Bar>,
    pub suspended: Vec<Symbol>,
    pub coverage: Coverage,
}

impl LiveDay {
    pub fn new(day: Day) -> Self {
        Self {
            day,
            instruments: SymbolMap::default(),
            suspended: BTreeMap::new(),
            heard: vec![false; MINUTES_A_DAY as usize],
            closed: 0,
            latest_quote: Timestamp::default(),
        }
    }

    pub fn day(&self) -> Day {
        self.day
    }

    pub fn is_empty(&self) -> bool {
        self.instruments.values().is_empty()
    }

    pub fn symbols(&self) -> BTreeSet<Symbol> {
        self.instruments.values().iter().map(|&(symbol, _)| symbol).collect()
    }

    /// Takes the engine's next input, which came at `now`.
    pub fn take(&mut self, now: Timestamp, event: &Event) {
        if now.day() != self.day {
            return;
        }
        match event {
            Event::Quotes(quotes) => quotes.iter().for_each(|quote| self.add(quote, now)),
            Event::Instruments(all) => {
                for details in all.iter().filter(|details| details.suspended && details.day == self.day) {
                    self.suspended.entry(details.symbol).or_insert(self.closed);
                }
            }
            _ => {}
        }
        self.closed = self.closed.max(closed_minutes(now, self.latest_quote));
    }

    /// A closed minute never changes, so the trades of a late snapshot go to the first that is open.
    #[inline]
    fn add(&mut self, quote: &Quote, now: Timestamp) {
        if quote.at.day() != self.day || quote.at > now.plus_seconds(MAX_CLOCK_LEAD_SECONDS) {
            return;
        }
        self.latest_quote = self.latest_quote.max(quote.at);
        let time = quote.at.time();
        let minute = minute_of(time).max(self.closed);
        if self.instruments.get(quote.symbol).is_none() {
            self.instruments.insert(quote.symbol, (quote.symbol, InstrumentMinutes::new(quote.reference, minute)));
        }
        if time >= FIRST_TRADES {
            self.heard[minute as usize] = true;
            self.instruments.get_mut(quote.symbol).expect("it is there now").1.add(quote, minute);
        }
    }

    /// The minutes in which an instrument traded, each with its end.
    pub fn traded_minutes(&self, symbol: Symbol) -> impl Iterator<Item = (BarEnd, Bar)> {
        let own = self.instruments.get(symbol).into_iter();
        let minutes = own.flat_map(|(_, own)| (0..MINUTES_A_DAY).map(move |minute| (minute, own)));
        minutes.filter(|(minute, own)| own.minute(*minute).volume.is_positive()).map(move |(minute, own)| {
            (BarEnd { day: self.day, minutes: minute + 1 }, bar(symbol, own, own.minute(minute)))
        })
    }

    /// The bars of `minutes`, as they are known once `known` minutes have closed.
    pub fn bars(&self, minutes: Range<u32>, known: u32) -> FeedBars {
        let outages = self.outages(known);
        let hides = |minute: u32| outages.iter().any(|outage| outage.contains(&minute));
        let coverage = if hides(minutes.end - 1) || !self.heard.contains(&true) {
            Coverage::EndUnseen
        } else if minutes.start.checked_sub(1).is_some_and(hides) {
            Coverage::Estimated
        } else {
            Coverage::Whole
        };
        // The minute after an outage has all that traded in it.
        let spread: Vec<Range<u32>> =
            outages.iter().filter(|outage| outage.end < known).map(|outage| outage.start..outage.end + 1).collect();
        let share = |own: &InstrumentMinutes, minute: u32| match spread.iter().find(|it| it.contains(&minute)) {
            Some(stretch) => share_of(own.minute(stretch.end - 1), stretch, minute),
            None => own.minute(minute),
        };

        let is_flagged = |symbol: Symbol| self.suspended.get(&symbol).is_some_and(|&since| since < minutes.end);
        let mut bars = Vec::with_capacity(self.instruments.values().len());
        for (symbol, own) in self.instruments.values() {
            let traded = minutes.clone().fold(Traded::default(), |so_far, minute| so_far.then(share(own, minute)));
            if traded.volume.is_positive() {
                bars.push(bar(*symbol, own, traded));
            } else if own.first_minute < minutes.end {
                let price = own.last_price(0..minutes.start).or((!is_flagged(*symbol)).then_some(own.reference));
                bars.extend(price.map(|price| bar(*symbol, own, Traded::flat(price))));
            }
        }
        let has_traded = |symbol| self.instruments.get(symbol).and_then(|(_, own)| own.last_price(0..minutes.end));
        let suspended = self.suspended.keys().copied().filter(|&it| is_flagged(it) && has_traded(it).is_none());
        FeedBars { end: BarEnd { day: self.day, minutes: minutes.end }, bars, suspended: suspended.collect(), coverage }
    }

    /// Some feeds send nothing during the closing auction, so silence counts there only if it began earlier.
    fn outages(&self, known: u32) -> Vec<Range<u32>> {
        let mut outages = Vec::new();
        let mut start = 0;
        for run in self.heard[..known as usize].chunk_by(|one, next| one == next) {
            let end = start + run.len() as u32;
            let is_long = end.min(CONTINUOUS_MINUTES).saturating_sub(start) as usize >= OUTAGE_MINUTES;
            if !run[0] && (is_long || start == 0) {
                outages.push(start..end);
            }
            start = end;
        }
        outages
    }
}

fn bar(symbol: Symbol, own: &InstrumentMinutes, traded: Traded) -> Bar {
    let Traded { open, high, low, close, volume, amount_cents } = traded;
    Bar { symbol, reference: own.reference, open, high, low, close, volume, amount_cents }
}

/// One minute's even share of what traded in `stretch`. The last minute has the real prices, and what is left over.
fn share_of(whole: Traded, stretch: &Range<u32>, minute: u32) -> Traded {
    let count = stretch.len() as i64;
    let volume = whole.volume.0 / count;
    let amount_cents = volume * whole.open.0 / 10;
    if minute + 1 < stretch.end {
        return Traded { volume: Shares(volume), amount_cents, ..Traded::flat(whole.open) };
    }
    let volume = whole.volume - Shares(volume * (count - 1));
    Traded { volume, amount_cents: volume.0 * whole.close.0 / 10, ..whole }
}
