//! Works out reference prices from TDX's list of dividends and splits.

use std::collections::BTreeMap;

use qlive_contracts::{Bar, Day, Price};

use super::replies::Action;
use crate::sources::units::tick_of;

const EX_DATE: u8 = 1;
const SPLIT: u8 = 11;

/// Gives each bar but the first its reference price. An action on a day without trading counts on the next bar.
pub(in crate::sources) fn set_references(bars: &mut BTreeMap<Day, Bar>, actions: &[Action]) -> Result<(), String> {
    let mut previous: Option<(Day, Price)> = None;
    for (&day, bar) in bars {
        let Some((previous_day, close)) = previous.replace((day, bar.close)) else { continue };
        bar.reference = close;
        for action in actions.iter().filter(|action| previous_day < action.day && action.day <= day) {
            let before = bar.reference.as_f64();
            let after = match (action.kind, action.values) {
                // Cash, bonus shares and rights are each for 10 shares.
                (EX_DATE, [cash, rights_price, bonus, rights]) => {
                    (before * 10.0 - cash + rights * rights_price) / (10.0 + bonus + rights)
                }
                (SPLIT, [_, _, ratio, _]) => before / ratio,
                _ => continue,
            };
            let tick = tick_of(bar.symbol).as_f64();
            // The exchanges round half up, and float32 may have put a half just below that.
            let rounded = Price::from_yuan((after / tick + 1e-3).round() * tick).filter(|price| price.is_positive());
            bar.reference = rounded.ok_or_else(|| format!("its action of {} leaves no price", action.day))?;
        }
    }
    Ok(())
}
