//! The engine's side of the paper venue: placing, filling, cancelling and expiring orders.

use qlive_contracts::{Fact, Fill, Order, OrderEvent, OrderId, OrderState, Quote, SymbolMap};
use qlive_execution::{Match, PaperVenue};
use qlive_policies::Phase;
use qlive_risk::CheckedOrder;

use crate::Turn;

/// A snapshot stamped further ahead than this would make every true one after it look delayed.
const MAX_CLOCK_LEAD_SECONDS: i32 = 60;

impl Turn<'_> {
    pub(crate) fn take_quote(&mut self, quote: &Quote) {
        if quote.at.day() != self.now.day() || quote.at > self.now.plus_seconds(MAX_CLOCK_LEAD_SECONDS) {
            return;
        }
        let has_orders = self.ordered().get(quote.symbol).is_some();
        match self.today.quotes.get_mut(quote.symbol) {
            Some(held) if !quote.follows(held) => {}
            Some(held) if has_orders => {
                let previous = std::mem::replace(held, *quote);
                self.match_orders(&previous, quote);
            }
            Some(held) => *held = *quote,
            // The first snapshot after a start fills nothing: it may have been matched before the start.
            None => _ = self.today.quotes.insert(quote.symbol, *quote),
        }
    }

    fn ordered(&mut self) -> &mut SymbolMap<()> {
        self.today.ordered.get_or_insert_with(|| {
            let mut symbols = SymbolMap::default();
            self.state.open_orders().for_each(|order| _ = symbols.insert(order.terms.symbol, ()));
            symbols
        })
    }

    fn match_orders(&mut self, previous: &Quote, quote: &Quote) {
        if self.today.details.get(quote.symbol).is_some_and(|details| details.suspended) {
            return;
        }
        let orders = self.state.open_orders().filter(|order| order.terms.symbol == quote.symbol);
        let orders = orders.map(|order| (order, self.instance_rules[&order.terms.instance].execution.paper));
        let Some(board) = self.rules.market.board(quote.symbol) else { return };
        for Match { order, quantity, price } in
            self.today.venue.match_orders(orders, (previous, quote), &self.rules.market.sessions)
        {
            let Order { terms, filled_value, fees, fill_count, .. } = &self.state.orders[&order];
            let cost = &self.instance_rules[&terms.instance].cost;
            let fees =
                cost.fees(board.class, quote.at.day(), terms.side, filled_value + price.value_of(quantity)) - fees;
            self.record(Fact::Filled(Fill { order, number: fill_count + 1, at: quote.at, quantity, price, fees }));
        }
    }

    pub(crate) fn place(&mut self, checked: &CheckedOrder, quote: &Quote) {
        let terms = checked.terms();
        self.record(Fact::OrderPlaced(terms.clone()));
        self.ordered().insert(terms.symbol, ());
        self.today.venue.accept(checked, quote);
        self.update(terms.id, OrderEvent::Accepted, None);
    }

    /// Cancels as soon as the exchange allows: over a pause the cancel is held, and in a no-cancel window it
    /// is not sent. The caller asks again for as long as the order is open.
    pub(crate) fn cancel(&mut self, id: OrderId, reason: &str) {
        let order = &self.state.orders[&id];
        let market = &self.rules.market;
        let phase = market.board(order.terms.symbol).map_or(Phase::Closed, |board| market.phase(board, self.now));
        if order.state != OrderState::Cancelling && (phase.takes_cancels() || phase == Phase::Pause) {
            self.update(id, OrderEvent::CancelRequested, Some(reason.to_owned()));
        }
        if phase.takes_cancels() {
            self.update(id, OrderEvent::Cancelled, None);
        }
    }

    pub(crate) fn expire_orders(&mut self) {
        let why = |order: &Order| {
            let limits = self.today.details.get(order.terms.symbol).and_then(|details| details.limits);
            (order.terms.id, PaperVenue::why_unfilled(order, self.today.quotes.get(order.terms.symbol), limits))
        };
        for (id, reason) in self.state.open_orders().map(why).collect::<Vec<_>>() {
            self.update(id, OrderEvent::Expired, Some(reason));
        }
    }

    fn update(&mut self, order: OrderId, event: OrderEvent, reason: Option<String>) {
        self.record(Fact::OrderUpdated { order, event, reason });
    }
}
