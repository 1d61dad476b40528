//! The gap ladder: replays that each add one real effect, from the research run's rules to the real book.

mod attribution;
mod dealing;
mod exchange_steps;
mod intraday;
mod ladder;
mod own_backtest;
mod realised;
mod run;
mod shadow;

pub use self::ladder::{Dealt, Ladder, LadderDay, Step, StepLine};
