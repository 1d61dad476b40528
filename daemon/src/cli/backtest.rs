//! `qlive backtest`: trades any strategy over history under exchange rules, and writes its report and its certificate.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use clap::Args;
use qlive_config::PolicyIds;
use qlive_contracts::{BadInput, Day, Money, bundle::Bundle, parse_capital};
use qlive_market::Provider;
use qlive_policies::Library;
use qlive_reports::{
    dossier::{Backtest, BacktestRequest},
    output::{printable, table},
    say,
};
use qlive_runtime::python_class::{PythonProcess, open_strategy};
use qlive_strategies::{Strategy, targets::UserClass};

use super::options::{MinutesOption, PolicySource, VolumeUnitOption, check_order};

// `qlive algorithms` takes these too. A doc comment here would become both commands' help.
#[derive(Args)]
pub(super) struct Inputs {
    /// A strategy file, a table of weights, a Python file, a bundle or an export folder
    pub(super) strategy: PathBuf,
    /// A data folder
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    #[command(flatten)]
    unit: VolumeUnitOption,
    #[command(flatten)]
    minutes: MinutesOption,
    /// The opening cash
    #[arg(long, value_name = "CNY", value_parser = parse_capital)]
    pub(super) capital: Money,
    /// The first day [default: the first on which the strategy can trade]
    #[arg(long, value_name = "D")]
    pub(super) start: Option<Day>,
    /// The last day [default: the data's, or the research run's]
    #[arg(long, value_name = "D")]
    pub(super) end: Option<Day>,
    #[command(flatten)]
    pub(super) policies: PolicySource,
}

impl Inputs {
    pub(super) fn check_period(&self) -> Result<()> {
        if let (Some(start), Some(end)) = (self.start, self.end) {
            check_order(start, end)?;
        }
        Ok(())
    }

    pub(super) fn open_data(&self, bundle: &Bundle) -> Result<Provider> {
        let daily = self.unit.open(&self.data)?;
        let provider = self.minutes.add_for(daily, bundle, (self.start, self.end))?;
        Ok(provider)
    }
}

#[derive(Args)]
pub(super) struct Options {
    #[command(flatten)]
    inputs: Inputs,
    /// A new folder, or that of an earlier backtest to replace
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Options {
    pub(super) fn run(self) -> Result<()> {
        let inputs = &self.inputs;
        inputs.check_period()?;
        Backtest::check_folder(&self.out)?;
        let bundle = open_strategy(&inputs.strategy)?;
        let (library, ids) = inputs.policies.load(&bundle)?;
        let provider = inputs.open_data(&bundle)?;
        let job = Job { path: &inputs.strategy, bundle: &bundle, provider: &provider, capital: inputs.capital };
        job.run((inputs.start, inputs.end), (&library, &ids), |backtest| {
            backtest.write(&self.out)?;
            show(backtest);
            say!("Report: {}", self.out.join("report.html").display());
            Ok(())
        })
    }
}

/// A backtest that is ready to run. `qlive paper` runs one too.
pub(super) struct Job<'a> {
    pub(super) path: &'a Path,
    pub(super) bundle: &'a Bundle,
    pub(super) provider: &'a Provider,
    pub(super) capital: Money,
}

impl Job<'_> {
    pub(super) fn run<T>(
        &self,
        (start, end): (Option<Day>, Option<Day>),
        (library, policy_ids): (&Arc<Library>, &PolicyIds),
        take: impl FnOnce(&Backtest<'_>) -> Result<T, BadInput>,
    ) -> Result<T> {
        let mut process = PythonProcess::of(self.bundle, &*Strategy::load(self.bundle, None)?)?;
        let backtest = Backtest::run(BacktestRequest {
            title: &format!("Backtest of {}", self.path.file_name().unwrap_or_default().display()),
            bundle: self.bundle,
            class: process.as_mut().map(|process| process as &mut dyn UserClass),
            provider: self.provider,
            capital: self.capital,
            start,
            end,
            library,
            policy_ids,
        })
        .and_then(|backtest| take(&backtest));
        Ok(backtest?)
    }
}

pub(super) fn show(backtest: &Backtest<'_>) {
    let Backtest { period, capital, replay, .. } = backtest;
    let account = replay.report.last().map_or(0.0, |day| day.account);
    let gain = account / f64::try_from(*capital).unwrap_or(f64::NAN) - 1.0;
    say!(
        "Backtested {} to {}: {} orders, final account {account:.2} CNY, a return of {:.1}%.\n",
        period.first_day(),
        period.last_day(),
        replay.orders.len(),
        gain * 100.0
    );
    if !backtest.gates.is_empty() {
        say!("{}\n", table(&backtest.gate_rows(), "gate result finding"));
    }
    for note in &backtest.notes {
        say!("Note: {}", printable(note));
    }
    say!("{}", backtest.admission());
}
