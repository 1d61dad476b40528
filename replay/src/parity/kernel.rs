//! The four layers of a Quant-EAM dossier: its closes, the fingerprint of its signals, its trades and its curve.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{BadInput, Day, Hash, Symbol, bundle::KernelRun};
use qlive_policies::Tolerance;
use qlive_strategies::Signal;

use super::{
    check::{Basis, Check, Divergence, Key, Layer, earlier_first},
    result::Parity,
};
use crate::backtest::{
    BarScores, KernelReplay,
    research::{Action, Segment},
};

type Values = Vec<(Key<'static>, f64)>;

fn closes(run: &KernelReplay) -> Values {
    run.positions.iter().map(|row| ((row.date.into(), Some(row.instrument), "close"), row.close)).collect()
}

fn quantities(run: &KernelReplay) -> Values {
    let held = run.positions.iter().map(|row| ((row.date.into(), Some(row.instrument), "holding"), row.quantity));
    let traded = run.trades.iter().flat_map(|trade| {
        [(trade.entry, "buy"), (trade.exit, "sell")]
            .map(|(day, side)| ((day.into(), Some(trade.instrument), side), trade.quantity))
    });
    held.chain(traded).collect()
}

fn money(run: &KernelReplay) -> Values {
    let traded = run.trades.iter().flat_map(|trade| {
        [("fees", trade.fees), ("pnl", trade.pnl)]
            .map(|(item, value)| ((trade.exit.into(), Some(trade.instrument), item), value))
    });
    traded.chain(run.curve.iter().map(|&(day, equity)| ((day.into(), None, "equity"), equity))).collect()
}

/// The run's own entries and exits, at our prices and costs.
fn booked_again(segment: &Segment<'_>, run: &KernelReplay) -> KernelReplay {
    let held =
        run.positions.iter().filter(|row| row.quantity != 0.0).map(|row| ((row.date, row.instrument), row.quantity));
    let entries: BTreeMap<(Day, Symbol), f64> =
        held.chain(run.trades.iter().map(|trade| ((trade.entry, trade.instrument), trade.quantity))).collect();
    let exits: BTreeSet<(Day, Symbol)> = run.trades.iter().map(|trade| (trade.exit, trade.instrument)).collect();
    segment.trade(|day, symbol| {
        let quantity = entries.get(&(day, symbol)).copied();
        Action { signal: Signal { entry: quantity.is_some(), exit: exits.contains(&(day, symbol)) }, quantity }
    })
}

/// `snapshot` is the hash of the data, if it is a snapshot's.
pub(super) fn check(
    segment: &Segment<'_>,
    run: &KernelRun,
    theirs: &KernelReplay,
    snapshot: Option<Hash>,
    tolerance: Tolerance,
) -> Result<Parity, BadInput> {
    let ours = segment.run(segment.dsl, 1.0)?;
    let compare = |layer, basis, values: fn(&KernelReplay) -> Values, ours: &KernelReplay| {
        let mut check = Check::new(layer, basis, tolerance);
        check.compare_all(values(theirs), values(ours));
        check
    };
    let mut features = compare(Layer::Features, Basis::EndToEnd, closes, &ours);
    let equity_alone = compare(Layer::Equity, Basis::Alone, money, &booked_again(segment, theirs));
    let orders = compare(Layer::Orders, Basis::EndToEnd, quantities, &ours);
    let equity = compare(Layer::Equity, Basis::EndToEnd, money, &ours);

    // A hash says that something differs and not where, so it is shown with its first consequence.
    let consequence =
        [&orders, &equity].into_iter().filter_map(|check| check.first.as_ref()).min_by_key(|first| first.date);
    let blame = |check: &mut Check, cause: &str| {
        let date = theirs.curve.first().map_or(Day::MIN, |&(day, _)| day).into();
        let unplaced = Divergence { date, instrument: None, item: cause.to_owned(), research: None, replay: None };
        let placed =
            consequence.map(|first| Divergence { item: format!("{cause}, and {}", first.item), ..first.clone() });
        check.differing = 1;
        check.first = Some(placed.unwrap_or(unplaced));
    };
    let mut signals = Check::new(Layer::Scores, Basis::EndToEnd, tolerance);
    signals.compared = run.signals.iter().count();
    if run.signals.is_some() && run.signals != Some(segment.fingerprint()?) {
        blame(&mut signals, "the fingerprint of the signals differs");
    }
    let is_other_data = run.data.is_some() && run.data != snapshot;
    // A dossier keeps no price but the close.
    if is_other_data && features.differing == 0 && (consequence.is_some() || signals.differing > 0) {
        blame(&mut features, "the data's hash differs");
    }
    let notes = is_other_data.then(|| "The data is not the snapshot that the run pinned: its hash differs.".to_owned());
    Ok(Parity {
        checks: [features, signals, equity_alone].into_iter().chain(earlier_first([orders, equity])).collect(),
        research_curve: theirs.curve.clone(),
        replay_curve: ours.curve,
        daily_curve: None,
        data: segment.data,
        notes: notes.into_iter().collect(),
        own_ranking: None,
        implausible_ic: None,
        given_tables: Vec::new(),
        own_files: Vec::new(),
        scores: BarScores::new(),
    })
}
