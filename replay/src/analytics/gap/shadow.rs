//! The steps under research rules. Unlike a backtest, they follow changes of capital and of bundle.

use std::collections::BTreeMap;

use qlive_contracts::{
    BadInput, Calendar, Day, Hash, Movement, Score, Side, Stamp, Symbol, SymbolMap, Timing,
    bundle::{self, KernelRun},
};
use qlive_strategies::portfolio::Ranking;

use super::{
    ladder::Dealt,
    run::{Run, is_capital},
};
use crate::{
    analytics::context::{AttributionContext, Bars},
    backtest::{
        DayScores, Period, PositionRow,
        research::{Account, Backtest, Market, QlibStrategy, Quotes},
    },
    statistics::float,
};

pub(super) struct Markets<'a> {
    pub(super) bars: Bars<'a>,
    of_qlib: BTreeMap<Hash, Market>,
}

impl<'a> Markets<'a> {
    pub(super) fn load(
        context: &AttributionContext<'a>,
        days: &[Day],
        scores: &[&DayScores],
    ) -> Result<Self, BadInput> {
        let period =
            Period { days: days.to_vec(), first_signal_day: days[0], last_signal_day: days[0], cut_from: None };
        let mut of_qlib = BTreeMap::new();
        for (&hash, strategy) in &context.strategies {
            let research = &strategy.manifest().research;
            if let bundle::Backtest::Qlib(settings) = &research.backtest {
                of_qlib
                    .insert(hash, Market::load((research, settings), context.provider, &period, &context.rules.as_of)?);
            }
        }
        let mut scored = SymbolMap::default();
        for score in scores.iter().flat_map(|days| days.values().flatten()) {
            scored.insert(score.symbol, score.symbol);
        }
        Ok(Self { bars: context.bars(scored.into_values())?, of_qlib })
    }

    /// Scores carry the closes that were known when they were made.
    pub(super) fn restate(&mut self, journalled: &DayScores) {
        for history in self.of_qlib.values_mut().map(|market| &mut market.history).chain(&mut self.bars.history) {
            for (&day, scores) in journalled {
                for score in scores.iter().filter(|score| !score.suspended && score.close.is_positive()) {
                    history.restate_close(day, score.symbol, score.close);
                }
            }
        }
    }
}

/// An account that follows research rules, in adjusted units.
struct Shadow<'a> {
    cash: f64,
    positions: Vec<PositionRow<Stamp>>,
    bars: &'a Bars<'a>,
    run: Run,
}

/// `scores` has what is ranked on each signal day's evening.
pub(super) fn run(
    context: &AttributionContext<'_>,
    days: &[Day],
    markets: &Markets<'_>,
    scores: &DayScores,
) -> Result<Run, BadInput> {
    let cash = float(context.opening_capital());
    let bars = &markets.bars;
    let mut shadow = Shadow { cash, positions: Vec::new(), bars, run: Run::default() };
    let mut running = None::<(Hash, Backtest<'_>, QlibStrategy)>;
    for (at, &day) in days.iter().enumerate() {
        for movement in context.movements_before(days, at).filter(|movement| is_capital(movement.kind)) {
            shadow.take(day, movement);
        }
        let spec = context.instance_history.spec_on(day).expect("it has days only if it was planned for");
        let signal_day = context.provider.row_from(day).checked_sub(1).map(|row| context.provider.days()[row]);
        let scores = signal_day.and_then(|day| scores.get(&day)).map_or(&[][..], Vec::as_slice);
        match &context.strategies[&spec.bundle].manifest().research.backtest {
            bundle::Backtest::Qlib(settings) => {
                let (_, backtest, qlib_strategy) = match running.take().filter(|(bundle, ..)| *bundle == spec.bundle) {
                    Some(same) => running.insert(same),
                    None => {
                        let backtest = markets.of_qlib[&spec.bundle].backtest(settings)?;
                        running.insert((spec.bundle, backtest, QlibStrategy::new(spec.rule)))
                    }
                };
                shadow.trade_as_qlib((day, &context.rules.calendar), backtest, qlib_strategy, scores);
            }
            bundle::Backtest::QuantEam(kernel) => shadow.trade_as_kernel(day, kernel, scores),
        }
    }
    Ok(shadow.run)
}

impl Shadow<'_> {
    fn factor(&self, day: Day, symbol: Symbol) -> f64 {
        let traded =
            self.bars.row(day, symbol).and_then(|(row, index)| Some(row.last_traded(index)?.value("factor", index)));
        traded.map(f64::from).filter(|factor| *factor > 0.0).unwrap_or(1.0)
    }

    fn change(&mut self, date: Day, instrument: Symbol, amount: f64, price: f64) {
        match self.positions.iter_mut().find(|held| held.instrument == instrument) {
            Some(held) => held.amount += amount,
            None => self.positions.push(PositionRow {
                date: date.into(),
                instrument,
                amount,
                price,
                weight: 0.0,
                count_day: 1,
            }),
        }
        self.positions.retain(|held| held.amount > 1e-9);
    }

    fn held(&self, symbol: Symbol) -> f64 {
        self.positions.iter().find(|held| held.instrument == symbol).map_or(0.0, |held| held.amount)
    }

    /// Shares that it lacks leave as their value in cash.
    fn take(&mut self, day: Day, movement: &Movement) {
        self.cash += float(movement.value());
        if let Some(moved) = movement.shares {
            let factor = self.factor(day, moved.symbol);
            let amount = (moved.quantity.0 as f64 / factor).max(-self.held(moved.symbol));
            let price = moved.price.as_f64() * factor;
            self.cash -= amount * price;
            self.change(day, moved.symbol, amount, price);
        }
    }

    fn trade_as_qlib(
        &mut self,
        (day, calendar): (Day, &Calendar),
        backtest: &Backtest<'_>,
        qlib_strategy: &mut QlibStrategy,
        scores: &[Score],
    ) {
        let mut account = backtest.account(self.cash, &self.positions);
        let rank = |_: &Quotes<'_>, account: &Account<'_>| Ranking::new(scores, account.days_held().into_keys(), |_| 0);
        self.positions.clear();
        let (orders, close) =
            backtest.trade_day((day, calendar), qlib_strategy, &mut account, rank, &mut self.positions);
        for order in orders {
            let shares = (order.deal_amount * self.factor(day, order.instrument)).round();
            self.run.note(day, (order.instrument, order.side), Dealt { shares, value: order.value, fees: order.cost });
        }
        self.cash = close.cash;
        self.run.equity.push(close.account);
    }

    /// Entries come first, each for the cash over the number of instruments not held.
    fn trade_as_kernel(&mut self, day: Day, kernel: &KernelRun, scores: &[Score]) {
        let bars = self.bars;
        let mut symbols = kernel.symbols.clone();
        let bar_of = |symbol: Symbol| bars.row(day, symbol).and_then(|(row, index)| row.bar(index));
        symbols.sort();
        for (side, sign) in [(Side::Buy, 1.0), (Side::Sell, -1.0)] {
            for &(_, symbol) in &symbols {
                let is_signalled = scores.iter().any(|score| score.symbol == symbol && score.value * sign > 0.0);
                let held = self.held(symbol);
                let flat = symbols.iter().filter(|(_, listed)| self.held(*listed) == 0.0).count();
                let can_act = (held == 0.0) == (side == Side::Buy);
                if !is_signalled || !can_act {
                    continue;
                }
                let Some(bar) = bar_of(symbol) else {
                    continue;
                };
                let base = if kernel.fills_at == Timing::Open { bar.open } else { bar.close };
                let price = base * (1.0 + sign * kernel.slippage_bps / 1e4);
                let amount = if side == Side::Buy { self.cash.max(0.0) / flat as f64 / price } else { held };
                let value = amount * price;
                let shares = (amount * self.factor(day, symbol)).round();
                let fees = value * kernel.commission_bps / 1e4;
                self.cash -= sign * value + fees;
                self.change(day, symbol, sign * amount, price);
                self.run.note(day, (symbol, side), Dealt { shares, value, fees });
            }
        }
        for held in &mut self.positions {
            held.price = bar_of(held.instrument).map_or(held.price, |bar| bar.close);
        }
        self.run.equity.push(self.cash + self.positions.iter().map(|held| held.amount * held.price).sum::<f64>());
    }
}
