//! Tushare's minute bars, which it sells apart from its points.

use qlive_contracts::{BarLength, Day, Symbol};
use qlive_market::{is_index, user_files::read_timestamp};

use super::{
    client::{Tushare, code_of},
    table::Table,
};
use crate::sources::{error::SourceError, minute_client::MinuteRows, units};

impl Tushare {
    /// Those of funds and indices are each sold apart again, so an account that lacks them gets no bars.
    pub(in crate::sources) fn minute_bars(
        &mut self,
        symbol: Symbol,
        frequency: BarLength,
        first: Day,
        last: Day,
    ) -> Result<MinuteRows, SourceError> {
        let (code, frequency) = (code_of(symbol), frequency.to_string());
        let (start, end) = (format!("{first} 09:00:00"), format!("{last} 19:00:00"));
        let parameters = [("ts_code", &*code), ("freq", &frequency), ("start_date", &start), ("end_date", &end)];
        let table = if is_index(symbol) {
            self.call_if_allowed("idx_mins", &parameters)?.unwrap_or_default()
        } else if units::is_fund(symbol) {
            self.call_if_allowed("etf_mins", &parameters)?.unwrap_or_default()
        } else {
            self.call("stk_mins", &parameters)?
        };
        table.minute_bars(symbol)
    }
}

impl Table {
    /// Unlike a daily bar's, the volume is in shares and the amount in CNY.
    pub fn minute_bars(&self, symbol: Symbol) -> Result<MinuteRows, SourceError> {
        self.require(&["ts_code", "trade_time", "vol"])?;
        let mut rows = MinuteRows::new();
        for row in self.rows().filter(|row| row.symbol("ts_code") == Some(symbol) && row.number("vol") > Some(0.0)) {
            let time = row.text("trade_time").unwrap_or_default();
            let stamp = read_timestamp(time).ok_or_else(|| "it is not a time".to_owned());
            let read = stamp.and_then(|stamp| Ok((stamp, row.values_in(symbol, 1.0, 1.0)?)));
            let (stamp, bar) =
                read.map_err(|cause| SourceError::garbled(format_args!("{symbol} at {time}: {cause}")))?;
            rows.insert(stamp, bar);
        }
        Ok(rows)
    }
}
