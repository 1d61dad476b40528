//! Scores an intraday strategy bar by bar: from its minute history first, and from the feed where that ends.
//!
//! Running sums depend on where they began. So each day, and each restart, feeds the whole history again from the
//! bundle's own start. That gives the bits of a batch replay, however often the daemon has stopped.

use std::{ops::Range, sync::Arc};

use qlive_contracts::{
    BadInput, BarEnd, BarLength, Calendar, Day, Locate, MINUTES_A_DAY, ScoreSource, Scores, Timestamp,
};
use qlive_market::{Coverage, FeedBars, LiveHistory, Provider, Row};

use super::scorer::{Scorer, Strategy};

/// No bar is scored while more than one in this many of the bars that the features read are estimates.
const BARS_TO_AN_ESTIMATE: usize = 4;
const FEED: &str = "the feed";

/// Where a [`BarScorer`] gets its bars.
pub trait BarSource {
    fn history(&self) -> Result<Provider, BadInput>;
    fn calendar(&self) -> Calendar;
    /// The feed's bars of those minutes, as they are known once `known` minutes have closed. `None` if it gave none.
    fn feed(&mut self, day: Day, minutes: Range<u32>, known: u32) -> Result<Option<FeedBars>, BadInput>;
}

#[derive(Debug)]
pub struct BarScorer {
    strategy: Arc<Strategy>,
    length: BarLength,
    running: Option<Running>,
}

#[derive(Debug)]
struct Running {
    /// The day that it was started for.
    day: Day,
    history: LiveHistory,
    scorer: Scorer,
    /// Where its latest bar came from.
    source: ScoreSource,
    /// The rows that an outage of the feed has made estimates.
    estimated: Vec<usize>,
    /// The scores of the latest row. Several instances may run one bundle.
    scores: Option<Scores>,
}

impl BarScorer {
    /// `None` for a strategy that reads daily bars.
    pub fn new(strategy: &Arc<Strategy>) -> Option<Self> {
        let length = strategy.manifest().research.bar_length()?;
        Some(Self { strategy: Arc::clone(strategy), length, running: None })
    }

    /// Takes in every day before `day`, so that its first bar is as quick as any other.
    pub fn prepare(&mut self, source: &mut dyn BarSource, day: Day) -> Result<(), BadInput> {
        if self.running.as_ref().is_some_and(|running| running.day >= day) {
            return Ok(());
        }
        self.running = None;
        let mut running = self.read_history(&source.history()?, day, day)?;
        let eve = source.calendar().previous_trading_day(day).at("the calendar")?;
        running.catch_up(source, self.length, BarEnd::close_of(eve))?;
        running.history.open_day(day)?;
        self.running = Some(running);
        Ok(())
    }

    /// Today's bars come from the feed. History stands in only for a close that the feed did not show, or for an earlier day.
    pub fn score(
        &mut self,
        source: &mut dyn BarSource,
        bar: BarEnd,
        (membership_carry_days, at): (u32, Timestamp),
    ) -> Result<Scores, BadInput> {
        if !self.running.as_ref().is_some_and(|running| running.has_seen(bar)) {
            self.advance_to(source, bar, at)?;
        }
        let running = self.running.as_mut().expect("it has been started");
        if let Some(scores) = &running.scores {
            return Ok(scores.clone());
        }
        running.check_estimates(self.strategy.lookback_rows())?;
        let scores =
            running.scorer.score(running.history.latest(), membership_carry_days, at).at("the minute history")?;
        Ok(running.scores.insert(Scores { source: running.source, ..scores }).clone())
    }

    fn advance_to(&mut self, source: &mut dyn BarSource, bar: BarEnd, at: Timestamp) -> Result<(), BadInput> {
        let feed = source.feed(bar.day, bar.minutes - self.length.minutes()..bar.minutes, bar.minutes)?;
        let feed = feed.filter(|feed| feed.coverage != Coverage::EndUnseen);
        let whole_day = bar.is_close() && (feed.is_none() || at.day() > bar.day);
        if let Some(provider) = whole_day.then(|| source.history()).transpose()?
            && provider.minute_folder(self.length)?.has_bar(bar)
        {
            self.running = None;
            self.running = Some(self.read_history(&provider, bar.day, bar.day.plus(1))?);
            return Ok(());
        }
        let feed =
            feed.ok_or("it did not show the end of the bar, and the minute history does not have it").at(FEED)?;
        self.running.take_if(|running| running.history.end() > bar || running.day > bar.day);
        self.prepare(source, bar.day)?;
        let running = self.running.as_mut().expect("it has been prepared");
        if running.history.end() < bar {
            running.catch_up(source, self.length, BarEnd { minutes: bar.minutes - self.length.minutes(), ..bar })?;
            running.append(&feed)?;
        }
        Ok(())
    }

    /// The bar that was scored last.
    pub fn latest(&self) -> Option<Row<'_>> {
        Some(self.running.as_ref()?.history.latest())
    }

    /// Reads the whole days that the history has before `until`.
    fn read_history(&self, provider: &Provider, day: Day, until: Day) -> Result<Running, BadInput> {
        let strategy = &self.strategy;
        let manifest = strategy.manifest();
        let folder = provider.minute_folder_for(&manifest.research)?.expect("it reads minute bars");
        let last_day = *folder.days().end();
        // A day that was fetched while it traded ends with a bar that is not whole.
        let until = if folder.has_bar(BarEnd::close_of(last_day)) { until } else { until.min(last_day) };
        let start_row = folder.row_from(manifest.first_stamp());
        let rows = start_row.saturating_sub(strategy.lead_rows())..folder.row_from(until);
        let mut scorer = strategy.scorer(start_row);
        let quoted = (&manifest.universe, strategy.references());
        let rows = (rows, strategy.rows_read_back());
        let history =
            LiveHistory::read((folder, provider), quoted, &strategy.fields(), rows, |row| scorer.take_in(row))?;
        Ok(Running { day, history, scorer, source: ScoreSource::History, estimated: Vec::new(), scores: None })
    }
}

impl Running {
    /// Whether that bar is its latest, and no estimate.
    fn has_seen(&self, bar: BarEnd) -> bool {
        self.history.end() == bar && self.estimated.last() != Some(&self.history.latest().number())
    }

    fn catch_up(&mut self, source: &mut dyn BarSource, length: BarLength, to: BarEnd) -> Result<(), BadInput> {
        // No minute has traded at a day's start, which is then the close before it.
        while self.history.end() < to && !(to.minutes == 0 && self.history.end().is_close()) {
            let last = self.history.end();
            let (day, first) = match last.is_close() {
                true => (source.calendar().next_trading_day(last.day).at("the calendar")?, 0),
                false => (last.day, last.minutes),
            };
            let known = if day == to.day { (to.minutes + length.minutes()).min(MINUTES_A_DAY) } else { MINUTES_A_DAY };
            let cause = || format!("it lacks {day}, and the daemon kept no bars of that day; bring it up to date");
            let feed = source.feed(day, first..first + length.minutes(), known)?;
            self.append(&feed.ok_or_else(cause).at("the minute history")?)?;
            self.scorer.take_in(self.history.latest());
        }
        Ok(())
    }

    fn append(&mut self, feed: &FeedBars) -> Result<(), BadInput> {
        (self.scores, self.source) = (None, ScoreSource::Feed);
        self.history.append(feed)?;
        if feed.coverage != Coverage::Whole {
            self.estimated.push(self.history.latest().number());
        }
        Ok(())
    }

    fn check_estimates(&self, lookback: usize) -> Result<(), BadInput> {
        let latest = self.history.latest().number();
        if self.estimated.iter().filter(|&&row| row + lookback > latest).count() * BARS_TO_AN_ESTIMATE > lookback {
            let cause = format!(
                "it was down for over a quarter of the {lookback} bars that the strategy reads; trading goes on once those \
                 have passed, or from the day after the minute history has them"
            );
            return Err(BadInput::new(FEED, cause));
        }
        Ok(())
    }
}
