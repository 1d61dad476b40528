//! The day's commands to a running daemon: answering plans, and the kill switches.

use anyhow::Result;
use clap::Args;
use qlive_contracts::{InstanceName, Strength, Symbol, Verdict};
use qlive_market::user_files::parse_instrument;
use qlive_reports::{output::table, say};
use qlive_runtime::{
    HomeLock,
    control::Client,
    proto::{self, halt_request::Scope, shrink_request::To},
};
use serde_json::{Value, json};

use super::options::DaemonOptions;

#[derive(Args)]
pub(super) struct Decide {
    /// An id from `qlive plans`, or the name of an instance that has one open plan
    plan: String,
    /// Only these lines; repeat it, or separate numbers by commas
    #[arg(long, value_name = "L", value_delimiter = ',')]
    line: Vec<u32>,
    #[command(flatten)]
    daemon: DaemonOptions,
}

impl Decide {
    pub(super) fn run(mut self, verdict: Verdict) -> Result<()> {
        let mut client = self.daemon.client()?;
        let open = client.open_plan(&self.plan)?;
        self.plan.clone_from(&open.plan_id);
        let answer = client.decide(open, &self.line, verdict, self.daemon.reason())?;
        self.report(verdict.word(), answer);
        Ok(())
    }

    fn report(&self, done: &str, proto::DecisionResponse { lines_waiting }: proto::DecisionResponse) {
        let numbers: Vec<String> = self.line.iter().map(u32::to_string).collect();
        let lines =
            if numbers.is_empty() { "every open line".to_owned() } else { format!("line {}", numbers.join(", ")) };
        say!("Plan {}: {done} {lines}.", self.plan);
        if lines_waiting > 0 {
            say!("Lines that still wait for an approval, or for a second person's: {lines_waiting}.");
        }
    }
}

#[derive(Args)]
#[group(id = "size", required = true, multiple = false)]
struct Size {
    /// The most shares that one line may trade
    #[arg(long, value_name = "N", requires = "line")]
    quantity: Option<i64>,
    /// The part of each line's estimate that it may trade
    #[arg(long, value_name = "P")]
    percent: Option<u32>,
}

#[derive(Args)]
pub(super) struct Shrink {
    #[command(flatten)]
    lines: Decide,
    #[command(flatten)]
    size: Size,
}

impl Shrink {
    pub(super) fn run(mut self) -> Result<()> {
        let mut client = self.lines.daemon.client()?;
        let open = client.open_plan(&self.lines.plan)?;
        self.lines.plan = open.plan_id;
        let Decide { plan, line, daemon } = &self.lines;
        let to = self.size.quantity.map(To::Quantity).or(self.size.percent.map(To::Percent));
        let request = proto::ShrinkRequest {
            plan_id: plan.clone(),
            plan_hash: open.hash,
            lines: line.clone(),
            to,
            reason: daemon.reason(),
        };
        self.lines.report("shrank", client.call(request, async |stub, request| stub.shrink(request).await)?);
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Switch {
    /// Only this instance, not everything
    #[arg(long, group = "scope")]
    instance: Option<InstanceName>,
    /// Only this instrument, in every instance
    #[arg(long, group = "scope", value_name = "CODE", value_parser = parse_instrument)]
    instrument: Option<Symbol>,
    /// Only the live instances
    #[arg(long, group = "scope")]
    account: bool,
    /// reduce_only, halt or flatten [default: halt, or to resume, all three]
    #[arg(long, value_name = "S", value_parser = |text: &str| text.replace('-', "_").parse::<Strength>())]
    strength: Option<Strength>,
    #[command(flatten)]
    daemon: DaemonOptions,
}

impl Switch {
    fn scope(&self) -> (Option<Scope>, String) {
        match (&self.instance, self.instrument) {
            (Some(name), _) => (Some(Scope::Instance(name.to_string())), name.to_string()),
            (_, Some(symbol)) => (Some(Scope::Instrument(symbol.to_string())), symbol.to_string()),
            _ if self.account => (Some(Scope::Account(true)), "the account".to_owned()),
            _ => (None, "everything".to_owned()),
        }
    }

    fn request(&self) -> proto::HaltRequest {
        let strength = self.strength.map(|strength| strength.to_string()).unwrap_or_default();
        proto::HaltRequest { scope: self.scope().0, strength, reason: self.daemon.reason() }
    }

    pub(super) fn halt(self) -> Result<()> {
        let home = self.daemon.home.open()?;
        let mut client = Client::connect(&home).map_err(|error| match HomeLock::is_held(&home) {
            true if HomeLock::standing_by(&home).is_some() => anyhow::anyhow!("{error}. Halt it on the active one"),
            true => anyhow::anyhow!("{error}. Creating {} halts it too", home.halt_files()[0].display()),
            false => anyhow::anyhow!("{error}. For it to start halted, create {}", home.halt_files()[0].display()),
        })?;
        let halted = client.call(self.request(), async |stub, request| stub.halt(request).await)?;
        let scope = self.scope().1;
        match self.strength.unwrap_or(Strength::Halt) {
            Strength::ReduceOnly => say!("No buy is sent for {scope} until `qlive resume`."),
            Strength::Halt => say!("Halted {scope}. No order is sent until `qlive resume`."),
            Strength::Flatten => {
                say!("Flattening {scope}. What a day leaves is tried again on the next, until `qlive resume`.");
                let row = |sale: &proto::Sale| json!({"instance": sale.instance, "instrument": sale.instrument, "quantity": sale.quantity, "date": sale.trade_day, "hindrance": sale.hindrance});
                match &halted.sales.iter().map(row).collect::<Vec<Value>>()[..] {
                    [] => say!("Nothing is held."),
                    rows => say!("{}", table(rows, "instance instrument quantity date hindrance")),
                }
            }
        }
        if halted.open_orders > 0 {
            say!(
                "{} orders are open until the exchange takes their cancels, and may still fill; see `qlive orders`.",
                halted.open_orders
            );
        }
        if halted.switches.len() > 1 {
            say!("In force, oldest first: {}.", halted.switches.join("; "));
        }
        Ok(())
    }

    pub(super) fn resume(self) -> Result<()> {
        let left =
            self.daemon.client()?.call(self.request(), async |stub, request| stub.resume(request).await)?.switches;
        say!("The {} on {} is lifted.", self.strength.unwrap_or(Strength::Halt), self.scope().1);
        if !left.is_empty() {
            say!("Still in force: {}.", left.join("; "));
        }
        Ok(())
    }
}
