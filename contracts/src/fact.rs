//! What happened. The journal holds every fact, and durable state changes only by applying one.

use std::collections::{BTreeMap, BTreeSet};

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::{
    Actor, Admission, BarDecision, BarEnd, Book, Breach, DatedTargets, Day, DealTerms, Decision, Difference,
    EnteredFill, Fill, GateResult, HaltScope, Hash, InstanceName, InstancePolicies, InstanceSpec, LineEnd,
    MandateTerms, Money, Monitor, Movement, NewOrder, OrderEvent, OrderId, Owner, Passed, Plan, PlanId, Price,
    ProvisionalMatch, Receivable, Refusal, Scores, Shares, Size, Stage, Stop, StrategyVersion, Strength, Switch,
    Symbol, Timestamp, Trade,
};

/// One change to the engine's durable state.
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
    /// The trading day closed. `marks` has the closing price of each holding that traded.
    DayClosed {
        day: Day,
        marks: BTreeMap<Symbol, Price>,
    },
    /// Every holding's mark was dated, after a close. The quotes of the `unfinished` ones stopped too early.
    MarksDated {
        day: Day,
        unfinished: BTreeSet<Symbol>,
        /// The holdings whose reference price showed no ex-date on any day from the one given through `day`.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        steady_since: BTreeMap<Symbol, Day>,
    },
    /// The closing prices of `day`, for holdings whose marks were older. If a later day has opened, its opening value
    /// moves with them, so that its loss is that day's alone.
    CloseCorrected {
        instance: InstanceName,
        day: Day,
        marks: BTreeMap<Symbol, Price>,
        /// If this is false, the marks are the next morning's reference prices, which an ex-date may have lowered.
        is_from_history: bool,
    },
    /// A person has started the daemon at an earlier time than the journal had reached, since that time was wrong.
    /// By the right time, `signal_day` is the latest day to have closed, and `trade_day` the one after it.
    ClockReset {
        from: Timestamp,
        signal_day: Day,
        trade_day: Day,
    },
    Deployed {
        spec: Box<InstanceSpec>,
        stage: Stage,
        admission: Option<Admission>,
        by: Actor,
    },
    Admitted {
        instance: InstanceName,
        admission: Admission,
        by: Actor,
    },
    /// The instance's stage changed, which voids its unused approvals.
    StageChanged {
        instance: InstanceName,
        stage: Stage,
        by: Actor,
    },
    /// A demotion left the instance's stops needing no approval, until its stage is next set.
    StopsKeptAutomatic {
        instance: InstanceName,
    },
    /// The evidence for a promotion. Gates that failed were overridden, which marks the instance for good.
    GatesCited {
        instance: InstanceName,
        gates: Vec<GateResult>,
        by: Actor,
    },
    PoliciesChanged {
        instance: InstanceName,
        policies: InstancePolicies,
        by: Actor,
    },
    BundleReplaced {
        instance: InstanceName,
        edition: Box<StrategyVersion>,
        by: Actor,
    },
    RolledBack {
        instance: InstanceName,
        by: Actor,
    },
    /// An upgrade read more of a bundle's terms than the release that deployed it. They hold for a rollback too.
    DealTermsUpdated {
        instance: InstanceName,
        bundle: Hash,
        deal: DealTerms,
    },
    Retired {
        instance: InstanceName,
        by: Actor,
    },
    Halted {
        switch: Switch,
        by: Actor,
    },
    /// A switch was lifted. With no strength, every switch on the scope was.
    Resumed {
        scope: HaltScope,
        strength: Option<Strength>,
        by: Actor,
    },
    Breached {
        instance: InstanceName,
        breach: Breach,
    },
    /// The day's loss is past its limit, but the market has fallen about as far. Both figures are fractions.
    BuysPaused {
        instance: InstanceName,
        loss: Decimal,
        market_fall: Decimal,
    },
    /// An admin has looked at the instance's breaches so far, and they no longer count against a promotion.
    BreachesAcknowledged {
        instance: InstanceName,
        by: Actor,
    },
    Recovered {
        instance: InstanceName,
        monitor: Monitor,
    },
    PeakRaised {
        instance: InstanceName,
        symbol: Symbol,
        price: Price,
    },
    StopReached {
        instance: InstanceName,
        symbol: Symbol,
        stop: Stop,
    },
    /// They replace any that were given for the same dates.
    TargetsGiven {
        instance: InstanceName,
        targets: DatedTargets,
        sequence: Option<u64>,
        by: Actor,
    },
    ScoresUsed {
        instance: InstanceName,
        day: Day,
        bundle: Hash,
        scores: Scores,
    },
    /// An intraday instance has decided. A plan follows if it has anything to trade.
    BarDecided {
        instance: InstanceName,
        decision: BarDecision,
    },
    /// It made no decision on `count` bars of this trade day, of which `through` is the last. They are not caught up.
    BarsSkipped {
        instance: InstanceName,
        through: BarEnd,
        trade_day: Day,
        count: u32,
        reason: String,
    },
    /// The terms replace any others, and the approvals that those had.
    MandateApproved {
        instance: InstanceName,
        terms: MandateTerms,
        approvers: u8,
        by: Actor,
    },
    /// These lines are inside the instance's mandate, and so count as approved by those who gave it.
    MandateApplied {
        plan: PlanId,
        lines: Vec<u32>,
    },
    MandateWithdrawn {
        instance: InstanceName,
        by: Actor,
    },
    /// The instance has no plan yet for the day after `day`, and a person should know why.
    PlanDelayed {
        instance: InstanceName,
        day: Day,
        reason: String,
    },
    /// The time for planning has passed, so the instance will have no plan for the day after `day`.
    PlanMissed {
        instance: InstanceName,
        day: Day,
        reason: String,
    },
    /// The book changed after the plan of signal day `day` was made, so it is made again.
    Replanned {
        instance: InstanceName,
        day: Day,
    },
    PlanMade {
        plan: Plan,
        hash: Hash,
    },
    Decided {
        decision: Decision,
        by: Actor,
    },
    /// Each line's number, with the most shares that it may trade.
    Shrunk {
        plan: PlanId,
        lines: Vec<(u32, Shares)>,
        by: Actor,
    },
    /// The plan's buys were given this cash to share. The fact comes again, with more, if sells raise cash after buying
    /// has started.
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
    /// A line's algorithm began, when the instrument had traded `volume`.
    LineStarted {
        plan: PlanId,
        line: u32,
        volume: Shares,
    },
    /// A line's time came, at this price, and no person had cleared it.
    LineAwaited {
        plan: PlanId,
        line: u32,
        price: Price,
    },
    LineBlocked {
        plan: PlanId,
        line: u32,
        refusal: Refusal,
    },
    /// Somebody cancelled the line's order at the broker, so it waits for a new approval.
    LineReturned {
        plan: PlanId,
        line: u32,
        order: OrderId,
    },
    /// A person has entered a trade of this value for an open line.
    LineTradedByHand {
        plan: PlanId,
        line: u32,
        value: Money,
    },
    /// A person has voided such a trade.
    LineTradeVoided {
        plan: PlanId,
        line: u32,
        quantity: Shares,
        value: Money,
    },
    /// The daemon was off when the window of these cleared paper lines ended. They will fill from the day's bars.
    WindowMissed {
        plan: PlanId,
        lines: Vec<u32>,
    },
    /// The instance's missed lines have filled from the bars of `day`, and `marks` has that day's closes. What its
    /// equity has changed by since `equity_before` belongs to that day, and not to a later one that has opened.
    CaughtUp {
        instance: InstanceName,
        day: Day,
        marks: BTreeMap<Symbol, Price>,
        equity_before: Money,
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
    OrderChecked {
        order: OrderId,
        checks: Vec<Passed>,
    },
    OrderUpdated {
        order: OrderId,
        event: OrderEvent,
        reason: Option<String>,
    },
    Filled(Fill),
    /// A trade of the account that no order of this journal made. It goes to the unassigned book.
    ForeignTrade {
        trade: Trade,
        fees: Money,
    },
    FillEntered {
        instance: InstanceName,
        number: u32,
        fill: EnteredFill,
        by: Actor,
    },
    /// The movements that undo it come with it.
    FillVoided {
        number: u32,
        by: Actor,
    },
    /// Closing prices from history, for holdings that the feed did not price.
    Marked {
        instance: InstanceName,
        marks: BTreeMap<Symbol, Price>,
    },
    /// A dividend or bonus issue became due to a holding, which is now worth `mark` a share. Earlier prices
    /// compare with later ones when multiplied by `ratio`.
    Distributed {
        owner: Owner,
        symbol: Symbol,
        day: Day,
        cash: Money,
        /// `None` if no shares are issued; a small holding may get zero.
        shares: Option<Shares>,
        /// The par value of those shares that are taxed like a dividend.
        #[serde(default, skip_serializing_if = "Decimal::is_zero")]
        stock_dividend: Money,
        mark: Price,
        ratio: Decimal,
    },
    /// The reference price contradicted a dividend or bonus issue that was announced for that day, so it is not booked.
    ActionRefused {
        symbol: Symbol,
        day: Day,
    },
    Owed {
        owner: Owner,
        due: Receivable,
    },
    /// A receivable or a payable was paid, or lapsed.
    DueEnded {
        owner: Owner,
        due: Receivable,
        is_paid: bool,
    },
    /// `by` is `None` for what qlive booked by policy.
    Moved {
        movement: Movement,
        by: Option<Actor>,
    },
    Delisted {
        symbol: Symbol,
    },
    Linked {
        account: String,
    },
    /// The account was read for the first time. `unassigned` has what the instances do not hold, and `seen` has the
    /// keys of the reports that this includes.
    AccountOpened {
        day: Day,
        unassigned: Book,
        seen: Vec<String>,
    },
    /// This much is now out on reverse repo.
    Lent {
        cash: Money,
    },
    /// This list replaces the dividends that are provisionally matched to other amounts.
    Presumed {
        dividends: Vec<ProvisionalMatch>,
    },
    /// For the first time on this trading day, the books equal the broker's.
    Agreed {
        day: Day,
    },
    /// A disagreement arose or changed. `report` is the day and key of a faulty report that it now includes.
    Disagreed {
        differences: Vec<Difference>,
        report: Option<(Day, String)>,
    },
    /// The broker has orders of qlive's from this day that the journal lacks. That day's live strategy plans may have
    /// traded already, so their lines wait for a new approval.
    UnrecordedOrdersFound {
        day: Day,
    },
    /// The movements that settle it come with it.
    Settled {
        number: u32,
        by: Actor,
    },
    /// A person declared that an order of unknown outcome is not at the broker.
    Disowned {
        order: OrderId,
        by: Actor,
    },
    Noticed {
        text: String,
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
