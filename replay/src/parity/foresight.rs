//! Notices scores that predict too well to have been known at the time.
//!
//! Cutting the data off cannot show look-ahead that is inside a table or a column of the data. Its effect can be seen.

use std::fmt;

use qlive_contracts::Score;
use qlive_market::{Row, Visible};
use rayon::prelude::*;
use serde::Serialize;

use crate::{
    backtest::BarScores,
    statistics::{correlation, mean, ranks},
};

/// Trading days ahead, each with the highest mean rank IC that is believed. A good model has about 0.1 over a day. Longer
/// returns overlap, so their mean is less certain and is allowed more.
const PLAUSIBLE: [(usize, f64); 5] = [(1, 0.25), (2, 0.25), (5, 0.3), (20, 0.45), (60, 0.6)];
/// Over minutes, the bounce between bid and ask alone can be foreseen far better.
const PLAUSIBLE_OVER_MINUTES: f64 = 0.5;
/// With fewer instruments or days than these, chance alone can give such a correlation.
const FEWEST_INSTRUMENTS: usize = 20;
const FEWEST_DAYS: usize = 10;

#[derive(Debug, Clone, Copy, Serialize)]
pub struct ImplausibleIc {
    /// The mean rank correlation of a day's scores with the returns from that day's close.
    pub rank_ic: f64,
    pub days_ahead: usize,
    pub plausible: f64,
    /// `days_ahead` then counts bars.
    #[serde(skip)]
    is_intraday: bool,
}

impl ImplausibleIc {
    /// The highest of the rank ICs that are above what is believed.
    pub(super) fn find(scores: &BarScores, history: Visible<'_>) -> Option<Self> {
        let mut highest: Option<Self> = None;
        let is_intraday = scores.keys().any(|stamp| stamp.time.is_some());
        for (days_ahead, plausible) in PLAUSIBLE {
            let plausible = if is_intraday { plausible.max(PLAUSIBLE_OVER_MINUTES) } else { plausible };
            let of_day = |(&day, scores): (_, &Vec<Score>)| {
                rank_ic(scores, history.row(day).ok()?, history.rows_after(day, days_ahead)?)
            };
            let daily: Vec<f64> = scores.par_iter().filter_map(of_day).collect();
            let rank_ic = mean(&daily);
            if daily.len() >= FEWEST_DAYS && rank_ic > plausible && highest.is_none_or(|other| rank_ic > other.rank_ic)
            {
                highest = Some(Self { rank_ic, days_ahead, plausible, is_intraday });
            }
        }
        highest
    }
}

fn rank_ic(scores: &[Score], today: Row<'_>, later: Row<'_>) -> Option<f64> {
    let closes = today.values("close");
    let later_closes = later.values("close");
    let mut values = Vec::new();
    let mut returns = Vec::new();
    for score in scores {
        let Ok(index) = today.symbols().binary_search(&score.symbol) else { continue };
        let growth = f64::from(later_closes[index] / closes[index]);
        if growth.is_finite() {
            values.push(score.value);
            returns.push(growth);
        }
    }
    if values.len() < FEWEST_INSTRUMENTS {
        return None;
    }
    correlation(&ranks(&values), &ranks(&returns))
}

impl fmt::Display for ImplausibleIc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "The scores have an implausible rank IC of {:.2} with the next {}-{} return, where a real model stays under \
             {}. They were very likely made with knowledge of the future, so do not expect the run's return.",
            self.rank_ic,
            self.days_ahead,
            if self.is_intraday { "bar" } else { "day" },
            self.plausible
        )
    }
}
