//! Qlib's infer processors, on one day's members. They work in f32 until `CSRankNorm` widens the table.

use qlive_contracts::bundle::{Fitted, Processor};

use crate::cross_section;

const CLIP: f64 = 3.0;
/// Scales a median absolute deviation to a normal distribution's standard deviation.
const MAD_TO_DEVIATION: f64 = 1.4826;
/// Scales a uniform rank to about unit deviation.
const RANK_SCALE: f64 = 3.46;

pub(crate) fn validate(processor: &Processor, columns: usize) -> Result<(), String> {
    match processor {
        Processor::Standardise { centre: one, scale: other, .. } | Processor::MinMax { min: one, max: other }
            if one.len() != columns || other.len() != columns =>
        {
            Err(format!("a processor was not fitted for exactly the {columns} features"))
        }
        _ => Ok(()),
    }
}

/// A model's inputs.
#[derive(Debug, Clone)]
pub(crate) struct Table {
    /// What each row is about, in ascending order.
    pub(crate) instruments: Vec<usize>,
    /// The values lie row after row.
    pub(crate) values: Vec<f64>,
    columns: usize,
    round: fn(f64) -> f64,
}

impl Table {
    /// One float64 column makes pandas work on all of them in f64.
    pub(crate) fn new(instruments: Vec<usize>, values: Vec<f64>, columns: usize, has_float64: bool) -> Self {
        Self { instruments, values, columns, round: if has_float64 { |exact| exact } else { cross_section::single } }
    }

    pub(crate) fn apply(&mut self, processor: &Processor) {
        let round = self.round;
        let fitted = |values: &Fitted, column: usize| round(values[column].unwrap_or(f64::NAN));
        let mean = |values: &[f64]| round(cross_section::sum(values, round) / cross_section::count(values));
        match processor {
            Processor::Standardise { centre, scale, clip } => self.each_value(|column, value| {
                let z = round(round(value - fitted(centre, column)) / fitted(scale, column));
                if *clip { z.clamp(-CLIP, CLIP) } else { z }
            }),
            Processor::MinMax { min, max } => self.each_value(|column, value| {
                round(round(value - fitted(min, column)) / round(fitted(max, column) - fitted(min, column)))
            }),
            Processor::FillMissing { value: fill } => {
                self.each_value(|_, value| if value.is_nan() { round(*fill) } else { value })
            }
            Processor::DropIncomplete => self.drop_incomplete(),
            Processor::InfinityToDayMean => self.each_column(|values| {
                let mean = mean(&values.iter().copied().filter(|value| !value.is_infinite()).collect::<Vec<f64>>());
                for value in values.iter_mut().filter(|value| value.is_infinite()) {
                    *value = mean;
                }
            }),
            Processor::MissingToDayMean => self.each_column(|values| {
                let mean = mean(values);
                for value in values.iter_mut().filter(|value| value.is_nan()) {
                    *value = mean;
                }
            }),
            Processor::DayZScore => self.each_column(|values| {
                let mean = mean(values);
                let deviation = round(round(cross_section::variance(values)).sqrt());
                for value in values.iter_mut() {
                    *value = round(round(*value - mean) / deviation);
                }
            }),
            Processor::DayRobustZScore => self.each_column(|values| {
                let median = round(cross_section::median(values));
                for value in values.iter_mut() {
                    *value = round(*value - median);
                }
                let deviation =
                    round(cross_section::median(&values.iter().map(|value| value.abs()).collect::<Vec<f64>>()));
                let z = |value: f64| round(round(value / deviation) / round(MAD_TO_DEVIATION)).clamp(-CLIP, CLIP);
                for value in values.iter_mut() {
                    *value = z(*value);
                }
            }),
            // The pipeline has left these members out already.
            Processor::Filter(_) => {}
            Processor::Tanh => self.each_value(|_, value| round(libm::tanh(round(value - 1.0)))),
            Processor::DayRank => {
                self.each_column(cross_section::rank);
                self.each_value(|_, rank| (rank - 0.5) * RANK_SCALE);
                self.round = |exact| exact;
            }
        }
    }

    pub(crate) fn row_of(&self, instrument: usize) -> Option<&[f64]> {
        let row = self.instruments.binary_search(&instrument).ok()?;
        Some(&self.values[row * self.columns..][..self.columns])
    }

    fn each_value(&mut self, change: impl Fn(usize, f64) -> f64) {
        for row in self.values.chunks_exact_mut(self.columns) {
            for (column, value) in row.iter_mut().enumerate() {
                *value = change(column, *value);
            }
        }
    }

    fn each_column(&mut self, change: impl Fn(&mut [f64])) {
        for column in 0..self.columns {
            let mut values: Vec<f64> = self.values.iter().skip(column).step_by(self.columns).copied().collect();
            change(&mut values);
            for (slot, value) in self.values.iter_mut().skip(column).step_by(self.columns).zip(values) {
                *slot = value;
            }
        }
    }

    fn drop_incomplete(&mut self) {
        let rows = self.instruments.iter().copied().zip(self.values.chunks_exact(self.columns));
        let (instruments, rows): (Vec<usize>, Vec<&[f64]>) =
            rows.filter(|(_, row)| !row.iter().any(|value| value.is_nan())).unzip();
        self.instruments = instruments;
        self.values = rows.concat();
    }
}
