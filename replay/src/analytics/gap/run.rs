//! What the replays of all steps share: their capital, and the form of their results.

use std::collections::BTreeMap;

use qlive_contracts::{Day, Money, MovementKind, Side, Symbol};

use super::ladder::Dealt;
use crate::analytics::context::AttributionContext;

pub(super) type Key = (Symbol, Side);

/// The result of one replay.
#[derive(Default, Clone)]
pub(super) struct Run {
    /// The account's value at each day's close.
    pub(super) equity: Vec<f64>,
    pub(super) trades: BTreeMap<(Day, Key), Dealt>,
}

impl Run {
    /// The same trades, with each amount added to the account from its day on.
    pub(super) fn plus(&self, days: &[Day], amounts: impl IntoIterator<Item = (Day, f64)>) -> Self {
        let mut added = vec![0.0; days.len() + 1];
        for (day, amount) in amounts {
            added[days.partition_point(|&earlier| earlier < day)] += amount;
        }
        let mut sum = 0.0;
        let mut run = self.clone();
        for (equity, amount) in run.equity.iter_mut().zip(added) {
            sum += amount;
            *equity += sum;
        }
        run
    }

    pub(super) fn note(&mut self, day: Day, key: Key, Dealt { shares, value, fees }: Dealt) {
        if shares > 0.0 {
            let sum = self.trades.entry((day, key)).or_default();
            *sum = Dealt { shares: sum.shares + shares, value: sum.value + value, fees: sum.fees + fees };
        }
    }
}

impl AttributionContext<'_> {
    /// The movements that a replay makes before it trades on `days[at]`.
    pub(super) fn movements_before<'a>(
        &'a self,
        days: &'a [Day],
        at: usize,
    ) -> impl Iterator<Item = &'a qlive_contracts::Movement> {
        let is_due = move |day: Day| day <= days[at] && (at == 0 || day > days[at - 1]);
        self.instance_history.movements.iter().filter(move |(day, _)| is_due(*day)).map(|(_, movement)| movement)
    }

    pub(super) fn opening_capital(&self) -> Money {
        self.ledger.state.instances[&self.instance_history.name].spec.capital
    }
}

pub(super) fn is_capital(kind: MovementKind) -> bool {
    matches!(kind, MovementKind::Transfer | MovementKind::Adoption)
}
