//! What is said to people, in English and in Simplified Chinese.

mod catalogue;
mod events;
mod reasons;
mod stored;
mod terms;
mod translate;
mod troubles;

pub use catalogue::sentence;
pub use events::{author, event, scope, switch};
pub use reasons::{gate, order_reason, reason, refusal, rule};
pub use stored::{full_actor, full_author, full_event, full_refusal, report};
pub use terms::term;
pub use troubles::{halts, reconciliation_breaks, unplanned};
