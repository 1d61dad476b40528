//! `qlive data import`: turns a user's files or tables into a data folder.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use qlive_contracts::{BadInput, BarLength, Symbol, VolumeUnit};
use qlive_market::user_files::{
    AmountUnit, DateOrder, FINDINGS_FILE, Finding, FindingKind, Import, Manifest, MinuteImport, MinuteReport,
    MinuteSummary, Options, Prices, Report, StampedAt, parse_instrument,
};
use qlive_reports::{output::warn, say};

use super::postgres;

/// This many findings of each kind are printed.
const SHOWN: usize = 10;

#[derive(Args)]
pub(in crate::cli) struct Arguments {
    /// CSV, Parquet or TDX files, folders of them, a Qlib data folder, or a postgres:// address with --table
    #[arg(value_name = "FILE", required = true)]
    sources: Vec<PathBuf>,
    /// A new folder, unless --update is given
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Add to the folder if it exists; new values replace old ones. Safe while a daemon reads it
    #[arg(long)]
    update: bool,
    /// The instrument of a file that does not name one
    #[arg(long, value_name = "I", value_parser = parse_instrument)]
    instrument: Option<Symbol>,
    /// unadjusted, forward-adjusted (前复权) or backward-adjusted (后复权), where the files do not say
    #[arg(long, value_name = "KIND")]
    prices: Option<Prices>,
    /// shares, or lots of 100, where the files do not show it
    #[arg(long, value_name = "UNIT")]
    volume_unit: Option<VolumeUnit>,
    /// CNY for each unit of amount (1, 1000, 10000, 1000000 or 100000000), where the files do not show it
    #[arg(long, value_name = "CNY")]
    amount_unit: Option<AmountUnit>,
    /// dmy, mdy or ymd, for dates such as 01/02/2024
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// A list of dividends or splits, for unadjusted bars that do not show them; may be repeated
    #[arg(long, value_name = "FILE")]
    actions: Vec<PathBuf>,
    /// A table or view of the database, as NAME or SCHEMA.NAME; may be repeated
    #[arg(long = "table", value_name = "NAME")]
    tables: Vec<String>,
    /// Import minute bars, and write them at this frequency, such as 15min. The files' own may be finer
    #[arg(long, value_name = "FREQ", conflicts_with_all = ["actions", "tables"])]
    freq: Option<BarLength>,
    /// The daily data that gives minute bars their factors and their calendar [default: the daily files in --out]
    #[arg(long, value_name = "DIR", requires = "freq")]
    daily: Option<PathBuf>,
    /// start or end: which moment of a minute bar its stamp names, where the files do not show it
    #[arg(long, value_name = "MOMENT", requires = "freq")]
    stamps: Option<StampedAt>,
}

impl Arguments {
    pub(super) fn run(self) -> Result<()> {
        let Self {
            sources,
            out,
            update,
            instrument,
            prices,
            volume_unit,
            amount_unit,
            date_order,
            actions,
            tables,
            freq,
            daily,
            stamps,
        } = self;
        // Whatever may hold a password must not be taken for a path, which errors show.
        let is_address = |source: &PathBuf| {
            let has = |mark| source.to_string_lossy().contains(mark);
            !source.exists() && (has("://") || has("password=") || has("@") && !tables.is_empty())
        };
        let (addresses, paths): (Vec<_>, Vec<_>) = sources.into_iter().partition(is_address);
        if addresses.len() != usize::from(!tables.is_empty()) {
            let cause = "a database is read with one address, as postgres://user@host/database, and --table NAME";
            return Err(BadInput::new("--table", cause).into());
        }
        let options = Options { instrument, prices, volume_unit, amount_unit, date_order, update };
        if let Some(frequency) = freq {
            let mut import = MinuteImport::new(&out, frequency, daily.as_deref(), options)?;
            import.add_paths(&paths, stamps)?;
            return print_minutes(import.finish()?, &out, frequency);
        }
        let mut import = Import::new(&out, options)?;
        import.add_paths(&paths)?;
        for address in addresses {
            for (place, copy) in postgres::copy_tables(&address.to_string_lossy(), &tables)? {
                import.add_table(copy, &place)?;
            }
        }
        import.add_actions(&actions)?;
        print(import.finish()?, &out);
        Ok(())
    }
}

pub(in crate::cli) fn print_minutes(report: MinuteReport, out: &Path, frequency: BarLength) -> Result<()> {
    warn(report.warnings);
    for stamps in report.conventions {
        say!("Read {stamps}.");
    }
    say!("{} has {}", out.display(), MinuteSummary::survey(out, frequency)?);
    say!("The market `{}` lists their instruments.", report.market);
    Ok(())
}

pub(in crate::cli) fn print(Report { manifest, warnings, findings }: Report, out: &Path) {
    let Manifest { content_id, instruments, bars, first_day, last_day, fields, .. } = manifest;
    let count = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    warn(warnings);
    let bars = count(bars, "bar");
    let instruments = count(instruments, "instrument");
    say!("{} has {bars} of {instruments}, from {first_day} to {last_day}.", out.display());
    say!("Fields: ${}", Vec::from_iter(fields).join(" $"));
    say!("Content id: {content_id}");
    for kind in FindingKind::ALL {
        let found: Vec<&Finding> = findings.iter().filter(|finding| finding.kind == kind).collect();
        match found.len() {
            0 => {}
            all @ ..=SHOWN => say!("{}:", count(all, kind.word())),
            all => say!("{}, all in {}. The largest:", count(all, kind.word()), out.join(FINDINGS_FILE).display()),
        }
        for Finding { symbol, first, last, detail, .. } in found.into_iter().take(SHOWN) {
            let until = if first == last { String::new() } else { format!(" to {last}") };
            say!("  {symbol} {first}{until}: {detail}");
        }
    }
}
