//! Commands that give a bundle to an instance: a new one, a live one, or one that runs already.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use qlive_contracts::{InstanceName, Money, Stage, Venue, parse_capital, percent};
use qlive_reports::{
    output::{printable, table, warn},
    say,
};
use qlive_runtime::{control::Client, proto};
use serde_json::{Value, json};

use super::{
    admission::{CertificateOptions, Policies, StrategyPath, show_gates, show_notes},
    instance::recorded,
    options::DaemonOptions,
};

#[derive(Args)]
struct Opening {
    /// The new instance's name
    #[arg(long)]
    name: InstanceName,
    /// Its opening cash
    #[arg(long, value_name = "CNY", value_parser = parse_capital)]
    capital: Money,
    #[command(flatten)]
    policies: Policies,
    /// Only check it, and show the preview
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    daemon: DaemonOptions,
}

impl Opening {
    fn report(&self, venue: Venue, stage: Stage, answer: proto::DeployResponse) {
        let name = &self.name;
        let capital = self.capital;
        let hash = answer.bundle_hash.clone();
        report(
            answer,
            self.dry_run,
            &format!("Deployed {name} on {venue} at stage {stage}, with {capital} CNY and bundle {hash}."),
        );
    }
}

pub(super) fn report(
    proto::DeployResponse { warnings, notes, preview, gates, .. }: proto::DeployResponse,
    is_dry_run: bool,
    done: &str,
) {
    warn(warnings);
    show_notes(&notes);
    show_gates(&gates);
    if let Some(preview) = &preview {
        show_preview(preview);
    }
    say!("{}", if is_dry_run { "That was a dry run, so nothing has changed." } else { done });
}

fn show_preview(proto::Preview { signal_day, lines, passed_over, sells, buys, idle_cash, equity }: &proto::Preview) {
    let money = |text: &String| text.parse::<Money>().unwrap_or_default();
    let part = |amount: Money| amount.checked_div(money(equity)).map(percent).unwrap_or_default();
    say!(
        "Preview from {signal_day}: {} lines sell {sells} CNY and buy {buys}, a turnover of {}. Idle cash: {idle_cash} CNY, or {}.",
        lines.len(),
        part(money(sells) + money(buys)),
        part(money(idle_cash))
    );
    let row = |line: &proto::Line| json!({"side": line.side, "instrument": line.instrument, "price": line.price, "held_back_by": line.warning});
    let held_back: Vec<Value> = lines.iter().filter(|line| !line.warning.is_empty()).map(row).collect();
    if !held_back.is_empty() {
        say!("{}", table(&held_back, "side instrument price held_back_by"));
        say!(
            "Those are skipped. For a forbidden or unaffordable name, the risk policy's `unbuyable` can take the next best."
        );
    }
    for name in passed_over {
        say!("The next best takes the place of {}", printable(name));
    }
}

#[derive(Args)]
pub(super) struct Deploy {
    /// A bundle, an export folder, a Quant-EAM dossier, a strategy file, a table of weights or a Python file
    bundle: PathBuf,
    /// paper, or live for the broker's account
    #[arg(long)]
    venue: Venue,
    /// advice, approve or auto
    #[arg(long)]
    stage: Stage,
    #[command(flatten)]
    proof: CertificateOptions,
    #[command(flatten)]
    opening: Opening,
}

impl Deploy {
    pub(super) fn run(self) -> Result<()> {
        let Opening { name, capital, policies, dry_run, daemon } = &self.opening;
        let strategy = StrategyPath::of(&self.bundle)?;
        let request = proto::DeployRequest {
            bundle_path: strategy.for_daemon.clone(),
            name: name.to_string(),
            capital: capital.to_string(),
            venue: self.venue.to_string(),
            stage: self.stage.to_string(),
            policies: policies.message(),
            certificate_path: self.proof.path()?,
            override_gates: self.proof.override_gates,
            dry_run: *dry_run,
            reason: daemon.reason(),
        };
        let mut client = Client::connect_once_started(&daemon.home.open()?)?.with_long_timeout();
        self.opening.report(
            self.venue,
            self.stage,
            client.call(request, async |stub, request| stub.deploy(request).await)?,
        );
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct GoLive {
    /// The paper instance whose bundle, certificate and record it takes
    paper: InstanceName,
    /// advice, approve or auto
    #[arg(long, default_value = "approve")]
    stage: Stage,
    /// Go past gates that failed. It takes an admin, and marks the instance for good
    #[arg(long, requires = "reason")]
    override_gates: bool,
    #[command(flatten)]
    opening: Opening,
}

impl GoLive {
    pub(super) fn run(self) -> Result<()> {
        let Opening { name, capital, policies, dry_run, daemon } = &self.opening;
        let request = proto::GoLiveRequest {
            paper_instance: self.paper.to_string(),
            name: name.to_string(),
            capital: capital.to_string(),
            stage: self.stage.to_string(),
            policies: policies.message(),
            override_gates: self.override_gates,
            dry_run: *dry_run,
            reason: daemon.reason(),
        };
        let answer =
            daemon.client()?.with_long_timeout().call(request, async |stub, request| stub.go_live(request).await)?;
        self.opening.report(Venue::Live, self.stage, answer);
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Replace {
    instance: InstanceName,
    /// The new bundle, or whatever gives it
    bundle: PathBuf,
    #[command(flatten)]
    proof: CertificateOptions,
    /// Only check it, and show the preview
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    daemon: DaemonOptions,
}

impl Replace {
    pub(super) fn run(self) -> Result<()> {
        let strategy = StrategyPath::of(&self.bundle)?;
        let request = proto::ReplaceBundleRequest {
            instance: self.instance.to_string(),
            bundle_path: strategy.for_daemon.clone(),
            certificate_path: self.proof.path()?,
            override_gates: self.proof.override_gates,
            dry_run: self.dry_run,
            reason: self.daemon.reason(),
        };
        let answer = self
            .daemon
            .client()?
            .with_long_timeout()
            .call(request, async |stub, request| stub.replace_bundle(request).await)?;
        let stage = recorded(&self.daemon.home, &self.instance)?.stage;
        let done = format!(
            "{} runs bundle {} at stage {stage}. `qlive rollback` undoes it.",
            self.instance, answer.bundle_hash
        );
        report(answer, self.dry_run, &done);
        Ok(())
    }
}
