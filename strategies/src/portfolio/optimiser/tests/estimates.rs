//! The risk model and the expected returns, on series whose true risk is known.

use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};

use super::assert_near;
use crate::portfolio::optimiser::{OptimiserError, RiskModel, expected_returns};

const NAMES: usize = 60;
const DAYS: usize = 1000;

/// Each name moves with the market by 1% a day, with or against a sector by 1%, and alone by 1%.
fn returns() -> Vec<Vec<f64>> {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut series =
        || (0..DAYS).map(|_| if random.next_u32().is_multiple_of(2) { 0.01 } else { -0.01 }).collect::<Vec<f64>>();
    let market = series();
    let sector = series();
    let mut name =
        |side: f64| series().iter().enumerate().map(|(day, own)| market[day] + side * sector[day] + own).collect();
    (0..NAMES).map(|index| name(if index % 2 == 0 { 1.0 } else { -1.0 })).collect()
}

fn correlation(model: &RiskModel, one: usize, other: usize) -> f64 {
    let covariance: f64 = model.exposures(one).iter().zip(model.exposures(other)).map(|(one, other)| one * other).sum();
    covariance / model.volatility(one) / model.volatility(other)
}

#[test]
fn the_true_risk_is_found_even_for_a_name_with_half_of_its_days() {
    let mut returns = returns();
    returns[0][..DAYS / 2].fill(f64::NAN);
    let model = RiskModel::estimate(&returns, 2).unwrap();
    for index in 0..NAMES - 2 {
        assert_near(&[model.volatility(index), model.specific_variance(index).sqrt()], &[0.0173, 0.01], 0.001);
        assert_near(
            &[correlation(&model, index, index + 1), correlation(&model, index, index + 2)],
            &[0.0, 0.667],
            0.1,
        );
    }
}

#[test]
fn a_new_or_frozen_name_is_riskier_than_the_rest_and_a_fault_in_the_data_is_clipped() {
    let mut returns = returns();
    returns[0][RiskModel::MIN_DAYS - 1..].fill(f64::NAN);
    returns[1].fill(0.0);
    returns[2][7] = 4.63;
    let model = RiskModel::estimate(&returns, 2).unwrap();
    assert_near(&[model.specific_variance(0), model.specific_variance(1)], &[2e-4; 2], 1e-5);
    assert_near(&[model.volatility(2)], &[(3e-4_f64 + 0.09 / 1000.0).sqrt()], 0.001);
}

#[test]
fn few_names_or_equal_ones_get_fewer_factors_and_keep_a_risk_of_their_own() {
    let returns = returns();
    assert_eq!(RiskModel::estimate(&returns[..8], 10).unwrap().factors(), 2);
    let copies = RiskModel::estimate(&vec![returns[0].clone(); 40], 10).unwrap();
    assert_eq!(copies.factors(), 1);
    assert_near(&[correlation(&copies, 0, 1)], &[1.0 / 1.1], 1e-9);
}

#[test]
fn a_window_that_is_short_ragged_or_huge_is_refused() {
    let error = |returns: &[Vec<f64>]| RiskModel::estimate(returns, 10).unwrap_err();
    assert_eq!(error(&[vec![0.01, -0.01]]), OptimiserError::TooLittleHistory { needed: 20 });
    assert_eq!(error(&[]), OptimiserError::TooLittleHistory { needed: 20 });
    assert!(error(&[vec![0.0; 30], vec![0.0; 29]]).to_string().contains("returns[1] has 29 values"));
    assert!(error(&[vec![0.0; 1501]]).to_string().contains("number of days is 1501"));
}

#[test]
fn an_expected_return_is_the_z_score_times_volatility_times_the_ic() {
    let risk = RiskModel::new(vec![Vec::new(); 5], &[1e-4, 4e-4, 4e-4, 4e-4, 4e-4]).unwrap();
    let of = |scores: [f64; 5]| expected_returns(&scores, &risk, 0.05).unwrap();
    assert_near(&of([1.0, 1.0, f64::NAN, 7.0, 7.0]), &[-0.0005, -0.001, 0.0, 0.001, 0.001], 1e-15);
    assert_eq!(of([0.1; 5]), [0.0; 5]);
    assert_eq!(of([f64::NAN; 5]), [0.0; 5]);
    assert_eq!(of([1.0, 2.0, 3.0, 4.0, 1e300]), of([1.0, 2.0, 3.0, 4.0, 8.0]));
}
