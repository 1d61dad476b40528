//! Fills a home's calendar, a file of bars or a data folder from a gateway.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
    path::PathBuf,
};

use anyhow::{Result, ensure};
use clap::Args;
use qlive_config::Language;
use qlive_contracts::{BadInput, Bar, BarLength, Day, Locate, Money, Symbol, bundle::Universe, files::StagedFile};
use qlive_gateway::{
    client::{MinuteQuery, Session, calendar_report, daily_bars, listed_instruments},
    protocol::{self, Endpoint},
};
use qlive_market::{
    Provider, SourceBar, SourceBars,
    user_files::{Import, MinuteImport, Options, WHOLE_MARKET, parse_instrument},
};
use qlive_reports::{output::Progress, say};

use super::target::Target;
use crate::cli::data::import::{print, print_minutes};

const SOURCE: &str = "the gateway";
const QUERY_SYMBOLS: usize = 500;
const QUERY_SYMBOL_DAYS: usize = 100_000;

#[derive(Args)]
pub(crate) struct Calendar {
    #[command(flatten)]
    target: Target,
}

impl Calendar {
    pub(super) async fn run(self) -> Result<()> {
        let home = self.target.home.open()?;
        let confirmed = home.confirmed_calendar()?;
        let mut session = Session::without_quotes(&self.target.endpoint()?).await?;
        let today = session.now().day();
        let (first, last) = protocol::days_to_ask_for(&confirmed, today);
        let report = calendar_report(&mut session, first, last).await?;
        let Some(extension) = protocol::Extension::of(&confirmed, &report, today)? else {
            say!("The gateway knows no trading day after {}, where the confirmed calendar ends.", confirmed.last_day());
            return Ok(());
        };
        home.write_calendar(&extension.calendar)?;
        let known = extension.calendar.last_day();
        let added = extension.calendar.between(first, known).len();
        say!("Added {added} trading days, to {known}.{}", extension.describe_corrections(Language::English));
        Ok(())
    }
}

#[derive(Args)]
#[command(visible_alias = "fetch")]
pub(crate) struct History {
    /// [default with --freq: where the folder ends]
    #[arg(long, value_name = "D", required_unless_present = "freq")]
    start: Option<Day>,
    /// [default: today]
    #[arg(long, value_name = "D")]
    end: Option<Day>,
    /// With --freq, they join those that the folder has [default: all that the gateway lists today]
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = parse_instrument)]
    instruments: Vec<Symbol>,
    /// Make or update a data folder, with daily bars and minute bars of this frequency, such as 5min
    #[arg(long, value_name = "FREQ")]
    freq: Option<BarLength>,
    /// The CSV file to write, or with --freq the data folder
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    target: Target,
}

type DailyBars = BTreeMap<(Symbol, Day), Bar>;

impl History {
    pub(super) async fn run(self) -> Result<()> {
        let endpoint = self.target.endpoint()?;
        match (self.freq, self.start) {
            (Some(frequency), _) => self.fill_folder(&endpoint, frequency).await,
            (None, start) => self.write_file(&endpoint, start.expect("the parser requires it")).await,
        }
    }

    async fn write_file(mut self, endpoint: &Endpoint, start: Day) -> Result<()> {
        let mut file = StagedFile::create(&self.out)?;
        if self.instruments.is_empty() {
            self.instruments = listed_instruments(endpoint).await?;
        }
        let mut session = Session::without_quotes(endpoint).await?;
        let all = fetch_daily_bars(&mut session, &self.instruments, start, self.end).await?;
        writeln!(file, "date,instrument,open,high,low,close,pre_close,volume,amount").at(self.out.display())?;
        for ((symbol, day), Bar { reference, open, high, low, close, volume, amount_cents, .. }) in &all {
            let reference = if reference.is_positive() { reference.to_string() } else { String::new() };
            let amount = Money::new(*amount_cents, 2);
            writeln!(file, "{day},{symbol},{open},{high},{low},{close},{reference},{volume},{amount}")
                .at(self.out.display())?;
        }
        file.commit()?;
        say!(
            "Wrote {} bars to {}. `qlive data import` makes a data folder of them, or adds them to one.",
            all.len(),
            self.out.display()
        );
        Ok(())
    }

    async fn fill_folder(self, endpoint: &Endpoint, frequency: BarLength) -> Result<()> {
        self.update_daily_files(endpoint).await?;
        let mut import = MinuteImport::new(&self.out, frequency, None, Options { update: true, ..Options::default() })?;
        let end = Provider::open(&self.out)?.last_day().min(self.end.unwrap_or(Day::MAX));
        let queries =
            MinuteQuery::covering(&import.days_to_fetch(SOURCE, &self.instruments, self.start, end)?, frequency);
        let mut session = Session::without_quotes(endpoint).await?;
        let mut progress = Progress::counting("fetching minute bars", "queries");
        for (done, query) in queries.iter().enumerate() {
            progress.set(done, queries.len());
            for (symbol, bars) in query.ask(&mut session).await? {
                import.add_bars(symbol, query.stamps(), bars, SOURCE)?;
            }
        }
        // Writing may take minutes, in which the gateway would hear nothing.
        drop((progress, session));
        if import.first_new_day().is_none() {
            ensure!(import.last_day() >= Some(end), "the gateway sent no minute bars of these days");
            say!("{} has every {frequency} bar that the gateway has.", self.out.display());
            return Ok(());
        }
        print_minutes(import.finish()?, &self.out, frequency)
    }

    /// Adds the daily bars that the folder lacks, with no gap between old and new, since that would pass for an ex-date.
    async fn update_daily_files(&self, endpoint: &Endpoint) -> Result<()> {
        let mut import = Import::new(&self.out, Options { update: true, ..Options::default() })?;
        let folder = import.is_update().then(|| Provider::open(&self.out)).transpose()?;
        let known = folder.as_ref().map(|folder| folder.last_days(&Universe::Market("all".to_owned())));
        let mut known = known.transpose()?.unwrap_or_default();
        let mut symbols: BTreeSet<Symbol> = known.keys().chain(&self.instruments).copied().collect();
        if self.instruments.is_empty() && !(1..WHOLE_MARKET).contains(&known.len()) {
            symbols.extend(listed_instruments(endpoint).await?);
        }
        let folder_starts = folder.as_ref().map(|folder| folder.days()[0]);
        let start = self.start.into_iter().chain(folder_starts).min();
        let start = start.ok_or_else(|| BadInput::new("--start", "a new folder needs its first day"))?;

        let mut session = Session::without_quotes(endpoint).await?;
        let mut end = self.end;
        if let Some(first) = folder_starts.filter(|&first| start < first) {
            // An instrument that gets earlier days is fetched whole, which leaves no gap before its first day.
            let old: Vec<Symbol> = known.keys().copied().collect();
            for (symbol, _) in fetch_daily_bars(&mut session, &old, start, Some(first.plus(-1))).await?.into_keys() {
                let last = known.remove(&symbol);
                end = end.map(|end| last.map_or(end, |last| last.max(end)));
            }
        }
        let mut by_last_day: BTreeMap<Option<Day>, Vec<Symbol>> = BTreeMap::new();
        for symbol in symbols {
            by_last_day.entry(known.get(&symbol).copied()).or_default().push(symbol);
        }
        let mut bars = DailyBars::new();
        for (last, symbols) in by_last_day {
            if last.zip(end).is_none_or(|(last, end)| last < end) {
                let fetched = fetch_daily_bars(&mut session, &symbols, last.unwrap_or(start), end).await?;
                bars.extend(fetched.into_iter().filter(|&((_, day), _)| Some(day) > last));
            }
        }
        drop(session);
        if bars.is_empty() {
            ensure!(folder.is_some(), "the gateway has no daily bars from {start}");
            return Ok(());
        }
        let rows = bars.into_iter().map(|((_, day), bar)| SourceBar::new(day, bar)).collect();
        import.add_bars(&SourceBars { columns: Vec::new(), rows }, SOURCE)?;
        print(import.finish()?, &self.out);
        Ok(())
    }
}

/// With no `end`, the period runs to the gateway's today.
async fn fetch_daily_bars(
    session: &mut Session,
    symbols: &[Symbol],
    start: Day,
    end: Option<Day>,
) -> Result<DailyBars> {
    let end = end.unwrap_or(session.now().day());
    let days = usize::try_from(end.days_since_1970() - start.days_since_1970() + 1)
        .ok()
        .filter(|days| (1..=QUERY_SYMBOL_DAYS).contains(days));
    let days = days.ok_or_else(|| BadInput::new("--start", format!("{start} to {end} is not a period")))?;
    let mut all = BTreeMap::new();
    let mut progress = Progress::new("fetching");
    let batches = symbols.chunks((QUERY_SYMBOL_DAYS / days).min(QUERY_SYMBOLS));
    for (done, symbols) in batches.clone().enumerate() {
        progress.set(done, batches.len());
        for (day, bar) in daily_bars(session, symbols, start, end).await? {
            all.insert((bar.symbol, day), bar);
        }
    }
    Ok(all)
}
