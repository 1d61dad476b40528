//! Takes feedback to a research tool, and keeps a record of having done so.

use std::{
    fs,
    path::{self, Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use clap::{Args, Subcommand};
use qlive_bridge::{
    Remote,
    delivery::{BasePrompts, Brief, Delivery},
    feedback::Feedback,
};
use qlive_config::HttpUrl;
use qlive_contracts::{BadInput, Day, Locate, Venue, files};
use qlive_gateway::Clock;
use qlive_gateway::http;
use qlive_reports::{
    AppContext,
    output::{list, printable, shell_word, warn},
    say,
};
use serde_json::{Value, json};

use super::options::{HomeOption, Listing};

pub(super) const RESULTS_API: &str = "http://127.0.0.1:9000";
/// The Results API can take two minutes over a task that it has not cached.
const TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Args)]
pub(super) struct DeliveryOptions {
    /// A file that `qlive feedback` wrote
    feedback: PathBuf,
    /// The folder for the files
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The most research loops that may be spent on it
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=100))]
    loops: u32,
    /// Your own words, added to the advice
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Print what would be written and sent, and do neither
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    home: HomeOption,
}

#[derive(Subcommand)]
pub(super) enum Deliver {
    /// The RD-Agent fork: a TaskConfig and an ExperimentRequest, and if asked a new version of its prompts
    RdAgent {
        #[command(flatten)]
        options: DeliveryOptions,
        /// Also publish the prompts, with the advice added, as a new template version
        #[arg(long, requires = "base")]
        publish: bool,
        /// The template version on the server whose prompts are added to, such as v4 or all/v4
        #[arg(long, value_name = "V", group = "base")]
        base_version: Option<String>,
        /// Or a prompts.yaml to add to
        #[arg(long, value_name = "FILE", group = "base")]
        prompts: Option<PathBuf>,
        /// The Results API
        #[arg(long, default_value = RESULTS_API)]
        url: HttpUrl,
    },
    /// Upstream RD-Agent: the factors that have not decayed, and prompts with the advice
    RdAgentUpstream(DeliveryOptions),
    /// Qlib: the run's workflow with the measured costs, and another with its dates rolled forward
    Qlib {
        #[command(flatten)]
        options: DeliveryOptions,
        /// The last day of the rolled test period [default: the feedback's last]
        #[arg(long, value_name = "D")]
        roll_to: Option<Day>,
    },
    /// Quant-EAM: an idea, which waits there for a person's approval
    QuantEam {
        #[command(flatten)]
        options: DeliveryOptions,
        /// The kernel's snapshot to research on
        #[arg(long, value_name = "ID")]
        snapshot: String,
        /// The kernel's strategy template: ma_crossover or rsi_mean_reversion [default: the bundle's own]
        #[arg(long, value_name = "NAME")]
        template: Option<String>,
        /// The kernel's API
        #[arg(long, default_value = "http://127.0.0.1:8002")]
        url: HttpUrl,
        /// A file with user:password, if the kernel asks for one
        #[arg(long, value_name = "FILE")]
        credentials_file: Option<PathBuf>,
    },
}

pub(super) fn remote(url: &HttpUrl, credentials: Option<&Path>) -> Result<Remote, BadInput> {
    if credentials.is_some() && !url.is_private() {
        return Err(BadInput::new("--url", "a password goes to another machine only over https://"));
    }
    let credentials = credentials.map(http::read_credentials).transpose()?;
    Ok(Remote { agent: http::agent(url, TIMEOUT), url: url.0.clone(), credentials })
}

impl Deliver {
    pub(super) fn run(self) -> Result<()> {
        let (Self::RdAgent { options, .. }
        | Self::RdAgentUpstream(options)
        | Self::Qlib { options, .. }
        | Self::QuantEam { options, .. }) = &self;
        let context = AppContext::load(&options.home.open()?)?;
        let feedback = Feedback::read(&options.feedback)?;
        if !context.home.bundle(feedback.evidence.bundle).exists() {
            return Err(BadInput::new(
                options.feedback.display(),
                "this home does not have its bundle; give the --home that it came from",
            )
            .into());
        }
        let bundle = context.bundle(feedback.evidence.bundle)?;
        let note = options.note.as_deref().unwrap_or_default();
        let out = path::absolute(&options.out).at(options.out.display())?;
        let shell_path = &|name: &str| shell_word(&if name.is_empty() { out.clone() } else { out.join(name) });
        let brief = Brief { feedback: &feedback, bundle: &bundle, loops: options.loops, note, shell_path };
        let (target, parcel, remote) = match &self {
            Self::RdAgent { publish, base_version, prompts, url, .. } => {
                let remote = remote(url, None)?;
                let base = match (base_version, prompts) {
                    (Some(version), _) => Some(BasePrompts::fetch(&remote, version)?),
                    (_, Some(path)) => Some(BasePrompts::of_file(files::read_text(path)?, path.display().to_string())),
                    _ => None,
                };
                ("rd-agent", brief.for_rd_agent(base.as_ref(), *publish)?, publish.then_some(remote))
            }
            Self::RdAgentUpstream(_) => ("rd-agent-upstream", brief.for_upstream_rd_agent()?, None),
            Self::Qlib { roll_to, .. } => {
                // Outside the calendar, the last day that is known to trade.
                let calendar = &context.rules.calendar;
                let day_before = |end: Day| {
                    calendar.between(end.plus(-3660), end).iter().rev().nth(1).copied().unwrap_or(end.plus(-1))
                };
                ("qlib", brief.for_qlib(*roll_to, day_before)?, None)
            }
            Self::QuantEam { snapshot, template, url, credentials_file, .. } => {
                let remote = remote(url, credentials_file.as_deref())?;
                ("quant-eam", brief.for_quant_eam(snapshot, template.as_deref())?, Some(remote))
            }
        };
        if feedback.venue == Venue::Paper {
            warn(["this is a paper record, so its fills and costs are simulated".to_owned()]);
        }
        warn(parcel.warnings.iter().cloned());
        if options.dry_run {
            show(&parcel, remote.as_ref());
            return Ok(());
        }
        options.deliver(target, &feedback, &parcel, remote.as_ref())
    }
}

fn show(parcel: &Delivery, remote: Option<&Remote>) {
    for (name, text) in &parcel.files {
        say!("--- {name}");
        for line in text.lines() {
            say!("{}", printable(line));
        }
    }
    if let Some(remote) = remote
        && let Some(route) = parcel.route()
    {
        say!("It would be posted to {}{route}.", remote.url);
    }
    say!("That was a dry run, so nothing was written or sent.");
}

impl DeliveryOptions {
    fn deliver(&self, target: &str, feedback: &Feedback, parcel: &Delivery, remote: Option<&Remote>) -> Result<()> {
        let paths = || parcel.files.iter().map(|(name, text)| (self.out.join(name), text));
        if let Some((path, _)) =
            paths().find(|(path, text)| path.exists() && files::read(path).ok().as_deref() != Some(text.as_bytes()))
        {
            return Err(BadInput::new(path.display(), "it exists, with other content; choose another --out").into());
        }
        for (path, text) in paths() {
            files::write_whole(&path, text)?;
        }
        say!("Wrote {} to {}.", parcel.files.keys().cloned().collect::<Vec<String>>().join(", "), self.out.display());

        let url = remote.map(|remote| remote.url.as_str());
        let folder = self.home.open()?.deliveries();
        let id = parcel.id(url);
        let path = folder.join(format!("{}.json", parcel.id(url)));
        if path.exists() {
            say!("It is delivery {id}, which was made before, so nothing is sent again.");
        } else {
            let answer = remote.map(|remote| parcel.send(remote)).transpose()?.flatten();
            if let Some(answer) = &answer {
                say!("The server answered: {}", printable(&answer.to_string()));
            }
            let record = json!({
                "delivery": id,
                "time": Clock::HOST.now().to_string(),
                "target": target,
                "instance": feedback.strategy_instance_id,
                "bundle": feedback.evidence.bundle,
                "loops": self.loops,
                "url": url,
                "answer": answer,
                "files": parcel.files,
            });
            files::write_whole(&path, format!("{record:#}\n"))?;
            say!("Recorded as delivery {id}. No research has been started.");
        }
        for line in &parcel.next {
            say!("{line}");
        }
        Ok(())
    }
}

pub(super) fn list_deliveries(listing: &Listing) -> Result<()> {
    let paths =
        fs::read_dir(listing.home.open()?.deliveries()).into_iter().flatten().flatten().map(|entry| entry.path());
    let records = paths
        .filter(|path| path.extension().is_some_and(|ending| ending == "json"))
        .map(|path| files::read_json(&path));
    let mut rows: Vec<Value> = records.collect::<Result<_, _>>()?;
    rows.sort_by_key(|row| row["time"].to_string());
    list("deliveries", &rows, "delivery time target instance loops url", listing.json);
    Ok(())
}
