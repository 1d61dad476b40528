//! From a public source's reply to the engine.

use std::{
    fmt::Write as _,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use qlive_benches::{Harness, Market, Terms, trading_day};
use qlive_contracts::{Quote, TimeOfDay, Venue};
use serde_json::Value;

use crate::program::{Clock, Home, wait_until};

const INSTANCES: usize = 8;
const HOLDINGS: usize = 100;
const POLLS: usize = 25;

/// The daemon polls Tencent's stand-in for 800 holdings, and times each reply from when it was read.
pub(crate) fn replies() -> Result<Value> {
    let mut home = Home::made_with("--feed tencent")?;
    let (market, terms) = (Market::of(INSTANCES * HOLDINGS), Terms::of(INSTANCES, HOLDINGS, Venue::Paper));
    home.adopt(&mut Harness::invested(&home.path("policies"), market.clone(), terms, trading_day())?)?;
    home.clock = Clock::showing(trading_day().at(TimeOfDay::hms(9, 30, 0)));
    let listener = TcpListener::bind("127.0.0.1:0")?;
    home.configure("source.\n  url: null", &format!("source.\n  url: http://{}", listener.local_addr()?))?;
    let clock = home.clock;
    thread::spawn(move || -> Result<()> {
        for (step, stream) in listener.incoming().enumerate() {
            answer(stream?, &market.snapshot(step, clock.now()))?;
        }
        Ok(())
    });
    let (mut daemon, _) = home.start()?;
    let all = (POLLS * INSTANCES * HOLDINGS) as u64;
    wait_until("every poll", || {
        thread::sleep(Duration::from_secs(1));
        daemon.health().ok().filter(|health| health.quotes >= all)
    })?;
    daemon.latency("frame")
}

fn answer(mut stream: TcpStream, quotes: &[Quote]) -> Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let request = head.first().context("no request")?;
    let mut body = String::new();
    for quote in quotes {
        let key = quote.symbol.to_string().to_lowercase();
        if request.contains(&key) {
            writeln!(body, "v_{key}=\"{}\";", fields(&key, quote).join("~"))?;
        }
    }
    let head = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: text/html; charset=GBK";
    let body = encoding_rs::GBK.encode(&body).0;
    write!(stream, "{head}\r\nContent-Length: {}\r\n\r\n", body.len())?;
    Ok(stream.write_all(&body)?)
}

/// The fields that are not read are filled too, so a line is as long as a real one.
fn fields(key: &str, quote: &Quote) -> Vec<String> {
    let mut fields = vec!["12.34".to_owned(); 88];
    let mut set = |position: usize, value: &dyn ToString| fields[position] = value.to_string();
    set(1, &"某某股份");
    set(2, &&key[2..]);
    for (position, price) in [(3, quote.last), (4, quote.reference), (5, quote.open), (33, quote.high), (34, quote.low)]
    {
        set(position, &price);
    }
    set(6, &(quote.volume.0 / 100));
    for (level, position) in quote.bids.iter().chain(&quote.asks).zip((9..).step_by(2)) {
        set(position, &level.price);
        set(position + 1, &(level.size.0 / 100));
    }
    set(30, &(quote.at.day().compact() + &quote.at.time().to_string()[..8].replace(':', "")));
    set(35, &format!("{}/{}/{}", quote.last, quote.volume.0 / 100, quote.amount_cents / 100));
    set(40, &"");
    set(47, &"11.00");
    set(48, &"9.00");
    fields
}
