//! What a class is told of a day: bars up to the signal day and no later, with the instance's positions and fills.

use std::collections::BTreeSet;

use qlive_contracts::{Money, bundle::PythonClass};
use qlive_strategies::targets::DecisionDay;

use super::proto;

/// These take 400 MB.
const MAX_VALUES: usize = 100_000_000;

pub(super) fn decide_request(
    class: &PythonClass,
    code: &proto::Code,
    has_scores: bool,
    day: &DecisionDay<'_>,
) -> Result<proto::DecideRequest, String> {
    let book = &day.instance.book;
    let members = day.scores.scores.iter().map(|score| score.symbol);
    let in_use = members.clone().chain(book.positions.keys().copied());
    let columns: BTreeSet<usize> = in_use.filter_map(|symbol| day.index_of(symbol)).collect();
    let last = day.row.number();
    let rows: Vec<_> = ((last + 1).saturating_sub(class.lookback as usize)..=last)
        .filter_map(|number| day.row.back_to(number))
        .collect();
    let size = rows.len() * columns.len() * class.fields.len();
    if size > MAX_VALUES {
        return Err(format!(
            "its bars have {size} values, and the limit is {MAX_VALUES}; lower `lookback` or `fields`"
        ));
    }

    let field = |name: &String| {
        let mut values = Vec::with_capacity(4 * rows.len() * columns.len());
        for of_day in rows.iter().map(|row| row.values(name)) {
            values.extend(columns.iter().flat_map(|&column| of_day[column].to_le_bytes()));
        }
        proto::Field { name: name.clone(), values }
    };
    let positions = book.positions.iter().map(|(&symbol, position)| proto::Position {
        instrument: symbol.to_string(),
        quantity: position.quantity.0,
        price: day.price(symbol).as_f64(),
        cost: float(position.cost),
        sellable: day.sellable(symbol).0,
        opened_on: position.opened_on.to_string(),
    });
    let first_day = rows.first().map_or(day.signal_day(), |row| row.day());
    let fills = day.fills.iter().filter(|fill| fill.at.day() >= first_day).map(|fill| proto::Fill {
        date: if day.bar.is_some() { fill.at.to_string() } else { fill.at.day().to_string() },
        instrument: fill.symbol.to_string(),
        side: fill.side.to_string(),
        quantity: fill.quantity.0,
        price: fill.price.as_f64(),
    });
    let scores = day.scores.scores.iter().filter(|_| has_scores).map(|score| (score.symbol.to_string(), score.value));
    Ok(proto::DecideRequest {
        code: Some(code.clone()),
        signal_day: day.row.stamp().to_string(),
        trade_day: day.trade_day().to_string(),
        days: rows.iter().map(|row| row.stamp().to_string()).collect(),
        instruments: columns.iter().map(|&column| day.row.symbols()[column].to_string()).collect(),
        fields: class.fields.iter().map(field).collect(),
        members: members.map(|symbol| symbol.to_string()).collect(),
        scores: scores.collect(),
        cash: float(book.cash),
        equity: float(day.equity()),
        positions: positions.collect(),
        fills: fills.collect(),
    })
}

fn float(money: Money) -> f64 {
    money.try_into().unwrap_or_default()
}
