//! A broker reports a balance, not why it moved. This finds the cause: some of what is due, and a rest that is
//! small enough to be fees, tax or interest, or round enough to be a transfer. Any other rest goes to the unassigned
//! book, if that can bear it.

use std::{collections::BTreeMap, ops::Range};

use qlive_contracts::{
    Day, Fact, Money, Movement, MovementKind, Owner, ProvisionalMatch, Receivable, ReceivableKind, Symbol, cents,
};
use rust_decimal::Decimal;

use super::comparison::{Comparison, moved, paid};

/// Every choice among this many payments is tried. With more, one would match any amount by chance, so the smallest
/// of one day are taken to come together.
const MAX_PAYMENTS: usize = 8;
const DAYS_IN_YEAR: i32 = 365;
const DAYS_IN_QUARTER: i32 = 92;
/// Interest on cash is credited within this many days of the 20th.
const INTEREST_LAG_DAYS: i32 = 10;
/// A loan made before a weekend or a holiday earns for days that it is not seen to be out.
const LOAN_EXTRA_DAYS: i32 = 3;

/// What the broker credits or debits at one time: a dividend, or the tax on a day's sales.
type Payment = Vec<(Owner, Receivable)>;

fn total<'a>(dues: impl IntoIterator<Item = &'a (Owner, Receivable)>) -> Money {
    dues.into_iter().map(|(_, due)| due.cash).sum()
}

/// The dividends that may come late at one time: each alone, and then those that were taken as paid one after another.
fn late_together(presumed: &[ProvisionalMatch]) -> impl Iterator<Item = Range<usize>> + use<> {
    let all = presumed.len();
    (1..=all).flat_map(move |count| (0..=all - count).map(move |first| first..first + count))
}

impl Comparison<'_> {
    pub(super) fn explain_cash(&self, excess: Money) -> Option<Vec<Fact>> {
        let is_recent = |presumed: &&ProvisionalMatch| presumed.day.plus(self.policy.due_days.into()) >= self.today;
        let known: Vec<ProvisionalMatch> =
            self.state.account.expected.presumed.iter().filter(is_recent).cloned().collect();
        let sum = |late: &Range<usize>| known[late.clone()].iter().map(|presumed| presumed.cash).sum::<Money>();
        let with_late = |late: Range<usize>| {
            let facts = self.match_payments(excess - sum(&late))?;
            let mut others = known.clone();
            let correction: Vec<Fact> = others.drain(late).flat_map(|presumed| self.give_back(presumed)).collect();
            Some((facts, others, correction))
        };
        let plainly = |facts| (facts, known.clone(), Vec::new());
        // A small dividend that was taken as paid, and now comes by itself, must not pass for a correction.
        let just_late = late_together(&known).find(|late| sum(late) == excess);
        let (mut facts, mut dividends, correction) = just_late
            .and_then(with_late)
            .or_else(|| self.match_payments(excess).map(plainly))
            .or_else(|| late_together(&known).find_map(with_late))
            .or_else(|| self.leave_unexplained(excess).map(plainly))?;
        dividends.extend(self.presumed_in(&facts));
        dividends.drain(..dividends.len().saturating_sub(MAX_PAYMENTS));
        facts.extend(correction);
        facts.extend((dividends != self.state.account.expected.presumed).then_some(Fact::Presumed { dividends }));
        Some(facts)
    }

    /// The dividend has come after all, so the books that bore it meanwhile get it back.
    fn give_back(&self, ProvisionalMatch { cash, kind, mut parts, .. }: ProvisionalMatch) -> Vec<Fact> {
        parts.retain(|(owner, _)| self.state.live_books().any(|(live, _)| live == *owner));
        share_out(kind, cash, parts)
    }

    /// Interest, a transfer or a correction has no amount that is known beforehand, so a dividend beside one is a guess.
    fn presumed_in(&self, facts: &[Fact]) -> Vec<ProvisionalMatch> {
        let mut by_payment = BTreeMap::<_, Money>::new();
        let mut loose = None;
        let mut parts = Vec::new();
        for fact in facts {
            match fact {
                Fact::DueEnded { due, .. } if due.kind == ReceivableKind::Dividend => {
                    *by_payment.entry(due.key()).or_default() += due.cash
                }
                Fact::Moved { movement: Movement { kind, owner, cash, .. }, .. } => {
                    loose = Some(*kind);
                    parts.push((owner.clone(), cash.abs()));
                }
                _ => {}
            }
        }
        let is_guess = parts.iter().map(|(_, part)| part).sum::<Money>() > self.policy.rounding;
        let Some(kind) = loose.filter(|_| is_guess) else { return Vec::new() };
        by_payment
            .into_values()
            .map(|cash| ProvisionalMatch { day: self.today, cash, kind, parts: parts.clone() })
            .collect()
    }

    /// Takes the payments that fit best, of those that leave a rest with a cause.
    fn match_payments(&self, excess: Money) -> Option<Vec<Fact>> {
        let payments = self.payments();
        let part = |mask: u32, is_chosen: bool| {
            (0..)
                .zip(&payments)
                .filter(move |(at, _)| (mask >> at & 1 == 1) == is_chosen)
                .flat_map(|(_, payment)| payment)
        };
        let mut choices: Vec<(Money, u32)> =
            (0..1 << payments.len()).map(|mask| (excess - total(part(mask, true)), mask)).collect();
        let fee_room = self.fee_room();
        let rank = |&(rest, mask): &(Money, u32)| {
            // A round rest is nearly as good as none.
            let misfit = if self.is_transfer(rest) { rest.abs().min(self.policy.rounding) } else { rest.abs() };
            // A dividend that is left due may be inside the rest, and would then count twice. One that is taken as
            // paid too early is put right when it comes.
            let leaves_dividend = part(mask, false).any(|(_, due)| due.kind == ReceivableKind::Dividend);
            // That guess is made only against rests of a like size. Otherwise a dividend that has not come would be
            // taken as paid, and set off against a tax that nobody charged.
            let is_beyond_fees = misfit > fee_room;
            (is_beyond_fees, misfit > self.policy.rounding && leaves_dividend, misfit, rest.abs(), mask)
        };
        choices.sort_by_cached_key(rank);
        choices.into_iter().find_map(|(rest, mask)| {
            let is_tax = |(_, due): &&(Owner, Receivable)| due.kind == ReceivableKind::DividendTax;
            let [paid_taxes, owed_taxes] =
                [true, false].map(|is_chosen| part(mask, is_chosen).filter(is_tax).cloned().collect());
            let rest = self.explain_rest(rest, paid_taxes, owed_taxes)?;
            Some(part(mask, true).map(paid).chain(rest).collect())
        })
    }

    /// Dividends that are due count as paid, since they may be inside the amount. If they are not, the unassigned book
    /// advances them until they come.
    fn leave_unexplained(&self, excess: Money) -> Option<Vec<Fact>> {
        let dividends: Payment = self.dues().filter(|(_, due)| due.kind == ReceivableKind::Dividend).collect();
        let rest = excess - total(&dividends);
        if !self.can_bear(rest) {
            return None;
        }
        let mut facts: Vec<Fact> = dividends.iter().map(paid).collect();
        facts.push(moved(Movement::of_cash(MovementKind::Unexplained, None, rest)));
        Some(facts)
    }

    /// No tax is taken on the day of its sale.
    fn payments(&self) -> Vec<Payment> {
        let mut by_key: BTreeMap<(Day, Option<Symbol>), Payment> = BTreeMap::new();
        for (owner, due) in
            self.dues().filter(|(_, due)| due.cash > Money::ZERO || (due.cash < Money::ZERO && due.day < self.today))
        {
            by_key
                .entry((due.day, Some(due.symbol).filter(|_| due.kind == ReceivableKind::Dividend)))
                .or_default()
                .push((owner, due));
        }
        let mut payments: Vec<Payment> = by_key.into_values().collect();
        while payments.len() > MAX_PAYMENTS {
            let apart = |at: &usize| {
                let [one, next] = [&payments[*at], &payments[at + 1]];
                let [first, second] = [one, next].map(|payment| (payment[0].1.day, payment[0].1.kind));
                (first != second, total(one).abs() + total(next).abs())
            };
            let at = (0..payments.len() - 1).min_by_key(apart).unwrap_or_default();
            let next = payments.remove(at + 1);
            payments[at].extend(next);
        }
        payments
    }

    fn explain_rest(&self, rest: Money, paid_taxes: Payment, owed_taxes: Payment) -> Option<Vec<Fact>> {
        let account = &self.state.account;
        let policy = self.policy;
        let fee_room = self.fee_room();
        let unassigned = |kind| Some(vec![moved(Movement::of_cash(kind, None, rest))]);
        let is_credit = rest > Money::ZERO;
        if rest.abs() <= policy.rounding {
            return Some(self.shared_by_turnover(MovementKind::FeeCorrection, rest));
        }
        if self.is_transfer(rest) {
            return unassigned(MovementKind::Transfer);
        }
        // A loan's commission is taken as it goes out, and its interest paid as it comes back.
        let repo_room = self.repo_room();
        let repo_range =
            if account.lent.is_zero() { Money::ZERO..=repo_room } else { -self.loan_fee_room()..=Money::ZERO };
        if repo_range.contains(&rest) {
            return unassigned(MovementKind::RepoInterest);
        }
        // The broker sells the account's oldest shares first, whichever book they are in, so its tax may differ.
        let most_tax = account.expected.taxable * self.cost.highest_dividend_tax_rate() - account.expected.tax_paid;
        let may_be_tax = (Money::ZERO..=most_tax + fee_room).contains(&-(total(&paid_taxes) + rest));
        let taxes = if paid_taxes.is_empty() { &owed_taxes } else { &paid_taxes };
        if may_be_tax && !taxes.is_empty() {
            let newly_paid = if paid_taxes.is_empty() { &owed_taxes[..] } else { &[] };
            let weights = taxes.iter().map(|(owner, due)| (owner.clone(), -due.cash)).collect();
            let correction = share_out(MovementKind::DividendTax, rest - total(newly_paid), weights);
            return Some(newly_paid.iter().map(paid).chain(correction).collect());
        }
        if (account.expected.fees_corrected + rest).abs() <= fee_room {
            return Some(self.shared_by_turnover(MovementKind::FeeCorrection, rest));
        }
        if !is_credit {
            let has_traded = !account.expected.turnover.is_empty();
            return (may_be_tax && has_traded).then(|| self.shared_by_turnover(MovementKind::DividendTax, rest));
        }
        let interest_room = self.interest_room();
        if !interest_room.is_zero() && rest <= interest_room + repo_room + fee_room {
            return unassigned(MovementKind::Interest);
        }
        if !repo_room.is_zero() && rest <= repo_room + fee_room {
            return unassigned(MovementKind::RepoInterest);
        }
        None
    }

    fn is_transfer(&self, amount: Money) -> bool {
        (amount % self.policy.transfer_unit).is_zero() && self.can_bear(amount)
    }

    /// Whether the unassigned book can take the amount with nobody asked.
    fn can_bear(&self, amount: Money) -> bool {
        let is_covered = amount > Money::ZERO || self.state.account.unassigned.cash + amount >= Money::ZERO;
        is_covered && amount.abs() <= self.policy.max_transfer
    }

    fn fee_room(&self) -> Money {
        let policy = self.policy;
        let expected = &self.state.account.expected;
        let trades = expected
            .turnover
            .iter()
            .map(|traded| policy.fees_per_order * Decimal::from(traded.orders) + policy.fees_rate * traded.value);
        policy.rounding + trades.sum::<Money>() + self.loan_fee_room()
    }

    fn loan_fee_room(&self) -> Money {
        self.state.account.expected.loan.map_or(Money::ZERO, |(cash, _)| cash * self.policy.fees_rate / Decimal::TEN)
    }

    fn repo_room(&self) -> Money {
        self.state.account.expected.loan.map_or(Money::ZERO, |(cash, from)| {
            let days = self.today.days_since_1970() - from.days_since_1970() + LOAN_EXTRA_DAYS;
            cash * self.policy.max_repo_rate * Decimal::from(days) / Decimal::from(DAYS_IN_YEAR)
        })
    }

    /// All of the account may have been cash during the quarter.
    fn interest_room(&self) -> Money {
        let account = &self.state.account;
        let is_interest_day = |day: &Day| matches!(day.month_and_day(), (3 | 6 | 9 | 12, 20));
        let latest = (0..=DAYS_IN_QUARTER).map(|back| self.today.plus(-back)).find(is_interest_day);
        let is_due =
            |day: Day| account.expected.interest_on < Some(day) && account.since <= Some(day.plus(INTEREST_LAG_DAYS));
        if !latest.is_some_and(is_due) {
            return Money::ZERO;
        }
        let total: Money = self.state.live_books().map(|(_, book)| book.equity()).sum();
        total * self.policy.max_interest_rate * Decimal::from(DAYS_IN_QUARTER) / Decimal::from(DAYS_IN_YEAR)
    }

    fn shared_by_turnover(&self, kind: MovementKind, amount: Money) -> Vec<Fact> {
        let turnover = &self.state.account.expected.turnover;
        share_out(kind, amount, turnover.iter().map(|traded| (traded.owner.clone(), traded.value)).collect())
    }
}

/// In proportion to the weights, to the cent. With none, it all goes to the unassigned book.
fn share_out(kind: MovementKind, amount: Money, weights: Vec<(Owner, Money)>) -> Vec<Fact> {
    let mut by_owner: BTreeMap<Owner, Money> = BTreeMap::new();
    for (owner, weight) in weights {
        *by_owner.entry(owner).or_default() += weight;
    }
    let total: Money = by_owner.values().sum();
    let last = by_owner.pop_last().and_then(|(owner, _)| owner);
    let part = |weight: Money| (amount * weight).checked_div(total).map_or(Money::ZERO, cents);
    let mut parts: Vec<(Owner, Money)> = by_owner.into_iter().map(|(owner, weight)| (owner, part(weight))).collect();
    parts.push((last, amount - parts.iter().map(|(_, part)| part).sum::<Money>()));
    parts
        .into_iter()
        .filter(|(_, part)| !part.is_zero())
        .map(|(owner, part)| moved(Movement::of_cash(kind, owner, part)))
        .collect()
}
