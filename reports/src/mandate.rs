//! The mandate that a person is offered for an intraday instance.

use qlive_contracts::{BadInput, Instance, Locate, MandateTerms, State};
use rust_decimal::Decimal;

use crate::context::AppContext;

/// The terms for the day that it trades next. Those that somebody has approved come first, so that a second user sees the same.
pub fn offered_terms(context: &AppContext, state: &State, instance: &Instance) -> Result<MandateTerms, BadInput> {
    let next = || context.current_calendar().next_trading_day(state.last_at.day()).at("the calendar");
    let day = state.current_day().map_or_else(next, Ok)?;
    let present = instance.intraday.mandate.as_ref().filter(|mandate| mandate.terms.day == day);
    Ok(present.map(|mandate| mandate.terms.clone()).unwrap_or(MandateTerms {
        day,
        bundle: instance.spec.bundle,
        universe: None,
        max_gross_exposure: Decimal::ONE,
        // Under T+1, a portfolio of stocks can be sold and bought once a day.
        max_turnover: Decimal::TWO,
        max_loss: Decimal::new(2, 2),
    }))
}
