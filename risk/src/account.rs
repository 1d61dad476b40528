use qlive_contracts::{Instance, Money, Order, Shares, Side, State, Symbol};

/// An instance's book, less what its open orders have spoken for.
#[derive(Debug, Clone, Copy)]
pub struct Account<'a> {
    pub state: &'a State,
    pub instance: &'a Instance,
}

impl<'a> Account<'a> {
    fn open_orders(self) -> impl Iterator<Item = &'a Order> {
        self.state.open_orders().filter(move |order| order.terms.instance == self.instance.spec.name)
    }

    pub(crate) fn working(self, symbol: Symbol, side: Side) -> Shares {
        let same = |order: &&Order| order.terms.symbol == symbol && order.terms.side == side;
        self.open_orders().filter(same).map(Order::open_quantity).sum()
    }

    pub fn free_cash(self) -> Money {
        self.instance.book.cash - self.open_orders().map(Order::reserved_cash).sum::<Money>()
    }

    pub fn free_shares(self, symbol: Symbol) -> Shares {
        self.instance.book.sellable(symbol) - self.working(symbol, Side::Sell)
    }
}
