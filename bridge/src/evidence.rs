//! Reads the research run's own outputs from a bundle.

use qlive_contracts::{
    BadInput, Day, Stamp, Symbol,
    bundle::{Backtest, Bundle},
};
use qlive_market::user_files::{Record, Table};
use qlive_replay::{
    Balance, Evidence, Frame, KernelPosition, KernelReplay, OrderRow, PositionRow, Prediction, QlibEvidence, Replay,
    Trade,
};

/// 4 GiB: a sample is far smaller.
const MAX_VALUES: usize = 1 << 29;
const DATE: [&str; 3] = ["date", "datetime", "dt"];

pub fn read_evidence(bundle: &Bundle) -> Result<Evidence, BadInput> {
    match bundle.manifest().research.backtest {
        Backtest::Qlib(_) => of_qlib(bundle).map(|evidence| Evidence::Qlib(evidence.into())),
        Backtest::QuantEam(_) => of_kernel(bundle).map(Evidence::QuantEam),
    }
}

fn of_qlib(bundle: &Bundle) -> Result<QlibEvidence, BadInput> {
    let mut files = EvidenceFiles::new(bundle);
    let scores = files.rows("pred.parquet", "date instrument score", "label", |row| {
        Ok(Prediction { date: row.stamp(0)?, instrument: row.symbol(1)?, score: row.number(2)?, label: row.number(3)? })
    })?;
    let orders =
        files.rows("orders.csv", "date instrument side amount deal_amount price value cost", "factor", |row| {
            Ok(OrderRow {
                date: row.stamp(0)?,
                instrument: row.symbol(1)?,
                side: row.record.parse(row.at(2))?,
                amount: row.number(3)?,
                deal_amount: row.number(4)?,
                price: row.number(5)?,
                value: row.number(6)?,
                cost: row.number(7)?,
                factor: row.number(8)?,
            })
        })?;
    let positions = files.rows("positions.csv", "date instrument amount", "price weight count_day", |row| {
        Ok(PositionRow {
            date: row.stamp(0)?,
            instrument: row.symbol(1)?,
            amount: row.number(2)?,
            price: row.number(3)?,
            weight: row.number(4)?,
            count_day: (row.number(5)? as u32).min(1_000_000),
        })
    })?;
    let mut balances = files.rows("report.csv", "date account", "cash", |row| {
        Ok(Balance { date: row.stamp(0)?, account: row.number(1)?, cash: row.number(2)? })
    })?;
    if let Some(balances) = &mut balances {
        balances.sort_by_key(|balance| balance.date);
    }
    let features = frame(bundle, "features_sample.parquet")?;
    let inputs = frame(bundle, "inputs_sample.parquet")?;
    Ok(QlibEvidence { features, inputs, scores, orders, positions, balances, own_files: files.own })
}

fn of_kernel(bundle: &Bundle) -> Result<KernelReplay, BadInput> {
    let mut files = EvidenceFiles::new(bundle);
    let curve = files.rows("curve.csv", "dt equity", "", |row| Ok((row.day(0)?, row.number(1)?)))?;
    let trades = files.rows("trades.csv", "symbol entry_dt exit_dt pnl qty fees", "", |row| {
        let pnl = row.number(3)?;
        let quantity = row.number(4)?;
        let fees = row.number(5)?;
        Ok(Trade { instrument: row.symbol(0)?, entry: row.day(1)?, exit: row.day(2)?, pnl, quantity, fees })
    })?;
    let positions = files.rows("positions.csv", "dt symbol qty close", "", |row| {
        Ok(KernelPosition {
            date: row.day(0)?,
            instrument: row.symbol(1)?,
            quantity: row.number(2)?,
            close: row.number(3)?,
        })
    })?;
    Ok(KernelReplay {
        curve: curve.unwrap_or_default(),
        trades: trades.unwrap_or_default(),
        positions: positions.unwrap_or_default(),
    })
}

fn open(bundle: &Bundle, name: &str, expected: &[&str]) -> Result<Option<Table>, BadInput> {
    let name = format!("evidence/{name}");
    bundle.file(&name).map(|bytes| Table::from_bytes(bytes, bundle.place(&name), expected)).transpose()
}

fn is_intraday(bundle: &Bundle) -> bool {
    bundle.manifest().research.bar_length().is_some()
}

fn stamp(record: Record<'_>, column: usize, is_intraday: bool) -> Result<Stamp, BadInput> {
    if is_intraday {
        record.timestamp(column).map(|at| Stamp::at(at.day(), at.time()))
    } else {
        record.day(column).map(Stamp::from)
    }
}

/// A row whose cells are numbered as the columns were asked for.
struct Row<'a> {
    record: Record<'a>,
    columns: &'a [Option<usize>],
    is_intraday: bool,
}

impl Row<'_> {
    fn at(&self, required: usize) -> usize {
        self.columns[required].expect("it was found")
    }

    fn day(&self, column: usize) -> Result<Day, BadInput> {
        self.record.day(self.at(column))
    }

    fn stamp(&self, column: usize) -> Result<Stamp, BadInput> {
        stamp(self.record, self.at(column), self.is_intraday)
    }

    fn symbol(&self, column: usize) -> Result<Symbol, BadInput> {
        self.record.symbol(self.at(column))
    }

    /// NaN for an optional column that is not there.
    fn number(&self, column: usize) -> Result<f64, BadInput> {
        self.columns[column].map_or(Ok(f64::NAN), |column| self.record.number(column))
    }
}

struct EvidenceFiles<'a> {
    bundle: &'a Bundle,
    /// The files read so far that `qlive replay` wrote.
    own: Vec<String>,
}

impl<'a> EvidenceFiles<'a> {
    fn new(bundle: &'a Bundle) -> Self {
        Self { bundle, own: Vec::new() }
    }

    /// Column names are separated by spaces. `None` if the bundle has no such file, or has one from a replay under
    /// exchange rules, which research rules would not repeat.
    fn rows<T>(
        &mut self,
        name: &str,
        required: &str,
        optional: &str,
        read: impl Fn(Row<'_>) -> Result<T, BadInput>,
    ) -> Result<Option<Vec<T>>, BadInput> {
        let required: Vec<&str> = required.split(' ').collect();
        let Some(table) = open(self.bundle, name, &required)? else { return Ok(None) };
        let is_of_exchange_rules = table.find(&[Replay::EXCHANGE_RULES_MARK])?.is_some();
        if is_of_exchange_rules || table.find(&[Replay::RESEARCH_RULES_MARK])?.is_some() {
            self.own.push(name.to_owned());
        }
        if is_of_exchange_rules {
            return Ok(None);
        }
        let needed = required
            .iter()
            .map(|&name| if name == "date" { table.column(&DATE) } else { table.column(&[name]) }.map(Some));
        let wanted = optional.split_whitespace().map(|name| table.find(&[name]));
        let columns = needed.chain(wanted).collect::<Result<Vec<_>, _>>()?;
        let is_intraday = is_intraday(self.bundle);
        table.map(|record| read(Row { record, columns: &columns, is_intraday })).map(Some)
    }
}

fn frame(bundle: &Bundle, name: &str) -> Result<Option<Frame>, BadInput> {
    let Some(table) = open(bundle, name, &[])? else { return Ok(None) };
    let date = table.column(&DATE)?;
    let instrument = table.column(&["instrument"])?;
    let named = table.names().iter().cloned().enumerate();
    let (positions, columns): (Vec<usize>, Vec<String>) =
        named.filter(|(column, name)| ![date, instrument].contains(column) && !name.is_empty()).unzip();
    let mut held = 0;
    let mut rows = table.map(|record| {
        held += positions.len() + 8;
        if held > MAX_VALUES {
            return Err(record.error(format!("the sample holds more than the limit of {MAX_VALUES} values")));
        }
        let values = positions.iter().map(|&column| record.number(column)).collect::<Result<_, _>>()?;
        Ok(((stamp(record, date, is_intraday(bundle))?, record.symbol(instrument)?), values))
    })?;
    rows.sort_by_key(|(key, _)| *key);
    Ok(Some(Frame { columns, rows }))
}
