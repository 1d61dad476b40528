//! The readers of Tencent's, Sina's and Tushare's replies. Each gets the same input.

#![no_main]

use qlive_gateway::sources::{Status, sina, tencent, tushare};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    let replies = [tencent::read_quotes(&text), sina::read_quotes(&text)];
    for snapshot in replies.into_iter().flatten().flat_map(|snapshots| snapshots.usable) {
        assert!(snapshot.status == Status::NotListed || snapshot.quote.validate().is_ok());
    }
    let bars = tencent::read_bars(input, "SH600000".parse().unwrap(), "hfq").unwrap_or_default();
    assert!(bars.values().all(|bar| bar.low.is_positive() && bar.low <= bar.close && bar.close <= bar.high));
    if let Ok(table) = tushare::read_reply(input) {
        assert!(table.bars().unwrap_or_default().iter().all(|(_, bar)| bar.close.is_positive()));
        _ = (table.calendar(), table.profiles(), table.names(), table.dividends(), table.weights());
    }
});
