//! The readers of TDX's replies. An input that is no whole frame is taken for a frame's body.

#![no_main]

use qlive_contracts::{Exchange, Timestamp};
use qlive_gateway::sources::tdx;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let body = tdx::read_frame(&mut &input[..]).map_or_else(|_| input.to_vec(), |(_, body)| body);
    let now = tdx::read_greeting(&body).unwrap_or(Timestamp::from_millis(1_767_578_400_000));
    for snapshot in tdx::read_quotes(&body, now).unwrap_or_default().usable {
        snapshot.quote.validate().unwrap();
    }
    for name in ["SH600000", "SH000300"] {
        let bars = tdx::read_bars(&body, name.parse().unwrap()).unwrap_or_default();
        assert!(bars.values().all(|bar| bar.low.is_positive() && bar.low <= bar.close && bar.close <= bar.high));
    }
    _ = (tdx::read_actions(&body), tdx::read_list(&body, Exchange::Shenzhen));
});
