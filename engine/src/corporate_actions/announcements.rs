//! What the gateway has announced today, and asking it for that.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{Day, Distribution, Price, Query, Symbol, Timestamp};

use crate::{feed::Feed, rules::Rules, step::Step};

/// The most instruments that one query may name.
const QUERY_SYMBOLS: usize = 500;
/// A gateway that has left so many of a day's queries unanswered is taken to have no history.
const MOST_TRIES: u32 = 5;

#[derive(Debug, Default)]
pub(crate) struct Announcements {
    /// These are today's ex-dates, and those of the recent past, in case one was missed.
    pub(crate) distributions: BTreeMap<(Day, Symbol), Distribution>,
    /// The holdings whose reference price a rights issue lowers today.
    pub(super) rights_issues: BTreeSet<Symbol>,
    /// Whether something has become known since the holdings were last held against today's reference prices.
    pub(crate) is_review_due: bool,
    /// The holdings whose reference price is in doubt until their first quote.
    pub(crate) unconfirmed: BTreeSet<Symbol>,
    /// The holdings whose reference price is no lower than yesterday's close, with that price.
    pub(crate) steady: BTreeMap<Symbol, Price>,
    first_query: Option<Timestamp>,
    next_query: Timestamp,
    tries: u32,
    /// How many of today's queries have no answer. It is `None` before the first.
    unanswered: Option<usize>,
}

impl Announcements {
    /// A missed ex-date would look like a loss. A gateway with no history never answers, so the wait is bounded.
    pub(crate) fn are_awaited(&self, rules: &Rules, now: Timestamp) -> bool {
        let is_recent = |asked: Timestamp| now < asked.plus_seconds(rules.account.interval_seconds);
        self.unanswered != Some(0) && self.first_query.is_none_or(is_recent)
    }

    /// Whether an answer is still due that might tell of an ex-date which the daemon missed.
    pub(crate) fn may_yet_come(&self) -> bool {
        self.unanswered != Some(0) && self.tries <= MOST_TRIES
    }

    pub(super) fn count_answer(&mut self) {
        self.unanswered = self.unanswered.map(|count| count.saturating_sub(1));
    }
}

/// Asks about what is held, once a day and when the gateway is there.
pub(crate) fn ask_if_due(step: &mut Step<'_>, announcements: &mut Announcements, feed: &Feed) {
    if announcements.unanswered == Some(0) || step.now < announcements.next_query || !feed.has_details() {
        return;
    }
    let policy = &step.rules.account;
    let held = step.held_symbols().into_iter();
    let held: Vec<Symbol> = held.filter(|&symbol| step.rules.market.board(symbol).is_some()).collect();
    let first_day = step.today().plus(-i32::from(policy.due_days));
    let last_day = step.today().plus(i32::from(policy.due_days));
    for symbols in held.chunks(QUERY_SYMBOLS) {
        step.effects.queries.push(Query::Actions { id: step.input, symbols: symbols.to_vec(), first_day, last_day });
    }
    announcements.tries += 1;
    announcements.first_query.get_or_insert(step.now);
    announcements.next_query = step.now.plus_seconds(policy.interval_seconds);
    announcements.unanswered = Some(held.len().div_ceil(QUERY_SYMBOLS));
}
