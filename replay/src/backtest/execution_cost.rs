//! What a replay's fills cost, against the prices at which its strategy means to trade.

use std::collections::BTreeSet;

use qlive_contracts::{
    BadInput, Day, Price, Side, Stamp,
    bundle::{Research, Universe},
};
use qlive_market::Provider;
use qlive_policies::AsOfPolicy;

use super::{exchange::stamp_at, results::Replay};
use crate::statistics::{Estimate, float};

#[derive(Debug, Clone, Copy)]
pub struct ExecutionCost {
    pub orders: usize,
    /// The value of all fills, in CNY.
    pub traded: f64,
    /// These are shares of that value, and a cost is positive. Each is `None` with too few fills to tell.
    pub slippage: Option<Estimate>,
    pub fees: Option<f64>,
    pub final_account: f64,
}

impl ExecutionCost {
    /// A fill is held against its bar's open, close or VWAP, as the strategy deals. Without a VWAP the close stands in.
    pub fn of(
        replay: &Replay<Stamp>,
        research: &Research,
        provider: &Provider,
        as_of: &AsOfPolicy,
    ) -> Result<Self, BadInput> {
        let fills = replay.fills.as_deref().unwrap_or_default();
        let mut costs: Vec<(Day, f64, f64)> = Vec::new();
        if let Some(first) = fills.first() {
            let symbols: BTreeSet<_> = fills.iter().map(|fill| fill.trade.symbol).collect();
            let universe = Universe::Instruments(symbols.into_iter().collect());
            let fields = ["open", "close", "vwap", "factor"];
            let (history, _) =
                provider.load_for(research, (&universe, &[]), &fields, (first.trade.at.day().into(), 0))?;
            let (minutes, deal) = (provider.minute_folder_for(research)?, research.deal_terms());
            for trade in fills.iter().map(|fill| &fill.trade) {
                let price = |field: &str| {
                    let row = history.at_close(stamp_at(minutes.as_ref(), trade.at), as_of).ok()?;
                    row.raw_price(field, row.symbols().binary_search(&trade.symbol).ok()?, Price(1))
                };
                let Some(meant) = price(deal.timing(trade.side).word()).or_else(|| price("close")) else { continue };
                let more_paid = float(trade.value() - meant.value_of(trade.quantity));
                let cost = if trade.side == Side::Buy { more_paid } else { -more_paid };
                costs.push((trade.at.day(), cost, float(trade.value())));
            }
        }
        let traded: f64 = fills.iter().map(|fill| float(fill.trade.value())).sum();
        let fees: f64 = fills.iter().map(|fill| float(fill.fees)).sum();
        Ok(Self {
            orders: replay.orders.len(),
            traded,
            slippage: Estimate::of_ratio(&costs),
            fees: (traded > 0.0).then(|| fees / traded),
            final_account: replay.report.last().map_or(0.0, |day| day.account),
        })
    }
}
