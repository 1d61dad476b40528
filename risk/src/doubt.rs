//! In doubt about the broker's account, no live order goes out.

use qlive_contracts::{OrderState, Refusal, RefusalCode};

use crate::Account;

pub(crate) fn check_certainty(account: Account<'_>) -> Result<(), Refusal> {
    if !account.is_live() {
        return Ok(());
    }
    if let Some(disagreement) = &account.state.account.disagreement {
        let observed = format!("since {}; see `qlive account`", disagreement.since);
        return Err(Refusal::new(RefusalCode::Disagreement, "none", observed));
    }
    if let Some(order) = account.state.orders.open().find(|order| order.state == OrderState::Unknown) {
        return Err(Refusal::new(RefusalCode::OrderUnknown, "none", order.terms.id));
    }
    if !account.broker.is_reconciled {
        return Err(Refusal::new(RefusalCode::NotReconciled, "books equal to the broker's", "not confirmed"));
    }
    Ok(())
}
