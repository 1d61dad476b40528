use std::{fs, path::Path};

use qlive_contracts::{Day, Event, Price, Quote, TimeOfDay};
use qlive_policies::{Library, Sessions, ids};
use qlive_testkit::{day, fixture, symbol};

use super::history::{read_days, read_minutes};
use crate::{MinuteBar, Provider, SimulatedMarket};

fn sessions() -> Sessions {
    Library::built_in().market(ids::MARKET).unwrap().sessions
}

fn one_day(path: &Path, name: &str, date: &str) -> Vec<MinuteBar> {
    read_days(path, day(date)..=day(date), &sessions()).unwrap().remove(&(symbol(name), day(date))).unwrap_or_default()
}

fn of_text(text: &str) -> Result<Vec<(i32, f32, f32)>, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("600000.csv");
    fs::write(&path, text).unwrap();
    let days = read_days(&path, Day::MIN..=Day::MAX, &sessions()).map_err(|error| error.to_string())?;
    Ok(days.into_values().flatten().map(|bar| (bar.from_second / 60, bar.close, bar.volume)).collect())
}

#[test]
fn a_day_reads_the_same_however_its_bars_are_stamped() {
    let hours = |header: &str, stamps: [&str; 4]| {
        let rows = (1..).zip(stamps).map(|(price, stamp)| format!("{stamp},{price},{price},{price},{price},100\n"));
        of_text(&format!("{header},open,high,low,close,volume\n{}", rows.collect::<String>())).unwrap()
    };
    let expected = [(0, 1.0, 100.0), (60, 2.0, 100.0), (120, 3.0, 100.0), (180, 4.0, 100.0)];
    let ends = ["2025-01-02 10:30", "2025-01-02 11:30", "2025-01-02 14:00", "2025-01-02 15:00"];
    assert_eq!(hours("time", ends), expected);
    assert_eq!(hours("date", ends), expected);
    assert_eq!(hours("datetime", ["2025/1/2 9:30", "2025/1/2 10:30", "2025/1/2 13:00", "2025/1/2 14:00"]), expected);
    assert_eq!(hours("日期,时间", ["20250102,1030", "20250102,1130", "20250102,1400", "20250102,1500"]), expected);
    assert_eq!(
        hours("date,time", ["20250102,9:30:00", "20250102,10:30:00", "20250102,13:00:00", "20250102,14:00:00"]),
        expected
    );
    let baostock = ["1030", "1130", "1400", "1500"].map(|time| format!("2025-01-02,20250102{time}00000"));
    assert_eq!(hours("date,time", baostock.each_ref().map(String::as_str)), expected);

    assert_eq!(hours("time", ["45659.4375", "45659.47917", "45659.583333333", "45659.625"]), expected);
    assert_eq!(hours("date,time", ["45659,0.4375", "45659,0.479166667", "45659,0.58333", "45659,0.625"]), expected);
    assert_eq!(hours("time", ["202501021030", "202501021130", "20250102140000", "20250102150000"]), expected);
    let by_clock = ["10:30 AM", "11:30:00 AM", "2:00 PM", "150000000"].map(|time| format!("2025-01-02,{time}"));
    assert_eq!(hours("date,time", by_clock.each_ref().map(String::as_str)), expected);
    // pandas gives its index no name.
    assert_eq!(hours("", ends), expected);
}

#[test]
fn an_auctions_own_row_joins_the_first_bar_and_rows_of_zeros_are_no_bars() {
    let rows = ["09:30,1,1,1,1,50", "09:31,2,2,2,2,100", "09:32,0,0,0,0,0", "13:01,3,3,3,3,70", "15:05,3,3,3,3,9"];
    let text: String = rows.iter().map(|row| format!("2025-01-02 {row}\n")).collect();
    assert_eq!(
        of_text(&format!("time,open,high,low,close,volume\n{text}")).unwrap(),
        [(0, 2.0, 150.0), (120, 3.0, 70.0)]
    );
}

#[test]
fn starts_are_known_even_if_nothing_traded_as_a_session_opened() {
    for (times, minutes) in [(["09:30", "10:30", "14:00"], [0, 60, 180]), (["10:30", "13:00", "14:00"], [60, 120, 180])]
    {
        let rows = times.map(|time| format!("2025-01-02 {time},1,1,1,1,100\n")).concat();
        let bars = of_text(&format!("time,open,high,low,close,volume\n{rows}")).unwrap();
        assert_eq!(bars, minutes.map(|minute| (minute, 1.0, 100.0)));
    }
}

#[test]
fn a_table_that_says_that_it_is_adjusted_is_refused() {
    let of_tdx = "600000 浦发银行 5分钟线 前复权\n日期,时间,开盘,最高,最低,收盘,成交量\n2025/01/02,0935,1,1,1,1,100";
    let of_baostock = "time,open,high,low,close,volume,adjustflag\n2025-01-02 09:35,1,1,1,1,100,2";
    for text in [of_tdx, of_baostock] {
        assert!(of_text(text).unwrap_err().contains("export unadjusted minute bars"));
    }
}

#[test]
fn what_is_no_minute_history_is_refused_with_the_cause() {
    for (rows, cause) in [
        ("2025-01-02,1,1,1,1,1", "line 2: column time: 2025-01-02 needs a time"),
        ("2025-01-02 15:00,1,1,1,1,1\n2025-01-03 15:00,1,1,1,1,1", "one time of day"),
        ("2025-01-02 09:30:03,1,1,1,1,1\n2025-01-02 09:30:06,1,1,1,1,1", "ticks or snapshots"),
        ("2025-01-02 09:31,1,1,1,1,1\n2025-01-02 09:32,1,1,1,1,1\n2025-01-02 09:31,2,2,2,2,1", "two different bars"),
        ("2025-01-02 09:31,,1,1,1,1", "line 2: a bar with trading has no open"),
        ("2025-01-02 09:31,1,2,1,1,", "line 2: a bar with trading has no volume"),
        ("2025-01-02 09:31,1,1,1,1,-5", "line 2: the volume, -5, is below 0"),
    ] {
        let result = of_text(&format!("time,open,high,low,close,volume\n{rows}"));
        assert!(result.as_ref().is_err_and(|error| error.contains(cause)), "{result:?}");
    }
}

#[test]
fn real_sources_give_their_bars_in_trading_time() {
    // One has unadjusted prices and stamps ends. The other has adjusted ones and stamps starts.
    let from_csv = one_day(&fixture!("cn-minute/15min/SH600519.csv"), "SH600519", "2025-07-01");
    let from_qlib = one_day(&fixture!("cn-minute/qlib"), "SH600519", "2025-07-01");
    assert_eq!((from_csv.len(), from_qlib.len()), (16, 16));
    for (one, other) in from_csv.iter().zip(&from_qlib) {
        assert_eq!((one.from_second, one.to_second), (other.from_second, other.to_second));
        assert!((one.close - other.close).abs() < 0.005 && (one.volume / other.volume - 1.0).abs() < 1e-5);
    }
    assert_eq!(one_day(&fixture!("cn-minute/15min/SH601088.csv"), "SH601088", "2025-08-05"), []);

    let starts = |bars: Vec<MinuteBar>| bars.iter().map(|bar| bar.from_second / 60).collect::<Vec<_>>();
    let of_tdx = starts(one_day(&fixture!("cn-intraday/sh688001.lc1"), "SH688001", "2021-06-03"));
    let of_starts = starts(one_day(&fixture!("cn-minute/1min"), "SZ002796", "2026-01-07"));
    for minutes in [of_tdx, of_starts] {
        assert!([0, 119, 120, 239].iter().all(|minute| minutes.contains(minute)), "{minutes:?}");
        assert!(minutes.is_sorted_by(|one, next| one < next) && minutes[minutes.len() - 1] == 239);
    }
}

#[test]
fn simulated_quotes_follow_the_real_bars_and_still_add_up_to_the_daily_one() {
    let (date, name) = (day("2025-04-07"), symbol("SH600036"));
    let provider = Provider::open(&fixture!("cn-daily")).unwrap();
    let minutes = read_minutes(&fixture!("cn-minute/15min"), &provider, date..=date, &sessions()).unwrap();
    let bars = minutes.of(name, date).unwrap().to_vec();
    let library = Library::built_in();
    let quotes = |provider: &Provider| -> Vec<Quote> {
        let (rules, as_of) = (library.market(ids::MARKET).unwrap(), library.as_of(ids::AS_OF).unwrap());
        let steps = SimulatedMarket::from_daily_bars(provider, date, date, rules, &as_of).unwrap().steps(date);
        let all =
            steps.into_iter().flat_map(|step| if let Event::Quotes(quotes) = step.event { quotes } else { Vec::new() });
        all.filter(|quote| quote.symbol == name).collect()
    };
    let invented = quotes(&provider);
    let real = quotes(&provider.with_minutes(minutes));

    assert!(real.windows(2).all(|pair| pair[0].at < pair[1].at && pair[0].volume <= pair[1].volume));
    let totals = |quotes: &[Quote]| quotes.last().map(|it| (it.at, it.open, it.high, it.low, it.last, it.volume));
    assert_eq!(totals(&real), totals(&invented));
    let day_volume: f32 = bars.iter().map(|bar| bar.volume).sum();
    for (number, (hour, minute)) in [(0, (9, 45)), (7, (11, 30)), (8, (13, 15)), (14, (14, 45))] {
        let quote = real.iter().find(|quote| quote.at.time() == TimeOfDay::hms(hour, minute, 0)).unwrap();
        assert_eq!(Some(quote.last), Price::from_yuan(f64::from((bars[number].close * 100.0).round()) / 100.0));
        let share = bars[..=number].iter().map(|bar| bar.volume).sum::<f32>() / day_volume;
        assert!((quote.volume.0 as f32 / real[real.len() - 1].volume.0 as f32 - share).abs() < 0.001);
    }
}

#[test]
fn adjusted_bars_are_refused_since_the_daily_ones_contradict_them() {
    let provider = Provider::open(&fixture!("cn-daily")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("SH600519.csv");
    let rows = ["10:30", "11:30", "14:00", "15:00"].map(|time| format!("2025-07-01 {time},90,91,89,90,100\n")).concat();
    fs::write(&path, format!("time,open,high,low,close,volume\n{rows}")).unwrap();
    let error = read_minutes(&path, &provider, day("2025-07-01")..=day("2025-07-01"), &sessions()).unwrap_err();
    assert!(error.to_string().contains("do not fit their daily bars, first SH600519 on 2025-07-01"), "{error}");
}
