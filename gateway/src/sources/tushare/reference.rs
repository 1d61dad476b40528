//! What Tushare knows besides bars. Each of these is empty for an account that has too few points.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{Calendar, Day, Profile, Symbol};
use serde::{Deserialize, Serialize};

use super::{client::Tushare, table::Table};
use crate::sources::error::SourceError;

/// Qlib's names of markets, with Tushare's codes of their indices.
const MARKETS: [(&str, &str); 4] =
    [("csi300", "399300.SZ"), ("csi500", "000905.SH"), ("csi800", "000906.SH"), ("csi1000", "000852.SH")];
/// Half a year's lists of the largest index just fit one reply.
const DAYS_PER_REQUEST: i32 = 150;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IndexWeight {
    pub date: Day,
    pub instrument: Symbol,
    /// A fraction of the index.
    pub weight: f64,
}

/// A dividend that was carried out. Each figure is for one share, and cash is before tax.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dividend {
    pub ex_date: Day,
    pub instrument: Symbol,
    pub cash: f64,
    pub bonus_shares: f64,
    pub stock_dividend: f64,
}

/// A name that a stock had. The exchanges mark ST only in names.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct NameSpan {
    pub instrument: Symbol,
    pub first_day: Day,
    pub last_day: Option<Day>,
    pub name: String,
    pub st: bool,
}

impl Tushare {
    pub fn markets() -> impl Iterator<Item = &'static str> {
        MARKETS.into_iter().map(|(name, _)| name)
    }

    fn table(&mut self, api: &'static str, parameters: &[(&str, &str)]) -> Result<Table, SourceError> {
        Ok(self.call_if_allowed(api, parameters)?.unwrap_or_default())
    }

    pub fn calendar(&mut self, first: Day, last: Day) -> Result<Option<Calendar>, SourceError> {
        let (start, end) = (first.compact(), last.compact());
        Ok(self.table("trade_cal", &[("exchange", "SSE"), ("start_date", &start), ("end_date", &end)])?.calendar())
    }

    /// Each stock's name, industry and listing date.
    pub fn profiles(&mut self) -> Result<BTreeMap<Symbol, Profile>, SourceError> {
        Ok(self.table("stock_basic", &[("list_status", "L")])?.profiles())
    }

    pub fn names(&mut self) -> Result<BTreeSet<NameSpan>, SourceError> {
        Ok(self.table("namechange", &[])?.names())
    }

    pub fn dividends(&mut self, ex_date: Day) -> Result<Vec<Dividend>, SourceError> {
        let mut dividends = self.table("dividend", &[("ex_date", &ex_date.compact())])?.dividends();
        dividends.retain(|dividend| dividend.ex_date == ex_date);
        Ok(dividends)
    }

    /// `market` is one of [`Tushare::markets`], and any other has no weights.
    pub fn weights(&mut self, market: &str, first: Day, last: Day) -> Result<Vec<IndexWeight>, SourceError> {
        let Some((_, index)) = MARKETS.iter().find(|(name, _)| name.eq_ignore_ascii_case(market)) else {
            return Ok(Vec::new());
        };
        let mut weights = Vec::new();
        let mut from = first;
        while from <= last {
            let to = from.plus(DAYS_PER_REQUEST).min(last);
            let (start, end) = (from.compact(), to.compact());
            let table =
                self.table("index_weight", &[("index_code", index), ("start_date", &start), ("end_date", &end)])?;
            weights.extend(table.weights().into_iter().filter(|weight| (from..=to).contains(&weight.date)));
            from = to.plus(1);
        }
        Ok(weights)
    }
}

impl Table {
    /// Returns `None` unless it has every day of its range, since a missing row would pass for a holiday.
    pub fn calendar(&self) -> Option<Calendar> {
        let days: BTreeMap<Day, bool> =
            self.rows().filter_map(|row| Some((row.day("cal_date")?, row.number("is_open")? == 1.0))).collect();
        let is_whole = days.keys().zip(days.keys().skip(1)).all(|(day, next)| day.plus(1) == *next);
        let open: Vec<Day> = days.into_iter().filter(|&(_, is_open)| is_open).map(|(day, _)| day).collect();
        Calendar::of_trading_days(&open).ok().filter(|_| is_whole)
    }

    pub fn profiles(&self) -> BTreeMap<Symbol, Profile> {
        let mut profiles = BTreeMap::new();
        for row in self.rows() {
            let [name, industry] = ["name", "industry"].map(|field| row.text(field).and_then(Profile::text));
            let profile = Profile { name, industry, listed_on: row.day("list_date"), ..Profile::default() };
            profiles.extend(row.symbol("ts_code").map(|symbol| (symbol, profile)));
        }
        profiles
    }

    /// Tushare sends each row twice.
    pub fn names(&self) -> BTreeSet<NameSpan> {
        let spans = self.rows().filter_map(|row| {
            let profile = Profile { name: Profile::text(row.text("name")?), ..Profile::default() };
            Some(NameSpan {
                instrument: row.symbol("ts_code")?,
                first_day: row.day("start_date")?,
                last_day: row.day("end_date"),
                st: profile.has_risk_warning(),
                name: profile.name?.to_string(),
            })
        });
        spans.collect()
    }

    /// A dividend has a row for each stage from its proposal on, and only the last stage counts.
    pub fn dividends(&self) -> Vec<Dividend> {
        let mut dividends = Vec::new();
        for row in self.rows().filter(|row| row.text("div_proc") == Some("实施")) {
            let Some((ex_date, instrument)) = row.day("ex_date").zip(row.symbol("ts_code")) else { continue };
            // Despite its name, `cash_div_tax` is the amount before tax.
            let [cash, bonus_shares, stock_dividend] =
                ["cash_div_tax", "stk_div", "stk_bo_rate"].map(|field| row.number(field).unwrap_or(0.0));
            let dividend = Dividend { ex_date, instrument, cash, bonus_shares, stock_dividend };
            if !dividends.contains(&dividend) {
                dividends.push(dividend);
            }
        }
        dividends
    }

    pub fn weights(&self) -> Vec<IndexWeight> {
        let weights = self.rows().filter_map(|row| {
            let weight = (row.number("weight")? * 1e6).round() / 1e8;
            Some(IndexWeight { date: row.day("trade_date")?, instrument: row.symbol("con_code")?, weight })
        });
        weights.collect()
    }
}
