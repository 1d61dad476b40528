//! Why a source gave nothing that can be used.

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SourceError {
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    /// It has had too many requests, or does not like this client. Asking again soon would make that worse.
    #[error("refuses to answer: {0}")]
    Refused(String),
    #[error("sent a reply that cannot be read: {0}")]
    Garbled(String),
    #[error("does not allow this account to ask that: {0}")]
    NoPermission(String),
    #[error("has no calls left for today: {0}")]
    QuotaSpent(String),
    #[error("does not accept the token: {0}")]
    BadToken(String),
}

impl SourceError {
    /// Whether a person must change something before another try can succeed.
    pub fn needs_a_person(&self) -> bool {
        matches!(self, Self::NoPermission(_) | Self::BadToken(_))
    }

    pub(super) fn garbled(cause: impl ToString) -> Self {
        Self::Garbled(excerpt(&cause.to_string()))
    }
}

/// The start of a source's own text, which is safe to show.
pub(super) fn excerpt(text: &str) -> String {
    text.trim().chars().filter(|c| !c.is_control()).take(200).collect()
}
