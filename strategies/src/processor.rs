//! Qlib's infer processors, which work in f32.

use qlive_contracts::bundle::Processor;

const CLIP: f32 = 3.0;

pub(crate) fn validate(processor: &Processor, columns: usize) -> Result<(), String> {
    match processor {
        Processor::RobustZScore { median, scale, .. } if median.len() != columns || scale.len() != columns => {
            Err(format!("RobustZScoreNorm was not fitted for exactly the {columns} features"))
        }
        _ => Ok(()),
    }
}

pub(crate) fn apply(processor: &Processor, row: &mut [f32]) {
    match processor {
        Processor::RobustZScore { median, scale, clip } => {
            let fitted = |value: &Option<f64>| value.map_or(f32::NAN, |value| value as f32);
            for ((value, median), scale) in row.iter_mut().zip(median).zip(scale) {
                let z = (*value - fitted(median)) / fitted(scale);
                *value = if *clip { z.clamp(-CLIP, CLIP) } else { z };
            }
        }
        Processor::FillMissing { value: fill } => {
            row.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = *fill as f32);
        }
    }
}
