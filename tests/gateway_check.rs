//! `qlive gateway check`, and the commands that fetch from a gateway.

use std::{fs, net::TcpListener, thread};

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{Message, accept};

use crate::support::*;

fn results(rows: &[Value], result: &str) -> Vec<String> {
    rows.iter().filter(|row| row["result"] == result).map(|row| text(&row["check"])).collect()
}

#[test]
fn the_simulated_gateway_passes_with_and_without_orders() {
    let folder = Folder::new();
    fs::write(folder.join("token"), "s3cret").unwrap();
    let gateway = folder.spawn("gateway simulate --cash 100000 --pause 0 --token-file token --listen 127.0.0.1:0", &[]);
    let check = format!("gateway check --token-file token --url {}", gateway.word_after(" on "));
    assert_eq!(results(&folder.list(&check), "skipped"), ["clock", "orders"]);
    for _ in 0..2 {
        let rows = folder.list(&format!("{check} --place-orders SH609900"));
        assert_eq!((results(&rows, "skipped"), results(&rows, "passed").len()), (vec!["clock".into()], 20));
    }
    folder.fails(&check.replace("--token-file token", ""), 1, &["the token is wrong", "FAILED"]);
    folder.fails(&format!("gateway check --url ws://{}", free_address()), 3, &["gateway ws://"]);
}

/// It lets anybody in, counts volume in lots, and fails every query.
#[test]
fn a_careless_gateway_fails_and_gets_no_order() {
    let (folder, listener) = (Folder::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (url, (placed, places)) = (format!("ws://{}", listener.local_addr().unwrap()), std::sync::mpsc::channel());
    let time_ms = 1_781_573_403_000i64;
    let opening = [
        json!({"welcome": {"account": "1"}}),
        json!({"broker": {"is_ready": true}}),
        json!({"instruments": {"instruments": [{"symbol": "SH600000", "day": "2026-06-16", "reference": 10}]}}),
        json!({"quotes": {"quotes": [{"symbol": "SH600000", "time_ms": time_ms, "reference": 10, "last": 10, "low": 10, "high": 10, "volume": 5, "amount": 5000}]}}),
    ];
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten().filter_map(|stream| accept(stream).ok()) {
            let mut frames = vec![json!({"greeting": {"protocol_version": 1, "simulated_clock": true}})];
            let mut first = Some(opening.to_vec());
            while frames.drain(..).all(|frame| socket.send(Message::text(frame.to_string())).is_ok()) {
                let Ok(Message::Text(message)) = socket.read() else { break };
                let request: Value = serde_json::from_str(&message).unwrap_or_default();
                let body = request.as_object().and_then(|frame| frame.values().next()).cloned().unwrap_or_default();
                frames.extend(first.take().unwrap_or_default());
                frames.extend(body.get("id").map(|id| json!({"failure": {"id": id, "reason": "not written yet"}})));
                request.get("place").into_iter().for_each(|place| placed.send(place.clone()).unwrap());
            }
        }
    });
    fs::write(folder.join("token"), "s3cret").unwrap();
    let (code, out, _) =
        folder.attempt(&format!("gateway check --url {url} --token-file token --place-orders SH600000 --json"), &[]);
    let rows: Vec<Value> = serde_json::from_str(&out).unwrap();
    assert_eq!(
        results(&rows, "failed"),
        ["market data", "calendar", "history", "account", "wrong token", "no subscription"]
    );
    assert!(code == 1 && out.contains("volume is in shares") && places.try_recv().is_err());
}

#[test]
fn the_calendar_and_history_are_filled_in_from_a_gateway() {
    let (folder, address) = (Folder::new(), free_address());
    folder.run("data synthetic --out data");
    folder.run("init --simulated --account simulated");
    fs::write(
        folder.join("home/calendar.yaml"),
        "first_day: 2026-01-01\nlast_day: 2026-01-31\nclosed: [2026-01-01, 2026-01-02]\n",
    )
    .unwrap();
    let gateway = folder.spawn(
        &format!(
            "gateway simulate --data data --start 2026-01-05 --end 2026-03-31 --cash 1 --pause 1 --listen {address}"
        ),
        &[],
    );
    gateway.word_after(" on ");
    let daemon = folder.start_daemon(&format!("ws://{address}"));
    eventually("a week", || (folder.daemon_status()["days_closed"].as_u64() > Some(6)).then_some(()));
    drop(daemon);

    assert!(folder.run("gateway calendar").contains("Added 36 trading days, to 2026-03-31"));
    assert!(fs::read_to_string(folder.join("home/calendar.yaml")).unwrap().contains("2026-02-23"));
    assert!(folder.run("gateway calendar").contains("knows no trading day after 2026-03-31"));
    folder.run("gateway history --start 2026-01-05 --end 2026-01-09 --instruments SH609900,SZ004902 --out bars.csv");
    folder.run("data import bars.csv --out fetched");
    let week = |data: &str| -> Vec<String> {
        let shown = folder.run(&format!("data show {data} SZ004902"));
        let prices = |row: &str| row.split(',').take(5).collect::<Vec<_>>().join(",");
        shown.lines().filter(|row| ("2026-01-05".."2026-01-10").contains(row)).map(prices).collect()
    };
    assert_eq!((week("fetched").len(), week("fetched")), (5, week("data")));
}
