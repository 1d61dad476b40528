//! Downloads the whole market one day after another, and stops at the first day that is not yet complete.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{Bar, Calendar, Day, Symbol};
use qlive_market::{SourceBar, SourceBars};

use super::client::{Tushare, code_of};
use crate::sources::error::SourceError;

/// The calls that add fields to a day's bars. Each field keeps Tushare's name and unit.
const MORE_FIELDS: [&str; 4] = ["adj_factor", "fund_adj", "daily_basic", "moneyflow"];
/// A bar has these already.
const NO_FIELDS: [&str; 3] = ["ts_code", "trade_date", "close"];
/// No holiday has had so many weekdays.
const LONGEST_HOLIDAY: usize = 10;
/// A day is short if it lacks more than one in this many of the stocks that traded the day before.
const SHORT_BY_ONE_IN: usize = 50;

/// A day that Tushare has not finished. It may only be late, so it is asked for again next time.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{day} is not complete yet: {cause}")]
pub struct Incomplete {
    pub day: Day,
    cause: String,
}

type Stocks = BTreeMap<Symbol, Bar>;

pub struct DayDownload<'a> {
    client: &'a mut Tushare,
    calendar: &'a Calendar,
    /// The days that have yet to be asked for, the next one last.
    days: Vec<Day>,
    has_more_fields: bool,
    /// The latest complete day's stocks, and the calls that had rows for it.
    previous: Stocks,
    previous_calls: BTreeSet<&'static str>,
    /// The next day with bars, if it has been looked at already.
    ahead: Option<(Day, Stocks)>,
    index_bars: BTreeMap<Day, Vec<Bar>>,
    pub incomplete: Option<Incomplete>,
}

impl<'a> DayDownload<'a> {
    /// Each day is held against the one before it, so `first` should be the last day that the caller has already.
    /// Outside the `calendar`, every weekday is tried.
    pub fn new(
        client: &'a mut Tushare,
        calendar: &'a Calendar,
        (first, last): (Day, Day),
        has_more_fields: bool,
    ) -> Self {
        let all = (0..).map(|back| last.plus(-back)).take_while(|&day| day >= first);
        let days = all.filter(|&day| calendar.is_trading_day(day).unwrap_or(!day.is_weekend())).collect();
        Self {
            client,
            calendar,
            days,
            has_more_fields,
            previous: Stocks::new(),
            previous_calls: BTreeSet::new(),
            ahead: None,
            index_bars: BTreeMap::new(),
            incomplete: None,
        }
    }

    pub fn days_left(&self) -> usize {
        self.days.len() + usize::from(self.ahead.is_some())
    }

    /// Fetches the bars of these indices for all of the days, if the account may.
    pub fn add_indices(&mut self, indices: &[Symbol]) -> Result<(), SourceError> {
        let Some((first, last)) = self.days.last().zip(self.days.first()) else { return Ok(()) };
        for &index in indices {
            let (code, first, last) = (code_of(index), first.compact(), last.compact());
            let parameters = [("ts_code", &*code), ("start_date", &first), ("end_date", &last)];
            let Some(table) = self.client.call_if_allowed("index_daily", &parameters)? else { break };
            for (day, bar) in table.bars()?.into_iter().filter(|(_, bar)| bar.symbol == index) {
                self.index_bars.entry(day).or_default().push(bar);
            }
        }
        Ok(())
    }

    /// Returns `None` after the last complete day.
    pub fn next_day(&mut self) -> Result<Option<(Day, SourceBars)>, SourceError> {
        let expected = self.ahead.as_ref().map(|(day, _)| *day).or(self.days.last().copied());
        let Some(expected) = expected.filter(|_| self.incomplete.is_none()) else { return Ok(None) };
        self.look_ahead()?;
        let Some((day, stocks)) = self.ahead.take() else {
            return Ok(self.stop(expected, "it has no bars".to_owned()));
        };
        // With no calendar, only the reference prices show that the empty days were a holiday.
        if day > expected
            && !self.previous.is_empty()
            && !mostly(self.previous.keys(), |symbol| self.was_idle(symbol, &stocks))
        {
            return Ok(self.stop(expected, "it has no bars".to_owned()));
        }
        if let Some(cause) = self.shortfall(&stocks)? {
            return Ok(self.stop(day, cause));
        }
        let mut bars = SourceBars::of_day(day, stocks.values().copied());
        let calls = self.add_others(day, &mut bars)?;
        if let Some(late) = self.previous_calls.difference(&calls).next().copied() {
            self.look_ahead()?;
            if self.ahead.is_none() {
                return Ok(self.stop(day, format!("it has no {late}")));
            }
        }
        self.previous = stocks;
        self.previous_calls = calls;
        Ok(Some((day, bars)))
    }

    fn stop(&mut self, day: Day, cause: String) -> Option<(Day, SourceBars)> {
        self.incomplete = Some(Incomplete { day, cause });
        None
    }

    /// Finds the next day with bars. It passes over an empty day only if that may be a holiday.
    fn look_ahead(&mut self) -> Result<(), SourceError> {
        for _ in 0..=LONGEST_HOLIDAY {
            let Some(&day) = self.days.last().filter(|_| self.ahead.is_none()) else { break };
            self.days.pop();
            let bars = self.client.call("daily", &[("trade_date", &day.compact())])?.bars()?;
            let stocks: Stocks =
                bars.into_iter().filter(|(own, _)| *own == day).map(|(_, bar)| (bar.symbol, bar)).collect();
            if !stocks.is_empty() {
                self.ahead = Some((day, stocks));
            } else if self.calendar.is_trading_day(day) == Ok(true) && !self.previous.is_empty() {
                self.days.push(day);
                break;
            }
        }
        Ok(())
    }

    /// Whether `later` agrees that the stock has not traded since the previous complete day.
    fn was_idle(&self, symbol: &Symbol, later: &Stocks) -> bool {
        later.get(symbol).is_none_or(|bar| bar.reference == self.previous[symbol].close)
    }

    /// Many stocks have been suspended at once before, and the next day's reference prices show when that is so.
    fn shortfall(&mut self, stocks: &Stocks) -> Result<Option<String>, SourceError> {
        let absent: Vec<Symbol> = self.previous.keys().copied().filter(|symbol| !stocks.contains_key(symbol)).collect();
        if absent.len() * SHORT_BY_ONE_IN <= self.previous.len() {
            return Ok(None);
        }
        self.look_ahead()?;
        let is_real =
            self.ahead.as_ref().is_some_and(|(_, later)| mostly(absent.iter(), |symbol| self.was_idle(symbol, later)));
        Ok((!is_real)
            .then(|| format!("it lacks {} of the {} stocks of the day before", absent.len(), self.previous.len())))
    }

    /// Adds the day's indices, funds and other fields. Returns the calls that had rows.
    fn add_others(&mut self, day: Day, bars: &mut SourceBars) -> Result<BTreeSet<&'static str>, SourceError> {
        let date = day.compact();
        let mut calls = BTreeSet::new();
        let funds = self.client.call_if_allowed("fund_daily", &[("trade_date", &date)])?.unwrap_or_default().bars()?;
        let funds: Stocks =
            funds.into_iter().filter(|(own, _)| *own == day).map(|(_, bar)| (bar.symbol, bar)).collect();
        let indices = self.index_bars.remove(&day).unwrap_or_default();
        let has_funds = !funds.is_empty();
        for (api, more) in [("fund_daily", funds.into_values().collect()), ("index_daily", indices)] {
            let known: BTreeSet<Symbol> = bars.rows.iter().map(|row| row.bar.symbol).collect();
            calls.extend((!more.is_empty()).then_some(api));
            let new = more.into_iter().filter(|bar: &Bar| !known.contains(&bar.symbol));
            bars.rows.extend(new.map(|bar| SourceBar::new(day, bar)));
        }
        for api in MORE_FIELDS.into_iter().filter(|&api| self.has_more_fields && (has_funds || api != "fund_adj")) {
            let table = self.client.call_if_allowed(api, &[("trade_date", &date)])?.unwrap_or_default();
            let is_field = |name: &&String| !NO_FIELDS.contains(&name.as_str()) && is_plain(name);
            for field in table.fields.iter().filter(is_field) {
                let of_day = table.rows().filter(|row| row.day("trade_date") == Some(day));
                let values: BTreeMap<Symbol, f64> =
                    of_day.filter_map(|row| row.symbol("ts_code").zip(row.number(field))).collect();
                if !values.is_empty() {
                    bars.set_column(field, &values);
                    calls.insert(api);
                }
            }
        }
        Ok(calls)
    }
}

fn mostly<'a>(symbols: impl ExactSizeIterator<Item = &'a Symbol>, holds: impl Fn(&Symbol) -> bool) -> bool {
    let count = symbols.len();
    symbols.filter(|symbol| holds(symbol)).count() * 2 > count
}

/// A field's name becomes part of a file's.
fn is_plain(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_')
}
