use indexmap::IndexMap;
use proptest::prelude::*;
use qlive_contracts::{BadInput, Day, bundle::Universe};
use qlive_market::{InstrumentData, Provider, ProviderData};
use qlive_policies::{Library, built_in_calendar, ids};
use qlive_testkit::{day, moment, seeded};

use super::{Factors, compile::LookAhead};

const NAN: f32 = f32::NAN;

fn compile(expressions: &[&str]) -> Result<Factors, BadInput> {
    let named: IndexMap<String, String> =
        (0..).zip(expressions).map(|(n, e)| (format!("f{n}"), e.to_string())).collect();
    Factors::compile(&named, "features.json", LookAhead::Refused)
}

/// Values by day, instrument and expression. Instrument `n` has `closes[n]`, ending on the last day.
fn evaluate(expressions: &[&str], closes: &[Vec<f32>], start_row: usize, use_avx2: bool) -> Vec<Vec<Vec<f32>>> {
    evaluate_by(Reading::Every(1), expressions, closes, start_row, use_avx2)
}

enum Reading {
    /// Only one day in so many is read.
    Every(usize),
    /// So many days are computed at a time.
    Batches(usize),
}

fn evaluate_by(
    reading: Reading,
    expressions: &[&str],
    closes: &[Vec<f32>],
    start_row: usize,
    use_avx2: bool,
) -> Vec<Vec<Vec<f32>>> {
    let rows = closes.iter().map(Vec::len).max().unwrap();
    let days: Vec<Day> = built_in_calendar().between(day("2025-01-01"), day("2026-12-31"))[..rows].to_vec();
    let instrument = |(n, closes): (u32, &Vec<f32>)| InstrumentData {
        symbol: format!("SH{}", 600_000 + n).parse().unwrap(),
        first_row: rows - closes.len(),
        fields: [("close", closes.clone())].into(),
    };
    let folder = tempfile::tempdir().unwrap();
    let instruments = (0..).zip(closes).map(instrument).collect();
    ProviderData { days: days.clone(), instruments, markets: [].into() }.write(folder.path()).unwrap();
    let factors = compile(expressions).unwrap();
    let provider = Provider::open(folder.path()).unwrap();
    let history = factors.load(&provider, &Universe::Market("all".into()), &[], start_row).unwrap();
    let visible = history.as_of(moment("2027-01-01 00:00:00"), &Library::built_in().as_of(ids::AS_OF).unwrap());
    let mut stream = factors.stream(start_row, closes.len());
    stream.use_avx2 = use_avx2;
    let rows: Vec<_> = days[start_row..].iter().map(|&day| visible.day(day).unwrap()).collect();
    let (mut found, width) = (Vec::new(), expressions.len());
    match reading {
        Reading::Every(step) => {
            for &row in rows.iter().step_by(step) {
                stream.advance_to(row, row);
                found.extend((0..closes.len()).flat_map(|instrument| stream.values(instrument)));
            }
        }
        Reading::Batches(length) => {
            found.resize(rows.len() * closes.len() * width, 0.0);
            for (batch, out) in rows.chunks(length).zip(found.chunks_mut(length * closes.len() * width)) {
                stream.write_batch(batch, out);
            }
        }
    }
    found.chunks(closes.len() * width).map(|day| day.chunks(width).map(<[f32]>::to_vec).collect()).collect()
}

fn series(expression: &str, closes: &[f32], start_row: usize) -> String {
    let values = evaluate(&[expression], &[closes.to_vec()], start_row, true);
    values.iter().map(|day| day[0][0].to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn windows_count_calendar_days_and_skip_gaps() {
    let closes = [2.0, 4.0, NAN, 1.0, 7.0];
    for (expression, expected) in [
        ("Mean($close,3)", "2 3 3 2.5 4"),
        ("Var($close,3)", "NaN 2 2 4.5 18"),
        ("Count($close,2)", "1 2 1 1 2"),
        ("Ref($close,2)", "NaN NaN 2 4 NaN"),
        ("Min($close,3)", "2 2 2 1 1"),
        ("IdxMax($close,2)", "1 2 2 1 2"),
        ("Rank($close,3)", "1 1 NaN 0.5 1"),
        ("Quantile($close,4,0.75)", "2 3.5 3.5 3 5.5"),
        ("Slope($close,3)", "NaN 2 2 -1.5 6"),
        ("Mean($close>Ref($close,1),2)", "0 0.5 0.5 0 0.5"),
        ("If($close>2,1,-1)", "-1 1 -1 -1 1"),
        ("$vwap/$close", "NaN NaN NaN NaN NaN"),
        ("2**-1*$close - -2**2", "5 6 NaN 4.5 7.5"),
    ] {
        assert_eq!(series(expression, &closes, 0), expected, "{expression}");
    }
}

#[test]
fn a_late_start_loads_only_what_qlib_loads() {
    let closes = [1.0, 2.0, 4.0, 8.0, 16.0];
    assert_eq!(series("Mean($close,2)", &closes, 3), "6 12");
    assert_eq!(series("Delta($close,2)", &closes, 3), "NaN 12");
    assert_eq!(series("Delta($close,2)+0*Ref($close,2)", &closes, 3), "6 12");
}

#[test]
fn cross_sections_span_blocks_skip_gaps_and_feed_windows() {
    let mut closes = vec![vec![NAN, NAN]; 40];
    closes[0] = vec![1.0, 5.0];
    closes[17] = vec![3.0, 5.0];
    closes[39] = vec![5.0, f32::INFINITY];
    let expressions = ["CSRank($close)", "CSZScore($close)", "CSDemean($close)", "CSDemean(Sum(CSRank($close),2))"];
    let values = evaluate(&expressions, &closes, 0, true);
    assert_eq!([&values[0][0], &values[0][39]], [&[1.0 / 3.0, -1.0, -2.0, -1.0 / 3.0], &[1.0, 1.0, 2.0, 1.0 / 3.0]]);
    assert_eq!((values[1][0][0], values[1][17][2], values[1][17][3]), (0.75, 0.0, 0.25));
    assert!(values[1][39][0].is_nan() && values[0][1].iter().all(|value| value.is_nan()));
}

#[test]
fn a_bad_expression_names_its_column_and_cause() {
    let deep = format!("{}$close{}", "Abs(".repeat(300), ")".repeat(300));
    let long_chain = vec!["$close"; 1000].join("+");
    for (expression, expected) in [
        ("Mean($close,5", "column 14: expected a comma or a closing parenthesis, but the expression ends"),
        ("$收盘 + Meen($close,5)", "column 7: there is no operator Meen"),
        ("Mean(close,5)", "column 6: close is not a call; a field is written $close"),
        ("Mean($close)", "column 1: Mean takes 2 arguments, not 1"),
        ("Mean($close,2.5)", "column 13: a window must be a whole number"),
        ("Mean($close,99999999999999999999)", "column 13: a window must be a whole number"),
        ("Ref($close,-1)", "column 12: a negative window would look ahead"),
        ("Mask(Ref($close,-1),'SH000300')", "column 17: a negative window would look ahead"),
        ("Mask($close,'000300')", "column 13: \"000300\" is not an instrument"),
        ("Rolling($close,5,'sem')", "column 18: expected one of these"),
        ("Mean(1,5)", "column 6: expected a series"),
        ("-$close", "column 1: Qlib has no sign"),
        ("$close&$open", "column 7: & and | need a comparison"),
        ("$close>1&$open>1", "column 15: comparisons cannot be chained"),
        ("($close>$open)-($change>0)", "column 15: Sub cannot take two comparisons"),
        ("$close*(1/0)", "column 10: these constants give no finite number"),
        ("", "column 1: expected a field"),
        (&deep, "column 801: nested deeper"),
        (&long_chain, "column 1400: nested deeper"),
    ] {
        let message = compile(&[expression]).unwrap_err().to_string();
        assert!(message.starts_with(&format!("features.json, expression \"f0\", {expected}")), "{message}");
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn every_instruction_set_and_lane_gives_the_same_bits(
        closes in prop::collection::vec(
            prop::collection::vec(prop_oneof![8 => -5f32..50.0, 2 => Just(3.0), 1 => Just(NAN), 1 => Just(0.0)], 1..60),
            17..20,
        ),
    ) {
        let statistics = "Count Sum Mean Std Max Min Med IdxMax IdxMin Rank Mad WMA EMA Slope Resi Rsquare Delta Skew Kurt";
        let mut expressions: Vec<String> = statistics.split(' ').flat_map(|name| [7, 0].map(|rows| format!("{name}($close,{rows})"))).collect();
        expressions.extend(["Corr($close,Log($close),5)", "Quantile(1/$close,6,0.3)", "Sign($close)**2"].map(String::from));
        let expressions: Vec<&str> = expressions.iter().map(String::as_str).collect();
        let best = evaluate(&expressions, &closes, 0, true);
        prop_assert_eq!(format!("{best:?}"), format!("{:?}", evaluate(&expressions, &closes, 0, false)));
        let alone = evaluate(&expressions, &closes[16..17], 0, true);
        prop_assert_eq!(format!("{:?}", best.last().unwrap()[16]), format!("{:?}", alone.last().unwrap()[0]));
    }
}

proptest! {
    #![proptest_config(seeded(16))]

    /// With few gaps, a block takes the short form of the running sums on some bars and the full one on others.
    #[test]
    fn days_that_nobody_reads_batches_and_blocks_with_no_gap_change_no_bit(
        closes in prop::collection::vec(
            prop::collection::vec(prop_oneof![150 => -5f32..50.0, 40 => Just(3.0), 1 => Just(NAN), 9 => Just(-0.0)], 70..80),
            17,
        ),
        step in 2..30usize,
        start_row in 0..9usize,
        across: bool,
    ) {
        let statistics = "Count Sum Mean Std Max Min Med IdxMax Rank Mad WMA EMA Slope Resi Rsquare Delta Ref Skew";
        let nested = |name: &str| {
            [format!("{name}($close,3)"), format!("{name}(Max($close,4),5)"), format!("Min(Ref({name}($close,6),2),3)"), format!("{name}($close,0)")]
        };
        let mut expressions: Vec<String> = statistics.split(' ').flat_map(nested).collect();
        expressions.extend(["Var($close,1)", "Corr($close,Ref($close,1),5)"].map(String::from));
        expressions.extend(across.then(|| "Max(CSRank(Min($close,3)),4)".to_owned()));
        let expressions: Vec<&str> = expressions.iter().map(String::as_str).collect();
        let daily = evaluate(&expressions, &closes, start_row, true);
        let some_days = evaluate_by(Reading::Every(step), &expressions, &closes, start_row, true);
        prop_assert_eq!(format!("{some_days:?}"), format!("{:?}", Vec::from_iter(daily.iter().step_by(step))));
        let in_batches = evaluate_by(Reading::Batches(step), &expressions, &closes, start_row, true);
        prop_assert_eq!(format!("{in_batches:?}"), format!("{daily:?}"));

        let mut beside_a_gap = closes.clone();
        beside_a_gap[15].fill(NAN);
        let with_gaps = evaluate(&expressions, &beside_a_gap, start_row, true);
        let own = |days: &[Vec<Vec<f32>>]| format!("{:?}", Vec::from_iter(days.iter().map(|day| &day[0][..expressions.len() - 1])));
        prop_assert_eq!(own(&with_gaps), own(&daily));
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn any_text_compiles_or_is_refused_at_one_of_its_columns(
        text in r"(Mean\(|Corr\(|If\(|EMA\(|Ref\(|CSRank\(|\$close|\$|[-+*/<>&|(),.' é]|[0-9]{1,3}|1e){0,14}",
    ) {
        match compile(&[&text]) {
            Ok(factors) => prop_assert!(factors.fields().count() > 0),
            Err(error) => {
                let column: usize = error.place.rsplit(' ').next().unwrap().parse().unwrap();
                prop_assert!((1..=text.chars().count() + 1).contains(&column));
            }
        }
    }
}
