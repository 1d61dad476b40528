//! What people tell the engine. Each command is checked in full before any of it is recorded, and repeating one that has
//! taken effect changes nothing.

mod approvals;
mod bundles;
mod entered_fills;
mod error;
mod holdings;
mod instances;
mod mandates;
mod settlement;
mod switches;
mod targets;

pub use error::CommandError;
pub(crate) use instances::sweep_retired;
use qlive_contracts::{Actor, Command};

use self::error::active_instance;
use crate::{session::Session, step::Step, trading::router::Router, watch::monitors};

pub(crate) fn handle_command(
    step: &mut Step<'_>,
    session: &mut Session,
    command: &Command,
    by: &Actor,
) -> Result<(), CommandError> {
    let Session { feed, link, venues, score_requests: requests, .. } = session;
    match command {
        Command::Deploy { spec, stage, admission, gates } => {
            instances::deploy(step, spec, *stage, admission.as_ref(), gates, by)
        }
        Command::SetStage { instance, stage, admission, gates } => {
            instances::set_stage(step, instance, *stage, admission.as_ref(), gates.as_deref(), by)
        }
        Command::MoveCapital { instance, from, to } => {
            instances::move_capital(step, requests, &link.view, instance, *from, *to, by)
        }
        Command::SetPolicies { instance, policies } => instances::set_policies(step, requests, instance, policies, by),
        Command::Retire { instance, releases_holdings } => {
            instances::retire(step, requests, feed, instance, *releases_holdings, by)
        }
        Command::ReplaceBundle { instance, edition } => bundles::replace_bundle(step, requests, instance, edition, by),
        Command::RollBack { instance, to, admission } => {
            bundles::roll_back(step, requests, instance, *to, admission.as_ref(), by)
        }
        Command::UpdateDealTerms { instance, bundle, deal } => {
            bundles::update_deal_terms(step, requests, instance, *bundle, *deal)
        }
        Command::ReportHealth { instance, bundle, observed } => {
            if active_instance(step.state(), instance)?.spec.bundle == *bundle {
                for &(monitor, figure) in observed {
                    monitors::judge(step, feed, instance, monitor, figure);
                }
            }
            Ok(())
        }
        Command::GiveTargets { instance, bundle, targets, sequence } => {
            targets::give_targets(step, requests, (instance, *bundle), targets, *sequence, by)
        }
        Command::Decide(decision) => approvals::decide(step, decision, by),
        Command::Shrink(shrink) => approvals::shrink(step, shrink, by),
        Command::ApproveMandate { instance, terms } => mandates::approve(step, feed, instance, terms, by),
        Command::WithdrawMandate { instance } => mandates::withdraw(step, instance, by),
        Command::Halt(switch) => switches::throw(step, switch, by),
        Command::Resume(scope, strength) => switches::resume(step, scope, *strength, by),
        Command::Acknowledge { instance, restores_auto_for } => {
            switches::acknowledge(step, instance, *restores_auto_for, by)
        }
        Command::Settle { number, instance } => {
            settlement::settle(step, requests, link, *number, instance.as_ref(), by)
        }
        Command::Disown(order) => settlement::force_reject(step, link, *order, by),
        Command::Adopt { instance, holdings } => holdings::adopt(step, requests, feed, instance, holdings, by),
        Command::Adjust { instance, cash, holding } => {
            holdings::adjust(step, requests, feed, instance, *cash, *holding, by)
        }
        Command::EnterFills { instance, fills, known } => {
            let router = &mut Router { feed, link, venues };
            entered_fills::enter_fills(step, requests, router, instance, fills, *known, by)
        }
        Command::VoidFill { instance, number, fill, known } => {
            entered_fills::void_fill(step, requests, instance, *number, fill, *known, by)
        }
    }
}
