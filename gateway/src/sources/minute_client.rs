//! Asks a source for one instrument's minute bars, and settles how the sources differ.
//!
//! All three stamp a bar with its end, and give unadjusted prices.
//!
//! | Source | Opening auction | Volume | Amount | History |
//! |---|---|---|---|---|
//! | TDX | In the first bar | Shares | CNY | The server's choice: about 24,000 bars at one minute |
//! | Tencent | A row at 09:30 at one minute, and otherwise in the first bar | Lots, but shares on STAR | None | The latest 320 bars |
//! | Tushare | A row at 09:30 | Shares | CNY | Any period, 8,000 rows at a time |

use std::collections::BTreeMap;

use qlive_config::{HistoryVendor, SourceUrl};
use qlive_contracts::{BadInput, Bar, BarLength, Day, Symbol, TimeOfDay, Timestamp};
use qlive_market::user_files::{StampedAt, StampedBar, Stamps};

use super::{error::SourceError, tdx::Tdx, tencent::TencentBars, tushare::Tushare};

/// The lengths of bar that each source has, in minutes.
const OFFERED: [u32; 5] = [1, 5, 15, 30, 60];
const TENCENT_BARS: usize = 320;
const TUSHARE_ROWS: usize = 8000;
const MORNING: TimeOfDay = TimeOfDay::hms(9, 30, 0);

/// Bars by their stamps, including those in which nothing traded.
pub type MinuteRows = BTreeMap<Timestamp, Bar>;

pub struct MinuteClient {
    transport: Transport,
    frequency: BarLength,
}

enum Transport {
    Tdx(Tdx),
    Tencent(TencentBars),
    Tushare(Tushare),
}

impl MinuteClient {
    /// It asks for the longest bars that add up to those of `wanted`.
    pub fn new(vendor: HistoryVendor, url: Option<&SourceUrl>, wanted: BarLength) -> Result<Self, BadInput> {
        let transport = match vendor {
            HistoryVendor::Tdx => Transport::Tdx(Tdx::new(url)),
            HistoryVendor::Tencent => Transport::Tencent(TencentBars::new(url)?),
            HistoryVendor::Tushare => Transport::Tushare(Tushare::new(url, None)?),
        };
        Ok(Self { transport, frequency: wanted.longest_part(&OFFERED) })
    }

    pub fn stamps(&self) -> Stamps {
        Stamps { frequency: self.frequency, stamped_at: StampedAt::End }
    }

    /// Says how far back the source goes, if it has a limit.
    pub fn depth(&self) -> Option<String> {
        match self.transport {
            Transport::Tdx(_) => {
                Some("TDX's servers keep about 100 days of 1min bars, and more of longer ones".to_owned())
            }
            Transport::Tencent(_) => Some(format!("Tencent keeps only the latest {TENCENT_BARS} bars")),
            Transport::Tushare(_) => None,
        }
    }

    /// The calls that a Tushare account may not make.
    pub fn denied(&self) -> Vec<&'static str> {
        if let Transport::Tushare(tushare) = &self.transport {
            tushare.denied().iter().copied().collect()
        } else {
            Vec::new()
        }
    }

    /// The bars with trading from `first` to `last`, oldest first, in CNY and shares. `last` must have closed.
    pub fn bars(&mut self, symbol: Symbol, first: Day, last: Day) -> Result<Vec<StampedBar>, SourceError> {
        let frequency = self.frequency;
        let mut rows = MinuteRows::new();
        match &mut self.transport {
            Transport::Tdx(tdx) => {
                rows = tdx.minute_bars(symbol, frequency, first)?;
                drop_cut_day(&mut rows, frequency.minutes());
            }
            Transport::Tencent(tencent) => {
                rows = tencent.minute_bars(symbol, frequency, TENCENT_BARS)?;
                if rows.len() >= TENCENT_BARS {
                    let has_auction_row = frequency.minutes() == 1;
                    drop_cut_day(&mut rows, if has_auction_row { 0 } else { frequency.minutes() });
                }
            }
            Transport::Tushare(tushare) => {
                // Pages have overlapped and been ignored, so no request may need a second one.
                let days_at_once = (TUSHARE_ROWS / (frequency.bars_a_day() + 1)) as i32;
                let mut from = first;
                while from <= last {
                    let to = from.plus(days_at_once - 1).min(last);
                    rows.extend(tushare.minute_bars(symbol, frequency, from, to)?);
                    from = to.plus(1);
                }
            }
        }
        rows.retain(|stamp, bar| (first..=last).contains(&stamp.day()) && bar.volume.is_positive());
        Ok(rows.iter().map(|(&stamp, bar)| StampedBar::of(stamp, bar)).collect())
    }
}

/// A source that counts back from its newest bar may stop in the middle of a day. A whole day's first row is stamped
/// `first_minute` minutes after the open.
fn drop_cut_day(rows: &mut MinuteRows, first_minute: u32) {
    let Some(&oldest) = rows.keys().next() else { return };
    if oldest > oldest.day().at(MORNING).plus_seconds(first_minute * 60) {
        rows.retain(|stamp, _| stamp.day() > oldest.day());
    }
}
