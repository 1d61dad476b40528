//! Writes a line to the log for each fact that is on disk.

use qlive_contracts::{Fact, OrderEvent, Reason, Record};
use qlive_reports::output::printable;
use tracing::{debug, error, info, warn};

pub(crate) fn log_fact(Record { at, fact, .. }: &Record) {
    match fact {
        Fact::Started { epoch, .. } => info!(epoch, "started"),
        Fact::DayOpened { day } => info!(%day, "day opened"),
        Fact::DayClosed { day, .. } => info!(%day, "day closed"),
        Fact::Deployed { spec, stage, by, .. } => info!(instance = %spec.name, %stage, who = ?by.who, "deployed"),
        Fact::StageChanged { instance, stage, by } => {
            info!(%instance, %stage, who = ?by.who, reason = ?by.reason, "stage changed")
        }
        Fact::Halted { switch, by } => warn!(who = ?by.who, reason = ?by.reason, "{switch}"),
        Fact::Breached { instance, breach } => warn!(%instance, %at, "{breach}"),
        Fact::StopReached { instance, symbol, stop } => warn!(%instance, %symbol, %at, "{}", Reason::Stop(*stop)),
        Fact::Resumed { scope, by, .. } => info!(%scope, who = ?by.who, "resumed"),
        Fact::PlanDelayed { instance, reason, .. } => warn!(%instance, %at, "no plan yet: {reason}"),
        Fact::PlanMissed { instance, reason, .. } => warn!(%instance, %at, "{reason}"),
        Fact::BarsSkipped { instance, through, count, reason, .. } => {
            warn!(%instance, %at, "skipped {count} bars, up to {through}: {reason}")
        }
        Fact::PlanMade { plan, .. } => {
            info!(plan = %plan.id, lines = plan.lines.len(), purpose = %plan.purpose, "plan made");
            if let Some(day) = plan.members_as_of {
                warn!(plan = %plan.id, "index membership is carried forward from {day}");
            }
        }
        Fact::Decided { decision, by } => {
            info!(plan = %decision.plan, lines = ?decision.lines, who = ?by.who, "{}", decision.verdict)
        }
        Fact::LineBlocked { plan, line, refusal } => info!(%plan, line, %at, "blocked: {refusal}"),
        Fact::OrderPlaced(terms) => {
            info!(order = %terms.id, %at, "{} {} {} at {}", terms.side, terms.quantity, terms.symbol, terms.limit)
        }
        Fact::Filled(fill) => info!(order = %fill.order, %at, "filled {} at {}", fill.quantity, fill.price),
        Fact::OrderUpdated { order, event: event @ (OrderEvent::Rejected | OrderEvent::ContactLost), reason } => {
            warn!(%order, %at, "{event}: {}", printable(reason.as_deref().unwrap_or_default()));
        }
        Fact::ForeignTrade { trade, .. } => {
            warn!(%at, "not qlive's: {} {} {} at {}", trade.side, trade.quantity, trade.symbol, trade.price)
        }
        Fact::Moved { movement, .. } => {
            info!(owner = ?movement.owner, cash = %movement.cash, shares = ?movement.shares, "{}", movement.kind)
        }
        Fact::AccountOpened { .. } => info!("the broker's account is open"),
        Fact::Agreed { day } => info!(%day, "the books equal the broker's"),
        Fact::Disagreed { differences, .. } => {
            let listed: Vec<String> = differences.iter().map(ToString::to_string).collect();
            error!(%at, "no live buy goes out until `qlive settle`: {}", printable(&listed.join("; ")));
        }
        Fact::Settled { by, .. } => info!(who = ?by.who, reason = ?by.reason, "the disagreement is settled"),
        Fact::Noticed { text } => warn!(%at, "{text}"),
        Fact::ScoresUsed { .. } => {}
        other => debug!(%at, "{other:?}"),
    }
}
