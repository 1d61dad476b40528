//! A daemon's home folder and its typed configuration.

mod home;
mod outward;
mod settings;

pub use home::Home;
pub use outward::{Console, Language, Tls, Webhook, WebhookFormat, WebhookUrl};
pub use settings::{ClockSource, Config, Control, Gateway, GatewayUrl, LoopbackAddress, PolicyIds, Setup};
