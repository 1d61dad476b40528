//! The path of a quote and of an order: the threads, and the queues between them.
//!
//! ```text
//! link ──────┐                                        ┌─▶ tape, journal ─▶ orders to the link, answers to commands
//! control ───┼─▶ engine thread ─▶ recorder thread ────┤
//! scoring ───┘        └─▶ cancels to the link         └─▶ scoring thread
//! ```
//!
//! A `public_feed` takes the link's place where there is no gateway.
//! `assembly` joins them. Everything outside this module reaches the engine through an `EngineHandle`.

#[cfg(test)]
mod allocations;
pub(crate) mod assembly;
pub(crate) mod buffers;
mod clock_guard;
pub(crate) mod conflator;
pub(crate) mod decoder;
pub(crate) mod engine_thread;
mod fact_log;
pub(crate) mod following;
pub(crate) mod handle;
pub(crate) mod intraday_watch;
pub(crate) mod link;
pub(crate) mod live_bars;
pub(crate) mod messages;
pub(crate) mod public_feed;
pub(crate) mod recorder;
pub(crate) mod recovery;
pub(crate) mod revisions;
pub(crate) mod scoring;
