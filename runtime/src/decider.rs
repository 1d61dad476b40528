//! Answers a request for one bundle's scores, and for its targets if it follows any.

use std::ops::Range;

use anyhow::{Context, Result};
use qlive_contracts::{BadInput, BarEnd, Calendar, Day, ScoreRequest, Scores, Trade, bundle::Bundle};
use qlive_market::{FeedBars, Provider};
use qlive_replay::Evidence;
use qlive_replay::decide;
use qlive_reports::{AppContext, journal::LedgerReader, scoring::BundleScorer};
use qlive_strategies::{BarScorer, BarSource, targets::UserClass};

use crate::{pipeline::live_bars::LiveBars, python_class::PythonProcess, security_master::SecurityMaster};

pub(crate) struct Decider {
    pub(crate) scorer: BundleScorer,
    /// It scores in place of `scorer` if the bundle reads minute bars.
    bar_scorer: Option<BarScorer>,
    class: Option<PythonProcess>,
    /// A class is told of its fills. One that decides at each bar reads only what is new in the journal.
    ledger: Option<LedgerReader>,
}

/// A home's minute history, with the bars that its feed has given.
pub(crate) struct HomeBars<'a> {
    pub(crate) context: &'a AppContext,
    /// With the daemon's epoch. A preview has no feed.
    pub(crate) live: Option<(&'a LiveBars, u32)>,
}

impl BarSource for HomeBars<'_> {
    fn history(&self) -> Result<Provider, BadInput> {
        self.context.history()
    }

    fn calendar(&self) -> Calendar {
        self.context.current_calendar()
    }

    fn feed(&mut self, day: Day, minutes: Range<u32>, known: u32) -> Result<Option<FeedBars>, BadInput> {
        self.live.map_or(Ok(None), |(live, epoch)| live.bars((day, epoch), minutes, known))
    }
}

impl Decider {
    pub(crate) fn new(context: &AppContext, bundle: &Bundle, evidence: &Evidence) -> Result<Self, BadInput> {
        let scorer = BundleScorer::new(context, bundle, evidence)?;
        let class = PythonProcess::of(bundle, &scorer.strategy)?;
        Ok(Self { bar_scorer: BarScorer::new(&scorer.strategy), class, scorer, ledger: None })
    }

    /// `scores` are what `scorer` gave last.
    pub(crate) fn add_targets(
        &mut self,
        context: &AppContext,
        request: &ScoreRequest,
        scores: Scores,
    ) -> Result<Scores> {
        let fills = self.fills(context, request)?;
        let class = self.class.as_mut().map(|class| class as &mut dyn UserClass);
        let decided = self.scorer.decide(context, (request, scores), class, &fills);
        // The next decision is a day away, and the process would hold its memory until then.
        self.class.iter_mut().for_each(PythonProcess::stop);
        self.ledger = None;
        Ok(decided?)
    }

    /// Reads what an intraday bundle needs of the days before the request's.
    pub(crate) fn prepare(&mut self, source: &mut HomeBars<'_>, request: &ScoreRequest) -> Result<()> {
        match &mut self.bar_scorer {
            Some(scorer) => scorer.prepare(source, request.day)?,
            None => {
                let eve = source.calendar().previous_trading_day(request.day)?;
                self.scorer.score(source.context, eve, request.as_of)?;
            }
        }
        Ok(())
    }

    /// The scores and the targets of one moment of the day.
    pub(crate) fn decide_bar(
        &mut self,
        source: &mut HomeBars<'_>,
        security_master: &SecurityMaster,
        (request, bar): (&ScoreRequest, BarEnd),
    ) -> Result<Scores> {
        let context = source.context;
        let fills = self.fills(context, request)?;
        let day_so_far;
        let (row, scores) = match &mut self.bar_scorer {
            Some(scorer) => {
                let scores = scorer.score(source, bar, (context.rules.as_of.membership_carry_days, request.as_of))?;
                (scorer.latest().expect("it has just scored"), scores)
            }
            None => {
                let feed =
                    source.feed(bar.day, 0..bar.minutes, bar.minutes)?.context("the feed has given no quote today")?;
                let scores;
                (day_so_far, scores) = self.scorer.score_day_so_far(context, &feed, request.as_of)?;
                (day_so_far.row(), scores)
            }
        };
        let scores = security_master.annotate(scores, bar.day);
        let Some(snapshot) = &request.snapshot else { return Ok(scores) };
        let class = self.class.as_mut().map(|class| class as &mut dyn UserClass);
        let rules = &context.current_rules();
        Ok(decide((&self.scorer.strategy, class), rules, (row, Some(bar), &scores), (snapshot, &fills))??)
    }

    fn fills(&mut self, context: &AppContext, request: &ScoreRequest) -> Result<Vec<Trade>> {
        if self.class.is_none() {
            return Ok(Vec::new());
        }
        let reader = match &mut self.ledger {
            Some(open) => open,
            unopened => unopened.insert(LedgerReader::unread(&context.home)?),
        };
        reader.catch_up(|_, _| ())?;
        let own = reader.ledger.fills.iter().filter(|fill| fill.owner.as_ref() == Some(&request.instance));
        Ok(own.map(|fill| fill.trade.clone()).collect())
    }
}
