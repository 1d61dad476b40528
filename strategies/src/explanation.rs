//! What each feature added to one score.

use crate::model::Predictor;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// Shapley values of trees.
    Shapley,
    /// The same for a classifier. They sum to the score's log-odds.
    ShapleyOfLogOdds,
    /// Each coefficient times its input.
    Linear,
    /// The change in the score as each input goes from zero to its value, averaged over first to last and last to
    /// first. Other orders would share it out differently.
    Stepwise,
}

impl Method {
    pub fn word(self) -> &'static str {
        match self {
            Self::Shapley => "shapley",
            Self::ShapleyOfLogOdds => "shapley_of_log_odds",
            Self::Linear => "linear",
            Self::Stepwise => "stepwise",
        }
    }
}

/// The base and the contributions sum to the score.
#[derive(Debug, Clone, PartialEq)]
pub struct Explanation {
    pub method: Method,
    pub base: f64,
    /// For each feature, what the model was given on the latest day, and its contribution.
    pub parts: Vec<(f64, f64)>,
}

impl Predictor {
    /// `row` holds one or more days of `columns` inputs.
    pub(crate) fn explain(&self, row: &[f64], columns: usize) -> Result<Explanation, String> {
        let (method, base, contributions) = match self {
            Self::Forest(forest) if let Some(found) = forest.shapley_values(row) => found,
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
        let (first, last) = (scores_with(&|column, cut| column < cut)?, scores_with(&|column, cut| column >= cut)?);
        let change = |column: usize| (first[column + 1] - first[column] + last[column] - last[column + 1]) / 2.0;
        Ok((Method::Stepwise, first[0], (0..columns).map(change).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_shared_out_exactly_by_its_own_method_and_by_steps() {
        let line = Predictor::Linear { coefficients: vec![2.0, -1.0, 0.5], intercept: 0.25 };
        let (row, parts) = ([3.0, 4.0, -2.0], vec![(3.0, 6.0), (4.0, -4.0), (-2.0, -1.0)]);
        assert_eq!(line.explain(&row, 3), Ok(Explanation { method: Method::Linear, base: 0.25, parts }));
        assert_eq!(line.stepwise(&row, 3), Ok((Method::Stepwise, 0.25, vec![6.0, -4.0, -1.0])));
    }
}
