//! The engine's requests for scores.

use std::collections::BTreeMap;

use qlive_contracts::{BarEnd, Day, InstanceName, ScoreRequest, Symbol, Timestamp};

/// Each instance's latest request of today.
#[derive(Debug, Default)]
pub(crate) struct ScoreRequests(BTreeMap<InstanceName, Asked>);

#[derive(Debug)]
struct Asked {
    request: ScoreRequest,
    /// It is `None` while the answer is awaited.
    ask_again_at: Option<Timestamp>,
}

impl ScoreRequests {
    /// It is not, if the same is awaited or was answered too recently.
    pub(super) fn is_due(&self, name: &InstanceName, day: Day, bars_of: &[Symbol], now: Timestamp) -> bool {
        self.may_ask(name, now, |request| request.day == day && request.bars_of == bars_of)
    }

    pub(super) fn is_due_for_bar(&self, name: &InstanceName, bar: BarEnd, now: Timestamp) -> bool {
        self.may_ask(name, now, |request| request.bar == Some(bar))
    }

    fn may_ask(&self, name: &InstanceName, now: Timestamp, is_same: impl Fn(&ScoreRequest) -> bool) -> bool {
        let earlier = self.0.get(name).filter(|asked| is_same(&asked.request));
        earlier.is_none_or(|asked| asked.ask_again_at.is_some_and(|at| now >= at))
    }

    pub(super) fn bar_asked_for(&self, name: &InstanceName) -> Option<BarEnd> {
        self.0.get(name)?.request.bar
    }

    pub(super) fn is_awaited(&self, name: &InstanceName) -> bool {
        self.0.get(name).is_some_and(|asked| asked.ask_again_at.is_none())
    }

    pub(super) fn begin(&mut self, request: &ScoreRequest) {
        self.0.insert(request.instance.clone(), Asked { request: request.clone(), ask_again_at: None });
    }

    /// Returns whether this answer was awaited.
    pub(super) fn end(&mut self, request: &ScoreRequest, ask_again_at: Timestamp) -> bool {
        match self.0.get_mut(&request.instance) {
            Some(asked) if asked.request == *request && asked.ask_again_at.is_none() => {
                asked.ask_again_at = Some(ask_again_at);
                true
            }
            _ => false,
        }
    }

    /// The instance's scores are asked for afresh, and an answer that is on its way no longer counts.
    pub(crate) fn forget(&mut self, name: &InstanceName) {
        self.0.remove(name);
    }
}
