//! Gives the engine the scores that a run of weekly or monthly steps trades.

use std::collections::BTreeSet;

use qlive_contracts::{BadInput, Day, Locate, ScoreOutcome, ScoreRequest, Scores};
use qlive_engine::Rules;
use qlive_market::{History, Provider};
use qlive_strategies::{Strategy, step_scores};

use super::{period::Period, results::DayScores};

/// Remembers each day's scores, so that no day is scored twice.
pub(super) struct StepScorer<'a> {
    strategy: &'a Strategy,
    rules: &'a Rules,
    prices: History,
    /// The period's signal days that have not been scored yet.
    unscored: &'a [Day],
    last_signal_day: Day,
    scored: DayScores,
    unavailable: BTreeSet<Day>,
}

impl<'a> StepScorer<'a> {
    pub(super) fn new(
        strategy: &'a Strategy,
        provider: &'a Provider,
        period: &Period,
        rules: &'a Rules,
    ) -> Result<Self, BadInput> {
        Ok(Self {
            strategy,
            rules,
            prices: provider.load(&strategy.manifest().universe, &["factor"], 0)?,
            unscored: provider.days_between(period.first_signal_day, period.last_signal_day).unwrap_or_default(),
            last_signal_day: period.last_signal_day,
            scored: DayScores::new(),
            unavailable: BTreeSet::new(),
        })
    }

    /// Answers as the daemon's scoring worker does. `score_day` gives one day's own scores.
    pub(super) fn answer(
        &mut self,
        request: &ScoreRequest,
        mut score_day: impl FnMut(&ScoreRequest) -> Result<ScoreOutcome, BadInput>,
    ) -> Result<ScoreOutcome, BadInput> {
        // The first step may trade scores from before the replay's first day.
        let (earlier, later) = self.unscored.split_at(self.unscored.partition_point(|&day| day < request.day));
        self.unscored = later;
        for &day in earlier {
            if self.scored.contains_key(&day) {
                continue;
            }
            match score_day(&ScoreRequest { day, ..request.clone() })? {
                ScoreOutcome::Scores(found) => _ = self.scored.insert(day, found.scores),
                _ => _ = self.unavailable.insert(day),
            }
        }
        // The last step may be dealt after the run's predictions have ended.
        let mut scores = Scores::from_history(Vec::new());
        if request.day <= self.last_signal_day {
            scores = match score_day(request)? {
                ScoreOutcome::Scores(scores) => scores,
                other => return Ok(other),
            };
            self.scored.insert(request.day, scores.scores.clone());
        }
        let step = self.strategy.manifest().research.time_step();
        let calendar = &self.rules.calendar;
        if let Some(deal_day) = calendar.next_trading_day(request.day).ok().filter(|&day| step.ends_on(day, calendar)) {
            let today = self.prices.at_close(request.day, &self.rules.as_of).at("the data")?;
            let days = step.signal_days(self.prices.days(), deal_day);
            if let Some(last) = days.last().filter(|&day| self.unavailable.contains(day)) {
                return Ok(ScoreOutcome::Unavailable(format!(
                    "{deal_day} trades the scores of {last}, and there are none"
                )));
            }
            scores.step = Some(Box::new(step_scores(days, &self.scored, today)));
        }
        Ok(ScoreOutcome::Scores(scores))
    }
}
