//! The whole history of plans, orders and fills, folded from facts. The engine's state keeps only the present.

use std::collections::BTreeMap;

use qlive_contracts::{Fact, Fill, NewOrder, OpenPlan, Order, OrderId, Record, State};
use qlive_engine::{Contradiction, apply};

#[derive(Debug, Clone, PartialEq)]
pub struct LedgerFill {
    pub order: NewOrder,
    pub fill: Fill,
}

#[derive(Debug, Default)]
pub struct Ledger {
    pub state: State,
    pub fills: Vec<LedgerFill>,
    closed_plans: Vec<OpenPlan>,
    orders: BTreeMap<OrderId, Order>,
}

impl Ledger {
    pub fn add(&mut self, record: &Record) -> Result<(), Contradiction> {
        if let Fact::PlanClosed { plan } = &record.fact {
            self.closed_plans.extend(self.state.plans.get(plan).cloned());
        }
        apply(&mut self.state, record)?;
        let id = match &record.fact {
            Fact::OrderPlaced(NewOrder { id, .. }) | Fact::OrderUpdated { order: id, .. } => id,
            Fact::Filled(fill) => {
                self.fills.push(LedgerFill { order: self.state.orders[&fill.order].terms.clone(), fill: fill.clone() });
                &fill.order
            }
            _ => return Ok(()),
        };
        self.orders.insert(*id, self.state.orders[id].clone());
        Ok(())
    }

    /// Oldest first.
    pub fn orders(&self) -> impl Iterator<Item = &Order> {
        self.orders.values()
    }

    /// Finished plans, then open ones.
    pub fn plans(&self) -> impl Iterator<Item = &OpenPlan> {
        self.closed_plans.iter().chain(self.state.plans.values())
    }
}
