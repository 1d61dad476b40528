//! A bundle's way to its targets, ready to run.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{
    BadInput, DatedTargets, Scores, Symbol, Targets,
    bundle::{Bundle, Schedule, TargetSettings, TargetSource},
    files,
};

use super::{
    day::{DecisionDay, DecisionError, UserClass},
    optimised, top,
};

#[derive(Debug, Clone)]
pub struct TargetRule {
    pub settings: TargetSettings,
    table: DatedTargets,
    industries: BTreeMap<Symbol, String>,
}

impl TargetRule {
    pub(crate) fn load(bundle: &Bundle) -> Result<Self, BadInput> {
        let table = bundle.file(TargetSettings::TABLE_FILE);
        let table = table.map(|json| files::parse_json(json, bundle.place(TargetSettings::TABLE_FILE)));
        let industries = bundle.file(TargetSettings::INDUSTRIES_FILE);
        let industries = industries.map(|json| files::parse_json(json, bundle.place(TargetSettings::INDUSTRIES_FILE)));
        Ok(Self {
            settings: files::parse_json(bundle.bytes(TargetSettings::FILE)?, bundle.place(TargetSettings::FILE))?,
            table: table.transpose()?.unwrap_or_default(),
            industries: industries.transpose()?.unwrap_or_default(),
        })
    }

    pub fn of_table(table: DatedTargets) -> Self {
        let settings = TargetSettings { schedule: Schedule::Daily, source: TargetSource::Table };
        Self { settings, table, industries: BTreeMap::new() }
    }

    /// `None` unless the targets come from a table of weights.
    pub fn table(&self) -> Option<&DatedTargets> {
        (self.settings.source == TargetSource::Table).then_some(&self.table)
    }

    /// Whether qlive's own code decides, so that anyone can decide a past day again.
    pub fn is_built_in(&self) -> bool {
        matches!(self.settings.source, TargetSource::Top(_) | TargetSource::Optimiser(_))
    }

    /// The largest weight that it is known to ask for. The optimiser keeps to whatever limit there is.
    pub fn largest_weight(&self) -> f64 {
        match &self.settings.source {
            TargetSource::Top(rule) => rule.invested / f64::from(rule.count),
            TargetSource::Table => self.table.largest_weight(),
            TargetSource::Optimiser(_) | TargetSource::Python(_) => 0.0,
        }
    }

    pub(crate) fn fields(&self) -> Vec<&str> {
        match &self.settings.source {
            TargetSource::Python(class) => class.fields.iter().map(String::as_str).collect(),
            TargetSource::Optimiser(rule) => rule.benchmark_weight.as_deref().into_iter().collect(),
            TargetSource::Top(_) | TargetSource::Table => Vec::new(),
        }
    }

    /// How many rows before the signal day it reads.
    pub(crate) fn lookback_rows(&self) -> usize {
        match &self.settings.source {
            TargetSource::Python(class) => class.lookback.saturating_sub(1) as usize,
            TargetSource::Optimiser(_) => optimised::LEAST_RISK_DAYS,
            TargetSource::Top(_) | TargetSource::Table => 0,
        }
    }

    /// Returns the day's scores with its targets. On a day that is off its schedule there are no targets.
    pub fn decide(
        &self,
        day: &DecisionDay<'_>,
        class: Option<&mut (dyn UserClass + '_)>,
    ) -> Result<Scores, DecisionError> {
        let targets = if self.is_due(day) { self.targets(day, class)? } else { None };
        for item in targets.iter().flat_map(|targets| &targets.items) {
            if item.weight > 0.0 && !day.instance.book.held(item.symbol).is_positive() {
                check_buyable(item.symbol, day)?;
            }
        }
        Ok(Scores { targets: targets.map(Box::new), ..day.scores.clone() })
    }

    /// It trades once in each week or month, on the first day that it can. A decision that was missed is thus made up for.
    fn is_due(&self, day: &DecisionDay<'_>) -> bool {
        let decided_on = day.instance.decided_on.filter(|_| day.bar.is_none());
        let Some(decided_on) = decided_on.filter(|&decided_on| decided_on < day.signal_day()) else {
            return true;
        };
        let schedule = self.settings.schedule;
        schedule.period_start(day.day_after(decided_on)) != schedule.period_start(day.trade_day())
    }

    fn targets(
        &self,
        day: &DecisionDay<'_>,
        class: Option<&mut (dyn UserClass + '_)>,
    ) -> Result<Option<Targets>, DecisionError> {
        let signal_day = day.signal_day();
        match &self.settings.source {
            TargetSource::Table => {
                let given = day.instance.given.trading_on(signal_day, day.trade_day());
                Ok(given.or(self.table.trading_on(signal_day, day.trade_day())).cloned())
            }
            // A day without scores says nothing against what is held.
            _ if day.scores.scores.is_empty() => Ok(None),
            TargetSource::Top(rule) => Ok(Some(top::targets(rule, day))),
            TargetSource::Optimiser(rule) => optimised::targets((rule, self.settings.schedule), &self.industries, day)
                .map(Some)
                .map_err(|cause| DecisionError::Optimiser(signal_day, cause.to_string())),
            TargetSource::Python(_) => {
                let class = class.ok_or(DecisionError::NoProcess)?;
                class.targets(day).map_err(|cause| DecisionError::UserClass(signal_day, cause))
            }
        }
    }
}

fn check_buyable(symbol: Symbol, day: &DecisionDay<'_>) -> Result<(), DecisionError> {
    let cause = if day.market.board(symbol).is_none() {
        "which is no A share or ETF"
    } else if day.index_of(symbol).is_none() {
        "which the data or the strategy's universe does not have"
    } else {
        return Ok(());
    };
    Err(DecisionError::Untradable(day.signal_day(), symbol, cause))
}

/// A strategy with no model has no scores of its own. It keeps those of the names that it holds or wants, since they
/// carry the prices, and each name's score is its target weight.
pub(crate) fn keep_prices_only(scores: &mut Scores, day: &DecisionDay<'_>) {
    let items = scores.targets.iter().flat_map(|targets| &targets.items);
    let weights: BTreeMap<Symbol, f64> = items.map(|item| (item.symbol, item.weight)).collect();
    let in_use: BTreeSet<Symbol> = weights.keys().chain(day.instance.book.positions.keys()).copied().collect();
    scores.scores.retain(|score| in_use.contains(&score.symbol));
    scores.profiles.retain(|symbol, _| in_use.contains(symbol));
    scores.missing.retain(|symbol| in_use.contains(symbol));
    for score in &mut scores.scores {
        score.value = weights.get(&score.symbol).copied().unwrap_or_default();
    }
}
