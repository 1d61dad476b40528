//! The terms of the funds that differ from their board. A home's `instruments.csv` adds to these and corrects them.

use qlive_contracts::{Exchange, Profile, Symbol};
use rust_decimal::dec;

/// What is known of an instrument's terms from its code alone.
pub fn usual_terms(symbol: Symbol) -> Profile {
    // These hold bonds, money, gold, commodity futures or foreign shares. Shenzhen's codes mostly have no pattern.
    let has_same_day_resale = matches!(
        (symbol.exchange(), symbol.code()),
        (Exchange::Shanghai, 510_900 | 511_000..=511_999 | 513_000..=513_999 | 518_000..=518_999 | 520_500..=520_999)
            | (Exchange::Shenzhen, 159_000..=159_099 | 159_649 | 159_816 | 159_920 | 159_934 | 159_937 | 159_941)
            | (Exchange::Shenzhen, 159_972 | 159_980 | 159_981 | 159_985)
    );
    // These hold stocks of the STAR Market, whose own limit is 20%.
    let has_wide_limit = matches!((symbol.exchange(), symbol.code()), (Exchange::Shanghai, 588_000..=589_999));
    Profile {
        same_day_resale: has_same_day_resale.then_some(true),
        limit_rate: has_wide_limit.then_some(dec!(0.2)),
        ..Profile::default()
    }
}
