//! What a plan has still to trade, estimated again from the present book and from what people have answered.

use std::collections::BTreeMap;

use qlive_contracts::{Book, Line, LineEnd, LineProgress, Money, OpenPlan, Shares, Side, Size, Symbol, share_of};

use crate::{hindrances::is_open, view::View};

#[derive(Default)]
pub(super) struct Estimate {
    pub(super) sells: Money,
    pub(super) buys: Money,
    pub(super) fees: Money,
    pub(super) cash_after: Money,
    /// Each name's value before and after.
    pub(super) values: BTreeMap<Symbol, (Money, Money)>,
    /// The buys that have less cash than the plan counted on, by line number, with the shares that each now comes to.
    pub(super) cut_buys: BTreeMap<u32, Shares>,
}

/// Whether the line is a sell that will raise less than the plan counted on.
fn falls_short((line, progress): (&Line, &LineProgress)) -> bool {
    let is_lost = !is_open(progress) && progress.end != Some(LineEnd::Done);
    line.side == Side::Sell && !line.size.is_conditional() && (is_lost || progress.quantity_of(line) < line.quantity)
}

fn is_expected((line, progress): &(&Line, &LineProgress)) -> bool {
    is_open(progress) && line.warning.is_none() && !line.size.is_conditional()
}

impl Estimate {
    /// `book` is the instance's, at the latest prices.
    pub(super) fn of(view: &View<'_>, open: &OpenPlan, book: &Book) -> Self {
        let rules = &view.service.context.rules;
        let cost = rules.library.cost(&view.state.instances[&open.plan.instance].spec.policies.cost.id).ok();
        let fees_of = |line: &Line, value: Money| match (rules.market.board(line.symbol), &cost) {
            (Some(board), Some(cost)) if !value.is_zero() => {
                cost.fees(board.class, open.plan.trade_day, line.side, value)
            }
            _ => Money::ZERO,
        };
        let price_of = |line: &Line| book.positions.get(&line.symbol).map_or(line.price, |position| position.mark);
        let left_of =
            |line: &Line, progress: &LineProgress| (progress.quantity_of(line) - progress.filled).max(Shares::ZERO);
        let expected = |side: Side| open.lines().filter(is_expected).filter(move |(line, _)| line.side == side);

        let values = book.positions.iter().map(|(&symbol, held)| (symbol, (held.value(), held.value()))).collect();
        let mut estimate = Self { values, cash_after: book.cash, ..Self::default() };
        for (line, progress) in expected(Side::Sell) {
            let value = price_of(line).value_of(left_of(line, progress));
            estimate.add(line, value, fees_of(line, value));
        }

        let is_short = open.lines().any(falls_short);
        let buys = open.lines().filter(|(line, _)| line.side == Side::Buy);
        let spent: Money = buys.map(|(line, progress)| line.price.value_of(progress.filled)).sum();
        let cash_to_share = estimate.cash_after + spent;
        for (line, progress) in expected(Side::Buy) {
            let price = price_of(line);
            let mut left = left_of(line, progress);
            if let Some(board) = rules.market.board(line.symbol).filter(|_| is_short) {
                let free = estimate.cash_after.max(Money::ZERO);
                let mut budget = free - fees_of(line, free);
                if let Size::CashShare(share) = line.size {
                    budget = budget.min(share_of(cash_to_share, share) - line.price.value_of(progress.filled));
                }
                let affordable = board.lot.round_down(price.shares_for(budget.max(Money::ZERO)));
                if affordable < left {
                    left = affordable;
                    estimate.cut_buys.insert(line.number, progress.filled + left);
                }
            }
            let value = price.value_of(left);
            estimate.add(line, value, fees_of(line, value));
        }
        estimate
    }

    fn add(&mut self, line: &Line, value: Money, fees: Money) {
        let after = &mut self.values.entry(line.symbol).or_default().1;
        self.fees += fees;
        match line.side {
            Side::Buy => {
                self.buys += value;
                self.cash_after -= value + fees;
                *after += value;
            }
            Side::Sell => {
                self.sells += value;
                self.cash_after += value - fees;
                *after = (*after - value).max(Money::ZERO);
            }
        }
    }
}
