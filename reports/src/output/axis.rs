//! Chooses the marks on a chart's axes.

use qlive_contracts::Day;

const MOST_VALUE_STEPS: f64 = 4.0;
const MOST_DATE_MARKS: usize = 7;
/// A whole date is a long label, so fewer of them fit.
const MOST_WHOLE_DATES: usize = 6;
/// Labels would be equal over a narrower range than this.
const LEAST_RANGE: f64 = 0.004;

/// Round values that reach from `low` or below to `high` or above. There are at least two.
pub(super) fn value_marks(low: f64, high: f64) -> Vec<f64> {
    let least_step = (high - low).max(LEAST_RANGE) / MOST_VALUE_STEPS;
    let power = 10f64.powf(least_step.log10().floor());
    let multiple = [1.0, 2.0, 5.0].into_iter().find(|multiple| multiple * power >= least_step).unwrap_or(10.0);
    let step = multiple * power;
    // A value that passes a mark only by rounding does not earn another.
    let first = (low / step + 1e-6).floor() as i64;
    let last = (high / step - 1e-6).ceil() as i64;
    (first..=last.max(first.saturating_add(1))).map(|count| count as f64 * step).collect()
}

/// The positions in `days` to mark, with their labels: years, months or whole dates, whichever fit.
pub(super) fn date_marks(days: &[Day]) -> Vec<(usize, String)> {
    let years = starts(days, year_of);
    let months = starts(days, month_of);
    if years.len() >= 3 {
        thinned(years, MOST_DATE_MARKS)
    } else if months.len() >= 3 {
        thinned(months, MOST_DATE_MARKS)
    } else {
        thinned(days.iter().map(Day::to_string).enumerate().collect(), MOST_WHOLE_DATES)
    }
}

/// The day's year, as `YYYY`.
pub(crate) fn year_of(day: Day) -> String {
    format!("{:.4}", day.to_string())
}

/// The day's month, as `YYYY-MM`.
pub(crate) fn month_of(day: Day) -> String {
    format!("{:.7}", day.to_string())
}

/// The positions at which a new period begins, with its name.
fn starts(days: &[Day], period_of: fn(Day) -> String) -> Vec<(usize, String)> {
    let periods: Vec<String> = days.iter().map(|&day| period_of(day)).collect();
    let positions = (1..days.len()).filter(|&position| periods[position] != periods[position - 1]);
    positions.map(|position| (position, periods[position].clone())).collect()
}

fn thinned(marks: Vec<(usize, String)>, most: usize) -> Vec<(usize, String)> {
    let step = marks.len().div_ceil(most).max(1);
    marks.into_iter().step_by(step).collect()
}

#[cfg(test)]
mod tests {
    use qlive_testkit::day;

    use super::*;

    #[test]
    fn values_are_round_and_cover_the_range() {
        assert_eq!(value_marks(-13.0, 58.0), [-20.0, 0.0, 20.0, 40.0, 60.0]);
        assert_eq!(value_marks(0.0, 1.0), [0.0, 0.5, 1.0]);
        assert_eq!(value_marks(0.0, 0.0), [0.0, 0.001]);
    }

    #[test]
    fn dates_are_as_fine_as_fit() {
        let labels = |count: i32| {
            let days: Vec<Day> = (0..count).map(|number| day("2020-12-30").plus(number)).collect();
            date_marks(&days).into_iter().map(|(_, label)| label).collect::<Vec<_>>()
        };
        assert_eq!(labels(3), ["2020-12-30", "2020-12-31", "2021-01-01"]);
        assert_eq!(labels(100), ["2021-01", "2021-02", "2021-03", "2021-04"]);
        assert_eq!(labels(3000), ["2021", "2023", "2025", "2027", "2029"]);
    }
}
