//! Commands about an instance that exists: its stage and gates, its capital and policies, going back, and retiring.

use anyhow::Result;
use clap::Args;
use qlive_contracts::{
    BadInput, GateResult, Instance, InstanceName, Locate, Money, Stage, Venue, cents, parse_capital,
};
use qlive_engine::CommandError;
use qlive_reports::{
    AppContext,
    assessment::{Assessor, steps_up},
    journal::read_state,
    output::{list, warn},
    say,
};
use qlive_runtime::proto;
use serde_json::json;

use super::{
    admission::{CertificateOptions, Policies, show_gates, show_notes},
    options::{DaemonOptions, HomeOption},
};

pub(super) fn recorded(home: &HomeOption, name: &InstanceName) -> Result<Instance> {
    let found = read_state(&home.open()?)?.instances.remove(name);
    Ok(found.ok_or_else(|| CommandError::UnknownInstance(name.clone())).at("instance")?)
}

#[derive(Args)]
pub(super) struct SetStage {
    instance: InstanceName,
    /// advice, approve or auto
    stage: Stage,
    #[command(flatten)]
    proof: CertificateOptions,
    #[command(flatten)]
    daemon: DaemonOptions,
}

impl SetStage {
    pub(super) fn run(self) -> Result<()> {
        let request = proto::SetStageRequest {
            instance: self.instance.to_string(),
            stage: self.stage.to_string(),
            certificate_path: self.proof.path()?,
            override_gates: self.proof.override_gates,
            reason: self.daemon.reason(),
        };
        let answer = self
            .daemon
            .client()?
            .with_long_timeout()
            .call(request, async |stub, request| stub.set_stage(request).await)?;
        warn(answer.warnings);
        show_notes(&answer.notes);
        show_gates(&answer.gates);
        // What demoted it may still hold, and then it has been demoted again.
        say!("{} is at stage {}.", self.instance, recorded(&self.daemon.home, &self.instance)?.stage);
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Gates {
    instance: InstanceName,
    /// Print an array of objects
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    home: HomeOption,
}

impl Gates {
    pub(super) fn run(self) -> Result<()> {
        let context = AppContext::load(&self.home.open()?)?;
        let instance = recorded(&self.home, &self.instance)?;
        let mut rows = Vec::new();
        let row = |(venue, stage): (Venue, Stage), result: GateResult| json!({"venue": venue, "stage": stage, "gate": result.gate, "limit": result.limit, "observed": result.observed, "passed": result.has_passed});
        let mut assessor = Assessor::of(&context, &instance)?;
        for step in steps_up(&instance) {
            rows.extend(assessor.assess(step)?.into_iter().map(|result| row(step, result)));
        }
        list("gates stand above it", &rows, "venue stage gate limit observed passed", self.json);
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Capital {
    instance: InstanceName,
    /// For a live instance, from the account's unassigned cash
    #[arg(long, value_name = "CNY", value_parser = parse_capital, required_unless_present = "withdraw")]
    add: Option<Money>,
    /// From its free cash
    #[arg(long, value_name = "CNY", value_parser = parse_capital, conflicts_with = "add")]
    withdraw: Option<Money>,
    #[command(flatten)]
    daemon: DaemonOptions,
}

impl Capital {
    pub(super) fn run(self) -> Result<()> {
        let from = recorded(&self.daemon.home, &self.instance)?.capital();
        let to = from + self.add.unwrap_or_default() - self.withdraw.unwrap_or_default();
        let instance = self.instance.to_string();
        let reason = self.daemon.reason();
        let request =
            proto::MoveCapitalRequest { instance, from_capital: from.to_string(), to_capital: to.to_string(), reason };
        self.daemon.client()?.call(request, async |stub, request| stub.move_capital(request).await)?;
        say!("The capital of {} is {} CNY.", self.instance, cents(to));
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct UsePolicies {
    instance: InstanceName,
    #[command(flatten)]
    policies: Policies,
    #[command(flatten)]
    daemon: DaemonOptions,
}

impl UsePolicies {
    pub(super) fn run(self) -> Result<()> {
        let request = proto::SetPoliciesRequest {
            instance: self.instance.to_string(),
            policies: self.policies.message(),
            reason: self.daemon.reason(),
        };
        self.daemon.client()?.call(request, async |stub, request| stub.set_policies(request).await)?;
        let used = recorded(&self.daemon.home, &self.instance)?.spec.policies;
        say!("{} runs under {}, {} and {}.", self.instance, used.risk.id, used.execution.id, used.cost.id);
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct RollBack {
    instance: InstanceName,
    #[command(flatten)]
    daemon: DaemonOptions,
}

impl RollBack {
    pub(super) fn run(self) -> Result<()> {
        let earlier = recorded(&self.daemon.home, &self.instance)?.earlier.pop();
        let to = earlier.ok_or_else(|| BadInput::new(&self.instance, "it has run no other bundle"))?.bundle;
        let request = proto::RollBackRequest {
            instance: self.instance.to_string(),
            to_bundle_hash: to.to_string(),
            reason: self.daemon.reason(),
        };
        let stage = self.daemon.client()?.call(request, async |stub, request| stub.roll_back(request).await)?.stage;
        say!("{} runs bundle {to} again, at stage {stage}.", self.instance);
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Retire {
    instance: InstanceName,
    /// Hand what it holds to the account's unassigned book, unsold
    #[arg(long)]
    release_holdings: bool,
    #[command(flatten)]
    daemon: DaemonOptions,
}

impl Retire {
    pub(super) fn run(self) -> Result<()> {
        let request = proto::RetireRequest {
            instance: self.instance.to_string(),
            release_holdings: self.release_holdings,
            reason: self.daemon.reason(),
        };
        self.daemon.client()?.call(request, async |stub, request| stub.retire(request).await)?;
        say!("{} is retired. Its record stays.", self.instance);
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Acknowledge {
    instance: InstanceName,
    #[command(flatten)]
    daemon: DaemonOptions,
}

impl Acknowledge {
    pub(super) fn run(self) -> Result<()> {
        let request = proto::AcknowledgeRequest { instance: self.instance.to_string(), reason: self.daemon.reason() };
        let answer = self
            .daemon
            .client()?
            .with_long_timeout()
            .call(request, async |stub, request| stub.acknowledge(request).await)?;
        say!("{} is at stage {}, with no breach left to acknowledge.", self.instance, answer.stage);
        Ok(())
    }
}
