//! The state that is not durable.

use qlive_contracts::Timestamp;

use crate::{
    broker::link::BrokerLink,
    corporate_actions::announcements::Announcements,
    feed::Feed,
    planning::{intraday::minutes_closed, requests::ScoreRequests},
    step::Step,
    trading::router::{Router, Venues},
    watch::{demotion::FeedOutage, prices::HoldingPricer},
};

/// It starts empty at each start and on each date, so that a tape segment can be replayed from the durable state alone.
#[derive(Debug, Default)]
pub(crate) struct Session {
    pub(crate) feed: Feed,
    pub(crate) link: BrokerLink,
    pub(crate) venues: Venues,
    pub(crate) announcements: Announcements,
    pub(crate) score_requests: ScoreRequests,
    pub(crate) outage: FeedOutage,
    pub(crate) next_review: Timestamp,
    /// How many minutes had closed at the latest review. It is `None` unless an instance decides during the day.
    minutes_closed: Option<u32>,
}

impl Session {
    pub(crate) fn note_closed_bars(&mut self, step: &Step<'_>) {
        let has_intraday = step.state().active_instances().any(|instance| instance.spec.deal.intraday.is_some());
        self.minutes_closed = has_intraday.then(|| minutes_closed(step, &self.feed));
    }

    /// A bar's decision does not wait for the next review.
    #[inline]
    pub(crate) fn has_bar_closed(&self, step: &Step<'_>) -> bool {
        self.minutes_closed.is_some_and(|reviewed| minutes_closed(step, &self.feed) > reviewed)
    }

    pub(crate) fn router(&mut self) -> Router<'_> {
        Router { feed: &self.feed, link: &mut self.link, venues: &mut self.venues }
    }

    pub(crate) fn pricer(&self, step: &Step<'_>) -> HoldingPricer<'_> {
        HoldingPricer::new(&self.feed, &self.announcements, &self.link, step.rules, step.now)
    }
}
