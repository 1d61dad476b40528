//! A plan: the trades that an instance intends for one day, or for one bar of it.
//!
//! A [`Plan`] never changes once it is made, so a person approves exactly what was shown. Each [`Line`] is a parent
//! order for one instrument and side. Its quantity is an estimate, and its [`Size`] says how the real orders are sized
//! when their time comes. An [`OpenPlan`] keeps the changing part, a [`LineProgress`] for each line, beside the plan.

use std::collections::BTreeMap;

use std::sync::Arc;

use derive_more::Display;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::{
    BarEnd, Day, Hash, InstanceName, Money, Price, Reason, Refusal, ScoreSource, Shares, Side, Stage, Symbol,
    Timestamp, VolumeCurve, text_type::word_type,
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(transparent)]
pub struct PlanId(Arc<str>);

impl PlanId {
    pub fn new(text: impl Into<Arc<str>>) -> Self {
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// What asked for a plan: the strategy, a stop, or a kill switch that flattens.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Purpose {
    Strategy,
    Stop,
    Flatten,
}

word_type!(Purpose);

/// One decision of an instance. It never changes once made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub id: PlanId,
    pub instance: InstanceName,
    pub purpose: Purpose,
    /// The day whose prices it was made from.
    pub signal_day: Day,
    pub trade_day: Day,
    pub expires_at: Timestamp,
    /// How many people must approve a line at stage `approve`. With 0 it was authorised in advance.
    pub approvers: u8,
    /// `None` for a plan that no scores made.
    pub source: Option<ScoreSource>,
    /// The day from which index membership had to be carried forward, if it had to be.
    pub members_as_of: Option<Day>,
    /// The earlier plan, if this one asks again for a line whose price left its approved band.
    pub follows: Option<PlanId>,
    /// Sells, then buys in score order.
    pub lines: Vec<Line>,
    /// Names that could not be bought, and gave way to the next best.
    pub passed_over: Vec<(Symbol, Refusal)>,
    /// The moment that an intraday decision was made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bar: Option<BarEnd>,
    /// What the `vwap` algorithm follows. An instrument that has none here follows the usual curve.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub volume_curves: BTreeMap<Symbol, VolumeCurve>,
}

/// Sizes are estimates from `price`; the real ones are set at execution, within the bounds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Line {
    /// Lines are numbered from 1.
    pub number: u32,
    pub symbol: Symbol,
    pub side: Side,
    pub reason: Reason,
    pub size: Size,
    pub price: Price,
    pub quantity: Shares,
    pub max_value: Money,
    pub lowest_price: Price,
    pub highest_price: Price,
    /// What risk would refuse if the line went out as estimated.
    pub warning: Option<Refusal>,
}

/// How a line's orders are sized at execution.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Size {
    /// Sells the whole holding.
    Holding,
    /// Sells this many shares.
    Shares(Shares),
    /// Sells all, part or nothing, by the gain at the day's price. Without `is_wanted`, nothing means all.
    ByGain { is_wanted: bool },
    /// Buys for this share of the cash that there is after the sells.
    CashShare(Decimal),
    /// Buys shares worth this much.
    Value(Money),
    /// Buys for `value` once line `after` has sold, and not at all if it does not.
    BuyBack { after: u32, value: Money },
}

impl Size {
    pub fn is_conditional(self) -> bool {
        matches!(self, Self::ByGain { .. } | Self::BuyBack { .. })
    }
}

/// Why a line will send no more orders.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum LineEnd {
    /// The line traded all that it could be sized to.
    Done,
    /// The line's condition did not hold.
    NotTriggered,
    Rejected,
    /// The price left the approved band, and a follow-up plan asks again.
    Returned,
    Expired,
}

word_type!(LineEnd);

/// What has become of one line: its approval, its fills and its end.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineProgress {
    pub verdict: Option<Verdict>,
    pub decided_at: Option<Timestamp>,
    pub approved_by: Vec<String>,
    /// The most shares that a person lets it trade.
    pub shrunk_to: Option<Shares>,
    /// The price when its time came, if it was not cleared then.
    pub awaited_at: Option<Price>,
    /// What a conditional sell came to.
    pub size: Option<Size>,
    /// When its algorithm began, and the instrument's volume by then.
    pub started: Option<(Timestamp, Shares)>,
    pub filled: Shares,
    /// What last kept it from sending an order.
    pub obstacle: Option<Refusal>,
    pub end: Option<LineEnd>,
    /// The line has been returned to a person, and needs an approval at any stage.
    #[serde(default)]
    pub is_returned: bool,
    /// The line is a stop that needs no approval, since only a demotion took its instance from `auto`.
    #[serde(default)]
    pub is_automatic: bool,
    /// The value of the trades that a person has made for it by hand.
    #[serde(default)]
    pub entered_value: Money,
    /// The daemon was off in the line's window, so the line waits for the day's bar. This is how many days the home
    /// had closed when that was found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missed_after_days: Option<u32>,
    /// The day's mandate approved the line, so its limits bind the line's orders too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_under_mandate: bool,
}

impl LineProgress {
    /// Whether the line trades at this stage only with a person's approval.
    pub fn needs_approval(&self, plan: &Plan, stage: Stage) -> bool {
        self.is_returned || (stage == Stage::Approve && plan.approvers > 0 && !self.is_automatic)
    }

    pub fn awaits_bar(&self) -> bool {
        self.missed_after_days.is_some() && self.end.is_none()
    }

    /// The line's estimate, as far as a person has left it.
    pub fn quantity_of(&self, line: &Line) -> Shares {
        self.shrunk_to.map_or(line.quantity, |most| most.min(line.quantity))
    }

    /// What is left of what a person has shrunk it to.
    pub fn shares_allowed(&self) -> Option<Shares> {
        self.shrunk_to.map(|most| (most - self.filled).max(Shares::ZERO))
    }
}

/// A plan with what has become of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenPlan {
    pub plan: Plan,
    pub hash: Hash,
    pub made_at: Timestamp,
    pub progress: Vec<LineProgress>,
    /// What the buys share. It is set when buying starts, and grows if sells raise more.
    pub buying_cash: Option<Money>,
    /// Orders up to this number were sized before that cash last grew.
    #[serde(default)]
    pub resized_after_order: u32,
}

impl OpenPlan {
    pub fn lines(&self) -> impl Iterator<Item = (&Line, &LineProgress)> {
        self.plan.lines.iter().zip(&self.progress)
    }

    pub fn line(&self, number: u32) -> Option<(&Line, &LineProgress)> {
        self.lines().nth(number.checked_sub(1)? as usize)
    }

    /// A line's size, as far as it has been settled.
    pub fn size_of(&self, line: &Line) -> Size {
        self.line(line.number).and_then(|(_, progress)| progress.size).unwrap_or(line.size)
    }

    /// Lines that a person has yet to answer, or would have to at stage `approve`.
    pub fn undecided(&self) -> usize {
        self.undecided_at(Stage::Approve)
    }

    pub fn undecided_at(&self, stage: Stage) -> usize {
        let is_open = |line: &&LineProgress| line.verdict.is_none() && line.end.is_none();
        self.progress.iter().filter(is_open).filter(|line| line.needs_approval(&self.plan, stage)).count()
    }
}

/// A person's answer to a line.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Approved,
    Rejected,
}

word_type!(Verdict);
