//! Compares a bundle with its research run, layer by layer.
//!
//! Each layer is checked end to end, and also alone, from the run's own previous layer. A fault spoils every
//! layer after it end to end, but only its own layer alone, so the cause is named and not its consequences.

mod check;
mod compare;
mod evidence;
mod foresight;
mod history_check;
mod kernel;
mod own_ranking;
mod result;
mod scoring;
mod stress;
#[cfg(test)]
mod tests;
mod ties;
mod trading;
mod unsampled;

pub use self::{
    check::{Basis, Check, Divergence, Layer},
    evidence::{Balance, Evidence, Frame, Prediction, QlibEvidence},
    foresight::ImplausibleIc,
    history_check::{HistoryCheck, HistoryVerdict, contradiction},
    own_ranking::{OpenChoice, OwnRanking},
    result::Parity,
    stress::{Gate, GateStatus, OwnBacktest, stress},
};
