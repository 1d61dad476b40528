//! The clients against a server on loopback.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::mpsc::{self, Receiver},
    thread,
};

use qlive_config::{QuoteVendor, SourceUrl};

use super::*;

/// Answers each request with the status and the body that `answer` gives for its head. Returns the heads too.
fn serve(answer: impl Fn(&str) -> (u16, Vec<u8>) + Send + 'static) -> (SourceUrl, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
    let (heads, received) = mpsc::channel();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n").to_lowercase();
            let (status, body) = answer(&head);
            _ = heads.send(head);
            _ = write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
            _ = stream.write_all(&body);
        }
    });
    (url, received)
}

#[test]
fn sina_stands_in_while_tencent_is_left_alone_for_longer_each_time() {
    let recorded = fs::read(fixture!("feeds/sina/2026-09-18_close.txt")).unwrap();
    let (url, heads) = serve(move |head| match head.contains("referer: https://finance.sina.com.cn") {
        true => (200, recorded.clone()),
        false => (456, Vec::new()),
    });
    let mut vendors = Failover::new(QuoteVendor::Tencent, Some(&url)).unwrap();
    let asks_tencent_at = |second: i32| {
        let now = moment("2026-09-18 15:00:00").plus_seconds(second);
        let snapshots = vendors.ask(&[symbol("SH600519")], true, now).unwrap().snapshots;
        assert_eq!((snapshots.usable.len(), snapshots.usable[0].name.as_deref()), (1, Some("贵州茅台")));
        heads.try_iter().filter(|head| head.starts_with("get /q=sh600519 ")).count() == 1
    };
    assert_eq!([0, 14, 15, 44, 45].map(asks_tencent_at), [true, false, true, false, true]);
    assert_eq!(vendors.answering(), Some(QuoteVendor::Sina));
    assert!(vendors.problem().unwrap().contains("HTTP 456, and is left alone until 15:01:45; sina stands in"));
}

#[test]
fn an_empty_garbled_or_oversized_reply_gives_nothing_and_says_why() {
    for (body, cause) in [
        (Vec::new(), "it said nothing"),
        (b"v_pv_none_match=\"1\";".to_vec(), "it sent no quote"),
        (b"v_sh600519=\"1~x~600519~12".to_vec(), "cut short"),
        (vec![b'v'; 5 << 20], "over 4 MiB"),
    ] {
        let (url, _heads) = serve(move |_| (200, body.clone()));
        let mut vendors = Failover::new(QuoteVendor::Tencent, Some(&url)).unwrap();
        assert!(vendors.ask(&[symbol("SH600519")], true, moment("2026-09-18 10:00:00")).is_none());
        assert!(vendors.problem().unwrap().contains(cause), "{:?}", vendors.problem());
    }
}
