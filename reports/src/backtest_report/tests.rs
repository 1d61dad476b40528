//! Renders a made-up run, whose figures were worked out with pandas.

use qlive_contracts::CertificateKind;
use qlive_replay::{Gate, GateStatus, PositionRow, Replay, ReportRow};
use qlive_testkit::{day, symbol};

use super::{BacktestReport, figures::Figures, format, render};

const CAPITAL: f64 = 1e6;

/// A run over the weekdays from 2024-12-02. It trades 100,000 CNY a day at a cost of 80, and keeps 50,000 in cash.
fn run(days: usize) -> Replay {
    let weekdays = (0..).map(|number| day("2024-12-02").plus(number)).filter(|date| !date.is_weekend());
    let mut replay = Replay::default();
    for (number, date) in (0u32..).zip(weekdays.take(days)) {
        let swing = f64::from(number * 7 % 11);
        let account = CAPITAL + 700.0 * f64::from(number) + 9000.0 * (swing - 5.0);
        let before = replay.report.last().map_or(CAPITAL, |row| row.account);
        replay.report.push(ReportRow {
            date,
            account,
            gross_return: (account - before + 80.0) / before,
            total_turnover: 1e5 * f64::from(number + 1),
            turnover: 1e5 / before,
            total_cost: 80.0 * f64::from(number + 1),
            cost: 80.0 / before,
            value: account - 5e4,
            cash: 5e4,
            bench: (swing - 4.8) / 1000.0 + (f64::from(number % 3) - 1.0) / 200.0,
        });
    }
    replay
}

fn report(replay: &Replay) -> BacktestReport<'_> {
    let benchmark = Some("SH000300");
    BacktestReport {
        title: "Test",
        replay,
        capital: CAPITAL,
        benchmark,
        gates: &[],
        certificate: None,
        facts: &[],
        notes: &[],
    }
}

/// The page's text, with one space in place of each run of tags.
fn text_of(report: &BacktestReport<'_>) -> String {
    let page = render(report);
    let pieces = page.split('<').filter_map(|piece| piece.split_once('>')).map(|(_, text)| text.trim());
    pieces.filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_shows(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in {text}");
    }
}

#[test]
fn the_figures_equal_those_of_pandas() {
    let figures = Figures::of(&run(45).report, CAPITAL);
    let relative = figures.benchmark.unwrap().relative;
    let pairs = [
        (figures.metrics.total_return, -0.0142),
        (figures.metrics.annual_return.unwrap(), -0.074_028_497_826_958),
        (figures.metrics.volatility.unwrap(), 0.748_866_822_373_215),
        (figures.metrics.sharpe.unwrap(), 0.256_521_105_920_004),
        (figures.metrics.max_drawdown, 0.080_603_571_769_650),
        (relative.benchmark.total_return, 0.003_503_586_951_206),
        (relative.excess_return, -0.017_703_586_951_206),
        (relative.annual_excess_return.unwrap(), -0.093_015_075_914_514),
        (relative.information_ratio.unwrap(), 0.236_936_820_339_863),
        (relative.beta.unwrap(), 4.340_639_552_126),
    ];
    for (figure, expected) in pairs {
        assert!((figure - expected).abs() < 1e-12, "{figure} is not {expected}");
    }
}

#[test]
fn each_figure_is_shown_under_its_name() {
    let phrases = [
        "from 2024-12-02 to 2025-01-31, 45 trading days. 1,000,000 CNY became 985,800 CNY. The benchmark is SH000300.",
        "Return −1.42% Benchmark +0.35% Yearly return −7.40% Benchmark +1.90% Volatility 74.89%",
        "Sharpe ratio 0.26",
        "Largest drawdown −8.06%",
        "Excess return −1.77% −9.30% a year Information ratio 0.24 Beta 4.34",
        "Turnover, one way 2.22× 11.9× a year Costs, CNY 3,600 0.36% of capital",
        "The deepest was −8.06%, on 2024-12-17.",
        "2024 +0.6% +0.6% −0.1% +0.7% 2025 −2.0% −2.0% +0.4% −2.4%",
        "8.0 basis points of the 4,500,000 CNY",
        "The mean is 95.1%.",
        "extrapolated",
    ];
    assert_shows(&text_of(&report(&run(45))), &phrases);
}

#[test]
fn a_run_without_a_benchmark_makes_no_comparison() {
    let mut replay = run(45);
    for row in &mut replay.report {
        row.bench = f64::NAN;
    }
    assert_shows(&text_of(&report(&replay)), &["The data lacks the returns of the benchmark, SH000300."]);
    let page = render(&BacktestReport { benchmark: None, ..report(&replay) });
    assert_shows(&page, &["There is no benchmark.", "−1.42%"]);
    assert!(["NaN", "Benchmark", "Excess", "Beta"].iter().all(|word| !page.contains(word)), "{page}");
}

#[test]
fn a_short_run_has_no_yearly_figures_and_a_long_one_sums_turnover_by_month() {
    for days in [0, 1, 5] {
        let page = render(&report(&run(days)));
        assert!(["NaN", "inf\"", "<dt>Yearly", "<dt>Sharpe"].iter().all(|word| !page.contains(word)), "{page}");
    }
    assert_shows(&text_of(&report(&run(5))), &["need at least 20 trading days", "each day's buys"]);
    let long = text_of(&report(&run(1500)));
    assert!(long.contains("each month's buys") && !long.contains("extrapolated"));
}

#[test]
fn the_last_holdings_are_listed_largest_first() {
    let mut replay = run(2);
    replay.fills = Some(Vec::new());
    let position = |date: &str, instrument: &str, amount: f64| {
        let weight = amount * 10.0 / CAPITAL;
        PositionRow { date: day(date), instrument: symbol(instrument), amount, price: 10.0, weight, count_day: 2 }
    };
    replay.positions = vec![
        position("2024-12-02", "SH600000", 500.0),
        position("2024-12-03", "SH600036", 1000.0),
        position("2024-12-03", "SZ000001", 3000.0),
    ];
    let text = text_of(&report(&replay));
    assert_shows(&text, &["2 holdings", "SZ000001 3,000 10.000 30,000 3.00% 2 SH600036 1,000 10.000 10,000 1.00% 2"]);
    assert!(!text.contains("SH600000"));
}

#[test]
fn gates_are_counted_and_a_users_text_stays_text() {
    let markup = "<script>1 & 2</script>";
    let gate =
        |status| Gate { id: "costs", status, finding: markup.to_owned(), metrics: Vec::new(), thresholds: Vec::new() };
    let replay = run(5);
    let report = BacktestReport {
        title: markup,
        benchmark: Some(markup),
        gates: &[GateStatus::Pass, GateStatus::Pass, GateStatus::Fail, GateStatus::Unchecked].map(gate),
        facts: &[(markup.to_owned(), markup.to_owned())],
        notes: &[markup.to_owned()],
        ..report(&replay)
    };
    assert!(!render(&report).contains("<script"));
    assert_shows(&text_of(&report), &["2 passed , 1 failed , 1 unchecked", "costs fail &lt;script&gt;1 &amp; 2"]);
}

#[test]
fn the_certificates_kind_is_shown() {
    let replay = run(5);
    assert_shows(&text_of(&report(&replay)), &["There is no certificate."]);
    let certified = BacktestReport { certificate: Some(CertificateKind::Unproved), ..report(&replay) };
    assert_shows(&text_of(&certified), &["The certificate is unproved : nothing proves"]);
}

#[test]
fn numbers_are_grouped_and_zero_has_no_sign() {
    assert_eq!(format::number(-1_234_567.891, 2), "−1,234,567.89");
    assert_eq!([-1e-9, 1e-9, f64::NAN].map(|value| format::signed_percent(value, 1)), ["0.0%", "0.0%", "–"]);
    assert_eq!([0.0, 1000.0, -0.25].map(format::mark), ["0", "1,000", "−0.25"]);
}
