//! Copies the journal to QuestDB, on a thread that nothing waits for.

mod rows;

use std::{
    sync::{Arc, Weak, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use qlive_contracts::{BadInput, Day, Event, Fact, Locate, Side};
use qlive_gateway::Clock;
use qlive_gateway::http;
use qlive_reports::{AppContext, journal::LedgerReader};
use qlive_store::{Cell, Series, SeriesServer, Table, TapeReader, segment_path};

use self::rows::Rows;
use crate::{metrics::Metrics, sync::locked};

const TIMEOUT: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const LATENCY_INTERVAL: Duration = Duration::from_secs(10);

pub fn server(AppContext { home, config, .. }: &AppContext) -> Result<SeriesServer, BadInput> {
    let questdb = config.questdb.as_ref().ok_or("`questdb` is not set").at(home.config_path().display())?;
    Ok(SeriesServer {
        agent: http::agent(&questdb.url, TIMEOUT),
        url: questdb.url.0.clone(),
        credentials: questdb.credentials_file.as_deref().map(http::read_credentials).transpose()?,
        prefix: questdb.prefix.clone(),
    })
}

pub(crate) fn start(context: &AppContext, metrics: &Arc<Metrics>) -> Result<()> {
    if context.config.questdb.is_some() {
        let server = server(context)?;
        let context = context.clone();
        let metrics = Arc::downgrade(metrics);
        thread::Builder::new().name("series".to_owned()).spawn(move || follow(&context, &server, &metrics))?;
    }
    Ok(())
}

fn follow(context: &AppContext, server: &SeriesServer, metrics: &Weak<Metrics>) {
    let mut writer = None::<QuestDbWriter<'_>>;
    let mut wait = POLL;
    while let Some(metrics) = metrics.upgrade() {
        let step = writer
            .take()
            .map_or_else(|| QuestDbWriter::connect(context, server), Ok)
            .and_then(|writer| writer.keep_up(&metrics));
        let problem =
            step.as_ref().err().map(|cause| format!("QuestDB is falling behind: {cause}")).unwrap_or_default();
        if std::mem::replace(&mut *locked(&metrics.series_problem), problem.clone()).is_empty() && !problem.is_empty() {
            tracing::warn!("{problem}; trying again");
        }
        writer = step.ok();
        wait = if writer.is_some() { POLL } else { (wait * 2).min(LONGEST_RETRY) };
        thread::sleep(wait);
    }
}

pub struct QuestDbWriter<'a> {
    context: &'a AppContext,
    series: Series,
    reader: LedgerReader,
    rows: Rows,
    /// How many facts QuestDB had before this connection, and how many have been read.
    known: u64,
    read: u64,
    /// The starts that the present day has had, each with a tape.
    epochs: Vec<u32>,
    changes: Option<u64>,
    measured: Option<Instant>,
}

impl<'a> QuestDbWriter<'a> {
    pub fn connect(context: &'a AppContext, server: &SeriesServer) -> Result<Self> {
        let (series, known) = server.connect()?;
        let reader = LedgerReader::unread(&context.home)?;
        Ok(Self {
            context,
            series,
            reader,
            rows: Rows::default(),
            known,
            read: 0,
            epochs: Vec::new(),
            changes: None,
            measured: None,
        })
    }

    /// Returns how many facts QuestDB now has.
    pub fn catch_up(&mut self) -> Result<u64> {
        let mut waiting = Vec::new();
        let mut closed = Vec::new();
        self.reader.catch_up(|record, ledger| {
            self.read += 1;
            let rows = self.rows.of(self.read, record, ledger);
            if self.epochs.last() != Some(&record.epoch) {
                self.epochs.push(record.epoch);
            }
            if let Fact::DayClosed { day, .. } = record.fact {
                let epochs = std::mem::replace(&mut self.epochs, vec![record.epoch]);
                if self.read > self.known {
                    closed.push((day, epochs));
                }
            }
            if self.read > self.known {
                waiting.extend(rows);
            }
        })?;
        // The journal has been restored from an older copy, so its numbers will come again.
        self.known = self.known.min(self.read);
        for (table, at, cells) in waiting {
            self.series.add(table, at, &cells)?;
        }
        if self.context.config.questdb.as_ref().is_some_and(|questdb| questdb.quotes) {
            for (day, epochs) in closed {
                self.copy_quotes(day, &epochs)?;
            }
        }
        self.series.commit(self.read, Clock::HOST.now())?;
        Ok(self.read)
    }

    /// A tape that is missing or torn gives what it has; `qlive audit` names it.
    fn copy_quotes(&mut self, day: Day, epochs: &[u32]) -> Result<()> {
        for &epoch in epochs {
            let Ok((_, mut tape)) = TapeReader::open(&segment_path(&self.context.home.tapes(), day, epoch)) else {
                continue;
            };
            while let Ok(Some(input)) = tape.next_input() {
                let Event::Quotes(quotes) = input.event else { continue };
                for quote in quotes {
                    let [bid, ask] = [Side::Buy, Side::Sell].map(|side| quote.levels(side)[0]);
                    let price = |price: qlive_contracts::Price| {
                        if price.is_positive() { Cell::Number(price.as_f64()) } else { Cell::Null }
                    };
                    let cells = [
                        ("instrument", Cell::Text(quote.symbol.to_string())),
                        ("price", price(quote.last)),
                        ("volume", Cell::Whole(quote.volume.0)),
                        ("amount", Cell::Number(quote.amount_cents as f64 / 100.0)),
                        ("bid", price(bid.price)),
                        ("bid_size", Cell::Whole(bid.size.0)),
                        ("ask", price(ask.price)),
                        ("ask_size", Cell::Whole(ask.size.0)),
                    ];
                    self.series.add(Table::Quotes, quote.at, &cells)?;
                }
            }
        }
        Ok(())
    }

    fn keep_up(mut self, metrics: &Metrics) -> Result<Self> {
        let changes = Some(metrics.changes.load(Relaxed));
        let is_due = self.measured.is_none_or(|at| at.elapsed() >= LATENCY_INTERVAL);
        if !is_due && changes == self.changes {
            return Ok(self);
        }
        // Writing to a table that has been dropped would create it anew, with no deduplication.
        self.series.check()?;
        if is_due {
            for latency in metrics.health().latencies.into_iter().filter(|latency| latency.count > 0) {
                let cells = [
                    ("name", Cell::Text(latency.name)),
                    ("samples", Cell::Whole(latency.count as i64)),
                    ("p50_us", Cell::Number(latency.p50_us)),
                    ("p99_us", Cell::Number(latency.p99_us)),
                    ("max_us", Cell::Number(latency.max_us)),
                ];
                self.series.add(Table::Latencies, Clock::HOST.now(), &cells)?;
            }
            self.measured = Some(Instant::now());
        }
        self.changes = changes;
        self.catch_up().map(|_| self)
    }
}
