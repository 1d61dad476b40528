//! Trading by hand: a plan goes out as a basket, and its trades come back typed or in the broker's file.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use qlive_contracts::{BadInput, Day, InstanceName, Locate, PlanId, Side, Stage, Symbol, TimeOfDay, files::StagedFile};
use qlive_market::user_files::{TradeRow, parse_instrument, read_trade_file};
use qlive_reports::{
    AppContext, by_hand,
    journal::read_state,
    note,
    output::{printable, table, warn},
    say,
};
use qlive_runtime::{control::trade_message, proto};
use serde_json::{Value, json};

use super::options::{DaemonOptions, HomeOption};

#[derive(Args)]
pub(super) struct Basket {
    /// An id from `qlive plans`, of an instance at advice
    plan: String,
    /// The CSV file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    home: HomeOption,
}

impl Basket {
    pub(super) fn run(self) -> Result<()> {
        let home = self.home.open()?;
        let state = read_state(&home)?;
        let market = AppContext::load(&home)?.rules.market;
        let place = format!("plan {}", self.plan);
        let open = state
            .plans
            .get(&PlanId::new(self.plan))
            .ok_or("unknown, finished, expired or made again; `qlive plans` lists them")
            .at(&place)?;
        let plan = &open.plan;
        let instance = &state.instances[&open.plan.instance];
        if instance.stage != Stage::Advice {
            return Err(BadInput::new(
                place,
                format!("{} is at stage {}, where qlive sends the orders itself", plan.instance, instance.stage),
            )
            .into());
        }
        if self.out.extension().is_none_or(|ending| !ending.eq_ignore_ascii_case("csv")) {
            return Err(BadInput::new(self.out.display(), "a basket's name ends in .csv").into());
        }
        let mut file = StagedFile::create(&self.out)?;
        let mut sheet = csv::Writer::from_writer(&mut file);
        for (line, progress) in open.lines() {
            if let Some(reason) = by_hand::reason_to_leave_out(line, progress) {
                note!("Left out line {}, to {} {}: {reason}", line.number, line.side, line.symbol);
            }
        }
        let rows = by_hand::basket(&market, open, &instance.book);
        let orders = rows.len() - 1;
        rows.iter().try_for_each(|row| sheet.write_record(row))?;
        sheet.flush().at(self.out.display())?;
        drop(sheet);
        file.commit()?;
        say!(
            "Wrote {orders} orders for {} to {}. Sell first: the buys count on what the sells raise.",
            plan.trade_day,
            self.out.display()
        );
        Ok(())
    }
}

#[derive(Subcommand)]
pub(super) enum Trades {
    /// Enter one trade. The same trade again changes nothing
    Add(Add),
    /// Enter the trades of a broker's file. Those that are on record already are passed over
    Import(Import),
    /// Undo an entered trade
    Void(Void),
}

#[derive(Args)]
pub(super) struct Add {
    instance: InstanceName,
    /// buy or sell
    side: Side,
    #[arg(value_parser = parse_instrument)]
    instrument: Symbol,
    /// In shares
    quantity: u32,
    price: String,
    /// [default: today]
    #[arg(long, value_name = "D")]
    day: Option<Day>,
    /// In China [default: the close, or now if that is earlier]
    #[arg(long, value_name = "HH:MM:SS")]
    time: Option<TimeOfDay>,
    /// All of them [default: by the cost policy]
    #[arg(long, value_name = "CNY")]
    fees: Option<String>,
    /// The broker's number for it
    #[arg(long, value_name = "ID")]
    trade_id: Option<String>,
    #[command(flatten)]
    daemon: DaemonOptions,
}

#[derive(Args)]
pub(super) struct Import {
    instance: InstanceName,
    /// The day's trades or a statement, as the broker's program exports them to text
    file: PathBuf,
    /// The day of a file that has no dates
    #[arg(long, value_name = "D")]
    day: Option<Day>,
    /// Also book trades that no plan of the instance asked for
    #[arg(long)]
    unplanned: bool,
    /// Only show what would be booked
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    daemon: DaemonOptions,
}

#[derive(Args)]
pub(super) struct Void {
    /// Its order id in `qlive fills`, such as M7
    id: String,
    #[command(flatten)]
    daemon: DaemonOptions,
}

fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Returns each trade's outcome.
fn enter(daemon: &DaemonOptions, request: proto::EnterTradesRequest) -> Result<Vec<String>> {
    let request = proto::EnterTradesRequest { reason: daemon.reason(), ..request };
    let answer = daemon.client()?.call(request, async |stub, request| stub.enter_trades(request).await)?;
    warn(answer.warnings);
    Ok(answer.outcomes)
}

impl Trades {
    pub(super) fn run(self) -> Result<()> {
        match self {
            Self::Add(add) => add.run(),
            Self::Import(import) => import.run(),
            Self::Void(Void { id, daemon }) => {
                let request = proto::VoidTradeRequest { order_id: id.clone(), reason: daemon.reason() };
                daemon.client()?.call(request, async |stub, request| stub.void_trade(request).await)?;
                say!("{id} is void.");
                Ok(())
            }
        }
    }
}

impl Add {
    fn run(self) -> Result<()> {
        let trade = proto::Trade {
            trade_id: text(self.trade_id),
            day: text(self.day),
            time: text(self.time),
            instrument: self.instrument.to_string(),
            side: self.side.to_string(),
            quantity: self.quantity.into(),
            price: self.price,
            fees: text(self.fees),
        };
        let request = proto::EnterTradesRequest {
            instance: self.instance.to_string(),
            trades: vec![trade],
            with_unplanned: true,
            ..Default::default()
        };
        if enter(&self.daemon, request)? == ["repeat"] {
            say!(
                "That trade is on record already. If this is a second one like it, void the first and enter their sum."
            );
        } else {
            say!("Booked to {}.", self.instance);
        }
        Ok(())
    }
}

impl Import {
    fn run(self) -> Result<()> {
        let file = read_trade_file(&self.file, self.day)?;
        let instance = self.instance.to_string();
        let trades = file.trades.iter().map(trade_message).collect();
        let outcomes = enter(
            &self.daemon,
            proto::EnterTradesRequest {
                instance,
                trades,
                with_unplanned: self.unplanned,
                dry_run: self.dry_run,
                reason: String::new(),
            },
        )?;
        let row = |(trade, outcome): (&TradeRow, &String)| {
            json!({
                "date": trade.day, "time": trade.time, "instrument": trade.symbol, "side": trade.side, "quantity": trade.quantity,
                "price": trade.price.to_string(), "fees": trade.fees, "trade_id": trade.id, "outcome": outcome,
            })
        };
        let rows: Vec<Value> = file.trades.iter().zip(&outcomes).map(row).collect();
        if !rows.is_empty() {
            say!("{}\n", table(&rows, "date time instrument side quantity price fees trade_id outcome"));
        }
        for (line, kind) in &file.others {
            note!("Passed over line {line}: {}", printable(kind));
        }
        let count = |word: &str| outcomes.iter().filter(|outcome| *outcome == word).count();
        let verb = if self.dry_run { "Would book" } else { "Booked" };
        say!("{verb} {} trades to {}; {} were on record already.", count("booked"), self.instance, count("repeat"));
        if count("unplanned") > 0 {
            let cure = if self.unplanned { "they are not A shares or ETFs" } else { "--unplanned books them too" };
            say!("{} are in no plan of {}, and are left out; {cure}.", count("unplanned"), self.instance);
        }
        Ok(())
    }
}
