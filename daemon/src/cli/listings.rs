//! Listings. They read the journal, so they work whether or not the daemon runs.

use anyhow::Result;
use clap::Args;
use qlive_contracts::{BadInput, Day, InstanceName, State};
use qlive_replay::Ledger;
use qlive_reports::{
    journal::{LedgerReader, read_state},
    one_day,
    output::{list, rows, shell_word},
    say,
};
use serde_json::Value;

use super::options::HomeOption;

#[derive(Args)]
pub(super) struct Options {
    /// Only this instance
    #[arg(long)]
    instance: Option<InstanceName>,
    /// Print an array of objects
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    home: HomeOption,
}

impl Options {
    fn check_instance(&self, state: &State) -> Result<(), BadInput> {
        match self.instance.as_ref().filter(|name| !state.instances.contains_key(name)) {
            Some(name) => {
                Err(BadInput::new("--instance", format!("there is no instance {name}; `qlive status` lists them")))
            }
            None => Ok(()),
        }
    }

    fn wants<'a>(&self, owner: impl Into<Option<&'a InstanceName>>) -> bool {
        self.instance.is_none() || self.instance.as_ref() == owner.into()
    }

    fn print(&self, what: &str, rows: impl Iterator<Item = Value>, columns: &str) {
        list(what, &rows.collect::<Vec<Value>>(), columns, self.json);
    }

    pub(super) fn positions(self) -> Result<()> {
        let state = read_state(&self.home.open()?)?;
        self.check_instance(&state)?;
        let held =
            state.instances.values().filter(|instance| self.wants(&instance.spec.name)).flat_map(rows::positions);
        self.print("positions", held, "instance instrument quantity sellable price value cost opened");
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Dated {
    /// Only this trading day
    #[arg(long, value_name = "D")]
    day: Option<Day>,
    #[command(flatten)]
    options: Options,
}

impl Dated {
    fn ledger(&self) -> Result<Ledger> {
        let home = self.options.home.open()?;
        if self.options.instance.is_some() {
            self.options.check_instance(&read_state(&home)?)?;
        }
        Ok(match self.day {
            Some(day) => one_day::ledger_of(&home, day)?,
            None => LedgerReader::open(&home)?.ledger,
        })
    }

    fn wants<'a>(&self, owner: impl Into<Option<&'a InstanceName>>, day: Day) -> bool {
        self.options.wants(owner) && self.day.is_none_or(|wanted| wanted == day)
    }

    pub(super) fn orders(self) -> Result<()> {
        let ledger = self.ledger()?;
        let orders = ledger.orders().filter(|order| self.wants(&order.terms.instance, order.placed_at.day()));
        let columns = "date time order_id instance instrument side quantity limit_price state filled_quantity reason";
        self.options.print("orders", orders.map(rows::order), columns);
        Ok(())
    }

    pub(super) fn fills(self) -> Result<()> {
        let ledger = self.ledger()?;
        let fills = ledger.fills.iter().filter(|fill| self.wants(&fill.owner, fill.trade.at.day()));
        self.options.print("fills", fills.map(rows::fill), rows::FILL_COLUMNS);
        Ok(())
    }

    pub(super) fn equity(self) -> Result<()> {
        let ledger = self.ledger()?;
        let mut rows = Vec::new();
        for (name, instance) in &ledger.state.instances {
            let closes = ledger.closes(name).iter().filter(|close| self.wants(name, close.day));
            rows.extend(closes.map(|close| rows::equity(instance, close)));
        }
        self.options.print("closes", rows.into_iter(), "date instance venue equity capital unit_value");
        Ok(())
    }

    pub(super) fn movements(self) -> Result<()> {
        let ledger = self.ledger()?;
        let movements = ledger.movements.iter().filter(|movement| self.wants(&movement.owner, movement.at.day()));
        let columns = "date time instance cause cash instrument quantity who reason";
        self.options.print("movements", movements.map(rows::movement), columns);
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Plans {
    /// Only this plan, with its lines
    plan: Option<String>,
    #[command(flatten)]
    filter: Dated,
}

impl Plans {
    pub(super) fn run(self) -> Result<()> {
        let ledger = self.filter.ledger()?;
        let options = &self.filter.options;
        let state = &ledger.state;
        let plans = ledger.plans().filter(|open| self.filter.wants(&open.plan.instance, open.plan.trade_day));
        let plans: Vec<_> =
            plans.filter(|open| self.plan.as_ref().is_none_or(|id| *id == open.plan.id.as_str())).collect();
        if let Some(id) = &self.plan
            && plans.is_empty()
        {
            return Err(
                BadInput::new(format_args!("plan {id}"), "there is no such plan; `qlive plans` lists them").into()
            );
        }
        options.print(
            "plans",
            plans.iter().map(|open| rows::plan(open, state)),
            "plan_id instance date state line_count bars_from",
        );
        if options.json {
            return Ok(());
        }
        let in_full = plans.iter().filter(|open| self.plan.is_some() || state.plans.contains_key(&open.plan.id));
        for open in in_full {
            say!("\n{}", rows::plan_in_full(open, state));
            if state.is_waiting(open) {
                say!("To approve it: qlive approve {} --home {}", open.plan.id, shell_word(&options.home.home));
            }
        }
        Ok(())
    }
}
