//! The policies and the calendar that an engine runs under.

use std::sync::Arc;

use qlive_contracts::{Calendar, FeedKind, InstancePolicies, SegmentHeader};
use qlive_policies::{
    AccountPolicy, AsOfPolicy, CostPolicy, ExecutionPolicy, Frozen, Library, MarketPolicy, PolicyError, RiskPolicy, ids,
};
use qlive_risk::RiskLimits;

/// Raised whenever the same inputs would give other facts. Certificates of another version admit nothing.
pub const DECISION_VERSION: u32 = 2;

/// What an engine holds fixed while it runs.
#[derive(Debug, Clone)]
pub struct Rules {
    pub library: Arc<Library>,
    pub market: Arc<Frozen<MarketPolicy>>,
    pub as_of: Arc<Frozen<AsOfPolicy>>,
    pub account: Arc<Frozen<AccountPolicy>>,
    pub calendar: Calendar,
    pub feed: FeedKind,
    /// The version whose certificates count. It is an earlier one only while an earlier release's tape is replayed.
    pub decision_version: u32,
}

/// The policies that one instance has pinned.
#[derive(Debug, Clone)]
pub(crate) struct InstanceRules {
    pub(crate) cost: Arc<Frozen<CostPolicy>>,
    pub(crate) risk: Arc<Frozen<RiskPolicy>>,
    pub(crate) execution: Arc<Frozen<ExecutionPolicy>>,
}

impl Rules {
    /// With the built-in account policy, and for a simulated feed.
    pub fn new(library: Arc<Library>, market: &str, as_of: &str, calendar: Calendar) -> Result<Self, PolicyError> {
        Ok(Self {
            market: library.market(market)?,
            as_of: library.as_of(as_of)?,
            account: library.account(ids::ACCOUNT)?,
            library,
            calendar,
            feed: FeedKind::Simulated,
            decision_version: DECISION_VERSION,
        })
    }

    /// The rules under which a tape segment was recorded.
    pub fn of_segment(library: Arc<Library>, header: &SegmentHeader) -> Result<Self, PolicyError> {
        let market = library.market(&header.market_policy.id)?.matching(&header.market_policy)?;
        let as_of = library.as_of(&header.as_of_policy.id)?.matching(&header.as_of_policy)?;
        let account = library.account(&header.account_policy.id)?.matching(&header.account_policy)?;
        let calendar = header.calendar.clone();
        Ok(Self {
            library,
            market,
            as_of,
            account,
            calendar,
            feed: header.feed,
            decision_version: header.decision_version,
        })
    }

    /// Pins the policies with these ids for an instance.
    pub fn pin(&self, cost: &str, risk: &str, execution: &str) -> Result<InstancePolicies, PolicyError> {
        Ok(InstancePolicies {
            cost: self.library.cost(cost)?.reference().clone(),
            risk: self.library.risk(risk)?.reference().clone(),
            execution: self.library.execution(execution)?.reference().clone(),
        })
    }

    pub fn limits<'a>(&'a self, risk: &'a RiskPolicy) -> RiskLimits<'a> {
        RiskLimits { market: &self.market, account: &self.account, risk }
    }

    pub(crate) fn of_instance(&self, pinned: &InstancePolicies) -> Result<InstanceRules, PolicyError> {
        let risk = self.library.risk(&pinned.risk.id)?.matching(&pinned.risk)?;
        if let Some(board) = self.market.unknown_board(risk.max_board_weight.keys()) {
            return Err(PolicyError::UnknownBoard { id: pinned.risk.id.clone(), board: board.clone() });
        }
        Ok(InstanceRules {
            cost: self.library.cost(&pinned.cost.id)?.matching(&pinned.cost)?,
            risk,
            execution: self.library.execution(&pinned.execution.id)?.matching(&pinned.execution)?,
        })
    }
}
