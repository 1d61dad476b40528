//! `qlive algorithms`: trades a strategy under each execution policy, along real minute bars, and compares the costs.

use anyhow::Result;
use clap::Args;
use qlive_contracts::{BarLength, DealTerms, Locate, Side, Stamp, Trade};
use qlive_engine::Rules;
use qlive_market::Provider;
use qlive_policies::{Algorithm, ExecutionPolicy, ids};
use qlive_replay::{ExecutionCost, OwnBacktest, Replay, describe_market, minute_folder, research_spec};
use qlive_reports::{
    checked_period,
    output::{Progress, table, warn},
    say,
};
use qlive_runtime::python_class::{PythonProcess, open_strategy};
use qlive_strategies::{Strategy, targets::UserClass};
use serde_json::{Value, json};

use super::backtest::Inputs;

const COLUMNS: &str = "execution_policy orders traded slippage_bp standard_error_bp fees_bp cost_bp final_account";

#[derive(Args)]
#[command(mut_arg("minutes", |minutes| minutes.required(true)))]
pub(super) struct Options {
    #[command(flatten)]
    inputs: Inputs,
    /// Print an array of objects
    #[arg(long)]
    json: bool,
}

impl Options {
    pub(super) fn run(self) -> Result<()> {
        let inputs = &self.inputs;
        inputs.check_period()?;
        let bundle = open_strategy(&inputs.strategy)?;
        let (library, policy_ids) = inputs.policies.load(&bundle)?;
        let strategy = &Strategy::load(&bundle, None)?;
        let provider = &inputs.open_data(&bundle)?;
        let period = &checked_period(strategy, provider, inputs.start, inputs.end)?;
        let rules = &Rules::new(library, &policy_ids.market, &policy_ids.as_of, provider.calendar()?).at("policies")?;
        let mut process = PythonProcess::of(&bundle, strategy)?;

        let research = &bundle.manifest().research;
        let own_bars = minute_folder(strategy, provider)?.map(|minutes| minutes.length());
        let policies: Vec<&str> = rules.library.execution_ids().collect();
        let mut progress = Progress::new("replaying");
        let mut rows = Vec::new();
        let mut warnings = Vec::new();
        let (mut real_fills, mut all_fills) = (0, 0);
        for &execution in &policies {
            let mut spec = research_spec("replay".parse().at("name")?, bundle.hash(), strategy, period, rules);
            spec.policies = rules.pin(&policy_ids.cost, ids::RESEARCH_RISK, execution).at("policies")?;
            spec.capital = inputs.capital;
            let deal = spec.deal;
            let replay = OwnBacktest {
                strategy,
                class: process.as_mut().map(|process| process as &mut dyn UserClass),
                spec,
                bounds: rules.library.risk(&policy_ids.risk).at("policies")?.reference().clone(),
                provider,
                period,
                rules,
                progress: &mut |days| progress.day_done(days * policies.len()),
            }
            .run()?;
            let lengths = bar_seconds_of_fills(&replay, provider, own_bars);
            let longest = lengths.iter().flatten().copied().max().unwrap_or_default();
            if passive_seconds(&*rules.library.execution(execution)?, &deal)
                .is_some_and(|wait| i64::from(wait) < longest)
            {
                warnings.push(format!("{execution} is left out, as it waits for less than one bar; give finer bars"));
                continue;
            }
            real_fills += lengths.iter().flatten().count();
            all_fills += lengths.len();
            rows.push(row(execution, &ExecutionCost::of(&replay, research, provider, &rules.as_of)?));
        }
        drop(progress);
        warn(warnings);

        let invented = all_fills - real_fills;
        warn(
            (invented > 0)
                .then(|| format!("{invented} of {all_fills} fills had no minute bars, and so an invented path")),
        );
        if self.json {
            say!("{:#}", Value::from(rows));
            return Ok(());
        }
        let (first, last) = (period.first_day(), period.last_day());
        say!("The strategy {}. Its costs from {first} to {last}:\n", research.deal_terms());
        say!("{}\n\n{}", table(&rows, COLUMNS), describe_market(strategy, provider));
        Ok(())
    }
}

/// For each fill, the length of the minute bars that its day followed, if it had any. An intraday strategy follows
/// its `own`.
fn bar_seconds_of_fills(replay: &Replay<Stamp>, provider: &Provider, own: Option<BarLength>) -> Vec<Option<i64>> {
    let length = |trade: &Trade| {
        if let Some(length) = own {
            return Some(60 * i64::from(length.minutes()));
        }
        let bar = provider.minutes()?.of(trade.symbol, trade.at.day())?.first()?;
        Some(i64::from(bar.to_second - bar.from_second))
    };
    replay.fills.iter().flatten().map(|fill| length(&fill.trade)).collect()
}

/// How long the policy's orders rest on their own side of the book. Inside one bar, what they earn there depends only on
/// the invented order of its high and its low.
fn passive_seconds(policy: &ExecutionPolicy, deal: &DealTerms) -> Option<u32> {
    let wait = |side: Side| match policy.window(deal, side).leg(side).algorithm {
        Algorithm::Passive { cross_after_seconds } => Some(cross_after_seconds),
        _ => None,
    };
    [Side::Buy, Side::Sell].into_iter().filter_map(wait).min()
}

fn row(policy: &str, cost: &ExecutionCost) -> Value {
    let basis_points = |share: Option<f64>| share.map(|share| (share * 1e5).round() / 10.0);
    let slippage = cost.slippage.map(|estimate| estimate.value);
    json!({
        "execution_policy": policy,
        "orders": cost.orders,
        "traded": format!("{:.2}", cost.traded),
        "slippage_bp": basis_points(slippage),
        "standard_error_bp": basis_points(cost.slippage.map(|estimate| estimate.standard_error)),
        "fees_bp": basis_points(cost.fees),
        "cost_bp": basis_points(slippage.zip(cost.fees).map(|(slippage, fees)| slippage + fees)),
        "final_account": format!("{:.2}", cost.final_account),
    })
}
