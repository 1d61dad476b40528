//! Tells which trades that a person brings are in the ledger already, so that a file can be imported twice, and
//! imported after its trades were typed in.

use std::collections::BTreeMap;

use qlive_contracts::{Day, Shares, Side, Symbol, Trade};

use crate::ledger::{FillSource, Ledger};

type Group = (Day, Symbol, Side);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sifted {
    /// For each trade, whether it is known.
    pub is_repeat: Vec<bool>,
    /// Days, instruments and sides with new trades that may overlap recorded ones.
    pub doubtful: Vec<Group>,
}

fn group(trade: &Trade) -> Group {
    (trade.at.day(), trade.symbol, trade.side)
}

/// A spreadsheet drops an id's leading zeros.
fn id(trade: &Trade) -> &str {
    trade.id.trim_start_matches('0')
}

/// Trades are the same if their size and price are, and their ids do not differ. What is left of a day's trading in
/// one instrument is the same if its total is, since a statement may merge the fills of an order, as a person does.
pub fn sift_repeats(ledger: &Ledger, trades: &[Trade]) -> Sifted {
    let mut groups: BTreeMap<Group, (Vec<usize>, Vec<&Trade>)> = BTreeMap::new();
    for (at, trade) in trades.iter().enumerate() {
        groups.entry(group(trade)).or_default().0.push(at);
    }
    // A foreign trade is no instance's yet, and entering it is how it becomes one's.
    let is_booked = |source: FillSource| source != FillSource::Foreign && !source.is_simulated();
    for fill in ledger.fills.iter().filter(|fill| is_booked(fill.source)) {
        groups.entry(group(&fill.trade)).and_modify(|(_, known)| known.push(&fill.trade));
    }
    let mut sifted = Sifted { is_repeat: vec![true; trades.len()], doubtful: Vec::new() };
    for (key, (mut new, mut known)) in groups {
        let has_both_ids = |one: &Trade, other: &Trade| !id(one).is_empty() && !id(other).is_empty();
        for needs_id in [true, false] {
            new.retain(|&at| {
                let trade = &trades[at];
                let is_same = |other: &&Trade| {
                    let ids_allow = if has_both_ids(trade, other) { id(trade) == id(other) } else { !needs_id };
                    ids_allow && (trade.quantity, trade.price) == (other.quantity, other.price)
                };
                known.iter().position(is_same).map(|found| known.swap_remove(found)).is_none()
            });
        }
        let left = || new.iter().map(|&at| &trades[at]);
        let are_apart =
            left().all(|trade| known.iter().all(|other| has_both_ids(trade, other) && id(trade) != id(other)));
        let totals: [Shares; 2] =
            [left().map(|trade| trade.quantity).sum(), known.iter().map(|trade| trade.quantity).sum()];
        if are_apart || totals[0] != totals[1] {
            for &at in &new {
                sifted.is_repeat[at] = false;
            }
            if !are_apart {
                sifted.doubtful.push(key);
            }
        }
    }
    sifted
}

#[cfg(test)]
mod tests {
    use qlive_testkit::{moment, price, symbol};

    use super::*;
    use crate::LedgerFill;

    /// Each trade is `id:shares`.
    fn trades(text: &str) -> Vec<Trade> {
        let trade = |(id, shares): (&str, &str)| Trade {
            id: id.to_owned(),
            at: moment("2026-01-06 10:00:00"),
            symbol: symbol("SH600000"),
            side: Side::Buy,
            quantity: Shares(shares.parse().unwrap()),
            price: price(10.0),
        };
        text.split_whitespace().map(|word| trade(word.split_once(':').unwrap())).collect()
    }

    #[test]
    fn a_trade_is_booked_once_however_it_comes_again() {
        for (known, brought, is_repeat, is_doubtful) in [
            ("", ":100 :100", &[false, false][..], false),
            (":100", ":100 :100", &[true, false], false),
            ("01:100", "2:100 1:100", &[false, true], false),
            (":300", "1:100 2:200", &[true, true], false),
            ("1:100 2:200", "1:300", &[true], false),
            ("1:100 2:200", ":300", &[true], false),
            ("1:100", "2:100", &[false], false),
            (":300", "1:100 2:100", &[false, false], true),
        ] {
            let mut ledger = Ledger::default();
            let entered = |trade| LedgerFill {
                owner: None,
                source: FillSource::Entered { number: 1 },
                line: None,
                trade,
                fees: 0.into(),
            };
            ledger.fills = trades(known).into_iter().map(entered).collect();
            let sifted = sift_repeats(&ledger, &trades(brought));
            assert_eq!(
                (&sifted.is_repeat[..], !sifted.doubtful.is_empty()),
                (is_repeat, is_doubtful),
                "{known} then {brought}"
            );
        }
    }
}
