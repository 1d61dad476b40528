//! When and how a plan's lines become orders. The built-in YAML files explain each setting.

use std::ops::Range;

use qlive_contracts::{CONTINUOUS_MINUTES, DealTerms, Money, Side, TimeOfDay, Timing, minute_end, minute_start};
use rust_decimal::Decimal;
use serde::Deserialize;

use crate::{bounded, session::Sessions};

/// A bar's last seconds are long enough for a sell to fill, and then the buy that it pays for.
const LAST_SECONDS: i32 = 15;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExecutionPolicy {
    open: Window,
    close: Window,
    /// The window for a run that dealt at `vwap`. Without it, [`Window::spread_over_the_day`] applies.
    #[serde(default)]
    vwap: Option<Window>,
    pub funding_wait_seconds: u32,
    #[serde(deserialize_with = "bounded::fraction")]
    pub continuous_margin: Decimal,
    #[serde(deserialize_with = "bounded::fraction")]
    pub auction_margin: Decimal,
    pub reprice_after_seconds: u32,
    pub max_orders_per_line: u32,
    pub refusal_wait_seconds: u32,
    pub max_refusals_per_line: u32,
    #[serde(deserialize_with = "bounded::fraction")]
    pub approval_band: Decimal,
    pub paper: PaperPolicy,
}

/// The hours in which a plan's sells and buys trade, and the algorithm of each side.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Window {
    sells: Leg,
    buys: Leg,
    #[serde(default)]
    pub remainder: Remainder,
    pub until: TimeOfDay,
}

/// When one side starts to trade, and by which algorithm.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Leg {
    pub from: TimeOfDay,
    pub algorithm: Algorithm,
}

/// How a line is split into child orders.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::IntoStaticStr)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Algorithm {
    /// The line trades all at once: in the call auction if one is on, and otherwise across the spread.
    Cross,
    /// The line trades all at once, in call auctions only.
    Auction,
    Twap {
        slice_seconds: u32,
        #[serde(deserialize_with = "bounded::money")]
        min_slice_value: Money,
    },
    /// Equal slices, timed by how the instrument's volume is spread over its day.
    Vwap {
        max_slices: u32,
        #[serde(deserialize_with = "bounded::money")]
        min_slice_value: Money,
    },
    Participation {
        #[serde(deserialize_with = "bounded::fraction")]
        share: Decimal,
        #[serde(deserialize_with = "bounded::money")]
        min_slice_value: Money,
    },
    Passive {
        cross_after_seconds: u32,
    },
}

impl Algorithm {
    pub fn word(self) -> &'static str {
        self.into()
    }
}

/// What becomes of the part that an algorithm has not traded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remainder {
    #[default]
    Drop,
    CrossFrom(TimeOfDay),
}

/// How much the paper venue lets an order fill.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PaperPolicy {
    #[serde(deserialize_with = "bounded::fraction")]
    pub volume_share: Decimal,
    pub book_refill_seconds: u32,
    /// Whether cleared lines whose window passed while the daemon was off fill afterwards, from the day's bar.
    #[serde(default = "is_on")]
    pub fill_missed_windows: bool,
}

fn is_on() -> bool {
    true
}

impl Window {
    /// Stops and flattening trade across the spread, from the firm part of the opening auction to the close.
    pub fn of_exits(sessions: &Sessions) -> Self {
        let leg = Leg { from: sessions.opening_no_cancel, algorithm: Algorithm::Cross };
        Self { sells: leg, buys: leg, remainder: Remainder::Drop, until: sessions.close }
    }

    /// The same hours, with all of a line traded at once.
    pub fn crossing(self) -> Self {
        let cross = |leg: Leg| Leg { algorithm: Algorithm::Cross, ..leg };
        Self { sells: cross(self.sells), buys: cross(self.buys), ..self }
    }

    /// Turns a window for the close into one for `vwap`. An algorithm other than `cross` is a choice of how to trade
    /// whatever the run dealt at, so such a window stays as it is.
    fn spread_over_the_day(self) -> Self {
        let start = TimeOfDay::hms(9, 30, 0);
        let only_crosses = self.sells.algorithm == Algorithm::Cross && self.buys.algorithm == Algorithm::Cross;
        if !only_crosses || self.sells.from <= start {
            return self;
        }
        let algorithm = Algorithm::Vwap { max_slices: 48, min_slice_value: Money::from(20_000) };
        let leg = Leg { from: start, algorithm };
        Self { sells: leg, buys: leg, remainder: Remainder::CrossFrom(self.sells.from), until: self.until }
    }

    pub fn leg(&self, side: Side) -> Leg {
        match side {
            Side::Buy => self.buys,
            Side::Sell => self.sells,
        }
    }

    /// When the algorithms stop.
    pub fn end(&self) -> TimeOfDay {
        if let Remainder::CrossFrom(time) = self.remainder { time } else { self.until }
    }

    fn validate(&self) -> Result<(), String> {
        if !(self.sells.from <= self.buys.from && self.buys.from <= self.end() && self.end() <= self.until)
            || self.buys.from == self.until
        {
            return Err("a window's times must be in this order: sells, buys, remainder, until".to_owned());
        }
        let is_still = |leg: Leg| match leg.algorithm {
            Algorithm::Twap { slice_seconds, .. } => slice_seconds == 0,
            Algorithm::Vwap { max_slices, .. } => max_slices == 0,
            Algorithm::Participation { share, .. } => share.is_zero(),
            _ => false,
        };
        if is_still(self.sells) || is_still(self.buys) {
            return Err("slice_seconds, max_slices and share must be above 0".to_owned());
        }
        Ok(())
    }
}

impl ExecutionPolicy {
    /// Each side trades in the window of the price that the run dealt it at.
    pub fn window(&self, deal: &DealTerms, side: Side) -> Window {
        match deal.timing(side) {
            Timing::Open => self.open,
            Timing::Close => self.close,
            Timing::Vwap => self.vwap.unwrap_or_else(|| self.close.spread_over_the_day()),
        }
    }

    /// Whether its plans need volume curves. Inside one bar, volume is taken to be even.
    pub fn follows_volume(&self, deal: &DealTerms) -> bool {
        let is_vwap = |side| matches!(self.window(deal, side).leg(side).algorithm, Algorithm::Vwap { .. });
        deal.intraday.is_none() && (is_vwap(Side::Buy) || is_vwap(Side::Sell))
    }

    /// The window of an intraday plan that trades in these minutes. It keeps the algorithms of the day's window, and
    /// whatever they leave crosses in the last seconds.
    pub fn window_within(&self, deal: &DealTerms, side: Side, minutes: Range<u32>) -> Window {
        let of_day = self.window(deal, side);
        let until = minute_end(minutes.end);
        let last_seconds = minute_end(minutes.end.min(CONTINUOUS_MINUTES)).plus_seconds(-LAST_SECONDS);
        let leg = |of_day: Leg| match (deal.timing(side), of_day.algorithm) {
            (Timing::Close, _) => Leg { from: last_seconds, algorithm: Algorithm::Cross },
            (Timing::Open, algorithm) if minutes.start == 0 => {
                Leg { from: of_day.from.min(minute_start(0)), algorithm }
            }
            (_, Algorithm::Auction) => Leg { from: minute_start(minutes.start), algorithm: Algorithm::Cross },
            (_, algorithm) => Leg { from: minute_start(minutes.start), algorithm },
        };
        let (sells, buys) = (leg(of_day.sells), leg(of_day.buys));
        let only_crosses = sells.algorithm == Algorithm::Cross && buys.algorithm == Algorithm::Cross;
        let remainder = if only_crosses { Remainder::Drop } else { Remainder::CrossFrom(last_seconds) };
        Window { sells, buys, remainder, until }
    }

    /// A plan must be made before either of its sides has run out of time.
    pub fn planning_deadline(&self, deal: &DealTerms) -> TimeOfDay {
        self.window(deal, Side::Sell).until.min(self.window(deal, Side::Buy).until)
    }

    /// A plan expires when both of its sides have run out of time.
    pub fn expiry(&self, deal: &DealTerms) -> TimeOfDay {
        self.window(deal, Side::Sell).until.max(self.window(deal, Side::Buy).until)
    }

    /// Whether the buys' window comes before the sells', so that the day's sells cannot pay for them.
    pub fn buys_come_first(&self, deal: &DealTerms) -> bool {
        let buys = self.window(deal, Side::Buy);
        let sells = self.window(deal, Side::Sell);
        (buys.until, buys.sells.from) < (sells.until, sells.sells.from)
    }

    pub(crate) fn validate(&self) -> Result<(), String> {
        self.open.validate()?;
        self.close.validate()?;
        self.vwap.as_ref().map_or(Ok(()), Window::validate)
    }
}
