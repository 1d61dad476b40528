//! The bars of one step, which is one bar or several days, as Qlib's exchange sees them.

use qlive_contracts::{Day, Side, Stamp, Symbol, bundle::QlibBacktest};
use qlive_market::Row;
use qlive_strategies::portfolio::QlibQuote;

pub(crate) struct Quotes<'a> {
    /// There is at least one day.
    days: Vec<DayQuotes<'a>>,
    signals: Vec<Stamp>,
    research: &'a QlibBacktest,
}

struct DayQuotes<'a> {
    row: Row<'a>,
    /// Ascending indices of the instruments that are listed on the day.
    listed: Vec<usize>,
}

impl<'a> Quotes<'a> {
    /// `rows` are the step's days, and it trades the scores of `signals`.
    pub(crate) fn new(rows: &[Row<'a>], signals: Vec<Stamp>, research: &'a QlibBacktest) -> Self {
        let day = |&row: &Row<'a>| DayQuotes {
            row,
            listed: row.members(0).map(|members| members.indices).unwrap_or_default(),
        };
        Self { days: rows.iter().map(day).collect(), signals, research }
    }

    /// Qlib dates a step by its first day.
    pub(crate) fn stamp(&self) -> Stamp {
        self.days[0].row.stamp()
    }

    /// The day at whose prices the step is dealt and valued.
    pub(crate) fn last_day(&self) -> Day {
        self.days[self.days.len() - 1].row.day()
    }

    pub(crate) fn signals(&self) -> &[Stamp] {
        &self.signals
    }

    fn index(&self, symbol: Symbol) -> Option<usize> {
        self.days[0].row.symbols().binary_search(&symbol).ok()
    }

    /// The close of the day before the step; with `however_old`, the latest before the step.
    pub(crate) fn previous_close(&self, symbol: Symbol, however_old: bool) -> Option<f64> {
        let first = self.days[0].row;
        let (yesterday, index) = (first.back_to(first.number().checked_sub(1)?)?, self.index(symbol)?);
        let traded = yesterday.last_traded(index).filter(|row| however_old || row.number() == yesterday.number())?;
        Some(traded.value("close", index).into())
    }

    /// One such bar makes Qlib ignore lots for the whole backtest.
    pub(crate) fn lacks_a_factor(&self) -> bool {
        self.days.iter().any(|DayQuotes { row, listed }| {
            let (closes, factors) = (row.values("close"), row.values("factor"));
            listed.iter().any(|&index| !closes[index].is_nan() && factors[index].is_nan())
        })
    }

    /// The step's days on which the instrument is listed, suspended or not.
    fn listed(&self, index: usize) -> impl DoubleEndedIterator<Item = Row<'a>> {
        self.days.iter().filter(move |day| day.listed.binary_search(&index).is_ok()).map(|day| day.row)
    }

    /// A field's last value in the step, which is an earlier day's if the last day has none.
    fn last(&self, field: &str, index: usize) -> Option<f64> {
        self.listed(index).map(|row| f64::from(row.value(field, index))).rfind(|value| !value.is_nan())
    }

    pub(crate) fn close(&self, symbol: Symbol) -> Option<f64> {
        self.last("close", self.index(symbol)?)
    }

    /// With no side, either limit blocks. Limits are judged by the closing return, whatever the deal price. A limit
    /// blocks a step only if the instrument is at it, or suspended, on every day.
    pub(crate) fn tradable(&self, symbol: Symbol, side: Option<Side>) -> Option<QlibQuote> {
        let (index, threshold) = (self.index(symbol)?, self.research.limit_threshold as f32);
        let is_at_limit = |direction: f32| {
            self.listed(index)
                .all(|row| row.value("close", index).is_nan() || direction * row.value("change", index) >= threshold)
        };
        if (side != Some(Side::Sell) && is_at_limit(1.0)) || (side != Some(Side::Buy) && is_at_limit(-1.0)) {
            return None;
        }
        self.quote(symbol)
    }

    pub(crate) fn quote(&self, symbol: Symbol) -> Option<QlibQuote> {
        let index = self.index(symbol)?;
        let close = self.last("close", index)?;
        let deal_price = |field: &str| self.last(field, index).filter(|&price| price > 1e-8).unwrap_or(close);
        let volumes = self.listed(index).map(|row| f64::from(row.value("volume", index)));
        Some(QlibQuote {
            buy_price: deal_price(&self.research.buy_price_field),
            sell_price: deal_price(&self.research.sell_price_field),
            factor: self.last("factor", index).unwrap_or(f64::NAN),
            volume: volumes.filter(|volume| !volume.is_nan()).reduce(|sum, volume| sum + volume).unwrap_or(f64::NAN),
            change: self.last("change", index).unwrap_or(f64::NAN),
        })
    }
}
