//! How much of an instance's equity a name, a board, an industry and all stocks may take.

use std::collections::BTreeMap;

use qlive_contracts::{Book, Day, Instance, Money, Profile, Refusal, RefusalCode, Symbol};
use qlive_policies::{AccountPolicy, MarketPolicy, RiskPolicy};
use rust_decimal::Decimal;

use crate::check_results::CheckResults;

/// The policies that bind an instance's orders.
#[derive(Debug, Clone, Copy)]
pub struct RiskLimits<'a> {
    pub market: &'a MarketPolicy,
    pub account: &'a AccountPolicy,
    pub risk: &'a RiskPolicy,
}

pub type Profiles<'a> = &'a dyn Fn(Symbol) -> Option<&'a Profile>;

impl RiskLimits<'_> {
    /// The day's limit on turnover, as a multiple of equity.
    pub(crate) fn turnover(self, instance: &Instance, day: Day) -> Option<Decimal> {
        let is_building = instance.built_on.is_none_or(|built| built == day);
        if is_building { self.risk.max_build_turnover } else { self.risk.max_daily_turnover }
    }
}

pub(crate) struct Exposure<'a> {
    pub(crate) limits: RiskLimits<'a>,
    profiles: Profiles<'a>,
    pub(crate) equity: Money,
    pub(crate) values: BTreeMap<Symbol, Money>,
}

impl<'a> Exposure<'a> {
    /// Values each holding at its latest close or fill.
    pub(crate) fn of(book: &Book, limits: RiskLimits<'a>, profiles: Profiles<'a>) -> Self {
        let values = book.positions.iter().map(|(&symbol, position)| (symbol, position.value())).collect();
        Self { limits, profiles, equity: book.equity(), values }
    }

    pub(crate) fn add(&mut self, symbol: Symbol, value: Money) {
        *self.values.entry(symbol).or_default() += value;
    }

    pub(crate) fn industry_of(&self, symbol: Symbol) -> Option<&'a str> {
        (self.profiles)(symbol)?.industry.as_deref()
    }

    pub(crate) fn board_of(&self, symbol: Symbol) -> Option<&'a str> {
        self.limits.market.board(symbol).map(|board| board.name.as_str())
    }

    pub(crate) fn total(&self, counts: impl Fn(Symbol) -> bool) -> Money {
        self.values.iter().filter(|(symbol, _)| counts(**symbol)).map(|(_, value)| value).sum()
    }

    /// The value of `symbol` that may be added within the limits on its weight and on gross exposure.
    pub(crate) fn room(&self, symbol: Symbol) -> Money {
        let risk = self.limits.risk;
        let of_name = risk.max_position_weight * self.equity - self.values[&symbol];
        let of_all = risk.max_gross_exposure.map(|weight| weight * self.equity - self.total(|_| true));
        of_all.map_or(of_name, |of_all| of_all.min(of_name))
    }

    /// Checks a buy of `symbol` that has been added already.
    pub(crate) fn check(&self, symbol: Symbol, checks: &mut CheckResults) -> Result<(), Refusal> {
        let risk = self.limits.risk;
        let board = self.board_of(symbol);
        let industry = self.industry_of(symbol);
        let of_equity = |weight: Option<Decimal>| weight.map(|weight| weight * self.equity);
        let board_weight = board.and_then(|board| risk.max_board_weight.get(board).copied());
        checks
            .at_most(RefusalCode::PositionWeight, of_equity(Some(risk.max_position_weight)), || self.values[&symbol])?;
        checks.at_most(RefusalCode::BoardWeight, of_equity(board_weight), || {
            self.total(|other| self.board_of(other) == board)
        })?;
        checks.at_most(RefusalCode::IndustryWeight, of_equity(industry.and(risk.max_industry_weight)), || {
            self.total(|other| self.industry_of(other) == industry)
        })?;
        checks.at_most(RefusalCode::GrossExposure, of_equity(risk.max_gross_exposure), || self.total(|_| true))
    }
}
