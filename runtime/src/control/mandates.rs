//! Reads a request for a mandate, and says what it still needs.

use std::collections::BTreeSet;

use qlive_contracts::{BadInput, InstanceName, Locate, MandateTerms, State, Symbol, Targets};

use crate::proto;

pub(super) fn read_terms(request: &proto::ApproveMandateRequest) -> Result<MandateTerms, BadInput> {
    if request.instruments.len() > Targets::MAX_ITEMS {
        return Err(BadInput::new("instruments", format!("there are more than the limit of {}", Targets::MAX_ITEMS)));
    }
    let symbols: BTreeSet<Symbol> =
        request.instruments.iter().map(|it| it.parse()).collect::<Result<_, _>>().at("instruments")?;
    let share = |field: &str, text: &str| text.parse().map_err(|_| format!("{text:?} is not a number")).at(field);
    Ok(MandateTerms {
        day: request.day.parse().at("day")?,
        bundle: request.bundle_hash.parse().at("bundle_hash")?,
        universe: (!symbols.is_empty()).then_some(symbols),
        max_gross_exposure: share("max_gross_exposure", &request.max_gross_exposure)?,
        max_turnover: share("max_turnover", &request.max_turnover)?,
        max_loss: share("max_loss", &request.max_loss)?,
    })
}

pub(super) fn response(state: &State, name: &InstanceName) -> proto::MandateResponse {
    let mandate = state.instances[name].intraday.mandate.as_ref();
    let needed = mandate.map_or(0, |mandate| usize::from(mandate.approvers).saturating_sub(mandate.approved_by.len()));
    proto::MandateResponse { approvals_needed: needed as u32 }
}
