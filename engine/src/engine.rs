//! The order in which the engine does its work.

use std::collections::BTreeMap;

use qlive_contracts::{
    Calendar, Event, Fact, Input, InstanceName, Price, Report, ScoreOutcome, ScoreResult, SegmentHeader, State, Symbol,
    Timestamp,
};
use qlive_policies::PolicyError;

use crate::{
    broker::{contact, reconciling, reports::ReportHandler},
    commands::{self, CommandError},
    corporate_actions::{announcements, booking as ex_dates, review},
    day,
    effects::Effects,
    missed_windows,
    monitor_cache::MonitorCache,
    planning::{corrections, scoring},
    quotes,
    rules::{DECISION_VERSION, InstanceRules, Rules},
    session::Session,
    step::Step,
    trading::{exits, plans::PlanWorker},
    watch::{self, prices::HoldingPricer},
};

/// How often a stream of quotes makes the engine look over its plans.
const REVIEW_INTERVAL_MS: i64 = 250;

/// For each instance, the prices at which the monitors value its holdings, where there has been a trade today. Each
/// has the time of its quote.
pub type HoldingPrices = BTreeMap<InstanceName, BTreeMap<Symbol, (Price, Timestamp)>>;

#[derive(Debug)]
pub struct Engine {
    pub(crate) rules: Rules,
    instance_rules: BTreeMap<InstanceName, InstanceRules>,
    pub(crate) state: State,
    pub(crate) session: Session,
    monitor_cache: MonitorCache,
    pub(crate) now: Timestamp,
}

impl Engine {
    pub fn new(rules: Rules, state: State) -> Result<Self, PolicyError> {
        let mut instance_rules = BTreeMap::new();
        for (name, instance) in &state.instances {
            instance_rules.insert(name.clone(), rules.of_instance(&instance.spec.policies)?);
        }
        let now = state.last_at;
        Ok(Self {
            rules,
            instance_rules,
            state,
            session: Session::default(),
            monitor_cache: MonitorCache::default(),
            now,
        })
    }

    /// Fails only for a command that is refused. Time passes even then.
    pub fn handle(&mut self, input: &Input, effects: &mut Effects) -> Result<(), CommandError> {
        let is_start = matches!(input.event, Event::Start { .. });
        assert!(input.at >= self.now || is_start, "time goes back only at a start");
        if input.at.day() != self.now.day() || is_start {
            self.session = Session::default();
            self.monitor_cache = MonitorCache::default();
        }
        self.now = input.at;
        if let Event::Calendar(calendar) = &input.event {
            self.rules.calendar = calendar.clone();
        }
        let Self { rules, instance_rules, state, session, monitor_cache, .. } = self;
        let step = &mut Step::new(input, rules, instance_rules, state, monitor_cache, effects);
        on_event(step, session, &input.event)
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn calendar(&self) -> &Calendar {
        &self.rules.calendar
    }

    /// Whether the books were found equal to the broker's on this connection, and recently enough.
    pub fn is_reconciled(&self) -> bool {
        self.session.link.view.is_reconciled
    }

    /// Whether the market is open and no instrument at all is being quoted.
    pub fn is_feed_stale(&self) -> bool {
        self.state.current_day() == Some(self.now.day()) && self.session.feed.is_stale(&self.rules, self.now)
    }

    /// The time of today's latest snapshot of any instrument.
    pub fn latest_quote(&self) -> Option<Timestamp> {
        Some(self.session.feed.latest_quote).filter(|&at| at != Timestamp::default())
    }

    /// Brings `shown` up to date, and returns whether any price has changed.
    pub fn update_prices(&self, shown: &mut HoldingPrices) -> bool {
        let Session { feed, announcements, link, .. } = &self.session;
        let pricer = HoldingPricer::new(feed, announcements, link, &self.rules, self.now);
        let mut has_changed = false;
        for (name, instance) in &self.state.instances {
            let positions = &instance.book.positions;
            let prices = shown.entry(name.clone()).or_default();
            let known = prices.len();
            prices.retain(|&symbol, _| positions.contains_key(&symbol) && pricer.price(instance, symbol).is_some());
            has_changed |= prices.len() != known;
            for &symbol in positions.keys() {
                if let Some(price) = pricer.price(instance, symbol) {
                    let at = feed.quotes.get(symbol).map_or(Timestamp::default(), |quote| quote.at);
                    has_changed |= prices.insert(symbol, (price, at)).is_none_or(|(before, _)| before != price);
                }
            }
        }
        has_changed
    }

    /// The header for a tape segment that starts with `input`, which must not have been handled yet.
    pub fn segment_header(&self, input: &Input) -> SegmentHeader {
        SegmentHeader {
            day: input.at.day(),
            epoch: if let Event::Start { epoch } = input.event { epoch } else { self.state.epoch },
            decision_version: DECISION_VERSION,
            market_policy: self.rules.market.reference().clone(),
            as_of_policy: self.rules.as_of.reference().clone(),
            account_policy: self.rules.account.reference().clone(),
            feed: self.rules.feed,
            calendar: self.rules.calendar.clone(),
            state: self.state.clone(),
        }
    }
}

fn on_event(step: &mut Step<'_>, session: &mut Session, event: &Event) -> Result<(), CommandError> {
    if let Event::Start { epoch } = *event {
        on_start(step, session, epoch);
    }
    // Quotes come in thousands a second, so only some of them are followed by a full review.
    if let Event::Quotes(quotes) = event
        && step.now < session.next_review
    {
        let news = quotes::on_quotes(step, session, quotes);
        if session.has_bar_closed(step) {
            full_review(step, session);
        } else if news.has_reached_stop || news.has_filled {
            trade(step, session);
        }
        return Ok(());
    }

    missed_windows::note(step, session.next_review);
    day::follow_calendar(step, session);
    let mut answer = Ok(());
    match event {
        Event::Start { .. } => contact::lose(step, &mut session.link),
        Event::Tick => {}
        Event::Calendar(_) => corrections::replan_moved_trade_days(step, &mut session.score_requests),
        Event::Stopping => session.venues.is_stopping = true,
        Event::Stop => {
            step.record(Fact::Stopped {});
            return Ok(());
        }
        Event::Instruments(details) => {
            day::on_details(step, &mut session.feed, &mut session.announcements, details);
            ex_dates::on_news(step, &mut session.announcements, &session.feed, &session.link);
        }
        Event::Quotes(quotes) => {
            quotes::on_quotes(step, session, quotes);
        }
        Event::Scored(ScoreResult { request, outcome: ScoreOutcome::Bars(bars) }) => {
            missed_windows::on_bars(step, session, request, bars);
        }
        Event::Scored(result) => scoring::on_scores(step, &mut session.score_requests, &session.feed, result),
        Event::Broker(report) => on_report(step, session, report),
        Event::Command { command, by } => answer = commands::handle_command(step, session, command, by),
    }
    full_review(step, session);
    answer
}

fn on_start(step: &mut Step<'_>, session: &mut Session, epoch: u32) {
    let reached = step.state().last_at;
    step.record(Fact::Started { epoch, decision_version: step.rules.decision_version });
    if step.now < reached {
        corrections::reset_clock(step, &mut session.score_requests, reached);
    }
}

fn on_report(step: &mut Step<'_>, session: &mut Session, report: &Report) {
    let Session { feed, link, venues, announcements, score_requests, .. } = session;
    // The first reading of the account includes the orders and trades that came before it.
    let is_account_open = step.state().account.opened_on.is_some();
    match report {
        Report::Linked(account) => contact::on_linked(step, link, account),
        Report::Lost => contact::lose(step, link),
        Report::Actions(actions) => ex_dates::on_actions(step, announcements, feed, link, actions),
        Report::Order(_) | Report::Trade(_) if !is_account_open => {}
        Report::Order(order) => ReportHandler::new(feed, link, venues, score_requests).on_order(step, order),
        Report::Trade(trade) => ReportHandler::new(feed, link, venues, score_requests).on_trade(step, trade),
        Report::Account(account) => {
            let handler = &mut ReportHandler::new(feed, link, venues, score_requests);
            reconciling::on_account(step, handler, announcements, account);
        }
    }
}

/// Looks over everything that the passing of time, or the input, may have made due.
fn full_review(step: &mut Step<'_>, session: &mut Session) {
    session.next_review = step.now.plus_millis(REVIEW_INTERVAL_MS);
    session.note_closed_bars(step);
    contact::watch(step, &mut session.link);
    announcements::ask_if_due(step, &mut session.announcements, &session.feed);
    review::review_holdings(step, &mut session.announcements, &mut session.feed, &session.link);
    session.outage.count(step, &session.feed);
    let pricer = session.pricer(step);
    watch::watch_instances(step, &pricer, &session.outage);
    trade(step, session);
    commands::sweep_retired(step);
    scoring::ask_for_scores(step, &mut session.score_requests, &session.feed, &session.link.view);
}

/// Exits are planned after cancels have freed their shares, and in time to trade on the same input.
fn trade(step: &mut Step<'_>, session: &mut Session) {
    let Session { feed, link, venues, announcements, .. } = session;
    let worker = &mut PlanWorker::new(step, feed, link, venues, announcements);
    worker.work_open_plans(step);
    exits::plan_exits(step, worker, announcements);
}
