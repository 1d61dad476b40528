//! Shows a continuation's days as if the data folder had them, in the folder's own conventions.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, OnceLock},
};

use qlive_contracts::{BadInput, Day, Symbol, bundle::Universe};

use super::{
    series::{Listed, Series, value_at},
    source::Source,
};
use crate::{
    continuation::Continuation,
    conventions::{Basis, ChainedBar, Conventions, LastTrade, can_build, checked_units},
    index_codes::is_index,
    source_bars::{SourceBar, SourceBars},
};

/// The unit of volume is settled from this many instruments.
const INSTRUMENTS_COMPARED: usize = 64;

#[derive(Debug)]
pub(super) struct Continued {
    pub(super) continuation: Continuation,
    folder: Source,
    /// The folder's own days, and the continuation's days after them.
    folder_days: Vec<Day>,
    days: Vec<Day>,
    /// Only a folder that qlive imported is known to have a source's other fields in the source's units.
    is_imported: bool,
    /// The files are read when a bar is first needed.
    bars: OnceLock<Result<Vec<SourceBars>, BadInput>>,
    new_listings: OnceLock<BTreeSet<Symbol>>,
    conventions: OnceLock<Conventions>,
    last_trades: Mutex<BTreeMap<Symbol, Option<LastTrade>>>,
}

impl Continued {
    pub(super) fn new(continuation: Continuation, folder: Source, folder_days: Vec<Day>, is_imported: bool) -> Self {
        let days = continuation.days.iter().copied().filter(|day| Some(day) > folder_days.last()).collect();
        Self {
            continuation,
            folder,
            folder_days,
            days,
            is_imported,
            bars: OnceLock::new(),
            new_listings: OnceLock::new(),
            conventions: OnceLock::new(),
            last_trades: Mutex::default(),
        }
    }

    pub(super) fn days(&self) -> &[Day] {
        &self.days
    }

    pub(super) fn folder_ends(&self) -> Day {
        self.folder_days[self.folder_days.len() - 1]
    }

    fn bars(&self) -> Result<&[SourceBars], BadInput> {
        let read = || self.days.iter().map(|&day| self.continuation.read_day(day)).collect();
        self.bars.get_or_init(read).as_deref().map_err(BadInput::clone)
    }

    /// The instrument's bars, each with its row and its day's table.
    fn bars_of(&self, symbol: Symbol) -> Result<Vec<(usize, &SourceBars, &SourceBar)>, BadInput> {
        let mut found = Vec::new();
        for (row, table) in (self.folder_days.len()..).zip(self.bars()?) {
            if let Ok(position) = table.rows.binary_search_by_key(&symbol, |row| row.bar.symbol) {
                found.push((row, table, &table.rows[position]));
            }
        }
        Ok(found)
    }

    /// The stocks that were listed after the folder's end. A folder of chosen stocks gets none.
    pub(super) fn new_listings(&self) -> Result<&BTreeSet<Symbol>, BadInput> {
        let bars = self.bars()?;
        Ok(self.new_listings.get_or_init(|| {
            let in_folder: BTreeSet<Symbol> = self.folder.instruments().map(|(symbol, _)| symbol).collect();
            let exchanges: BTreeSet<u8> = in_folder.iter().map(|symbol| symbol.exchange() as u8).collect();
            let stocks = |table: &SourceBars| -> BTreeSet<Symbol> {
                let symbols = table.rows.iter().map(|row| row.bar.symbol);
                symbols.filter(|&symbol| is_stock(symbol) && exchanges.contains(&(symbol.exchange() as u8))).collect()
            };
            let at_first = bars.first().map(stocks).unwrap_or_default();
            let has_whole_market = at_first.intersection(&in_folder).count() * 10 >= at_first.len() * 9;
            let all = bars.iter().filter(|_| has_whole_market).flat_map(stocks);
            all.filter(|symbol| !in_folder.contains(symbol)).collect()
        }))
    }

    /// `None` for an instrument that the folder has no trade of.
    fn last_trade(&self, symbol: Symbol, name: &str) -> Result<Option<LastTrade>, BadInput> {
        let mut known = self.last_trades.lock().expect("nothing panics while it is held");
        if let Some(&last) = known.get(&symbol) {
            return Ok(last);
        }
        let [close, factor, volume] = LastTrade::FIELDS.map(|field| self.folder.series(symbol, name, field));
        let fields = [close?, factor?, volume?];
        let row = (0..self.folder_days.len()).rev().find(|&row| !value_at(&fields[0], row).is_nan());
        let last = row.map(|row| {
            let [adjusted_close, factor, volume] = fields.each_ref().map(|field| value_at(field, row).into());
            LastTrade { adjusted_close, factor, volume }
        });
        known.insert(symbol, last);
        Ok(last)
    }

    /// The first day's volumes settle a unit that the folder itself does not show.
    fn settled(&self, conventions: Conventions) -> Result<Conventions, BadInput> {
        if conventions.volume_unit_from != Basis::Assumed {
            return Ok(conventions);
        }
        if let Some(&settled) = self.conventions.get() {
            return Ok(settled);
        }
        let mut compared = Vec::new();
        for (symbol, name) in self.folder.instruments().filter(|&(symbol, _)| !is_index(symbol)) {
            if let Some((_, _, first)) = self.bars_of(symbol)?.first() {
                compared.extend(self.last_trade(symbol, &name)?.map(|last| ChainedBar::new(first.bar, last)));
            }
            if compared.len() == INSTRUMENTS_COMPARED {
                break;
            }
        }
        Ok(*self.conventions.get_or_init(|| checked_units(compared.iter(), conventions).unwrap_or(conventions)))
    }

    /// Whether the continued days have the field as the folder means it.
    pub(super) fn has_field(&self, field: &str, conventions: &Conventions) -> Result<bool, BadInput> {
        let is_given = |table: &SourceBars| table.columns.iter().any(|column| column == field);
        Ok(can_build(field, conventions) || (self.is_imported && self.bars()?.iter().all(is_given)))
    }

    /// Adds the continued days to the folder's own `series` of a field that [`Continued::has_field`].
    pub(super) fn extend(
        &self,
        series: &mut Option<Series>,
        (symbol, name): (Symbol, &str),
        field: &str,
        conventions: Conventions,
    ) -> Result<(), BadInput> {
        let bars = self.bars_of(symbol)?;
        let Some(&(first_row, _, first)) = bars.first() else { return Ok(()) };
        if series.is_none() && !self.is_field_of_new_listing(symbol, field)? {
            return Ok(());
        }
        let conventions = self.settled(conventions)?;
        let mut last = self.last_trade(symbol, name)?.unwrap_or(LastTrade::before_first(&first.bar, &conventions));
        if !last.factor.is_normal() {
            let cause = "has no adjustment factor, so no history source can continue it; import unadjusted prices";
            return Err(BadInput::new(format_args!("{symbol} in the data folder"), cause));
        }
        let (start, values) = series.get_or_insert((first_row, Vec::new()));
        for (row, table, source) in bars {
            let chained = ChainedBar::new(source.bar, last);
            let value = match table.columns.iter().position(|column| column == field) {
                Some(column) if !can_build(field, &conventions) => source.value(column),
                _ => chained.value(field, &conventions),
            };
            values.resize(row - *start, f32::NAN);
            values.push(value as f32);
            last = chained.as_last_trade(&conventions);
        }
        Ok(())
    }

    /// A new listing has the fields that the folder's other stocks have.
    pub(super) fn is_field_of_new_listing(&self, symbol: Symbol, field: &str) -> Result<bool, BadInput> {
        if !self.new_listings()?.contains(&symbol) {
            return Ok(false);
        }
        let other = self.folder.instruments().find(|&(other, _)| is_stock(other));
        Ok(other.is_some_and(|(other, name)| self.folder.has_field(other, &name, field)))
    }

    /// Carries a market's list on. `all` follows the bars, and any other list follows the source's own, if it has one.
    pub(super) fn extend_list(&self, listed: &mut Listed, universe: &Universe) -> Result<(), BadInput> {
        let (Universe::Market(market), Some(&last_day)) = (universe, self.days.last()) else { return Ok(()) };
        let entry = |symbol: Symbol| (symbol.to_string().to_lowercase(), Vec::new());
        if market.eq_ignore_ascii_case("all") {
            for &symbol in self.new_listings()? {
                listed.entry(symbol).or_insert_with(|| entry(symbol));
            }
            for (&symbol, (_, spans)) in listed {
                let bars = self.bars_of(symbol)?;
                let Some(((_, _, first), (_, _, last))) = bars.first().zip(bars.last()) else { continue };
                match spans.iter_mut().max_by_key(|(_, end)| *end) {
                    Some((_, end)) => *end = last.day.max(*end),
                    None => spans.push((first.day, last.day)),
                }
            }
        } else if let Some(lists) = self.continuation.members.get(&market.to_lowercase()) {
            let (members, known_until) = latest_members(listed);
            for (symbol, spans) in lists.spans(members, known_until.plus(1), last_day) {
                listed.entry(symbol).or_insert_with(|| entry(symbol)).1.extend(spans);
            }
        }
        Ok(())
    }
}

/// The members on the last day that a list covers, with that day.
pub(super) fn latest_members(listed: &Listed) -> (BTreeSet<Symbol>, Day) {
    let ends = || listed.iter().flat_map(|(&symbol, (_, spans))| spans.iter().map(move |&(_, last)| (symbol, last)));
    let known_until = ends().map(|(_, last)| last).max().unwrap_or(Day::MIN);
    (ends().filter(|&(_, last)| last == known_until).map(|(symbol, _)| symbol).collect(), known_until)
}

/// Funds have codes from 1 in Shenzhen and from 5 in Shanghai, and bonds have codes from 1.
fn is_stock(symbol: Symbol) -> bool {
    !is_index(symbol) && !matches!(symbol.code() / 100_000, 1 | 5)
}
