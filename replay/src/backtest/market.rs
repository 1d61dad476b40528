//! The simulated market in which a strategy is replayed under exchange rules.

use std::sync::Arc;

use qlive_contracts::{BadInput, BarLength, Day, Intraday, minute_end};
use qlive_engine::Rules;
use qlive_market::{INVENTED_INSIDE_BARS, MinuteFolder, Provider, SimulatedMarket, describe_simulation};
use qlive_strategies::Strategy;

/// The minute bars that an intraday strategy is replayed on. `None` for one that decides after the close.
pub fn minute_folder(strategy: &Strategy, provider: &Provider) -> Result<Option<MinuteFolder>, BadInput> {
    let research = &strategy.manifest().research;
    let Some(Intraday::DaySoFar(minutes)) = research.deal_terms().intraday else {
        return provider.minute_folder_for(research);
    };
    // Any other path would have to be drawn towards prices that come after the decision.
    let ends_then = |length: &BarLength| minutes.is_multiple_of(length.minutes());
    match provider.bar_lengths().into_iter().rfind(ends_then) {
        Some(length) => provider.minute_folder(length).map(Some),
        None => {
            let time = minute_end(minutes);
            let cause = format!(
                "it decides at {time}, so it needs a folder of minute bars of which one ends then; give --minutes"
            );
            Err(BadInput::new("the strategy", cause))
        }
    }
}

pub fn simulated_market(
    strategy: &Strategy,
    provider: &Provider,
    (first, last): (Day, Day),
    rules: &Rules,
) -> Result<SimulatedMarket, BadInput> {
    let market = Arc::clone(&rules.market);
    let Some(minutes) = &minute_folder(strategy, provider)? else {
        return SimulatedMarket::from_daily_bars(provider, first, last, market, &rules.as_of);
    };
    let quoted = (&strategy.manifest().universe, strategy.references());
    SimulatedMarket::from_minute_bars(minutes, quoted, (first, last), market, &rules.as_of)
}

/// Says what is real in that market.
pub fn describe_market(strategy: &Strategy, provider: &Provider) -> String {
    match strategy.manifest().research.intraday {
        Some(_) => INVENTED_INSIDE_BARS.to_owned(),
        None => describe_simulation(provider),
    }
}
