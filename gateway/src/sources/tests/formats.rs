//! Writes a quote as each vendor would, with its units and its rounding.

use qlive_config::QuoteVendor;

use super::*;

pub(super) const VENDORS: [QuoteVendor; 3] = [QuoteVendor::Tencent, QuoteVendor::Sina, QuoteVendor::Tdx];

fn lots(shares: Shares) -> i64 {
    (shares.0 + 50) / 100
}

/// For a main-board stock.
pub(super) fn reply(vendor: QuoteVendor, quotes: &[Quote]) -> Vec<u8> {
    match vendor {
        QuoteVendor::Tencent => quotes.iter().flat_map(|quote| tencent_line(quote).into_bytes()).collect(),
        QuoteVendor::Sina => quotes.iter().flat_map(|quote| sina_line(quote).into_bytes()).collect(),
        QuoteVendor::Tdx => {
            [0, 0, quotes.len() as u8, 0].into_iter().chain(quotes.iter().flat_map(tdx_record)).collect()
        }
    }
}

pub(super) fn read(
    vendor: QuoteVendor,
    reply: &[u8],
    now: qlive_contracts::Timestamp,
) -> Result<Snapshots, SourceError> {
    match vendor {
        QuoteVendor::Tencent => tencent::read_quotes(&GBK.decode(reply).0),
        QuoteVendor::Sina => sina::read_quotes(&GBK.decode(reply).0),
        QuoteVendor::Tdx => tdx::read_quotes(reply, now),
    }
}

fn clock_time(quote: &Quote) -> String {
    quote.at.time().to_string()[..8].to_owned()
}

fn tencent_line(quote: &Quote) -> String {
    let key = quote.symbol.to_string().to_lowercase();
    let mut fields = vec![String::new(); 88];
    fields[2] = key[2..].to_owned();
    for (position, price) in [(3, quote.last), (4, quote.reference), (5, quote.open), (33, quote.high), (34, quote.low)]
    {
        fields[position] = price.to_string();
    }
    fields[6] = lots(quote.volume).to_string();
    for (level, position) in quote.bids.iter().chain(&quote.asks).zip((9..).step_by(2)) {
        fields[position] = level.price.to_string();
        fields[position + 1] = lots(level.size).to_string();
    }
    fields[30] = quote.at.day().compact() + &clock_time(quote).replace(':', "");
    fields[35] = format!("{}/{}/{}", quote.last, fields[6], quote.amount_cents / 100);
    format!("v_{key}=\"{}\";\n", fields.join("~"))
}

fn sina_line(quote: &Quote) -> String {
    let Quote { open, reference, last, high, low, volume, .. } = quote;
    let book: String =
        quote.bids.iter().chain(&quote.asks).map(|level| format!("{},{},", level.size, level.price)).collect();
    let (key, amount) = (quote.symbol.to_string().to_lowercase(), quote.amount_cents as f64 / 100.0);
    let (day, time) = (quote.at.day(), clock_time(quote));
    format!(
        "var hq_str_{key}=\"x,{open},{reference},{last},{high},{low},0,0,{volume},{amount},{book}{day},{time},00\";\n"
    )
}

fn varints(values: impl IntoIterator<Item = i64>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for value in values {
        bytes.push((value.abs() & 0x3f) as u8 | if value < 0 { 0x40 } else { 0 });
        let mut rest = value.abs() >> 6;
        while rest > 0 {
            *bytes.last_mut().unwrap() |= 0x80;
            bytes.push((rest & 0x7f) as u8);
            rest >>= 7;
        }
    }
    bytes
}

fn tdx_record(quote: &Quote) -> Vec<u8> {
    let name = quote.symbol.to_string();
    let from_last = |price: Price| (price.0 - quote.last.0) / 10;
    let prices = [quote.reference, quote.open, quote.high, quote.low].map(from_last);
    let levels = quote.bids.iter().zip(&quote.asks);
    let book =
        levels.flat_map(|(bid, ask)| [from_last(bid.price), from_last(ask.price), lots(bid.size), lots(ask.size)]);
    [
        [&[u8::from(name.starts_with("SH"))], &name.as_bytes()[2..], &[0, 0]].concat(),
        varints([quote.last.0 / 10].into_iter().chain(prices).chain([14_999_212, 0, lots(quote.volume), 0])),
        (quote.amount_cents as f32 / 100.0).to_le_bytes().to_vec(),
        varints([0; 4].into_iter().chain(book)),
        vec![0; 10],
    ]
    .concat()
}
