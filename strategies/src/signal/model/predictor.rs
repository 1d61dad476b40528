//! Loads whichever model a bundle has, and scores and explains rows with it.

use qlive_contracts::{
    BadInput, Locate,
    bundle::{Bundle, EnsembleMember, MANIFEST_FILE, Model},
};

use super::{
    explanation::{Explanation, Method},
    onnx::Network,
    trees::{Ensemble, Forest, catboost, lightgbm, xgboost},
};

/// A year of trading days.
const MAX_STEPS: u32 = 250;

#[derive(Debug)]
pub(crate) enum Predictor {
    Forest(Forest),
    Ensemble(Ensemble),
    Linear { coefficients: Vec<f64>, intercept: f64 },
    Network(Box<Network>),
    Given,
}

impl Predictor {
    pub(crate) fn load(bundle: &Bundle, model: &Model) -> Result<Self, BadInput> {
        let columns = bundle.manifest().features.len();
        let place = bundle.place(MANIFEST_FILE);
        let forest = |read: fn(&str, &str) -> Result<Forest, BadInput>, file: &str| {
            let forest = read(&bundle.text(file)?, &bundle.place(file))?;
            let takes = forest.columns;
            Ok::<_, BadInput>((Self::Forest(forest), takes, bundle.place(file)))
        };
        let (predictor, takes, place) = match model {
            Model::Lightgbm { file } => forest(lightgbm::read, file)?,
            Model::Xgboost { file } => forest(xgboost::read, file)?,
            Model::Catboost { file } => forest(catboost::read, file)?,
            Model::Ensemble { members } => {
                let members = members.iter().map(|member| load_member(bundle, member)).collect::<Result<_, _>>()?;
                (Self::Ensemble(Ensemble::new(members, columns).at(&place)?), columns, place)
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
            Model::Rolling { .. } => return Err(BadInput::new(place, "a period of a rolling run has one model")),
        };
        if takes != columns {
            let cause = format!("the model takes {takes} columns, but there are {columns} features");
            return Err(BadInput::new(place, cause));
        }
        Ok(predictor)
    }

    /// A row's leaf in each tree, if the model has trees.
    pub(crate) fn leaves(&self, row: &[f64]) -> Option<Vec<usize>> {
        match self {
            Self::Forest(forest) => Some(forest.leaves(row)),
            Self::Ensemble(ensemble) => Some(ensemble.leaves(row)),
            _ => None,
        }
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
            Self::Ensemble(ensemble) => ensemble.predict(rows),
            Self::Linear { coefficients, intercept } => {
                let product = |row: &[f64]| row.iter().zip(coefficients).map(|(x, weight)| x * weight).sum::<f64>();
                rows.chunks_exact(coefficients.len()).map(|row| product(row) + intercept).collect()
            }
            Self::Network(network) => network.predict(rows)?,
            Self::Given => rows.to_vec(),
        })
    }
}

impl Predictor {
    /// `row` holds one or more days of `columns` inputs.
    pub(crate) fn explain(&self, row: &[f64], columns: usize) -> Result<Explanation, String> {
        let (method, base, contributions) = match self {
            Self::Forest(forest) if let Some(found) = forest.shapley_values(row) => found,
            Self::Ensemble(ensemble) if let Some(found) = ensemble.shapley_values(row) => found,
            Self::Linear { coefficients, intercept } => {
                (Method::Linear, *intercept, row.iter().zip(coefficients).map(|(x, weight)| x * weight).collect())
            }
            _ => self.stepwise(row, columns)?,
        };
        Ok(Explanation { method, base, parts: row[row.len() - columns..].iter().copied().zip(contributions).collect() })
    }

    fn stepwise(&self, row: &[f64], columns: usize) -> Result<(Method, f64, Vec<f64>), String> {
        let scores_with = |is_in: &dyn Fn(usize, usize) -> bool| {
            let masked =
                |cut| row.iter().enumerate().map(move |(at, &x)| if is_in(at % columns, cut) { x } else { 0.0 });
            self.predict(&(0..=columns).flat_map(masked).collect::<Vec<f64>>())
        };
        let first = scores_with(&|column, cut| column < cut)?;
        let last = scores_with(&|column, cut| column >= cut)?;
        let change = |column: usize| (first[column + 1] - first[column] + last[column] - last[column + 1]) / 2.0;
        Ok((Method::Stepwise, first[0], (0..columns).map(change).collect()))
    }
}

/// The member's forest, made to take whole rows, and its weight.
fn load_member(bundle: &Bundle, member: &EnsembleMember) -> Result<(Forest, f64), BadInput> {
    let features = &bundle.manifest().features;
    let place = bundle.place(&member.file);
    let forest = lightgbm::read(&bundle.text(&member.file)?, &place)?;
    if forest.columns != member.features.len() {
        let cause = format!("the model takes {} columns, but is given {}", forest.columns, member.features.len());
        return Err(BadInput::new(place, cause));
    }
    let position = |name: &String| match features.get_index_of(name) {
        Some(position) => Ok(position as u32),
        None => Err(format!("the model is given {name:?}, which is no feature")),
    };
    let positions: Vec<u32> = member.features.iter().map(position).collect::<Result<_, _>>().at(&place)?;
    Ok((forest.among(&positions, features.len()), member.weight))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_shared_out_exactly_by_its_own_method_and_by_steps() {
        let line = Predictor::Linear { coefficients: vec![2.0, -1.0, 0.5], intercept: 0.25 };
        let row = [3.0, 4.0, -2.0];
        let parts = vec![(3.0, 6.0), (4.0, -4.0), (-2.0, -1.0)];
        assert_eq!(line.explain(&row, 3), Ok(Explanation { method: Method::Linear, base: 0.25, parts }));
        assert_eq!(line.stepwise(&row, 3), Ok((Method::Stepwise, 0.25, vec![6.0, -4.0, -1.0])));
    }
}
