//! The models that turn processed features into scores.

use qlive_contracts::{
    BadInput, Locate,
    bundle::{Bundle, MANIFEST_FILE, Model},
};

use crate::{lightgbm::Forest, onnx::Network};

/// A year of trading days.
const MAX_STEPS: u32 = 250;

#[derive(Debug)]
pub(crate) enum Predictor {
    Forest(Forest),
    Linear { coefficients: Vec<f64>, intercept: f64 },
    Network(Box<Network>),
    Given,
}

impl Predictor {
    pub(crate) fn load(bundle: &Bundle) -> Result<Self, BadInput> {
        let (columns, place) = (bundle.manifest().features.len(), bundle.place(MANIFEST_FILE));
        let (predictor, takes, place) = match &bundle.manifest().model {
            Model::Lightgbm { file } => {
                let forest = Forest::parse(&bundle.text(file)?, &bundle.place(file))?;
                let takes = forest.columns;
                (Self::Forest(forest), takes, bundle.place(file))
            }
            Model::Linear { coefficients, intercept } => {
                (Self::Linear { coefficients: coefficients.clone(), intercept: *intercept }, coefficients.len(), place)
            }
            Model::Onnx { file, sequence } => {
                if sequence.is_some_and(|sequence| !(1..=MAX_STEPS).contains(&sequence.steps)) {
                    return Err(BadInput::new(place, format!("a sequence has 1 to {MAX_STEPS} steps")));
                }
                let shape = sequence.map(|sequence| sequence.steps as usize).into_iter().chain([columns]).collect();
                let network = Network::load(bundle.bytes(file)?, shape).at(bundle.place(file))?;
                (Self::Network(Box::new(network)), columns, place)
            }
            Model::Given => (Self::Given, 1, place),
            Model::SignalDsl { .. } => return Err(BadInput::new(place, "signals take no features")),
        };
        if takes != columns {
            let cause = format!("the model takes {takes} columns, but there are {columns} features");
            return Err(BadInput::new(place, cause));
        }
        Ok(predictor)
    }

    /// The usual bound on the error of a float32 dot product: √n roundings of the sum of its terms' sizes. Least
    /// squares on collinear features gives large terms that cancel, and then this is far above a score's own last bit.
    pub(crate) fn rounding_error(&self, row: &[f64]) -> f64 {
        let Self::Linear { coefficients, .. } = self else { return 0.0 };
        let size: f64 = row.iter().zip(coefficients).map(|(x, weight)| (x * weight).abs()).sum();
        (row.len() as f64).sqrt() * f64::from(f32::EPSILON) / 2.0 * size
    }

    pub(crate) fn predict(&self, rows: &[f64]) -> Result<Vec<f64>, String> {
        Ok(match self {
            Self::Forest(forest) => forest.predict(rows),
            Self::Linear { coefficients, intercept } => {
                let product = |row: &[f64]| row.iter().zip(coefficients).map(|(x, weight)| x * weight).sum::<f64>();
                rows.chunks_exact(coefficients.len()).map(|row| product(row) + intercept).collect()
            }
            Self::Network(network) => network.predict(rows)?,
            Self::Given => rows.to_vec(),
        })
    }
}
