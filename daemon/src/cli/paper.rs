//! `qlive paper`: from a strategy to paper trading on the real market, in one command.

use std::{
    fs,
    path::{self, PathBuf},
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use clap::Args;
use qlive_config::{HistoryVendor, Home, QuoteVendor, Setup, SourceUrl};
use qlive_contracts::{
    BadInput, DatedTargets, Instance, InstanceName, Locate, Money, Stage, State, Venue, bundle::Bundle, parse_capital,
};
use qlive_gateway::Clock;
use qlive_reports::{
    AppContext, check_tradable,
    dossier::Dossier,
    journal::read_state,
    membership,
    output::{Progress, printable, warn},
    say,
};
use qlive_runtime::{
    Daemon, HomeLock, JournalAhead,
    control::Client,
    needs::{Needs, active_bundles, instruments_in_use},
    ops::{HistoryFetcher, last_closed_day},
    proto,
    python_class::open_strategy,
};
use qlive_strategies::Strategy;

use super::{
    admission::{Policies, StrategyPath, absolute},
    backtest, deploy,
    options::{HomeOption, VolumeUnitOption, vendor},
    serve, targets,
};

const LINK_LIFE: Duration = Duration::from_secs(86_400);
/// The first plan computes every feature from its first day. After this long the command stops waiting to show it.
const PLAN_WAIT: Duration = Duration::from_secs(120);

#[derive(Args)]
pub(super) struct Options {
    /// A bundle, an export folder, a Quant-EAM dossier, a strategy file, a table of weights or a Python file
    strategy: PathBuf,
    /// The data that the research ran on. qlive continues it, and never writes to it
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    #[command(flatten)]
    unit: VolumeUnitOption,
    /// The opening cash
    #[arg(long, value_name = "CNY", value_parser = parse_capital)]
    capital: Money,
    /// The public source of quotes
    #[arg(long, value_name = "SOURCE", value_parser = vendor::<QuoteVendor>())]
    feed: QuoteVendor,
    /// The source of each new day's bars, in a new home [default: tdx with that feed, or else tencent]
    #[arg(long, value_name = "SOURCE", value_parser = vendor::<HistoryVendor>())]
    history_source: Option<HistoryVendor>,
    /// Another scheme, host and port for the feed, and for its own history, in a new home
    #[arg(long)]
    url: Option<SourceUrl>,
    /// advice, approve or auto [default: auto]
    #[arg(long)]
    stage: Option<Stage>,
    /// The instance's name
    #[arg(long, default_value = "alpha")]
    name: InstanceName,
    #[command(flatten)]
    policies: Policies,
    #[command(flatten)]
    home: HomeOption,
}

impl Options {
    pub(super) fn run(self, clock: Clock) -> Result<ExitCode> {
        let bundle = open_strategy(&self.strategy)?;
        let home = self.make_or_reuse_home(&bundle)?;
        let lock = HomeLock::acquire(&home)?;
        let context = AppContext::load(&home)?;
        let state = read_state(&home)?;
        let known = state.instances.get(&self.name);
        let newer_table = known.map(|instance| newer_table(&context, instance, &bundle)).transpose()?.flatten();
        let certificate = match known {
            Some(instance) => {
                self.check_same(instance, newer_table.is_some() || instance.spec.bundle == bundle.hash())?;
                None
            }
            None => match self.prove(&context, &bundle)? {
                Some(certificate) => Some(certificate),
                None => return Ok(ExitCode::FAILURE),
            },
        };
        catch_up(&context, &state, &bundle, clock)?;
        serve::serve(&home, lock, clock, JournalAhead::Wait, |daemon| {
            if let Some(certificate) = certificate {
                self.deploy(&home, certificate)?;
            }
            if let Some(table) = newer_table {
                let given = targets::give(&home, &self.name, table, None, "qlive paper".to_owned());
                warn(given.err().map(|cause| format!("the table's new weights were not taken: {cause}")));
            }
            say!("Console: {}", daemon.owners_link(LINK_LIFE)?);
            self.show_plan(&context, daemon, clock);
            say!("Leave this running. Ctrl-C stops it, and the same command continues.");
            Ok(())
        })?;
        Ok(ExitCode::SUCCESS)
    }

    fn make_or_reuse_home(&self, bundle: &Bundle) -> Result<Home, BadInput> {
        let home = Home::at(&self.home.home);
        self.unit.open(&self.data)?;
        if !home.exists() {
            let own = if self.feed == QuoteVendor::Tdx { HistoryVendor::Tdx } else { HistoryVendor::Tencent };
            let history_source = self.history_source.unwrap_or(own);
            home.create(&Setup {
                history: Some(path::absolute(&self.data).at(self.data.display())?),
                history_volume_unit: self.unit.volume_unit,
                feed: Some(self.feed),
                feed_url: self.url.clone(),
                history_source: Some(history_source),
                history_url: self.url.clone().filter(|_| history_source == own),
                starts_nightly: !bundle.manifest().tables.is_empty(),
                ..Setup::default()
            })?;
        }
        let config = home.config()?;
        let same_folder = |history: &PathBuf| fs::canonicalize(history).ok() == fs::canonicalize(&self.data).ok();
        let differing = [
            (config.feed.vendor() != Some(self.feed), "feed.source"),
            (!config.history.as_ref().is_some_and(same_folder), "history"),
            (self.history_source.is_some_and(|it| Some(it) != config.history_source.source), "history_source.source"),
        ];
        match differing.into_iter().find(|&(differs, _)| differs) {
            Some((_, setting)) => {
                let cause =
                    format!("its `{setting}` is not what this command asks for; edit it, or choose a new --home");
                Err(BadInput::new(home.config_path().display(), cause))
            }
            None => Ok(home),
        }
    }

    /// An instance that runs already is never changed from here, since a demotion or a withdrawal must stand.
    fn check_same(&self, instance: &Instance, is_same_strategy: bool) -> Result<(), BadInput> {
        let name = &self.name;
        if instance.is_retired || instance.spec.venue != Venue::Paper || !is_same_strategy {
            let cause =
                format!("{name} is retired, or runs something else; choose another --name, or use `qlive replace`");
            return Err(BadInput::new("--name", cause));
        }
        let stage = instance.stage;
        warn(
            (self.stage.is_some_and(|asked| asked != stage))
                .then(|| format!("{name} stays at stage {stage}; `qlive stage` changes that")),
        );
        let capital = instance.spec.capital;
        warn(
            (self.capital != capital).then(|| format!("{name} began with {capital} CNY; `qlive capital` changes that")),
        );
        say!("Continuing {name} at stage {stage}.");
        Ok(())
    }

    /// Returns the dossier's folder, or `None` if it does not admit the stage.
    fn prove(&self, context: &AppContext, bundle: &Bundle) -> Result<Option<PathBuf>> {
        let provider = context.data_folder()?;
        check_tradable(&provider, &bundle.manifest().universe, &context.rules.market)?;
        let mut ids = context.config.policies.clone();
        ids.risk = self.policies.risk_policy.as_deref().unwrap_or(ids.risk_for(bundle)).to_owned();
        let policies = (&context.rules.library, &ids);
        let (files, admission) = if bundle.manifest().rule.follows_targets() {
            say!("Backtesting the strategy.");
            let job = backtest::Job { path: &self.strategy, bundle, provider: &provider, capital: self.capital };
            job.run((None, None), policies, |backtest| {
                backtest::show(backtest);
                Ok((backtest.files(), None))
            })?
        } else {
            say!("Proving the strategy against its research run.");
            let dossier = Dossier::prove(bundle, &provider, Some(self.capital), policies)?;
            say!("{}", printable(&dossier.verdict()));
            (dossier.files(), Some(dossier.admission()))
        };
        let folder = context.home.dossier(files.hash());
        files.write(&folder)?;
        say!("Report: {}", folder.join("report.html").display());
        let gates = context.rules.library.gates(&context.config.policies.gates)?;
        let proof = files.proof(bundle.hash(), gates.reference());
        if proof.is_ok_and(|proof| proof.certificate.overridden.is_empty() || self.stage == Some(Stage::Advice)) {
            return Ok(Some(folder));
        }
        if let Some(admission) = admission {
            say!("{admission}");
        }
        Ok(None)
    }

    fn deploy(&self, home: &Home, certificate: PathBuf) -> Result<()> {
        let Self { name, capital, .. } = self;
        let stage = self.stage.unwrap_or(Stage::Auto);
        let strategy = StrategyPath::of(&self.strategy)?;
        let request = proto::DeployRequest {
            bundle_path: strategy.for_daemon.clone(),
            name: name.to_string(),
            capital: capital.to_string(),
            venue: Venue::Paper.to_string(),
            stage: stage.to_string(),
            policies: self.policies.message(),
            certificate_path: absolute(&certificate)?,
            ..Default::default()
        };
        let mut client = Client::connect(home)?.with_long_timeout();
        let answer = client.call(request, async |stub, request| stub.deploy(request).await)?;
        deploy::report(answer, false, &format!("Deployed {name} on paper at stage {stage}, with {capital} CNY."));
        Ok(())
    }

    fn show_plan(&self, context: &AppContext, daemon: &Daemon, clock: Clock) {
        let began = Instant::now();
        let day = last_closed_day(context, clock.now());
        let is_settled = |instance: &Instance| instance.last_signal_day >= day || instance.planning_problem.is_some();
        let mut state = daemon.state();
        while !is_settled(&state.instances[&self.name]) && began.elapsed() < PLAN_WAIT {
            thread::sleep(Duration::from_millis(100));
            state = daemon.state();
        }
        warn(membership::warnings(context, &state));
        let instance = &state.instances[&self.name];
        let plan = state.plans.values().map(|open| &open.plan).rfind(|plan| plan.instance == self.name);
        match (&instance.planning_problem, plan) {
            (Some(problem), _) => say!("There is no plan yet: {}.", printable(problem)),
            (None, Some(plan)) => say!(
                "Plan {} has {} lines for {}. `qlive plans` lists them.",
                plan.id,
                plan.lines.len(),
                plan.trade_day
            ),
            (None, None) if is_settled(instance) => say!("No plan is open. The next one comes after the close."),
            (None, None) => say!("The first plan is still being computed. `qlive status` shows it when it comes."),
        }
    }
}

/// A table that has grown is still the strategy that the instance runs. Returns its weights if that is the case.
fn newer_table(context: &AppContext, instance: &Instance, bundle: &Bundle) -> Result<Option<DatedTargets>, BadInput> {
    let (spec, manifest) = (&instance.spec, bundle.manifest());
    let has_same_terms = spec.rule == manifest.rule && spec.deal == manifest.research.deal_terms();
    if spec.bundle == bundle.hash() || !spec.rule.follows_targets() || !has_same_terms {
        return Ok(None);
    }
    let table_of =
        |bundle: &Bundle| Ok(Strategy::load(bundle, None)?.target_rule().and_then(|rule| rule.table().cloned()));
    if table_of(&context.bundle(spec.bundle)?)?.is_some() { table_of(bundle) } else { Ok(None) }
}

/// Fetches the days since the data's end, with a bar to watch. The daemon tries again if this fails.
fn catch_up(context: &AppContext, state: &State, bundle: &Bundle, clock: Clock) -> Result<()> {
    let fetcher = HistoryFetcher::new(&context.config.history_source)?;
    let Some((mut fetcher, day)) = fetcher.zip(last_closed_day(context, clock.now())) else { return Ok(()) };
    let mut needs = Needs::default();
    needs.follow(context, active_bundles(state))?;
    needs.add(bundle)?;
    let mut progress = Progress::counting("fetching history", "steps");
    let fetched =
        fetcher.fetch(context, (&needs, &instruments_in_use(state)), day, &mut |done, all| progress.set(done, all));
    drop(progress);
    match fetched {
        Ok(last_day) => say!("The history ends on {last_day}."),
        Err(cause) => warn([format!("the history is not current, and the daemon will try again: {cause}")]),
    }
    Ok(())
}
