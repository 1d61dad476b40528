//! Turns one day's snapshots from public sources into the inputs that a gateway would have given.

use qlive_contracts::{Day, InstrumentDay, PriceLimits, Profile, Quote, Shares, Side, Symbol, SymbolMap, Timestamp};
use qlive_engine::Rules;
use qlive_policies::{Listing, Phase, Sessions};

use super::snapshot::{Snapshot, Status};

/// Tencent and TDX round volume to lots, so on a change of source it may step back by less than one.
const ROUNDING: Shares = Shares(100);
/// A source with no time is taken to have stopped once nothing at all has changed for so long.
const FROZEN_AFTER_SECONDS: i32 = 120;

pub struct DayOfQuotes {
    pub day: Day,
    /// What the engine has been told.
    details: SymbolMap<InstrumentDay>,
    quotes: SymbolMap<Quote>,
    /// When any price or size last changed.
    changed_at: Option<Timestamp>,
}

/// The details must reach the engine before the quotes.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct News {
    pub details: Vec<InstrumentDay>,
    pub quotes: Vec<Quote>,
}

impl DayOfQuotes {
    pub fn new(day: Day) -> Self {
        Self { day, details: SymbolMap::default(), quotes: SymbolMap::default(), changed_at: None }
    }

    /// Whether any snapshot of the instrument has come today.
    pub fn knows(&self, symbol: Symbol) -> bool {
        self.details.get(symbol).is_some()
    }

    /// Whether nothing more can come for the instrument today.
    pub fn is_final(&self, symbol: Symbol, sessions: &Sessions) -> bool {
        self.details.get(symbol).is_some_and(|details| details.suspended)
            || self.quotes.get(symbol).is_some_and(|quote| quote.at >= self.day.at(sessions.close))
    }

    /// Returns what the engine has yet to be told. `profile_of` gives what else is known of an instrument.
    pub fn take(&mut self, snapshots: Vec<Snapshot>, rules: &Rules, profile_of: impl Fn(Symbol) -> Profile) -> News {
        let sessions = &rules.market.sessions;
        let mut news = News::default();
        for snapshot in snapshots {
            let quote = &snapshot.quote;
            // Until the source turns to the new day, it shows the last day's prices under today's time.
            let is_yesterdays = quote.at.day() != self.day
                || (quote.at.time() < sessions.opening_uncross && quote.volume.is_positive());
            if !quote.reference.is_positive() || (is_yesterdays && snapshot.status != Status::NotListed) {
                continue;
            }
            if !self.details.get(quote.symbol).is_some_and(|known| still_hold(known, &snapshot)) {
                let details = self.details_of(&snapshot, rules, profile_of(quote.symbol));
                self.details.insert(details.symbol, details.clone());
                news.details.push(details);
            }
            if snapshot.status == Status::Trading {
                news.quotes.extend(self.next_quote(&snapshot, sessions));
            }
        }
        news
    }

    fn details_of(&self, snapshot: &Snapshot, rules: &Rules, known: Profile) -> InstrumentDay {
        let Quote { symbol, reference, .. } = snapshot.quote;
        let profile = Profile { name: snapshot.name.clone(), ..Profile::default() }.or(&known);
        // The limits that one source gave stay when another takes over.
        let earlier = self.details.get(symbol).filter(|earlier| earlier.reference == reference);
        let by_rule = || {
            // The exchanges put N before a name on its first day, and C on the next days that have no limits.
            let is_marked_new = profile.name.as_deref().is_some_and(|name| {
                name.strip_prefix(['N', 'C']).is_some_and(|rest| !rest.trim_start().starts_with(|c: char| c.is_ascii()))
            });
            let listed_on = profile.listed_on.filter(|&day| day >= rules.calendar.first_day());
            let days_listed = listed_on.map(|day| rules.calendar.between(day.plus(1), self.day).len() as u32);
            let listing =
                Listing { risk_warning: profile.has_risk_warning(), days_listed, limit_rate: profile.limit_rate };
            rules.market.board(symbol).filter(|_| !is_marked_new)?.price_limits(self.day, reference, listing)
        };
        let inferred =
            || earlier.map_or_else(by_rule, |earlier| earlier.limits).filter(|&it| encloses(it, &snapshot.quote));
        let limits = snapshot.limits.or_else(inferred);
        let suspended = snapshot.status != Status::Trading;
        InstrumentDay { symbol, day: self.day, reference, limits, suspended, distribution: None, profile }
    }

    /// Returns `None` if the snapshot says nothing new.
    fn next_quote(&mut self, snapshot: &Snapshot, sessions: &Sessions) -> Option<Quote> {
        let mut quote = Quote { at: exchange_time(&snapshot.quote, sessions), ..snapshot.quote };
        // A real price whose size was rounded to 0 must not look like an empty side, which means a sealed limit.
        for level in quote.bids.iter_mut().chain(&mut quote.asks).filter(|level| level.price.is_positive()) {
            level.size = level.size.max(Shares(1));
        }
        let held = self.quotes.get(quote.symbol);
        if let Some(held) = held.filter(|held| quote.volume > held.volume - ROUNDING) {
            quote.at = quote.at.max(held.at);
            if quote.volume < held.volume {
                (quote.volume, quote.amount_cents) = (held.volume, held.amount_cents);
            }
        }
        let held_as_of_now = held.map(|&held| Quote { at: quote.at, ..held });
        if held_as_of_now != Some(quote) {
            self.changed_at = self.changed_at.max(Some(quote.at));
        }
        let unchanged_ms = self.changed_at.map_or(0, |at| sessions.trading_millis(at.time(), quote.at.time()));
        if held == Some(&quote) || (!snapshot.has_time && unchanged_ms > i64::from(FROZEN_AFTER_SECONDS) * 1000) {
            return None;
        }
        self.quotes.insert(quote.symbol, quote);
        Some(quote)
    }
}

fn still_hold(details: &InstrumentDay, snapshot: &Snapshot) -> bool {
    let has_same_limits = match snapshot.limits {
        Some(limits) => details.limits == Some(limits),
        None => details.limits.is_none_or(|limits| encloses(limits, &snapshot.quote)),
    };
    has_same_limits
        && details.reference == snapshot.quote.reference
        && details.suspended == (snapshot.status != Status::Trading)
}

/// Trading beyond the limits that the rules give shows that the day has others, or none.
fn encloses(limits: PriceLimits, quote: &Quote) -> bool {
    let prices = [quote.high, quote.low, quote.bids[0].price, quote.asks[0].price];
    prices.into_iter().all(|price| !price.is_positive() || limits.contains(price))
}

/// A source's time runs on through lunch and after the close, where the exchange's stops.
fn exchange_time(quote: &Quote, sessions: &Sessions) -> Timestamp {
    let day = quote.at.day();
    let time = quote.at.time();
    if time >= sessions.close {
        // A book whose best prices are equal is the closing auction's, which has yet to be matched.
        let is_unmatched = quote.best(Side::Buy).is_some() && quote.best(Side::Buy) == quote.best(Side::Sell);
        return day.at(sessions.close).plus_seconds(if is_unmatched { -1 } else { 0 });
    }
    if time > sessions.lunch && sessions.phase(time) == Phase::Pause { day.at(sessions.lunch) } else { quote.at }
}
