//! An exchange's view of a home's orders and fills. It reads the data files itself and shares no code with
//! the engine.

use std::{collections::BTreeMap, fs, path::Path};

use crate::support::*;

/// Prices in cents.
struct Bar {
    low: i64,
    high: i64,
    close: i64,
    reference: i64,
    shares: f64,
    days_listed: usize,
    factor: f64,
}

fn bar(data: &Path, instrument: &str, date: &str) -> Bar {
    let row = fs::read_to_string(data.join("calendars/day.txt")).unwrap().lines().position(|day| day == date).unwrap();
    let so_far = |field: &str| -> Vec<f64> {
        let bytes = fs::read(data.join(format!("features/{}/{field}.day.bin", instrument.to_lowercase()))).unwrap();
        let numbers: Vec<f64> = bytes.as_chunks().0.iter().map(|&chunk| f32::from_le_bytes(chunk).into()).collect();
        numbers[1..=row + 1 - numbers[0] as usize].to_vec()
    };
    let (today, factors) = (|field| so_far(field).pop().unwrap(), so_far("factor"));
    let factor = today("factor");
    assert!(!factor.is_nan(), "{instrument} is suspended on {date}");
    let cents = |adjusted: f64| (adjusted / factor * 100.0).round() as i64;
    Bar {
        low: cents(today("low")),
        high: cents(today("high")),
        close: cents(today("close")),
        reference: cents(today("close") / (1.0 + today("change"))),
        shares: today("volume") * factor,
        days_listed: factors.len(),
        factor,
    }
}

fn cents(value: &serde_json::Value) -> i64 {
    let text = text(value);
    assert_eq!(text.find('.'), Some(text.len() - 3), "{text} is not in whole cents");
    text.replace('.', "").parse().unwrap()
}

pub(crate) fn assert_legal(folder: &Folder, data: &Path) {
    let (orders, fills) = (folder.list("orders"), folder.list("fills"));
    let mut bought: BTreeMap<String, Vec<(String, f64)>> = BTreeMap::new();
    for order in &orders {
        let [date, time, instrument, side] = ["date", "time", "instrument", "side"].map(|field| text(&order[field]));
        let (bar, quantity, limit) =
            (bar(data, &instrument, &date), order["quantity"].as_i64().unwrap(), cents(&order["limit_price"]));
        let (is_star, is_chinext, is_buy) =
            (instrument.starts_with("SH68"), instrument.starts_with("SZ30"), side == "buy");
        assert!(
            ["09:15".."09:25", "09:30".."11:30", "13:00".."15:00"].iter().any(|hours| hours.contains(&&*time)),
            "{order}"
        );
        assert!(
            quantity
                <= if is_star {
                    100_000
                } else if is_chinext {
                    300_000
                } else {
                    1_000_000
                },
            "{order}"
        );
        assert!(!is_buy || if is_star { quantity >= 200 } else { quantity % 100 == 0 }, "{order}");
        let percent = if is_star || is_chinext { 20 } else { 10 };
        let (down, up) = ((bar.reference * (100 - percent) + 50) / 100, (bar.reference * (100 + percent) + 50) / 100);
        assert!(bar.days_listed <= 5 || (down..=up).contains(&limit), "{order}");

        let own: Vec<_> = fills.iter().filter(|fill| fill["order_id"] == order["order_id"]).collect();
        let (mut filled, mut value) = (0, 0);
        for fill in &own {
            let (shares, price) = (fill["quantity"].as_i64().unwrap(), cents(&fill["price"]));
            assert!(text(&fill["time"]) > time && fill["date"] == order["date"], "{fill}");
            assert!(
                (bar.low..=bar.high).contains(&price) && if is_buy { price <= limit } else { price >= limit },
                "{fill}"
            );
            assert!(fill["time"] != "15:00:00" || price == bar.close, "{fill}");
            assert!(
                bar.days_listed <= 5 || price != if is_buy { up } else { down } || bar.low < bar.high,
                "sealed: {fill}"
            );
            (filled, value) = (filled + shares, value + shares * price);
        }
        assert!(filled <= quantity && (filled as f64) < bar.shares && order["filled_quantity"] == filled, "{order}");
        let share = |per_million: i64| (value * per_million + 500_000) / 1_000_000;
        let fees = if filled == 0 { 0 } else { share(250).max(500) + share(10) + if is_buy { 0 } else { share(500) } };
        assert_eq!(own.iter().map(|fill| cents(&fill["fees"])).sum::<i64>(), fees, "{order}");

        // In adjusted units, where bonus shares change nothing and a cash dividend leaves a little over.
        let trades = bought.entry(instrument).or_default();
        let settled: f64 =
            trades.iter().filter(|(day, units)| *day < date || *units < 0.0).map(|(_, units)| units).sum();
        assert!(is_buy || quantity as f64 <= settled * bar.factor * 1.001, "T+1: {order}");
        trades.push((date, if is_buy { filled } else { -filled } as f64 / bar.factor));
    }
    assert_eq!(
        fills.len(),
        orders.iter().map(|o| fills.iter().filter(|f| f["order_id"] == o["order_id"]).count()).sum::<usize>()
    );
    assert!(folder.list("status").iter().filter(|row| row["kind"] == "instance").all(|row| cents(&row["cash"]) >= 0));
}
