//! Reads a protobuf frame of quotes straight into the engine's type, with no allocation. It takes only what encoders
//! usually write: known fields, in order and packed, and sound values. Anything else is left to the general decoder,
//! which also says what is wrong.

use qlive_contracts::{DEPTH, Level, Price, Quote, Shares, Symbol, Timestamp};

use super::market::amount_cents;

const VARINT: u8 = 0;
const DOUBLE: u8 = 1;
const DELIMITED: u8 = 2;

/// Replaces `quotes`, and returns the frame's `time_ms`.
pub fn read_plain_quotes(frame: &[u8], quotes: &mut Vec<Quote>) -> Option<i64> {
    quotes.clear();
    let mut frame = Fields(frame);
    let mut list = Fields(frame.has(4, DELIMITED).then(|| frame.delimited())??);
    while list.has(1, DELIMITED) {
        let quote = read_quote(Fields(list.delimited()?))?;
        quote.validate().ok()?;
        quotes.push(quote);
    }
    let time_ms = frame.whole(6)?;
    (frame.0.is_empty() && list.0.is_empty()).then_some(time_ms)
}

#[inline]
fn read_quote(mut fields: Fields<'_>) -> Option<Quote> {
    let symbol = fields.bytes(1)?;
    let quote = Quote {
        symbol: Symbol::from_plain(symbol).or_else(|| str::from_utf8(symbol).ok()?.parse().ok())?,
        at: Timestamp::checked(fields.whole(2)?).ok()?,
        reference: fields.price(3)?,
        open: fields.price(4)?,
        high: fields.price(5)?,
        low: fields.price(6)?,
        last: fields.price(7)?,
        volume: Shares(fields.whole(8)?),
        amount_cents: amount_cents(fields.double(9)?)?,
        bids: fields.levels(10)?,
        asks: fields.levels(12)?,
    };
    fields.0.is_empty().then_some(quote)
}

/// What is left of a message. A field that is not next has its default value.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    /// Takes the tag if it is next.
    #[inline(always)]
    fn has(&mut self, number: u8, kind: u8) -> bool {
        self.0.strip_prefix(&[number << 3 | kind]).map(|rest| self.0 = rest).is_some()
    }

    /// Reads a varint of up to nine bytes, which is any number that is not negative.
    #[inline(always)]
    fn varint(&mut self) -> Option<i64> {
        let mut number = 0;
        for index in 0..9 {
            let byte = *self.0.split_off_first()?;
            number |= i64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    #[inline(always)]
    fn delimited(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.varint()?).ok()?;
        self.0.split_off(..length)
    }

    #[inline(always)]
    fn bytes(&mut self, number: u8) -> Option<&'a [u8]> {
        if self.has(number, DELIMITED) { self.delimited() } else { Some(&[]) }
    }

    #[inline(always)]
    fn whole(&mut self, number: u8) -> Option<i64> {
        if self.has(number, VARINT) { self.varint() } else { Some(0) }
    }

    #[inline(always)]
    fn double(&mut self, number: u8) -> Option<f64> {
        if !self.has(number, DOUBLE) {
            return Some(0.0);
        }
        let bytes;
        (bytes, self.0) = self.0.split_first_chunk()?;
        Some(f64::from_le_bytes(*bytes))
    }

    #[inline(always)]
    fn price(&mut self, number: u8) -> Option<Price> {
        Price::from_yuan(self.double(number)?)
    }

    /// Reads a side of the book from the prices in field `number` and the sizes in the next.
    #[inline(always)]
    fn levels(&mut self, number: u8) -> Option<[Level; DEPTH]> {
        let (prices, rest) = self.bytes(number)?.as_chunks();
        let mut sizes = Fields(self.bytes(number + 1)?);
        let mut levels = [Level::default(); DEPTH];
        for (level, &yuan) in levels.iter_mut().zip(prices) {
            *level = Level { price: Price::from_yuan(f64::from_le_bytes(yuan))?, size: Shares(sizes.varint()?) };
        }
        // Only five levels are read, of however many.
        prices.iter().skip(DEPTH).try_for_each(|_| sizes.varint().map(drop))?;
        (rest.is_empty() && sizes.0.is_empty()).then_some(levels)
    }
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;
    use prost::Message;

    use super::*;
    use crate::proto::{self, GatewayFrame, QuoteList, gateway_frame::Body};

    pub(crate) fn sound_quote() -> impl Strategy<Value = proto::Quote> {
        let symbol = prop::sample::select(vec!["SH600000", "000001.SZ", "920002.BJ", "sh.600519"]);
        (symbol, 100..9999i32, any::<bool>(), 0..1i64 << 40, [0..8i32, 0..8]).prop_map(
            |(symbol, cents, has_traded, volume, [bids, asks])| {
                let price = |ticks: i32| f64::from(cents + ticks) / 100.0;
                let traded = |ticks: i32| if has_traded { price(ticks) } else { 0.0 };
                proto::Quote {
                    symbol: symbol.into(),
                    time_ms: 1_767_577_800_000,
                    reference: price(3),
                    open: traded(1),
                    high: traded(9),
                    low: traded(-9),
                    last: traded(0),
                    volume: volume * i64::from(has_traded),
                    amount: volume as f64 * traded(0),
                    bid_prices: (0..bids).map(|depth| price(-depth)).collect(),
                    bid_sizes: (0..bids).map(|depth| volume >> (9 * depth)).collect(),
                    ask_prices: (0..asks).map(|depth| price(1 + depth)).collect(),
                    ask_sizes: (0..asks).map(|depth| volume >> (8 * depth)).collect(),
                }
            },
        )
    }

    fn general(bytes: &[u8]) -> Option<(i64, Vec<Quote>)> {
        usable_quotes(GatewayFrame::decode(bytes).ok()?)
    }

    pub(crate) fn usable_quotes(frame: GatewayFrame) -> Option<(i64, Vec<Quote>)> {
        let GatewayFrame { body: Some(Body::Quotes(list)), time_ms } = frame else { return None };
        Some((time_ms, list.quotes.iter().map(|quote| quote.try_into().ok()).collect::<Option<_>>()?))
    }

    fn plain(bytes: &[u8]) -> Option<(i64, Vec<Quote>)> {
        let mut quotes = Vec::new();
        Some((read_plain_quotes(bytes, &mut quotes)?, quotes))
    }

    proptest! {
        #![proptest_config(qlive_testkit::seeded(100))]
        #[test]
        fn it_reads_a_sound_frame_and_never_differs_from_the_general_decoder(
            quotes in prop::collection::vec(sound_quote(), 0..3),
            time_ms in prop_oneof![Just(0), 0..i64::MAX],
            flipped in 1..=255u8,
        ) {
            let bytes = GatewayFrame { body: Some(Body::Quotes(QuoteList { quotes })), time_ms }.encode_to_vec();
            prop_assert_eq!(plain(&bytes), Some(general(&bytes).unwrap()));
            for at in 0..bytes.len() {
                let mut changed = bytes.clone();
                changed[at] ^= flipped;
                for bytes in [&changed, &bytes[..at], &[&bytes, &bytes[at..]].concat()] {
                    prop_assert!(plain(bytes).is_none() || plain(bytes) == general(bytes), "byte {}", at);
                }
            }
        }
    }
}
