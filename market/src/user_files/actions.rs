//! Lists of dividends and splits, for bars that have neither a reference price nor a factor.

use std::{collections::BTreeMap, path::Path};

use qlive_contracts::{BadInput, Day, Symbol};

use super::{
    gathered::Gathered,
    instrument::read_symbol,
    options::Prices,
    sheet::{ADJ_FACTOR, Columns, FACTOR, Sheet},
};
use crate::table_reader::{Record, Table};

const MAX_ACTIONS: usize = 1_000_000;
const CODE: &[&str] = &["instrument", "ts_code", "证券代码", "基金代码", "股票代码", "代码", "symbol", "code"];
/// The first day at the new price.
const EX_DATE: &[&str] = &["ex_date", "除息日", "除权除息日", "除权日"];
/// A fund converts its units after this day's close.
const SPLIT_DATE: &[&str] = &["split_date", "拆分折算日", "折算日"];
const CASH: &[&str] = &["dividend_per_share", "dividend", "cash", "每份分红", "每股派息"];
const RATIO: &[&str] = &["split_ratio", "ratio", "拆分折算比例", "折算比例"];

/// One old share becomes `ratio` new ones, and is paid `cash`.
#[derive(Clone, Copy, PartialEq)]
struct Action {
    cash: Option<f64>,
    ratio: Option<f64>,
}

/// Each instrument's actions, by the first day that can have the new price.
#[derive(Default)]
pub(super) struct Actions(BTreeMap<(Symbol, Day), Action>);

impl Actions {
    pub(super) fn read(&mut self, path: &Path) -> Result<(), BadInput> {
        let mut table = Table::open(path, &[CODE, EX_DATE, SPLIT_DATE, CASH, RATIO].concat())?;
        let code = table.column(CODE)?;
        let (date, days_later) = match table.find(EX_DATE)? {
            None if let Some(column) = table.find(SPLIT_DATE)? => (column, 1),
            _ => (table.column(EX_DATE)?, 0),
        };
        let cash = table.find(CASH)?;
        let ratio = table.find(RATIO)?;
        if cash.or(ratio).is_none() {
            return Err(BadInput::new(
                table.place(),
                "it has neither of the columns dividend_per_share and split_ratio",
            ));
        }
        while let Some(record) = table.next_record()? {
            let key = (read_symbol(record, code)?, record.day(date)?.plus(days_later));
            let new = Action { cash: positive(record, cash)?, ratio: positive(record, ratio)? };
            let is_empty =
                |column: Option<usize>| column.is_none_or(|column| record.number(column).is_ok_and(f64::is_nan));
            if is_empty(cash) && is_empty(ratio) {
                return Err(record.error("it has neither a dividend nor a ratio"));
            }
            let known = self.0.entry(key).or_insert(new);
            *known = Action { cash: known.cash.or(new.cash), ratio: known.ratio.or(new.ratio) };
            if new.cash.is_some_and(|it| Some(it) != known.cash) || new.ratio.is_some_and(|it| Some(it) != known.ratio)
            {
                return Err(record.error(format_args!("{} has an earlier row of that day that says otherwise", key.0)));
            }
            if self.0.len() > MAX_ACTIONS {
                return Err(record.error(format_args!("an import has at most {MAX_ACTIONS} dividends and splits")));
            }
        }
        Ok(())
    }

    /// Gives each bar but an instrument's first the reference price that the exchange would have published.
    pub(super) fn reference_prices(&self, gathered: &Gathered, is_update: bool) -> Result<Sheet, BadInput> {
        let mut keys = Vec::new();
        let mut references = Vec::new();
        for &symbol in gathered.rows.keys() {
            let closes = unadjusted_closes(gathered, symbol)?;
            let between = |after: Day, until: Day| self.0.range((symbol, after.plus(1))..=(symbol, until));
            if let Some(&(first, _)) = closes.first()
                && is_update
                && let Some(&last_known) = gathered.days.range(..first).next_back()
                && between(last_known, first).next().is_some()
            {
                let cause = "it has a dividend or a split, and the new bars start there; include the day before";
                return Err(BadInput::new(format_args!("{symbol} on {first}"), cause));
            }
            for pair in closes.windows(2) {
                let ((before, close), (day, _)) = (pair[0], pair[1]);
                let after =
                    |price: f64, (_, it): (_, &Action)| (price - it.cash.unwrap_or(0.0)) / it.ratio.unwrap_or(1.0);
                let reference = between(before, day).fold(close, after);
                if reference <= 0.0 {
                    let cause =
                        format!("its dividend is more than its close of {close}; give it for one share, in CNY");
                    return Err(BadInput::new(format_args!("{symbol} on {day}"), cause));
                }
                keys.push((symbol, day));
                references.push(reference);
            }
        }
        let columns = Columns([("pre_close".to_owned(), references)].into());
        Ok(Sheet { place: "--actions".to_owned(), keys, columns, ..Sheet::default() })
    }
}

/// Zero, like an empty cell, means that the row has none.
fn positive(record: Record<'_>, column: Option<usize>) -> Result<Option<f64>, BadInput> {
    let Some(column) = column else { return Ok(None) };
    match record.number(column)? {
        value if value.is_nan() || value == 0.0 => Ok(None),
        value if value > 0.0 && value.is_finite() => Ok(Some(value)),
        value => Err(record.error_in(column, format_args!("{value} is not a positive number"))),
    }
}

fn unadjusted_closes(gathered: &Gathered, symbol: Symbol) -> Result<Vec<(Day, f64)>, BadInput> {
    let mut closes = BTreeMap::new();
    for origin in &gathered.rows[&symbol] {
        let sheet = &gathered.sheets[origin.sheet as usize];
        let has_ex_dates = ["pre_close", "change", ADJ_FACTOR, FACTOR].iter().any(|name| sheet.columns.has(name));
        if has_ex_dates || sheet.prices.is_some_and(|prices| prices != Prices::Unadjusted) {
            return Err(BadInput::new(&sheet.place, "it shows its ex-dates already, so leave --actions out"));
        }
        let close = sheet.columns.get("close").at(origin.row as usize);
        if !close.is_nan() {
            closes.insert(origin.day, close);
        }
    }
    Ok(closes.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use qlive_contracts::bundle::Universe;
    use qlive_policies::{Library, ids};
    use qlive_testkit::day;

    use crate::{
        Provider,
        user_files::{Import, Options},
    };

    const BARS: &str = "date,code,close\n2025-01-02,510300,4\n2025-01-03,510300,3\n2025-01-07,510300,1.5\n";

    /// Returns the last day's factor.
    fn import(bars: &str, actions: &str) -> Result<f32, String> {
        let folder = tempfile::tempdir().unwrap();
        let [bars_file, actions_file, out] = ["bars.csv", "actions.csv", "out"].map(|name| folder.path().join(name));
        fs::write(&bars_file, bars).unwrap();
        fs::write(&actions_file, actions).unwrap();
        let mut import = Import::new(&out, Options::default()).unwrap();
        import.add_paths(&[bars_file]).unwrap();
        import.add_actions(&[actions_file]).map_err(|error| error.to_string())?;
        import.finish().unwrap();
        let history = Provider::open(&out).unwrap().load(&Universe::Market("all".into()), &["factor"], 0).unwrap();
        let as_of = Library::built_in().as_of(ids::AS_OF).unwrap();
        Ok(history.at_close(day("2025-01-07"), &as_of).unwrap().value("factor", 0))
    }

    #[test]
    fn an_action_counts_on_the_first_bar_at_the_new_price() {
        assert_eq!(import(BARS, "code,ex_date,dividend\n510300,2025-01-03,0.8"), Ok(1.25));
        assert_eq!(import(BARS, "code,split_date,split_ratio\n510300,2025-01-03,2"), Ok(2.0));
        // The fund did not trade on this ex-date.
        assert_eq!(import(BARS, "code,ex_date,dividend,ratio\n510300,2025-01-06,0.6,2"), Ok(2.5));
    }

    #[test]
    fn what_would_give_a_wrong_factor_is_refused() {
        for (bars, rows, cause) in [
            (BARS, "510300,2025-01-03,8", "more than its close of 4"),
            (BARS, "510300,2025-01-03,", "line 2: it has neither"),
            (BARS, "510300,2025-01-03,0.1\n510300,2025-01-03,0.2", "line 3: SH510300 has an earlier row"),
            (
                "date,code,close,adj_factor\n2025-01-02,510300,4,1",
                "510300,2025-01-03,0.1",
                "shows its ex-dates already",
            ),
        ] {
            let result = import(bars, &format!("code,ex_date,dividend\n{rows}"));
            assert!(result.as_ref().is_err_and(|error| error.contains(cause)), "{result:?}");
        }
    }
}
