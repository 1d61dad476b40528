//! A daemon's home folder and its configuration.
//!
//! [`Home`] knows where each file of a home lies, and creates a new home from a [`Setup`]. [`Config`] is the home's
//! `qlive.yaml`. Its settings are checked as they are read, so the rest of qlive can trust them.

mod address;
mod home;
mod operation;
mod outward;
mod settings;
mod sources;

pub use address::{GatewayUrl, HttpUrl, LoopbackAddress};
pub use home::Home;
pub use operation::{Disk, Monitoring, OnStop, Postgres};
pub use outward::{Console, Language, QuestDb, Tls, Webhook, WebhookFormat};
pub use settings::{ClockSource, Config, Control, EngineTuning, Gateway, PolicyIds, Setup};
pub use sources::{Feed, HistorySource, HistoryVendor, QuoteVendor, SourceUrl};
