//! How long one step of a research run's backtest is, and which trading days make up a step.

use strum::{IntoStaticStr, VariantArray};

use crate::{Calendar, Day, text_type::word_type};

/// Qlib's `time_per_step`. Qlib deals a step once, at the prices of its last day, from the scores of the step before.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum TimeStep {
    #[default]
    Day,
    Week,
    Month,
}

word_type!(TimeStep);

impl TimeStep {
    pub fn is_day(&self) -> bool {
        *self == Self::Day
    }

    /// Whether two trading days in a row belong to different steps. Qlib starts a week only where the weekday falls, so
    /// a holiday from a Wednesday to the next Wednesday joins two calendar weeks into one step.
    pub fn separates(self, day: Day, next: Day) -> bool {
        // 1 January 1970 was a Thursday.
        let weekday = |day: Day| (day.days_since_1970() + 3).rem_euclid(7);
        match self {
            Self::Day => true,
            Self::Week => weekday(next) < weekday(day),
            Self::Month => next.month_and_day().1 < day.month_and_day().1,
        }
    }

    /// Whether a trading day is the last of its step. Past the calendar's end, every weekday but New Year's Day is
    /// taken to trade.
    pub fn ends_on(self, day: Day, calendar: &Calendar) -> bool {
        let next = calendar.next_trading_day(day).unwrap_or_else(|_| {
            let mut later = (1..).map(|days| day.max(calendar.last_day()).plus(days));
            later.find(|day| !day.is_weekend() && day.month_and_day() != (1, 1)).expect("a week has weekdays")
        });
        self.separates(day, next)
    }

    /// How many steps a holding has been held for at the close of `day`, as `hold_thresh` counts them.
    pub fn steps_held(self, opened_on: Day, day: Day, calendar: &Calendar) -> u32 {
        let days = calendar.between(opened_on, day);
        if self.is_day() {
            return days.len() as u32;
        }
        // Shares that were adopted inside a step count as if the step before had bought them.
        days.iter().filter(|&&day| self.ends_on(day, calendar)).count().max(1) as u32
    }

    /// The days of the step before that of `day`, whose scores that step trades. `trading_days` must ascend, and reach
    /// the trading day before `day`.
    pub fn signal_days(self, trading_days: &[Day], day: Day) -> &[Day] {
        let earlier = &trading_days[..trading_days.partition_point(|&earlier| earlier < day)];
        let mut steps = earlier.chunk_by(|&one, &next| !self.separates(one, next));
        if earlier.last().is_some_and(|&yesterday| !self.separates(yesterday, day)) {
            steps.next_back();
        }
        steps.next_back().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(text: &str) -> Day {
        format!("2025-{text}").parse().unwrap()
    }

    /// The exchanges were closed from 1 to 8 October.
    fn autumn() -> Vec<Day> {
        "09-25 09-26 09-29 09-30 10-09 10-10 10-13 10-14 10-15 10-16 10-17".split(' ').map(day).collect()
    }

    #[test]
    fn a_long_holiday_joins_two_weeks_as_in_qlib() {
        let (days, calendar) = (autumn(), Calendar::of_trading_days(&autumn()).unwrap());
        let ends = |step: TimeStep| Vec::from_iter(days.iter().copied().filter(|&day| step.ends_on(day, &calendar)));
        assert_eq!(ends(TimeStep::Week), ["09-26", "10-10", "10-17"].map(day));
        assert_eq!(ends(TimeStep::Month), [day("09-30")]);
        assert_eq!(ends(TimeStep::Day), days);
        assert_eq!(TimeStep::Week.steps_held(day("09-26"), day("10-09"), &calendar), 1);
        assert_eq!(TimeStep::Week.steps_held(day("09-26"), day("10-16"), &calendar), 2);
        assert_eq!(TimeStep::Day.steps_held(day("09-26"), day("10-09"), &calendar), 4);
    }

    #[test]
    fn a_step_trades_the_scores_of_the_step_before() {
        let days = autumn();
        assert_eq!(TimeStep::Week.signal_days(&days, day("10-17")), &days[2..6]);
        assert_eq!(TimeStep::Week.signal_days(&days, day("10-13")), &days[2..6]);
        assert_eq!(TimeStep::Week.signal_days(&days, day("10-10")), &days[..2]);
        assert_eq!(TimeStep::Week.signal_days(&days, day("09-26")), []);
        assert_eq!(TimeStep::Month.signal_days(&days, day("10-17")), &days[..4]);
        assert_eq!(TimeStep::Day.signal_days(&days, day("10-09")), [day("09-30")]);
    }

    #[test]
    fn the_year_ends_a_step_before_the_next_calendar_is_known() {
        let thursday = "2026-12-31".parse().unwrap();
        let calendar = Calendar::of_trading_days(&[thursday]).unwrap();
        assert!(TimeStep::Week.ends_on(thursday, &calendar) && TimeStep::Month.ends_on(thursday, &calendar));
    }
}
