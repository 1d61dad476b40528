//! The feed link against a hand-written gateway that speaks JSON, and at times nonsense.

use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{Message, WebSocket, accept};

use crate::support::*;

fn greet(listener: &TcpListener, greeting: Value) -> WebSocket<TcpStream> {
    let mut socket = accept(listener.accept().unwrap().0).unwrap();
    socket.send(Message::text(json!({"greeting": greeting}).to_string())).unwrap();
    socket
}

fn subscribed(listener: &TcpListener) -> WebSocket<TcpStream> {
    let mut socket = greet(listener, json!({"protocolVersion": 1}));
    let subscribe: Value = serde_json::from_str(socket.read().unwrap().to_text().unwrap()).unwrap();
    assert_eq!(subscribe["subscribe"]["token"], "s3cret");
    socket
}

fn quotes(changes: &[Value]) -> Message {
    let quote = |change: &Value| {
        let mut quote =
            json!({"symbol": "600000.SH", "time_ms": 1_781_573_100_000i64, "reference": 10, "later_field": 1});
        quote.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        quote
    };
    Message::text(json!({"quotes": {"quotes": changes.iter().map(quote).collect::<Vec<_>>()}}).to_string())
}

#[test]
fn bad_frames_are_named_and_skipped_and_the_link_comes_back_by_itself() {
    let (folder, listener) = (Folder::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    folder.run("init");
    std::fs::write(folder.join("home/gateway.token"), "s3cret\n").unwrap();
    folder.edit("home/qlive.yaml", "token_file: null", "token_file: gateway.token");
    let daemon = folder.start_daemon(&format!("ws://{}", listener.local_addr().unwrap()));
    let logged = |expected: &str| eventually(expected, || daemon.output().contains(expected).then_some(()));

    for (greeting, expected) in [
        (json!({"protocol_version": 2}), "it speaks protocol 2"),
        (json!({"protocol_version": 1, "simulated_clock": true}), "it needs a home with `clock: gateway`"),
    ] {
        let _socket = greet(&listener, greeting);
        logged(expected);
    }
    let mut socket = subscribed(&listener);
    let details = json!({"instruments": {"instruments": [{"symbol": "SH600000", "day": "2026-06-16", "reference": 10, "limit_up": 9}]}});
    let frames = [
        (Message::text("{\"quotes\": [}"), "frame 2: not a valid JSON frame"),
        (Message::binary(vec![0x22, 0xff, 0xff]), "frame 3: failed to decode"),
        (
            quotes(&[json!({}), json!({"symbol": "600000"})]),
            "frame 4, quote 2 (600000): \"600000\" is not an instrument",
        ),
        (quotes(&[json!({"last": -1})]), "frame 5, quote 1 (600000.SH): last: -1 is not a price"),
        (quotes(&[json!({"time_ms": 1_781_573_100})]), "time_ms: 1781573100 is not a time in milliseconds"),
        (quotes(&[json!({"volume": i64::MAX})]), "the size 9223372036854775807 is out of range"),
        (quotes(&[json!({"bid_prices": [9, 10], "bid_sizes": [1, 1]})]), "the buy levels are not in order"),
        (quotes(&[json!({"ask_prices": [10]})]), "ask_prices: 1 prices, but 0 sizes"),
        (Message::text(details.to_string()), "frame 10, instrument 1 (SH600000): the limits 0.00 to 9.00"),
        (Message::text("[".repeat(100_000)), "frame 11: not a valid JSON frame"),
    ];
    for (frame, expected) in frames {
        socket.send(frame).unwrap();
        logged(expected);
    }
    let status = folder.daemon_status();
    assert_eq!((&status["feed_connected"], &status["refused_items"]), (&true.into(), &10.into()));

    // The daemon hangs up part way through this one.
    _ = socket.send(Message::binary(vec![0; 17 << 20]));
    logged("Message too long");
    let mut socket = subscribed(&listener);
    socket.send(quotes(&[json!({})])).unwrap();
    eventually("the new connection", || (folder.daemon_status()["quotes"] == 8).then_some(()));
    folder.run("halt");
    assert!(!daemon.output().contains("s3cret"));
}

#[test]
fn bad_reports_are_named_and_book_nothing_and_a_replaced_daemon_stays_away() {
    let (folder, listener) = (Folder::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    folder.run("init --account 007");
    let daemon = folder.start_daemon(&format!("ws://{}", listener.local_addr().unwrap()));
    let logged = |expected: &str| eventually(expected, || daemon.output().contains(expected).then_some(()));
    let admit = |epoch: u32, first: Value| {
        let mut socket = greet(&listener, json!({"protocol_version": 1, "epoch": epoch}));
        let subscribe: Value = serde_json::from_str(socket.read().unwrap().to_text().unwrap()).unwrap();
        assert_eq!((&subscribe["subscribe"]["epoch"], &subscribe["subscribe"]["account"]), (&42.into(), &"007".into()));
        socket.send(Message::text(first.to_string())).unwrap();
        socket
    };
    for (first, expected) in [
        (json!({"heartbeat": {}}), "it has no account to trade"),
        (json!({"welcome": {"account": "7"}}), "it has the account \"7\""),
    ] {
        let _socket = admit(41, first);
        logged(expected);
    }
    let mut socket = admit(41, json!({"welcome": {"account": "007"}}));
    let trade = json!({"trade_id": "1", "symbol": "SH600000", "side": "buy", "quantity": -5, "price": 10, "time_ms": 1_781_573_100_000i64});
    let holding = json!({"symbol": "SH600000", "quantity": 100});
    for (frame, expected) in [
        (json!({"broker": {"reason": "logging in"}}), "the broker is not ready: logging in"),
        (json!({"trade": trade}), "frame 4, trade report: quantity: -5 is not a number of shares"),
        (json!({"order": {"day": "2026-06-16", "state": "done"}}), "order report: state: \"done\" is not one of"),
        (json!({"account": {"id": 1}}), "account report: cash: \"\" is not an amount"),
        (json!({"account": {"cash": "1e400"}}), "\"1e400\" is not an amount"),
        (json!({"account": {"cash": "5", "holdings": [holding, holding]}}), "SH600000 is among the holdings twice"),
        (json!({"account": {"cash": "5", "trades": [trade]}}), "account report: trade 1: quantity"),
        (json!({"heartbeat": {}, "time_ms": 1_000_000_000_000i64}), "over 5 s apart"),
    ] {
        socket.send(Message::text(frame.to_string())).unwrap();
        logged(expected);
    }
    assert_eq!(
        project(&[folder.daemon_status()], "feed_connected broker_ready reconciled refused_items"),
        [["true", "false", "false", "6"]]
    );
    assert!(folder.list("fills").is_empty());

    drop(socket);
    let mut socket = greet(&listener, json!({"protocol_version": 1, "epoch": 43}));
    logged("another daemon has taken the account over");
    assert!(socket.read().is_err() && folder.run("audit").contains("2 matched"));
}
