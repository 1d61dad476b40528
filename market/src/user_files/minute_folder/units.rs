//! Brings a source's volumes to shares and its amounts to CNY.

use std::collections::BTreeMap;

use qlive_contracts::{BadInput, Day, Symbol, VolumeUnit};

use super::daily;
use crate::{
    conventions::Basis,
    index_codes::is_index,
    provider::Provider,
    user_files::{
        minutes::Rows,
        options::Options,
        sheet::Sheet,
        units::{self, shift_point},
        warnings::Warnings,
    },
};

/// The daily bars of so many instruments are enough to show a source's unit.
const SAMPLED_INSTRUMENTS: usize = 20;

/// A single minute's rounded amount proves little, so the units are judged by each day's totals.
pub(super) fn convert(
    rows: &mut Rows,
    place: &str,
    mut options: Options,
    daily: Option<&Provider>,
    warnings: &mut Warnings,
) -> Result<(), BadInput> {
    let mut totals = day_totals(rows, place);
    if rows.amounts_are_derived {
        totals.columns.0.remove("amount");
    }
    let amounts_tell = totals.columns.has("amount") && !rows.bars.keys().all(|&symbol| is_index(symbol));
    if let Some(daily) = daily.filter(|_| !amounts_tell && options.volume_unit.is_none()) {
        options.volume_unit = unit_by_daily_bars(&totals, daily)?;
    }
    let [volume_power, amount_power] = units::powers(&totals, rows.units, &options, warnings)?;
    let amount_power = if rows.amounts_are_derived { volume_power } else { amount_power };
    for bar in rows.bars.values_mut().flatten() {
        if volume_power != 0 {
            bar.volume = shift_point(bar.volume, volume_power);
        }
        if amount_power != 0 {
            bar.amount = shift_point(bar.amount, amount_power);
        }
    }
    Ok(())
}

fn day_totals(rows: &Rows, place: &str) -> Sheet {
    const NAMES: [&str; 5] = ["high", "low", "close", "volume", "amount"];
    let mut days: BTreeMap<(Symbol, Day), [f64; 5]> = BTreeMap::new();
    for (&symbol, bars) in &rows.bars {
        for bar in bars {
            let [_, high, low, close] = bar.prices;
            let day = days.entry((symbol, bar.stamp.day())).or_insert([high, low, close, 0.0, 0.0]);
            *day = [day[0].max(high), day[1].min(low), close, day[3] + bar.volume, day[4] + bar.amount];
        }
    }
    let mut sheet = Sheet { place: place.to_owned(), keys: days.keys().copied().collect(), ..Sheet::default() };
    for (column, name) in NAMES.into_iter().enumerate() {
        let values = days.values().map(|day| if day[column] > 0.0 { day[column] } else { f64::NAN });
        sheet.columns.0.insert(name.to_owned(), values.collect());
    }
    sheet.columns.drop_empty();
    sheet
}

/// A day's bars add up to about its daily volume if they count shares, and to a hundredth of it if they count lots.
fn unit_by_daily_bars(totals: &Sheet, daily: &Provider) -> Result<Option<VolumeUnit>, BadInput> {
    let mut symbols: Vec<Symbol> = totals.keys.iter().map(|&(symbol, _)| symbol).collect();
    symbols.dedup();
    symbols.truncate(SAMPLED_INSTRUMENTS);
    let first = totals.keys.iter().map(|&(_, day)| day).min().unwrap_or(Day::MAX);
    let facts = daily::load(daily, &symbols, first)?;
    let volumes = totals.columns.get("volume");
    let ratio =
        |(row, (symbol, day)): (usize, &(Symbol, Day))| Some(facts.get(symbol)?.get(day)?.shares / volumes.at(row));
    let mut ratios: Vec<f64> = totals.keys.iter().enumerate().filter_map(ratio).collect();
    ratios.sort_by(f64::total_cmp);
    let daily_unit_is_known = daily.conventions().volume_unit_from != Basis::Assumed;
    Ok(match ratios.get(ratios.len() / 2) {
        Some(50.0..200.0) => Some(VolumeUnit::Lots),
        Some(0.5..2.0) if daily_unit_is_known => Some(VolumeUnit::Shares),
        _ => None,
    })
}
