//! Prices, shares and money. All are exact, so that the books agree with a broker's to the cent.

use std::{fmt, str::FromStr};

use derive_more::{Add, AddAssign, Display, Neg, Sub, SubAssign, Sum};
use rust_decimal::{Decimal, RoundingStrategy, prelude::ToPrimitive};
use serde::{Deserialize, Serialize};

/// An amount of CNY.
pub type Money = Decimal;

pub const MAX_CAPITAL: i64 = 10_000_000_000_000;

/// That fraction of the cash, rounded down to a cent. Cash below zero gives nothing.
pub fn share_of(cash: Money, share: Decimal) -> Money {
    // A share such as 0.95/3 is cut short, which must not cost a cent.
    (cash.max(Money::ZERO) * share).round_dp(10).trunc_with_scale(2)
}

/// Rounds half up to 0.01, and always shows two decimals.
pub fn cents(amount: Money) -> Money {
    cents_by_integers(amount).unwrap_or_else(|| cents_by_decimals(amount))
}

/// Integers are far quicker than decimals, and suffice for the fees of an order.
fn cents_by_integers(amount: Money) -> Option<Money> {
    let digits = i64::try_from(amount.mantissa()).ok().filter(|&digits| digits > 0)?;
    let unit = 10_i64.checked_pow(amount.scale().checked_sub(2)?)?;
    Some(Decimal::new(digits.checked_add(unit / 2)? / unit, 2))
}

fn cents_by_decimals(amount: Money) -> Money {
    let mut rounded = amount.round_dp_with_strategy(2, RoundingStrategy::MidpointAwayFromZero);
    rounded.rescale(2);
    rounded
}

/// Reads an opening balance, with or without separators of thousands.
pub fn parse_capital(text: &str) -> Result<Money, String> {
    let whole = text.trim().split('.').next().unwrap_or_default();
    let is_grouped = whole.split([',', '_']).skip(1).all(|group| group.len() == 3);
    let digits = text.trim().replace([',', '_'], "");
    match Decimal::from_str_exact(&digits).or_else(|_| Decimal::from_scientific(&digits)) {
        Ok(amount) if is_grouped && cents(amount) == amount && (1.into()..=MAX_CAPITAL.into()).contains(&amount) => {
            Ok(cents(amount))
        }
        _ => Err(format!("{text:?} is not an amount from 1 to {MAX_CAPITAL} CNY, such as 2000000 or 1500.50")),
    }
}

/// A price in thousandths of a yuan, the smallest tick of any board. Zero stands for no price.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Add, Sub)]
#[serde(transparent)]
pub struct Price(pub i64);

/// A number of whole shares.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Add,
    AddAssign,
    Sub,
    SubAssign,
    Neg,
    Sum,
    Display,
)]
#[serde(transparent)]
pub struct Shares(pub i64);

/// An exact value of shares, in thousandths of a yuan. Many of these add up far faster than decimals do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Add, Sum)]
pub struct Thousandths(pub i128);

impl Thousandths {
    pub(crate) fn of(mut value: Money) -> Self {
        value.rescale(3);
        Self(value.mantissa())
    }

    /// Equal values are written alike, however they came about.
    #[inline]
    pub fn yuan(self) -> Money {
        match i64::try_from(self.0) {
            Ok(small) => Price(small).yuan(),
            Err(_) => Decimal::from_i128_with_scale(self.0, 3),
        }
    }
}

impl Price {
    pub const ZERO: Self = Self(0);
    /// One million yuan: far above any price, and low enough that no product overflows.
    pub const MAX: Self = Self(1_000_000_000);

    #[inline]
    pub fn is_positive(self) -> bool {
        self.0 > 0
    }

    /// The nearest price to a float, if that lies between zero and [`Price::MAX`].
    #[inline]
    pub fn from_yuan(yuan: f64) -> Option<Self> {
        // Without SSE4.1, `round` is a call, and a quote has fifteen prices.
        let raised = yuan * 1000.0 + 0.5;
        (raised > 0.0 && raised < (Self::MAX.0 + 1) as f64).then_some(Self(raised as i64))
    }

    #[inline]
    pub fn yuan(self) -> Money {
        if self.0 % 10 == 0 { Decimal::new(self.0 / 10, 2) } else { Decimal::new(self.0, 3) }
    }

    pub fn as_f64(self) -> f64 {
        self.0 as f64 / 1000.0
    }

    pub fn value_of(self, quantity: Shares) -> Money {
        self.yuan() * Decimal::from(quantity.0)
    }

    #[inline]
    pub fn times(self, quantity: Shares) -> Thousandths {
        Thousandths(i128::from(self.0) * i128::from(quantity.0))
    }

    /// How many whole shares `budget` pays for at this price.
    pub fn shares_for(self, budget: Money) -> Shares {
        let shares = (budget.mantissa() * 1000).checked_div(i128::from(self.0) * 10_i128.pow(budget.scale()));
        Shares(shares.and_then(|shares| i64::try_from(shares).ok()).unwrap_or(0).max(0))
    }

    /// This price times `ratio`, rounded to a multiple of `tick`.
    pub fn scaled(self, ratio: Decimal, tick: Self, rounding: RoundingStrategy) -> Self {
        let ticks = self.ticks_by_integers(ratio, tick, rounding);
        Self(ticks.unwrap_or_else(|| self.ticks_by_decimals(ratio, tick, rounding)) * tick.0)
    }

    fn ticks_by_decimals(self, ratio: Decimal, tick: Self, rounding: RoundingStrategy) -> i64 {
        let ticks = Decimal::from(self.0) * ratio / Decimal::from(tick.0);
        ticks.round_dp_with_strategy(0, rounding).to_i64().unwrap_or(0)
    }

    /// Integers are far quicker than decimals, and suffice for the short ratios of policies.
    fn ticks_by_integers(self, ratio: Decimal, tick: Self, rounding: RoundingStrategy) -> Option<i64> {
        let value = u64::try_from(self.0).ok()?.checked_mul(u64::try_from(ratio.mantissa()).ok()?)?;
        let unit = u64::try_from(tick.0).ok()?.checked_mul(10_u64.checked_pow(ratio.scale())?)?;
        let ticks = value.checked_div(unit)?;
        let rest = value % unit;
        let is_raised = match rounding {
            RoundingStrategy::ToZero => false,
            RoundingStrategy::AwayFromZero => rest > 0,
            RoundingStrategy::MidpointAwayFromZero => rest >= unit - rest,
            _ => return None,
        };
        i64::try_from(ticks + u64::from(is_raised)).ok()
    }

    pub fn ticks(self, count: i64) -> Self {
        Self(self.0 * count)
    }
}

impl Shares {
    pub const ZERO: Self = Self(0);
    /// More than any company has issued.
    pub const MAX: Self = Self(10_000_000_000_000);

    #[inline]
    pub fn is_positive(self) -> bool {
        self.0 > 0
    }
}

impl fmt::Display for Price {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.yuan().fmt(f)
    }
}

/// What a source of bars counts its volume in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
pub enum VolumeUnit {
    #[display("shares")]
    Shares,
    /// A lot is 100 shares.
    #[display("lots")]
    Lots,
}

impl VolumeUnit {
    pub fn shares(self) -> f64 {
        match self {
            Self::Shares => 1.0,
            Self::Lots => 100.0,
        }
    }
}

impl FromStr for VolumeUnit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = [Self::Shares, Self::Lots].into_iter().find(|unit| unit.to_string().eq_ignore_ascii_case(text));
        found.ok_or_else(|| format!("{text:?} is not one of: shares, lots"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRICES: [i64; 9] = [0, 1, 5, 995, 1005, 9990, 10_000, 1_876_540, Price::MAX.0];

    fn decimals(texts: &str) -> impl Iterator<Item = Decimal> {
        texts.split(' ').map(|text| text.parse().unwrap())
    }

    #[test]
    fn integers_round_a_price_as_decimals_do() {
        use RoundingStrategy::{AwayFromZero, MidpointAwayFromZero, ToZero};
        for ratio in decimals("0 0.5 0.9 0.98 1 1.000 1.005 1.1 1.23456789 44") {
            for (price, tick) in
                PRICES.into_iter().flat_map(|price| [(Price(price), Price(1)), (Price(price), Price(10))])
            {
                for rounding in [ToZero, AwayFromZero, MidpointAwayFromZero] {
                    let plain = price.ticks_by_decimals(ratio, tick, rounding);
                    assert_eq!(price.ticks_by_integers(ratio, tick, rounding), Some(plain), "{price:?} {ratio}");
                }
            }
        }
        let two_thirds = Decimal::TWO / Decimal::from(3);
        assert_eq!(Price(9000).scaled(two_thirds, Price(10), MidpointAwayFromZero), Price(6000));
    }

    #[test]
    fn integers_round_to_cents_as_decimals_do() {
        for amount in decimals("0.004 0.005 0.0149999 1.00 2.675 5.0000000001 99.995 123456789012.3450") {
            let shown = cents_by_integers(amount).map(|rounded| rounded.to_string());
            assert_eq!(shown, Some(cents_by_decimals(amount).to_string()));
        }
    }

    #[test]
    fn a_budget_pays_for_its_shares_and_not_one_more() {
        for budget in decimals("0 0.004 9.99 10 999.9999999999999999999999 1000.00 123456.789 10000000000000") {
            for price in PRICES[1..].iter().map(|&price| Price(price)) {
                let shares = price.shares_for(budget);
                assert!(price.value_of(shares) <= budget && budget < price.value_of(shares + Shares(1)), "{budget}");
            }
            assert_eq!((Price::ZERO.shares_for(budget), Price(10).shares_for(-budget)), (Shares::ZERO, Shares::ZERO));
        }
    }
}
