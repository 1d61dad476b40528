//! Which instruments may be bought at all.

use qlive_contracts::{Day, Profile, Refusal, RefusalCode, Symbol};
use qlive_policies::Board;

use crate::RiskLimits;

pub(crate) const CODES: [RefusalCode; 5] = [
    RefusalCode::Blacklist,
    RefusalCode::StockPool,
    RefusalCode::BoardPermission,
    RefusalCode::RiskWarning,
    RefusalCode::NewListing,
];

/// Whether a refusal is of the name itself, whatever the size or the price.
pub fn forbids(refusal: &Refusal) -> bool {
    CODES.contains(&refusal.code) || refusal.code == RefusalCode::NotTradable
}

impl<'a> RiskLimits<'a> {
    pub(crate) fn board(self, symbol: Symbol) -> Result<&'a Board, Refusal> {
        self.market.board(symbol).ok_or_else(|| Refusal::new(RefusalCode::NotTradable, "an A share or an ETF", symbol))
    }

    pub fn check_name(self, symbol: Symbol, profile: Option<&Profile>, day: Day) -> Result<(), Refusal> {
        let board = self.board(symbol)?;
        let risk = self.risk;
        let days_listed =
            profile.and_then(|profile| Some(day.days_since_1970() - profile.listed_on?.days_since_1970()));
        let warned = profile.filter(|profile| !risk.buy_risk_warning && profile.has_risk_warning());
        if risk.blacklist.contains(&symbol) {
            Err(Refusal::new(RefusalCode::Blacklist, "not on it", symbol))
        } else if risk.stock_pool.as_ref().is_some_and(|pool| !pool.contains(&symbol)) {
            Err(Refusal::new(RefusalCode::StockPool, "in it", symbol))
        } else if !self.account.boards.contains(&board.name) {
            Err(Refusal::new(RefusalCode::BoardPermission, "a permitted board", &board.name))
        } else if let Some(name) = warned.and_then(|profile| profile.name.as_ref()) {
            Err(Refusal::new(RefusalCode::RiskWarning, "none", name))
        } else if let Some(days) =
            days_listed.map(|days| days.max(0)).filter(|&days| days < risk.min_days_listed.into())
        {
            Err(Refusal::new(RefusalCode::NewListing, risk.min_days_listed, days))
        } else {
            Ok(())
        }
    }
}
