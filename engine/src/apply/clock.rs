//! Takes back what a wrong clock wrote into the state: days that have not come yet.

use qlive_contracts::{Day, State};

/// Trades and movements stand, since they happened whatever the clock said.
pub(super) fn reset(state: &mut State, today: Day, signal_day: Day, trade_day: Day) {
    let latest_opened = if trade_day == today { today } else { signal_day };
    state.opened_day = state.opened_day.min(Some(latest_opened));
    state.closed_day = state.closed_day.min(Some(signal_day));

    let account = &mut state.account;
    account.opened_on = account.opened_on.min(Some(today));
    account.agreed_on = account.agreed_on.min(Some(latest_opened));
    account.since = account.since.min(Some(latest_opened));

    for instance in state.instances.values_mut() {
        instance.last_signal_day = instance.last_signal_day.min(Some(signal_day));
        instance.committed_on = instance.committed_on.min(Some(trade_day));
        instance.planning_problem = None;
        instance.intraday.last_bar.take_if(|bar| bar.day > trade_day);
        for breach in instance.breaches.values_mut() {
            breach.day = breach.day.min(today);
        }
    }
}
