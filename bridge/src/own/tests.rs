use std::fs;

use qlive_contracts::bundle::{Bundle, Model, Schedule, TargetSource};
use qlive_strategies::Strategy;

const ROTATION: &str = "universe: [510300, SH518880, 159928.SZ]
factors:
  momentum: $close / Ref($close, 20) - 1
portfolio: {rule: top, count: 2}
schedule: weekly
";

fn open(text: &str) -> Result<Bundle, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("strategy.yaml");
    fs::write(&path, text).unwrap();
    crate::open(&path).map_err(|error| error.to_string())
}

#[test]
fn a_strategy_file_gives_the_same_bundle_wherever_and_however_it_is_saved() {
    let bundle = open(ROTATION).unwrap();
    let saved_again =
        format!("\u{feff}# A comment.\r\n{}", ROTATION.replace('\n', "\r\n").replace("510300", "SH510300"));
    assert_eq!(open(&saved_again).unwrap().hash(), bundle.hash());
    assert_ne!(open(&ROTATION.replace("weekly", "monthly")).unwrap().hash(), bundle.hash());

    let strategy = Strategy::load(&bundle, None).unwrap();
    let rule = strategy.target_rule().unwrap();
    assert_eq!((rule.settings.schedule, rule.largest_weight()), (Schedule::Weekly, 0.475));
    assert!(matches!(rule.settings.source, TargetSource::Top(_)));
    assert_eq!(bundle.manifest().model, Model::Linear { coefficients: vec![1.0], intercept: 0.0 });
}

#[test]
fn a_mistake_is_named_with_its_place() {
    for (good, bad, expected) in [
        ("schedule", "shedule", "at shedule: there is no such setting; these are: universe"),
        ("weekly", "hourly", "at schedule: \"hourly\" is not one of: daily, weekly, monthly"),
        ("count: 2", "count: 0", "at portfolio.count: expected a whole number from 1"),
        ("count: 2", "count: 2, invested: 95", "at portfolio.invested: expected a number from 0 to 1"),
        ("rule: top", "rule: best", "at portfolio.rule: expected top or optimiser"),
        ("SH518880", "GOLD", "at universe[1]"),
        ("Ref($close, 20)", "Ref($close, -20)", "momentum"),
        ("Ref($close, 20)", "Reff($close, 20)", "Reff"),
        ("rule: top, count: 2", "rule: optimiser, max_active_industry_weight: 0.1", "at portfolio.industries: missing"),
    ] {
        let error = open(&ROTATION.replace(good, bad)).unwrap_err();
        assert!(error.contains(expected) && error.contains("strategy.yaml") && !error.contains("manifest"), "{error}");
    }
}
