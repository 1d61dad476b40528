//! Reads the values of a reply's body in order.

use qlive_contracts::{Day, Exchange, Symbol};

/// A market's number is its position here.
pub(super) const MARKETS: [Exchange; 3] = [Exchange::Shenzhen, Exchange::Shanghai, Exchange::Beijing];
/// No price or size needs more bits, and sums of such numbers cannot overflow.
const MOST_VARINT_BITS: u32 = 48;

pub(super) struct Cursor<'a>(pub(super) &'a [u8]);

impl Cursor<'_> {
    pub(super) fn bytes<const COUNT: usize>(&mut self) -> Result<[u8; COUNT], String> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or("it ends too early")?;
        self.0 = rest;
        Ok(*bytes)
    }

    pub(super) fn u8(&mut self) -> Result<u8, String> {
        self.bytes().map(u8::from_le_bytes)
    }

    pub(super) fn u16(&mut self) -> Result<u16, String> {
        self.bytes().map(u16::from_le_bytes)
    }

    pub(super) fn f32(&mut self) -> Result<f64, String> {
        Ok(f32::from_le_bytes(self.bytes()?).into())
    }

    /// The first byte has the sign in bit 6, and each byte says in bit 7 whether another follows.
    pub(super) fn varint(&mut self) -> Result<i64, String> {
        let first = self.u8()?;
        let mut value = i64::from(first & 0x3f);
        let mut byte = first;
        let mut bits = 6;
        while byte & 0x80 != 0 {
            if bits >= MOST_VARINT_BITS {
                return Err("it has a number that is too long".to_owned());
            }
            byte = self.u8()?;
            value |= i64::from(byte & 0x7f) << bits;
            bits += 7;
        }
        Ok(if first & 0x40 == 0 { value } else { -value })
    }

    pub(super) fn varints<const COUNT: usize>(&mut self) -> Result<[i64; COUNT], String> {
        let mut values = [0; COUNT];
        for value in &mut values {
            *value = self.varint()?;
        }
        Ok(values)
    }

    /// A number of the form YYYYMMDD.
    pub(super) fn day(&mut self) -> Result<Day, String> {
        let number = u32::from_le_bytes(self.bytes()?);
        let day = Day::from_ymd((number / 10_000) as i32, number / 100 % 100, number % 100);
        day.filter(|_| (1990..2100).contains(&(number / 10_000))).ok_or_else(|| format!("{number} is not a date"))
    }

    /// `None` for a code that is not six digits.
    pub(super) fn code(&mut self, exchange: Exchange) -> Result<Option<Symbol>, String> {
        let digits = self.bytes::<6>()?;
        let code = digits.iter().try_fold(0, |code, &digit| Some(code * 10 + char::from(digit).to_digit(10)?));
        Ok(code.map(|code| Symbol::new(exchange, code)))
    }

    pub(super) fn symbol(&mut self) -> Result<Symbol, String> {
        let exchange = *MARKETS.get(usize::from(self.u8()?)).ok_or("it names an unknown market")?;
        Ok(self.code(exchange)?.ok_or("it has a code that is not six digits")?)
    }

    pub(super) fn end(&self) -> Result<(), String> {
        if self.0.is_empty() { Ok(()) } else { Err(format!("it has {} bytes too many", self.0.len())) }
    }
}
