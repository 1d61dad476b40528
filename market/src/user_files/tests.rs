use std::{fs, path::PathBuf};

use proptest::prelude::*;
use qlive_contracts::{BadInput, bundle::Universe};
use qlive_testkit::{day, fixture, seeded, symbol};
use tempfile::TempDir;

use super::{
    findings::FindingKind,
    gathered::Report,
    import::Import,
    options::{Options, Prices},
    show::daily_bars,
    units::shift_point,
};
use crate::provider::Provider;

/// A dividend of 1.00 on the 6th, and a suspension on the 7th.
const BARS: &str = "code,date,open,high,low,close,pre_close,volume,amount
SH600000,2025-01-02,10,10.2,9.9,10.1,10,1000,10050
SH600000,2025-01-03,10.1,10.1,9.9,10,10.1,2000,20000
SH600000,2025-01-06,9,9.5,9,9.45,9,3000,27900
SH600000,2025-01-07,9.45,9.45,9.45,9.45,9.45,0,0
SH600000,2025-01-08,9.45,9.6,9.3,9.54,9.45,4000,38000
";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn out(&self) -> PathBuf {
        self.0.path().join("out")
    }

    fn import_paths(&self, paths: &[PathBuf], options: Options) -> Result<Report, BadInput> {
        let mut import = Import::new(&self.out(), options)?;
        import.add_paths(paths)?;
        import.finish()
    }

    fn import(&self, files: &[(&str, &str)], options: Options) -> Result<Report, BadInput> {
        let paths: Vec<PathBuf> = files.iter().map(|(name, _)| self.0.path().join(name)).collect();
        for (path, (_, text)) in paths.iter().zip(files) {
            fs::write(path, text).unwrap();
        }
        self.import_paths(&paths, options)
    }

    fn update(&self, text: &str) -> Result<Report, BadInput> {
        self.import(&[("new.csv", text)], Options { update: true, ..Options::default() })
    }

    /// Of the first instrument.
    fn field(&self, name: &str) -> Vec<f32> {
        let history = Provider::open(&self.out()).unwrap().load(&Universe::Market("all".into()), &[name], 0).unwrap();
        (0..history.days().len()).map(|number| history.row(number).value(name, 0)).collect()
    }

    #[track_caller]
    fn has(&self, name: &str, expected: &[f64]) {
        let found = self.field(name);
        let agree = |(&found, &expected): (&f32, &f64)| {
            found.is_nan() && expected.is_nan() || (f64::from(found) - expected).abs() <= expected.abs() * 1e-7
        };
        assert!(found.len() == expected.len() && found.iter().zip(expected).all(agree), "{name}: {found:?}");
    }
}

fn imported(files: &[(&str, &str)]) -> (Folder, Report) {
    let folder = Folder::new();
    let report = folder.import(files, Options::default()).unwrap();
    (folder, report)
}

/// The header and these rows of `BARS`.
fn rows(numbers: &[usize]) -> String {
    [0].iter().chain(numbers).map(|&number| format!("{}\n", BARS.lines().nth(number).unwrap())).collect()
}

/// `BARS` with another column in place of `pre_close`.
fn with_column(name: &str, values: [&str; 5]) -> String {
    let line = |(line, value): (&str, &str)| {
        let mut cells: Vec<&str> = line.split(',').collect();
        cells[6] = value;
        cells.join(",") + "\n"
    };
    BARS.lines().zip([name].into_iter().chain(values)).map(line).collect()
}

const GAP: f64 = f64::NAN;
const STEP: f64 = 10.0 / 9.0;

#[test]
fn fields_follow_qlibs_conventions() {
    let (folder, report) = imported(&[("bars.csv", BARS)]);
    folder.has("close", &[10.1, 10.0, 10.5, GAP, 10.6]);
    folder.has("volume", &[1000.0, 2000.0, 2700.0, GAP, 3600.0]);
    folder.has("amount", &[10_050.0, 20_000.0, 27_900.0, GAP, 38_000.0]);
    folder.has("vwap", &[10.05, 10.0, 9.3 * STEP, GAP, 9.5 * STEP]);
    folder.has("change", &[0.01, -0.1 / 10.1, 0.05, GAP, 0.09 / 9.45]);
    let found: Vec<_> = report.findings.iter().map(|found| (found.kind, found.first, found.last)).collect();
    assert_eq!(found, [(FindingKind::Gap, day("2025-01-07"), day("2025-01-07"))]);
}

#[test]
fn the_factor_comes_from_whichever_column_shows_the_dividend() {
    for text in [
        BARS.to_owned(),
        with_column("涨跌额", ["0.1", "-0.1", "0.45", "0", "0.09"]),
        with_column("change", ["0.1", "-0.1", "0.45", "0", "0.09"]),
        with_column("change", ["0.01", "-0.0099", "0.05", "0", "0.0095"]),
        with_column("pctChg", ["1", "-0.99", "5", "0", "0.95"]),
        with_column("pct_chg", ["1%", "-0.99%", "5%", "", "0.95%"]),
        with_column("adj_factor", ["", "1", "1.1111111111", "", ""]),
    ] {
        imported(&[("bars.csv", &text)]).0.has("factor", &[1.0, 1.0, STEP, GAP, STEP]);
    }
}

#[test]
fn a_factor_column_is_applied_once() {
    let raw = "date,close,volume,factor\n2025-01-02,10.01,300,1.2345\n";
    let folder = Folder::new();
    let refusal = folder.import(&[("sh600000.csv", raw)], Options::default()).err().unwrap();
    assert!(refusal.cause.contains("--prices unadjusted"), "{refusal}");
    folder
        .import(&[("sh600000.csv", raw)], Options { prices: Some(Prices::Unadjusted), ..Options::default() })
        .unwrap();
    let qlibs = raw.replace("10.01,300", "12.357345,243.01337");
    for folder in [folder, imported(&[("sh600000.csv", &qlibs)]).0] {
        folder.has("close", &[12.357_345]);
        assert_eq!(daily_bars(&folder.out(), symbol("SH600000")).unwrap()[0].values[3..5], [10.01, 300.0]);
    }
}

#[test]
fn units_are_found_from_the_prices_or_the_header() {
    for (header, volume, amount) in [
        ("volume,amount", "1234500", "12345000"),
        ("volume,amount", "12345", "12345000"),
        ("volume,amount", "12345", "12345"),
        ("volume,amount", "1234500", "1234.5"),
        ("成交量(万股),成交额(万元)", "123.45", "1234.5"),
        ("成交量(手),成交额(百万)", "12345", "12.345"),
    ] {
        let text = format!("date,high,low,close,{header}\n2025-01-02,10.1,9.9,10,{volume},{amount}\n");
        let bars = daily_bars(&imported(&[("600000.csv", &text)]).0.out(), symbol("SH600000")).unwrap();
        assert_eq!(bars[0].values[4..], [1_234_500.0, 12_345_000.0], "{text}");
    }
}

#[test]
fn the_instrument_is_found_wherever_a_file_names_it() {
    let plain = "date,close\n2025-01-02,10\n";
    for (name, text, expected) in [
        ("日线 SZ_000001 (1).csv", plain, "SZ000001"),
        ("20250102_000300.XSHG.csv", plain, "SH000300"),
        ("688981.csv", plain, "SH688981"),
        ("a.csv", "股票代码,date,close\n2517,2025-01-02,10\n", "SZ002517"),
        ("a.csv", "symbol,exchange,date,close\n1,SSE,2025-01-02,10\n", "SH000001"),
        ("a.csv", ",,close\n920002.BJ,2025-01-02,10\n", "BJ920002"),
        ("a.xls", "  浦发银行 (600000)\n\n时间\t收盘\n2025/01/02\t10\n", "SH600000"),
        ("a.txt", "000001 上证指数 日线 不复权\n日期\t收盘\n2025/01/02,10\n", "SH000001"),
        ("a.txt", "000001 平安银行 日线 不复权\n日期\t收盘\n2025/01/02,10\n", "SZ000001"),
    ] {
        let bars = daily_bars(&imported(&[(name, text)]).0.out(), symbol(expected)).unwrap();
        assert_eq!((bars[0].day, bars[0].values[3]), (day("2025-01-02"), 10.0), "{name} {text}");
    }
}

#[test]
fn other_columns_become_fields_also_from_a_file_of_their_own() {
    let factors = "trade_date,ts_code,name,close,MF Net Amt,../x\n20250103,600000.SH,浦发,99,-1.5,1\n\
                   20250107,600000.SH,浦发,99,7,1\n20250108,600000.SH,浦发,99,,1\n";
    let (folder, report) = imported(&[("factors.csv", factors), ("bars.csv", BARS)]);
    folder.has("mf_net_amt", &[GAP, -1.5, GAP, GAP, GAP]);
    folder.has("x", &[GAP, 1.0, GAP, GAP, 1.0]);
    folder.has("close", &[10.1, 10.0, 10.5, GAP, 10.6]);
    let warnings = report.warnings.join("\n");
    assert!(warnings.contains("column name does not hold numbers") && warnings.contains("line 3: no bar has"));
}

#[test]
fn what_has_no_right_reading_is_refused_with_its_place_and_nothing_is_written() {
    let second = |from, to| rows(&[2]).replace(from, to);
    for (text, expected) in [
        (
            second(",10,10.1,2000", ",9.9,10.1,2000"),
            &["b.csv, line 2: close of SH600000", "9.9, but 10 in", "a.csv, line 3"][..],
        ),
        (second(",10,10.1,2000", ",,10.1,2000"), &["line 2: column close", "missing on a day with trading"]),
        (second(",9.9,", ",-9.9,"), &["line 2: column low: -9.9 is not above 0"]),
        (second(",9.9,", ",inf,"), &["line 2: column low: inf is too large"]),
        (second("2025-01-03", "01/03/2025"), &["line 2", "--date-order"]),
        (second("volume,amount", "volume(手),amount(元)"), &["--volume-unit shares --amount-unit 1"]),
        (second("20000", "7"), &["pass --volume-unit and --amount-unit"]),
        (second(",close", ",shut"), &["no close column"]),
        ("date,close\n2025-01-02,10\n".to_owned(), &["b.csv", "--instrument"]),
        ("code,date,pe\nSH600000,20250102,5\nSH600000,20250103,#DIV/0!\n".to_owned(), &["line 3: column pe"]),
        ("code,date,factor\nSH600000,20250102,5\n".to_owned(), &["rename the column adj_factor"]),
        ("600000 浦发银行 周线 不复权\n日期\t收盘\n2025/01/03,10\n".to_owned(), &["export daily bars"]),
    ] {
        let folder = Folder::new();
        let message =
            folder.import(&[("a.csv", BARS), ("b.csv", &text)], Options::default()).err().unwrap().to_string();
        assert!(expected.iter().all(|part| message.contains(part)), "{message}");
        assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 2);
    }
}

#[test]
fn updates_give_what_one_import_gives_and_keep_the_users_lists() {
    let (folder, _) = imported(&[("old.csv", &rows(&[1, 2]))]);
    let list = folder.out().join("instruments/mine.txt");
    fs::write(&list, "SH600000\t2025-01-02\t2025-12-31\n").unwrap();
    assert!(folder.import(&[("new.csv", BARS)], Options::default()).err().unwrap().cause.contains("--update"));
    folder.update(&rows(&[2, 3, 4])).unwrap();
    // As after a crash between the two renames.
    fs::rename(folder.out(), folder.0.path().join(".out.qlive-previous")).unwrap();
    let whole = imported(&[("all.csv", BARS)]).1.manifest;
    assert_eq!(folder.update(&rows(&[5])).unwrap().manifest, whole);
    assert!(list.exists());

    let revised = folder.update(&rows(&[5]).replace("9.54", "9.55")).unwrap();
    assert!(revised.warnings.iter().any(|warning| warning.contains("(9.54 is now 9.55): close was revised")));
    assert_ne!(revised.manifest.content_id, whole.content_id);

    let first = Import::new(&folder.out(), Options { update: true, ..Options::default() });
    assert!(first.is_ok() && folder.update(BARS).err().unwrap().cause.contains("another import"));
    drop(first);
    let exact = folder.out().join("exact.bin");
    let mut bytes = fs::read(&exact).unwrap();
    bytes[150] ^= 1;
    fs::write(&exact, bytes).unwrap();
    assert!(folder.update(BARS).err().unwrap().place.ends_with("exact.bin"));
    assert_eq!(folder.field("amount").len(), 5);
}

/// Every file that Qlib reads, and the reports.
fn qlib_files(folder: &Folder) -> Vec<(PathBuf, Vec<u8>)> {
    let entries = walkdir::WalkDir::new(folder.out()).sort_by_file_name().into_iter().map(Result::unwrap);
    let files =
        entries.filter(|entry| entry.file_type().is_file() && !entry.path().to_string_lossy().contains("exact"));
    files
        .map(|file| (file.path().strip_prefix(folder.out()).unwrap().to_owned(), fs::read(file.path()).unwrap()))
        .collect()
}

#[test]
fn days_are_added_in_place_and_give_the_bytes_of_one_import() {
    // The second stock is listed on the 6th, and jumps on the 8th.
    let listed = "SZ000002,2025-01-06,5,5,5,5,5,100,500\nSZ000002,2025-01-07,5,5,5,5,5,100,500\n";
    let jumped = "SZ000002,2025-01-08,6,4,7,5,5,100,500\n";
    let (folder, _) = imported(&[("old.csv", &rows(&[1, 2]))]);
    let exact = fs::read(folder.out().join("exact.bin")).unwrap();
    folder.update(&(rows(&[2, 3, 4]) + listed)).unwrap();
    let last = folder.update(&(rows(&[5]) + jumped)).unwrap();
    assert_eq!(fs::read(folder.out().join("exact.bin")).unwrap(), exact);

    let (whole, report) = imported(&[("all.csv", &format!("{BARS}{listed}{jumped}"))]);
    assert_eq!((qlib_files(&folder), &last.findings), (qlib_files(&whole), &report.findings));
    assert_eq!(daily_bars(&folder.out(), symbol("SH600000")), daily_bars(&whole.out(), symbol("SH600000")));
    // A rewrite loses none of the added days.
    folder.update(&rows(&[1, 2])).unwrap();
    assert_ne!(fs::read(folder.out().join("exact.bin")).unwrap(), exact);
    assert_eq!(qlib_files(&folder), qlib_files(&whole));
}

#[test]
fn an_addition_that_was_cut_off_is_unseen_and_can_be_repeated() {
    let (folder, _) = imported(&[("old.csv", &rows(&[1, 2, 3, 4]))]);
    let kept = ["calendars/day.txt", "qlive-data.json"].map(|name| (name, fs::read(folder.out().join(name)).unwrap()));
    folder.update(&rows(&[5])).unwrap();
    kept.iter().for_each(|(name, bytes)| fs::write(folder.out().join(name), bytes).unwrap());
    fs::remove_file(folder.out().join("last-bars.bin")).unwrap();
    folder.has("amount", &[10050.0, 20000.0, 27900.0, f64::NAN]);
    assert_eq!(daily_bars(&folder.out(), symbol("SH600000")).unwrap().len(), 3);

    folder.update(&rows(&[5])).unwrap();
    assert_eq!(qlib_files(&folder), qlib_files(&imported(&[("all.csv", BARS)]).0));
}

#[test]
fn forward_adjusted_exports_are_never_spliced_across_a_dividend() {
    let export = |rows: &str| format!("600000 浦发银行 日线 前复权\n日期\t收盘\n{rows}");
    let (folder, _) = imported(&[("old.txt", &export("2025/01/02,10.1\n2025/01/03,10\n"))]);
    for rows in ["2025/01/03,9\n2025/01/06,9.45\n", "2025/01/06,9.45\n"] {
        assert!(folder.update(&export(rows)).err().unwrap().cause.contains("export the whole history"));
    }
    let unadjusted = export("2025/01/06,9.45\n").replace("前复权", "不复权");
    assert!(folder.update(&unadjusted).err().unwrap().cause.contains("those in the folder are forward-adjusted"));
    assert!(folder.update(&rows(&[3])).err().unwrap().cause.contains("not said to be adjusted"));
    folder.update(&export("2025/01/02,9.1\n2025/01/03,9\n2025/01/06,9.45\n")).unwrap();
    folder.has("close", &[9.1, 9.0, 9.45]);
}

#[test]
fn tushares_reference_prices_give_the_adjustment_of_an_independent_source() {
    let ours = Folder::new();
    let theirs = Provider::open(&fixture!("cn-daily")).unwrap();
    ours.import_paths(&[fixture!("vendor-files/tushare_600000.SH.csv")], Options::default()).unwrap();
    let theirs = theirs.load(&Universe::Instruments(vec![symbol("SH600000")]), &["factor", "change"], 0).unwrap();
    let factors = ours.field("factor");
    let changes = ours.field("change");
    assert!(factors.len() == 555 && factors[554] > 1.1);
    for (number, (factor, change)) in factors.into_iter().zip(changes).enumerate() {
        let row = theirs.row(number);
        assert!((factor * theirs.row(0).value("factor", 0) / row.value("factor", 0) - 1.0).abs() < 1e-5, "{number}");
        assert!((change - row.value("change", 0)).abs() < 1e-6, "{number}");
    }
}

#[test]
fn rd_agents_bars_arrive_as_the_nearest_float32() {
    let folder = Folder::new();
    let path = fixture!("rd-agent/workspace/derived_bars.csv");
    assert_eq!(folder.import_paths(std::slice::from_ref(&path), Options::default()).unwrap().manifest.bars, 2700);
    let fields = ["open", "high", "low", "close", "volume", "factor"];
    let provider = Provider::open(&folder.out()).unwrap();
    let history = provider.load(&Universe::Market("all".into()), &fields, 0).unwrap();
    for line in fs::read_to_string(path).unwrap().lines().skip(1) {
        let cells: Vec<&str> = line.split(',').chain(["1"]).collect();
        let row = history.row(provider.row_from(day(cells[0])));
        let index = history.index_of(symbol(cells[1])).unwrap();
        let expected: Vec<f32> = cells[2..].iter().map(|cell| cell.parse().unwrap()).collect();
        assert_eq!(fields.map(|field| row.value(field, index))[..], expected, "{line}");
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn the_content_id_ignores_how_rows_are_ordered_split_and_repeated(
        order in Just(vec![1, 2, 3, 4, 5]).prop_shuffle(), cut in 1..5_usize, overlap in 0..2_usize,
    ) {
        let files = [("b.csv", &rows(&order[..cut + overlap])[..]), ("a.tsv", &rows(&order[cut..]).replace(',', "\t"))];
        prop_assert_eq!(imported(&files).1.manifest, imported(&[("all.csv", BARS)]).1.manifest);
    }

    #[test]
    fn lots_become_exact_shares(shares in 0..10_000_000_000_000_u64) {
        let lots: f64 = format!("{}.{:02}", shares / 100, shares % 100).parse().unwrap();
        prop_assert_eq!(shift_point(lots, 2), shares as f64);
    }

    #[test]
    fn a_damaged_file_gives_a_readable_folder_or_none(is_text: bool, edits: [(prop::sample::Index, u8); 2]) {
        let record = |date: u32| [date, 1000, 1020, 990, 1010, 10_050_f32.to_bits(), 1000, 0].map(u32::to_le_bytes);
        let mut bytes = if is_text { BARS.into() } else { [record(20_250_102), record(20_250_103)].concat().concat() };
        edits.iter().for_each(|(index, byte)| *index.get_mut(&mut bytes) = if is_text { b"0123456789.,-e\n\""[usize::from(byte % 16)] } else { *byte });
        let folder = Folder::new();
        let path = folder.0.path().join("sh600000");
        fs::write(&path, bytes).unwrap();
        match folder.import_paths(&[path], Options::default()) {
            Ok(_) => prop_assert!(folder.field("close").iter().all(|close| close.is_nan() || close.is_normal())),
            Err(_) => prop_assert!(!folder.out().exists()),
        }
    }
}
