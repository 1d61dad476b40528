//! How long a halt takes to reach the broker, with and without a flood of whole-market quotes.
//!
//! The daemon is this same program, run again with its clock in the afternoon of a trading day.

mod gateway;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Child, Command, ExitCode, Stdio},
    thread,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result, ensure};
use hdrhistogram::Histogram;
use qlive::proto::control::{GetHealthRequest, HaltRequest, control_client::ControlClient};
use qlive_testkit::{moment, repository};
use tonic::{Request, metadata::AsciiMetadataValue};

use self::gateway::{ACCOUNT, Gateway, INSTRUMENTS, Seen};

const OFFSET: &str = "QLIVE_BENCH_CLOCK_OFFSET_MS";
const HALTS: u64 = 90;
/// The demo's first plan has this many lines, and each keeps one order resting.
const ORDERS: usize = 8;

struct Program {
    folder: PathBuf,
    offset_ms: i64,
}

impl Program {
    fn command(&self, line: &str) -> Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        command.args(line.split(' ')).current_dir(&self.folder).stdout(Stdio::null());
        command.env(OFFSET, self.offset_ms.to_string()).env("QLIVE_HOME", "home").env("QLIVE_LOG", "error");
        Ok(command)
    }

    fn run(&self, line: &str, last: Option<&Path>) -> Result<()> {
        let output = self.command(line)?.args(last).output()?;
        ensure!(output.status.success(), "qlive {line}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }
}

struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn host_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}

fn main() -> Result<ExitCode> {
    if let Ok(offset_ms) = env::var(OFFSET) {
        return Ok(qlive::run(offset_ms.parse()?));
    }
    // Not in the temporary folder, which may be memory and need no syncing.
    let (scratch, export) = (tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?, repository().join("demo/run"));
    let mut program = Program { folder: scratch.path().to_owned(), offset_ms: 0 };
    program.run("data synthetic --out data", None)?;
    program.run("parity --data data --out proof", Some(&export))?;
    program.run(&format!("init --data data --account {ACCOUNT}"), None)?;

    // The standard limits and monitors, but for the cancel ratio, which this many halts would break.
    let policies = scratch.path().join("home/policies");
    let risk = fs::read_to_string(policies.join("risk_standard_v1.yaml"))?;
    let risk = risk.replace("id: risk_standard", "id: risk_own").replace("from_orders: 200", "from_orders: 9999");
    fs::write(policies.join("risk_own_v1.yaml"), risk)?;
    program.run("policies lock", None)?;

    // Reconciling takes 15 s, and buying starts at 14:50.
    program.offset_ms = moment("2026-01-05 14:49:40").millis() - host_ms();
    let (gateway, home) = (Gateway::start(program.offset_ms)?, scratch.path().join("home"));
    let config = fs::read_to_string(home.join("qlive.yaml"))?;
    fs::write(home.join("qlive.yaml"), config.replace("127.0.0.1:7801", &gateway.address.to_string()))?;
    let _daemon = Daemon(program.command("run")?.spawn()?);
    let terms = "--name a --capital 2000000 --venue live --stage auto --execution-policy execution_passive_v1";
    program.run(
        &format!("deploy {terms} --risk-policy risk_own_v1 --certificate proof --override-gates --reason benchmark"),
        Some(&export),
    )?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(measure(&home, &gateway))?;
    Ok(ExitCode::SUCCESS)
}

async fn measure(home: &Path, gateway: &Gateway) -> Result<()> {
    let read = |name: &str| fs::read_to_string(home.join(name)).map(|text| text.trim().to_owned());
    let token: AsciiMetadataValue = format!("Bearer {}", read("control.token")?).parse()?;
    let channel = tonic::transport::Endpoint::new(format!("http://{}", read("control.address")?))?.connect().await?;
    let mut client = ControlClient::with_interceptor(channel, move |mut request: Request<()>| {
        request.metadata_mut().insert("authorization", token.clone());
        Ok(request)
    });
    println!("From sending a halt, in ms, over {HALTS} halts with {ORDERS} orders resting:");
    println!("{:<34}{:>26}{:>26}", "", "to the last cancel read", "to the answer, synced");
    println!("{:<34}{:>26}{:>26}", "feed", "p50 / p99 / max", "p50 / p99 / max");
    let mut medians = Vec::new();
    for is_flooded in [false, true] {
        let (mut cancelled, mut answered) = (Histogram::<u64>::new(3)?, Histogram::<u64>::new(3)?);
        gateway.flood(is_flooded);
        let (quotes, began) = (client.get_health(GetHealthRequest {}).await?.into_inner().quotes, Instant::now());
        for round in 0..HALTS {
            gateway.wait_for(Seen::Place, ORDERS).context("the orders did not come")?;
            // Off the beat of the feed, and under the account's order rate.
            thread::sleep(Duration::from_micros(320_000 + round * 7_919 % 50_000));
            let sent = Instant::now();
            client.halt(HaltRequest::default()).await?;
            answered.record(sent.elapsed().as_micros() as u64)?;
            let last = gateway.wait_for(Seen::Cancel, ORDERS).context("the cancels did not come")?;
            cancelled.record((last - sent).as_micros() as u64)?;
            client.resume(HaltRequest::default()).await?;
        }
        let quotes = client.get_health(GetHealthRequest {}).await?.into_inner().quotes - quotes;
        let rate = quotes as f64 / began.elapsed().as_secs_f64();
        let feed = format!("{rate:.0} quotes/s ({:.1} markets)", rate / INSTRUMENTS as f64);
        println!("{feed:<34}{:>26}{:>26}", percentiles(&cancelled), percentiles(&answered));
        medians.push(cancelled.value_at_quantile(0.5) as f64);
    }
    let health = client.get_health(GetHealthRequest {}).await?.into_inner();
    ensure!(health.refused_items == 0, "the daemon refused quotes: {}", health.feed_problem);
    let own = health.latencies.iter().find(|latency| latency.name == "halt").context("no halt was timed")?;
    println!("The flood multiplies the median by {:.1}.", medians[1] / medians[0]);
    println!("Inside the daemon, from a halt's arrival to its being in force: at most {:.2} ms.", own.max_us / 1000.0);
    Ok(())
}

fn percentiles(micros: &Histogram<u64>) -> String {
    [0.5, 0.99, 1.0].map(|quantile| format!("{:.2}", micros.value_at_quantile(quantile) as f64 / 1000.0)).join(" / ")
}
