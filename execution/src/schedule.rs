//! The execution algorithms: how much of a line may be at the exchange now, and how eagerly. Each follows from
//! the clock, the quote and what has filled, so a restart changes nothing. Time is trading time.

use qlive_contracts::{Money, Shares, TimeOfDay, VolumeCurve};
use qlive_policies::{Algorithm, Phase, Window};
use qlive_risk::{PreTrade, Tradable};
use rust_decimal::{Decimal, prelude::ToPrimitive};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Schedule {
    algorithm: Algorithm,
    end: TimeOfDay,
}

impl Schedule {
    /// Once the algorithm's time is over, whatever is left crosses.
    pub(crate) fn of(context: &PreTrade<'_>, window: &Window) -> Self {
        let is_over = context.now >= context.plan.plan.trade_day.at(window.end());
        Self {
            algorithm: if is_over { Algorithm::Cross } else { window.leg(context.line.side).algorithm },
            end: window.end(),
        }
    }

    pub(crate) fn trades_in(self, phase: Phase) -> bool {
        match self.algorithm {
            Algorithm::Cross => true,
            Algorithm::Auction => phase != Phase::Continuous,
            _ => phase == Phase::Continuous,
        }
    }

    /// Whether it measures from the line's start.
    pub(crate) fn needs_start(self) -> bool {
        !matches!(self.algorithm, Algorithm::Cross | Algorithm::Auction)
    }

    pub(crate) fn is_sliced(self) -> bool {
        matches!(self.algorithm, Algorithm::Twap { .. } | Algorithm::Vwap { .. } | Algorithm::Participation { .. })
    }

    /// What an auction raises cannot pay for what is bought in it, and slices are bought as slices are sold.
    pub(crate) fn waits_for_sells(self) -> bool {
        matches!(self.algorithm, Algorithm::Cross | Algorithm::Passive { .. })
    }

    /// Whether orders rest on their own side of the book.
    pub(crate) fn is_passive(self, context: &PreTrade<'_>) -> bool {
        let Algorithm::Passive { cross_after_seconds } = self.algorithm else { return false };
        trading_millis(context, context.now.time()) < i64::from(cross_after_seconds) * 1000
    }

    /// How many of the `wanted` shares may go out now.
    pub(crate) fn child_size(self, context: &PreTrade<'_>, market: &Tradable<'_>, wanted: Shares) -> Shares {
        let progress = context.progress();
        let (due, least): (Option<i64>, Money) = match self.algorithm {
            Algorithm::Twap { slice_seconds, min_slice_value } => {
                let slice = i64::from(slice_seconds) * 1000;
                let slices = (trading_millis(context, self.end) + slice - 1) / slice;
                let begun = trading_millis(context, context.now.time()) / slice + 1;
                let due = i128::from((progress.filled + wanted).0) * i128::from(begun) / i128::from(slices.max(1));
                (i64::try_from(due).ok(), min_slice_value)
            }
            Algorithm::Vwap { max_slices, min_slice_value } => {
                let total = progress.filled + wanted;
                let value = market.quote.touch(context.line.side).value_of(total);
                let affordable_slices = value.checked_div(min_slice_value).and_then(|slices| slices.to_u32());
                let slices = i64::from(affordable_slices.unwrap_or(max_slices).clamp(1, max_slices));
                // Rounding to lots leaves a slice short of its value, and that must not hold it back.
                (Some(total.0 * self.vwap_slices_due(context, slices) / slices), min_slice_value / Decimal::TWO)
            }
            Algorithm::Participation { share, min_slice_value } => {
                let before = progress.started.map_or(market.quote.volume, |(_, volume)| volume);
                ((Decimal::from((market.quote.volume - before).0) * share).floor().to_i64(), min_slice_value)
            }
            _ => return wanted,
        };
        let allowed = Shares(due.unwrap_or(0)) - progress.filled;
        if allowed >= wanted {
            return wanted;
        }
        let slice = market.board.lot.round_down(allowed);
        if market.quote.touch(context.line.side).value_of(slice) < least { Shares::ZERO } else { slice }
    }

    /// Each slice stands for an equal part of the expected volume between the line's start and its end. It is due in the
    /// middle of that part, so that even a line of one slice trades neither early nor late.
    fn vwap_slices_due(self, context: &PreTrade<'_>, slices: i64) -> i64 {
        let sessions = &context.limits.market.sessions;
        let curve = context.plan.plan.volume_curves.get(&context.line.symbol).unwrap_or(&VolumeCurve::USUAL);
        let since_open = |time| sessions.trading_millis(sessions.morning, time);
        let traded_by = |time| curve.traded_by(since_open(time), since_open(sessions.close));
        let before = traded_by(start(context));
        let so_far = traded_by(context.now.time()) - before;
        let in_all = (traded_by(self.end) - before).max(1);
        (so_far * slices + in_all / 2) / in_all
    }
}

fn start(context: &PreTrade<'_>) -> TimeOfDay {
    context.progress().started.map_or(context.now, |(at, _)| at).time()
}

/// From the line's start until `time`.
fn trading_millis(context: &PreTrade<'_>, time: TimeOfDay) -> i64 {
    context.limits.market.sessions.trading_millis(start(context), time)
}
