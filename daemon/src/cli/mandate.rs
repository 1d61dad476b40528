//! `qlive mandate`: shows, approves or withdraws what an intraday instance may do on one day.

use anyhow::Result;
use clap::Args;
use qlive_config::Home;
use qlive_contracts::{Instance, InstanceName, Locate, MandateTerms, Symbol, cents, percent};
use qlive_engine::CommandError;
use qlive_reports::{AppContext, journal::read_state, mandate::offered_terms, output::printable, say};
use qlive_runtime::{control::Client, proto};
use rust_decimal::Decimal;

use super::options::DaemonOptions;

#[derive(Args)]
pub(super) struct Options {
    /// An intraday instance
    instance: InstanceName,
    /// Approve the mandate. Without this it is only shown
    #[arg(long)]
    approve: bool,
    /// End the mandate, and reject what is left of the lines that it approved
    #[arg(long, conflicts_with_all = ["approve", "only", "gross", "turnover", "loss"])]
    withdraw: bool,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    daemon: DaemonOptions,
}

#[derive(Args)]
struct Limits {
    /// Buy only these, separated by commas [default: the strategy's whole universe]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    only: Vec<Symbol>,
    /// The most that it may hold, as a share of its equity [default: 1]
    #[arg(long, value_name = "SHARE")]
    gross: Option<Decimal>,
    /// The most that it may buy and sell in the day, as a multiple of its equity [default: 2]
    #[arg(long, value_name = "MULTIPLE")]
    turnover: Option<Decimal>,
    /// The day's loss from which its buys need a person again [default: 0.02]
    #[arg(long, value_name = "SHARE")]
    loss: Option<Decimal>,
}

impl Options {
    pub(super) fn run(self) -> Result<()> {
        let (name, reason) = (&self.instance, self.daemon.reason());
        if self.withdraw {
            let request = proto::WithdrawMandateRequest { instance: name.to_string(), reason };
            self.daemon.client()?.call(request, async |stub, request| stub.withdraw_mandate(request).await)?;
            say!("{name} has no mandate, so each of its plans waits for approval.");
            return Ok(());
        }
        let context = AppContext::load(&self.daemon.home.open()?)?;
        let state = read_state(&context.home)?;
        let instance = state.instances.get(name).ok_or(CommandError::UnknownInstance(name.clone())).at("instance")?;
        instance.spec.deal.intraday.ok_or("it makes one plan a day, so approve that plan").at(name)?;
        let terms = self.limits.applied_to(offered_terms(&context, &state, instance)?);
        describe(instance, &terms);
        if !self.approve {
            match instance.intraday.mandate.as_ref().filter(|mandate| mandate.terms == terms) {
                Some(mandate) if mandate.is_in_force_on(terms.day) => {
                    say!("It is in force, approved by {}.", printable(&mandate.approved_by.join(" and ")));
                }
                Some(_) => say!("One user has approved it, and a second must too."),
                None => say!("It is not approved. Give --approve to approve it."),
            }
            return Ok(());
        }
        match approve(&mut self.daemon.client()?, name, &terms, reason)? {
            0 => say!("It is in force. A line that falls outside it waits for a person."),
            _ => say!("You have approved it, and a second user must too."),
        }
        Ok(())
    }
}

impl Limits {
    fn applied_to(&self, offered: MandateTerms) -> MandateTerms {
        MandateTerms {
            universe: if self.only.is_empty() { offered.universe } else { Some(self.only.iter().copied().collect()) },
            max_gross_exposure: self.gross.unwrap_or(offered.max_gross_exposure),
            max_turnover: self.turnover.unwrap_or(offered.max_turnover),
            max_loss: self.loss.unwrap_or(offered.max_loss),
            ..offered
        }
    }
}

/// Approves the terms that `qlive mandate` shows when it is given no limits.
pub(crate) fn approve_usual(home: &Home, client: &mut Client, name: &InstanceName) -> Result<()> {
    let state = read_state(home)?;
    let terms = offered_terms(&AppContext::load(home)?, &state, &state.instances[name])?;
    approve(client, name, &terms, String::new()).map(drop)
}

/// Returns how many more users must approve.
fn approve(client: &mut Client, name: &InstanceName, terms: &MandateTerms, reason: String) -> Result<u32> {
    let request = proto::ApproveMandateRequest {
        instance: name.to_string(),
        bundle_hash: terms.bundle.to_string(),
        day: terms.day.to_string(),
        instruments: terms.universe.iter().flatten().map(ToString::to_string).collect(),
        max_gross_exposure: terms.max_gross_exposure.to_string(),
        max_turnover: terms.max_turnover.to_string(),
        max_loss: terms.max_loss.to_string(),
        reason,
    };
    Ok(client.call(request, async |stub, request| stub.approve_mandate(request).await)?.approvals_needed)
}

fn describe(instance: &Instance, terms: &MandateTerms) {
    let in_cny = |share: Decimal| {
        let value = share.checked_mul(instance.book.equity()).unwrap_or(Decimal::MAX);
        format!("{} of equity, about {} CNY", percent(share.min(Decimal::ONE_THOUSAND)), cents(value.round()))
    };
    let universe = match &terms.universe {
        Some(symbols) => symbols.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "),
        None => format!("that of bundle {}", terms.bundle.short()),
    };
    say!("Mandate of {} for {}", instance.spec.name, terms.day);
    say!("  Universe: {universe}");
    say!("  Gross exposure: up to {}", in_cny(terms.max_gross_exposure));
    say!("  Turnover: up to {}", in_cny(terms.max_turnover));
    say!("  Loss: up to {}", in_cny(terms.max_loss));
}
