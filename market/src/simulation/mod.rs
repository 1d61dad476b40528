//! Markets for the simulated gateway and for replay: the same steps reach the engine either way.

mod course;
mod daily;
mod minutes;
mod path;
mod recorded;
mod step;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use qlive_contracts::{
    BadInput, Day, Distribution, Event, Quote, Symbol, SymbolMap, TimeOfDay, Timestamp, bundle::Universe,
};
use qlive_policies::{AsOfPolicy, Frozen, MarketPolicy};

use self::minutes::MinuteBars;
pub use self::{daily::instrument_day, step::Step};
use crate::{
    history::History,
    minute_history::MinuteHistory,
    provider::{MinuteFolder, Provider},
};

/// What to tell anyone who is shown results from expanded daily bars.
pub const INVENTED_PATH: &str = "Quotes are simulated: each day's open, high, low, close and volume come from the data, but the intraday path and the order book are invented.";

/// The same for a market of minute bars.
pub const INVENTED_INSIDE_BARS: &str = "Quotes are simulated: they add up to the data's own minute bars, but the path inside a bar and the order book are invented.";

/// Says what is real in a market that is simulated from this data.
pub fn describe_simulation(provider: &Provider) -> String {
    provider.minutes().map_or(INVENTED_PATH.to_owned(), |minutes| minutes.description())
}

/// When the day's instrument details are announced.
const DETAILS_AT: TimeOfDay = TimeOfDay::hms(8, 30, 0);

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
    Minutes(Box<MinuteBars>),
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
        let history = daily::load(provider, &Universe::Market("all".to_owned()), &days, &rules)?;
        Ok(Self {
            source: Source::Daily(Box::new(history), provider.minutes().cloned()),
            days,
            rules,
            evening: evening(as_of),
        })
    }

    /// The folder's bars from `start` to `end`, for the universe and the instruments that expressions name.
    pub fn from_minute_bars(
        folder: &MinuteFolder,
        quoted: (&Universe, &[Symbol]),
        (start, end): (Day, Day),
        rules: Arc<Frozen<MarketPolicy>>,
        as_of: &AsOfPolicy,
    ) -> Result<Self, BadInput> {
        let days = folder.daily().days_between(start, end)?.to_vec();
        let source = Source::Minutes(Box::new(MinuteBars::load(folder, quoted, &days, &rules)?));
        Ok(Self { source, days, rules, evening: evening(as_of) })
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
        let history = match &self.source {
            Source::Daily(history, _) => history,
            Source::Minutes(minutes) => &minutes.days,
            Source::Recorded(_) => return None,
        };
        daily::distribution_of(history, day, symbol, &self.rules)
    }

    /// The steps of one of [`SimulatedMarket::days`].
    pub fn steps(&self, day: Day) -> Vec<Step> {
        self.each_step(day, None).collect()
    }

    /// The same, made only as they are taken. The quotes of an instrument that is not in `quoted` may be left out.
    pub fn each_step(&self, day: Day, quoted: Option<&BTreeSet<Symbol>>) -> Box<dyn Iterator<Item = Step> + '_> {
        let (details, batches) = match &self.source {
            Source::Minutes(minutes) => {
                let (details, quotes) = minutes.session(day, &self.rules);
                let morning = Step { at: day.at(DETAILS_AT), event: Event::Instruments(details) };
                let evening = self.evening.map(|time| Step { at: day.at(time), event: Event::Tick });
                return Box::new([morning].into_iter().chain(quotes).chain(evening));
            }
            Source::Daily(history, minutes) => daily::session(history, minutes.as_deref(), day, &self.rules, quoted),
            Source::Recorded(by_day) => recorded::session(&by_day[&day], day, &self.rules),
        };
        let mut events = BTreeMap::from(self.evening.map(|time| (day.at(time), Event::Tick)));
        events.extend(batches.into_iter().map(|(at, quotes)| (at, Event::Quotes(quotes))));
        events.insert(day.at(DETAILS_AT), Event::Instruments(details));
        Box::new(events.into_iter().map(|(at, event)| Step { at, event }))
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
