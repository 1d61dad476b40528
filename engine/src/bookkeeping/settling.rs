//! A person ends a doubt about the broker's account.

use std::collections::BTreeSet;

use qlive_contracts::{
    Day, Difference, Fact, InstanceName, Money, Movement, MovementKind, OrderEvent, OrderId, OrderState, Record,
    ShareMovement, Shares, Signature, State,
};
use qlive_execution::reconcile::shortfalls;

use super::refuse;
use crate::{CommandError, Turn, apply};

impl Turn<'_> {
    pub(crate) fn disown(&mut self, id: OrderId, by: &Signature) -> Result<(), CommandError> {
        match self.state.orders.get(id).map(|order| order.state) {
            Some(OrderState::Unknown) => {
                self.record(Fact::Disowned { order: id, by: by.clone() });
                self.update(id, OrderEvent::Rejected, Some("a person found that it is not at the broker".to_owned()));
                self.today.link.distrust(self.now);
                Ok(())
            }
            Some(state) if state.is_open() => refuse(format!("order {id} is {state}, so its outcome is known")),
            Some(_) => Ok(()),
            None => refuse(format!("there is no recent order {id}; `qlive account` lists those of unknown outcome")),
        }
    }

    pub(crate) fn settle(
        &mut self,
        number: u32,
        instance: Option<&InstanceName>,
        by: &Signature,
    ) -> Result<(), CommandError> {
        instance.map(|name| self.live_instance(name)).transpose()?;
        let Some(disagreement) = &self.state.account.disagreement else { return Ok(()) };
        if disagreement.number != number {
            return refuse("the disagreement has changed; look at it again with `qlive account`".to_owned());
        }
        let mut trial = Trial { state: self.state.clone(), movements: Vec::new() };
        let today = self.now.day();
        for difference in &disagreement.differences {
            let (kind, owner) = (MovementKind::Settlement, instance.cloned());
            match *difference {
                Difference::Cash { excess } => trial.book(Movement::of_cash(kind, owner, excess)),
                Difference::Shares { symbol, excess, price } => {
                    let owner = owner
                        .filter(|name| trial.state.instances[name].book.delivered(symbol) + excess >= Shares::ZERO);
                    let shares = Some(ShareMovement::settled(symbol, excess, price, today));
                    trial.book(Movement { kind, owner, cash: Money::ZERO, shares });
                }
                _ => {}
            }
        }
        // Paying for shares can overdraw the unassigned book, so cash comes last.
        while let Some(shortfall) = shortfalls(&trial.state, &self.rules.account).into_iter().next() {
            if !trial.cover(&shortfall, instance, today)? {
                break;
            }
        }
        let touched: BTreeSet<InstanceName> =
            trial.movements.iter().filter_map(|movement| movement.owner.clone()).collect();
        for movement in trial.movements {
            self.record(Fact::Moved { movement, by: Some(by.clone()) });
        }
        self.record(Fact::Settled { number, by: by.clone() });
        self.today.link.distrust(self.now);
        touched.iter().for_each(|name| self.replan(name));
        Ok(())
    }
}

/// The movements so far, and the state that they would give.
struct Trial {
    state: State,
    movements: Vec<Movement>,
}

impl Trial {
    fn book(&mut self, movement: Movement) {
        let fact = Fact::Moved { movement: movement.clone(), by: None };
        let record = Record { epoch: self.state.epoch, input: self.state.last_input, at: self.state.last_at, fact };
        apply(&mut self.state, &record).expect("its owner exists");
        self.movements.push(movement);
    }

    /// Takes what the account no longer has from an instance that counts on it. False if none has any.
    fn cover(
        &mut self,
        shortfall: &Difference,
        preferred: Option<&InstanceName>,
        today: Day,
    ) -> Result<bool, CommandError> {
        let claims = self.state.live_books().filter_map(|(owner, book)| {
            let movement = match *shortfall {
                Difference::Oversold { symbol, shares } => {
                    // The instance gets what they were sold for.
                    let (shares, price) = (
                        shares.min(book.delivered(symbol)),
                        self.state.account.unassigned.positions.get(&symbol)?.mark,
                    );
                    let moved =
                        Some(ShareMovement::settled(symbol, -shares, price, today)).filter(|_| shares.is_positive())?;
                    Movement {
                        kind: MovementKind::Reassignment,
                        owner,
                        cash: price.value_of(shares),
                        shares: Some(moved),
                    }
                }
                Difference::Overdrawn { cash } if book.cash > Money::ZERO => {
                    Movement::of_cash(MovementKind::Transfer, owner, -cash.min(book.cash))
                }
                _ => return None,
            };
            movement.owner.is_some().then_some(movement)
        });
        let mut claims: Vec<Movement> = claims.collect();
        if claims.iter().any(|claim| claim.owner.as_ref() == preferred) {
            claims.retain(|claim| claim.owner.as_ref() == preferred);
        }
        // What the named instance cannot bear is left for another settlement.
        if claims.len() > 1 && self.movements.iter().all(|it| it.owner.is_none()) {
            let names: Vec<String> =
                claims.iter().filter_map(|claim| claim.owner.as_ref().map(ToString::to_string)).collect();
            return refuse(format!("{shortfall}; say with --instance which of {} gives way", names.join(", ")));
        }
        let [claim] = &claims[..] else { return Ok(false) };
        self.book(claim.clone());
        self.book(claim.mirrored(None));
        Ok(true)
    }
}
