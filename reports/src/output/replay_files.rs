//! Writes a replay's tables as CSV. Floats read back exactly.

use std::{
    fmt::{Display, Write as _},
    fs,
    io::Write,
    path::Path,
};

use qlive_bridge::python_float;
use qlive_contracts::{
    BadInput, Day, Locate, Score, Stamp,
    bundle::{KernelRun, MANIFEST_FILE},
    files::StagedFile,
};
use qlive_replay::{KernelReplay, LedgerFill, Replay};
use rayon::prelude::*;

use super::rows::money;

const FILES: [&str; 7] =
    ["scores.csv", "orders.csv", "positions.csv", "report.csv", "fills.csv", "curve.csv", "trades.csv"];

/// A research run's own `orders.csv` is evidence, and must not be replaced by ours.
pub fn check_replay_folder(folder: &Path) -> Result<(), BadInput> {
    if folder.is_file()
        || ["conf.yaml", "dossier_manifest.json", MANIFEST_FILE].iter().any(|name| folder.join(name).exists())
    {
        return Err(BadInput::new(
            folder.display(),
            "is a file, a research run or a bundle; choose another folder for --out",
        ));
    }
    Ok(())
}

/// Every cell is a date, a symbol, an id or a number, so none needs quoting.
struct Sheet {
    bytes: Vec<u8>,
    line_end: &'static str,
}

impl Sheet {
    fn new(header: &str) -> Self {
        Self { bytes: format!("{header}\n").into_bytes(), line_end: "\n" }
    }

    /// The mark is a last column of ones. It stays with a file that is copied alone, saved again or made into Parquet.
    fn marked(header: &str, mark: &str) -> Self {
        Self { line_end: ",1\n", ..Self::new(&format!("{header},{mark}")) }
    }

    fn row(&mut self, cells: &[&dyn Display]) {
        for (number, cell) in (1..).zip(cells) {
            _ = write!(self.bytes, "{cell}{}", if number == cells.len() { self.line_end } else { "," });
        }
    }
}

pub fn write_replay(replay: &Replay<Stamp>, folder: &Path) -> Result<(), BadInput> {
    let mark = if replay.fills.is_some() { Replay::EXCHANGE_RULES_MARK } else { Replay::RESEARCH_RULES_MARK };
    let mut scores = Sheet::marked("date,instrument,score", mark);
    let rows_of_day = |(date, day): (&Stamp, &Vec<Score>)| {
        let date = date.to_string();
        let mut rows = String::new();
        for Score { symbol, value, .. } in day {
            _ = write!(rows, "{date},{symbol},{value}{}", scores.line_end);
        }
        rows
    };
    for rows in replay.scores.par_iter().map(rows_of_day).collect::<Vec<String>>() {
        scores.bytes.extend_from_slice(rows.as_bytes());
    }
    let mut orders = Sheet::marked("date,instrument,side,amount,deal_amount,factor,price,value,cost", mark);
    for order in &replay.orders {
        orders.row(&[
            &order.date,
            &order.instrument,
            &order.side,
            &order.amount,
            &order.deal_amount,
            &order.factor,
            &order.price,
            &order.value,
            &order.cost,
        ]);
    }
    let mut positions = Sheet::marked("date,instrument,amount,price,weight,count_day", mark);
    for position in &replay.positions {
        positions.row(&[
            &position.date,
            &position.instrument,
            &position.amount,
            &position.price,
            &position.weight,
            &position.count_day,
        ]);
    }
    let mut report =
        Sheet::marked("date,account,return,total_turnover,turnover,total_cost,cost,value,cash,bench", mark);
    for day in &replay.report {
        report.row(&[
            &day.date,
            &day.account,
            &day.gross_return,
            &day.total_turnover,
            &day.turnover,
            &day.total_cost,
            &day.cost,
            &day.value,
            &day.cash,
            &day.bench,
        ]);
    }
    let mut sheets =
        vec![("scores.csv", scores), ("orders.csv", orders), ("positions.csv", positions), ("report.csv", report)];
    if let Some(all) = &replay.fills {
        let mut fills = Sheet::marked("date,time,order_id,instrument,side,quantity,price,fees", mark);
        for LedgerFill { source, trade, fees, .. } in all {
            let date = trade.at.day();
            let time = trade.at.time();
            let order = source.order_id().unwrap_or_default();
            fills.row(&[
                &date,
                &time,
                &order,
                &trade.symbol,
                &trade.side,
                &trade.quantity,
                &trade.price,
                &money(*fees),
            ]);
        }
        sheets.push(("fills.csv", fills));
    }
    write_sheets(&sheets, folder)
}

/// Writes the files byte for byte as the kernel does.
pub fn write_kernel_replay(replay: &KernelReplay, run: &KernelRun, folder: &Path) -> Result<(), BadInput> {
    let midnight = |day: Day| format!("{day}T00:00:00");
    let mut curve = Sheet::new("dt,equity");
    for &(day, equity) in &replay.curve {
        curve.row(&[&midnight(day), &python_float(equity)]);
    }
    let mut trades = Sheet::new("symbol,entry_dt,exit_dt,pnl,qty,fees");
    for trade in &replay.trades {
        let (spelling, _) =
            run.symbols.iter().find(|(_, symbol)| *symbol == trade.instrument).expect("it is the run's");
        let [pnl, quantity, fees] = [trade.pnl, trade.quantity, trade.fees].map(python_float);
        trades.row(&[spelling, &midnight(trade.entry), &midnight(trade.exit), &pnl, &quantity, &fees]);
    }
    write_sheets(&[("curve.csv", curve), ("trades.csv", trades)], folder)
}

/// All are written before any takes its name, so a full disk leaves an earlier result whole.
fn write_sheets(sheets: &[(&str, Sheet)], folder: &Path) -> Result<(), BadInput> {
    let paths: Vec<_> = sheets.iter().map(|(name, _)| folder.join(name)).collect();
    let mut staged = Vec::new();
    for (path, (_, sheet)) in paths.iter().zip(sheets) {
        let mut file = StagedFile::create(path)?;
        file.write_all(&sheet.bytes).and_then(|()| file.flush()).at(path.display())?;
        staged.push(file);
    }
    // What another kind of replay left would pass for part of this result.
    for name in FILES.iter().filter(|name| !sheets.iter().any(|(written, _)| written == *name)) {
        _ = fs::remove_file(folder.join(name));
    }
    staged.into_iter().try_for_each(StagedFile::commit)
}
