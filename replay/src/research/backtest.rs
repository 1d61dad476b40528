//! Qlib's exchange over a period, and its strategy's choice on each day.

use qlive_contracts::{
    BadInput, Day, Locate, Score, Side,
    bundle::{Manifest, Research, Rule, TopkDropout},
};
use qlive_market::{History, Provider};
use qlive_policies::AsOfPolicy;
use qlive_strategies::topk::{self, Pick};

use super::{Account, Quotes, quotes::Quote};
use crate::{Period, PositionRow};

pub(crate) struct Backtest<'a> {
    pub(crate) research: &'a Research,
    pub(crate) days: Vec<Quotes<'a>>,
    rule: &'a TopkDropout,
    trade_unit: Option<u32>,
}

/// What can trade of a day's choice.
pub(crate) struct Trades {
    pub(crate) sells: Vec<Quote>,
    pub(crate) buys: Vec<Quote>,
    risk_degree: f64,
    /// With those that cannot trade, whose share stays in cash.
    buys_chosen: usize,
}

impl Trades {
    pub(crate) fn budget(&self, cash: f64) -> f64 {
        cash * self.risk_degree / self.buys_chosen as f64
    }
}

impl<'a> Backtest<'a> {
    pub(crate) fn load(manifest: &Manifest, provider: &Provider, period: &Period) -> Result<History, BadInput> {
        let research = &manifest.research;
        let fields = ["factor", "change", "volume", &research.buy_price_field, &research.sell_price_field];
        provider.load(&research.quoted, &fields, provider.row_from(period.first_day()).saturating_sub(1))
    }

    pub(crate) fn new(
        manifest: &'a Manifest,
        market: &'a History,
        period: &Period,
        as_of: &AsOfPolicy,
    ) -> Result<Self, BadInput> {
        let (research, Rule::TopkDropout(rule)) = (&manifest.research, &manifest.rule);
        // Qlib sizes and screens a day's orders with that day's own bar.
        let quotes_of = |&day: &Day| Ok(Quotes::new(market.at_close(day, as_of).at("the data")?, research));
        let days: Vec<Quotes<'a>> = period.days.iter().map(quotes_of).collect::<Result<_, BadInput>>()?;
        let trade_unit = research.trade_unit.filter(|_| !days.iter().any(Quotes::lacks_a_factor));
        Ok(Self { research, days, rule, trade_unit })
    }

    pub(crate) fn account(&self, cash: f64, positions: &[&PositionRow]) -> Account<'a> {
        Account::new(cash, positions, self.trade_unit, self.research)
    }

    pub(crate) fn choose(&self, quotes: &Quotes<'_>, scores: &[Score], account: &Account<'_>) -> Trades {
        let rule = self.rule;
        let selection =
            topk::select(rule, scores, &account.days_held(), |symbol| quotes.tradable(symbol, None).is_some());
        let tradable = |picks: &[Pick], side: Side| {
            let side = (!rule.forbid_all_trade_at_limit).then_some(side);
            picks.iter().filter_map(|pick| quotes.tradable(pick.symbol, side)).collect()
        };
        Trades {
            sells: tradable(&selection.sells, Side::Sell),
            buys: tradable(&selection.buys, Side::Buy),
            risk_degree: rule.risk_degree,
            buys_chosen: selection.buys.len(),
        }
    }
}
