//! Polls a public source for the instruments in use, and gives the engine what a gateway would.
//!
//! It has a thread to itself, and waits for the engine when that is behind, so it needs no conflation.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use qlive_contracts::{BadInput, Day, Event, Intraday, Profile, Report, Symbol, Timestamp, minute_of};
use qlive_gateway::{
    Clock,
    sources::{DayOfQuotes, Failover, News, Reply},
};
use qlive_policies::Phase;
use qlive_reports::{AppContext, past_days};
use tokio::sync::mpsc;

use super::{clock_guard::agree, handle::EngineHandle, messages::FeedMessage};
use crate::{
    needs::{Needs, active_bundles, instruments_in_use},
    queue::{Queue, Request},
    security_master::SecurityMaster,
    sync::locked,
};

/// The exchanges publish a snapshot this often, so asking more often gains nothing.
const POLL_SECONDS: i32 = 3;
const PAUSE_POLL_SECONDS: i32 = 30;
/// While the market is closed, one instrument is asked for this often, to learn that the source answers.
const PROBE_SECONDS: i32 = 600;
/// The closing auction's result has reached every source by this many seconds after the close. What is still
/// unfinished then is asked for again as often.
const SWEEP_AFTER_SECONDS: i32 = 30;
/// So many other members are followed all day, since they show whether a loss is the market's.
const MARKET_SAMPLE: usize = 30;
/// A snapshot has the whole day so far, so a decision on that needs its universe quoted for only so long before it.
const MINUTES_AHEAD: u32 = 2;
const NAP: Duration = Duration::from_millis(100);
const PROBED: &str = "SH600000";

/// What joins a feed to the rest of the daemon.
pub(crate) struct FeedLinks {
    pub(crate) context: Arc<AppContext>,
    pub(crate) engine: EngineHandle,
    pub(crate) security_master: Arc<SecurityMaster>,
    pub(crate) clock: Clock,
    pub(crate) feed: Queue<FeedMessage>,
    pub(crate) requests: mpsc::Receiver<Request>,
}

pub(crate) struct PublicFeed {
    links: FeedLinks,
    vendors: Failover,
    today: DayOfQuotes,
    needs: Needs,
    /// The universes' instruments, and the day for which they were read.
    universe: (Day, BTreeSet<Symbol>),
    /// The instruments whose bars are built during the day.
    intraday: Vec<(Intraday, BTreeSet<Symbol>)>,
    /// The day on which the names that quotes lack were last fetched.
    named_on: Day,
    polled_at: Timestamp,
    swept_at: Timestamp,
}

impl PublicFeed {
    pub(super) fn new(mut vendors: Failover, links: FeedLinks) -> Self {
        *locked(&links.engine.metrics.feed_vendor) = Some(vendors.chosen().vendor);
        Self {
            links,
            vendors,
            today: DayOfQuotes::new(Day::MIN),
            needs: Needs::default(),
            universe: (Day::MIN, BTreeSet::new()),
            intraday: Vec::new(),
            named_on: Day::MIN,
            polled_at: Timestamp::default(),
            swept_at: Timestamp::default(),
        }
    }

    pub(crate) fn run(mut self) -> Result<()> {
        let metrics = Arc::clone(&self.links.engine.metrics);
        while !metrics.is_stopping.load(Relaxed) {
            while let Ok(request) = self.links.requests.try_recv() {
                self.answer(&request);
            }
            let now = self.links.clock.now();
            let seconds = self.seconds_between_polls(now);
            if !(self.polled_at..self.polled_at.plus_seconds(seconds)).contains(&now) {
                self.polled_at = now;
                self.poll(now);
                self.show_state();
            }
            thread::sleep(NAP);
        }
        Ok(())
    }

    /// Quotes are wanted from the opening auction until the day's bars are final.
    fn is_in_session(&self, now: Timestamp) -> bool {
        let rules = &self.links.context.rules;
        let calendar = locked(&self.links.engine.metrics.calendar);
        calendar.as_ref().is_some_and(|calendar| calendar.is_trading_day(now.day()) == Ok(true))
            && (rules.market.sessions.opening_auction..rules.as_of.bars_final_at).contains(&now.time())
    }

    fn seconds_between_polls(&self, now: Timestamp) -> i32 {
        let sessions = &self.links.context.rules.market.sessions;
        let metrics = &self.links.engine.metrics;
        let is_lunch = now.time() > sessions.lunch && sessions.phase(now.time()) == Phase::Pause;
        // A machine that has woken from sleep needs a witness of the time.
        let needs_an_answer = metrics.clock_jump_ms.load(Relaxed) != 0 || !metrics.feed_connected.load(Relaxed);
        match self.is_in_session(now) {
            true if !is_lunch => POLL_SECONDS,
            false if !needs_an_answer => PROBE_SECONDS,
            _ => PAUSE_POLL_SECONDS,
        }
    }

    fn poll(&mut self, now: Timestamp) {
        if self.today.day != now.day() {
            self.today = DayOfQuotes::new(now.day());
            self.swept_at = Timestamp::default();
        }
        let is_time_believed = agree(now, self.links.engine.now());
        let followed = if is_time_believed && self.is_in_session(now) { self.followed(now) } else { BTreeSet::new() };
        if followed.is_empty() {
            return self.probe(now, is_time_believed);
        }
        self.fetch_names(now.day());
        self.fetch(&Vec::from_iter(followed));
        let sessions = &self.links.context.rules.market.sessions;
        if now >= now.day().at(sessions.close).max(self.swept_at).plus_seconds(SWEEP_AFTER_SECONDS) {
            self.swept_at = now;
            let unfinished = self.universe.1.iter().copied().filter(|&symbol| !self.today.is_final(symbol, sessions));
            self.fetch(&unfinished.collect::<Vec<Symbol>>());
        }
    }

    fn probe(&mut self, now: Timestamp, is_time_believed: bool) {
        self.vendors.chosen().ask_for_time();
        let Some(reply) = self.vendors.ask(&[PROBED.parse().expect("it is a symbol")], false, now) else { return };
        self.note_time(&reply, now);
        if !is_time_believed {
            // The engine reads the clocks at its next input, and the next poll is due as soon as it believes them.
            self.send(Event::Tick, reply.read_at);
            thread::sleep(NAP);
            if agree(now, self.links.engine.now()) {
                self.polled_at = Timestamp::default();
            }
        }
    }

    /// The source's clock or its latest quote may bear out this machine's clock.
    fn note_time(&self, reply: &Reply, now: Timestamp) {
        let quoted =
            reply.snapshots.usable.iter().filter(|snapshot| snapshot.has_time).map(|snapshot| snapshot.quote.at).max();
        if let Some(time) = quoted.filter(|&time| agree(time, now)).or(reply.server_time) {
            self.links.engine.metrics.gateway_time_ms.store(time.millis(), Relaxed);
        }
    }

    /// The holdings and the open plans' instruments, with a sample of the universe and all that a bar needs.
    fn followed(&mut self, now: Timestamp) -> BTreeSet<Symbol> {
        let problem =
            self.read_universe(now.day()).err().map(|cause| format!("the universe is not being quoted: {cause}"));
        self.links.engine.metrics.note_problem("universe", problem);
        let mut followed = instruments_in_use(&self.links.engine.recorded());
        let universe = &self.universe.1;
        followed.extend(universe.iter().step_by((universe.len() / MARKET_SAMPLE).max(1)));
        let is_due = |schedule: Intraday| match schedule {
            Intraday::EachBar(_) => true,
            Intraday::DaySoFar(minutes) => {
                (minutes.saturating_sub(MINUTES_AHEAD)..minutes).contains(&minute_of(now.time()))
            }
        };
        followed.extend(self.intraday.iter().filter(|(schedule, _)| is_due(*schedule)).flat_map(|(_, all)| all));
        followed
    }

    fn read_universe(&mut self, day: Day) -> Result<(), BadInput> {
        let context = &self.links.context;
        let bundles = active_bundles(&self.links.engine.recorded());
        if self.needs.follow(context, bundles)? || self.universe.0 != day {
            self.universe = (Day::MIN, BTreeSet::new());
            self.intraday.clear();
            if !self.needs.bundles.is_empty() {
                let history = &context.history()?;
                self.universe.1 = self.needs.instruments(history)?;
                self.intraday = self.needs.intraday_instruments(history)?;
            }
            self.universe.0 = day;
        }
        Ok(())
    }

    /// Risk needs names, for their ST marks. Without them it goes by the home's own list.
    fn fetch_names(&mut self, day: Day) {
        if std::mem::replace(&mut self.named_on, day) == day {
            return;
        }
        let names = self.vendors.chosen().names(day);
        let problem = names
            .as_ref()
            .err()
            .map(|cause| format!("today's names, with their ST marks, are missing: the feed {cause}"));
        self.links.engine.metrics.note_problem("names", problem);
        for (symbol, name) in names.unwrap_or_default() {
            if self.universe.1.contains(&symbol) {
                self.links.security_master.learn(symbol, &Profile { name, ..Profile::default() });
            }
        }
    }

    fn fetch(&mut self, symbols: &[Symbol]) {
        for batch in symbols.chunks(self.vendors.chosen().batch_size()) {
            let now = self.links.clock.now();
            let is_quoted = batch.len() >= MARKET_SAMPLE || batch.iter().any(|&symbol| self.today.knows(symbol));
            let Some(reply) = self.vendors.ask(batch, is_quoted, now) else { return };
            self.note_time(&reply, now);
            self.pass_on(reply);
        }
    }

    fn pass_on(&mut self, Reply { snapshots, read_at, .. }: Reply) {
        let FeedLinks { context, engine, security_master, .. } = &self.links;
        engine.metrics.quotes.fetch_add(snapshots.usable.len() as u64, Relaxed);
        engine.metrics.refused_items.fetch_add(snapshots.skipped.len() as u64, Relaxed);
        engine.metrics.note_problem(
            "quotes",
            snapshots.skipped.first().map(|first| format!("the feed's quote of {first}; skipped")),
        );
        let News { mut details, quotes } =
            self.today.take(snapshots.usable, &context.rules, |symbol| security_master.profile(symbol));
        let has_new_profiles = security_master.enrich(&mut details);
        if !details.is_empty() {
            self.send(Event::Instruments(details), read_at);
        }
        if !quotes.is_empty() {
            self.send(Event::Quotes(quotes), read_at);
        }
        if has_new_profiles && let Err(cause) = security_master.save() {
            tracing::warn!("{cause}");
        }
    }

    /// No public source announces ex-dates. The history shows those of past days, and the reference price today's.
    fn answer(&self, request: &Request) {
        let Request::QueryHistory(query) = request else { return };
        let symbols: Vec<Symbol> = query.symbols.iter().filter_map(|symbol| symbol.parse().ok()).collect();
        let actions = past_days::ex_dates(&self.links.context, &symbols, query.first_day.parse().unwrap_or(Day::MAX));
        // A history that cannot be read stops the next plan, and is reported there.
        self.send(Event::Broker(Report::Actions(actions.unwrap_or_default())), Instant::now());
    }

    fn send(&self, event: Event, arrived: Instant) {
        self.links.feed.send(FeedMessage { event, arrived, step: None });
    }

    fn show_state(&self) {
        let metrics = &self.links.engine.metrics;
        let answering = self.vendors.answering();
        let was_connected = metrics.feed_connected.swap(answering.is_some(), Relaxed);
        let problem = self.vendors.problem().unwrap_or_default();
        let had_problem = !std::mem::replace(&mut *locked(&metrics.feed_problem), problem.clone()).is_empty();
        if !problem.is_empty() && (!had_problem || was_connected && answering.is_none()) {
            tracing::warn!("{problem}");
        }
        if let Some(vendor) = answering {
            let before = locked(&metrics.feed_vendor).replace(vendor);
            if before != answering || !was_connected {
                tracing::info!("quotes come from {vendor}");
            }
        }
    }
}
