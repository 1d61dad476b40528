//! Turns scores into a plan. It changes nothing, so a preview uses it too.

use std::collections::BTreeMap;

use qlive_contracts::{
    BarEnd, Day, Instance, InstanceName, InstrumentDay, Intraday, Line, Money, Plan, PlanId, Price, Purpose, Refusal,
    RefusalCode, Score, Scores, Shares, Side, Size, Symbol, SymbolMap, bundle::Rule, cents,
};
use qlive_execution::Amount;
use qlive_policies::{PolicyError, Unbuyable};
use qlive_risk::{forbids, review_lines};
use qlive_strategies::portfolio::{Ranking, SignalDay, TradeIntent, trade_intents};
use rust_decimal::{
    Decimal,
    RoundingStrategy::{AwayFromZero, MidpointAwayFromZero, ToZero},
};

use super::bars;
use crate::{
    feed::Feed,
    rules::{InstanceRules, Rules},
    step::Step,
};

/// The plan that `instance` would make of these scores.
pub fn preview(rules: &Rules, instance: &Instance, scores: &Scores, signal_day: Day) -> Result<Plan, PolicyError> {
    let policies = &rules.of_instance(&instance.spec.policies)?;
    let trade_day = rules.calendar.next_trading_day(signal_day).unwrap_or(signal_day.plus(1));
    Ok(Planner { rules, policies, instance, details: &SymbolMap::default(), bar: None }
        .plan(scores, signal_day, trade_day))
}

#[derive(Clone, Copy)]
pub(crate) struct Planner<'a> {
    pub(super) rules: &'a Rules,
    pub(crate) policies: &'a InstanceRules,
    pub(super) instance: &'a Instance,
    pub(super) details: &'a SymbolMap<InstrumentDay>,
    /// The moment that an intraday plan is made from.
    pub(super) bar: Option<BarEnd>,
}

impl<'a> Planner<'a> {
    pub(crate) fn of(step: &'a Step<'_>, feed: &'a Feed, name: &InstanceName) -> Self {
        Self::with_details(step, name, &feed.details)
    }

    pub(super) fn with_details(step: &'a Step<'_>, name: &InstanceName, details: &'a SymbolMap<InstrumentDay>) -> Self {
        let instance = &step.state().instances[name];
        Self { rules: step.rules, policies: &step.instance_rules[name], instance, details, bar: None }
    }

    pub(super) fn plan(&self, scores: &Scores, signal_day: Day, trade_day: Day) -> Plan {
        let spec = &self.instance.spec;
        // A longer step than a day trades only the scores of the step before.
        let holds = self.holds_on(trade_day) || (!spec.deal.step.is_day() && scores.step.is_none());
        let most_substitutes = match self.policies.risk.unbuyable {
            // A signal or a target is about its own instrument, so there is no next best.
            Unbuyable::Substitute { most } if !matches!(spec.rule, Rule::Signals | Rule::Targets(_)) => most as usize,
            _ => 0,
        };
        // Each round takes the names that cannot be bought out of the ranking, so that the next best move up.
        let mut passed_over = Vec::new();
        let lines = loop {
            if holds {
                break Vec::new();
            }
            let lines = self.lines(scores, signal_day, trade_day, &passed_over);
            let known = passed_over.len();
            passed_over.extend(self.unbuyable(&lines).take(most_substitutes - known));
            if passed_over.len() == known {
                break lines;
            }
        };
        let version = match self.instance.replans {
            Some((day, count)) if day == signal_day => format!("-V{}", count + 1),
            _ => String::new(),
        };
        let sliced = lines.iter().filter(|_| self.policies.execution.follows_volume(&spec.deal));
        let curves = sliced.filter_map(|line| Some((line.symbol, *scores.volume_curves.get(&line.symbol)?)));
        Plan {
            id: PlanId::new(format!("{}-{}{version}", spec.name, trade_day.compact())),
            instance: spec.name.clone(),
            purpose: Purpose::Strategy,
            signal_day,
            trade_day,
            expires_at: trade_day.at(self.policies.execution.expiry(&spec.deal)),
            approvers: self.approvers(&lines),
            source: Some(scores.source),
            members_as_of: scores.members_as_of,
            follows: None,
            volume_curves: curves.collect(),
            lines,
            passed_over,
            bar: self.bar,
        }
    }

    /// Whether the day is inside a step of a week or a month, and not its last.
    pub(super) fn holds_on(&self, trade_day: Day) -> bool {
        !self.instance.spec.deal.step.ends_on(trade_day, &self.rules.calendar)
    }

    /// The new names that risk forbids, or of which the budget buys no lot.
    fn unbuyable(&self, lines: &[Line]) -> impl Iterator<Item = (Symbol, Refusal)> {
        lines.iter().filter_map(|line| {
            let warning = line.warning.as_ref()?;
            let is_new = !self.instance.book.held(line.symbol).is_positive();
            let is_unbuyable = forbids(warning) || warning.code == RefusalCode::BelowOneLot;
            (is_new && is_unbuyable).then(|| (line.symbol, warning.clone()))
        })
    }

    /// The whole plan's value counts, so that approving line by line does not get around the limit.
    pub(crate) fn approvers(&self, lines: &[Line]) -> u8 {
        let value: Money = lines.iter().map(|line| line.max_value).sum();
        if self.policies.risk.two_people_above.is_some_and(|limit| value > limit) { 2 } else { 1 }
    }

    fn lines(&self, scores: &Scores, signal_day: Day, trade_day: Day, passed_over: &[(Symbol, Refusal)]) -> Vec<Line> {
        let Instance { book, spec, .. } = self.instance;
        let market = &self.rules.market;
        let ranked = scores.ranked();
        // A holding that had no score in the step before may still have today's price.
        let of_step = scores.step.iter().flat_map(|step| &step.scores);
        let by_symbol: BTreeMap<Symbol, &Score> =
            of_step.chain(&scores.scores).map(|score| (score.symbol, score)).collect();
        let is_suspended = |symbol: Symbol| by_symbol.get(&symbol).is_some_and(|score| score.suspended);
        let is_tradable = |symbol| market.board(symbol).is_some() && !is_suspended(symbol);
        let factor_of = |symbol: Symbol| by_symbol.get(&symbol).and_then(|score| score.factor).map_or(1.0, f64::from);
        let price_of = |symbol: Symbol| self.price(symbol, by_symbol.get(&symbol).copied(), signal_day);

        let mut days_held = BTreeMap::new();
        for (&symbol, position) in book.positions.iter().filter(|(symbol, _)| !scores.missing.contains(symbol)) {
            days_held.insert(symbol, self.steps_held(symbol, position.opened_on, signal_day));
        }
        let is_out = |symbol| scores.missing.contains(&symbol) || passed_over.iter().any(|(name, _)| *name == symbol);
        let day = SignalDay {
            book,
            market,
            ranking: Ranking::new(ranked, days_held.keys().copied(), |_| 0).without(is_out),
            scored: ranked.len() as u32,
            days_held,
            missing: &scores.missing,
            targets: scores.targets.as_deref(),
            price_of: &price_of,
            factor_of: &factor_of,
            is_tradable: &is_tradable,
        };
        let intents: Vec<TradeIntent> =
            trade_intents(&spec.rule, &day).into_iter().map(|it| self.settled(it)).collect();

        let mut cash = book.cash;
        if !self.policies.execution.buys_come_first(&spec.deal) {
            let sold = intents.iter().filter(|intent| intent.size == Size::Holding && is_tradable(intent.symbol));
            cash += sold.map(|intent| price_of(intent.symbol).value_of(book.held(intent.symbol))).sum::<Money>();
        }
        let mut lines = Vec::with_capacity(intents.len());
        for (number, intent) in (1..).zip(intents) {
            lines.push(Line { number, ..self.estimate(intent, price_of(intent.symbol), cash) });
        }
        let profiles = |symbol| scores.profiles.get(&symbol).or_else(|| Some(&self.details.get(symbol)?.profile));
        let limits = self.rules.limits(&self.policies.risk);
        review_lines(&mut lines, (self.instance, trade_day), limits, &profiles, is_suspended);
        lines
    }

    /// How long a holding has been held, as `hold_thresh` counts: in days, in longer steps or in bars.
    fn steps_held(&self, symbol: Symbol, opened_on: Day, signal_day: Day) -> u32 {
        let Instance { spec, intraday, .. } = self.instance;
        let calendar = &self.rules.calendar;
        let Some((bar, length)) = self.bar.zip(spec.deal.intraday.and_then(Intraday::bar_length)) else {
            return spec.deal.step.steps_held(opened_on, signal_day, calendar);
        };
        let bought_after = intraday.bought_after.get(&symbol).copied();
        bars::count(length, bought_after.unwrap_or(BarEnd { day: opened_on, minutes: 0 }), bar, calendar)
    }

    /// A sell that trades on the day of its decision is cut to the shares that have settled (T+1).
    fn settled(&self, intent: TradeIntent) -> TradeIntent {
        let book = &self.instance.book;
        let wanted = if let Size::Shares(shares) = intent.size { shares } else { book.held(intent.symbol) };
        let is_same_day = self.bar.is_some_and(|bar| !bar.is_close());
        if is_same_day && intent.side == Side::Sell && book.sellable(intent.symbol) < wanted {
            return TradeIntent { size: Size::Shares(book.sellable(intent.symbol)), ..intent };
        }
        intent
    }

    /// The signal day's close, or else the holding's mark.
    fn price(&self, symbol: Symbol, score: Option<&Score>, signal_day: Day) -> Price {
        let position = self.instance.book.positions.get(&symbol);
        // A plan that is made on the morning of an ex-date counts the new shares, so it needs their price.
        let has_gone_ex = position.is_some_and(|position| position.distributed_on > Some(signal_day));
        let price = match score {
            Some(score) if score.close.is_positive() && !has_gone_ex => score.close,
            _ => position.map_or(Price::ZERO, |position| position.mark),
        };
        self.rules
            .market
            .board(symbol)
            .map_or(price, |board| price.scaled(Decimal::ONE, board.tick, MidpointAwayFromZero))
    }

    /// A first line for an intent, at about `price` and with `cash` for the buys to share.
    pub(crate) fn estimate(&self, intent: TradeIntent, price: Price, cash: Money) -> Line {
        let TradeIntent { symbol, side, size, reason } = intent;
        let board = self.rules.market.board(symbol);
        let held = self.instance.book.held(symbol);
        let (quantity, value) = match Amount::of(size, cash) {
            Amount::Holding => (held, price.value_of(held)),
            Amount::Shares(shares) => (shares, price.value_of(shares)),
            amount @ Amount::Value(budget) => {
                (board.map_or(Shares::ZERO, |board| amount.shares(price.yuan(), board.lot, held)), budget)
            }
        };
        let warning = match board {
            Some(board) if side == Side::Buy && !quantity.is_positive() => {
                Some(Refusal::new(RefusalCode::BelowOneLot, price.value_of(board.lot.minimum), cents(value)))
            }
            _ if self.bar.is_some() && size == Size::Shares(Shares::ZERO) => {
                Some(Refusal::new(RefusalCode::SellableShares, quantity, held))
            }
            _ => None,
        };
        let band = self.policies.execution.approval_band;
        let tick = board.map_or(Price(1), |board| board.tick);
        Line {
            number: 1,
            symbol,
            side,
            reason,
            size,
            price,
            quantity,
            max_value: cents(value * (Decimal::ONE + band)),
            lowest_price: price.scaled(Decimal::ONE - band, tick, ToZero),
            highest_price: price.scaled(Decimal::ONE + band, tick, AwayFromZero),
            warning,
        }
    }
}
