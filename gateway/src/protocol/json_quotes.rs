//! Reads a JSON frame of quotes several times faster than the general decoder, which buffers each number to see whether it
//! is in quotation marks. It takes only what gateways usually write: plain prices, and sound values. Anything else is left
//! to the general decoder, which also says what is wrong.

use std::{fmt, marker::PhantomData};

use qlive_contracts::{DEPTH, Level, Price, Quote, Shares, Timestamp};
use serde::{
    Deserialize, Deserializer,
    de::{Error, SeqAccess, Visitor},
};

use super::market::amount_cents;

/// Replaces `quotes`, and returns the frame's `time_ms`.
pub fn read_json_quotes(frame: &str, quotes: &mut Vec<Quote>) -> Option<i64> {
    let Frame { quotes: list, time_ms } = serde_json::from_str(frame).ok()?;
    quotes.clear();
    quotes.extend(list.quotes.iter().map(|checked| checked.0));
    Some(time_ms.0)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Frame {
    quotes: QuoteList,
    #[serde(default, alias = "timeMs")]
    time_ms: Whole,
}

#[derive(Deserialize)]
struct QuoteList {
    quotes: Vec<Checked>,
}

struct Checked(Quote);

impl<'de> Deserialize<'de> for Checked {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Fields::deserialize(deserializer)?.quote().map(Self).ok_or_else(|| D::Error::custom("not a sound quote"))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields<'a> {
    symbol: &'a str,
    #[serde(alias = "timeMs")]
    time_ms: Whole,
    reference: f64,
    open: f64,
    high: f64,
    low: f64,
    last: f64,
    volume: Whole,
    amount: f64,
    #[serde(alias = "bidPrices")]
    bid_prices: Depths<f64>,
    #[serde(alias = "bidSizes")]
    bid_sizes: Depths<Whole>,
    #[serde(alias = "askPrices")]
    ask_prices: Depths<f64>,
    #[serde(alias = "askSizes")]
    ask_sizes: Depths<Whole>,
}

impl Fields<'_> {
    fn quote(&self) -> Option<Quote> {
        let quote = Quote {
            symbol: self.symbol.parse().ok()?,
            at: Timestamp::checked(self.time_ms.0).ok()?,
            reference: Price::from_yuan(self.reference)?,
            open: Price::from_yuan(self.open)?,
            high: Price::from_yuan(self.high)?,
            low: Price::from_yuan(self.low)?,
            last: Price::from_yuan(self.last)?,
            volume: Shares(self.volume.0),
            amount_cents: amount_cents(self.amount)?,
            bids: levels(&self.bid_prices, &self.bid_sizes)?,
            asks: levels(&self.ask_prices, &self.ask_sizes)?,
        };
        quote.validate().is_ok().then_some(quote)
    }
}

fn levels(prices: &Depths<f64>, sizes: &Depths<Whole>) -> Option<[Level; DEPTH]> {
    let mut levels = [Level::default(); DEPTH];
    for (depth, level) in levels.iter_mut().enumerate() {
        *level = Level { price: Price::from_yuan(prices.best[depth])?, size: Shares(sizes.best[depth].0) };
    }
    (prices.count == sizes.count).then_some(levels)
}

/// The best five of however many levels, read with no allocation.
#[derive(Default)]
struct Depths<T> {
    best: [T; DEPTH],
    count: usize,
}

impl<'de, T: Default + Deserialize<'de>> Deserialize<'de> for Depths<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(DepthsVisitor(PhantomData))
    }
}

struct DepthsVisitor<T>(PhantomData<T>);

impl<'de, T: Default + Deserialize<'de>> Visitor<'de> for DepthsVisitor<T> {
    type Value = Depths<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of levels")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Depths<T>, A::Error> {
        let mut depths = Depths::default();
        while let Some(value) = list.next_element()? {
            if let Some(place) = depths.best.get_mut(depths.count) {
                *place = value;
            }
            depths.count += 1;
        }
        Ok(depths)
    }
}

/// Protobuf's JSON puts a whole number in quotation marks, and people do not.
#[derive(Default)]
struct Whole(i64);

impl<'de> Deserialize<'de> for Whole {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl Visitor<'_> for Whole {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a whole number")
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Self, E> {
        number.try_into().map(Self).map_err(E::custom)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        text.parse().map(Self).map_err(E::custom)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{
        super::quotes::tests::{sound_quote, usable_quotes},
        *,
    };
    use crate::proto::{self, GatewayFrame, gateway_frame::Body};

    fn general(text: &str) -> Option<(i64, Vec<Quote>)> {
        usable_quotes(serde_json::from_str(text).ok()?)
    }

    fn quick(text: &str) -> Option<(i64, Vec<Quote>)> {
        let mut quotes = Vec::new();
        Some((read_json_quotes(text, &mut quotes)?, quotes))
    }

    #[test]
    fn it_reads_a_frame_that_was_written_by_hand() {
        let text = r#"{"quotes": {"quotes": [{"last": 10, "symbol": "600000.SH", "timeMs": 1767577800000, "reference": 9.99,
            "open": 10, "high": 10.1, "low": 9.9, "volume": 500, "bidPrices": [9.99], "bid_sizes": ["300"], "name": "x"}]}}"#;
        assert_eq!(quick(text), Some(general(text).unwrap()));
    }

    proptest! {
        #![proptest_config(qlive_testkit::seeded(30))]
        #[test]
        fn it_reads_a_sound_frame_and_never_differs_from_the_general_decoder(
            quotes in prop::collection::vec(sound_quote(), 1..3),
            time_ms in prop_oneof![Just(0), 0..i64::MAX],
            other in prop::sample::select(vec!["", "-", "0", ".5", "e9", "\"", ",", "[", "]", "null", " ", "_"]),
        ) {
            let frame = GatewayFrame { body: Some(Body::Quotes(proto::QuoteList { quotes })), time_ms };
            let text = serde_json::to_string(&frame).unwrap();
            prop_assert_eq!(quick(&text), Some(general(&text).unwrap()));
            for at in 0..text.len() {
                for rest in [&text[at..], &text[at + 1..]] {
                    let changed = [&text[..at], other, rest].concat();
                    prop_assert!(quick(&changed).is_none() || quick(&changed) == general(&changed), "{}", changed);
                }
            }
        }
    }
}
