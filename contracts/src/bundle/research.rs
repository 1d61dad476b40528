//! The settings of the research run's backtest.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::universe::Universe;
use crate::{BarLength, Day, DealTerms, Hash, Intraday, Symbol, TimeOfDay, TimeStep, Timestamp, Timing};

/// The research run that a bundle came from: its period, its capital and its backtest.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Research {
    /// The days that the run predicted for.
    pub first_signal_day: Day,
    pub last_signal_day: Day,
    pub start: Day,
    /// `None` runs to the trading day after the last prediction.
    pub end: Option<Day>,
    /// The last day that the model or a processor learned from.
    pub fitted_until: Option<Day>,
    pub capital: f64,
    /// The benchmark's return is the mean of these instruments' returns.
    pub benchmark: Vec<Symbol>,
    pub backtest: Backtest,
    /// What the research tool itself holds against the run. Each bars admission, as a failed gate does.
    pub objections: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intraday: Option<IntradayRun>,
}

/// When an intraday strategy decides, and where its run began and ended inside the days that the manifest gives.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct IntradayRun {
    pub schedule: Intraday,
    /// Each is the time of a stamp. `None` stands for the whole day.
    pub stream_from: Option<TimeOfDay>,
    pub signals_from: Option<TimeOfDay>,
    pub signals_until: Option<TimeOfDay>,
    pub trades_from: Option<TimeOfDay>,
    pub trades_until: Option<TimeOfDay>,
}

impl IntradayRun {
    pub fn of_whole_days(schedule: Intraday) -> Self {
        Self {
            schedule,
            stream_from: None,
            signals_from: None,
            signals_until: None,
            trades_from: None,
            trades_until: None,
        }
    }
}

impl Research {
    /// A strategy with no research run has these as its first and last signal days, so that its bundle does not depend on
    /// the data or the period that it is backtested on.
    pub fn open_period() -> (Day, Day) {
        let new_year = |year| Day::from_ymd(year, 1, 1).expect("it is a date");
        (new_year(1990), new_year(2100))
    }

    pub fn has_run(&self) -> bool {
        (self.first_signal_day, self.last_signal_day) != Self::open_period()
    }

    pub fn time_step(&self) -> TimeStep {
        match &self.backtest {
            Backtest::Qlib(backtest) => backtest.step,
            Backtest::QuantEam(_) => TimeStep::Day,
        }
    }

    /// `None` for a strategy that reads daily bars.
    pub fn bar_length(&self) -> Option<BarLength> {
        self.intraday?.schedule.bar_length()
    }

    pub fn deal_terms(&self) -> DealTerms {
        let mut terms = match &self.backtest {
            Backtest::Qlib(backtest) => DealTerms::new(
                Timing::of_price_field(&backtest.buy_price_field),
                Timing::of_price_field(&backtest.sell_price_field),
                backtest.effective_threshold(),
            ),
            Backtest::QuantEam(run) => DealTerms::at(run.fills_at),
        };
        terms.step = self.time_step();
        terms.intraday = self.intraday.map(|run| run.schedule);
        terms
    }
}

/// The research tool that ran the backtest, with that tool's settings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Backtest {
    Qlib(QlibBacktest),
    QuantEam(KernelRun),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct QlibBacktest {
    /// The instruments that the backtest had quotes for.
    pub quoted: Universe,
    pub buy_price_field: String,
    pub sell_price_field: String,
    pub limit_threshold: f64,
    pub buy_cost: f64,
    pub sell_cost: f64,
    pub min_cost: f64,
    pub impact_cost: f64,
    pub trade_unit: Option<u32>,
    #[serde(default, skip_serializing_if = "TimeStep::is_day")]
    pub step: TimeStep,
}

impl QlibBacktest {
    /// No stock moves a hundredfold in a day, so a larger threshold is a way to switch it off. In a longer step
    /// than a day, Qlib deals a stock that is past the threshold on the last day unless it was so on every day.
    fn effective_threshold(&self) -> Option<Decimal> {
        if self.limit_threshold >= 100.0 || !self.step.is_day() {
            return None;
        }
        Decimal::try_from(self.limit_threshold.max(0.0)).ok()
    }
}

/// A run of Quant-EAM's `vectorbt_signal_v1` adapter.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KernelRun {
    /// Each instrument comes with the kernel's spelling, in whose order as text the kernel trades and sums them.
    pub symbols: Vec<(String, Symbol)>,
    /// Rows that arrived later were left out.
    pub as_of: Timestamp,
    pub fills_at: Timing,
    pub commission_bps: f64,
    pub slippage_bps: f64,
    /// The hash of the snapshot's CSV file.
    pub data: Option<Hash>,
    /// The hash of every lagged signal, which is all that a dossier keeps of them.
    pub signals: Option<Hash>,
}
