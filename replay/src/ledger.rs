//! The whole history of plans, orders, fills and movements, folded from facts. The engine's state keeps only the present.

use std::collections::BTreeMap;

use qlive_contracts::{
    Actor, Breach, Day, Fact, Instance, InstanceName, LineEnd, Money, NewOrder, OpenPlan, Order, OrderId, Owner,
    PlanId, Price, Record, Shares, State, Symbol, Timestamp, Trade, Venue,
};
use qlive_engine::{Contradiction, apply};
use rust_decimal::Decimal;

#[derive(Debug, Clone, PartialEq)]
pub struct LedgerFill {
    pub owner: Owner,
    pub source: FillSource,
    /// The plan's line that it carries out.
    pub line: Option<(PlanId, u32)>,
    pub trade: Trade,
    pub fees: Money,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FillSource {
    Order {
        id: OrderId,
        number: u32,
        venue: Venue,
    },
    /// A paper order that was filled afterwards from the day's bar. Its price says nothing about slippage.
    DailyBar {
        id: OrderId,
    },
    Entered {
        number: u32,
    },
    Foreign,
}

impl FillSource {
    pub fn word(self) -> &'static str {
        match self {
            Self::Order { venue: Venue::Paper, .. } => "paper",
            Self::Order { venue: Venue::Live, .. } => "broker",
            Self::DailyBar { .. } => "daily_bar",
            Self::Entered { .. } => "entered",
            Self::Foreign => "foreign",
        }
    }

    pub fn is_simulated(self) -> bool {
        matches!(self, Self::Order { venue: Venue::Paper, .. } | Self::DailyBar { .. })
    }

    pub fn has_slippage(self) -> bool {
        !matches!(self, Self::DailyBar { .. })
    }

    /// An entered fill stands for an order of its own, such as `M7`.
    pub fn order_id(self) -> Option<String> {
        match self {
            Self::Order { id, .. } | Self::DailyBar { id } => Some(id.to_string()),
            Self::Entered { number } => Some(format!("M{number}")),
            Self::Foreign => None,
        }
    }
}

/// A change to a book's cash or delivered shares that is not a trade.
#[derive(Debug, Clone, PartialEq)]
pub struct LedgerMovement {
    pub at: Timestamp,
    pub owner: Owner,
    pub kind: &'static str,
    pub cash: Money,
    pub symbol: Option<Symbol>,
    pub shares: Shares,
    pub by: Option<Actor>,
}

/// An instance as a day closed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct DayEnd {
    pub day: Day,
    pub equity: Money,
    pub capital: Money,
    /// A unit's value starts at 1, and capital that comes or goes does not move it.
    pub unit_value: Decimal,
}

impl DayEnd {
    fn of(day: Day, instance: &Instance) -> Self {
        let equity = instance.book.equity();
        Self { day, equity, capital: instance.capital(), unit_value: instance.performance.unit_value(equity) }
    }
}

/// The engine's state, with the finished plans, orders and fills that the engine itself forgets.
#[derive(Debug, Default)]
pub struct Ledger {
    pub state: State,
    pub fills: Vec<LedgerFill>,
    pub movements: Vec<LedgerMovement>,
    pub breaches: Vec<(InstanceName, Breach)>,
    closes: BTreeMap<InstanceName, Vec<DayEnd>>,
    closed_plans: Vec<OpenPlan>,
    orders: BTreeMap<OrderId, Order>,
    orders_by_line: BTreeMap<(PlanId, u32), Vec<OrderId>>,
}

impl Ledger {
    /// A ledger that knows only what follows this state.
    pub fn starting_from(state: State) -> Self {
        Self { state, ..Self::default() }
    }

    pub fn add(&mut self, record: &Record) -> Result<(), Contradiction> {
        if let Fact::PlanClosed { plan } = &record.fact {
            self.closed_plans.extend(self.state.plans.get(plan).cloned());
        }
        if let Fact::CloseCorrected { instance, day, marks, .. } = &record.fact {
            self.correct_close(instance, *day, marks);
        }
        apply(&mut self.state, record)?;
        let at = record.at;
        match &record.fact {
            Fact::OrderPlaced(NewOrder { id, plan, line, .. }) => {
                self.orders_by_line.entry((plan.clone(), *line)).or_default().push(*id);
                self.keep_order(*id);
            }
            Fact::OrderUpdated { order, .. } => self.keep_order(*order),
            Fact::Filled(fill) => {
                self.keep_order(fill.order);
                let terms = &self.state.orders[fill.order].terms;
                let owner = Some(terms.instance.clone());
                let line = Some((terms.plan.clone(), terms.line));
                let source = match terms.missed_at {
                    Some(_) => FillSource::DailyBar { id: terms.id },
                    None => FillSource::Order { id: terms.id, number: fill.number, venue: terms.venue },
                };
                self.keep_fill(LedgerFill { owner, source, line, trade: fill.trade(terms), fees: fill.fees });
            }
            Fact::DayClosed { day, .. } => {
                for instance in self.state.active_instances() {
                    self.closes.entry(instance.spec.name.clone()).or_default().push(DayEnd::of(*day, instance));
                }
            }
            Fact::CaughtUp { instance, day, .. } => {
                let closes = self.closes.entry(instance.clone()).or_default();
                closes.retain(|close| close.day < *day);
                closes.push(DayEnd::of(*day, &self.state.instances[instance]));
            }
            Fact::ClockReset { signal_day, .. } => {
                for closes in self.closes.values_mut() {
                    closes.retain(|close| close.day <= *signal_day);
                }
            }
            Fact::Breached { instance, breach } => self.breaches.push((instance.clone(), *breach)),
            Fact::ForeignTrade { trade, fees } => {
                self.keep_fill(LedgerFill {
                    owner: None,
                    source: FillSource::Foreign,
                    line: None,
                    trade: trade.clone(),
                    fees: *fees,
                });
            }
            Fact::FillEntered { instance, number, fill, .. } => self.keep_fill(LedgerFill {
                owner: Some(instance.clone()),
                source: FillSource::Entered { number: *number },
                line: fill.line.clone(),
                trade: fill.trade.clone(),
                fees: fill.fees.unwrap_or_default(),
            }),
            Fact::FillVoided { number, .. } => {
                let voided =
                    self.fills.extract_if(.., |fill| fill.source == FillSource::Entered { number: *number }).next();
                if let Some(fill) = &voided {
                    self.count_on_closed_plan(fill, -fill.trade.quantity);
                }
            }
            Fact::DueEnded { owner, due, is_paid: true } => {
                let kind = due.kind.word();
                let symbol = Some(due.symbol);
                self.movements.push(LedgerMovement {
                    at,
                    owner: owner.clone(),
                    kind,
                    cash: due.cash,
                    symbol,
                    shares: due.shares,
                    by: None,
                });
            }
            Fact::Moved { movement, by } => self.movements.push(LedgerMovement {
                at,
                owner: movement.owner.clone(),
                kind: movement.kind.word(),
                cash: movement.cash,
                symbol: movement.shares.map(|moved| moved.symbol),
                shares: movement.shares.map_or(Shares::ZERO, |moved| moved.quantity),
                by: by.clone(),
            }),
            _ => {}
        }
        // In the evening, history prices what the feed did not, and a person enters the day's trades.
        if let Fact::Marked { instance: name, .. } | Fact::FillEntered { instance: name, .. } = &record.fact
            && self.state.current_day().is_none()
            && let Some(close) = self.closes.get_mut(name).and_then(|closes| closes.last_mut())
        {
            *close = DayEnd::of(close.day, &self.state.instances[name]);
        }
        Ok(())
    }

    /// This runs before the fact is applied, while the positions still have their outdated marks.
    fn correct_close(&mut self, name: &InstanceName, day: Day, marks: &BTreeMap<Symbol, Price>) {
        let close = self.closes.get_mut(name).and_then(|closes| closes.last_mut()).filter(|close| close.day == day);
        let (Some(close), Some(instance)) = (close, self.state.instances.get(name)) else { return };
        let mut change = Money::ZERO;
        for (symbol, position) in &instance.book.positions {
            change += marks.get(symbol).map_or(Money::ZERO, |mark| mark.value_of(position.quantity) - position.value());
        }
        let growth = (close.equity + change).checked_div(close.equity).unwrap_or(Decimal::ONE);
        close.unit_value = (close.unit_value * growth).round_dp(12);
        close.equity += change;
    }

    fn keep_order(&mut self, id: OrderId) {
        self.orders.insert(id, self.state.orders[id].clone());
    }

    fn keep_fill(&mut self, fill: LedgerFill) {
        self.count_on_closed_plan(&fill, fill.trade.quantity);
        self.fills.push(fill);
    }

    /// Fills are often entered in the evening, after their plan has expired.
    fn count_on_closed_plan(&mut self, fill: &LedgerFill, shares: Shares) {
        let Some((plan, line)) = fill.line.as_ref().filter(|(plan, _)| !self.state.plans.contains_key(plan)) else {
            return;
        };
        let closed = self.closed_plans.iter_mut().rev().find(|closed| closed.plan.id == *plan);
        if let Some(progress) = closed.and_then(|closed| closed.progress.get_mut(*line as usize - 1)) {
            progress.filled += shares;
            if matches!(fill.source, FillSource::Entered { .. }) {
                progress.end = Some(if progress.filled.is_positive() { LineEnd::Done } else { LineEnd::Expired });
            }
        }
    }

    /// The instance's closes, oldest first.
    pub fn closes(&self, name: &InstanceName) -> &[DayEnd] {
        self.closes.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn order(&self, id: OrderId) -> Option<&Order> {
        self.orders.get(&id)
    }

    /// Every order, oldest first.
    pub fn orders(&self) -> impl DoubleEndedIterator<Item = &Order> {
        self.orders.values()
    }

    /// The line's orders, oldest first.
    pub(crate) fn orders_of(&self, plan: &PlanId, line: u32) -> Vec<&Order> {
        self.orders_by_line.get(&(plan.clone(), line)).into_iter().flatten().map(|id| &self.orders[id]).collect()
    }

    /// Finished plans, then open ones.
    pub fn plans(&self) -> impl DoubleEndedIterator<Item = &OpenPlan> {
        self.closed_plans.iter().chain(self.state.plans.values())
    }

    /// The line of the latest plan that asks `owner` for such a trade on its day.
    pub fn line_for(&self, owner: &Owner, trade: &Trade) -> Option<(PlanId, u32)> {
        let day: Day = trade.at.day();
        let mut plans = self
            .plans()
            .rev()
            .map(|open| &open.plan)
            .filter(|plan| Some(&plan.instance) == owner.as_ref() && plan.trade_day == day);
        plans.find_map(|plan| {
            let line = plan.lines.iter().find(|line| (line.symbol, line.side) == (trade.symbol, trade.side))?;
            Some((plan.id.clone(), line.number))
        })
    }
}
