//! A stop-loss for barter. It looks only at the instrument that was just quoted, which is the quickest way.

use std::iter::empty;

use barter::{
    engine::{
        Engine, Processor,
        state::{
            EngineState,
            instrument::{data::DefaultInstrumentMarketData, filter::InstrumentFilter},
        },
    },
    risk::{
        RiskApproved, RiskManager, RiskRefused,
        check::{CheckHigherThan, RiskCheck},
    },
    strategy::{
        algo::AlgoStrategy, close_positions::ClosePositionsStrategy, on_disconnect::OnDisconnectStrategy,
        on_trading_disabled::OnTradingDisabled,
    },
};
use barter_data::event::{DataKind, MarketEvent};
use barter_execution::{
    AccountEvent,
    order::{
        OrderKey, OrderKind, TimeInForce,
        id::{ClientOrderId, StrategyId},
        request::{OrderRequestCancel, OrderRequestOpen, RequestOpen},
    },
};
use barter_instrument::{Side, asset::AssetIndex, exchange::ExchangeIndex, instrument::InstrumentIndex};
use rust_decimal::Decimal;

pub(crate) type State = EngineState<Latest, DefaultInstrumentMarketData>;

/// The instrument of the event being handled, if that is a quote.
#[derive(Debug, Clone, Default)]
pub(crate) struct Latest(Option<InstrumentIndex>);

impl Processor<&MarketEvent<InstrumentIndex, DataKind>> for Latest {
    type Audit = ();

    fn process(&mut self, event: &MarketEvent<InstrumentIndex, DataKind>) {
        self.0 = Some(event.instrument);
    }
}

impl Processor<&AccountEvent> for Latest {
    type Audit = ();

    fn process(&mut self, _: &AccountEvent) {
        self.0 = None;
    }
}

pub(crate) struct Stops {
    id: StrategyId,
    /// Of the price paid.
    floor: Decimal,
}

impl Stops {
    pub(crate) fn new(floor: Decimal) -> Self {
        Self { id: StrategyId::new("stops"), floor }
    }

    fn exit(&self, state: &State) -> Option<OrderRequestOpen> {
        let stock = state.instruments.instrument_index(&state.global.0?);
        let (position, price) = (stock.position.current.as_ref()?, stock.data.l1.best_bid?.price);
        (price <= position.price_entry_average * self.floor && stock.orders.0.is_empty()).then(|| OrderRequestOpen {
            key: OrderKey {
                exchange: stock.instrument.exchange,
                instrument: stock.key,
                strategy: self.id.clone(),
                cid: ClientOrderId::new(stock.key.0.to_string()),
            },
            state: RequestOpen {
                side: Side::Sell,
                kind: OrderKind::Limit,
                time_in_force: TimeInForce::GoodUntilEndOfDay,
                price,
                quantity: position.quantity_abs,
            },
        })
    }
}

impl AlgoStrategy for Stops {
    type State = State;

    fn generate_algo_orders(
        &self,
        state: &State,
    ) -> (impl IntoIterator<Item = OrderRequestCancel>, impl IntoIterator<Item = OrderRequestOpen>) {
        (empty(), self.exit(state))
    }
}

impl ClosePositionsStrategy for Stops {
    type State = State;

    fn close_positions_requests<'a>(
        &'a self,
        _: &'a State,
        _: &'a InstrumentFilter,
    ) -> (impl IntoIterator<Item = OrderRequestCancel> + 'a, impl IntoIterator<Item = OrderRequestOpen> + 'a)
    where
        ExchangeIndex: 'a,
        AssetIndex: 'a,
        InstrumentIndex: 'a,
    {
        (empty(), empty())
    }
}

impl<Clock, Senders, Risk> OnDisconnectStrategy<Clock, State, Senders, Risk> for Stops {
    type OnDisconnect = ();

    fn on_disconnect(_: &mut Engine<Clock, State, Senders, Self, Risk>, _: barter_instrument::exchange::ExchangeId) {}
}

impl<Clock, Senders, Risk> OnTradingDisabled<Clock, State, Senders, Risk> for Stops {
    type OnTradingDisabled = ();

    fn on_trading_disabled(_: &mut Engine<Clock, State, Senders, Self, Risk>) {}
}

pub(crate) struct OrderValue(pub(crate) CheckHigherThan<Decimal>);

impl RiskManager for OrderValue {
    type State = State;

    fn check(
        &self,
        _: &State,
        cancels: impl IntoIterator<Item = OrderRequestCancel>,
        opens: impl IntoIterator<Item = OrderRequestOpen>,
    ) -> (
        impl IntoIterator<Item = RiskApproved<OrderRequestCancel>>,
        impl IntoIterator<Item = RiskApproved<OrderRequestOpen>>,
        impl IntoIterator<Item = RiskRefused<OrderRequestCancel>>,
        impl IntoIterator<Item = RiskRefused<OrderRequestOpen>>,
    ) {
        let (mut approved, mut refused) = (Vec::new(), Vec::new());
        for order in opens {
            match self.0.check(&(order.state.price * order.state.quantity)) {
                Ok(()) => approved.push(RiskApproved::new(order)),
                Err(failure) => refused.push(RiskRefused::new(order, failure.to_string())),
            }
        }
        (cancels.into_iter().map(RiskApproved::new), approved, empty(), refused)
    }
}
