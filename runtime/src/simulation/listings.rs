//! Holds each day's part of the journal against the whole of it.

use qlive_contracts::Day;
use qlive_replay::Ledger;
use qlive_reports::{journal::LedgerReader, one_day::ledger_of};

use super::{
    judgement::{Judgement, require},
    world::World,
};

fn listed(ledger: &Ledger, day: Day) -> String {
    let plans = Vec::from_iter(ledger.plans().filter(|open| open.plan.trade_day == day));
    let orders = Vec::from_iter(ledger.orders().filter(|order| order.placed_at.day() == day));
    let fills = Vec::from_iter(ledger.fills.iter().filter(|fill| fill.trade.at.day() == day));
    let movements = Vec::from_iter(ledger.movements.iter().filter(|movement| movement.at.day() == day));
    let closes = ledger.state.instances.keys().flat_map(|name| ledger.closes(name));
    let closes = Vec::from_iter(closes.filter(|close| close.day == day));
    format!("{plans:?}{orders:?}{fills:?}{movements:?}{closes:?}")
}

pub(super) fn check(world: &World, first: Day, last: Day) -> Judgement {
    let whole = LedgerReader::open(&world.home).map_err(|cause| cause.to_string())?.ledger;
    for day in (0..).map(|number| first.plus(number)).take_while(|&day| day <= last.plus(1)) {
        let part = ledger_of(&world.home, day).map_err(|cause| cause.to_string())?;
        require!(listed(&part, day) == listed(&whole, day), "the listing of {day} is not the whole journal's");
    }
    Ok(())
}
