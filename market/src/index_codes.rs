//! Tells an index from a stock or a fund by its code.

use qlive_contracts::{Exchange, Symbol};

pub fn is_index(symbol: Symbol) -> bool {
    matches!(
        (symbol.exchange(), symbol.code() / 1000),
        (Exchange::Shanghai, 0 | 880 | 881 | 930..=932 | 999) | (Exchange::Shenzhen, 399) | (Exchange::Beijing, 899)
    )
}
