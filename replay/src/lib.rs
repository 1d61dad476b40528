//! Drives history and tapes through the engine, and keeps the books of research rules. It takes facts and
//! returns data; loading and rendering belong to its caller.

mod audit;
mod benchmark;
mod exchange;
mod ledger;
mod parity;
mod period;
mod promotion;
mod repeats;
mod research;
mod stress;
mod tables;
#[cfg(test)]
mod tests;

pub use audit::{SegmentAudit, Verdict};
pub use benchmark::benchmark_returns;
pub use exchange::{replay_exchange, research_spec};
pub use ledger::{DayEnd, FillSource, Ledger, LedgerFill, LedgerMovement};
pub use parity::{Balance, Basis, Check, Divergence, Evidence, Frame, Layer, Parity, Prediction, QlibEvidence};
pub use period::Period;
pub use promotion::{Audited, TrackRecord};
pub use repeats::{Sifted, sift_repeats};
pub use research::{KernelPosition, KernelReplay, ResearchReplay, Trade, replay_research};
pub use stress::{Gate, GateStatus, stress};
pub use tables::{DayScores, OrderRow, PositionRow, Replay, ReportRow};
