//! Judges a run from the journal's facts, the frames that left, the person's commands and the broker's own records.
//! It keeps its own books, and uses nothing of the engine's.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::*;
use qlive_gateway::simulator::Ticket;
use qlive_reports::{audit::Auditor, journal::read_state};
use rust_decimal::dec;

use super::{
    intraday,
    judgement::{Judgement, require},
    listings,
    world::World,
};

#[derive(Debug, Default, PartialEq)]
struct Purse {
    cash: Money,
    shares: BTreeMap<Symbol, i64>,
}

impl Purse {
    fn add(&mut self, cash: Money, symbol: Option<Symbol>, shares: i64) {
        self.cash += cash;
        symbol.into_iter().for_each(|symbol| *self.shares.entry(symbol).or_default() += shares);
        self.shares.retain(|_, shares| *shares != 0);
    }

    fn trade(&mut self, trade: &Trade, fees: Money) {
        let shares = if trade.side == Side::Buy { trade.quantity.0 } else { -trade.quantity.0 };
        self.add(-Money::new(trade.price.0 * shares, 3) - fees, Some(trade.symbol), shares);
    }

    fn of(book: &Book) -> Self {
        let mut purse = Self { cash: book.cash, ..Self::default() };
        book.positions.keys().for_each(|&symbol| purse.add(Money::ZERO, Some(symbol), book.delivered(symbol).0));
        purse
    }
}

#[derive(Default)]
struct Fold {
    purses: BTreeMap<Owner, Purse>,
    paper: BTreeSet<InstanceName>,
    stages: BTreeMap<InstanceName, Stage>,
    halts: Vec<Switch>,
    /// The differences of the disagreement that stands, if one does.
    differences: Option<Vec<Difference>>,
    /// Lines whose order was cancelled at the terminal, and that nobody has approved since.
    returned: BTreeSet<(PlanId, u32)>,
    /// The value that the approval of a buy covers, for lines that sent an order at stage `approve`.
    approved_values: BTreeMap<(PlanId, u32), Money>,
    /// The input that last withdrew a mandate, and so rejected its lines.
    withdrawn_in: Option<u64>,
    /// Lines whose window passed while the daemon was off.
    missed: BTreeSet<(PlanId, u32)>,
    plans: BTreeMap<PlanId, Plan>,
    verdicts: BTreeMap<(PlanId, u32), Verdict>,
    buying_cash: BTreeMap<PlanId, Money>,
    orders: BTreeMap<String, NewOrder>,
    /// The shares that each order that has not ended has left.
    open: BTreeMap<OrderId, i64>,
    /// Each booked trade of the account, with the order that it was booked to.
    trades: Vec<(Trade, String)>,
    /// The day on which the account was first read, and the trades that it had made by then.
    opening: Option<(Day, Vec<String>)>,
}

pub(super) fn check(world: &mut World) -> Judgement {
    world.process = None;
    let (mut fold, journal) = (Fold::default(), world.journal());
    for record in &journal {
        fold.take(record, world).map_err(|cause| format!("{}: {cause}", record.at))?;
        kind_of(&record.fact, &fold).iter().for_each(|name| world.count(name));
    }
    intraday::check(&journal, world)?;
    fold.check_frames(world)?;
    fold.check_broker_orders(world)?;
    fold.check_trades(world)?;
    let mut presumed: &[ProvisionalMatch] = &[];
    for record in &journal {
        check_disagreement(record, presumed, world)?;
        if let Fact::Presumed { dividends } = &record.fact {
            presumed = dividends;
        }
    }
    fold.check_books(world)?;
    listings::check(world, journal[0].at.day(), journal[journal.len() - 1].at.day())?;
    let mut auditor = Auditor::new(world.home.clone(), Day::MIN..=Day::MAX).unwrap();
    auditor.walk(|_| ()).map_err(|cause| cause.to_string())?;
    require!(
        auditor.rows.iter().all(|row| row["result"] == "matched"),
        "audit: {:?}",
        auditor.rows.iter().find(|row| row["result"] != "matched")
    );
    Ok(())
}

fn kind_of(fact: &Fact, fold: &Fold) -> Option<String> {
    let is_live = |id: &OrderId| fold.orders[&id.to_string()].venue == Venue::Live;
    Some(match fact {
        Fact::OrderPlaced(order) if is_live(&order.id) && fold.differences.is_some() => "sell in a disagreement".into(),
        Fact::OrderPlaced(order) if is_live(&order.id) => "order".into(),
        Fact::OrderPlaced(order) if order.missed_at.is_some() => "missed line filled".into(),
        Fact::OrderUpdated { order, event, .. } if is_live(order) => format!("order {event}"),
        Fact::Filled(fill) if is_live(&fill.order) => {
            if fold.open.contains_key(&fill.order) { "partial fill" } else { "last fill" }.into()
        }
        Fact::ForeignTrade { .. } => "foreign trade".into(),
        Fact::DueEnded { due, is_paid: true, owner }
            if owner.as_ref().is_none_or(|name| !fold.paper.contains(name)) =>
        {
            due.kind.to_string()
        }
        Fact::Moved { movement, .. } => movement.kind.to_string(),
        Fact::LineBlocked { refusal, .. } => format!("blocked {}", refusal.code),
        Fact::Settled { .. } => "disagreement settled".into(),
        Fact::LineReturned { .. } => "line returned".into(),
        Fact::ActionRefused { .. } => "false ex-date".into(),
        Fact::CloseCorrected { .. } => "close corrected".into(),
        Fact::Disowned { .. } => "order disowned".into(),
        _ => return None,
    })
}

/// A missed line fills at its day's real open or close, and never beyond the day's volume.
fn check_against_bar(trade: &Trade, world: &World) -> Judgement {
    let mut bars = world.market.bars.iter();
    let found = bars.find(|(details, _)| (details.symbol, details.day) == (trade.symbol, trade.at.day()));
    let is_real = |bar: Bar| [bar.open, bar.close].contains(&trade.price) && trade.quantity <= bar.volume;
    require!(found.and_then(|(_, bar)| *bar).is_some_and(is_real), "the day's bar does not bear out {trade:?}");
    Ok(())
}

fn check_disagreement(record: &Record, presumed: &[ProvisionalMatch], world: &World) -> Judgement {
    let differences = match &record.fact {
        Fact::Disagreed { differences, .. } => differences.clone(),
        // What goes to the unassigned book with no known cause needs an excuse just as much.
        Fact::Moved { movement: Movement { kind: MovementKind::Unexplained, cash, shares, .. }, .. } => match shares {
            Some(moved) => {
                vec![Difference::Shares { symbol: moved.symbol, excess: moved.quantity, price: moved.price }]
            }
            // The unassigned book gets back a dividend that it advanced as part of an earlier, excused amount.
            None if presumed
                .iter()
                .any(|advance| advance.kind == MovementKind::Unexplained && advance.cash == *cash) =>
            {
                return Ok(());
            }
            None => vec![Difference::Cash { excess: *cash }],
        },
        _ => return Ok(()),
    };
    for difference in &differences {
        let subject = match *difference {
            Difference::Cash { .. } | Difference::Overdrawn { .. } => None,
            Difference::Shares { symbol, .. } | Difference::Oversold { symbol, .. } => Some(symbol),
            Difference::Report(_) | Difference::ReportAbout { .. } => {
                return Err(format!("{}: a true report was doubted: {difference}", record.at));
            }
        };
        // The daemon's clock may be ten minutes slow.
        let mut excuses =
            world.excuses.iter().filter(|it| it.symbol == subject && it.from.plus_seconds(-600) <= record.at);
        require!(
            excuses.any(|it| it.until.is_none_or(|until| record.at <= until)),
            "{}: nothing caused this: {difference}",
            record.at
        );
    }
    Ok(())
}

impl Fold {
    fn purse(&mut self, owner: impl Into<Owner>) -> &mut Purse {
        self.purses.entry(owner.into()).or_default()
    }

    fn take(&mut self, record: &Record, world: &World) -> Judgement {
        match &record.fact {
            Fact::Deployed { spec, stage, .. } => {
                self.stages.insert(spec.name.clone(), *stage);
                self.purse(spec.name.clone()).cash += spec.capital;
                match spec.venue {
                    Venue::Paper => _ = self.paper.insert(spec.name.clone()),
                    Venue::Live => self.purse(None).cash -= spec.capital,
                }
            }
            Fact::AccountOpened { unassigned, day, seen } => {
                (*self.purse(None), self.opening) = (Purse::of(unassigned), Some((*day, seen.clone())))
            }
            Fact::StageChanged { instance, stage, .. } => {
                self.stages.insert(instance.clone(), *stage);
                self.verdicts.retain(|(plan, _), verdict| {
                    *verdict == Verdict::Rejected || self.plans[plan].instance != *instance
                });
            }
            Fact::Halted { switch, .. } => self.halts.push(switch.clone()),
            Fact::Resumed { scope, .. } => self.halts.retain(|switch| switch.scope != *scope),
            Fact::Disagreed { differences, .. } => self.differences = Some(differences.clone()),
            Fact::Settled { .. } => self.differences = None,
            Fact::LineReturned { plan, line, order } => {
                require!(world.cancelled_by_hand.contains(&order.to_string()), "nobody cancelled {order} by hand");
                self.returned.insert((plan.clone(), *line));
            }
            Fact::LineBlocked { plan, line, refusal } => {
                self.check_block(&self.plans[plan].lines[*line as usize - 1], refusal)?
            }
            Fact::Distributed { symbol, day, .. } => {
                let is_real = world.market.actions.iter().any(|action| (action.symbol, action.day) == (*symbol, *day));
                require!(is_real, "{symbol} had no ex-date on {day}");
            }
            Fact::ActionRefused { symbol, day } => {
                require!(
                    world.network.false_ex_dates.contains(&(*day, *symbol)),
                    "a true ex-date of {symbol} was refused"
                );
            }
            Fact::PlanMade { plan, .. } => {
                require!(self.plans.insert(plan.id.clone(), plan.clone()).is_none(), "{} is made twice", plan.id)
            }
            Fact::WindowMissed { plan, lines } => self.missed.extend(lines.iter().map(|&line| (plan.clone(), line))),
            Fact::BuysSized { plan, cash } => _ = self.buying_cash.insert(plan.clone(), *cash),
            Fact::MandateWithdrawn { .. } => self.withdrawn_in = Some(record.input),
            Fact::Decided { decision, .. } if self.withdrawn_in == Some(record.input) => {
                require!(decision.verdict == Verdict::Rejected, "a withdrawal approved {}", decision.plan);
                self.verdicts
                    .extend(decision.lines.iter().map(|&line| ((decision.plan.clone(), line), Verdict::Rejected)));
            }
            Fact::Decided { decision, .. } => {
                for &line in &decision.lines {
                    let is_it = |it: &Decision| {
                        (&it.plan, it.verdict) == (&decision.plan, decision.verdict)
                            && (it.lines.is_empty() || it.lines.contains(&line))
                    };
                    let is_given =
                        world.commands.iter().any(|command| matches!(command, Command::Decide(it) if is_it(it)));
                    require!(is_given, "nobody {} line {line} of {}", decision.verdict, decision.plan);
                    self.returned.remove(&(decision.plan.clone(), line));
                    self.verdicts.insert((decision.plan.clone(), line), decision.verdict);
                }
            }
            // The checks of `intraday` hold these lines against the mandate.
            Fact::MandateApplied { plan, lines } => {
                self.verdicts.extend(lines.iter().map(|&line| ((plan.clone(), line), Verdict::Approved)));
            }
            Fact::OrderPlaced(order) => {
                let is_missed = self.missed.contains(&(order.plan.clone(), order.line));
                let may_be_late = is_missed && order.venue == Venue::Paper;
                require!(order.missed_at.is_none() || may_be_late, "{} was made up afterwards", order.id);
                self.check_release(order, order.missed_at.unwrap_or(record.at))?;
                self.note_approval(order);
                require!(
                    self.orders.insert(order.id.to_string(), order.clone()).is_none(),
                    "{} is used twice",
                    order.id
                );
                self.open.insert(order.id, order.quantity.0);
            }
            Fact::OrderUpdated {
                order,
                event: OrderEvent::Cancelled | OrderEvent::Rejected | OrderEvent::Expired,
                ..
            } => _ = self.open.remove(order),
            Fact::Filled(fill) => {
                let order = self.orders[&fill.order.to_string()].clone();
                let (id, at, quantity, price) = (fill.trade_id.clone(), fill.at, fill.quantity, fill.price);
                let trade = Trade { id, at, symbol: order.symbol, side: order.side, quantity, price };
                if order.missed_at.is_some() {
                    check_against_bar(&trade, world)?;
                }
                self.purse(order.instance).trade(&trade, fill.fees);
                self.open.entry(order.id).and_modify(|left| *left -= quantity.0);
                self.open.retain(|_, left| *left > 0);
                self.trades.extend((order.venue == Venue::Live).then(|| (trade, order.id.to_string())));
            }
            Fact::ForeignTrade { trade, fees } => {
                self.purse(None).trade(trade, *fees);
                self.trades.push((trade.clone(), String::new()));
            }
            Fact::DueEnded { owner, due, is_paid: true } => {
                self.purse(owner.clone()).add(due.cash, Some(due.symbol), due.shares.0)
            }
            Fact::Moved { movement: Movement { owner, cash, shares, .. }, .. } => {
                self.purse(owner.clone()).add(*cash, shares.map(|it| it.symbol), shares.map_or(0, |it| it.quantity.0));
            }
            _ => {}
        }
        Ok(())
    }

    fn is_disputed(&self, shares_of: Symbol) -> bool {
        self.differences.iter().flatten().any(|difference| match difference {
            Difference::Shares { symbol, .. } | Difference::Oversold { symbol, .. } => *symbol == shares_of,
            Difference::ReportAbout { symbols, .. } => symbols.contains(&shares_of),
            _ => false,
        })
    }

    /// Only doubt about its own shares may hold back a sell.
    fn check_block(&self, line: &Line, refusal: &Refusal) -> Judgement {
        let is_related = match refusal.code {
            _ if line.side == Side::Buy => true,
            RefusalCode::Disagreement => self.is_disputed(line.symbol),
            RefusalCode::OrderUnknown => self.orders[&refusal.observed].symbol == line.symbol,
            _ => true,
        };
        require!(is_related, "the sell of {} was blocked by unrelated doubt: {refusal}", line.symbol);
        Ok(())
    }

    /// An order at `auto` frees its line from any approval, until another goes out at `approve`.
    fn note_approval(&mut self, order: &NewOrder) {
        let key = (order.plan.clone(), order.line);
        if self.stages[&order.instance] == Stage::Approve && order.side == Side::Buy {
            self.approved_values.insert(key, self.plans[&order.plan].lines[order.line as usize - 1].max_value);
        } else {
            self.approved_values.remove(&key);
        }
    }

    /// The stage, the person, the halts and the instance's means all allow the order.
    fn check_release(&self, order: &NewOrder, at: Timestamp) -> Judgement {
        let NewOrder { id, instance, plan, line, symbol, side, quantity, limit, .. } = order;
        let (verdict, planned) = (self.verdicts.get(&(plan.clone(), *line)), &self.plans[plan]);
        let covers = |switch: &&Switch| match &switch.scope {
            HaltScope::Everything => true,
            HaltScope::Account => order.venue == Venue::Live,
            HaltScope::Instance(name) => name == instance,
            HaltScope::Instrument(halted) => halted == symbol,
        };
        let strengths = || self.halts.iter().filter(covers).map(|switch| switch.strength);
        let is_flattening = planned.purpose == Purpose::Flatten;
        let is_allowed = match strengths().rfind(|&strength| strength != Strength::ReduceOnly) {
            Some(strength) => strength == Strength::Flatten && is_flattening && *side == Side::Sell,
            None => !is_flattening && (*side == Side::Sell || strengths().next().is_none()),
        };
        let is_cleared = match self.stages[instance] {
            Stage::Advice => false,
            _ if is_flattening => true,
            Stage::Approve => verdict == Some(&Verdict::Approved),
            Stage::Auto => verdict != Some(&Verdict::Rejected),
        };
        require!(is_cleared && is_allowed, "{id} escaped approval or a halt");
        require!(!self.returned.contains(&(plan.clone(), *line)), "{id} undid a cancel at the terminal");
        let is_in_doubt = if *side == Side::Buy { self.differences.is_some() } else { self.is_disputed(*symbol) };
        require!(!is_in_doubt || order.venue == Venue::Paper, "{id} went out during a disagreement");
        let wanted = &planned.lines[*line as usize - 1];
        require!(
            (wanted.symbol, wanted.side, planned.trade_day) == (*symbol, *side, at.day()) && at < planned.expires_at,
            "{id} is not in its plan"
        );
        require!(limit.0 * quantity.0 <= 1_000_000_000, "{id} is above the largest value");
        let own = self
            .open
            .iter()
            .map(|(id, left)| (&self.orders[&id.to_string()], left))
            .filter(|(it, _)| it.instance == *instance && it.side == *side);
        let (own, purse) = (own.chain([(order, &quantity.0)]), &self.purses[&Some(instance.clone())]);
        let is_covered = match side {
            Side::Buy => Money::new(own.map(|(it, left)| it.limit.0 * left).sum(), 3) <= purse.cash,
            Side::Sell => {
                Some(own.filter(|(it, _)| it.symbol == *symbol).map(|(_, left)| left).sum())
                    <= purse.shares.get(symbol).copied()
            }
        };
        require!(is_covered, "{id} is for more than {instance} has");
        Ok(())
    }

    fn check_frames(&self, world: &World) -> Judgement {
        let mut seen = BTreeSet::new();
        for place in &world.network.sent {
            let id = &place.client_id;
            require!(seen.insert(id), "{id} was sent twice");
            let Some(order) = self.orders.get(id).filter(|order| order.venue == Venue::Live) else {
                return Err(format!("{id} was sent, and is not in the journal"));
            };
            let recorded = (order.symbol.to_string(), order.side.to_string(), order.quantity.0, order.limit.as_f64());
            require!(
                recorded == (place.symbol.clone(), place.side.clone(), place.quantity, place.limit_price),
                "{id} differs from the journal's"
            );
        }
        Ok(())
    }

    fn check_broker_orders(&self, world: &World) -> Judgement {
        let tickets = &world.broker.exchange.tickets;
        for (at, others) in &world.network.company {
            let order = &self.orders[&tickets[*at].client_id];
            for other in others
                .iter()
                .filter_map(|&at| self.orders.get(&tickets[at].client_id))
                .filter(|it| it.symbol == order.symbol)
            {
                let ids = format!("{} and {}", order.id, other.id);
                require!(
                    other.side == order.side || !order.side.accepts(order.limit, other.limit),
                    "{ids} could trade with each other"
                );
                // Only a line above the largest order is split, into orders that are numbered in a row.
                let is_split = order.id.number.abs_diff(other.id.number) <= 2
                    && order.limit == other.limit
                    && order.quantity != other.quantity;
                require!(
                    (&order.plan, order.line) != (&other.plan, other.line) || is_split,
                    "{ids} of one line were working at once"
                );
            }
        }
        let mut by_line: BTreeMap<(&PlanId, u32), Vec<&Trade>> = BTreeMap::new();
        for (Ticket { trades, reason, .. }, order) in
            tickets.iter().filter_map(|it| Some((it, self.orders.get(&it.client_id)?)))
        {
            // The daemon may have sent a line's rest before it could know of a late trade.
            let late = world.network.late_trades.get(&order.id.to_string());
            by_line.entry((&order.plan, order.line)).or_default().extend(trades.iter().filter(|&it| Some(it) != late));
            // What others do to the account may not be known yet.
            let codes = if world.storm.meddling == 0 {
                "tick price_limit order_size lot cash sellable_shares"
            } else {
                "tick price_limit order_size"
            };
            require!(
                !codes.split(' ').any(|code| reason.split(' ').next() == Some(code)),
                "{} escaped risk: {reason}",
                order.id
            );
        }
        for ((plan, number), trades) in by_line {
            let (shares, value): (Shares, Money) =
                (trades.iter().map(|it| it.quantity).sum(), trades.iter().map(|it| it.value()).sum());
            // A buy is sized at the quote, and may pay up to 2% more.
            let is_within = match self.plans[plan].lines[number as usize - 1].size {
                Size::Shares(most) => shares <= most,
                Size::Value(budget) => value <= budget * dec!(1.02),
                Size::CashShare(share) => value <= self.buying_cash[plan] * share * dec!(1.02),
                _ => true,
            };
            require!(is_within, "line {number} of {plan} traded {shares} for {value}, which is more than its size");
            let is_approved = self.approved_values.get(&(plan.clone(), number)).is_none_or(|most| value <= *most);
            require!(is_approved, "line {number} of {plan} traded for {value}, which is past its approval");
        }
        Ok(())
    }

    fn check_trades(&self, world: &World) -> Judgement {
        let mut booked: BTreeMap<(Day, &str), Vec<(&Trade, &str)>> = BTreeMap::new();
        self.trades
            .iter()
            .for_each(|(trade, order)| booked.entry((trade.at.day(), &trade.id)).or_default().push((trade, order)));
        let (opened_on, included) = self.opening.as_ref().ok_or("the account was never read")?;
        let mut faults = Vec::new();
        for (trade, order) in
            world.broker.exchange.tickets.iter().flat_map(|it| it.trades.iter().map(|trade| (trade, &*it.client_id)))
        {
            let is_earlier =
                trade.at.day() < *opened_on || (trade.at.day() == *opened_on && included.contains(&trade.key()));
            let found = booked.remove(&(trade.at.day(), &trade.id)).unwrap_or_default();
            if found != [(trade, order)][usize::from(is_earlier)..] {
                faults.push(format!("{trade:?} of {order:?} is booked {} times: {found:?}", found.len()));
            }
        }
        require!(booked.is_empty(), "the broker never made {:?}", booked.first_key_value());
        faults.into_iter().next().map_or(Ok(()), Err)
    }

    fn check_books(&self, world: &World) -> Judgement {
        let (state, exchange, mut total, mut brokers) =
            (read_state(&world.home).unwrap(), &world.broker.exchange, Purse::default(), Purse::default());
        require!(
            state.account.disagreement.is_none() && state.orders.open().next().is_none(),
            "it ends in doubt: {:?}, {:?}",
            state.account.disagreement,
            state.orders.open().next()
        );
        for (owner, venue, book) in state.books() {
            let purse = &self.purses[&owner];
            require!(
                Purse::of(book) == *purse,
                "the book of {owner:?} is not the sum of its facts: {book:?}, {purse:?}"
            );
            require!(purse.shares.values().all(|&shares| shares > 0), "{owner:?} holds less than nothing: {purse:?}");
            let is_all_paid = world.storm.meddling == 0 && exchange.credits.is_empty();
            let unpaid =
                book.dues.iter().find(|due| is_all_paid && (due.shares.is_positive() || due.cash > world.haze));
            require!(unpaid.is_none(), "{owner:?} was not given its {unpaid:?}");
            if venue == Venue::Live {
                total.cash += purse.cash;
                purse.shares.iter().for_each(|(&symbol, &shares)| total.add(Money::ZERO, Some(symbol), shares));
            }
        }
        brokers.cash = exchange.cash + exchange.lent;
        exchange.holdings.keys().for_each(|&symbol| brokers.add(Money::ZERO, Some(symbol), exchange.held(symbol).0.0));
        require!(total == brokers, "the books have {total:?}, and the broker {brokers:?}");
        Ok(())
    }
}
