//! The engine's requests for scores.

use std::collections::BTreeMap;

use qlive_contracts::{InstanceName, ScoreRequest, Timestamp};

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
    /// Notes the request and returns true, unless that day's scores are awaited or were answered too recently.
    pub(super) fn begin(&mut self, request: &ScoreRequest) -> bool {
        let earlier = self
            .0
            .get(&request.instance)
            .filter(|asked| asked.request.day == request.day && asked.request.bars_of == request.bars_of);
        let is_due = earlier.is_none_or(|asked| asked.ask_again_at.is_some_and(|at| request.as_of >= at));
        if is_due {
            self.0.insert(request.instance.clone(), Asked { request: request.clone(), ask_again_at: None });
        }
        is_due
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
