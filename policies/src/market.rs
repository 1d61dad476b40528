//! Exchange rules: boards, lots, price limits and the price cage.

use qlive_contracts::{
    Day, Distribution, InstrumentDay, Price, PriceLimits, Quote, Refusal, RefusalCode, Shares, Side, Symbol, Timestamp,
};
use rust_decimal::{
    Decimal,
    RoundingStrategy::{self, AwayFromZero, MidpointAwayFromZero, ToZero},
};
use serde::Deserialize;

use crate::{
    bounded,
    cost::FeeClass,
    dated::{Dated, Since},
    session::{Phase, Sessions},
};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MarketPolicy {
    pub sessions: Sessions,
    boards: Vec<Board>,
    same_day_resale: Vec<Symbol>,
}

impl MarketPolicy {
    /// `None` for what a cash account cannot trade here, such as an index or a B share.
    pub fn board(&self, symbol: Symbol) -> Option<&Board> {
        self.boards.iter().find(|board| board.prefixes.iter().any(|prefix| prefix.matches(symbol)))
    }

    /// Finds a name that no board has, which in another policy would be a limit on nothing.
    pub fn unknown_board<'a>(&self, mut names: impl Iterator<Item = &'a String>) -> Option<&'a String> {
        names.find(|&name| self.boards.iter().all(|board| board.name != *name))
    }

    pub fn allows_same_day_resale(&self, symbol: Symbol) -> bool {
        self.same_day_resale.contains(&symbol)
    }

    /// The phase of a board at a time of a trading day.
    pub fn phase(&self, board: &Board, at: Timestamp) -> Phase {
        match self.sessions.phase(at.time()) {
            Phase::ClosingAuction if board.closing_auction_from.is_some_and(|from| at.day() < from) => {
                Phase::Continuous
            }
            phase => phase,
        }
    }

    pub(crate) fn validate(&self) -> Result<(), String> {
        if !self.sessions.are_in_order() {
            return Err("the session times must ascend".to_owned());
        }
        let sound = |lot: Lot| lot.step.is_positive() && lot.step <= lot.minimum && lot.minimum <= lot.maximum;
        match self.boards.iter().find(|board| !sound(board.lot)) {
            Some(board) => Err(format!("board {}: a lot needs 0 < step <= minimum <= maximum", board.name)),
            None => Ok(()),
        }
    }
}

/// The symbols that start with some text, such as `SZ30`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
struct Prefix(Symbol, Symbol);

impl Prefix {
    fn matches(&self, symbol: Symbol) -> bool {
        (self.0..=self.1).contains(&symbol)
    }
}

impl TryFrom<String> for Prefix {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match (format!("{text:0<8}").parse(), format!("{text:9<8}").parse()) {
            (Ok(first), Ok(last)) => Ok(Self(first, last)),
            _ => Err(format!("{text:?} is not the start of an instrument, such as SH60")),
        }
    }
}

/// A group of instruments that trade by the same rules, such as the STAR Market.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Board {
    pub name: String,
    pub class: FeeClass,
    prefixes: Vec<Prefix>,
    #[serde(deserialize_with = "bounded::tick")]
    pub tick: Price,
    pub lot: Lot,
    /// The most shares of one ST stock that an investor may buy in a day.
    pub risk_warning_cap: Option<Shares>,
    /// Before this day the board traded continuously until the close.
    closing_auction_from: Option<Day>,
    limits: Dated<LimitRule>,
    #[serde(default)]
    limits_round_inward: bool,
    cage: Option<Cage>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct LimitRule {
    from: Day,
    #[serde(deserialize_with = "bounded::fraction")]
    rate: Decimal,
    #[serde(deserialize_with = "bounded::fraction")]
    risk_warning_rate: Decimal,
    /// A new listing's first trading days, which have no limits.
    free_days: u32,
    /// A listing day's range, as multiples of the issue price.
    first_day: Option<(Decimal, Decimal)>,
}

impl Since for LimitRule {
    fn since(&self) -> Day {
        self.from
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Cage {
    from: Day,
    #[serde(deserialize_with = "bounded::fraction")]
    rate: Decimal,
    ticks: u16,
}

/// What decides an instrument's limits besides its board.
#[derive(Debug, Clone, Copy, Default)]
pub struct Listing {
    /// Whether the stock is marked ST or *ST.
    pub risk_warning: bool,
    /// Trading days since the listing day, if it is known.
    pub days_listed: Option<u32>,
    /// The instrument's own limit, if it is not the board's.
    pub limit_rate: Option<Decimal>,
}

impl Board {
    pub fn price_limits(&self, day: Day, reference: Price, listing: Listing) -> Option<PriceLimits> {
        let rule = self.limits.on(day);
        let rate = listing.limit_rate.unwrap_or(if listing.risk_warning { rule.risk_warning_rate } else { rule.rate });
        let (down, up) = match (listing.days_listed, rule.first_day) {
            (Some(days), _) if days < rule.free_days => return None,
            (Some(0), Some(range)) => range,
            _ => (Decimal::ONE - rate, Decimal::ONE + rate),
        };
        let (round_down, round_up) = if self.limits_round_inward {
            (AwayFromZero, ToZero)
        } else {
            (MidpointAwayFromZero, MidpointAwayFromZero)
        };
        Some(PriceLimits {
            down: reference.scaled(down, self.tick, round_down).min(reference - self.tick).max(self.tick),
            up: reference.scaled(up, self.tick, round_up).max(reference + self.tick),
        })
    }

    /// What holders must have received, for the reference price to differ so from the previous close.
    pub fn implied_distribution(&self, previous_close: Price, reference: Price) -> Option<Distribution> {
        match self.class {
            FeeClass::Etf => Distribution::implied_for_fund(previous_close, reference),
            FeeClass::Stock | FeeClass::BseStock => Distribution::implied_by(previous_close, reference),
        }
    }

    /// The most aggressive limit that continuous trading accepts, if the board has a cage. The exchange is
    /// thought to round half up; rounding toward the base is valid whether or not it does.
    pub fn cage_bound(&self, day: Day, side: Side, base: Price) -> Option<Price> {
        let cage = self.cage.as_ref().filter(|cage| cage.from <= day)?;
        let by_rate = self.reach(side, base, cage.rate);
        let allowance = self.tick.ticks(cage.ticks.into());
        Some(match side {
            Side::Buy => by_rate.max(base + allowance),
            Side::Sell => by_rate.min(base - allowance).max(self.tick),
        })
    }

    /// The last tick within `margin` of `base`, on the side that makes an order more aggressive.
    pub fn reach(&self, side: Side, base: Price, margin: Decimal) -> Price {
        let (ratio, rounding): (Decimal, RoundingStrategy) = match side {
            Side::Buy => (Decimal::ONE + margin, ToZero),
            Side::Sell => (Decimal::ONE - margin, AwayFromZero),
        };
        base.scaled(ratio, self.tick, rounding).max(self.tick)
    }

    /// The exchange's checks on an order's price.
    pub fn check_price(
        &self,
        side: Side,
        limit: Price,
        phase: Phase,
        details: &InstrumentDay,
        quote: &Quote,
    ) -> Result<(), Refusal> {
        if !limit.is_positive() || limit.0 % self.tick.0 != 0 {
            return Err(Refusal::new(RefusalCode::Tick, self.tick, limit));
        }
        if let Some(PriceLimits { down, up }) = details.limits.filter(|limits| !limits.contains(limit)) {
            return Err(Refusal::new(RefusalCode::PriceLimit, format_args!("{down} to {up}"), limit));
        }
        match self.cage_bound(details.day, side, quote.touch(side)) {
            Some(bound) if phase == Phase::Continuous && !side.accepts(bound, limit) => {
                Err(Refusal::new(RefusalCode::PriceCage, bound, limit))
            }
            _ => Ok(()),
        }
    }
}

/// The sizes that an order may have.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lot {
    pub minimum: Shares,
    pub step: Shares,
    pub maximum: Shares,
}

impl Lot {
    /// Whole lots, however many orders they would take.
    pub fn round_down(self, shares: Shares) -> Shares {
        if shares < self.minimum { Shares::ZERO } else { Shares(shares.0 - shares.0 % self.step.0) }
    }

    pub fn odd_part(self, shares: Shares) -> Shares {
        shares - self.round_down(shares)
    }

    /// The largest valid buy of at most `wanted` shares; zero if there is none.
    pub fn largest_buy(self, wanted: Shares) -> Shares {
        self.round_down(wanted.min(self.maximum))
    }

    /// The largest valid sell of at most `wanted` out of `available` shares; zero if there is none.
    pub fn largest_sell(self, wanted: Shares, available: Shares) -> Shares {
        let wanted = wanted.min(available).min(self.maximum);
        // The odd remainder may ride along with round lots, but only whole.
        let odd = self.odd_part(available);
        let with_odd = if odd <= wanted { odd + self.largest_buy(wanted - odd) } else { Shares::ZERO };
        with_odd.max(self.largest_buy(wanted))
    }

    /// The exchange's checks on an order's quantity. `available` is what a sell can draw on.
    pub fn check(self, side: Side, quantity: Shares, available: Shares) -> Result<(), Refusal> {
        if quantity > self.maximum {
            return Err(Refusal::new(RefusalCode::OrderSize, self.maximum, quantity));
        }
        let valid = match side {
            Side::Buy => self.largest_buy(quantity),
            Side::Sell if quantity > available => {
                return Err(Refusal::new(RefusalCode::SellableShares, available, quantity));
            }
            Side::Sell => self.largest_sell(quantity, available),
        };
        if quantity.is_positive() && valid == quantity {
            return Ok(());
        }
        let rule = format!("from {} in steps of {}", self.minimum, self.step);
        Err(Refusal::new(RefusalCode::Lot, rule, quantity))
    }
}

/// The reference price of an ex-date.
pub fn ex_rights_price(previous_close: Price, distribution: Distribution, tick: Price) -> Price {
    let close = previous_close.yuan();
    let price = (close - distribution.cash) / (Decimal::ONE + distribution.bonus_shares);
    Price(1000).scaled(price, tick, MidpointAwayFromZero)
}
