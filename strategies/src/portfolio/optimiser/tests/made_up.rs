//! Problems small enough to solve on paper, and random ones that must keep the optimiser's promises.

use proptest::{collection::vec, option, prelude::*};
use qlive_testkit::seeded;

use super::{Case, assert_near};
use crate::portfolio::optimiser::{Conflict, Constraint, Group, OptimiserError, RiskMeasure, RiskModel, Settings};

const EXACT: f64 = 1e-7;

/// Four independent names, best first. With nothing in its way, each weight is its expected return over 0.02.
fn four_names() -> Case {
    let risk = RiskModel::new(vec![Vec::new(); 4], &[4e-4; 4]).unwrap();
    let settings = Settings {
        risk_measure: RiskMeasure::Total,
        max_weight: 1.0,
        min_invested: 0.0,
        max_invested: 1.0,
        ..Settings::default()
    };
    Case { settings, ..Case::new(vec![0.006, 0.004, 0.002, -0.002], risk) }
}

fn two_industries() -> Vec<Option<String>> {
    ["banks", "banks", "coal", "coal"].map(|industry| Some(industry.to_owned())).to_vec()
}

fn texts<T: ToString>(items: &[T]) -> Vec<String> {
    items.iter().map(T::to_string).collect()
}

#[test]
fn return_is_weighed_against_risk_and_nothing_is_sold_short() {
    let solution = four_names().solve().unwrap();
    assert_near(&solution.weights, &[0.3, 0.2, 0.1, 0.0], EXACT);
    assert_eq!(solution.weights[3], 0.0);
    assert_eq!(solution.binding_by_name, [vec![], vec![], vec![], vec![Constraint::LongOnly]]);
    assert!(solution.binding.is_empty() && solution.breaches.is_empty());
    let figures = [solution.expected_return, solution.volatility, solution.turnover];
    assert_near(&figures, &[0.0028, 0.02 * 0.14_f64.sqrt(), 0.6], EXACT);
}

#[test]
fn a_trade_is_made_only_as_far_as_it_earns_its_cost() {
    // Over five days, a buy costs as much as 0.01 of weight earns, and a sale as much as 0.02.
    let held = vec![0.295, 0.1, 0.2, 0.1];
    let solution =
        Case { held, buy_costs: vec![0.001; 4], sell_costs: vec![0.002; 4], ..four_names() }.solve().unwrap();
    assert_near(&solution.weights, &[0.295, 0.19, 0.12, 0.0], EXACT);
    assert_eq!([solution.weights[0], solution.weights[3]], [0.295, 0.0]);
    assert_near(&[solution.cost], &[0.09 * 0.001 + 0.18 * 0.002], 1e-9);
}

#[test]
fn each_binding_constraint_is_named() {
    let mut case = Case { industries: two_industries(), held: vec![0.0, 0.0, 0.0, 0.1], ..four_names() };
    case.settings.max_weight = 0.22;
    case.settings.max_industry_weight = Some(0.4);
    case.max_buys[2] = 0.05;
    case.max_sells[3] = 0.03;
    let solution = case.solve().unwrap();
    assert_near(&solution.weights, &[0.22, 0.18, 0.05, 0.07], EXACT);
    let banks = "the limit of 40% on the industry banks";
    let expected = [
        vec!["the limit of 22% on one name", banks],
        vec![banks],
        vec!["the limit of 5% of equity on buying it today"],
        vec!["the limit of 3% of equity on selling it today"],
    ];
    assert_eq!(solution.binding_by_name.iter().map(|binding| texts(binding)).collect::<Vec<_>>(), expected);
    assert_eq!(texts(&solution.binding), [banks]);
}

#[test]
fn active_bounds_follow_the_benchmark_scaled_to_what_is_invested() {
    let mut case = Case { benchmark: Some(vec![25.0; 4]), industries: two_industries(), ..four_names() };
    case.settings.risk_measure = RiskMeasure::Active;
    case.settings.min_invested = 0.8;
    case.settings.max_invested = 0.8;
    case.settings.max_active_weight = Some(0.08);
    case.settings.max_industry_active_weight = Some(0.1);
    let solution = case.solve().unwrap();
    assert_near(&solution.weights, &[0.28, 0.22, 0.18, 0.12], EXACT);
    assert_eq!(solution.binding_by_name[0][0], Constraint::MaxOverweight(0.08));
    let expected =
        ["the limit of 8% under a name's benchmark weight", "the limit of 10% under the benchmark's weight in coal"];
    assert_eq!(texts(&solution.binding_by_name[3]), expected);
}

#[test]
fn a_group_shares_one_limit() {
    let groups = vec![Group { name: "the STAR board".to_owned(), members: vec![0, 2], max_weight: 0.3 }];
    let solution = Case { groups, ..four_names() }.solve().unwrap();
    assert_near(&solution.weights, &[0.25, 0.2, 0.05, 0.0], EXACT);
    assert_eq!(texts(&solution.binding), ["the limit of 30% on the STAR board"]);
}

#[test]
fn cash_goes_into_the_best_names_as_far_as_turnover_allows() {
    let mut case = four_names();
    case.settings.min_invested = 0.95;
    case.settings.max_turnover = Some(0.2);
    let solution = case.solve().unwrap();
    assert_near(&solution.weights, &[0.15, 0.05, 0.0, 0.0], EXACT);
    assert_eq!(solution.binding, [Constraint::MinInvested(0.95), Constraint::MaxTurnover(0.2)]);
    assert_eq!(texts(&solution.breaches), ["the minimum of 95% invested is missed by 75% of equity"]);
}

#[test]
fn a_suspended_holding_over_its_limits_is_kept_and_its_industry_is_not_added_to() {
    let mut case = Case { held: vec![0.0, 0.5, 0.0, 0.0], industries: two_industries(), ..four_names() };
    case.settings.max_weight = 0.3;
    case.settings.max_industry_weight = Some(0.4);
    case.suspend(1);
    let solution = case.solve().unwrap();
    assert_near(&solution.weights, &[0.0, 0.5, 0.1, 0.0], EXACT);
    assert_eq!(solution.weights[..2], [0.0, 0.5]);
    let expected = [
        "the limit of 30% on one name is missed by 20% of equity",
        "the limit of 40% on the industry banks is missed by 10% of equity",
    ];
    assert_eq!(texts(&solution.breaches), expected);
    assert_eq!(solution.breaches[0].instrument, Some(1));
    assert_eq!(
        texts(&solution.binding_by_name[1][..2]),
        ["the block on buying it today", "the block on selling it today"]
    );
}

#[test]
fn a_name_that_is_not_eligible_is_sold_even_if_nothing_can_be_bought() {
    let mut case = Case { held: vec![0.2; 4], max_buys: vec![0.0; 4], benchmark: Some(vec![1.0; 4]), ..four_names() };
    case.industries = two_industries();
    case.eligible[0] = false;
    case.settings.min_invested = 0.8;
    case.settings.max_active_weight = Some(0.05);
    case.settings.max_industry_active_weight = Some(0.1);
    let solution = case.solve().unwrap();
    assert_eq!(solution.weights, [0.0, 0.2, 0.2, 0.2]);
    assert!(solution.binding_by_name[0].contains(&Constraint::NotEligible));
}

#[test]
fn a_book_that_cannot_trade_is_held() {
    let mut case = Case { held: vec![0.1; 4], ..four_names() };
    case.settings.max_turnover = Some(0.0);
    assert_eq!(case.solve().unwrap().weights, case.held);
    case.settings.max_turnover = None;
    (0..4).for_each(|index| case.suspend(index));
    assert_eq!(case.solve().unwrap().weights, case.held);
}

#[test]
fn bounds_that_contradict_each_other_are_infeasible() {
    let error = Case { settings: Settings::default(), ..four_names() }.solve().unwrap_err();
    assert!(matches!(error, OptimiserError::Infeasible(Conflict::TooLittleCapacity { eligible: 4, .. })));
    assert!(error.to_string().ends_with("allow 20% to be invested, but at least 95% must be"), "{error}");

    let mut case = Case { benchmark: Some(vec![0.1, 0.7, 0.1, 0.1]), industries: two_industries(), ..four_names() };
    case.settings.max_industry_weight = Some(0.5);
    case.settings.max_industry_active_weight = Some(0.1);
    let error = case.solve().unwrap_err().to_string();
    assert!(error.ends_with("needs a weight of 70%, which is over the limit of 50% on the industry banks"), "{error}");
    case.settings.max_weight = 0.5;
    case.settings.max_active_weight = Some(0.1);
    let error = case.solve().unwrap_err();
    assert!(matches!(error, OptimiserError::Infeasible(Conflict::BenchmarkOverLimit { instrument: Some(1), .. })));
}

#[test]
fn bad_input_is_refused_with_its_place() {
    let refuses = |spoil: fn(&mut Case), cause: &str| {
        let mut case = four_names();
        spoil(&mut case);
        let error = case.solve().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    };
    refuses(|case| case.expected_returns[2] = f64::NAN, "expected_returns[2] is NaN");
    refuses(|case| case.held[1] = -0.1, "held[1] is -0.1");
    refuses(|case| case.max_sells.truncate(3), "max_sells has 3 values, but must have 4");
    refuses(|case| case.settings.max_weight = 5.0, "max_weight is 5, but must be from 0 to 1");
    refuses(|case| case.settings.max_active_weight = Some(0.01), "benchmark has no weights");
    refuses(|case| case.benchmark = Some(vec![0.0; 4]), "add up to 0");
    refuses(
        |case| case.groups = vec![Group { name: "star".to_owned(), members: vec![4], max_weight: 0.1 }],
        "group star",
    );
}

const NAMES: usize = 12;

fn random_settings() -> impl Strategy<Value = Settings> {
    let bound = |most: f64| option::of(prop_oneof![1 => Just(0.0), 5 => 0.0..most]);
    let aversion = prop_oneof![Just(0.0), Just(50.0), 0.0..2000.0];
    (aversion, 0.15..1.0, bound(0.1), option::of(0.3..0.8), bound(0.1), 0.0..1.5_f64, bound(1.5)).prop_map(
        |(risk_aversion, max_weight, active, industry, industry_active, least, max_turnover)| Settings {
            risk_aversion,
            max_weight,
            max_active_weight: active,
            max_industry_weight: industry,
            max_industry_active_weight: industry_active,
            min_invested: least.min(0.95),
            max_turnover,
            ..Settings::default()
        },
    )
}

fn random_case() -> impl Strategy<Value = Case> {
    let each = |low: f64, high: f64| vec(low..high, NAMES);
    let tradable = || vec(prop_oneof![Just(0.0), 0.0..0.1, Just(f64::INFINITY), Just(f64::INFINITY)], NAMES);
    let risk = (vec(vec(-0.02..0.02, 2), NAMES), each(1e-6, 1e-3));
    let book = (vec(prop_oneof![Just(0.0), 0.0..0.16], NAMES), vec(prop::bool::weighted(0.95), NAMES));
    let market = (each(-0.003, 0.003), each(0.01, 1.0), each(0.0, 0.003), tradable(), tradable());
    (risk, book, market, random_settings()).prop_map(|(risk, (held, eligible), market, settings)| {
        let (expected_returns, benchmark, costs, max_buys, max_sells) = market;
        Case {
            held,
            eligible,
            benchmark: Some(benchmark),
            industries: (0..NAMES).map(|index| Some((index % 4).to_string())).collect(),
            buy_costs: costs.clone(),
            sell_costs: costs,
            max_buys,
            max_sells,
            settings,
            ..Case::new(expected_returns, RiskModel::new(risk.0, &risk.1).unwrap())
        }
    })
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn any_book_gets_a_solution_that_can_be_traded_and_breaks_no_upper_bound_further(case in random_case()) {
        let solution = match case.solve() {
            Ok(solution) => solution,
            Err(error) => {
                // A contradiction does not depend on the book.
                prop_assert!(matches!(error, OptimiserError::Infeasible(_)), "{error}");
                prop_assert_eq!(Case { held: vec![0.0; NAMES], ..case }.solve(), Err(error));
                return Ok(());
            }
        };
        prop_assert_eq!(&case.solve().unwrap(), &solution);
        let settings = case.settings;
        for (index, (&weight, &held)) in solution.weights.iter().zip(&case.held).enumerate() {
            prop_assert!(weight >= (held - case.max_sells[index]).max(0.0) && weight <= held + case.max_buys[index]);
            let cap = if case.eligible[index] { settings.max_weight } else { 0.0 };
            prop_assert!(weight <= held.max(cap));
            prop_assert!(weight == held || (weight - held).abs() >= 1e-6);
        }
        prop_assert!(solution.turnover <= settings.max_turnover.unwrap_or(f64::INFINITY) + 1e-5);
        let sum = |weights: &[f64], first: usize, step: usize| weights[first..].iter().step_by(step).sum::<f64>();
        prop_assert!(sum(&solution.weights, 0, 1) <= sum(&case.held, 0, 1).max(settings.max_invested) + 1e-5);
        for industry in 0..4 {
            let most = sum(&case.held, industry, 4).max(settings.max_industry_weight.unwrap_or(1.0));
            prop_assert!(sum(&solution.weights, industry, 4) <= most + 1e-5);
        }
    }
}
