//! The types that every other crate agrees on. This crate does no trading, and depends on no other of qlive's.
//!
//! The engine takes an [`Input`], which holds an [`Event`] such as a batch of [`Quote`]s or a person's [`Command`]. It
//! answers with [`Fact`]s, and the [`State`] changes only by applying one. A trade passes through these types:
//!
//! 1. A [`bundle::Bundle`] holds a researched strategy, and an [`Instance`] runs it with some capital.
//! 2. A day's [`Scores`] become a [`Plan`], which has one [`Line`] for each intended trade.
//! 3. A line is the parent of one or more [`Order`]s, unless a risk check gives a [`Refusal`].
//! 4. Each [`Fill`] of an order changes the instance's [`Book`].
//!
//! [`Price`], [`Shares`] and [`Money`] are exact, and [`Day`] and [`Timestamp`] are in China's time. [`BadInput`] is
//! the error for anything that a user supplied, and [`files`] reads and writes users' files.
//!
//! Types that derive `Serialize` are stored in journals, tapes and bundles. Their fields may be added
//! (with a default), never renamed, reused or removed.

mod account;
mod bar;
mod book;
mod broker;
pub mod bundle;
mod calendar;
mod certificate;
mod command;
mod deal;
mod error;
mod fact;
pub mod files;
mod hash;
mod input;
mod instance;
mod instrument;
mod intraday;
mod intraday_state;
mod mandate;
mod order;
mod orders;
mod performance;
mod plan;
mod profile;
mod promotion;
mod quote;
mod reason;
mod refusal;
mod scores;
mod side;
mod stamp;
mod state;
mod stop;
mod switch;
mod symbol;
mod targets;
mod text_type;
mod time;
mod time_step;
mod trade;
mod units;
mod volume_curve;

pub use account::{
    BrokerAccount, Difference, Disagreement, Expected, Movement, MovementKind, ProvisionalMatch, ShareMovement,
    Turnover,
};
pub use bar::{Bar, DayBars};
pub use book::{Book, Entry, MarkDate, Owner, Position, Receivable, ReceivableKind, TaxLot};
pub use broker::{
    AccountReport, BrokerState, CorporateAction, Holding, OrderReport, OrderTerms, Query, Report, TradeReport,
};
pub use calendar::{Calendar, OutsideCalendar};
pub use certificate::{Admission, Certificate, CertificateKind};
pub use command::{Command, Decision, SetHolding, Shrink, ShrinkTo};
pub use deal::{DealTerms, Timing};
pub use error::{BadInput, Locate};
pub use fact::{Fact, Record};
pub use hash::{Hash, PartialHash};
pub use input::{Event, Input};
pub use instance::{Actor, InstanceName, InstancePolicies, InstanceSpec, PolicyRef, Stage, StrategyVersion, Venue};
pub use instrument::{Distribution, InstrumentDay, PriceLimits};
pub use intraday::{
    BAR_GRACE_SECONDS, BarEnd, BarLength, CONTINUOUS_MINUTES, Intraday, MINUTES_A_DAY, closed_minutes, minute_end,
    minute_of, minute_start,
};
pub use intraday_state::{BarDecision, IntradayState};
pub use mandate::{Mandate, MandateTerms};
pub use order::{Arrival, EnteredFill, Fill, NewOrder, Order, OrderEvent, OrderId, OrderState};
pub use orders::{OrderGroup, Orders};
pub use performance::{Breach, Monitor, Performance, percent};
pub use plan::{Line, LineEnd, LineProgress, OpenPlan, Plan, PlanId, Purpose, Size, Verdict};
pub use profile::Profile;
pub use promotion::{GateResult, PromotionGate};
pub use quote::{CumulativeTrading, DEPTH, Level, Quote};
pub use reason::{LineTarget, Rank, Reason};
pub use refusal::{Passed, Refusal, RefusalCode};
pub use scores::{Score, ScoreOutcome, ScoreRequest, ScoreResult, ScoreSource, Scores, StepScores};
pub use side::Side;
pub use stamp::Stamp;
pub use state::{FeedKind, Instance, Notice, SegmentHeader, State};
pub use stop::{Exit, Stop, StopKind};
pub use switch::{Halt, HaltScope, Strength, Switch};
pub use symbol::{Exchange, Symbol, SymbolMap};
pub use targets::{DatedTargets, InstanceSnapshot, Target, Targets};
pub use time::{Day, TimeOfDay, Timestamp};
pub use time_step::TimeStep;
pub use trade::Trade;
pub use units::{MAX_CAPITAL, Money, Price, Shares, Thousandths, VolumeUnit, cents, parse_capital, share_of};
pub use volume_curve::{HALF_HOURS_A_DAY, VolumeCurve};
