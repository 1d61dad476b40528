//! Commands to a running daemon.

use std::path::{self, Path, PathBuf};

use anyhow::Result;
use clap::Args;
use qlive_contracts::{BadInput, InstanceName, Locate, Money, Stage, Venue, Verdict, parse_capital};

use super::{Client, HomeOption, client::signature};
use crate::{
    output::{say, warn},
    proto::control as wire,
};

#[derive(Args)]
pub(super) struct Common {
    /// Why, for the journal
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    pub(super) home: HomeOption,
}

impl Common {
    pub(super) fn client(&self) -> Result<Client> {
        Client::connect(&self.home.open()?)
    }

    pub(super) fn by(&self) -> Option<wire::Signature> {
        signature(self.reason.as_deref())
    }
}

#[derive(Args)]
struct Proof {
    /// A dossier of `qlive parity`, without which the stage cannot rise above advice
    #[arg(long, value_name = "DIR")]
    certificate: Option<PathBuf>,
    /// Admit it although gates failed. The instance is marked for good
    #[arg(long, requires_all = ["certificate", "reason"])]
    override_gates: bool,
}

impl Proof {
    fn message(&self) -> Result<Option<wire::Certificate>, BadInput> {
        let path = self.certificate.as_deref().map(absolute).transpose()?;
        Ok(path.map(|path| wire::Certificate { path, override_gates: self.override_gates }))
    }
}

/// The daemon has another working folder.
fn absolute(given: &Path) -> Result<String, BadInput> {
    Ok(path::absolute(given).at(given.display())?.display().to_string())
}

#[derive(Args)]
pub(super) struct Deploy {
    /// A bundle, or the export folder or Quant-EAM dossier that gives it
    bundle: PathBuf,
    /// The new instance's name
    #[arg(long)]
    name: InstanceName,
    /// Its opening cash
    #[arg(long, value_name = "CNY", value_parser = parse_capital)]
    capital: Money,
    /// paper, or live for the broker's account
    #[arg(long)]
    venue: Venue,
    /// advice, approve or auto
    #[arg(long)]
    stage: Stage,
    #[command(flatten)]
    proof: Proof,
    /// In place of the configuration's
    #[arg(long, value_name = "ID")]
    cost_policy: Option<String>,
    /// In place of the configuration's
    #[arg(long, value_name = "ID")]
    risk_policy: Option<String>,
    /// In place of the configuration's
    #[arg(long, value_name = "ID")]
    execution_policy: Option<String>,
    #[command(flatten)]
    common: Common,
}

impl Deploy {
    pub(super) fn run(self) -> Result<()> {
        let request = wire::DeployRequest {
            bundle_path: absolute(&self.bundle)?,
            name: self.name.to_string(),
            capital: self.capital.to_string(),
            venue: self.venue.to_string(),
            stage: self.stage.to_string(),
            cost_policy: self.cost_policy.unwrap_or_default(),
            risk_policy: self.risk_policy.unwrap_or_default(),
            execution_policy: self.execution_policy.unwrap_or_default(),
            by: self.common.by(),
            certificate: self.proof.message()?,
        };
        let mut client = Client::connect_once_started(&self.common.home.open()?)?;
        let deployed = client.call(request, async |stub, request| stub.deploy(request).await)?;
        warn(deployed.warnings);
        say!(
            "Deployed {} on {} at stage {}, with {} CNY and bundle {}.",
            self.name,
            self.venue,
            self.stage,
            self.capital,
            deployed.bundle_hash
        );
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct SetStage {
    instance: InstanceName,
    /// advice, approve or auto
    stage: Stage,
    #[command(flatten)]
    proof: Proof,
    #[command(flatten)]
    common: Common,
}

impl SetStage {
    pub(super) fn run(self) -> Result<()> {
        let request = wire::SetStageRequest {
            instance: self.instance.to_string(),
            stage: self.stage.to_string(),
            by: self.common.by(),
            certificate: self.proof.message()?,
        };
        warn(self.common.client()?.call(request, async |stub, request| stub.set_stage(request).await)?.warnings);
        say!("{} is at stage {}.", self.instance, self.stage);
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Decide {
    /// An id from `qlive plans`
    plan: String,
    /// Only these lines; repeat it, or separate numbers by commas
    #[arg(long, value_name = "L", value_delimiter = ',')]
    line: Vec<u32>,
    #[command(flatten)]
    common: Common,
}

impl Decide {
    pub(super) fn run(self, verdict: Verdict) -> Result<()> {
        self.common.client()?.decide(&self.plan, &self.line, verdict, self.common.reason.as_deref())?;
        let numbers: Vec<String> = self.line.iter().map(u32::to_string).collect();
        let lines =
            if numbers.is_empty() { "every open line".to_owned() } else { format!("line {}", numbers.join(", ")) };
        say!("Plan {}: {verdict} {lines}.", self.plan);
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Switch {
    /// Only this instance, not everything
    #[arg(long)]
    instance: Option<InstanceName>,
    #[command(flatten)]
    common: Common,
}

impl Switch {
    fn request(&self) -> wire::HaltRequest {
        wire::HaltRequest { instance: self.instance.as_ref().map(ToString::to_string), by: self.common.by() }
    }

    fn scope(&self) -> String {
        self.instance.as_ref().map_or("everything".to_owned(), ToString::to_string)
    }

    pub(super) fn halt(self) -> Result<()> {
        let halted = self.common.client()?.call(self.request(), async |stub, request| stub.halt(request).await)?;
        say!("Halted {}. No order is sent until `qlive resume`.", self.scope());
        if halted.open_orders > 0 {
            say!(
                "{} orders are open until the exchange takes their cancels, and may still fill; see `qlive orders`.",
                halted.open_orders
            );
        }
        Ok(())
    }

    pub(super) fn resume(self) -> Result<()> {
        self.common.client()?.call(self.request(), async |stub, request| stub.resume(request).await)?;
        say!("The halt on {} is lifted.", self.scope());
        Ok(())
    }
}
