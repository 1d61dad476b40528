//! An instrument's terms for one trading day: its reference price, its price limits and any ex-date.

use rust_decimal::{Decimal, dec};
use serde::{Deserialize, Serialize};

use crate::{Day, Money, Price, Profile, Side, Symbol};

/// A fund's reference price that moves by less than this ratio has paid a dividend, and not split.
const SMALLEST_SPLIT: Decimal = dec!(1.1);

/// The lowest and the highest price at which an instrument may trade on one day.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct PriceLimits {
    pub down: Price,
    pub up: Price,
}

impl PriceLimits {
    /// The most aggressive price that an order of `side` may have.
    pub fn edge(self, side: Side) -> Price {
        match side {
            Side::Buy => self.up,
            Side::Sell => self.down,
        }
    }

    pub fn contains(self, price: Price) -> bool {
        (self.down..=self.up).contains(&price)
    }
}

/// What a holder receives for each share on an ex-date.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Distribution {
    /// The cash dividend, before tax.
    pub cash: Money,
    pub bonus_shares: Decimal,
    /// The part of `bonus_shares` that is paid out of profit (送股) and not out of reserves (转增). It is taxed as a
    /// dividend of the shares' par value, which is 1 CNY.
    #[serde(default, skip_serializing_if = "Decimal::is_zero")]
    pub stock_dividend: Decimal,
}

impl Distribution {
    /// Infers a distribution for a source that shows only how far the reference price fell. Whole tenths of the fall
    /// are taken for bonus shares, as issuers announce them, and the rest for cash, so that a holder's value is
    /// unchanged.
    pub fn implied_by(previous_close: Price, reference: Price) -> Option<Self> {
        if reference >= previous_close {
            return None;
        }
        let previous = previous_close.yuan();
        let reference = reference.yuan();
        // The reference is rounded to a tick, which can put the ratio just under its tenth.
        let bonus_shares = (previous / (reference - dec!(0.005)).max(dec!(0.001)) - Decimal::ONE).trunc_with_scale(1);
        let cash = (previous - reference * (Decimal::ONE + bonus_shares)).max(Decimal::ZERO);
        Some(Self {
            cash: cash.trunc_with_scale(3).normalize(),
            bonus_shares: bonus_shares.normalize(),
            ..Self::default()
        })
    }

    /// The same for a fund, which splits or merges its units by any ratio, and never pays cash along with that. A merge
    /// has negative `bonus_shares`.
    pub fn implied_for_fund(previous_close: Price, reference: Price) -> Option<Self> {
        let ratio = previous_close.yuan().checked_div(reference.yuan())?;
        if ratio < SMALLEST_SPLIT && ratio * SMALLEST_SPLIT > Decimal::ONE {
            let cash = (previous_close - reference).yuan().normalize();
            return (cash > Decimal::ZERO).then(|| Self { cash, ..Self::default() });
        }
        let whole = ratio.round();
        let is_whole = (previous_close.yuan() - reference.yuan() * whole).abs() <= Price(1).yuan() * whole;
        let ratio = if is_whole { whole } else { ratio.round_dp(6) };
        Some(Self { bonus_shares: (ratio - Decimal::ONE).normalize(), ..Self::default() })
    }
}

/// An instrument's details for one trading day.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstrumentDay {
    pub symbol: Symbol,
    pub day: Day,
    pub reference: Price,
    /// `None` on a day with no price limits.
    pub limits: Option<PriceLimits>,
    pub suspended: bool,
    pub distribution: Option<Distribution>,
    pub profile: Profile,
}
