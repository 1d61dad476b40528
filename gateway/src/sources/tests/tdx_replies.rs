//! Real replies of TDX, against the decoding that comes with each.

use qlive_contracts::{Day, Exchange, Timestamp};
use serde_json::Value;

use super::*;

/// `name` has no ending. A reply was recorded either whole or as its body.
fn body(feeds: &Path, name: &str) -> Vec<u8> {
    let frame = feeds.join(format!("{name}.frame.hex"));
    if frame.exists() {
        return tdx::read_frame(&mut &hex_bytes(&frame)[..]).unwrap().1;
    }
    hex_bytes(&feeds.join(format!("{name}.body.hex")))
}

fn decoded(feeds: &Path, name: &str) -> Vec<Value> {
    serde_json::from_slice(&fs::read(feeds.join(format!("{name}.json"))).unwrap()).unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn quotes_have_their_recorded_values() {
    let feeds = fixture!("feeds");
    for name in
        ["tdx/quotes_2024-10-16", "tdx/quotes_2026-04-10", "tdx/quotes_2026-06-18", "more/tdx/quotes_2024-10-11"]
    {
        let snapshots = tdx::read_quotes(&body(&feeds, name), moment("2026-06-18 15:00:00")).unwrap().usable;
        let expected = decoded(&feeds, name);
        assert_eq!(snapshots.len(), expected.len());
        for (Snapshot { quote, status, has_time, .. }, row) in snapshots.into_iter().zip(expected) {
            assert_eq!(
                (&quote.symbol.to_string()[2..], status, has_time),
                (row["code"].as_str().unwrap(), Status::Trading, false)
            );
            let prices = ["last", "reference", "open", "high", "low"].map(|field| price(number(&row[field])));
            assert_eq!([quote.last, quote.reference, quote.open, quote.high, quote.low], prices);
            assert_eq!(quote.volume.0 as f64, number(&row["volume_lots"]) * 100.0);
            assert_eq!(quote.amount_cents as f64, number(&row["amount"]) * 100.0);
            for (side, levels) in [("bid", quote.bids), ("ask", quote.asks)] {
                let [prices, lots] = ["prices", "lots"].map(|part| &row[format!("{side}_{part}")]);
                assert_eq!(levels, std::array::from_fn(|i| level(number(&prices[i]), number(&lots[i]) as i64 * 100)));
            }
        }
    }
}

#[test]
fn a_request_for_quotes_is_the_one_that_a_real_server_answered() {
    let recorded = hex_bytes(&fixture!("feeds/tdx/quotes_2024-10-16.request.hex"));
    assert_eq!(tdx::request_frame(2, 0x053e, &tdx::quotes_request(&["SZ000001", "SH600008"].map(symbol))), recorded);
}

#[test]
fn bars_are_in_shares_for_either_daily_period() {
    let feeds = fixture!("feeds");
    for (name, instrument, shares_per_unit) in [
        ("tdx/bars_period9_SZ000001", "SZ000001", 100.0),
        ("tdx/bars_period4_SH600519", "SH600519", 1.0),
        ("tdx/bars_index_SH000001", "SH000001", 100.0),
        ("more/tdx/bars_period4_SH600000", "SH600000", 1.0),
    ] {
        let bars = tdx::read_bars(&body(&feeds, name), symbol(instrument)).unwrap();
        let expected = decoded(&feeds, name);
        assert_eq!(bars.len(), expected.len());
        for ((day, bar), row) in bars.into_iter().zip(expected) {
            assert_eq!(day.compact(), row["day"].to_string());
            assert_eq!(
                [bar.open, bar.high, bar.low, bar.close],
                ["open", "high", "low", "close"].map(|field| price(number(&row[field])))
            );
            assert_eq!(bar.volume.0 as f64, number(&row["volume"]) * shares_per_unit);
        }
    }
}

#[test]
fn actions_lists_and_greetings_have_their_recorded_values() {
    let feeds = fixture!("feeds");
    for name in ["tdx/actions_SH600519", "more/tdx/actions_SH600000"] {
        let (actions, expected) = (tdx::read_actions(&body(&feeds, name)).unwrap(), decoded(&feeds, name));
        assert_eq!(actions.len(), expected.len());
        for (action, row) in actions.into_iter().zip(expected) {
            assert_eq!(
                (action.day.compact(), f64::from(action.kind)),
                (row["day"].to_string(), number(&row["category"]))
            );
            assert!(
                (0..4).all(|i| (action.values[i] - number(&row["values"][i])).abs() <= 1e-4 + action.values[i] * 1e-6)
            );
        }
    }
    let list = tdx::read_list(&body(&feeds, "tdx/list_SZ"), Exchange::Shenzhen).unwrap();
    let bank = list.iter().find(|entry| entry.symbol == Some(symbol("SZ000001"))).unwrap();
    assert_eq!((list.len(), bank.name.as_deref()), (1000, Some("平安银行")));
    assert_eq!(tdx::read_greeting(&body(&feeds, "more/tdx/handshake_2024-10-28")), Some(moment("2024-10-28 13:30:24")));
    let greeted = tdx::read_greeting(&body(&feeds, "tdx/handshake_2024-10-13"));
    assert_eq!(greeted.map(Timestamp::day), Day::from_ymd(2024, 10, 13));
}

#[test]
fn an_empty_answer_with_no_error_is_a_refusal() {
    let empty = body(&fixture!("feeds"), "tdx/bars_empty");
    assert!(matches!(tdx::read_bars(&empty, symbol("SH600519")), Err(SourceError::Refused(_))));
    assert!(matches!(tdx::read_quotes(&[0, 0], Timestamp::default()), Err(SourceError::Refused(_))));
}
