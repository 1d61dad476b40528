//! Instrument codes, and a map from them that is quick enough for every quote.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

const CODES: u32 = 1_000_000;

/// The exchanges are in alphabetical order, so that symbols sort as their names do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exchange {
    Beijing,
    Shanghai,
    Shenzhen,
}

const EXCHANGES: [(Exchange, &[&str]); 3] = [
    (Exchange::Beijing, &["BJ", "BSE", "BJSE"]),
    (Exchange::Shanghai, &["SH", "SS", "SSE", "XSHG", "SHSE"]),
    (Exchange::Shenzhen, &["SZ", "SZSE", "XSHE"]),
];

/// An exchange and a six-digit code. Shown as `SH600000`; read in any usual spelling.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(u32);

impl Symbol {
    pub fn new(exchange: Exchange, code: u32) -> Self {
        assert!(code < CODES, "a code has six digits");
        Self(exchange as u32 * CODES + code)
    }

    /// The inverse of [`Symbol::number`].
    pub fn from_number(number: u32) -> Option<Self> {
        (number < 3 * CODES).then_some(Self(number))
    }

    /// The number by which tapes store the symbol.
    pub fn number(self) -> u32 {
        self.0
    }

    /// Reads `SH600000` and `600000.SH` quickly, and no other spelling.
    #[inline]
    pub fn from_plain(text: &[u8]) -> Option<Self> {
        let (exchange, digits) = match text.len() {
            8 => text.split_at(2),
            9 if text[6] == b'.' => (&text[7..], &text[..6]),
            _ => return None,
        };
        let exchange = match exchange {
            b"SH" => Exchange::Shanghai,
            b"SZ" => Exchange::Shenzhen,
            b"BJ" => Exchange::Beijing,
            _ => return None,
        };
        let code = digits.iter().try_fold(0, |code, digit| Some(code * 10 + char::from(*digit).to_digit(10)?))?;
        Some(Self::new(exchange, code))
    }

    pub fn exchange(self) -> Exchange {
        EXCHANGES[(self.0 / CODES) as usize].0
    }

    pub fn code(self) -> u32 {
        self.0 % CODES
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = [0; 8];
        let (exchange, digits) = text.split_at_mut(2);
        exchange.copy_from_slice(EXCHANGES[(self.0 / CODES) as usize].1[0].as_bytes());
        let mut code = self.code();
        for digit in digits.iter_mut().rev() {
            *digit = b'0' + (code % 10) as u8;
            code /= 10;
        }
        f.write_str(str::from_utf8(&text).expect("letters and digits are text"))
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Symbol {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(symbol) = Self::from_plain(text.as_bytes()) {
            return Ok(symbol);
        }
        let trimmed = text.trim();
        let digits = trimmed.trim_matches(|c: char| !c.is_ascii_digit());
        let market = trimmed.strip_prefix(digits).or(trimmed.strip_suffix(digits)).unwrap_or(trimmed);
        let market = market.trim_matches(['.', '#', '_', '-', ':', ' ']);
        let exchange = EXCHANGES.iter().find(|(_, names)| names.iter().any(|n| n.eq_ignore_ascii_case(market)));
        match (exchange, digits.parse()) {
            (Some(&(exchange, _)), Ok(code)) if digits.len() == 6 => Ok(Self::new(exchange, code)),
            // 000001 is an index in Shanghai and a bank in Shenzhen, so the exchange is never guessed.
            _ => Err(format!("{text:?} is not an instrument; write exchange and code, as SH600000 or 600000.SH")),
        }
    }
}

impl Serialize for Symbol {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { self.0.serialize(serializer) }
    }
}

impl<'de> Deserialize<'de> for Symbol {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return String::deserialize(deserializer)?.parse().map_err(D::Error::custom);
        }
        Self::from_number(u32::deserialize(deserializer)?).ok_or_else(|| D::Error::custom("unknown exchange"))
    }
}

const PAGE: usize = 1024;

/// Values held densely and found from a symbol by two array reads, for the quote path.
#[derive(Debug, Clone)]
pub struct SymbolMap<T> {
    /// One more than the index into `values`; 0 where there is none.
    pages: Vec<Option<Box<[u32; PAGE]>>>,
    values: Vec<T>,
}

impl<T> Default for SymbolMap<T> {
    fn default() -> Self {
        Self { pages: vec![None; (3 * CODES as usize).div_ceil(PAGE)], values: Vec::new() }
    }
}

impl<T> SymbolMap<T> {
    fn index(&self, symbol: Symbol) -> Option<usize> {
        let page = self.pages[symbol.0 as usize / PAGE].as_ref()?;
        (page[symbol.0 as usize % PAGE] as usize).checked_sub(1)
    }

    pub fn get(&self, symbol: Symbol) -> Option<&T> {
        self.index(symbol).map(|index| &self.values[index])
    }

    pub fn get_mut(&mut self, symbol: Symbol) -> Option<&mut T> {
        self.index(symbol).map(|index| &mut self.values[index])
    }

    pub fn insert(&mut self, symbol: Symbol, value: T) -> Option<T> {
        if let Some(held) = self.get_mut(symbol) {
            return Some(std::mem::replace(held, value));
        }
        self.values.push(value);
        let page = self.pages[symbol.0 as usize / PAGE].get_or_insert_with(|| Box::new([0; PAGE]));
        page[symbol.0 as usize % PAGE] = self.values.len() as u32;
        None
    }

    /// The values are in the order of first insertion.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    pub fn into_values(self) -> Vec<T> {
        self.values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_spelling_is_read() {
        for (shown, spellings) in [
            ("SH600000", "600000.SH SH600000 600000.XSHG 600000.SSE sh.600000 sh600000 600000.SS SH#600000 SSE:600000"),
            ("SZ000001", "000001.SZ SZ000001 000001.XSHE 000001.SZSE sz.000001 sz000001"),
            ("BJ920002", "920002.BJ BJ920002 920002.BJSE 920002.BSE bj920002"),
        ] {
            for spelling in spellings.split(' ') {
                assert_eq!(spelling.parse::<Symbol>().unwrap().to_string(), shown);
            }
        }
    }

    #[test]
    fn the_exchange_is_never_guessed() {
        for text in ["000001", "", "SH", "SH60000", "SH6000000", "HK600000", "SH600000.SZ", "SH60é000", "../sh600000"]
        {
            assert!(text.parse::<Symbol>().is_err(), "{text}");
        }
        assert_ne!("000001.SH".parse::<Symbol>(), "000001.SZ".parse());
    }
}
