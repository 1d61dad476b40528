//! Starts the process of a user's class, calls it within a time limit, and ends it.

use std::{
    env,
    ffi::OsString,
    io::{BufRead, BufReader, Read, Write},
    path::Path,
    process::{Child, Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use qlive_contracts::{
    BadInput, Locate, Target, Targets,
    bundle::{Bundle, PythonClass, TargetSettings, TargetSource},
    files,
};
use qlive_market::user_files::parse_instrument;
use qlive_strategies::{
    Strategy,
    targets::{DecisionDay, UserClass},
};
use tokio::runtime::{Builder, Runtime};
use tonic::{
    Code, Request, Response, Status,
    metadata::AsciiMetadataValue,
    transport::{Channel, Endpoint},
};

use super::{
    proto::{self, strategy_client::StrategyClient},
    request::decide_request,
};
use crate::token::new_token;

/// Importing pandas and gRPC from a cold disk may take long.
const START_LIMIT: Duration = Duration::from_secs(120);
const MAX_CODE_BYTES: usize = 1 << 20;
const MAX_TEXT_CHARS: usize = 500;

/// Opens any strategy. Only Python can say what a class's settings are, so a Python file is run for that.
pub fn open_strategy(path: &Path) -> Result<Bundle, BadInput> {
    let Some(path) = &qlive_bridge::python_file(path) else { return qlive_bridge::open(path) };
    let text = files::read_text(path)?;
    if text.len() > MAX_CODE_BYTES {
        return Err(BadInput::new(path.display(), "is larger than the limit of 1 MiB for a strategy's code"));
    }
    let code = proto::Code { text: text.clone(), file_name: path.display().to_string() };
    let mut server = Server::start().at(path.display())?;
    let described = server.call(code, START_LIMIT, async |client, request| client.describe(request).await);
    qlive_bridge::open_class(path, &text, &described.at(path.display())?.settings)
}

/// A bundle's class. Its process starts with the first decision, and ends when this is dropped.
pub struct PythonProcess {
    class: PythonClass,
    code: proto::Code,
    has_scores: bool,
    server: Option<Server>,
}

impl PythonProcess {
    /// Returns `None` for a strategy that is no Python class.
    pub fn of(bundle: &Bundle, strategy: &Strategy) -> Result<Option<Self>, BadInput> {
        let Some(TargetSource::Python(class)) = strategy.target_rule().map(|rule| &rule.settings.source) else {
            return Ok(None);
        };
        let file_name = TargetSettings::CODE_FILE.to_owned();
        let code = proto::Code { text: bundle.text(&file_name)?, file_name };
        Ok(Some(Self { class: class.clone(), code, has_scores: strategy.has_model(), server: None }))
    }

    /// The next decision starts another.
    pub(crate) fn stop(&mut self) {
        self.server = None;
    }
}

impl UserClass for PythonProcess {
    fn targets(&mut self, day: &DecisionDay<'_>) -> Result<Option<Targets>, String> {
        let request = decide_request(&self.class, &self.code, self.has_scores, day)?;
        let limit = Duration::from_secs(self.class.time_limit_seconds.into());
        // A process that has failed may still be stuck, so it is not kept.
        let mut server = self.server.take().map_or_else(Server::start, Ok)?;
        let decision = server.call(request, limit, async |client, request| client.decide(request).await)?;
        self.server = Some(server);
        if decision.holds {
            return Ok(None);
        }
        let target = |given: &proto::Target| Ok(Target::new(parse_instrument(&given.instrument)?, given.weight));
        let items = decision.targets.iter().map(target).collect::<Result<_, String>>()?;
        Ok(Some(Targets { note: shortened(&decision.note), ..Targets::new(items)? }))
    }
}

struct Server {
    client: StrategyClient<Channel>,
    authorization: AsciiMetadataValue,
    runtime: Runtime,
    process: Process,
}

/// The process also ends by itself when its standard input closes, so it does not outlive a daemon that is killed.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

impl Server {
    fn start() -> Result<Self, String> {
        let usual = if cfg!(windows) { "python" } else { "python3" };
        let python = env::var_os("QLIVE_PYTHON").filter(|given| !given.is_empty()).unwrap_or(OsString::from(usual));
        let failed = |cause: &dyn std::fmt::Display| {
            let cure = "set QLIVE_PYTHON to a Python that has the package qlive[strategy]";
            format!("{} did not start the strategy's process ({cause}); {cure}", python.display())
        };
        let child = Command::new(&python)
            .args(["-m", "qlive._strategy_process"])
            // The order of a set of names would otherwise differ from one run to the next.
            .env("PYTHONHASHSEED", "0")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut process = Process(child.map_err(|error| failed(&error))?);
        let token = new_token().map_err(|error| failed(&error))?;
        let port = handshake(&mut process.0, &token).ok_or_else(|| failed(&"its error output says why"))?;

        let runtime = Builder::new_current_thread().enable_all().build().map_err(|error| failed(&error))?;
        let endpoint = Endpoint::from_shared(format!("http://127.0.0.1:{port}")).map_err(|error| failed(&error))?;
        let channel =
            runtime.block_on(endpoint.connect_timeout(START_LIMIT).connect()).map_err(|error| failed(&error))?;
        let authorization = format!("Bearer {token}").parse().map_err(|error| failed(&error))?;
        Ok(Self { client: StrategyClient::new(channel), authorization, runtime, process })
    }

    fn call<Q, A>(
        &mut self,
        message: Q,
        limit: Duration,
        method: impl AsyncFnOnce(&mut StrategyClient<Channel>, Request<Q>) -> Result<Response<A>, Status>,
    ) -> Result<A, String> {
        let mut request = Request::new(message);
        request.metadata_mut().insert("authorization", self.authorization.clone());
        let reply =
            self.runtime.block_on(async { tokio::time::timeout(limit, method(&mut self.client, request)).await });
        match reply {
            Ok(Ok(answer)) => Ok(answer.into_inner()),
            Ok(Err(status)) if status.code() == Code::Aborted => Err(shortened(status.message())),
            Ok(Err(status)) => Err(self.cause_of_death().unwrap_or_else(|| shortened(status.message()))),
            Err(_) => Err(format!("it did not answer within {} seconds", limit.as_secs())),
        }
    }

    fn cause_of_death(&mut self) -> Option<String> {
        // The connection breaks a moment before the process is gone.
        thread::sleep(Duration::from_millis(200));
        self.process.0.try_wait().ok()?.map(|status| format!("its process ended ({status})"))
    }
}

/// Gives the process its token, and returns the port that it serves on.
fn handshake(child: &mut Child, token: &str) -> Option<u16> {
    writeln!(child.stdin.as_mut()?, "{token}").ok()?;
    let mut output = BufReader::new(child.stdout.take()?.take(1 << 16));
    let (sender, receiver) = mpsc::channel();
    // A site's own start-up code may print first.
    thread::spawn(move || {
        let port =
            (&mut output).lines().map_while(Result::ok).find_map(|line| line.strip_prefix("port ")?.parse().ok());
        _ = sender.send(port);
    });
    receiver.recv_timeout(START_LIMIT).ok()?
}

fn shortened(text: &str) -> String {
    text.chars().take(MAX_TEXT_CHARS).collect()
}
