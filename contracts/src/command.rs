//! What a person, or the daemon itself, can tell the engine to do. The engine may refuse any of it.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::{
    Admission, DatedTargets, DealTerms, EnteredFill, GateResult, HaltScope, Hash, InstanceName, InstancePolicies,
    InstanceSpec, MandateTerms, Money, Monitor, OrderId, PlanId, Price, Shares, Stage, StrategyVersion, Strength,
    Switch, Symbol, Verdict,
};

/// An instruction that the engine either carries out, by recording facts, or refuses.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Deploy {
        spec: Box<InstanceSpec>,
        stage: Stage,
        admission: Option<Admission>,
        /// The promotion gates that were judged. A person has overridden any that failed.
        gates: Vec<GateResult>,
    },
    /// `admission` replaces the instance's. Without `gates` the stage cannot rise, so that a command which was
    /// checked before a demotion does not undo it.
    SetStage {
        instance: InstanceName,
        stage: Stage,
        admission: Option<Admission>,
        gates: Option<Vec<GateResult>>,
    },
    /// Gives targets to an instance that trades a table of weights. Those with a lower `sequence` than earlier ones are
    /// refused, so that a message which was held up cannot undo a newer one.
    GiveTargets {
        instance: InstanceName,
        bundle: Hash,
        targets: DatedTargets,
        sequence: Option<u64>,
    },
    Decide(Decision),
    Shrink(Shrink),
    ApproveMandate {
        instance: InstanceName,
        terms: MandateTerms,
    },
    /// Also rejects what is left of the lines that the mandate has approved.
    WithdrawMandate {
        instance: InstanceName,
    },
    Halt(Switch),
    /// With no strength, it lifts every switch on the scope.
    Resume(HaltScope, Option<Strength>),
    /// Adds or withdraws the difference between two totals of capital, so that a repeat moves nothing.
    MoveCapital {
        instance: InstanceName,
        from: Money,
        to: Money,
    },
    SetPolicies {
        instance: InstanceName,
        policies: InstancePolicies,
    },
    ReplaceBundle {
        instance: InstanceName,
        edition: Box<StrategyVersion>,
    },
    /// To the bundle before the present one, which `to` must be.
    RollBack {
        instance: InstanceName,
        to: Hash,
        /// A new admission replaces that bundle's certificate, which an upgrade has made stale.
        #[serde(default)]
        admission: Option<Admission>,
    },
    /// Records the terms of a bundle that an earlier release deployed without them.
    UpdateDealTerms {
        instance: InstanceName,
        bundle: Hash,
        deal: DealTerms,
    },
    /// Accepts the instance's breaches, and lifts the switches that they threw.
    Acknowledge {
        instance: InstanceName,
        /// The bundle that a breach took from `auto`, if nothing has changed its stage since.
        restores_auto_for: Option<Hash>,
    },
    Retire {
        instance: InstanceName,
        releases_holdings: bool,
    },
    /// Takes the broker's word on disagreement `number`. The differences go to `instance` if there is one.
    Settle {
        number: u32,
        instance: Option<InstanceName>,
    },
    /// A person has seen that an order of unknown outcome is not at the broker.
    Disown(OrderId),
    /// Sets an instance's holdings by moving shares from or to the unassigned book.
    Adopt {
        instance: InstanceName,
        holdings: Vec<SetHolding>,
    },
    /// Sets an instance's cash or a holding, as profit or loss.
    Adjust {
        instance: InstanceName,
        cash: Option<Money>,
        holding: Option<SetHolding>,
    },
    /// Repeats were sifted out against the first `known` entered fills, so it is refused if there are more.
    EnterFills {
        instance: InstanceName,
        fills: Vec<EnteredFill>,
        known: u32,
    },
    /// What the evening's monitors found of an instance while it ran this bundle.
    ReportHealth {
        instance: InstanceName,
        bundle: Hash,
        observed: Vec<(Monitor, Decimal)>,
    },
    /// Undoes entered fill `number`, which `fill` is. `known` is as above.
    VoidFill {
        instance: InstanceName,
        number: u32,
        fill: EnteredFill,
        known: u32,
    },
}

/// What one of an instance's holdings is to become.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetHolding {
    pub symbol: Symbol,
    /// What the instance holds afterwards. `None` for all that it and the unassigned book have.
    pub quantity: Option<Shares>,
    /// `None` for the latest known.
    pub price: Option<Price>,
}

/// A person's approval or rejection of some of a plan's lines.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub plan: PlanId,
    /// The hash of the plan that the person saw.
    pub plan_hash: Hash,
    /// The lines' numbers. An empty list means every line that is still open.
    pub lines: Vec<u32>,
    pub verdict: Verdict,
}

/// A person's cap on the size of some of a plan's lines.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shrink {
    pub plan: PlanId,
    pub plan_hash: Hash,
    /// The lines' numbers. An empty list means every line that is still open.
    pub lines: Vec<u32>,
    pub to: ShrinkTo,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ShrinkTo {
    Shares(Shares),
    /// The percentage is of the plan's own estimate, so that a repeat changes nothing.
    Percent(u32),
}
