//! The queue of events, and the daemon's lives and deaths.

use std::collections::BTreeMap;

use qlive_config::{Home, Setup};
use qlive_contracts::*;
use qlive_engine::Rules;
use qlive_gateway::{proto::GatewayFrame, protocol, simulator::Broker};
use qlive_reports::AppContext;
use qlive_store::Entry;
use qlive_testkit::day;
use tempfile::TempDir;

use super::{
    dice::Dice,
    market::{self, Market},
    process::{Process, set_disk_full},
    records::{Excuse, Network, Tally},
};
use crate::{pipeline::messages::Handled, queue::Request};

const CALM_DAYS: usize = 3;

/// Faults that the checker must notice. Each is what a plausible bug would do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Plant {
    SendBeforeCommit,
    SendAgainOnReconnect,
    TakeSilenceForRejection,
    EnlargeAfterRisk,
    ApproveForThePerson,
    HideATrade,
    RenumberATrade,
    LeakCash,
}

/// The odds against each fault, which differ by seed. 0 is never.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Weather {
    pub(super) crash: i64,
    pub(super) loss: i64,
    pub(super) repeat: i64,
    pub(super) delay: i64,
    pub(super) refusal: i64,
    pub(super) mishap: i64,
    /// Somebody else uses the account.
    pub(super) meddling: i64,
    /// The broker corrects the day's fees in the evening.
    pub(super) correction: i64,
}

pub(super) enum Happening {
    Market(usize),
    Tick,
    Start,
    Commit,
    Connect,
    ToDaemon(u64, GatewayFrame),
    ToGateway(u64, Request),
    Scored(ScoreResult),
    /// The gateway finds whether that connection's successor has come.
    Silence(u64),
    Mishap,
    DiskFreed,
    ClockSet,
    Person,
    Outside,
    Calm,
}

pub(super) struct World {
    pub(super) dice: Dice,
    pub(super) plant: Option<Plant>,
    pub(super) weather: Weather,
    /// What it was before the calm.
    pub(super) storm: Weather,
    pub(super) is_calm: bool,
    pub(super) now: Timestamp,
    skew_ms: i64,
    queue: BTreeMap<(Timestamp, u64), Happening>,
    scheduled: u64,
    pub(super) rules: Rules,
    pub(super) market: Market,
    pub(super) broker: Broker,
    pub(super) network: Network,
    pub(super) process: Option<Process>,
    is_commit_due: bool,
    pub(super) commands: Vec<Command>,
    /// The client ids of orders that the account's holder cancelled at the terminal.
    pub(super) cancelled_by_hand: Vec<String>,
    pub(super) excuses: Vec<Excuse>,
    pub(super) prepaid: BTreeMap<Symbol, Money>,
    /// The sum of all taxes and corrections. A dividend below it may not be told from them.
    pub(super) haze: Money,
    pub(super) tally: Tally,
    pub(super) home: Home,
    pub(super) folder: TempDir,
}

impl World {
    pub(super) fn new(seed: u64, days: usize, plant: Option<Plant>) -> Self {
        let (mut dice, folder) = (Dice::new(seed, 0), tempfile::tempdir().unwrap());
        let home = Home::at(folder.path());
        home.create(&Setup::default()).unwrap();
        let rules = AppContext::load(&home).unwrap().rules;
        let all = rules.calendar.between(day("2025-01-06"), day("2026-12-01"));
        let dates = all[dice.between(0, (all.len() - days - CALM_DAYS) as i64) as usize..][..days + CALM_DAYS].to_vec();
        let weather = Weather {
            crash: dice.pick(&[6, 25, 100]),
            loss: dice.pick(&[0, 12, 60]),
            repeat: dice.pick(&[0, 5, 30]),
            delay: dice.pick(&[4, 20, 100]),
            refusal: dice.pick(&[0, 10, 50]),
            mishap: dice.pick(&[3, 10]),
            meddling: dice.pick(&[0, 4, 12]),
            correction: dice.pick(&[0, 1, 3]),
        };
        let mut world = Self {
            market: market::generate(&mut Dice::new(seed, 1), &dates, days, &rules.market),
            broker: Broker::new(&rules, 6_000_000.into()),
            now: dates[0].at(TimeOfDay::hms(0, 0, 1)),
            dice,
            plant,
            weather,
            storm: weather,
            is_calm: false,
            skew_ms: 0,
            queue: BTreeMap::new(),
            scheduled: 0,
            rules,
            network: Network::default(),
            process: None,
            is_commit_due: false,
            commands: Vec::new(),
            cancelled_by_hand: Vec::new(),
            excuses: Vec::new(),
            haze: Money::ZERO,
            prepaid: BTreeMap::new(),
            tally: Tally::from([("days with faults".to_owned(), days as u64)]),
            home,
            folder,
        };
        world.give_holdings();
        world.plan_days(&dates, days);
        world
    }

    fn plan_days(&mut self, dates: &[Day], stormy: usize) {
        self.after(0, Happening::Start);
        self.at(dates[stormy].at(TimeOfDay::hms(0, 0, 0)), Happening::Calm);
        let mut moments: Vec<Timestamp> = self.market.steps.iter().map(|step| step.at).collect();
        (0..).zip(moments.clone()).for_each(|(number, at)| self.at(at, Happening::Market(number)));
        for &date in dates {
            let at = |time: &str| date.at(time.parse().unwrap());
            moments.extend(["09:11:00", "15:05:00", "15:20:00", "19:00:00"].map(at));
            for time in ["08:00:00", "09:19:00", "09:31:10", "10:31:00", "14:51:10", "15:10:00", "17:00:00"] {
                self.at(at(time), Happening::Outside);
            }
            for time in [
                "09:00:00", "09:15:00", "09:21:00", "09:30:26", "11:45:00", "14:50:31", "14:58:00", "15:25:00",
                "20:00:00",
            ] {
                self.at(at(time), Happening::Person);
            }
            for _ in 0..4 {
                let step = self.dice.pick(
                    &self.market.steps.iter().map(|step| step.at).filter(|at| at.day() == date).collect::<Vec<_>>(),
                );
                let when = step.plus_millis(self.dice.between(-2000, 2000));
                self.at(when, Happening::Mishap);
            }
        }
        // The engine ticks every second. Only the ticks soon after something has happened can matter.
        moments.sort();
        for (number, &moment) in moments.iter().enumerate() {
            let ticks = [0, 6, 12, 18, 24].map(|seconds| moment.plus_seconds(seconds).plus_millis(100));
            for at in ticks.into_iter().filter(|&at| moments.get(number + 1).is_none_or(|&next| at < next)) {
                self.at(at, Happening::Tick);
            }
        }
    }

    pub(super) fn at(&mut self, at: Timestamp, happening: Happening) {
        self.scheduled += 1;
        self.queue.insert((at, self.scheduled), happening);
    }

    pub(super) fn after(&mut self, millis: i64, happening: Happening) {
        self.at(self.now.plus_millis(millis), happening);
    }

    pub(super) fn count(&mut self, name: &str) {
        *self.tally.entry(name.to_owned()).or_default() += 1;
    }

    pub(super) fn run(&mut self) {
        while let Some(((at, _), happening)) = self.queue.pop_first() {
            self.now = at;
            let expired = self.broker.advance(at);
            self.push(expired);
            match happening {
                Happening::Market(number) => self.market_step(number),
                Happening::Tick => self.input(Event::Tick),
                Happening::Start => self.start(),
                Happening::Commit => self.commit(),
                Happening::Connect => self.connect(),
                Happening::ToDaemon(connection, frame) => self.reach_daemon(connection, &frame),
                Happening::ToGateway(connection, request) => self.reach_gateway(connection, request),
                Happening::Scored(result) => self.input(Event::Scored(result)),
                Happening::Silence(connection) => self.cancel_after_silence(connection),
                Happening::Mishap => self.mishap(),
                Happening::DiskFreed => set_disk_full(&self.home, false),
                Happening::ClockSet => self.skew_ms = 0,
                Happening::Person => self.person(),
                Happening::Outside => self.outside(),
                Happening::Calm => {
                    (self.weather, self.is_calm) = (Weather::default(), true);
                    self.disconnect();
                    self.after(0, Happening::Start);
                    self.after(1, Happening::Connect);
                }
            }
        }
    }

    fn start(&mut self) {
        if self.process.is_none() {
            let process = Process::recover(&self.home, &self.rules);
            let epoch = process.state().epoch + 1;
            self.process = Some(process);
            self.input(Event::Start { epoch });
            self.commit();
            self.after(20, Happening::Connect);
        }
    }

    pub(super) fn input(&mut self, event: Event) {
        let Some(process) = &mut self.process else { return };
        process.handle(self.now.plus_millis(self.skew_ms), event);
        self.send_requests();
        if !std::mem::replace(&mut self.is_commit_due, true) {
            let wait = if self.dice.one_in(self.weather.delay * 3) { self.dice.between(100, 4000) } else { 2 };
            self.after(wait, Happening::Commit);
        }
    }

    pub(super) fn commit(&mut self) {
        self.is_commit_due = false;
        let Some(process) = &mut self.process else { return };
        let mut group: Vec<Handled> = process.handled.try_iter().collect();
        if self.plant == Some(Plant::SendBeforeCommit) {
            for order in group.iter_mut().flat_map(|handled| std::mem::take(&mut handled.effects.orders)) {
                self.send(protocol::place(&order, self.now.plus_seconds(10)));
            }
        }
        // Most likely where it hurts most.
        let records = || group.iter().flat_map(|handled| &handled.effects.records);
        let is_delicate = records().any(|record| matches!(record.fact, Fact::OrderPlaced(_)));
        let odds = self.weather.crash
            * if is_delicate {
                3
            } else if records().next().is_some() {
                20
            } else {
                200
            };
        if self.dice.one_in(odds) {
            return self.crash("crash before commit");
        }
        let process = self.process.as_mut().unwrap();
        if process.recorder.store(&group).is_err() {
            return self.crash("full disk");
        }
        if self.dice.one_in(odds) {
            return self.crash("crash after commit");
        }
        process.recorder.announce(&mut group).unwrap();
        for request in process.score_requests.try_iter().collect::<Vec<ScoreRequest>>() {
            let is_slow = request.bar.is_some() && self.dice.one_in(self.weather.delay);
            let (outcome, wait) = (self.score(&request), self.dice.between(1, if is_slow { 120_000 } else { 3000 }));
            self.after(wait, Happening::Scored(ScoreResult { request, outcome }));
        }
        self.send_requests();
        if self.dice.one_in(odds) {
            self.crash("crash after sending");
        }
    }

    fn score(&mut self, request: &ScoreRequest) -> ScoreOutcome {
        let day = request.day;
        if !request.bars_of.is_empty() {
            let is_wanted =
                |(details, _): &&(InstrumentDay, _)| details.day == day && request.bars_of.contains(&details.symbol);
            return ScoreOutcome::Bars(self.market.bars.iter().filter(is_wanted).cloned().collect());
        }
        let Some((_, scores)) = self.market.scores.iter().find(|(of, _)| *of == day) else {
            return ScoreOutcome::Unavailable("no data".into());
        };
        let mut scores: Vec<Score> =
            scores.iter().map(|&score| Score { value: self.dice.between(1, 1000) as f64, ..score }).collect();
        for score in scores.iter_mut().filter(|_| request.bar.is_some_and(|bar| !bar.is_close())) {
            let quote = self.broker.exchange.quotes.get(&score.symbol);
            score.close = quote.and_then(Quote::traded).unwrap_or(score.close);
        }
        ScoreOutcome::Scores(Scores::from_history(scores))
    }

    fn crash(&mut self, kind: &str) {
        self.count(kind);
        self.process = None;
        self.disconnect();
        let down = self.outage();
        self.after(down, Happening::Start);
    }

    /// Mostly a moment, at times over the close, and rarely for days.
    pub(super) fn outage(&mut self) -> i64 {
        let longest = match self.dice.between(1, 100) {
            1 => 200_000_000,
            2..=6 => 7_200_000,
            7..=30 => 120_000,
            _ => 3000,
        };
        self.dice.between(1, longest)
    }

    fn mishap(&mut self) {
        if self.process.is_none() || !self.dice.one_in(self.weather.mishap) {
            return;
        }
        let lasts = self.dice.between(1000, 1_200_000);
        match self.dice.between(1, 8) {
            1 | 2 => self.crash("crash at rest"),
            3 => {
                set_disk_full(&self.home, true);
                self.after(lasts / 20, Happening::DiskFreed);
            }
            4 | 5 => {
                self.count("clock jump");
                self.skew_ms = self.dice.pick(&[-600_000, -20_000, 8000, 40_000, 600_000, 14_400_000]);
                self.after(lasts, Happening::ClockSet);
            }
            _ => {
                self.count("lost link");
                self.disconnect();
                self.input(Event::Broker(Report::Lost));
                let down = self.outage();
                self.after(down, Happening::Connect);
            }
        }
    }

    pub(super) fn journal(&self) -> Vec<Record> {
        let (mut journal, mut records) =
            (qlive_reports::journal::open_journal(&self.home).unwrap().unwrap(), Vec::new());
        let keep = |entry| {
            if let Entry::Fact(record) = entry {
                records.push(record);
            }
            Ok(())
        };
        journal.read_after(0, keep).unwrap();
        records
    }
}
