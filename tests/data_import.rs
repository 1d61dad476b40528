//! Users' files and tables in, and bars out.

use std::fs;

use qlive_testkit::{Postgres, fixture};

use crate::support::*;

const HEADER: &str = "date,open,high,low,close,volume,amount";

/// The file, its instrument, whether it names that itself, its days with trading, and the first of them.
const VENDOR_FILES: [(&str, &str, bool, usize, &str); 6] = [
    ("tushare_600000.SH.csv", "SH600000", true, 555, "2021-01-04,9.64,9.73,9.55,9.69,62906939,606364959"),
    (
        "baostock_sz.000002.csv",
        "SZ000002",
        true,
        260,
        "2015-06-01,11.52040758,11.96904654,11.41625925,11.92097808,310039968,4532477696",
    ),
    ("akshare_utf8.csv", "SZ002517", false, 300, "2022-01-05,6.16,6.24,5.93,6.16,85797200,522007568"),
    ("akshare_gbk.csv", "SZ002517", false, 300, "2021-01-21,6.88,6.98,6.8,6.84,38814400,267270552"),
    ("SH#600000.txt", "SH600000", true, 400, "2014-09-22,7.78,7.78,7.58,7.58,155546883,1505934080"),
    ("sz000001.day", "SZ000001", false, 400, "2019-09-17,14.36,14.45,14.18,14.24,88265575,1261416576"),
];

fn content_id(report: &str) -> &str {
    report.lines().find_map(|line| line.strip_prefix("Content id: ")).unwrap()
}

/// As Excel saves CSV: a byte order mark, rows of one width, short dates, and no trailing zeros.
fn saved_by_excel(bytes: &[u8]) -> String {
    let text = str::from_utf8(bytes).map_or_else(|_| encoding_rs::GBK.decode(bytes).0, Into::into);
    let cell = |cell: &str| match (cell.parse::<f64>(), &cell.split(['-', '/']).collect::<Vec<_>>()[..]) {
        (Ok(number), _) => number.to_string(),
        (_, [year, month, day]) => format!("{}/{}/{year}", month.trim_start_matches('0'), day.trim_start_matches('0')),
        _ => cell.to_owned(),
    };
    let width = text.lines().map(|line| line.split(',').count()).max().unwrap();
    let row = |line: &str| line.split(',').chain([""; 20]).take(width).map(cell).collect::<Vec<_>>().join(",") + "\r\n";
    "\u{feff}".to_owned() + &text.lines().map(row).collect::<String>()
}

#[test]
fn vendors_files_import_as_they_are_renamed_and_saved_again() {
    for (name, instrument, names_itself, days, first) in VENDOR_FILES {
        let (folder, path) = (Folder::new(), fixture!(format!("vendor-files/{name}")));
        let flag = format!("--instrument {instrument}");
        let needed = if name.starts_with("akshare") { &flag } else { "" };
        let report = folder.run_with(&format!("data import {{}} {needed} --out data"), &[&path]);
        let shown = folder.run(&format!("data show data {instrument}"));
        let lines: Vec<&str> = shown.lines().collect();
        assert_eq!((lines[0], lines[1], lines.len() - 1), (HEADER, first, days), "{name}");
        assert!(lines[1..].is_sorted());

        let bytes = fs::read(&path).unwrap();
        let again = if name.ends_with(".day") { bytes.clone() } else { saved_by_excel(&bytes).into_bytes() };
        for (copy, bytes) in [("renamed", bytes), ("saved", again)] {
            fs::write(folder.join(format!("{copy}.dat")), bytes).unwrap();
            let line = format!("data import {copy}.dat --out {copy}");
            if !names_itself {
                folder.fails(&line, 2, &[copy, "--instrument"]);
            }
            let other = folder.run(&format!("{line} {}", if names_itself { "" } else { &flag }));
            assert_eq!(content_id(&other), content_id(&report), "{name} {copy}");
        }
    }
}

#[test]
fn a_qlib_folder_is_checked_and_shown_at_the_exchanges_prices() {
    let (folder, source) = (Folder::new(), fixture!("cn-daily"));
    let report = folder.run_with("data import {} --out data", &[&source]);
    assert!(report.contains("2 jumps:\n  SZ302132 2025-02-18: the adjusted close moves +462.5%"), "{report}");
    assert!(report.contains("SH601059 2025-11-20 to 2025-12-17: no bar on 20 trading days"), "{report}");
    let findings = read_csv(&folder.join("data/findings.csv"));
    let lengths = findings.iter().filter(|row| row["kind"] == "gap").map(|row| row["detail"].split(' ').nth(3));
    assert_eq!(lengths.map(|days| days.unwrap().parse::<u32>().unwrap()).sum::<u32>(), 415);
    for file in ["features/sz302132/close.day.bin", "features/sz302132/change.day.bin", "instruments/csi300.txt"] {
        assert!(fs::read(source.join(file)).unwrap() == fs::read(folder.join("data").join(file)).unwrap(), "{file}");
    }

    folder.run_with("data import {} --out tushare", &[&fixture!("vendor-files/tushare_600000.SH.csv")]);
    let prices = |shown: String| -> Vec<String> {
        shown.lines().take(556).map(|line| line.rsplitn(3, ',').last().unwrap().to_owned()).collect()
    };
    let shown = folder.run_with("data show {} 600000.SH", &[&source]);
    assert_eq!(shown, folder.run("data show data sh.600000"));
    assert_eq!(prices(shown), prices(folder.run("data show tushare SH600000")));
    folder.fails("data show tushare SH600001", 2, &["has no bars of SH600001"]);
}

#[test]
fn a_folder_of_files_becomes_data_that_expressions_read() {
    let folder = Folder::new();
    fs::create_dir_all(folder.join("files/flow")).unwrap();
    for (name, text) in [
        ("files/600000.SH.CSV", "Date,Close,Volume\n02/01/2025,10,3\n03/01/2025,11,4\n"),
        ("files/flow/all.csv", "ts_code,trade_date,mf_net_amt\n600000.SH,20250103,-2200\n"),
        ("files/notes.docx", "not a table"),
        ("x.json", r#"{"x": "$mf_net_amt / $volume / $close"}"#),
    ] {
        fs::write(folder.join(name), text).unwrap();
    }
    let line = "data import files --out data --date-order dmy --volume-unit lots";
    folder.fails(&format!("{line} --instrument SZ000001"), 2, &["no source holds SZ000001"]);
    folder.run(line);
    folder.run("factors --expressions x.json --data data --start 2025-01-03 --end 2025-01-03 --out x.csv");
    assert_eq!(project_csv(&folder.join("x.csv"), "date instrument x"), [["2025-01-03", "SH600000", "-0.5"]]);
}

const TABLES: &str = r#"
    CREATE SCHEMA cn;
    CREATE TABLE cn.bars (time timestamptz, symbol text, open numeric(9,2), high real, low float8, close numeric,
                          volume bigint, amount numeric, suspended boolean);
    INSERT INTO cn.bars VALUES ('2025-01-03 00:00+08', '600000.SH', 10.1, 10.3, 9.9, 10.2, 2000, 20123.45, false),
                               ('2025-01-02 15:00+08', '600000.SH', 10, 10.2, 9.9, 10.1, 1000, NULL, false),
                               ('2025-01-06 00:00+08', '600000.SH', 10.2, 10.2, 10.2, 10.2, NULL, NULL, true);
    CREATE TABLE "Flow"";x" (trade_date date, ts_code varchar(9), mf_net_amt float8, remark text);
    INSERT INTO "Flow"";x" VALUES ('2025-01-03', '600000.SH', 0.1::float8 + 0.2, E'a,"b"\nc');
    CREATE SEQUENCE counter;
    CREATE VIEW writes AS SELECT *, nextval('counter') FROM cn.bars;
"#;
const SAME_AS_CSV: &str = "instrument,date,open,high,low,close,volume,amount,mf_net_amt
SH600000,2025-01-02,10,10.2,9.9,10.1,1000,,
SH600000,2025-01-03,10.1,10.3,9.9,10.2,2000,20123.45,0.30000000000000004
SH600000,2025-01-06,,,,,,,
";

#[test]
fn database_tables_import_as_the_same_rows_in_a_file_do() {
    let Some(server) = Postgres::start() else { return };
    let (folder, address) = (Folder::new(), server.address(Postgres::PASSWORD));
    server.execute(TABLES);
    let report = folder.run(&format!("data import {address} --table CN.bars --table Flow\";x --out data"));
    fs::write(folder.join("same.csv"), SAME_AS_CSV).unwrap();
    assert_eq!(content_id(&report), content_id(&folder.run("data import same.csv --out same")));

    let refuses = |source: String, code, expected: &str| {
        let (found, out, err) = folder.attempt(&format!("data import {source} --out none"), &[]);
        assert!(found == code && err.contains(expected) && !(out + &err).contains("s3cret"), "{source}: {err}");
        assert!(!folder.join("none").exists());
    };
    refuses(format!("{address}?pwd=s3cret --table bars"), 2, "table bars: the database has no such table");
    refuses(format!("{address} --table writes"), 2, "read-only transaction");
    refuses(address.clone(), 2, "--table NAME");
    refuses(format!("{} --table cn.bars", server.address("s3cret-other")), 2, "password authentication failed");
    refuses(format!("{} --table cn.bars", server.address("s3cret word").replace(' ', "#")), 2, "PGPASSWORD");
    drop(server);
    refuses(format!("{address} --table cn.bars"), 3, "PostgreSQL at 127.0.0.1");
}

#[test]
fn a_bare_code_names_its_stock_on_the_command_line() {
    let folder = Folder::new();
    fs::write(folder.join("bars.csv"), "date,close\n2025-01-02,10.5\n").unwrap();
    for (code, symbol) in [("002517", "SZ002517"), ("688981", "SH688981")] {
        folder.run(&format!("data import bars.csv --instrument {code} --out {code}"));
        let shown = folder.run(&format!("data show {code} {code}"));
        assert!(shown.contains("10.5") && shown == folder.run(&format!("data show {code} {symbol}")));
    }
    folder.fails("data import bars.csv --instrument 777777 --out other", 2, &["write exchange and code"]);
}

#[test]
fn a_workbook_is_imported_and_a_stray_quote_is_refused() {
    let folder = Folder::new();
    folder.run_with("data import {} --out data", &[&fixture!("cases/tushare.xlsx")]);
    let shown = folder.run("data show data SH600000");
    assert_eq!(shown.lines().count(), 1 + 24);
    assert_eq!(shown.lines().last(), Some("2023-04-18,7.38,7.59,7.37,7.54,77412335,582499848"));

    let (code, _, said) = folder.attempt("data import {} --out cut", &[&fixture!("cases/stray-quote-last-column.csv")]);
    assert!(code == 2 && said.contains("line 6: a quote") && !folder.join("cut").exists(), "{said}");
    let trades = |path: &std::path::Path| qlive_market::user_files::read_trade_file(path, None);
    assert_eq!(trades(&fixture!("cases/trades.xlsx")).unwrap().trades.len(), 5);
    assert!(trades(&fixture!("cases/trades-stray-quote.csv")).unwrap_err().place.ends_with("line 3"));
}

#[test]
fn real_minute_bars_become_the_folder_that_qlib_was_run_on() {
    let (folder, minutes, daily) = (Folder::new(), fixture!("cn-minute"), fixture!("cn-daily"));
    let line = "data import {} --freq 15min --daily {} --out data";
    let (code, out, err) = folder.attempt(line, &[&minutes.join("15min"), &daily]);
    assert!(code == 0 && out.contains("Read 15min bars, stamped with their end."), "{out}{err}");
    assert!(err.contains("SH600000 on 2026-01-12 and 2079 more: the day was left out"), "{err}");

    let mut names = vec!["calendars/15min.txt".to_owned(), "instruments/all.txt".to_owned()];
    for instrument in fs::read_dir(minutes.join("qlib/features")).unwrap().map(Result::unwrap) {
        for file in fs::read_dir(instrument.path()).unwrap().map(Result::unwrap) {
            names.push(format!("features/{}/{}", instrument.file_name().display(), file.file_name().display()));
        }
    }
    assert_eq!(names.len(), 2 + 40 * 8);
    for name in names {
        let [ours, theirs] =
            [folder.join("data"), minutes.join("qlib")].map(|root| fs::read(root.join(&name)).unwrap());
        assert!(ours == theirs, "{name}");
    }
    let shown = folder.run("data show data");
    assert!(shown.contains("stamped with their start: 40 instruments on 248 days, from 2025-01-02 to 2026-01-09"));
    assert!(shown.contains("Prices are multiplied by $factor"), "{shown}");
    let bars = folder.run("data show data SH600000");
    assert_eq!(bars.lines().nth(1), Some("2025-01-02 09:30:00,10.3,10.42,10.28,10.32,9534700,98669032"));
}

#[test]
fn minute_bars_with_no_daily_data_are_said_to_be_unadjusted() {
    let (folder, source) = (Folder::new(), fixture!("cn-intraday/sh688001.lc1"));
    assert!(
        folder
            .run_with("data import {} --freq 1min --prices unadjusted --out data", &[&source])
            .contains("The prices are unadjusted")
    );
    folder.fails("data import data --freq 5min --out other", 2, &["each dividend would look like a loss", "--daily"]);
    folder.fails("data import data --freq 5min --prices forward-adjusted --out other", 2, &["must be unadjusted"]);
    assert!(folder.run("data show data").contains("The prices are unadjusted"));
    let bars = folder.run("data show data 688001 --freq 1min");
    assert_eq!(bars.lines().nth(1), Some("2021-04-23 09:30:00,36.71,37.02,36.71,36.8,7000,256647"));
    folder.fails("data show data 688001 --freq 5min", 2, &["has no 5min bars"]);
    folder.fails("data import data --freq 7min --out other", 2, &["minutes that divide 120"]);
    folder.fails("data import data --daily data --out other", 2, &["--freq"]);
}

#[test]
fn a_gateways_minute_bars_add_up_to_its_daily_ones_and_later_days_are_added() {
    let (folder, address) = (Folder::new(), free_address());
    folder.run("init --simulated --account simulated");
    let line = format!("gateway simulate --start 2026-01-05 --end 2026-12-31 --cash 1 --pause 1 --listen {address}");
    let gateway = folder.spawn(&line, &[]);
    gateway.word_after(" on ");
    let daemon = folder.start_daemon(&format!("ws://{address}"));
    eventually("a week", || (folder.daemon_status()["days_closed"].as_u64() > Some(6)).then_some(()));
    drop(daemon);

    folder.fails("gateway fetch --freq 30min --instruments SZ004902 --out data", 2, &["needs its first day"]);
    folder.run("gateway fetch --freq 30min --start 2026-01-06 --end 2026-01-07 --instruments SZ004902 --out data");
    folder.run("gateway fetch --freq 30min --end 2026-01-09 --out data");
    folder.run("gateway history --freq 30min --start 2026-01-05 --end 2026-01-09 --out data");
    let rows = |flags: &str| -> Vec<(String, Vec<f64>)> {
        let row =
            |line: &str| (line[..10].to_owned(), line.split(',').skip(1).map(|cell| cell.parse().unwrap()).collect());
        folder.run(&format!("data show data SZ004902 {flags}")).lines().skip(1).map(row).collect()
    };
    let (days, minutes) = (rows(""), rows("--freq 30min"));
    let added_up = minutes.chunk_by(|one, next| one.0 == next.0).map(|bars| {
        let column = |number: usize| bars.iter().map(move |(_, values)| values[number]);
        let (high, low) = (column(1).fold(0.0, f64::max), column(2).fold(f64::MAX, f64::min));
        (bars[0].0.clone(), vec![bars[0].1[0], high, low, bars[bars.len() - 1].1[3], column(4).sum()])
    });
    let without_amounts: Vec<_> = days.into_iter().map(|(day, values)| (day, values[..5].to_vec())).collect();
    assert_eq!((without_amounts.len(), added_up.collect::<Vec<_>>()), (5, without_amounts));
}

#[test]
fn a_flag_says_what_the_stamps_mean_where_the_file_does_not() {
    let folder = Folder::new();
    fs::write(
        folder.join("bars.csv"),
        "time,open,high,low,close,volume\n2025-01-02 10:00,1,1,1,1,5\n2025-01-02 10:05,2,2,2,2,5",
    )
    .unwrap();
    for (flag, first) in [("", "09:55"), ("--stamps start", "10:00")] {
        let out = &first[..2];
        folder.run(&format!(
            "data import bars.csv --instrument 600000 --freq 5min --prices unadjusted {flag} --out {out}"
        ));
        assert!(
            folder.run(&format!("data show {out} 600000")).contains(&format!("\n2025-01-02 {first}:00,1,1,1,1,5,\n"))
        );
    }
}
