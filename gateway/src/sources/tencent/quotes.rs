//! Reads Tencent's quotes. One line has the book, the reference price, both limits and any suspension.

use qlive_contracts::{Level, Price, PriceLimits, Profile, Quote, Symbol};

use crate::sources::{
    error::SourceError,
    snapshot::{Snapshot, Snapshots, Status},
    text_reply::{Fields, read_statements, timestamp},
    units,
};

pub(in crate::sources) const ORIGIN: &str = "https://qt.gtimg.cn";
pub(in crate::sources) const PATH: &str = "/q=";

pub fn read_quotes(text: &str) -> Result<Snapshots, SourceError> {
    read_statements(text, ("v_", '~'), read_line)
}

/// Volume counts lots, except on the STAR Market.
pub(super) fn usual_unit(symbol: Symbol) -> f64 {
    if matches!(symbol.code() / 1000, 688 | 689) { 1.0 } else { units::lot_of(symbol) }
}

fn read_line(symbol: Symbol, fields: &Fields<'_>) -> Result<Snapshot, String> {
    if fields.text(2)?.parse() != Ok(symbol.code()) {
        return Err("its line has another instrument's code".to_owned());
    }
    let mut quote = Quote::untraded(symbol, timestamp(&[fields.text(30)?])?, fields.price(4)?);
    quote.last = fields.price(3)?;
    quote.open = fields.price(5)?;
    quote.high = fields.price(33)?;
    quote.low = fields.price(34)?;
    // This field is `last/volume/amount`. The amount's own field is rounded to 10,000 CNY.
    let amount = fields.text(35)?.rsplit('/').next().and_then(|amount| amount.parse().ok());
    let amount: f64 = amount.ok_or("field 35 does not end in an amount")?;
    quote.volume = units::volume_in_shares(symbol, fields.number(6)?, amount, quote.last, usual_unit(symbol))?;
    quote.amount_cents = units::cents(amount)?;
    for (level, position) in quote.bids.iter_mut().chain(&mut quote.asks).zip((9..).step_by(2)) {
        let size = units::shares(fields.number(position + 1)? * units::lot_of(symbol))?;
        *level = Level { price: fields.price(position)?, size };
    }
    let status = match fields.text(40)? {
        "S" => Status::Suspended,
        "D" | "U" => Status::NotListed,
        _ => Status::Trading,
    };
    // An index or a day without limits has -1 here, or nothing.
    let limit = |text: &str| Price::from_yuan(text.parse().ok()?).filter(|price| price.is_positive());
    let limits = limit(fields.text(48)?).zip(limit(fields.text(47)?)).map(|(down, up)| PriceLimits { down, up });
    if limits.is_some_and(|limits| !limits.contains(quote.reference)) {
        return Err("its limits do not enclose its reference price".to_owned());
    }
    Ok(Snapshot { quote, has_time: true, name: Profile::text(fields.text(1)?), status, limits })
}
