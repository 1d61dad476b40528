//! What the demo asks a person to approve: a daily plan, or an intraday instance's mandate for the day.

use std::{env, path::Path, time::Duration};

use anyhow::Result;
use qlive_config::Home;
use qlive_contracts::{Day, InstanceName, OpenPlan, PlanId, State, Verdict};
use qlive_reports::{output::shell_word, say};
use qlive_runtime::control::Client;

use crate::cli::mandate;

pub(super) const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, PartialEq)]
pub(super) enum Question {
    Plan(PlanId),
    Mandate(InstanceName, Day),
}

impl Question {
    /// `None` for a line that is outside a mandate in force. It is left to expire with its bar.
    pub(super) fn of(open: &OpenPlan, state: &State) -> Option<Self> {
        let plan = &open.plan;
        if !state.is_waiting(open) {
            return None;
        }
        if plan.bar.is_none() {
            return Some(Self::Plan(plan.id.clone()));
        }
        let mandate = state.instances[&plan.instance].intraday.mandate.as_ref();
        let is_given = mandate.is_some_and(|mandate| mandate.is_in_force_on(plan.trade_day));
        (!is_given).then(|| Self::Mandate(plan.instance.clone(), plan.trade_day))
    }

    pub(super) fn ask(&self, home: &Home, link: &str, has_keyboard: bool) {
        let program = shell_word(&env::current_exe().unwrap_or(Path::new("qlive").to_owned()));
        let home = shell_word(home.root());
        let enter = if has_keyboard { "press Enter, or " } else { "" };
        let seconds = TIMEOUT.as_secs();
        match self {
            Self::Plan(plan) => {
                say!("\nThe plan is waiting. Answer it in the console: {link}");
                say!("Or to approve it here, {enter}run in another terminal:");
                say!("  {program} approve {plan} --home {home}");
                say!("`reject` turns it down. The simulated clock waits {seconds} s; unanswered, nothing is sent.");
            }
            Self::Mandate(name, day) => {
                say!("\nThis strategy makes a plan at each bar, so you approve a mandate for all of {day}.");
                say!("To approve the usual one, {enter}run in another terminal:");
                say!("  {program} mandate {name} --approve --home {home}");
                say!("The simulated clock waits {seconds} s; unanswered, nothing is sent that day.");
            }
        }
    }

    pub(super) fn approve(&self, home: &Home) -> Result<()> {
        let mut client = Client::connect(home)?;
        match self {
            Self::Plan(plan) => {
                let plan = client.open_plan(plan.as_str())?;
                client.decide(plan, &[], Verdict::Approved, String::new())?;
                Ok(())
            }
            Self::Mandate(name, _) => mandate::approve_usual(home, &mut client, name),
        }
    }
}
