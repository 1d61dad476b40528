//! Replies that are cut, garbled or made up.

use proptest::{collection::vec, prelude::*, sample::Index};
use qlive_config::QuoteVendor;
use qlive_contracts::Exchange;
use qlive_testkit::seeded;

use super::{formats::*, *};

prop_compose! {
    /// Its sizes are whole lots, so that no vendor rounds them.
    fn any_quote()(code in 0..4000, cents in 100..200_000_i64, moves in vec(0..9_i64, 3), lots in vec(1..50_000_i64, 11)) -> Quote {
        let at_cents = |more: i64| Price((cents + more) * 10);
        let mut quote = Quote::untraded(symbol(&format!("SH60{code:04}")), moment("2026-01-05 10:00:00"), at_cents(moves[0]));
        (quote.last, quote.open, quote.high, quote.low) = (at_cents(0), at_cents(0), at_cents(moves[1]), at_cents(-moves[2]));
        quote.volume = Shares(lots[10] * 100);
        quote.amount_cents = lots[10] * cents * 100;
        quote.bids = std::array::from_fn(|i| Level { price: at_cents(-(i as i64)), size: Shares(lots[i] * 100) });
        quote.asks = std::array::from_fn(|i| Level { price: at_cents(1 + i as i64), size: Shares(lots[5 + i] * 100) });
        quote
    }
}

fn quotes_in(vendor: QuoteVendor, reply: &[u8]) -> Vec<Quote> {
    let snapshots = read(vendor, reply, moment("2026-01-05 10:00:00")).unwrap_or_default();
    snapshots.usable.into_iter().map(|snapshot| snapshot.quote).collect()
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_quote_reads_as_it_was_written(quote in any_quote()) {
        for vendor in VENDORS {
            let read = quotes_in(vendor, &reply(vendor, &[quote]))[0];
            // TDX's amounts have seven digits.
            prop_assert!((read.amount_cents - quote.amount_cents).abs() <= 100 + quote.amount_cents / 5_000_000);
            prop_assert_eq!(Quote { amount_cents: quote.amount_cents, ..read }, quote);
        }
    }

    #[test]
    fn a_cut_reply_gives_only_whole_quotes(quotes in vec(any_quote(), 3), cut in any::<Index>()) {
        for vendor in VENDORS {
            let whole = reply(vendor, &quotes);
            prop_assert!(quotes_in(vendor, &whole).starts_with(&quotes_in(vendor, &whole[..cut.index(whole.len())])));
        }
    }

    #[test]
    fn a_garbled_line_gives_no_invalid_quote_and_spares_the_next(quotes in vec(any_quote(), 2), changes in vec(any::<(Index, u8)>(), 1..6)) {
        for vendor in VENDORS {
            let mut bytes = reply(vendor, &quotes);
            let first_length = reply(vendor, &quotes[..1]).len() - 3;
            changes.iter().for_each(|(place, byte)| bytes[place.index(first_length)] = *byte);
            let read = quotes_in(vendor, &bytes);
            prop_assert!(read.iter().all(|quote| quote.validate().is_ok()));
            prop_assert!(vendor == QuoteVendor::Tdx || read.last() == Some(&quotes[1]));
        }
    }

    #[test]
    fn bytes_that_mean_nothing_give_nothing(bytes in vec(any::<u8>(), 0..400)) {
        prop_assert!(VENDORS.iter().all(|&vendor| quotes_in(vendor, &bytes).is_empty()));
        prop_assert!(tdx::read_frame(&mut &bytes[..]).is_err() && tushare::read_reply(&bytes).is_err());
        prop_assert!(tdx::read_bars(&bytes, symbol("SH600000")).is_err() && tdx::read_actions(&bytes).is_err());
        prop_assert!(tdx::read_minute_bars(&bytes, symbol("SH600000")).is_err());
        prop_assert!(tdx::read_list(&bytes, Exchange::Shanghai).is_err());
        prop_assert!(tencent::read_bars(&bytes, symbol("SH600000"), "").is_err());
    }
}

#[test]
fn every_cut_of_a_real_tdx_reply_is_refused() {
    let feeds = fixture!("feeds/tdx");
    let bars = hex_bytes(&feeds.join("bars_period4_SH600519.body.hex"));
    let frame = hex_bytes(&feeds.join("handshake_2024-10-13.frame.hex"));
    assert!((0..bars.len()).all(|length| tdx::read_bars(&bars[..length], symbol("SH600519")).is_err()));
    assert!((0..frame.len()).all(|length| tdx::read_frame(&mut &frame[..length]).is_err()));
    // A body that inflates to more than its frame says is not read on.
    let understated = [&frame[..14], &[1, 0], &frame[16..]].concat();
    assert!(matches!(tdx::read_frame(&mut &understated[..]), Err(SourceError::Garbled(_))));
}
