//! A home with its configuration and its rules, loaded and checked once.

use std::sync::Arc;

use qlive_config::{ClockSource, Config, Home};
use qlive_contracts::{BadInput, Calendar, Day, DayBars, FeedKind, Hash, Locate, bundle::Bundle, files};
use qlive_engine::Rules;
use qlive_market::Provider;
use qlive_policies::Library;

/// A home with its configuration and its rules.
#[derive(Clone)]
pub struct AppContext {
    pub home: Home,
    pub config: Config,
    pub rules: Rules,
}

impl AppContext {
    pub fn load(home: &Home) -> Result<Self, BadInput> {
        let config = home.config()?;
        let library = Arc::new(Library::open(&home.policies())?);
        let ids = &config.policies;
        let place = format!("{}, at policies", home.config_path().display());
        let account = library.account(&ids.account).at(&place)?;
        let feed = match (config.gateway.clock, config.feed.vendor()) {
            (ClockSource::Gateway, _) => FeedKind::Simulated,
            (ClockSource::Host, None) => FeedKind::Gateway,
            (ClockSource::Host, Some(_)) => FeedKind::Public,
        };
        let rules =
            Rules { account, feed, ..Rules::new(library, &ids.market, &ids.as_of, home.calendar()?).at(&place)? };
        if let Some(board) = rules.market.unknown_board(rules.account.boards.iter()) {
            return Err(BadInput::new(
                place,
                format!("{} names the board {board:?}, which {} does not have", ids.account, ids.market),
            ));
        }
        rules.pin(&ids.cost, &ids.risk, &ids.execution).at(&place)?;
        rules.library.gates(&ids.gates).at(&place)?;
        rules.library.promotion(&ids.promotion).at(&place)?;
        Ok(Self { home: home.clone(), config, rules })
    }

    /// Returns whether the home follows a simulated gateway's clock.
    pub fn is_simulated(&self) -> bool {
        self.config.gateway.clock == ClockSource::Gateway
    }

    /// Reads the calendar again, because it is extended while a daemon runs.
    pub fn current_calendar(&self) -> Calendar {
        self.home.calendar().unwrap_or_else(|_| self.rules.calendar.clone())
    }

    pub fn current_rules(&self) -> Rules {
        Rules { calendar: self.current_calendar(), ..self.rules.clone() }
    }

    /// The data folder, with the days that a history source has added since its end.
    pub fn history(&self) -> Result<Provider, BadInput> {
        self.data_folder()?.continued(&self.home.continuation())
    }

    /// The data folder as the user keeps it.
    pub fn data_folder(&self) -> Result<Provider, BadInput> {
        let cause = "no history source is set; set `history` in qlive.yaml and restart the daemon";
        let folder = self.config.history.as_ref().ok_or(cause).at(self.home.config_path().display())?;
        let provider = Provider::open(folder)?.with_volume_unit(self.config.history_volume_unit)?;
        Ok(provider.with_minute_folder(self.config.minute_folder.as_ref().unwrap_or(folder)))
    }

    /// The bars that the feed gave for a day, if the daemon ran at its close.
    pub fn feed_bars(&self, day: Day) -> Result<Option<DayBars>, BadInput> {
        let path = self.home.feed_bars(day);
        path.exists().then(|| files::read_json(&path)).transpose()
    }

    /// Opens a bundle that has been deployed.
    pub fn bundle(&self, hash: Hash) -> Result<Bundle, BadInput> {
        let folder = self.home.bundle(hash);
        let bundle = Bundle::open(&folder)?;
        if bundle.hash() != hash {
            return Err(BadInput::new(folder.display(), "it holds another bundle than the one deployed"));
        }
        Ok(bundle)
    }
}
