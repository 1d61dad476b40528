//! Imports of a small market, whose one stock splits in two on its third day and is suspended on its fourth.

use std::{collections::BTreeMap, fs, path::PathBuf};

use qlive_contracts::BarLength;
use qlive_testkit::{day, symbol};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{MinuteImport, stored_minute_bars};
use crate::user_files::{Import, Options, minutes::QlibMinutes};

const NAN: f32 = f32::NAN;
/// Each day with its open and its reference price. The price then rises by 0.01 in each half hour.
const DAYS: [(&str, f64, f64); 4] = [
    ("2025-01-06", 20.11, 20.0),
    ("2025-01-07", 20.33, 20.18),
    ("2025-01-08", 10.21, 10.2),
    ("2025-01-10", 10.37, 10.28),
];
const ENDS: [&str; 8] = ["10:00", "10:30", "11:00", "11:30", "13:30", "14:00", "14:30", "15:00"];
const HEADER: &str = "time,open,high,low,close,volume,amount\n";

struct Scratch(TempDir);

fn minute_rows(days: &[usize]) -> Vec<String> {
    let mut rows = Vec::new();
    for (date, open, _) in days.iter().map(|&number| DAYS[number]) {
        for (bar, end) in (0..).zip(ENDS) {
            let price = format!("{:.2}", open + f64::from(bar) / 100.0);
            let amount = price.parse::<f64>().unwrap() * 1300.0;
            rows.push(format!("{date} {end},{price},{price},{price},{price},1300,{amount:.0}\n"));
        }
    }
    rows
}

impl Scratch {
    fn new() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        scratch.import_daily("daily", &[0, 1, 2, 3]);
        scratch
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn import_daily(&self, out: &str, days: &[usize]) {
        let mut text = "date,code,open,high,low,close,pre_close,volume,amount\n".to_owned();
        for (date, open, reference) in days.iter().map(|&number| DAYS[number]) {
            let (close, amount) = (open + 0.07, (open + 0.035) * 10_400.0);
            text += &format!("{date},SH600000,{open},{close:.2},{open},{close:.2},{reference},10400,{amount:.0}\n");
        }
        text += "2025-01-09,SZ000001,9,9,9,9,9,100,900\n";
        fs::write(self.path("daily.csv"), text).unwrap();
        let mut import = Import::new(&self.path(out), Options { update: true, ..Options::default() }).unwrap();
        import.add_paths(&[self.path("daily.csv")]).unwrap();
        import.finish().unwrap();
    }

    /// Each text is a file. Returns the warnings or the error.
    fn import_texts(
        &self,
        texts: &[String],
        out: &str,
        frequency: &str,
        daily: Option<&str>,
    ) -> Result<String, String> {
        let paths: Vec<PathBuf> = (0..texts.len()).map(|number| self.path(&format!("SH600000_{number}.csv"))).collect();
        paths.iter().zip(texts).for_each(|(path, text)| fs::write(path, text).unwrap());
        let daily = daily.map(|name| self.path(name));
        let options = Options { update: true, prices: "unadjusted".parse().ok(), ..Options::default() };
        let import = || {
            let mut import = MinuteImport::new(&self.path(out), frequency.parse().unwrap(), daily.as_deref(), options)?;
            import.add_paths(&paths, None)?;
            import.finish()
        };
        import().map(|report| report.warnings.join("\n")).map_err(|error| error.to_string())
    }

    fn import(&self, days: &[usize], out: &str, daily: Option<&str>) -> Result<String, String> {
        self.import_texts(&[HEADER.to_owned() + &minute_rows(days).concat()], out, "60min", daily)
    }

    fn field(&self, folder: &str, name: &str) -> Vec<f32> {
        let minutes = QlibMinutes::open(&self.path(folder), hours()).unwrap();
        minutes.optional(symbol("SH600000"), name).unwrap().unwrap()
    }

    /// The folder's files whose names have `part`.
    fn files(&self, folder: &str, part: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let root = self.path(folder);
        let paths = WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
        let wanted = paths.filter(|path| path.is_file() && path.file_name().unwrap().to_string_lossy().contains(part));
        wanted.map(|path| (path.strip_prefix(&root).unwrap().to_owned(), fs::read(&path).unwrap())).collect()
    }
}

fn hours() -> BarLength {
    "60min".parse().unwrap()
}

#[track_caller]
fn assert_same(found: &[f32], expected: &[f32]) {
    assert_eq!(format!("{found:?}"), format!("{expected:?}"));
}

#[test]
fn bars_are_joined_adjusted_and_put_on_the_daily_calendar() {
    let scratch = Scratch::new();
    assert_eq!(scratch.import(&[0, 1, 2, 3], "out", Some("daily")), Ok(String::new()));
    let calendar = fs::read_to_string(scratch.path("out/calendars/60min.txt")).unwrap();
    assert!(calendar.contains("09 09:30:00\n2025-01-09 10:30:00\n2025-01-09 13:00:00\n2025-01-09 14:00:00\n"));
    let first_of_day = |name: &str| Vec::from_iter(scratch.field("out", name).into_iter().step_by(4));
    assert_same(&first_of_day("factor"), &[1.0, 1.0, 2.0, NAN, 2.0]);
    assert_same(&first_of_day("open"), &[20.11, 20.33, 20.42, NAN, 20.74]);
    assert_same(&first_of_day("close"), &[20.12, 20.34, 20.44, NAN, 20.76]);
    assert_same(&first_of_day("volume"), &[2600.0, 2600.0, 1300.0, NAN, 1300.0]);
    assert_same(&first_of_day("vwap"), &[20.115, 20.335, 20.43, NAN, 20.75]);
    let change = |close: f64, before: f64| (close / before - 1.0) as f32;
    assert_same(&first_of_day("change"), &[NAN, change(20.34, 20.18), change(20.44, 20.4), NAN, change(20.76, 20.56)]);
}

#[test]
fn days_added_in_any_order_give_the_same_bytes_as_one_import() {
    let scratch = Scratch::new();
    scratch.import(&[0, 1, 2, 3], "whole", Some("daily")).unwrap();
    let orders: [&[&[usize]]; 3] = [&[&[0], &[1], &[2], &[3]], &[&[2, 3], &[0, 1, 2]], &[&[0], &[3], &[1, 2]]];
    for (number, order) in orders.into_iter().enumerate() {
        let out = format!("out{number}");
        order.iter().for_each(|days| _ = scratch.import(days, &out, Some("daily")).unwrap());
        assert_eq!(scratch.files(&out, ""), scratch.files("whole", ""), "{order:?}");
    }
    scratch.import(&[0, 1, 2], "late", None).unwrap();
    scratch.import(&[3], "late", Some("daily")).unwrap();
    assert_eq!(scratch.files("late", ""), scratch.files("whole", ""));
}

#[test]
fn a_day_that_the_minutes_lack_is_reported_and_does_not_spoil_the_next_change() {
    let scratch = Scratch::new();
    let warnings = scratch.import(&[0, 2], "out", Some("daily")).unwrap();
    assert!(warnings.contains("SH600000 on 2025-01-07: it traded, but has no minute bars"), "{warnings}");
    assert_eq!(scratch.field("out", "change")[8], (20.44 / f64::from(20.4_f32) - 1.0) as f32);
}

#[test]
fn daily_and_minute_files_share_a_folder_and_each_update_keeps_the_other() {
    let scratch = Scratch::new();
    scratch.import_daily("both", &[2, 3]);
    let daily_files = scratch.files("both", "");
    scratch.import(&[2], "both", None).unwrap();
    let with_minutes = scratch.files("both", "");
    assert!(daily_files.iter().all(|(name, bytes)| with_minutes[name] == *bytes));
    let list = fs::read_to_string(scratch.path("both/instruments/all_minutes.txt")).unwrap();
    assert_eq!(list, "SH600000\t2025-01-08 09:30:00\t2025-01-08 14:00:00\n");

    // A day that is given again makes the daily import write the folder anew.
    let minute_files = scratch.files("both", "min");
    scratch.import_daily("both", &[2]);
    assert_eq!(scratch.files("both", "min"), minute_files);
    // Earlier days double the daily factor, and the minute bars follow.
    scratch.import_daily("both", &[0, 1]);
    scratch.import(&[2], "apart", Some("daily")).unwrap();
    assert_eq!(scratch.field("both", "factor"), [2.0; 4]);
    assert_eq!(scratch.files("both", "min.bin"), scratch.files("apart", "min.bin"));
    scratch.import(&[3], "both", None).unwrap();
    scratch.import(&[2, 3], "apart", Some("daily")).unwrap();
    assert_eq!(scratch.files("both", "min.bin"), scratch.files("apart", "min.bin"));
}

#[test]
fn what_would_spoil_the_folder_is_refused_and_changes_nothing() {
    let scratch = Scratch::new();
    scratch.import_daily("short", &[2, 3]);
    scratch.import(&[1], "out", Some("daily")).unwrap();
    fs::write(scratch.path("out/features/sh600000/own.60min.bin"), [0; 8]).unwrap();
    let before = scratch.files("out", "");
    let text = HEADER.to_owned() + &minute_rows(&[2]).concat();
    let import = |texts: &[String], frequency: &str| scratch.import_texts(texts, "out", frequency, Some("daily"));
    for (outcome, cause) in [
        (scratch.import(&[2], "out", None), "pass --daily"),
        (scratch.import(&[2], "out", Some("short")), "it has no factor of SH600000 on 2025-01-07"),
        (scratch.import(&[0], "out", Some("daily")), "no import wrote its $own"),
        (import(&[text.replace("01-08", "01-07")], "60min"), "outside its daily bar's range"),
        (import(&[text.replace("01-08", "01-13")], "60min"), "has none of the minute bars' days"),
        (import(&[text.replace("01-08", "01-09")], "60min"), "no bar with a factor"),
        (import(&[text.clone(), text.replace("10.23", "10.24")], "60min"), "on 2025-01-08 differ from those in"),
        (import(&[text], "40min"), "its 30min bars do not add up to 40min bars"),
    ] {
        assert!(outcome.as_ref().is_err_and(|error| error.contains(cause)), "{cause}: {outcome:?}");
        assert_eq!(scratch.files("out", ""), before);
    }
    scratch.import(&[2], "out", Some("daily")).unwrap();
    assert_eq!(scratch.files("out", "own").len(), 1);
    let again = MinuteImport::new(&scratch.path("out"), hours(), None, Options::default());
    assert!(again.is_err_and(|error| error.to_string().contains("pass --update")));
}

#[test]
fn parts_of_a_day_are_joined_and_never_replace_the_whole() {
    let scratch = Scratch::new();
    scratch.import(&[0], "whole", Some("daily")).unwrap();
    let rows = minute_rows(&[0]);
    let [early, late] = [&rows[..3], &rows[3..]].map(|part| HEADER.to_owned() + &part.concat());
    scratch.import_texts(&[late, early.clone()], "parts", "60min", Some("daily")).unwrap();
    let warnings = scratch.import_texts(&[early], "parts", "60min", Some("daily")).unwrap();
    assert!(warnings.contains("so the old ones stay"), "{warnings}");
    assert_eq!(scratch.files("parts", ""), scratch.files("whole", ""));

    let revised = HEADER.to_owned() + &rows.concat().replace("20.12", "20.13");
    let warnings = scratch.import_texts(&[revised], "parts", "60min", Some("daily")).unwrap();
    assert!(warnings.contains("and replace them"), "{warnings}");
    assert_eq!(scratch.field("parts", "close")[0], 20.13);
}

#[test]
fn lots_are_known_by_the_amounts_or_by_the_daily_volume() {
    let scratch = Scratch::new();
    let in_lots = HEADER.to_owned() + &minute_rows(&[0]).concat().replace(",1300,", ",13,");
    let no_amounts = in_lots.replace("amount", "other");
    for (text, out, daily, amount) in [(in_lots, "a", None, 52_299.0), (no_amounts, "b", Some("daily"), 0.0)] {
        scratch.import_texts(&[text], out, "60min", daily).unwrap();
        let first = stored_minute_bars(&scratch.path(out), hours(), symbol("SH600000")).unwrap()[0];
        assert_eq!((first.stamp.day(), first.volume, first.amount), (day("2025-01-06"), 2600.0, amount));
    }
    assert_eq!(scratch.files("b", "vwap").len(), 0);
}

#[test]
fn a_rounded_amount_gives_no_average_outside_the_bar() {
    let scratch = Scratch::new();
    let rows = "2025-01-06 10:30,28,28.2,28,28.1,1000000,28100000\n2025-01-06 11:30,28.1,28.12,28.1,28.12,200,10000\n";
    scratch.import_texts(&[HEADER.to_owned() + rows], "out", "60min", None).unwrap();
    assert_same(&scratch.field("out", "vwap"), &[28.1, 28.12, NAN, NAN]);
}
