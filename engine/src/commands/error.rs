//! Why a command is refused.

use qlive_contracts::{Instance, InstanceName, Money, PlanId, Stage, State, Switch, Venue};
use qlive_policies::PolicyError;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CommandError {
    #[error("there is no instance {0}; `qlive status` lists them")]
    UnknownInstance(InstanceName),
    #[error("an instance named {0} exists already; choose another name")]
    NameTaken(InstanceName),
    #[error(transparent)]
    Policy(#[from] PolicyError),
    #[error("plan {0} is unknown, finished or expired; `qlive plans` lists them")]
    PlanNotOpen(PlanId),
    #[error("plan {0} has another hash than the one given; look at it again")]
    WrongHash(PlanId),
    #[error("plan {plan} has lines 1 to {lines}, and no line {line}")]
    UnknownLine { plan: PlanId, line: u32, lines: usize },
    #[error("line {line} of plan {plan} is {outcome}, which is final")]
    LineIsOver { plan: PlanId, line: u32, outcome: &'static str },
    #[error("{instance} is at stage {stage}, where nothing is approved; change that with `qlive stage`")]
    NotAtApprove { instance: InstanceName, stage: Stage },
    #[error(
        "stage {0} needs a certificate of this bundle: run `qlive parity` or `qlive backtest`, and give its folder as --certificate"
    )]
    Uncertified(Stage),
    #[error("no such switch is on, but `{0}` is; resume that")]
    OtherHalt(Switch),
    #[error("the account has {0} CNY that no instance has; deposit more, or deploy with less and adopt holdings")]
    NoCapital(Money),
    #[error("{0} is retired")]
    Retired(InstanceName),
    #[error("{0} has been demoted meanwhile; look at it again")]
    Demoted(InstanceName),
    #[error("plan {0} carries out a kill switch; `qlive halt` stops it, and `qlive resume` ends it")]
    Flattening(PlanId),
    #[error("{0}")]
    Other(String),
}

pub(super) fn refuse<T>(cause: String) -> Result<T, CommandError> {
    Err(CommandError::Other(cause))
}

/// Refuses an instance that is unknown or retired.
pub(super) fn active_instance<'a>(state: &'a State, name: &InstanceName) -> Result<&'a Instance, CommandError> {
    match state.instances.get(name) {
        Some(instance) if instance.is_retired => Err(CommandError::Retired(name.clone())),
        Some(instance) => Ok(instance),
        None => Err(CommandError::UnknownInstance(name.clone())),
    }
}

/// Also refuses a paper instance.
pub(super) fn live_instance<'a>(state: &'a State, name: &InstanceName) -> Result<&'a Instance, CommandError> {
    let instance = active_instance(state, name)?;
    if instance.spec.venue != Venue::Live {
        return refuse(format!("{name} trades on paper; this is for an instance deployed with --venue live"));
    }
    Ok(instance)
}
