//! From each evening's scores to the next trading day's plan.
//!
//! `scoring` asks for the scores, and the `planner` turns them into lines. A plan never changes, so `revision` and
//! `corrections` withdraw one and make it again when its data, the calendar or the clock turns out to be wrong.
//!
//! `intraday` does the same for each bar of the day, and a `mandate` approves its plans.

mod bar_plan;
mod bars;
pub(crate) mod corrections;
pub(crate) mod intraday;
pub(crate) mod mandate;
pub(crate) mod open_plans;
pub(crate) mod planner;
pub(crate) mod requests;
mod revision;
pub(crate) mod scoring;
mod strategy_plan;

pub use bar_plan::preview_bar;
pub use planner::preview;
pub use revision::is_open_to_revision;
