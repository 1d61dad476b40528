//! What people do to the books. Each command is checked in full before any of it is recorded.

mod entered;
mod settling;

use std::collections::BTreeSet;

use qlive_contracts::{
    Instance, InstanceName, Money, Movement, MovementKind, SetHolding, ShareMovement, Shares, Signature, Symbol, Venue,
};

use crate::{CommandError, Turn, commands::refuse};

impl Turn<'_> {
    fn live_instance(&self, name: &InstanceName) -> Result<&Instance, CommandError> {
        let instance = self.instance(name)?;
        if instance.spec.venue != Venue::Live {
            return refuse(format!("{name} trades on paper; this is for an instance deployed with --venue live"));
        }
        Ok(instance)
    }

    fn check_tradable(&self, symbol: Symbol) -> Result<(), CommandError> {
        self.rules
            .market
            .board(symbol)
            .map_or_else(|| refuse(format!("{symbol} is not an A share or an ETF")), |_| Ok(()))
    }

    /// The shares that bring an instance to `wanted`; `None` if it is there already.
    fn shares_to_move(
        &self,
        instance: &Instance,
        wanted: SetHolding,
        is_limited: bool,
    ) -> Result<Option<ShareMovement>, CommandError> {
        let (symbol, book, name, today) = (wanted.symbol, &instance.book, &instance.spec.name, self.now.day());
        self.check_tradable(symbol)?;
        let is_at_broker = self.is_at_broker(&Some(name.clone()));
        let unassigned = Some(&self.state.account.unassigned).filter(|_| is_at_broker);
        let spare = unassigned.map(|book| book.delivered(symbol).max(Shares::ZERO));
        let Some(target) = wanted.quantity.or(spare.map(|spare| book.held(symbol) + spare)) else {
            return refuse(format!("no broker's account shows how many {symbol} there are; give the number of shares"));
        };
        let quantity = target - book.held(symbol);
        if quantity == Shares::ZERO {
            return if target.is_positive() || wanted.quantity.is_some() {
                Ok(None)
            } else {
                refuse(format!("no {symbol} is unassigned"))
            };
        }
        if let Some(spare) = spare.filter(|&spare| is_limited && quantity > spare) {
            return refuse(format!("{name} would need {quantity} more {symbol}, and {spare} are unassigned"));
        }
        if -quantity > book.delivered(symbol) {
            return refuse(format!("{name} has bonus shares of {symbol} to come, which cannot be moved yet"));
        }
        if let Some(order) = self.state.orders.open().find(|it| it.terms.instance == *name && it.terms.symbol == symbol)
        {
            return refuse(format!("{name} has the open order {} in {symbol}; halt it first", order.terms.id));
        }
        let (source, own) = (unassigned.and_then(|book| book.positions.get(&symbol)), book.positions.get(&symbol));
        let quoted = self.today.quotes.get(symbol).and_then(|quote| quote.traded());
        let prices = [wanted.price, quoted, source.map(|it| it.mark), own.map(|it| it.mark)];
        let Some(price) = prices.into_iter().flatten().find(|price| price.is_positive()) else {
            return refuse(format!("no price of {symbol} is known; give one"));
        };
        let giver = if quantity.is_positive() { source } else { own };
        let settled = giver.map_or(Shares::MAX, |it| it.sellable.max(Shares::ZERO));
        // Today's ex-date goes to whichever book has the shares when it is booked, and never to both.
        let awaits_ex_date = giver.is_some_and(|it| it.opened_on < today && it.distributed_on < Some(today));
        let held_since = if awaits_ex_date { today.plus(-1) } else { today };
        Ok(Some(ShareMovement { symbol, quantity, sellable: quantity.clamp(-settled, settled), price, held_since }))
    }

    pub(crate) fn adopt(
        &mut self,
        name: &InstanceName,
        holdings: &[SetHolding],
        by: &Signature,
    ) -> Result<(), CommandError> {
        let (instance, mut named, mut moves) = (self.instance(name)?, BTreeSet::new(), Vec::new());
        for &holding in holdings {
            if !named.insert(holding.symbol) {
                return refuse(format!("{} is named twice", holding.symbol));
            }
            moves.extend(self.shares_to_move(instance, holding, true)?);
        }
        for &moved in &moves {
            let movement = Movement {
                kind: MovementKind::Adoption,
                owner: Some(name.clone()),
                cash: Money::ZERO,
                shares: Some(moved),
            };
            self.move_from_unassigned(movement, Some(by));
        }
        if !moves.is_empty() {
            self.replan(name);
        }
        Ok(())
    }

    pub(crate) fn adjust(
        &mut self,
        name: &InstanceName,
        cash: Option<Money>,
        holding: Option<SetHolding>,
        by: &Signature,
    ) -> Result<(), CommandError> {
        let instance = self.live_instance(name)?;
        let shares = holding.map(|holding| self.shares_to_move(instance, holding, false)).transpose()?.flatten();
        let cash = cash.map_or(Money::ZERO, |cash| cash - instance.book.cash);
        if shares.is_some() || !cash.is_zero() {
            self.move_from_unassigned(
                Movement { kind: MovementKind::Adjustment, owner: Some(name.clone()), cash, shares },
                Some(by),
            );
            self.replan(name);
        }
        Ok(())
    }
}
