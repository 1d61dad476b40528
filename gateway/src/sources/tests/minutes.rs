//! Replies with minute bars.

use qlive_contracts::Timestamp;
use serde_json::json;

use super::*;

/// Each bar's stamp, its open, high, low and close, its shares and its CNY.
fn plain(rows: &MinuteRows) -> Vec<(Timestamp, [Price; 4], i64, i64)> {
    let row = |(&stamp, bar): (&Timestamp, &qlive_contracts::Bar)| {
        (stamp, [bar.open, bar.high, bar.low, bar.close], bar.volume.0, bar.amount_cents / 100)
    };
    rows.iter().map(row).collect()
}

#[test]
fn tushares_recorded_day_is_in_shares_and_has_a_row_for_the_auction() {
    let table = tushare::read_reply(&fs::read(fixture!("feeds/tushare/stk_mins.json")).unwrap()).unwrap();
    let rows = plain(&table.minute_bars(symbol("SH600000")).unwrap());
    assert_eq!(rows.len(), 49);
    assert_eq!(rows[0], (moment("2023-08-25 09:30:00"), [price(6.99); 4], 103_700, 724_863));
    assert_eq!(rows[1], (moment("2023-08-25 09:35:00"), [6.99, 7.02, 6.97, 7.0].map(price), 1_699_599, 11_903_612));
    assert!(table.minute_bars(symbol("SZ000001")).unwrap().is_empty());
}

#[test]
fn tencents_rows_have_the_close_second_and_no_amount() {
    let read = |name: &str, row: serde_json::Value| {
        let reply = json!({"code": 0, "msg": "", "data": {name.to_lowercase(): {"m5": [row], "prec": "10.00"}}});
        tencent::read_minute_bars(reply.to_string().as_bytes(), symbol(name), "5min".parse().unwrap())
    };
    let row = json!(["202601050935", "10.10", "10.20", "10.25", "10.05", "900.00", {}, "1.63"]);
    for (name, shares) in [("SH600000", 90_000), ("SH688981", 900)] {
        let expected = (moment("2026-01-05 09:35:00"), [10.1, 10.25, 10.05, 10.2].map(price), shares, 0);
        assert_eq!(plain(&read(name, row.clone()).unwrap()), [expected]);
    }
    for damaged in [json!(["202601050975", "1", "1", "1", "1", "1"]), json!(["202601050935", "1", "x"])] {
        assert!(matches!(read("SH600000", damaged), Err(SourceError::Garbled(_))));
    }
}

/// No reply with minute bars has been recorded, so a real daily record gets the stamp of a real `.lc1` record.
#[test]
fn tdxs_minute_record_is_a_daily_one_with_another_stamp() {
    let body = hex_bytes(&fixture!("feeds/tdx/bars_period4_SH600519.body.hex"));
    let stamp = fs::read(fixture!("cn-intraday/sh688001.lc1")).unwrap()[..4].to_vec();
    let name = symbol("SH600519");
    let first_day = tdx::read_bars(&body, name).unwrap().into_values().next().unwrap();
    let cuts = (7..body.len()).map(|end| [&[1, 0], &stamp[..], &body[6..end]].concat());
    let whole: Vec<MinuteRows> = cuts.filter_map(|cut| tdx::read_minute_bars(&cut, name).ok()).collect();
    assert_eq!(whole, [MinuteRows::from([(moment("2021-04-23 09:31:00"), first_day)])]);
}
