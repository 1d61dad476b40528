//! An instance's record, with the history and the bundles that explain it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use qlive_contracts::{
    BadInput, Bar, Day, Hash, InstrumentDay, Money, OpenPlan, Price, Side, Symbol, Timestamp, Timing,
    bundle::{Backtest, Research, Universe},
};
use qlive_engine::Rules;
use qlive_market::{History, MinuteFolder, Provider, Row, instrument_day};
use qlive_strategies::Strategy;

use super::instance_history::InstanceHistory;
use crate::{
    backtest::{exchange::stamp_at, market::minute_folder},
    ledger::{DayEnd, Ledger, LedgerFill},
};

/// How far back the close before a suspension is looked for.
const LOOKBACK_ROWS: usize = 250;

/// All that is needed to explain one instance's record.
pub struct AttributionContext<'a> {
    pub ledger: &'a Ledger,
    pub instance_history: &'a InstanceHistory,
    /// The compiled strategy of every bundle that the instance has run.
    pub strategies: BTreeMap<Hash, Arc<Strategy>>,
    pub provider: &'a Provider,
    pub rules: &'a Rules,
}

impl<'a> AttributionContext<'a> {
    pub(crate) fn closes(&self) -> &'a [DayEnd] {
        self.ledger.closes(&self.instance_history.name)
    }

    pub(crate) fn fills(&self) -> impl Iterator<Item = &'a LedgerFill> {
        self.ledger.fills.iter().filter(|fill| fill.owner.as_ref() == Some(&self.instance_history.name))
    }

    /// The instance's plans, in the order in which they were made.
    pub(crate) fn plans(&self) -> Vec<&'a OpenPlan> {
        let mut plans: Vec<_> =
            self.ledger.plans().filter(|open| open.plan.instance == self.instance_history.name).collect();
        plans.sort_by_key(|open| (open.made_at, open.plan.follows.is_some()));
        plans
    }

    /// The instance's present strategy, if it decides during the day. A replacement never changes that.
    pub(crate) fn intraday_strategy(&self) -> Option<&Strategy> {
        let strategy = &self.strategies[&self.instance_history.spec_on(Day::MAX)?.bundle];
        strategy.manifest().research.intraday.map(|_| &**strategy)
    }

    pub(crate) fn research_on(&self, trade_day: Day) -> Option<&Research> {
        Some(&self.strategies[&self.instance_history.spec_on(trade_day)?.bundle].manifest().research)
    }

    /// Loads the bars of every instrument that the instance has planned or traded, and of `more`.
    pub(crate) fn bars(&self, more: impl IntoIterator<Item = Symbol>) -> Result<Bars<'a>, BadInput> {
        let planned = self.plans().into_iter().flat_map(|open| &open.plan.lines).map(|line| line.symbol);
        let moved = self.instance_history.movements.iter().filter_map(|(_, movement)| Some(movement.shares?.symbol));
        let all: BTreeSet<Symbol> =
            planned.chain(moved).chain(self.fills().map(|fill| fill.trade.symbol)).chain(more).collect();
        let known = self.provider.known(&Vec::from_iter(all))?;
        let mut fields = BTreeSet::new();
        for research in self.strategies.values().map(|strategy| &strategy.manifest().research) {
            fields.extend([Side::Buy, Side::Sell].map(|side| deal_field(research, side)));
        }
        let first = self.closes().first().map_or(self.provider.last_day(), |close| close.day);
        let fields = Vec::from_iter(fields);
        let first_row = self.provider.row_from(first).saturating_sub(LOOKBACK_ROWS);
        let load = || self.provider.load_bars(&Universe::Instruments(known.clone()), &fields, first_row);
        // An instance may trade on bars that its minute history does not have yet, or with no such history at all.
        let folder =
            self.intraday_strategy().and_then(|strategy| minute_folder(strategy, self.provider).ok().flatten());
        let minutes = folder.and_then(|folder| {
            let quoted = Universe::Instruments(known.iter().copied().filter(|&symbol| folder.has(symbol)).collect());
            let rows = folder.row_from(first)..folder.rows();
            Some((folder.load(&quoted, &[], &[&fields[..], &["factor"]].concat(), rows).ok()?, folder))
        });
        Ok(Bars { history: (!known.is_empty()).then(load).transpose()?, minutes, rules: self.rules })
    }
}

fn deal_field(research: &Research, side: Side) -> &str {
    match (&research.backtest, side) {
        (Backtest::Qlib(settings), Side::Buy) => &settings.buy_price_field,
        (Backtest::Qlib(settings), Side::Sell) => &settings.sell_price_field,
        (Backtest::QuantEam(run), _) if run.fills_at == Timing::Open => "open",
        (Backtest::QuantEam(_), _) => "close",
    }
}

/// History as the exchange showed it.
pub(crate) struct Bars<'a> {
    pub(crate) history: Option<History>,
    /// An intraday instance's own bars.
    minutes: Option<(History, MinuteFolder)>,
    rules: &'a Rules,
}

impl Bars<'_> {
    pub(crate) fn row(&self, day: Day, symbol: Symbol) -> Option<(Row<'_>, usize)> {
        let row = self.history.as_ref()?.at_close(day, &self.rules.as_of).ok()?;
        Some((row, row.symbols().binary_search(&symbol).ok()?))
    }

    pub(crate) fn session(&self, day: Day, symbol: Symbol) -> Option<(InstrumentDay, Option<Bar>)> {
        let (row, index) = self.row(day, symbol)?;
        instrument_day(row, index, self.rules.market.board(symbol)?)
    }

    pub(crate) fn bar(&self, day: Day, symbol: Symbol) -> Option<Bar> {
        self.session(day, symbol)?.1
    }

    /// The unadjusted price at which research deals. `None` on a day without trades.
    pub(crate) fn deal_price(&self, research: &Research, day: Day, (symbol, side): (Symbol, Side)) -> Option<Price> {
        let (row, index) = self.row(day, symbol)?;
        let close = self.bar(day, symbol)?.close;
        Some(row.raw_price(deal_field(research, side), index, self.rules.market.board(symbol)?.tick).unwrap_or(close))
    }

    /// The same for a trade at some time of the day, which an intraday strategy deals at the price of that bar.
    pub(crate) fn deal_price_at(&self, research: &Research, at: Timestamp, key: (Symbol, Side)) -> Option<Price> {
        let (symbol, side) = key;
        let deals_by_the_day =
            research.intraday.is_none() || (research.bar_length().is_none() && deal_field(research, side) == "close");
        if deals_by_the_day {
            return self.deal_price(research, at.day(), key);
        }
        let (history, folder) = self.minutes.as_ref()?;
        let row = history.at_close(stamp_at(Some(folder), at), &self.rules.as_of).ok()?;
        let (index, tick) = (row.symbols().binary_search(&symbol).ok()?, self.rules.market.board(symbol)?.tick);
        row.raw_price(deal_field(research, side), index, tick).or(row.raw_price("close", index, tick))
    }

    /// A price of the evening before, on the terms of `day`, which may be an ex-date.
    pub(crate) fn carried_to(&self, day: Day, symbol: Symbol, price: Price) -> Money {
        let distribution = self.session(day, symbol).and_then(|(details, _)| details.distribution);
        distribution.map_or(price.yuan(), |paid| (price.yuan() - paid.cash) / (Money::ONE + paid.bonus_shares))
    }
}
