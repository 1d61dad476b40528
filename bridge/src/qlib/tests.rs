use std::path::Path;

use qlive_contracts::{
    BadInput,
    bundle::{Backtest, Bundle, Model, Processor, Rule},
};
use qlive_testkit::day;

const WORKFLOW: &str = "
period: &period {start_time: 2024-01-01, end_time: 2025-06-30 00:00:00}
task:
  model: {class: qlib.contrib.model.gbdt.LGBModel, kwargs: {max_delta_step: .inf, weights: {0: 1, true: ~}}}
  dataset:
    class: DatasetH
    kwargs:
      handler: {class: Alpha158, kwargs: {<<: *period, instruments: csi300}}
      segments: {test: [2025-01-01, '2025-12-31']}
  record:
    - class: PortAnaRecord
      kwargs:
        config:
          strategy: {class: TopkDropoutStrategy, kwargs: {signal: <PRED>, topk: 5, n_drop: 4, n_drop: 1, only_tradable: True}}
          backtest:
            account: 1_000_000
            exchange_kwargs: {deal_price: [$open, $close], trade_unit: null}
";
const PROCESSORS: &str =
    r#"[{"class": "RobustZScoreNorm", "mean_train": {"A": 1, "B": null}, "std_train": {"A": 2, "B": null}}]"#;
const MODEL: &str =
    "tree\nnum_tree_per_iteration=1\nmax_feature_idx=1\nTree=0\nnum_leaves=1\nleaf_value=1\nend of trees\n";

fn import(edit: impl Fn(&str) -> String) -> Result<Bundle, BadInput> {
    let files = [
        ("conf.yaml", WORKFLOW),
        ("features.json", r#"{"B": "$open", "A": "$close"}"#),
        ("processors.json", PROCESSORS),
        ("model.txt", MODEL),
    ];
    crate::import_files(Path::new(""), files.map(|(name, text)| (name.to_owned(), edit(text).into_bytes())).into())
}

#[test]
fn settings_left_out_take_qlibs_defaults() {
    let bundle = import(str::to_owned).unwrap();
    let manifest = bundle.manifest();
    let research = &bundle.manifest().research;
    let (Rule::TopkDropout(rule), Backtest::Qlib(backtest)) = (manifest.rule, &research.backtest) else { panic!() };
    assert_eq!((rule.n_drop, rule.hold_thresh, rule.risk_degree, rule.only_tradable), (1, 1, 0.95, true));
    assert_eq!((research.start, research.last_signal_day, research.end), (day("2025-01-01"), day("2025-06-30"), None));
    assert_eq!(
        (research.capital, backtest.buy_cost, backtest.sell_cost, backtest.trade_unit),
        (1e6, 0.0015, 0.0025, None)
    );
    assert_eq!((&*backtest.buy_price_field, &*backtest.sell_price_field), ("open", "close"));
    let in_column_order =
        Processor::Standardise { centre: vec![None, Some(1.0)], scale: vec![None, Some(2.0)], clip: true };
    assert_eq!(manifest.processors, [in_column_order]);
}

#[test]
fn a_week_or_a_month_is_a_step_of_topk_dropout_alone() {
    let with_step = |step: &str, strategy: &str| {
        let config = format!(
            "executor: {{class: SimulatorExecutor, kwargs: {{time_per_step: {step}}}}}\n          strategy: {strategy} #"
        );
        import(|text| text.replace("strategy: ", &config))
    };
    let topk = "{class: TopkDropoutStrategy, kwargs: {topk: 5, n_drop: 1}}";
    for (spellings, step) in [("day 1day 1d", "day"), ("week 1week 1w", "week"), ("month 1month 1mon", "month")] {
        for spelling in spellings.split(' ') {
            let bundle = with_step(spelling, topk).unwrap();
            let terms = bundle.manifest().research.deal_terms();
            assert_eq!((terms.step.word(), terms.limit_threshold.is_some()), (step, step == "day"));
            assert_eq!(serde_json::to_string(bundle.manifest()).unwrap().contains("\"step\""), step != "day");
        }
    }
    for (step, strategy, expected) in [
        ("2week", topk, "time_per_step: \"2week\" is not supported"),
        ("week", "{class: TargetWeightStrategy, kwargs: {topk: 5}}", "would size its orders from the closes"),
        ("month", "{class: EnhancedTopkDropoutStrategy, kwargs: {topk: 5}}", "are made for single days"),
    ] {
        let message = with_step(step, strategy).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn files_saved_on_windows_give_the_same_bundle() {
    let saved = import(|text| format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    assert_eq!(saved.hash(), import(str::to_owned).unwrap().hash());
}

#[test]
fn what_cannot_be_reproduced_is_refused_at_its_place() {
    let strategy = "conf.yaml, at task.record[0].kwargs.config.strategy";
    for (from, to, expected) in [
        ("topk: 5", "topk: five", format!("{strategy}.kwargs.topk: expected a whole number")),
        ("topk: 5,", "", format!("{strategy}.kwargs.topk: missing")),
        (
            "topk: 5",
            "topk: 5, method_buy: random",
            format!("{strategy}.kwargs.method_buy: \"random\" is not supported"),
        ),
        ("topk: 5", "topk: 5, stop_loss: 0.1", format!("{strategy}.kwargs.stop_loss: this setting is not supported")),
        ("TopkDropoutStrategy", "SoftTopkStrategy", format!("{strategy}: SoftTopkStrategy is not supported")),
        ("topk: 5", "topk: {{ topk }}", "conf.yaml, line 14: this is a template".into()),
        ("trade_unit: null", "volume_threshold: {all: 1}", "volume_threshold: this setting is not supported".into()),
        ("csi300", "../../secrets", "instruments: \"../../secrets\" is not the name of a market".into()),
        ("PortAnaRecord", "SignalRecord", "task.record: there is no PortAnaRecord".into()),
        ("'2025-12-31'", "31/12/2025", "segments.test[1]: \"31/12/2025\" is not a date".into()),
        ("\"B\": \"$open\"", "\"A\": \"$open\"", "features.json: the name \"A\" appears twice at line 1".into()),
        ("\"$close\"", "\"Ref($close,-2)\"", "features.json, expression \"A\", column 12: a negative window".into()),
        ("\"A\": 2, ", "", "processors.json, at [0].std_train: there is no fitted value for feature \"A\"".into()),
        ("RobustZScoreNorm", "HashStockFormat", "processors.json, at [0]: HashStockFormat is not supported".into()),
        (
            "RobustZScoreNorm",
            "DropnaProcessor",
            "processors.json, at [0]: dropping rows by their label looks ahead".into(),
        ),
        (
            "csi300",
            "csi300, infer_processors: [ProcessInf, Fillna]",
            "lists 1 processors, but the workflow ran 2".into(),
        ),
        ("max_feature_idx=1", "max_feature_idx=2", "model.txt: the model takes 3 columns, but there are 2".into()),
    ] {
        let message = import(|text| text.replace(from, to)).unwrap_err().to_string();
        assert!(message.contains(&expected), "{message}");
    }
}

/// The same run with a `model.json`, and more files.
fn import_described(description: &str, features: &str, more: &[(&str, &str)]) -> Result<Bundle, BadInput> {
    let files =
        [("conf.yaml", WORKFLOW), ("features.json", features), ("processors.json", "[]"), ("model.json", description)];
    let files = files.iter().chain(more).map(|(name, text)| ((*name).to_owned(), text.as_bytes().to_vec()));
    crate::import_files(Path::new(""), files.collect())
}

#[test]
fn a_linear_models_coefficients_follow_the_columns_by_name() {
    let description = r#"{"kind": "linear", "coefficients": {"A": 2, "B": -3}, "intercept": 0.5}"#;
    let bundle = import_described(description, r#"{"B": "$open", "A": "$close"}"#, &[]).unwrap();
    let strategy = qlive_strategies::Strategy::load(&bundle, None).unwrap();
    assert_eq!(
        strategy.pipeline().unwrap().predict(day("2025-01-02"), &[10.0, 100.0, 1.0, 0.0]).unwrap(),
        [170.5, -2.5]
    );
}

#[test]
fn a_model_or_table_that_does_not_fit_is_refused_at_its_place() {
    let one = r#"{"A": "$close"}"#;
    let table = r#"{"A": "Table('t')"}"#;
    let linear = r#"{"kind": "linear", "coefficients": {"A": 1}, "intercept": 0}"#;
    let listed = r#"{"tables": {"t": {"values": "research"}}}"#;
    for (description, features, more, expected) in [
        (linear, r#"{"A": "$close", "B": "$open"}"#, &[][..], "model.json, at coefficients.B: missing"),
        (linear, r#"{"B": "$open"}"#, &[], "\"A\" is not a feature"),
        (r#"{"kind": "svm"}"#, one, &[], "at kind: \"svm\" is not xgboost, catboost, ensemble,"),
        (r#"{"kind": "xgboost"}"#, one, &[], "model.xgboost.json: missing"),
        (r#"{"kind": "catboost"}"#, one, &[("model.catboost.json", "{}")], "model.catboost.json: "),
        (r#"{"kind": "onnx"}"#, one, &[], "model.onnx: missing"),
        (r#"{"kind": "onnx"}"#, one, &[("model.onnx", "\x08\x07garbage")], "model.onnx: cannot load"),
        (r#"{"kind": "onnx", "steps": 20}"#, one, &[], "DatasetH is not supported; only TSDatasetH"),
        (r#"{"kind": "table", "table": "t"}"#, one, &[], "takes no features"),
        (r#"{"kind": "table", "table": "../t"}"#, "{}", &[], "is not a table's id"),
        (linear, table, &[], "features.json, expression \"A\": tables.json does not list the table t"),
        (linear, table, &[("tables.json", listed)], "t.parquet: missing"),
        (linear, r#"{"A": "Table('t')+1"}"#, &[], "must be a bundle's whole feature"),
        (linear, r#"{"A": "Abs(Float64($close))"}"#, &[], "must enclose the whole expression"),
    ] {
        let message = import_described(description, features, more).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

const ONE_FEATURE: &str = r#"{"A": "$close"}"#;
const ROLLING: &str = r#"{"kind": "rolling", "periods": [
    {"first_day": "2025-01-02", "fitted_until": "2024-12-30", "folder": "periods/0"},
    {"first_day": "2025-04-01", "fitted_until": "2025-03-27", "folder": "periods/1"}]}"#;
const PERIOD_FILES: [(&str, &str); 3] = [
    ("periods/0/model.json", r#"{"kind": "linear", "coefficients": {"A": 1}, "intercept": 0}"#),
    ("periods/1/model.json", r#"{"kind": "linear", "coefficients": {"A": 2}, "intercept": 0}"#),
    (
        "periods/1/processors.json",
        r#"[{"class": "ZScoreNorm", "mean_train": {"A": 1}, "std_train": {"A": 2}, "fit_end_time": "2025-03-31"}]"#,
    ),
];

#[test]
fn each_day_of_a_rolling_run_gets_its_own_periods_model_and_processors() {
    let bundle = import_described(ROLLING, ONE_FEATURE, &PERIOD_FILES).unwrap();
    let strategy = qlive_strategies::Strategy::load(&bundle, None).unwrap();
    let pipeline = strategy.pipeline().unwrap();
    let on = |text| (pipeline.predict(day(text), &[3.0]).unwrap()[0], pipeline.processors(day(text)).len());
    assert_eq!(
        ["2024-06-03", "2025-03-31", "2025-04-01", "2030-01-02"].map(on),
        [(3.0, 0), (3.0, 0), (6.0, 1), (6.0, 1)]
    );

    let Model::Rolling { periods } = &bundle.manifest().model else { panic!() };
    assert_eq!(periods[1].fitted_until, day("2025-03-31"), "its processor learned from later days than its model");
    assert_eq!(bundle.manifest().research.fitted_until, Some(day("2024-12-30")));
}

#[test]
fn a_rolling_run_that_does_not_fit_is_refused_at_its_place() {
    for (from, to, expected) in [
        ("2025-04-01", "2025-01-02", "model.json, at periods[1].first_day: must be after 2025-01-02"),
        ("periods/1", "periods/0", "at periods[1].folder: an earlier period has this folder"),
        ("periods/1", "periods/../1", "at periods[1].folder: \"periods/../1\" is not a name inside periods/"),
        ("periods/1", "periods/2", "periods/2/model.txt: missing"),
        ("\"linear\"", "\"rolling\"", "periods/0/model.json, at kind: a period's model cannot be of the kind"),
        ("\"std_train\": {\"A\"", "\"std_train\": {\"B\"", "periods/1/processors.json, at [0].std_train: there is no"),
        (
            "\"periods\": [",
            &format!("\"periods\": [{}", "0,".repeat(999)),
            "at periods: has more than the limit of 1000",
        ),
    ] {
        let texts = PERIOD_FILES.map(|(_, text)| text.replace(from, to));
        let files: Vec<_> = PERIOD_FILES.iter().zip(&texts).map(|((name, _), text)| (*name, text.as_str())).collect();
        let message = import_described(&ROLLING.replace(from, to), ONE_FEATURE, &files).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn an_ensemble_that_does_not_fit_is_refused_at_its_place() {
    let ensemble = r#"{"kind": "ensemble", "members": [{"file": "models/0", "weight": 1, "features": ["B", "A"]}]}"#;
    let import = |text: &str| import_described(text, r#"{"A": "$close", "B": "$open"}"#, &[("models/0", MODEL)]);
    import(ensemble).unwrap();
    for (from, to, expected) in [
        ("\"B\", ", "", "models/0: the model takes 2 columns, but is given 1"),
        ("\"B\"", "\"C\"", "at members[0].features[0]: \"C\" is not a feature"),
        ("models/0", "models/1", "models/1: missing"),
        ("models/0", "../0", "at members[0].file: \"../0\" is not a name inside models/"),
        ("1,", "0,", "at members: an ensemble needs a member with a weight above 0"),
        ("1,", "-1,", "at members[0].weight: "),
    ] {
        let message = import(&ensemble.replace(from, to)).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_filter_that_cannot_be_reproduced_is_refused_at_its_place() {
    let by_rule = |rule: &str| format!("filter_type: ExpressionDFilter, rule_expression: \"{rule}\"");
    let backwards = "filter_start_time: 2025-02-03, filter_end_time: 2025-02-02";
    for (filter, expected) in [
        ("filter_type: MyFilter".to_owned(), "filter_type: \"MyFilter\" is not NameDFilter or ExpressionDFilter"),
        ("filter_type: NameDFilter, name_rule_re: 'SH(6'".to_owned(), "filter_pipe[0]: cannot read the pattern"),
        (by_rule("Ref($close,-1)>$close"), "a negative window"),
        (by_rule("ChangeInstrument('SH000300',$close)>0"), "filter_pipe[0]: a filter that reads other instruments"),
        (format!("{}, {backwards}", by_rule("$close>1")), "filter_end_time: the filter ends before it starts"),
    ] {
        let edit = |text: &str| text.replace("csi300", &format!("csi300, filter_pipe: [{{{filter}}}]"));
        let message = import(edit).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
