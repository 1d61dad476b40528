//! The top level of `qlive.yaml`, and the text that a new home starts with.

use std::path::{Path, PathBuf};

use qlive_contracts::bundle::Bundle;
use qlive_contracts::{BadInput, Calendar, Locate, VolumeUnit, files};
use qlive_policies::ids;
use serde::Deserialize;

use crate::{
    address::{GatewayUrl, LoopbackAddress},
    operation::{Disk, Monitoring, OnStop, Postgres},
    outward::{Console, QuestDb, Webhook},
    sources::{Feed, HistorySource, HistoryVendor, QuoteVendor, SourceUrl},
};

const FORMAT_VERSION: u32 = 1;
const EXAMPLE: &str = include_str!("../qlive.yaml");

/// `qlive.yaml`, whose example explains each setting. A misspelt setting is an error, never ignored.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    #[serde(rename = "format_version")]
    _format_version: u32,
    pub history: Option<PathBuf>,
    #[serde(default)]
    pub history_volume_unit: Option<VolumeUnit>,
    #[serde(default)]
    pub minute_folder: Option<PathBuf>,
    pub gateway: Gateway,
    pub control: Control,
    pub console: Console,
    pub alerts: Vec<Webhook>,
    pub questdb: Option<QuestDb>,
    pub postgres: Option<Postgres>,
    #[serde(default)]
    pub on_stop: OnStop,
    #[serde(default)]
    pub monitoring: Monitoring,
    #[serde(default)]
    pub disk: Disk,
    pub policies: PolicyIds,
    #[serde(default)]
    pub engine: EngineTuning,
    #[serde(default)]
    pub feed: Feed,
    #[serde(default)]
    pub history_source: HistorySource,
    /// A program and its arguments.
    #[serde(default)]
    pub nightly: Option<Vec<String>>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gateway {
    pub url: GatewayUrl,
    pub token_file: Option<PathBuf>,
    pub clock: ClockSource,
    pub account: Option<String>,
    pub ca_file: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClockSource {
    #[default]
    Host,
    Gateway,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Control {
    pub listen: LoopbackAddress,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EngineTuning {
    pub spin: bool,
    pub core: Option<usize>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PolicyIds {
    pub market: String,
    pub as_of: String,
    pub account: String,
    pub cost: String,
    pub risk: String,
    pub execution: String,
    pub gates: String,
    pub promotion: String,
}

impl PolicyIds {
    /// The policies that a new home starts with.
    pub fn built_in() -> Self {
        files::parse_yaml::<Config>(EXAMPLE, "the example").expect("the example is valid").policies
    }

    /// The risk policy of a strategy for which none is named. The standard one is sized for one plan a day.
    pub fn risk_for(&self, bundle: &Bundle) -> &str {
        let decides_at_each_bar = bundle.manifest().research.bar_length().is_some();
        if decides_at_each_bar && self.risk == ids::RISK { ids::INTRADAY_RISK } else { &self.risk }
    }
}

impl Config {
    pub(crate) fn read(path: &Path) -> Result<Self, BadInput> {
        #[derive(Deserialize)]
        struct Versioned {
            format_version: u32,
        }

        let text = files::read_text(path)?;
        let Versioned { format_version } = files::parse_yaml(&text, path.display())?;
        if format_version != FORMAT_VERSION {
            let cure = if format_version > FORMAT_VERSION { "; it was written for a newer qlive" } else { "" };
            let cause = format!("format_version is {format_version}, and this qlive reads {FORMAT_VERSION}{cure}");
            return Err(BadInput::new(path.display(), cause));
        }
        let mut config: Self = files::parse_yaml(&text, path.display())?;
        config.console.validate().at(format_args!("{}, at console", path.display()))?;
        config.validate_sources().at(path.display())?;
        let gateway = &mut config.gateway;
        let source_token = &mut config.history_source.token_file;
        let paths = [
            &mut config.history,
            &mut config.minute_folder,
            &mut gateway.token_file,
            &mut gateway.ca_file,
            source_token,
        ];
        let tls = config.console.tls.iter_mut().flat_map(|tls| [&mut tls.certificate_file, &mut tls.key_file]);
        config.questdb.iter().try_for_each(QuestDb::validate).at(format_args!("{}, at questdb", path.display()))?;
        let credentials = config.questdb.iter_mut().flat_map(|questdb| &mut questdb.credentials_file);
        config.postgres.iter().try_for_each(Postgres::validate).at(format_args!("{}, at postgres", path.display()))?;
        config.monitoring.validate().at(format_args!("{}, at monitoring", path.display()))?;
        let password = config.postgres.iter_mut().flat_map(|postgres| &mut postgres.password_file);
        for relative in paths.into_iter().flatten().chain(tls).chain(credentials).chain(password) {
            *relative = path.with_file_name("").join(&relative);
        }
        Ok(config)
    }

    fn validate_sources(&self) -> Result<(), &'static str> {
        let has_public_source = self.feed.vendor().is_some() || self.history_source.source.is_some();
        if self.feed.vendor().is_some() && self.gateway.account.is_some() {
            Err("a public source prices no live order; with `gateway.account`, set `feed.source` to gateway")
        } else if has_public_source && self.gateway.clock == ClockSource::Gateway {
            Err("a simulated clock cannot have a public `feed` or a `history_source`")
        } else if self.nightly.as_ref().is_some_and(Vec::is_empty) {
            Err("`nightly` names a program and its arguments, as in [qlive-nightly], or is null")
        } else {
            Ok(())
        }
    }
}

/// How a new home's configuration differs from the example.
#[derive(Debug, Clone, Default)]
pub struct Setup {
    pub history: Option<PathBuf>,
    pub history_volume_unit: Option<VolumeUnit>,
    pub minute_folder: Option<PathBuf>,
    pub clock: ClockSource,
    pub account: Option<String>,
    /// A calendar to use in place of the built-in one.
    pub calendar: Option<Calendar>,
    pub feed: Option<QuoteVendor>,
    pub feed_url: Option<SourceUrl>,
    pub history_source: Option<HistoryVendor>,
    pub history_url: Option<SourceUrl>,
    pub starts_nightly: bool,
}

impl Setup {
    pub(crate) fn text(&self) -> String {
        let mut text = EXAMPLE.to_owned();
        if self.clock == ClockSource::Gateway {
            // A simulation's tapes are small, and it is audited as a whole.
            text = text.replace("clock: host", "clock: gateway").replace("tape_days: 60", "tape_days: null");
        }
        if let Some(vendor) = self.feed {
            text = text.replace("source: gateway", &format!("source: {vendor}"));
        }
        if let Some(vendor) = self.history_source {
            text = text.replace("source: null", &format!("source: {vendor}"));
        }
        for (comment, url) in [("for a public source.", &self.feed_url), ("port for it.", &self.history_url)] {
            if let Some(url) = url {
                text = text.replace(&format!("{comment}\n  url: null"), &format!("{comment}\n  url: '{url}'"));
            }
        }
        if self.starts_nightly {
            text = text.replace("nightly: null", "nightly: [qlive-nightly]");
        }
        if let Some(account) = &self.account {
            text = text.replace("account: null", &format!("account: '{}'", account.replace('\'', "''")));
        }
        if let Some(unit) = self.history_volume_unit {
            text = text.replace("history_volume_unit: null", &format!("history_volume_unit: {unit}"));
        }
        for (setting, folder) in [("history", &self.history), ("minute_folder", &self.minute_folder)] {
            // Single quotes keep a Windows path's backslashes as they are.
            if let Some(path) = folder.as_ref().map(|folder| folder.display().to_string().replace('\'', "''")) {
                text = text.replacen(&format!("\n{setting}: null"), &format!("\n{setting}: '{path}'"), 1);
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Config, BadInput> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("qlive.yaml"), text).unwrap();
        Config::read(&folder.path().join("qlive.yaml"))
    }

    #[test]
    fn any_history_path_survives_the_example() {
        let history = r"Tom's 数据: #1\new";
        let config =
            read(&Setup { history: Some(history.into()), clock: ClockSource::Gateway, ..Setup::default() }.text())
                .unwrap();
        assert!(config.history.unwrap().ends_with(history));
        assert_eq!(config.gateway.clock, ClockSource::Gateway);
    }

    #[test]
    fn a_public_feed_never_shares_a_home_with_a_broker() {
        let setup = Setup { feed: Some(QuoteVendor::Sina), ..Setup::default() };
        assert_eq!(read(&setup.text()).unwrap().feed.vendor(), Some(QuoteVendor::Sina));
        let error = read(&Setup { account: Some("1".to_owned()), ..setup }.text()).unwrap_err();
        assert!(error.cause.contains("prices no live order"), "{error}");
    }

    #[test]
    fn a_bad_setting_names_its_line_and_cause() {
        for (from, to, cause, line) in [
            ("  clock: host", "  clok: host", "clok", "line 17"),
            ("clock: host", "clock: wall", "wall", "line 17"),
            ("listen: 127.0.0.1:0", "listen: 0.0.0.0:7802", "not a loopback address", "line 25"),
            ("ws://127.0.0.1:7801", "ws://127.0.0.1:1@example.invalid:2", "not a URL", "line 13"),
            ("ws://127.0.0.1:7801", "ws://192.0.2.1:7801", "use wss://", "line 13"),
            ("ws://127.0.0.1:7801", "http://127.0.0.1:7801", "not a URL", "line 13"),
            ("needs `tls`.\n  listen: 127.0.0.1:0", "\n  listen: 0.0.0.0:8443", "needs `tls`", "console"),
            ("hosts: []", "hosts: ['https://desk.example']", "no scheme", "console"),
            ("alerts: []", "alerts: [{format: slack, url: 'http://192.0.2.1/hook'}]", "https://", "line 37"),
            ("alerts: []", "alerts: [{format: mail, url: 'https://example.invalid'}]", "mail", "line 37"),
            ("questdb: null", "questdb: {url: 'localhost:9000'}", "not a URL", "line 41"),
            ("questdb: null", "questdb: {url: 'http://localhost', prefix: 'a;b'}", "prefix", "questdb"),
            ("questdb: null", "questdb: {url: 'http://192.0.2.1', credentials_file: f}", "https://", "questdb"),
            ("postgres: null", "postgres: {url: 'postgres://localhost/a', schema: 'a b'}", "schema", "postgres"),
            ("on_stop: cancel", "on_stop: sell", "sell", "line 48"),
            ("  listen: null", "  listen: 0.0.0.0:7803", "not a loopback address", "line 52"),
            ("heartbeat_url: null", "heartbeat_url: 'http://192.0.2.1/ping'", "https://", "line 54"),
            ("heartbeat_seconds: 60", "heartbeat_seconds: 0", "zero", "line 55"),
            ("'08:45:00'", "'20:45:00'", "before 09:15", "monitoring"),
            ("tape_days: 60", "tape_days: 0", "zero", "line 61"),
            ("source: gateway", "source: yahoo", "yahoo", "line 89"),
            ("source.\n  url: null", "source.\n  url: 'http://a/b'", "only a scheme", "line 91"),
            ("nightly: null", "nightly: []", "names a program", ""),
            ("format_version: 1", "format_version: 2\nnew: true", "format_version is 2", ""),
        ] {
            let message = read(&EXAMPLE.replace(from, to)).unwrap_err().to_string();
            assert!([cause, line, "qlive.yaml"].iter().all(|part| message.contains(part)), "{message}");
        }
    }
}
