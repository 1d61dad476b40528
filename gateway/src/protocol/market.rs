//! Quotes, instruments and corporate actions.

use qlive_contracts::{
    Bar, CorporateAction, DEPTH, Day, Distribution, InstrumentDay, Level, Price, PriceLimits, Profile, Quote, Shares,
    Timestamp,
};
use rust_decimal::{Decimal, dec};

use crate::proto;

pub(super) fn price(field: &str, yuan: f64) -> Result<Price, String> {
    Price::from_yuan(yuan).ok_or_else(|| format!("{field}: {yuan} is not a price"))
}

#[inline]
pub(super) fn amount_cents(yuan: f64) -> Option<i64> {
    let raised = yuan * 100.0 + 0.5;
    (raised > 0.0 && raised.is_finite()).then_some(raised as i64)
}

fn levels(field: &str, prices: &[f64], sizes: &[i64]) -> Result<[Level; DEPTH], String> {
    if prices.len() != sizes.len() {
        return Err(format!("{field}: {} prices, but {} sizes", prices.len(), sizes.len()));
    }
    let mut levels = [Level::default(); DEPTH];
    for (level, (&yuan, &size)) in levels.iter_mut().zip(prices.iter().zip(sizes)) {
        *level = Level { price: price(field, yuan)?, size: Shares(size) };
    }
    Ok(levels)
}

impl TryFrom<&proto::Quote> for Quote {
    type Error = String;

    fn try_from(quote: &proto::Quote) -> Result<Self, String> {
        let amount_cents =
            amount_cents(quote.amount).ok_or_else(|| format!("amount: {} is not an amount", quote.amount))?;
        let quote = Self {
            symbol: quote.symbol.parse()?,
            at: Timestamp::checked(quote.time_ms).map_err(|cause| format!("time_ms: {cause}"))?,
            reference: price("reference", quote.reference)?,
            open: price("open", quote.open)?,
            high: price("high", quote.high)?,
            low: price("low", quote.low)?,
            last: price("last", quote.last)?,
            volume: Shares(quote.volume),
            amount_cents,
            bids: levels("bid_prices", &quote.bid_prices, &quote.bid_sizes)?,
            asks: levels("ask_prices", &quote.ask_prices, &quote.ask_sizes)?,
        };
        quote.validate()?;
        Ok(quote)
    }
}

impl From<&Quote> for proto::Quote {
    fn from(quote: &Quote) -> Self {
        Self {
            symbol: quote.symbol.to_string(),
            time_ms: quote.at.millis(),
            reference: quote.reference.as_f64(),
            open: quote.open.as_f64(),
            high: quote.high.as_f64(),
            low: quote.low.as_f64(),
            last: quote.last.as_f64(),
            volume: quote.volume.0,
            amount: quote.amount_cents as f64 / 100.0,
            bid_prices: quote.bids.iter().map(|level| level.price.as_f64()).collect(),
            bid_sizes: quote.bids.iter().map(|level| level.size.0).collect(),
            ask_prices: quote.asks.iter().map(|level| level.price.as_f64()).collect(),
            ask_sizes: quote.asks.iter().map(|level| level.size.0).collect(),
        }
    }
}

fn per_share(field: &str, text: &str) -> Result<Decimal, String> {
    let amount = if text.is_empty() { Some(Decimal::ZERO) } else { text.parse().ok() };
    let amount = amount.filter(|amount| (Decimal::ZERO..=dec!(1000)).contains(amount));
    amount.ok_or_else(|| format!("{field}: {text:?} is not a decimal from 0 to 1000"))
}

fn distribution(cash: &str, bonus_shares: &str, stock_dividend: &str) -> Result<Option<Distribution>, String> {
    let cash = per_share("cash_per_share", cash)?;
    let bonus_shares = per_share("bonus_shares_per_share", bonus_shares)?;
    let stock_dividend = per_share("stock_dividend_per_share", stock_dividend)?;
    if stock_dividend > bonus_shares {
        return Err("stock_dividend_per_share: it is part of bonus_shares_per_share, so it cannot be more".to_owned());
    }
    Ok((!(cash + bonus_shares).is_zero()).then_some(Distribution { cash, bonus_shares, stock_dividend }))
}

impl TryFrom<&proto::CorporateAction> for CorporateAction {
    type Error = String;

    fn try_from(action: &proto::CorporateAction) -> Result<Self, String> {
        let rights_per_share = per_share("rights_per_share", &action.rights_per_share)?;
        let rights_price = price("rights_price", action.rights_price)?;
        Ok(Self {
            symbol: action.symbol.parse()?,
            day: action.day.parse()?,
            distribution: distribution(
                &action.cash_per_share,
                &action.bonus_shares_per_share,
                &action.stock_dividend_per_share,
            )?,
            rights: (!rights_per_share.is_zero()).then_some((rights_per_share, rights_price)),
            is_delisted: action.is_delisted,
        })
    }
}

pub(crate) fn daily_bar(bar: &proto::DailyBar) -> Result<(Day, Bar), String> {
    let [open, high, low, close] =
        [price("open", bar.open)?, price("high", bar.high)?, price("low", bar.low)?, price("close", bar.close)?];
    if !low.is_positive() || low > open.min(close) || high < open.max(close) {
        return Err(format!(
            "the open {open} and the close {close} do not lie between the low {low} and the high {high}"
        ));
    }
    if !(0..=Shares::MAX.0).contains(&bar.volume) || !(0.0..1e16).contains(&bar.amount) {
        return Err("the volume or the amount is out of range".to_owned());
    }
    let symbol = bar.symbol.parse()?;
    let reference = price("reference", bar.reference)?;
    let volume = Shares(bar.volume);
    let amount_cents = (bar.amount * 100.0).round() as i64;
    Ok((bar.day.parse()?, Bar { symbol, reference, open, high, low, close, volume, amount_cents }))
}

impl TryFrom<&proto::Instrument> for InstrumentDay {
    type Error = String;

    fn try_from(details: &proto::Instrument) -> Result<Self, String> {
        let reference = price("reference", details.reference)?;
        if !reference.is_positive() {
            return Err("reference: the previous close is missing".to_owned());
        }
        let limits =
            PriceLimits { down: price("limit_down", details.limit_down)?, up: price("limit_up", details.limit_up)? };
        let has_limits = limits.down.is_positive() || limits.up.is_positive();
        if has_limits && !limits.contains(reference) {
            let PriceLimits { down, up } = limits;
            return Err(format!("the limits {down} to {up} do not enclose the reference {reference}"));
        }
        let listed_on = (!details.listed_on.is_empty()).then(|| details.listed_on.parse());
        Ok(Self {
            symbol: details.symbol.parse()?,
            day: details.day.parse()?,
            reference,
            limits: has_limits.then_some(limits),
            suspended: details.suspended,
            distribution: distribution(
                &details.cash_per_share,
                &details.bonus_shares_per_share,
                &details.stock_dividend_per_share,
            )?,
            profile: Profile {
                name: Profile::text(&details.name),
                industry: Profile::text(&details.industry),
                listed_on: listed_on.transpose().map_err(|cause| format!("listed_on: {cause}"))?,
                ..Profile::default()
            },
        })
    }
}

impl From<&InstrumentDay> for proto::Instrument {
    fn from(details: &InstrumentDay) -> Self {
        let per_share = |part: fn(Distribution) -> Decimal| {
            details.distribution.map(|paid| part(paid).to_string()).unwrap_or_default()
        };
        Self {
            symbol: details.symbol.to_string(),
            day: details.day.to_string(),
            reference: details.reference.as_f64(),
            limit_down: details.limits.map_or(0.0, |limits| limits.down.as_f64()),
            limit_up: details.limits.map_or(0.0, |limits| limits.up.as_f64()),
            suspended: details.suspended,
            cash_per_share: per_share(|distribution| distribution.cash),
            bonus_shares_per_share: per_share(|distribution| distribution.bonus_shares),
            stock_dividend_per_share: per_share(|distribution| distribution.stock_dividend),
            name: details.profile.name.as_deref().unwrap_or_default().to_owned(),
            industry: details.profile.industry.as_deref().unwrap_or_default().to_owned(),
            listed_on: details.profile.listed_on.map(|day| day.to_string()).unwrap_or_default(),
        }
    }
}
