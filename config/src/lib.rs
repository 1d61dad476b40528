//! A daemon's home folder and its typed configuration.

mod home;
mod settings;

pub use home::Home;
pub use settings::{ClockSource, Config, Control, Gateway, GatewayUrl, LoopbackAddress, PolicyIds, Setup};
