//! The prices at which a holding's stops act.

use qlive_contracts::{Entry, Money, Price, Stop, StopKind};
use qlive_policies::Stops;
use rust_decimal::{
    Decimal,
    RoundingStrategy::{AwayFromZero, ToZero},
};

#[derive(Debug, Clone, Copy)]
pub struct StopLevels {
    floor: Option<(Price, StopKind)>,
    profit: Option<Price>,
    /// With a trailing stop, the lowest price that is a new peak.
    next_peak: Option<Price>,
}

impl StopLevels {
    pub fn of(entry: &Entry, stops: &Stops) -> Self {
        let price = |yuan: Money, rounding| Price(1000).scaled(yuan, Price(1), rounding);
        let below = |from: Money, fall: Decimal| price(from * (Decimal::ONE - fall), ToZero);
        let loss = stops.stop_loss.map(|fall| (below(entry.average, fall), StopKind::Loss));
        let trailing = stops.trailing_stop.map(|fall| (below(entry.peak, fall), StopKind::Trailing));
        Self {
            floor: loss.max(trailing),
            profit: stops.take_profit.map(|rise| price(entry.average * (Decimal::ONE + rise), AwayFromZero)),
            next_peak: trailing.map(|_| price(entry.peak, ToZero) + Price(1)),
        }
    }

    pub fn is_peak(self, price: Price) -> bool {
        self.next_peak.is_some_and(|peak| price >= peak)
    }

    pub fn reached_by(self, price: Price) -> Option<Stop> {
        let floor = self.floor.filter(|&(level, _)| price <= level);
        let profit = self.profit.filter(|&level| price >= level).map(|level| (level, StopKind::Profit));
        floor.or(profit).map(|(level, kind)| Stop { kind, level, price })
    }

    /// A price strictly between these two changes nothing.
    pub fn quiet_between(self) -> (Price, Price) {
        let top = [self.profit, self.next_peak].into_iter().flatten().min();
        (self.floor.map_or(Price::ZERO, |(level, _)| level), top.unwrap_or(Price::MAX))
    }
}
