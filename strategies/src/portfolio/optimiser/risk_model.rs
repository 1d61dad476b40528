//! The covariance of daily returns, as a few common factors and a variance of each name's own.

use super::{
    error::{OptimiserError, require_all_within, require_at_most, require_length},
    principal_components::{add_multiple, dot, principal_components},
};

const MAX_INSTRUMENTS: usize = 20_000;
const MAX_FACTORS: usize = 100;
const MAX_DAYS: usize = 1500;
/// No board's daily limit is wider. A larger return is a listing day or a fault in the data.
const MAX_RETURN: f64 = 0.3;
/// With fewer names or days than these for each factor, the factors would describe noise.
const NAMES_PER_FACTOR: usize = 4;
const DAYS_PER_FACTOR: usize = 10;
/// Factors always fit their own window too well, so a name keeps at least this share of its variance as specific.
const MIN_SPECIFIC_SHARE: f64 = 0.1;
/// A name with too little history has this many times the mean specific variance.
const UNKNOWN_RISK_MULTIPLE: f64 = 2.0;
/// Returns that vary less than this are those of a price that is not really quoted.
const MIN_VOLATILITY: f64 = 1e-8;

/// The factors are uncorrelated, and each has a variance of one.
#[derive(Debug, Clone, PartialEq)]
pub struct RiskModel {
    factors: usize,
    names: Vec<NameRisk>,
}

#[derive(Debug, Clone, PartialEq)]
struct NameRisk {
    exposures: Vec<f64>,
    specific_variance: f64,
}

impl RiskModel {
    pub const DEFAULT_FACTORS: usize = 10;
    /// A window of about a year suits the default number of factors.
    pub const DEFAULT_DAYS: usize = 250;
    /// A name with fewer returns than this is given the risk of a typical name, and more.
    pub const MIN_DAYS: usize = 20;

    /// A model from elsewhere. Each instrument has a row of daily exposures, and a daily specific variance.
    pub fn new(exposures: Vec<Vec<f64>>, specific_variances: &[f64]) -> Result<Self, OptimiserError> {
        let factors = exposures.first().map_or(0, Vec::len);
        require_at_most("instruments", exposures.len(), MAX_INSTRUMENTS)?;
        require_at_most("factors", factors, MAX_FACTORS)?;
        require_length("specific_variances", specific_variances.len(), exposures.len())?;
        require_all_within("specific_variances", specific_variances, 0.0..=1.0)?;
        let mut names = Vec::new();
        for (index, exposures) in exposures.into_iter().enumerate() {
            let place = format!("exposures[{index}]");
            require_length(&place, exposures.len(), factors)?;
            require_all_within(&place, &exposures, -1.0..=1.0)?;
            names.push(NameRisk { exposures, specific_variance: specific_variances[index] });
        }
        Ok(Self { factors, names })
    }

    /// Estimates up to `factors` statistical factors. `returns` has a series for each instrument, all over the same
    /// days, with NaN on a day without a return.
    pub fn estimate(returns: &[impl AsRef<[f64]>], factors: usize) -> Result<Self, OptimiserError> {
        let days = returns.first().map_or(0, |series| series.as_ref().len());
        require_at_most("instruments", returns.len(), MAX_INSTRUMENTS)?;
        require_at_most("factors", factors, MAX_FACTORS)?;
        require_at_most("days", days, MAX_DAYS)?;
        for (index, series) in returns.iter().enumerate() {
            require_length(&format!("returns[{index}]"), series.as_ref().len(), days)?;
        }
        let samples: Vec<Option<Sample>> = returns.iter().map(|series| Sample::of(series.as_ref())).collect();
        let standardised: Vec<Vec<f64>> = samples.iter().flatten().map(|sample| sample.standardised(days)).collect();
        if standardised.is_empty() {
            return Err(OptimiserError::TooLittleHistory { needed: Self::MIN_DAYS });
        }
        let factors = factors.min(standardised.len().div_ceil(NAMES_PER_FACTOR)).min(days / DAYS_PER_FACTOR);
        let components = principal_components(&standardised, days, factors);
        let fitted: Vec<Option<NameRisk>> = samples.into_iter().map(|sample| Some(sample?.fit(&components))).collect();
        let unknown = risk_of_unknown_name(&fitted, components.len());
        let names = fitted.into_iter().map(|name| name.unwrap_or_else(|| unknown.clone())).collect();
        Ok(Self { factors: components.len(), names })
    }

    pub fn instruments(&self) -> usize {
        self.names.len()
    }

    pub fn factors(&self) -> usize {
        self.factors
    }

    pub fn exposures(&self, instrument: usize) -> &[f64] {
        &self.names[instrument].exposures
    }

    pub fn specific_variance(&self, instrument: usize) -> f64 {
        self.names[instrument].specific_variance
    }

    /// The standard deviation of an instrument's daily return.
    pub fn volatility(&self, instrument: usize) -> f64 {
        let exposures = self.exposures(instrument);
        (dot(exposures, exposures) + self.specific_variance(instrument)).sqrt()
    }

    /// The variance of a portfolio's daily return.
    pub fn variance(&self, weights: &[f64]) -> f64 {
        let exposures = self.portfolio_exposures(weights);
        let specific = self.names.iter().zip(weights).map(|(name, weight)| name.specific_variance * weight * weight);
        dot(&exposures, &exposures) + specific.sum::<f64>()
    }

    pub(super) fn portfolio_exposures(&self, weights: &[f64]) -> Vec<f64> {
        let mut exposures = vec![0.0; self.factors];
        for (name, &weight) in self.names.iter().zip(weights) {
            add_multiple(&mut exposures, weight, &name.exposures);
        }
        exposures
    }
}

/// One name's returns less their mean, on the days that have one.
struct Sample {
    days: Vec<usize>,
    returns: Vec<f64>,
    variance: f64,
}

impl Sample {
    /// Returns `None` if the series says too little about the name's risk.
    fn of(series: &[f64]) -> Option<Self> {
        let days: Vec<usize> = (0..series.len()).filter(|&day| series[day].is_finite()).collect();
        if days.len() < RiskModel::MIN_DAYS {
            return None;
        }
        let clipped: Vec<f64> = days.iter().map(|&day| series[day].clamp(-MAX_RETURN, MAX_RETURN)).collect();
        let mean = clipped.iter().sum::<f64>() / days.len() as f64;
        let returns: Vec<f64> = clipped.iter().map(|change| change - mean).collect();
        let variance = dot(&returns, &returns) / (days.len() - 1) as f64;
        (variance.sqrt() >= MIN_VOLATILITY).then_some(Self { days, returns, variance })
    }

    /// The series with a variance of one, so that wild names do not decide the factors, and with zero in its gaps.
    fn standardised(&self, days: usize) -> Vec<f64> {
        let volatility = self.variance.sqrt();
        let mut series = vec![0.0; days];
        for (&day, change) in self.days.iter().zip(&self.returns) {
            series[day] = change / volatility;
        }
        series
    }

    /// Regresses on one factor after another. Only the name's own days count, so that a gap does not look like calm.
    fn fit(self, components: &[Vec<f64>]) -> NameRisk {
        let degrees_of_freedom = (self.days.len() - 1) as f64;
        let mut residuals = self.returns;
        let mut exposures = Vec::new();
        for component in components {
            let factor: Vec<f64> = self.days.iter().map(|&day| component[day]).collect();
            let length = dot(&factor, &factor).sqrt().max(f64::EPSILON);
            let explained = dot(&residuals, &factor) / length;
            add_multiple(&mut residuals, -explained / length, &factor);
            exposures.push(explained / degrees_of_freedom.sqrt());
        }
        let specific_variance = dot(&residuals, &residuals) / degrees_of_freedom;
        NameRisk { exposures, specific_variance: specific_variance.max(MIN_SPECIFIC_SHARE * self.variance) }
    }
}

fn risk_of_unknown_name(fitted: &[Option<NameRisk>], factors: usize) -> NameRisk {
    let share = 1.0 / fitted.iter().flatten().count() as f64;
    let mut unknown = NameRisk { exposures: vec![0.0; factors], specific_variance: 0.0 };
    for name in fitted.iter().flatten() {
        add_multiple(&mut unknown.exposures, share, &name.exposures);
        unknown.specific_variance += share * UNKNOWN_RISK_MULTIPLE * name.specific_variance;
    }
    unknown
}
