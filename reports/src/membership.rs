//! Warns of an index whose members are being carried forward, before that stops an instance.

use qlive_contracts::{BadInput, Day, Instance, State, bundle::Universe};
use qlive_market::Provider;

use crate::context::AppContext;

/// A history that cannot be read has its own warning, so it gives none here.
pub fn warnings(context: &AppContext, state: &State) -> Vec<String> {
    let Ok(history) = context.history() else { return Vec::new() };
    let today = state.closed_day.unwrap_or(Day::MIN).max(history.last_day());
    let warning = |instance| warning(context, &history, instance, today).ok().flatten();
    state.active_instances().filter_map(warning).collect()
}

fn warning(
    context: &AppContext,
    history: &Provider,
    instance: &Instance,
    today: Day,
) -> Result<Option<String>, BadInput> {
    let universe = context.bundle(instance.spec.bundle)?.manifest().universe.clone();
    let known_until = history.members_known_until(&universe)?;
    let (Universe::Market(market), true) = (universe, known_until < today) else { return Ok(None) };
    let calendar = context.current_calendar();
    let mut later = history.days()[history.row_from(known_until.plus(1))..].to_vec();
    later.extend(calendar.between(history.last_day().plus(1), calendar.last_day()));
    let carry_days = context.rules.as_of.membership_carry_days as usize;
    let Some(&deadline) = later.get(carry_days) else { return Ok(None) };
    let name = &instance.spec.name;
    let list = history.root().join("instruments").join(format!("{}.txt", market.to_lowercase()));
    Ok(Some(format!(
        "the members of {market} are known only until {known_until}, so {name} {} no plan from the evening of {deadline}. \
         Bring {} up to date, or set `history_source` to tushare with an account of 2,000 points",
        if deadline > today { "will make" } else { "makes" },
        list.display()
    )))
}
