//! A user's table of weights: a date, an instrument and a weight on each row.

use std::{collections::BTreeMap, path::Path};

use qlive_contracts::{BadInput, DatedTargets, Day, Locate, Symbol, Target, Targets};

use super::instrument::read_symbol;
use crate::table_reader::Table;

/// This is ten years of 800 names a day.
const MAX_ROWS: usize = 2_000_000;
const DATE: &[&str] = &["date", "datetime", "trade_date", "signal_date", "日期", "调仓日期"];
const CODE: &[&str] = &["instrument", "ts_code", "证券代码", "股票代码", "代码", "symbol", "stock_code", "code"];
const WEIGHT: &[&str] = &["weight", "target_weight", "权重", "目标权重"];
const NOTE: &[&str] = &["note", "备注"];

pub fn read_weights_file(path: &Path) -> Result<DatedTargets, BadInput> {
    let mut table = Table::open(path, &[DATE, CODE, WEIGHT, NOTE].concat())?;
    let date = table.column(DATE)?;
    let code = table.column(CODE)?;
    let weight = table.column(WEIGHT)?;
    let note = table.find(NOTE)?;
    let is_in_percent = table.unit(weight) == "%";

    let mut days: BTreeMap<Day, BTreeMap<Symbol, Target>> = BTreeMap::new();
    let mut rows = 0;
    while let Some(record) = table.next_record()? {
        rows += 1;
        if rows > MAX_ROWS {
            return Err(record.error(format_args!("a table of weights has at most {MAX_ROWS} rows")));
        }
        let day = record.day(date)?;
        let is_percent = is_in_percent || record.text(weight)?.ends_with(['%', '％']);
        let target = Target {
            symbol: read_symbol(record, code)?,
            weight: record.number(weight)? / if is_percent { 100.0 } else { 1.0 },
            note: note.map(|note| record.text(note)).transpose()?.unwrap_or_default().into_owned(),
        };
        target.check().map_err(|cause| record.error(cause))?;
        let symbol = target.symbol;
        if days.entry(day).or_default().insert(symbol, target.clone()).is_some_and(|earlier| earlier != target) {
            return Err(record.error(format_args!("{symbol} has an earlier row for {day} that says otherwise")));
        }
    }
    if days.is_empty() {
        return Err(BadInput::new(table.place(), "it has no weights; to sell everything, give one name a weight of 0"));
    }
    let checked = |(day, items): (Day, BTreeMap<Symbol, Target>)| {
        let targets = Targets::new(items.into_values().collect()).at(format_args!("{}, on {day}", table.place()))?;
        Ok((day, targets))
    };
    days.into_iter().map(checked).collect::<Result<_, _>>().map(DatedTargets)
}

#[cfg(test)]
mod tests {
    use qlive_testkit::{day, symbol};

    use super::*;

    fn read(text: &str) -> Result<DatedTargets, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read_weights_file(file.path()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_table_reads_the_same_however_it_was_saved() {
        let items = vec![Target::new(symbol("SH600000"), 0.5), Target::new(symbol("SZ000001"), 0.005)];
        let expected = DatedTargets([(day("2025-01-03"), Targets::new(items).unwrap())].into());
        for text in [
            "date,instrument,weight\n2025-01-03,SH600000,0.5\n2025-01-03,SZ000001,0.005\n",
            "\u{feff},Date,Code,Weight\r\n0,2025/1/3,1,0.5%\r\n1,2025/1/3,600000,50%\r\n",
            "日期\t代码\t权重(%)\n20250103\t000001.SZ\t0.5\n20250103\t600000.SH\t50\n20250103\t600000.SH\t50",
            "date;instrument;weight\n2025-01-03;SH600000;0,5\n2025-01-03;SZ000001;0,005\n",
        ] {
            assert_eq!(read(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn what_cannot_be_traded_is_named_with_its_place() {
        for (rows, expected) in [
            ("2025-01-03,SH600000,NaN", "line 2: the weight of SH600000 is not a number"),
            ("2025-01-03,SH600000,", "line 2: the weight of SH600000 is not a number"),
            ("2025-01-03,SH600000,30", "line 2: the weight of SH600000 is 30"),
            ("2025-01-03,AAPL,0.1", "line 2: column instrument"),
            ("2025-01-03,SH600000,0.1\n2025-01-03,SH600000,0.2", "line 3: SH600000 has an earlier row"),
            ("2025-01-03,SH600000,0.6\n2025-01-03,SZ000001,0.6", "on 2025-01-03: the weights sum to 1.2"),
            ("", "it has no weights"),
        ] {
            let result = read(&format!("date,instrument,weight\n{rows}"));
            assert!(result.as_ref().is_err_and(|cause| cause.contains(expected)), "{result:?}");
        }
    }
}
