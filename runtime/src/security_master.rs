//! Instruments' reference data: what a feed or a source has said, failing that the home's own list, and then what is built in.

use std::{collections::BTreeMap, path::PathBuf, sync::Mutex};

use qlive_config::Home;
use qlive_contracts::{BadInput, Day, InstrumentDay, Locate, PriceLimits, Profile, Scores, Symbol, files};
use qlive_market::{user_files::read_profile_file, usual_terms};
use qlive_policies::RiskPolicy;

use crate::sync::locked;

pub struct SecurityMaster {
    from_file: BTreeMap<Symbol, Profile>,
    from_gateway: Mutex<BTreeMap<Symbol, Profile>>,
    /// Each instrument's price limits on the latest day for which a gateway gave them.
    limits: Mutex<BTreeMap<Symbol, (Day, PriceLimits)>>,
    /// Locked while it is written, so that an older copy never replaces a newer.
    path: Mutex<PathBuf>,
}

impl SecurityMaster {
    pub fn open(home: &Home) -> Result<Self, BadInput> {
        let from_file =
            if home.instruments().exists() { read_profile_file(&home.instruments())? } else { BTreeMap::new() };
        // The gateway tells it all again each day.
        let from_gateway = files::read_json(&home.profiles()).unwrap_or_default();
        Ok(Self {
            from_file,
            from_gateway: Mutex::new(from_gateway),
            limits: Mutex::default(),
            path: Mutex::new(home.profiles()),
        })
    }

    pub fn profile(&self, symbol: Symbol) -> Profile {
        let from_gateway = locked(&self.from_gateway).get(&symbol).cloned().unwrap_or_default();
        from_gateway.or(self.from_file.get(&symbol).unwrap_or(&Profile::default())).or(&usual_terms(symbol))
    }

    pub(crate) fn limits(&self, symbol: Symbol, day: Day) -> Option<PriceLimits> {
        let (told_for, limits) = *locked(&self.limits).get(&symbol)?;
        (told_for == day).then_some(limits)
    }

    /// Learns what the details say, and adds what they lack. Returns whether there is anything new to save.
    pub(crate) fn enrich(&self, all: &mut [InstrumentDay]) -> bool {
        let mut is_changed = false;
        for details in all {
            if let Some(limits) = details.limits {
                locked(&self.limits).insert(details.symbol, (details.day, limits));
            }
            is_changed |= self.learn(details.symbol, &details.profile);
            details.profile = self.profile(details.symbol);
        }
        is_changed
    }

    /// Returns whether there is anything new to save. A feed does not know an instrument's terms, so they are not kept.
    pub(crate) fn learn(&self, symbol: Symbol, profile: &Profile) -> bool {
        let told = Profile { same_day_resale: None, limit_rate: None, ..profile.clone() };
        if told == Profile::default() {
            return false;
        }
        let mut from_gateway = locked(&self.from_gateway);
        let known = from_gateway.entry(symbol).or_default();
        let latest = told.or(known);
        std::mem::replace(known, latest.clone()) != latest
    }

    pub(crate) fn save(&self) -> Result<(), BadInput> {
        let path = locked(&self.path);
        let from_gateway = locked(&self.from_gateway).clone();
        files::write_whole(&path, serde_json::to_vec(&from_gateway).at(path.display())?)
    }

    /// A plan may be made on a day when the gateway sends no details, so scores carry what it needs.
    pub(crate) fn annotate(&self, scores: Scores, day: Day) -> Scores {
        let is_new = |listed: Day| listed.plus(RiskPolicy::LONGEST_NEW_LISTING.into()) > day;
        let profiles = scores
            .scores
            .iter()
            .chain(scores.step.iter().flat_map(|step| &step.scores))
            .map(|score| (score.symbol, self.profile(score.symbol)));
        let profiles = profiles
            .filter(|(_, profile)| profile.has_risk_warning() || profile.listed_on.is_some_and(is_new))
            .collect();
        Scores { profiles, ..scores }
    }
}
