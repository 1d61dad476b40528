//! Reads a data folder as a source of rows.

use std::collections::BTreeSet;

use qlive_contracts::{BadInput, Symbol, bundle::Universe};

use super::{
    layout::field_name,
    options::Prices,
    sheet::{FACTOR, Sheet},
    units::{Hints, Units},
};
use crate::provider::Provider;

/// The fields that an import can keep.
pub(super) fn field_names(provider: &Provider) -> BTreeSet<String> {
    provider.field_names().into_iter().filter(|name| *name == field_name(name) && !name.is_empty()).collect()
}

pub(super) fn symbols(provider: &Provider) -> Result<Vec<Symbol>, BadInput> {
    Ok(provider.load(&Universe::Market("all".to_owned()), &[], provider.days().len())?.symbols().to_vec())
}

pub(super) fn unit_hints(provider: &Provider) -> Hints {
    Hints::new("", "", Some(Units::of_folder(&provider.conventions())))
}

/// The days on which these instruments have a close. The volume is divided by the factor, as Qlib expects.
pub(super) fn read(provider: &Provider, symbols: &[Symbol], fields: &[&str]) -> Result<Sheet, BadInput> {
    let history = provider.load(&Universe::Instruments(symbols.to_vec()), fields, 0)?;
    let rows: Vec<_> = (0..history.days().len()).map(|number| history.row(number)).collect();
    let cells = (0..history.symbols().len()).flat_map(|index| rows.iter().map(move |&row| (row, index)));
    let cells: Vec<_> = cells.filter(|&(row, index)| !row.value("close", index).is_nan()).collect();
    let mut sheet = Sheet { place: provider.root().display().to_string(), ..Sheet::default() };
    sheet.keys = cells.iter().map(|&(row, index)| (history.symbols()[index], row.day())).collect();
    let volume_needs_adjusting = !provider.conventions().volume_is_adjusted && fields.contains(&FACTOR);
    for &field in fields {
        let values = cells.iter().map(|&(row, index)| match field {
            "volume" if volume_needs_adjusting => row.exact(field, index) / row.exact(FACTOR, index),
            _ => row.exact(field, index),
        });
        sheet.columns.0.insert(field.to_owned(), values.collect());
    }
    sheet.columns.drop_empty();
    sheet.prices = sheet.columns.has(FACTOR).then_some(Prices::Backward);
    Ok(sheet)
}
