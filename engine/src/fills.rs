//! Books trades, whoever reports them, with their fees and the dividend tax that a sale brings.

use std::sync::Arc;

use qlive_contracts::{
    Due, DueKind, Fact, Fill, Money, Movement, MovementKind, Order, OrderId, Owner, Quote, ShareMovement, Shares, Side,
    Signature, Trade, Venue,
};
use qlive_execution::books;
use qlive_policies::{CostPolicy, Frozen, ids};

use crate::Turn;

impl Turn<'_> {
    /// The unassigned book is on the same account as the live instances, so it pays what the first of them does.
    pub(crate) fn cost_policy(&self, owner: &Owner) -> Arc<Frozen<CostPolicy>> {
        let first_live =
            || self.state.instances.values().find(|it| it.spec.venue == Venue::Live).map(|it| &it.spec.name);
        match owner.as_ref().or_else(first_live) {
            Some(name) => Arc::clone(&self.instance_rules[name].cost),
            None => self.rules.library.cost(ids::COST).expect("it is built in"),
        }
    }

    /// The fees of an order that has traded `earlier` in value before this trade.
    pub(crate) fn fees(&self, owner: &Owner, trade: &Trade, earlier: Money) -> Money {
        let Some(board) = self.rules.market.board(trade.symbol) else { return Money::ZERO };
        let cost = self.cost_policy(owner);
        let total = |value: Money| cost.fees(board.class, trade.at.day(), trade.side, value);
        total(earlier + trade.value()) - total(earlier)
    }

    /// Comes before the trade is booked, while the shares are still there.
    pub(crate) fn owe_dividend_tax(&mut self, owner: &Owner, trade: &Trade) {
        let Trade { symbol, quantity, .. } = *trade;
        let book = owner.as_ref().map_or(&self.state.account.unassigned, |name| &self.state.instances[name].book);
        let sold =
            book.positions.get(&symbol).zip(self.rules.market.board(symbol)).filter(|_| trade.side == Side::Sell);
        let Some((position, board)) = sold else { return };
        let (cost, day) = (self.cost_policy(owner), trade.at.day());
        let tax = books::dividend_tax(position, quantity, |bought| cost.dividend_tax_rate(board.class, bought, day));
        if !tax.is_zero() {
            let due = Due { kind: DueKind::DividendTax, symbol, day, cash: -tax, shares: Shares::ZERO };
            self.record(Fact::Owed { owner: owner.clone(), due });
        }
    }

    pub(crate) fn book_fill(&mut self, order: OrderId, trade: &Trade) {
        let Order { terms, filled_value, fill_count, .. } = &self.state.orders[order];
        let (owner, number) = (Some(terms.instance.clone()), fill_count + 1);
        let fees = self.fees(&owner, trade, *filled_value);
        // No fill is refused. If the instance has lost these shares meanwhile, they came from the rest of the account.
        let lack = trade.quantity - self.state.instances[&terms.instance].book.held(trade.symbol);
        if trade.side == Side::Sell && lack.is_positive() {
            let shares = Some(ShareMovement::settled(trade.symbol, lack, trade.price, trade.at.day()));
            let cash = -trade.price.value_of(lack);
            self.move_from_unassigned(
                Movement { kind: MovementKind::Reassignment, owner: owner.clone(), cash, shares },
                None,
            );
        }
        self.owe_dividend_tax(&owner, trade);
        let Trade { at, quantity, price, .. } = *trade;
        let traded = self.today.quotes.get(trade.symbol).filter(|quote| quote.at.day() == at.day()).map(Quote::totals);
        self.record(Fact::Filled(Fill {
            order,
            number,
            at,
            quantity,
            price,
            fees,
            trade_id: trade.id.clone(),
            traded,
        }));
    }

    /// Changes an instance's book. On a broker's account the total must stay, so the unassigned book gets the opposite.
    pub(crate) fn move_from_unassigned(&mut self, movement: Movement, by: Option<&Signature>) {
        let mirrored = self.is_at_broker(&movement.owner).then(|| movement.mirrored(None));
        for movement in [movement].into_iter().chain(mirrored) {
            self.record(Fact::Moved { movement, by: by.cloned() });
        }
    }
}
