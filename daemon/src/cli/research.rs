//! Commands that need no daemon: import, factors and replay.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use qlive_contracts::{
    BadInput, Day, Locate, Money, Symbol,
    bundle::{Backtest, Universe},
    parse_capital,
};
use qlive_market::Provider;
use qlive_policies::{Library, ids};
use qlive_replay::{ResearchReplay, describe_market, replay_exchange, replay_research, research_spec};
use qlive_reports::{
    check_tradable, checked_period,
    output::{FactorFile, Progress, check_replay_folder, printable, warn, write_kernel_replay, write_replay},
    say,
};
use qlive_strategies::{LookAhead, Strategy};
use rust_decimal::prelude::ToPrimitive;

use super::options::{MinutesOption, VolumeUnitOption, check_order};
use crate::rules::built_in_rules;

#[derive(Args)]
pub(super) struct Import {
    /// An export folder, as `qlive-export` writes it, or a Quant-EAM dossier
    source: PathBuf,
    /// Quant-EAM's policies [default: the folder beside its artifacts]
    #[arg(long, value_name = "DIR")]
    policies: Option<PathBuf>,
    /// The new bundle's folder
    #[arg(long, value_name = "BUNDLE")]
    out: PathBuf,
}

impl Import {
    pub(super) fn run(self) -> Result<()> {
        let bundle = qlive_bridge::import_with(&self.source, self.policies.as_deref())?;
        bundle.write(&self.out)?;
        let manifest = bundle.manifest();
        say!("Wrote bundle {} to {}.", bundle.hash(), self.out.display());
        let features = match manifest.features.len() {
            0 => String::new(),
            count => format!("{count} features; "),
        };
        say!("Strategy: {features}{}; {}.", manifest.rule, manifest.research.deal_terms());
        if let Some(status) = manifest.provenance.get("quant-eam status") {
            say!("Status in the kernel's registry: {}.", printable(status));
        }
        warn(manifest.research.objections.iter().map(|why| format!("it can be replayed, but is not admitted: {why}")));
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Factors {
    /// A JSON object from name to expression
    #[arg(long, value_name = "FILE")]
    expressions: PathBuf,
    /// A data folder
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// The first day. As in Qlib, each expression is warmed up by its own window before it
    #[arg(long, value_name = "D")]
    start: Day,
    /// The last day
    #[arg(long, value_name = "D")]
    end: Day,
    /// Only these, separated by commas
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    instruments: Vec<Symbol>,
    /// A membership list of the data folder
    #[arg(long, value_name = "NAME", default_value = "all", conflicts_with = "instruments")]
    market: String,
    /// A .csv or .parquet file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Factors {
    pub(super) fn run(self) -> Result<()> {
        check_order(self.start, self.end)?;
        let named = qlive_bridge::read_expressions(&self.expressions)?;
        let place = self.expressions.display().to_string();
        let names: Vec<&str> = named.keys().map(String::as_str).collect();
        if let Some(name) = names.iter().find(|name| ["date", "instrument", ""].contains(name)) {
            return Err(
                BadInput::new(place, format!("{name:?} cannot be the name of a factor's column; rename it")).into()
            );
        }
        let factors = qlive_strategies::Factors::compile(&named, &place, LookAhead::Allowed)?;
        if factors.looks_ahead() {
            warn([format!("{place} has an expression that looks ahead: a label, never a feature")]);
        }
        let provider = Provider::open(&self.data)?;
        let days = provider.days_between(self.start, self.end)?;
        let start_row = provider.row_from(self.start);
        let universe = if self.instruments.is_empty() {
            Universe::Market(self.market)
        } else {
            Universe::Instruments(self.instruments)
        };
        let fields: Vec<&str> = factors.fields().collect();
        let history = factors.load(&provider, &universe, &[], start_row)?;
        warn(provider.passed_over_warning(&universe)?);
        warn(provider.missing_field_warnings(&universe, &fields)?);

        let as_of = Library::built_in().as_of(ids::AS_OF)?;
        let mut stream = factors.stream(start_row, history.symbols().len());
        let mut file = FactorFile::create(&self.out, &names)?;
        let mut progress = Progress::new("evaluating");
        let mut rows = 0;
        let row_of = |day: Day| history.at_close(day, &as_of).at(self.data.display());
        for &day in days {
            let row = row_of(day)?;
            stream.advance_to(row, if factors.looks_ahead() { row_of(provider.last_day())? } else { row });
            for index in row.members(u32::MAX).at(self.data.display())?.indices {
                file.add(day, history.symbols()[index], stream.values(index))?;
                rows += 1;
            }
            progress.day_done(days.len());
        }
        drop(progress);
        file.commit()?;
        say!(
            "Wrote {rows} rows of {} factors, {} to {}, to {}.",
            names.len(),
            days[0],
            days[days.len() - 1],
            self.out.display()
        );
        Ok(())
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum ReplayRules {
    /// The research tool's own arithmetic
    Research,
    /// The daemon's engine on simulated intraday quotes, in CNY and whole shares
    Exchange,
}

#[derive(Args)]
pub(super) struct Replay {
    /// A folder written by `qlive import`
    bundle: PathBuf,
    /// A data folder
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    #[command(flatten)]
    unit: VolumeUnitOption,
    #[command(flatten)]
    minutes: MinutesOption,
    /// Whose sizing, tradability, fills and accounting apply
    #[arg(long)]
    rules: ReplayRules,
    /// The first day [default: the research run's]
    #[arg(long, value_name = "D")]
    start: Option<Day>,
    /// The last day [default: the research run's]
    #[arg(long, value_name = "D")]
    end: Option<Day>,
    /// The opening cash [default: the research run's]
    #[arg(long, value_name = "CNY", value_parser = parse_capital)]
    capital: Option<Money>,
    /// Dated tables, for days after the research period
    #[arg(long, value_name = "DIR")]
    tables: Option<PathBuf>,
    /// The folder for the CSV files
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Replay {
    pub(super) fn run(self) -> Result<()> {
        if let (Some(start), Some(end)) = (self.start, self.end) {
            check_order(start, end)?;
        }
        check_replay_folder(&self.out)?;
        let bundle = qlive_bridge::open(&self.bundle)?;
        let strategy = Strategy::load(&bundle, self.tables.as_deref())?;
        let provider = match self.rules {
            ReplayRules::Research
                if self.minutes.minutes.is_some() && strategy.manifest().research.intraday.is_none() =>
            {
                return Err(BadInput::new(
                    "--minutes",
                    "the research rules of a daily run know only daily bars; use --rules exchange",
                )
                .into());
            }
            ReplayRules::Research => {
                self.minutes.add_for(Provider::open(&self.data)?, &bundle, (self.start, self.end))?
            }
            ReplayRules::Exchange => {
                self.minutes.add_for(self.unit.open(&self.data)?, &bundle, (self.start, self.end))?
            }
        };
        let manifest = strategy.manifest();
        let period = checked_period(&strategy, &provider, self.start, self.end)?;

        let mut progress = Progress::new("replaying");
        let day_done = &mut |total| progress.day_done(total);
        let replay = match self.rules {
            ReplayRules::Research => {
                let capital = self.capital.and_then(|capital| capital.to_f64()).unwrap_or(manifest.research.capital);
                replay_research(
                    &strategy,
                    &provider,
                    &period,
                    capital,
                    &*Library::built_in().as_of(ids::AS_OF)?,
                    day_done,
                )?
            }
            ReplayRules::Exchange => {
                let rules = built_in_rules(provider.calendar()?);
                warn(check_tradable(&provider, &manifest.universe, &rules.market)?);
                let mut spec = research_spec("replay".parse().at("name")?, bundle.hash(), &strategy, &period, &rules);
                spec.capital = self.capital.unwrap_or(spec.capital);
                ResearchReplay::Qlib(replay_exchange(&strategy, spec, &provider, &period, &rules, day_done)?)
            }
        };
        drop(progress);
        let summary = match (replay, &manifest.research.backtest) {
            (ResearchReplay::QuantEam(replay), Backtest::QuantEam(run)) => {
                write_kernel_replay(&replay, run, &self.out)?;
                let equity = replay.curve.last().map_or(1.0, |&(_, equity)| equity);
                format!("{} closed trades, final equity {equity:.6} from 1", replay.trades.len())
            }
            (ResearchReplay::QuantEam(_), Backtest::Qlib(_)) => unreachable!("only a kernel's run replays as one"),
            (ResearchReplay::Qlib(replay), _) => {
                write_replay(&replay, &self.out)?;
                let idle = replay.idle.len();
                warn(
                    replay
                        .idle
                        .first()
                        .map(|(day, why)| format!("{idle} decisions gave no plan, the first {day}: {why}")),
                );
                let account = replay.report.last().map_or(0.0, |row| row.account);
                format!("{} orders, final account {account:.2} CNY", replay.orders.len())
            }
        };
        let first = period.first_day();
        let last = period.last_day();
        say!("Replayed {first} to {last}: {summary}. Results are in {}.", self.out.display());
        if matches!(self.rules, ReplayRules::Exchange) {
            say!("{}", describe_market(&strategy, &provider));
        }
        Ok(())
    }
}
