//! The steps under exchange rules: the daemon's own planner and books, a day at a time at reference prices.

use qlive_contracts::{
    BadInput, Book, Day, Instance, InstanceSpec, Locate, Money, Movement, MovementKind, Scores, ShareMovement, Shares,
    Side, Stage, Symbol,
    bundle::{Backtest, Research},
    cents,
};
use qlive_engine::preview;
use qlive_execution::books;
use qlive_policies::{CostPolicy, ids};
use qlive_risk::prices_within_threshold;
use rust_decimal::Decimal;

use super::{
    dealing::{DayBook, Deal, FillModel, whole},
    ladder::Step,
    realised::{RealisedDay, RealisedExecution, RealisedTrade, policy_fees},
    run::{Key, Run, is_capital},
};
use crate::{
    analytics::context::{AttributionContext, Bars},
    statistics::float,
};

const POLICIES: &str = "the policies";

/// Gives the scores of a signal day, for an instance with the replay's own book.
pub(super) type ScoresOf<'a> = &'a mut dyn FnMut(Day, &Instance) -> Result<Option<Scores>, BadInput>;

/// Replays the days on the instance's own scores, with every real effect up to and including `step`.
pub(super) fn run(
    context: &AttributionContext<'_>,
    days: &[Day],
    bars: &Bars<'_>,
    realised: &RealisedExecution,
    step: Step,
) -> Result<Run, BadInput> {
    let journalled = &mut |day, _: &Instance| Ok(context.instance_history.scores.get(&day).cloned());
    run_on(context, days, (bars, journalled), realised, step)
}

pub(super) fn run_on(
    context: &AttributionContext<'_>,
    days: &[Day],
    (bars, scores_of): (&Bars<'_>, ScoresOf<'_>),
    realised: &RealisedExecution,
    step: Step,
) -> Result<Run, BadInput> {
    let AttributionContext { instance_history, provider, rules, .. } = context;
    let mut book = Book::with_cash(context.opening_capital());
    let mut run = Run::default();
    for (at, &day) in days.iter().enumerate() {
        let (own, research) = instance_history.spec_on(day).zip(context.research_on(day)).expect("it was planned for");
        let mut spec: InstanceSpec = own.clone();
        if step < Step::Risk {
            spec.policies.risk = rules.library.risk(ids::RESEARCH_RISK).at(POLICIES)?.reference().clone();
        }
        let is_charge =
            |kind| step >= Step::Fees && matches!(kind, MovementKind::FeeCorrection | MovementKind::DividendTax);
        for movement in context.movements_before(days, at) {
            if is_capital(movement.kind) || is_charge(movement.kind) {
                take(&mut book, movement);
            }
        }

        let signal_day = provider.days()[provider.row_from(day).saturating_sub(1)];
        let instance = Instance { book: book.clone(), ..Instance::new(spec.clone(), Stage::Auto) };
        let scores = scores_of(signal_day, &instance)?;
        let plan = scores.map(|scores| preview(rules, &instance, &scores, signal_day)).transpose().at(POLICIES)?;
        open(&mut book, bars, day);

        let cost = rules.library.cost(&spec.policies.cost.id).at(POLICIES)?;
        let real = &realised.0[&day];
        let mut model = AttributionStep { context, spec: &spec, bars, research, cost: &cost, real, day, step };
        let taxes = (step >= Step::Fees).then_some(model.cost);
        let mut day_book = DayBook { book: &mut book, day, market: &rules.market, taxes, done: Vec::new() };
        for (&(_, key), other) in real.unplanned.iter().filter(|((cause, _), _)| *cause <= step) {
            day_book.book(key, model.repeat(key, other, day_book.book.held(key.0)));
        }
        let execution = rules.library.execution(&spec.policies.execution.id).at(POLICIES)?;
        day_book.work(&spec, &execution, plan.as_ref().map_or(&[], |plan| &plan.lines), &mut model);
        for (key, deal) in day_book.done {
            run.note(day, key, deal.into());
        }
        for (&symbol, position) in &mut book.positions {
            position.mark = bars.bar(day, symbol).map_or(position.mark, |bar| bar.close);
        }
        run.equity.push(float(book.equity()));
    }
    Ok(run)
}

/// Shares that the book lacks leave as their value in cash.
fn take(book: &mut Book, movement: &Movement) {
    book.cash += movement.value();
    if let Some(moved) = movement.shares {
        let quantity = moved.quantity.max(-book.held(moved.symbol));
        book.cash -= moved.price.value_of(quantity);
        books::move_shares(
            book,
            ShareMovement { quantity, sellable: quantity, ..moved },
            moved.price.value_of(quantity),
        );
    }
}

/// Dividends, bonus shares and yesterday's taxes are paid at once, as on paper.
fn open(book: &mut Book, bars: &Bars<'_>, day: Day) {
    for symbol in book.positions.keys().copied().collect::<Vec<Symbol>>() {
        let Some((details, _)) = bars.session(day, symbol) else { continue };
        let due = details.distribution.and_then(|distribution| {
            Some((distribution, books::entitlement(&book.positions[&symbol], day, distribution)?))
        });
        if let Some((distribution, due)) = due {
            let mark = details.reference;
            let ratio = mark.yuan() / (mark.yuan() * (Decimal::ONE + distribution.bonus_shares) + distribution.cash);
            books::book_distribution(book, (symbol, day), due, (mark, ratio.round_dp(12))).expect("it is entitled");
        }
    }
    book.cash += book.cash_due();
    book.dues.clear();
    books::settle(book);
}

struct AttributionStep<'a> {
    context: &'a AttributionContext<'a>,
    spec: &'a InstanceSpec,
    bars: &'a Bars<'a>,
    research: &'a Research,
    cost: &'a CostPolicy,
    real: &'a RealisedDay,
    day: Day,
    step: Step,
}

impl AttributionStep<'_> {
    fn research_cost(&self, (symbol, side): Key, value: Money) -> f64 {
        let value = float(value);
        match &self.research.backtest {
            Backtest::Qlib(settings) => {
                let traded = self.bars.bar(self.day, symbol).map_or(value, |bar| float(bar.close.value_of(bar.volume)));
                let rate = if side == Side::Buy { settings.buy_cost } else { settings.sell_cost };
                (value * (rate + settings.impact_cost * (value / traded).powi(2))).max(settings.min_cost)
            }
            Backtest::QuantEam(run) => value * (run.commission_bps + run.slippage_bps) / 1e4,
        }
    }

    fn priced(&self, key: Key, real: Option<&RealisedTrade>, shares: Shares, price: Money) -> Deal {
        let value = (price * Money::from(shares.0)).round_dp(8);
        let ratio = |real: &RealisedTrade| match self.step {
            Step::ExchangeRules => None,
            // Splitting a line into orders, each with its minimum commission, is part of how it was executed.
            Step::Slippage => real.deal.fees.checked_div(self.fees(key, real.deal.value)),
            _ => real.deal.fees.checked_div(real.policy_fees),
        };
        Deal { shares, value, fees: cents(self.fees(key, value) * real.and_then(ratio).unwrap_or(Decimal::ONE)) }
    }

    /// A trade that no rule of the strategy made. A sell takes the same part of the holding.
    fn repeat(&self, key: Key, real: &RealisedTrade, held: Shares) -> Deal {
        let part = if key.1 == Side::Sell { Money::from(held.0).checked_div(real.wanted.0.into()) } else { None };
        let shares = whole(Money::from(real.deal.shares.0) * part.unwrap_or(Decimal::ONE));
        let price = if self.step < Step::Slippage { real.arrival.or(real.price()) } else { real.price() };
        self.priced(key, Some(real), shares, price.unwrap_or_default())
    }

    /// At its limit, or in a day of one price, nobody is on the other side.
    fn is_sealed(&self, key @ (symbol, side): Key) -> bool {
        let Some((details, Some(bar))) = self.bars.session(self.day, symbol) else { return true };
        let limit = details.limits.map(|limits| limits.edge(side));
        self.bars.deal_price(self.research, self.day, key) == limit
            || (bar.high == bar.low && (bar.close >= bar.reference) == (side == Side::Buy))
    }

    /// Whether the run's threshold holds the line back at the price that it would trade at.
    fn is_past_threshold(&self, key @ (symbol, side): Key) -> bool {
        let Some((details, _)) = self.bars.session(self.day, symbol) else { return false };
        let Some(board) = self.context.rules.market.board(symbol) else { return false };
        let allowed = prices_within_threshold(self.spec, side, details.reference, board.tick);
        let price = self.bars.deal_price(self.research, self.day, key);
        allowed.zip(price).is_some_and(|(allowed, price)| !allowed.contains(price))
    }
}

impl FillModel for AttributionStep<'_> {
    fn price(&self, key: Key) -> Option<Money> {
        let real = self.real.planned.get(&key);
        if self.step == Step::Slippage
            && let Some(price) = real.and_then(RealisedTrade::price)
        {
            return Some(price);
        }
        let delay = if self.step >= Step::People { real.and_then(|real| real.delay) } else { None };
        Some(self.bars.deal_price(self.research, self.day, key)?.yuan() * delay.unwrap_or(Decimal::ONE))
    }

    fn fees(&self, key: Key, value: Money) -> Money {
        match self.step {
            // A strategy that follows targets is backtested with the real fees.
            Step::ExchangeRules if !self.spec.rule.follows_targets() => {
                Decimal::try_from(self.research_cost(key, value)).unwrap_or_default()
            }
            _ => policy_fees(self.context, self.cost, self.day, key, value),
        }
    }

    fn deal(&mut self, key: Key, wanted: Shares) -> Deal {
        let real = self.real.planned.get(&key);
        let has_filled = self.step >= Step::Unfilled && real.is_some_and(|real| real.deal.shares.is_positive());
        let shares = match real {
            _ if !has_filled && (self.is_sealed(key) || self.is_past_threshold(key)) => Shares::ZERO,
            Some(real) if self.step == Step::Slippage && real.wanted == Shares::ZERO && has_filled => real.deal.shares,
            Some(real) => whole(Money::from(wanted.0) * real.part_left(self.step)),
            None => wanted,
        };
        self.priced(key, real, shares, self.price(key).unwrap_or_default())
    }
}
