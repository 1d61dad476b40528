//! Markets for the simulated gateway and for replay: the same steps reach the engine either way.

mod course;
mod daily;
mod path;
mod recorded;

use std::{collections::BTreeMap, sync::Arc};

use qlive_contracts::{BadInput, Day, Distribution, Event, Quote, Symbol, SymbolMap, TimeOfDay, Timestamp};
use qlive_policies::{AsOfPolicy, Frozen, MarketPolicy};

pub use self::daily::instrument_day;
use crate::{history::History, minute_history::MinuteHistory, provider::Provider};

/// What to tell anyone who is shown results from expanded daily bars.
pub const INVENTED_PATH: &str = "Quotes are simulated: each day's open, high, low, close and volume come from the data, but the intraday path and the order book are invented.";

/// Says what is real in a market that is simulated from this data.
pub fn describe_simulation(provider: &Provider) -> String {
    provider.minutes().map_or(INVENTED_PATH.to_owned(), |minutes| minutes.description())
}

/// When the day's instrument details are announced.
const DETAILS_AT: TimeOfDay = TimeOfDay::hms(8, 30, 0);

/// What a gateway sends at one moment. A day's steps have rising times.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    pub at: Timestamp,
    pub event: Event,
}

/// Gives each day's events as a gateway would send them.
#[derive(Debug)]
pub struct SimulatedMarket {
    source: Source,
    days: Vec<Day>,
    rules: Arc<Frozen<MarketPolicy>>,
    evening: [TimeOfDay; 2],
}

#[derive(Debug)]
enum Source {
    Daily(Box<History>, Option<Arc<MinuteHistory>>),
    Recorded(BTreeMap<Day, Vec<Quote>>),
}

impl SimulatedMarket {
    /// Daily bars from `start` to `end`, each expanded to snapshots along the provider's minute bars or an invented path.
    pub fn from_daily_bars(
        provider: &Provider,
        start: Day,
        end: Day,
        rules: Arc<Frozen<MarketPolicy>>,
        as_of: &AsOfPolicy,
    ) -> Result<Self, BadInput> {
        let days = provider.days_between(start, end)?.to_vec();
        let history = daily::load(provider, &days, &rules)?;
        Ok(Self {
            source: Source::Daily(Box::new(history), provider.minutes().cloned()),
            days,
            rules,
            evening: evening(as_of),
        })
    }

    pub fn from_snapshots(quotes: Vec<Quote>, rules: Arc<Frozen<MarketPolicy>>, as_of: &AsOfPolicy) -> Self {
        let mut by_day: BTreeMap<Day, Vec<Quote>> = BTreeMap::new();
        for quote in quotes {
            by_day.entry(quote.at.day()).or_default().push(quote);
        }
        let days = by_day.keys().copied().collect();
        Self { source: Source::Recorded(by_day), days, rules, evening: evening(as_of) }
    }

    pub fn days(&self) -> &[Day] {
        &self.days
    }

    /// A moment before the first step of `day`, for a simulation to start at.
    pub fn dawn(day: Day) -> Timestamp {
        day.at(TimeOfDay::hms(0, 0, 0))
    }

    /// What a holder of `symbol` receives if `day` is an ex-date.
    pub fn distribution(&self, day: Day, symbol: Symbol) -> Option<Distribution> {
        let Source::Daily(history, _) = &self.source else { return None };
        daily::distribution_of(history, day, symbol, &self.rules)
    }

    /// The steps of one of [`SimulatedMarket::days`].
    pub fn steps(&self, day: Day) -> Vec<Step> {
        let (details, batches) = match &self.source {
            Source::Daily(history, minutes) => daily::session(history, minutes.as_deref(), day, &self.rules),
            Source::Recorded(by_day) => recorded::session(&by_day[&day], day, &self.rules),
        };
        let mut events = BTreeMap::from(self.evening.map(|time| (day.at(time), Event::Tick)));
        events.extend(batches.into_iter().map(|(at, quotes)| (at, Event::Quotes(quotes))));
        events.insert(day.at(DETAILS_AT), Event::Instruments(details));
        events.into_iter().map(|(at, event)| Step { at, event }).collect()
    }
}

fn evening(as_of: &AsOfPolicy) -> [TimeOfDay; 2] {
    [as_of.bars_final_at, as_of.history_deadline]
}

/// A day's steps for a client that has seen everything up to `seen`. As a real feed does for a new
/// subscriber, it starts with the details and each instrument's latest snapshot.
pub fn steps_after(mut steps: Vec<Step>, seen: Timestamp) -> Vec<Step> {
    let future = steps.split_off(steps.partition_point(|step| step.at <= seen));
    if future.is_empty() {
        return future;
    }
    let mut latest = SymbolMap::default();
    let mut catch_up = Vec::new();
    for step in steps {
        match step.event {
            Event::Instruments(_) => catch_up.push(step.event),
            Event::Quotes(quotes) => {
                for quote in quotes {
                    latest.insert(quote.symbol, quote);
                }
            }
            _ => {}
        }
    }
    if !latest.values().is_empty() {
        catch_up.push(Event::Quotes(latest.into_values()));
    }
    catch_up.into_iter().map(|event| Step { at: seen, event }).chain(future).collect()
}
