//! A home, and the `qlive` program run on it.

use std::{
    env,
    ffi::OsStr,
    fs,
    net::TcpListener,
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result, ensure};
use qlive_benches::Harness;
use qlive_contracts::{Fact, Timestamp};
use qlive_runtime::proto::{GetHealthRequest, HaltRequest, Health, control_client::ControlClient};
use qlive_store::{Entry, Journal, JournalLocation};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};
use tonic::{Request, metadata::AsciiMetadataValue, transport::Channel};

pub(crate) const CLOCK_OFFSET: &str = "QLIVE_BENCH_CLOCK_OFFSET_MS";
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// The host's, moved by this many milliseconds.
#[derive(Clone, Copy, Default)]
pub(crate) struct Clock(i64);

impl Clock {
    pub(crate) fn showing(now: Timestamp) -> Self {
        Self(now.millis() - Self(0).now().millis())
    }

    pub(crate) fn now(self) -> Timestamp {
        Timestamp::from_millis(
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64 + self.0,
        )
    }
}

pub(crate) fn wait_until<T>(what: &str, mut found: impl FnMut() -> Option<T>) -> Result<T> {
    let began = Instant::now();
    loop {
        match found() {
            Some(found) => return Ok(found),
            None => ensure!(began.elapsed() < PATIENCE, "{what} did not come"),
        }
        thread::sleep(Duration::from_millis(2));
    }
}

pub(crate) struct Home {
    folder: TempDir,
    pub(crate) clock: Clock,
}

impl Home {
    /// Not in the temporary folder, which may be memory and need no syncing.
    pub(crate) fn empty() -> Result<Self> {
        Ok(Self { folder: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?, clock: Clock::default() })
    }

    pub(crate) fn made_with(options: &str) -> Result<Self> {
        let home = Self::empty()?;
        home.run(&format!("init {options}"), &[])?;
        Ok(home)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("home").join(name)
    }

    fn command(&self, line: &str) -> Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        command.args(line.split_whitespace()).current_dir(&self.folder).stdout(Stdio::null());
        command.env(CLOCK_OFFSET, self.clock.0.to_string()).env("QLIVE_HOME", "home");
        Ok(command)
    }

    pub(crate) fn run(&self, line: &str, more: &[&OsStr]) -> Result<()> {
        let output = self.command(line)?.args(more).output()?;
        ensure!(output.status.success(), "qlive {line}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }

    pub(crate) fn configure(&self, from: &str, to: &str) -> Result<()> {
        let text = fs::read_to_string(self.path("qlive.yaml"))?;
        ensure!(text.contains(from), "qlive.yaml has no {from:?}");
        Ok(fs::write(self.path("qlive.yaml"), text.replace(from, to))?)
    }

    /// Makes what the desk has done this home's past.
    pub(crate) fn adopt(&self, desk: &mut Harness) -> Result<()> {
        let mut entries: Vec<Entry> = desk.records.drain(..).map(Entry::Fact).collect();
        entries.push(Entry::Checkpoint(Box::new(desk.engine.state().clone())));
        Ok(Journal::open(&self.path("journal.sqlite"))?.commit(&entries)?)
    }

    /// Each with its time.
    pub(crate) fn facts(&self) -> Result<Vec<(Timestamp, Fact)>> {
        let (mut journal, mut facts) = (
            Journal::open_to_read(&JournalLocation::File(self.path("journal.sqlite")))?.context("no journal")?,
            Vec::new(),
        );
        journal.read_after(0, |entry| {
            if let Entry::Fact(record) = entry {
                facts.push((record.at, record.fact));
            }
            Ok(())
        })?;
        Ok(facts)
    }

    /// Returns once it answers, with where it looks for its gateway. It logs as it does for a user.
    pub(crate) fn start(&self) -> Result<(Daemon, TcpListener)> {
        // Nothing listens there yet, since a daemon that has been away first connects only to ask for the time.
        let gateway = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        self.configure("127.0.0.1:7801", &gateway.to_string())?;
        let log = fs::File::create(PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("daemon.log"))?;
        let process = Process(self.command("run")?.stderr(log).spawn()?);
        let read = |name: &str| fs::read_to_string(self.path(name)).map(|text| text.trim().to_owned());
        let address = wait_until("the daemon", || read("control.address").ok())?;
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let channel = runtime.block_on(Channel::from_shared(format!("http://{address}"))?.connect())?;
        let token = format!("Bearer {}", read("control.token")?).parse()?;
        let mut daemon = Daemon { process, runtime, client: ControlClient::new(channel), token };
        daemon.health()?;
        Ok((daemon, TcpListener::bind(gateway)?))
    }
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub(crate) struct Daemon {
    process: Process,
    runtime: Runtime,
    client: ControlClient<Channel>,
    token: AsciiMetadataValue,
}

impl Daemon {
    fn request<T: Default>(&self) -> Request<T> {
        let mut request = Request::new(T::default());
        request.metadata_mut().insert("authorization", self.token.clone());
        request
    }

    pub(crate) fn health(&mut self) -> Result<Health> {
        let request: Request<GetHealthRequest> = self.request();
        let health = self.runtime.block_on(self.client.get_health(request))?.into_inner();
        ensure!(health.refused_items == 0, "the daemon refused something: {}", health.feed_problem);
        Ok(health)
    }

    pub(crate) fn set_halted(&mut self, is_halted: bool) -> Result<()> {
        let (request, client): (Request<HaltRequest>, _) = (self.request(), &mut self.client);
        self.runtime
            .block_on(async { if is_halted { client.halt(request).await } else { client.resume(request).await } })?;
        Ok(())
    }

    /// From its own histogram.
    pub(crate) fn latency(&mut self, name: &str) -> Result<Value> {
        let it = self.health()?.latencies.into_iter().find(|it| it.name == name).context("no such latency")?;
        Ok(json!({"samples": it.count, "p50_us": it.p50_us, "p99_us": it.p99_us, "max_us": it.max_us}))
    }

    /// `VmRSS` for now, or `VmHWM` for the most so far.
    pub(crate) fn mebibytes(&self, key: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.0.id()))?;
        let line = status.lines().find(|line| line.starts_with(key)).context("no such figure")?;
        Ok(line.split_whitespace().nth(1).context("no size")?.parse::<f64>()? / 1024.0)
    }

    pub(crate) fn open_files(&self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.process.0.id()))?.count())
    }

    /// Of all its threads, those that have ended included. Linux counts it in hundredths of a second.
    pub(crate) fn processor_time(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.process.0.id()))?;
        let ticks = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
        Ok(Duration::from_millis(10 * ticks.map(str::parse::<u64>).sum::<Result<u64, _>>()?))
    }
}
