//! Admits a table of weights, and checks the targets that its instance is given later.

use std::{collections::BTreeMap, path::PathBuf};

use qlive_contracts::{
    BadInput, Command, DatedTargets, Day, Instance, Locate, Money, Symbol, Target, Targets, bundle::Bundle,
};
use qlive_market::user_files::parse_instrument;
use qlive_reports::{
    AppContext,
    dossier::{Backtest, BacktestRequest},
};
use qlive_strategies::Strategy;

use super::concentration::{CHANGE_POLICY, check_weight};
use crate::proto;

/// Every checkpoint of the journal holds them.
const MAX_WAITING_ROWS: usize = 50_000;

pub(super) fn is_table(bundle: &Bundle) -> Result<bool, BadInput> {
    let follows_targets = bundle.manifest().rule.follows_targets();
    Ok(follows_targets && Strategy::load(bundle, None)?.target_rule().is_some_and(|rule| rule.table().is_some()))
}

/// Writes an unproved certificate into the home, and returns its folder. No backtest can prove a table, since its later
/// weights are not known yet. So one day's is enough, which shows that the history has its instruments.
pub(super) fn certify_table(context: &AppContext, bundle: &Bundle, capital: Money) -> Result<PathBuf, BadInput> {
    let provider = &context.history()?;
    let backtest = Backtest::run(BacktestRequest {
        title: "A table of weights, deployed with no backtest",
        bundle,
        class: None,
        provider,
        capital,
        start: Some(provider.last_day()),
        end: None,
        library: &context.rules.library,
        policy_ids: &context.config.policies,
    })?;
    let files = backtest.files();
    let folder = context.home.dossier(files.hash());
    files.write(&folder).map(|()| folder)
}

pub(super) fn read_rows(rows: &[proto::TargetRow]) -> Result<DatedTargets, BadInput> {
    let mut days: BTreeMap<Day, Vec<Target>> = BTreeMap::new();
    for (number, row) in (1..).zip(rows) {
        let place = format!("row {number}");
        let target = Target {
            symbol: parse_instrument(&row.instrument).at(&place)?,
            weight: row.weight,
            note: row.note.clone(),
        };
        target.check().at(&place)?;
        days.entry(row.date.parse().at(&place)?).or_default().push(target);
    }
    let checked = |(day, items)| Ok((day, Targets::new(items).at(format_args!("the targets of {day}"))?));
    days.into_iter().map(checked).collect::<Result<_, _>>().map(DatedTargets)
}

pub(super) fn check_targets(
    context: &AppContext,
    instance: &Instance,
    today: Day,
    targets: DatedTargets,
    sequence: Option<u64>,
) -> Result<Command, BadInput> {
    let spec = &instance.spec;
    if !is_table(&context.bundle(spec.bundle)?)? {
        let cause = "it decides for itself; only an instance that was deployed from a table of weights takes targets";
        return Err(BadInput::new(&spec.name, cause));
    }
    // A past date is never traded, so a name that has since been delisted does not matter.
    let targets = targets.without_past(instance.last_signal_day, today);
    let mut waiting = instance.given_targets.0.iter().collect::<BTreeMap<_, _>>();
    waiting.extend(&targets.0);
    let rows: usize = waiting.values().map(|targets| targets.items.len()).sum();
    if rows > MAX_WAITING_ROWS {
        let cause = format!("it would have {rows} weights waiting for their day, and the limit is {MAX_WAITING_ROWS}");
        return Err(BadInput::new(&spec.name, cause));
    }

    let items = targets.0.values().flat_map(|targets| &targets.items);
    let wanted = items.filter(|item| item.weight > 0.0).map(|item| item.symbol);
    let mut new: Vec<Symbol> = wanted.filter(|&symbol| !instance.book.held(symbol).is_positive()).collect();
    new.sort();
    new.dedup();
    if let Some(symbol) = new.iter().find(|&&symbol| context.rules.market.board(symbol).is_none()) {
        return Err(BadInput::new(symbol, "it is no A share or ETF, so qlive cannot trade it"));
    }
    let known = context.history()?.known(&new)?;
    if let Some(symbol) = new.iter().find(|symbol| known.binary_search(symbol).is_err()) {
        return Err(BadInput::new(
            symbol,
            "the home's history has no bars for it; check the code, or add it to the data",
        ));
    }
    check_weight(context, spec, targets.largest_weight(), CHANGE_POLICY)?;
    Ok(Command::GiveTargets { instance: spec.name.clone(), bundle: spec.bundle, targets, sequence })
}
