//! Sina's quotes. They have exact counts of shares, and no price limits.

use qlive_contracts::{Exchange, Level, Profile, Quote, Symbol};
use qlive_market::is_index;

use super::{
    error::SourceError,
    snapshot::{Snapshot, Snapshots, Status},
    text_reply::{Fields, read_statements, timestamp},
    units,
};

pub(super) const ORIGIN: &str = "https://hq.sinajs.cn";
pub(super) const PATH: &str = "/list=";
/// Sina answers only a request that names this page.
pub(super) const REFERER: &str = "https://finance.sina.com.cn/";

pub fn read_quotes(text: &str) -> Result<Snapshots, SourceError> {
    read_statements(text, ("var hq_str_", ','), read_line)
}

fn read_line(symbol: Symbol, fields: &Fields<'_>) -> Result<Snapshot, String> {
    let mut quote = Quote::untraded(symbol, timestamp(&[fields.text(30)?, fields.text(31)?])?, fields.price(2)?);
    quote.open = fields.price(1)?;
    quote.last = fields.price(3)?;
    quote.high = fields.price(4)?;
    quote.low = fields.price(5)?;
    let amount = fields.number(9)?;
    let usual_unit = if is_index(symbol) && symbol.exchange() == Exchange::Shanghai { 100.0 } else { 1.0 };
    quote.volume = units::volume_in_shares(symbol, fields.number(8)?, amount, quote.last, usual_unit)?;
    quote.amount_cents = units::cents(amount)?;
    for (level, position) in quote.bids.iter_mut().chain(&mut quote.asks).zip((10..).step_by(2)) {
        *level = Level { size: units::shares(fields.number(position)?)?, price: fields.price(position + 1)? };
    }
    let status = match fields.text(32)? {
        "02" | "03" | "07" => Status::Suspended,
        "-1" | "-2" | "-3" => Status::NotListed,
        // The other codes halt it for only a part of the day.
        _ => Status::Trading,
    };
    Ok(Snapshot { quote, has_time: true, name: Profile::text(fields.text(0)?), status, limits: None })
}
