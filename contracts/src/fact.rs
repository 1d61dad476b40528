//! What happened. The journal holds every fact, and durable state changes only by applying one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    Admission, Day, Decision, Fill, HaltScope, Hash, InstanceName, InstanceSpec, LineEnd, Money, NewOrder, OrderEvent,
    OrderId, Plan, PlanId, Price, Refusal, Scores, Shares, Signature, Size, Stage, Symbol, Timestamp,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    Started {
        epoch: u32,
        decision_version: u32,
    },
    Stopped {},
    DayOpened {
        day: Day,
    },
    /// With the closing price of each holding that traded.
    DayClosed {
        day: Day,
        marks: BTreeMap<Symbol, Price>,
    },
    Deployed {
        spec: Box<InstanceSpec>,
        stage: Stage,
        admission: Option<Admission>,
        by: Signature,
    },
    Admitted {
        instance: InstanceName,
        admission: Admission,
        by: Signature,
    },
    /// It voids the instance's unused approvals.
    StageChanged {
        instance: InstanceName,
        stage: Stage,
        by: Signature,
    },
    Halted {
        scope: HaltScope,
        by: Signature,
    },
    Resumed {
        scope: HaltScope,
        by: Signature,
    },
    ScoresUsed {
        instance: InstanceName,
        day: Day,
        bundle: Hash,
        scores: Scores,
    },
    /// The instance has no plan yet for the day after `day`, and a person should know why.
    PlanDelayed {
        instance: InstanceName,
        day: Day,
        reason: String,
    },
    /// It never will have one.
    PlanMissed {
        instance: InstanceName,
        day: Day,
        reason: String,
    },
    PlanMade {
        plan: Plan,
        hash: Hash,
    },
    Decided {
        decision: Decision,
        by: Signature,
    },
    BuysSized {
        plan: PlanId,
        cash: Money,
    },
    /// A conditional sell was triggered. With `base`, it is the first to take profit from that holding.
    LineSized {
        plan: PlanId,
        line: u32,
        size: Size,
        base: Option<Shares>,
    },
    LineBlocked {
        plan: PlanId,
        line: u32,
        refusal: Refusal,
    },
    LineEnded {
        plan: PlanId,
        line: u32,
        end: LineEnd,
    },
    PlanClosed {
        plan: PlanId,
    },
    OrderPlaced(NewOrder),
    OrderUpdated {
        order: OrderId,
        event: OrderEvent,
        reason: Option<String>,
    },
    Filled(Fill),
    /// A dividend or bonus issue reached a holding, which is now worth `mark` a share.
    Distributed {
        instance: InstanceName,
        symbol: Symbol,
        day: Day,
        cash: Money,
        shares: Shares,
        mark: Price,
    },
}

/// A fact with the input that caused it.
#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub epoch: u32,
    pub input: u64,
    pub at: Timestamp,
    pub fact: Fact,
}
