//! Loads what explains an instance: its record, its bundles and the history.

use std::collections::BTreeMap;

use qlive_contracts::{BadInput, InstanceName, Locate};
use qlive_engine::{CommandError, Rules};
use qlive_market::Provider;
use qlive_replay::{AttributionContext, Health, InstanceHistory, Ledger};
use qlive_strategies::Strategy;

use crate::{context::AppContext, error::ReadError, journal::LedgerReader};

pub struct Review<'a> {
    context: &'a AppContext,
    rules: Rules,
    pub reader: LedgerReader,
    pub instance_histories: Vec<InstanceHistory>,
}

impl<'a> Review<'a> {
    pub fn of(context: &'a AppContext, name: &InstanceName) -> Result<Self, ReadError> {
        let review = Self::of_all(context, vec![InstanceHistory::new(name.clone())])?;
        if !review.ledger().state.instances.contains_key(name) {
            return Err(CommandError::UnknownInstance(name.clone())).at("instance").map_err(Into::into);
        }
        Ok(review)
    }

    pub fn of_all(context: &'a AppContext, mut instance_histories: Vec<InstanceHistory>) -> Result<Self, ReadError> {
        let needs_scores = |history: &&InstanceHistory| history.keeps_scores();
        let scored: Vec<InstanceName> =
            instance_histories.iter().filter(needs_scores).map(|it| it.name.clone()).collect();
        let reader = LedgerReader::open_with_scores(
            &context.home,
            |name| scored.contains(name),
            |record, ledger| {
                for instance_history in &mut instance_histories {
                    instance_history.add(record, &ledger.state);
                }
            },
        )?;
        Ok(Self { context, rules: context.current_rules(), reader, instance_histories })
    }

    pub fn ledger(&self) -> &Ledger {
        &self.reader.ledger
    }

    /// Asks about the first instance of the review.
    pub fn attribute<T>(
        &self,
        ask: impl FnOnce(&AttributionContext<'_>) -> Result<T, BadInput>,
    ) -> Result<T, BadInput> {
        self.attribute_to(&self.instance_histories[0], ask)
    }

    pub fn attribute_to<T>(
        &self,
        instance_history: &InstanceHistory,
        ask: impl FnOnce(&AttributionContext<'_>) -> Result<T, BadInput>,
    ) -> Result<T, BadInput> {
        ask(&self.attribution(instance_history, &self.context.history()?)?)
    }

    pub fn attribution<'b>(
        &'b self,
        instance_history: &'b InstanceHistory,
        provider: &'b Provider,
    ) -> Result<AttributionContext<'b>, BadInput> {
        let home = &self.context.home;
        let rules = &self.rules;
        let mut strategies = BTreeMap::new();
        for version_period in instance_history.version_periods() {
            strategies.insert(
                version_period.bundle,
                Strategy::load(&self.context.bundle(version_period.bundle)?, Some(&home.tables()))?,
            );
        }
        Ok(AttributionContext { ledger: self.ledger(), instance_history, strategies, provider, rules })
    }
}

/// Measures the latest `most` bundles that the instance has run, with the present one last.
pub fn health(attribution: &AttributionContext<'_>, most: usize) -> Result<Vec<Health>, BadInput> {
    let id = &attribution.ledger.state.instances[&attribution.instance_history.name].spec.policies.risk.id;
    let policy = attribution.rules.library.risk(id).at("the policies")?;
    let shadow = attribution.shadow()?;
    let bundles = attribution.bundles();
    bundles[bundles.len().saturating_sub(most)..]
        .iter()
        .map(|&bundle| attribution.health(bundle, &policy.monitors, &shadow))
        .collect()
}
