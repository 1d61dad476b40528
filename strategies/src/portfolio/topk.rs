//! Qlib's `TopkDropoutStrategy`.

use std::collections::BTreeMap;

use qlive_contracts::{Side, Size, Symbol, bundle::TopkDropout};

use super::{
    qlib_day::{QlibDay, QlibOrder},
    ranking::{Pick, Ranking},
    signal_day::{SignalDay, TradeIntent, decimal},
};

#[derive(Debug, Clone, Default, PartialEq)]
struct Selection {
    /// In symbol order.
    sells: Vec<Pick>,
    /// Best first. The budget is divided among all of them, tradable or not.
    buys: Vec<Pick>,
}

/// `days_held` counts steps, and is 1 after the step of purchase. `is_tradable` matters only with
/// `only_tradable`.
fn select(
    rule: &TopkDropout,
    ranking: &Ranking,
    days_held: &BTreeMap<Symbol, u32>,
    is_tradable: impl Fn(Symbol) -> bool,
) -> Selection {
    if ranking.is_empty() {
        return Selection::default();
    }
    let ranked = ranking.all();
    let is_held = |pick: &Pick| days_held.contains_key(&pick.symbol);
    let is_eligible = |pick: &Pick| !rule.only_tradable || is_tradable(pick.symbol);
    let topk = i64::from(rule.topk);
    let held = days_held.len() as i64;

    let mut candidates: Vec<Pick> = ranked.iter().copied().filter(|pick| !is_held(pick) && is_eligible(pick)).collect();
    let wanted = i64::from(rule.n_drop) + topk - held;
    // Qlib's search for tradable names stops only after it has found one.
    keep_first(&mut candidates, if rule.only_tradable { wanted.max(1) } else { wanted });

    let last_candidate = candidates.last().and_then(|pick| pick.standing).map_or(0, |(rank, _)| rank);
    let is_candidate = |pick: &Pick| pick.standing.is_some_and(|(rank, _)| rank <= last_candidate);
    let worst_first = ranked.iter().rev().filter(|pick| is_eligible(pick) && (is_held(pick) || is_candidate(pick)));
    let dropped = match (rule.n_drop, rule.only_tradable) {
        // Python's `[-0:]` is the whole list.
        (0, false) => usize::MAX,
        (n_drop, _) => n_drop.max(1) as usize,
    };
    let mut sells: Vec<Pick> = worst_first.take(dropped).copied().filter(is_held).collect();

    // A sell that is held back below does not cancel its buy.
    keep_first(&mut candidates, sells.len() as i64 + topk - held);
    sells.retain(|pick| days_held[&pick.symbol] >= rule.hold_thresh);
    sells.sort_by_key(|pick| pick.symbol);
    Selection { sells, buys: candidates }
}

/// Python's `[:count]`, in which a negative count drops from the end.
fn keep_first(picks: &mut Vec<Pick>, count: i64) {
    picks.truncate(if count < 0 { picks.len().saturating_sub(count.unsigned_abs() as usize) } else { count as usize });
}

pub(super) fn trade_intents(rule: &TopkDropout, day: &SignalDay<'_>) -> Vec<TradeIntent> {
    let rule = &TopkDropout { topk: day.open_places(rule.topk), ..*rule };
    let selection = select(rule, &day.ranking, &day.days_held, day.is_tradable);
    let share = decimal(rule.risk_degree).checked_div(selection.buys.len().into()).unwrap_or_default();
    let sells = selection.sells.into_iter().map(|pick| day.intent(pick, Side::Sell, Size::Holding, None));
    let buys = selection.buys.into_iter().map(|pick| day.intent(pick, Side::Buy, Size::CashShare(share), None));
    sells.chain(buys).collect()
}

pub(super) fn qlib_orders(
    rule: &TopkDropout,
    day: &impl QlibDay,
    cash_after: impl FnOnce(&[QlibOrder]) -> f64,
) -> Vec<QlibOrder> {
    let selection = select(rule, day.ranking(), &day.days_held(), |symbol| day.tradable(symbol, None).is_some());
    let tradable = |symbol, side| day.tradable(symbol, if rule.forbid_all_trade_at_limit { None } else { Some(side) });

    let mut orders = Vec::new();
    for &Pick { symbol, .. } in &selection.sells {
        if tradable(symbol, Side::Sell).is_some() {
            orders.push(QlibOrder { symbol, side: Side::Sell, amount: day.amount_held(symbol) });
        }
    }
    // The share of a buy that cannot trade stays in cash.
    let budget = cash_after(&orders) * rule.risk_degree / selection.buys.len() as f64;
    for &Pick { symbol, .. } in &selection.buys {
        if let Some(quote) = tradable(symbol, Side::Buy) {
            orders.push(QlibOrder {
                symbol,
                side: Side::Buy,
                amount: day.whole_lots(budget / quote.buy_price, quote.factor),
            });
        }
    }
    orders
}

#[cfg(test)]
mod tests {
    use qlive_contracts::{Exchange, Price, Score};

    use super::*;

    const RULE: TopkDropout = TopkDropout {
        topk: 3,
        n_drop: 1,
        hold_thresh: 1,
        risk_degree: 0.95,
        only_tradable: false,
        forbid_all_trade_at_limit: true,
    };

    /// Stock `n` has the score `values[n]`, and stock 0 is never tradable. Returns the sells and the buys.
    fn choose(rule: TopkDropout, values: &[f64], held: &[u32]) -> (Vec<u32>, Vec<u32>) {
        let symbol = |code| Symbol::new(Exchange::Shenzhen, code);
        let score =
            |(code, &value)| Score { symbol: symbol(code), value, close: Price(10), suspended: false, factor: None };
        let mut scores: Vec<Score> = (0..).zip(values).map(score).collect();
        scores.reverse();
        let days_held: BTreeMap<Symbol, u32> = held.iter().map(|&n| (symbol(n), 1)).collect();
        let ranking = Ranking::new(&scores, days_held.keys().copied(), |_| 0);
        let selection = select(&rule, &ranking, &days_held, |s| s.code() != 0);
        let codes = |picks: Vec<Pick>| picks.iter().map(|pick| pick.symbol.code()).collect();
        (codes(selection.sells), codes(selection.buys))
    }

    #[test]
    fn the_worst_holding_gives_way_only_to_a_better_name() {
        let values = [5.0, 4.0, 3.0, 2.0, 1.0];
        assert_eq!(choose(RULE, &values, &[]), (vec![], vec![0, 1, 2]));
        assert_eq!(choose(RULE, &values, &[2, 3, 4]), (vec![4], vec![0]));
        assert_eq!(choose(RULE, &values, &[0, 1, 2]), (vec![], vec![]));
        assert_eq!(choose(RULE, &values, &[1, 2, 3, 4]), (vec![4], vec![]));
        assert_eq!(choose(RULE, &[], &[1, 2, 3, 4]), (vec![], vec![]));
    }

    #[test]
    fn ties_go_to_the_lower_symbol_and_unscored_holdings_leave_first() {
        assert_eq!(choose(RULE, &[0.0, -0.0, 0.0, 0.0, 0.0], &[]), (vec![], vec![0, 1, 2]));
        assert_eq!(choose(RULE, &[1.0; 5], &[1, 2, 3]), (vec![3], vec![0]));
        assert_eq!(choose(RULE, &[1.0; 5], &[4, 8, 9]), (vec![9], vec![0]));
    }

    #[test]
    fn the_options_behave_as_in_qlib() {
        let values = [5.0, 4.0, 3.0, 2.0, 1.0];
        assert_eq!(choose(TopkDropout { hold_thresh: 2, ..RULE }, &values, &[2, 3, 4]), (vec![], vec![0]));
        assert_eq!(choose(TopkDropout { only_tradable: true, ..RULE }, &values, &[2, 3, 4]), (vec![4], vec![1]));
        assert_eq!(choose(TopkDropout { n_drop: 0, ..RULE }, &values, &[0, 1]), (vec![0, 1], vec![2]));
    }
}
