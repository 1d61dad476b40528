//! What a home's bundles need from a feed or a history source.

use std::collections::BTreeSet;

use qlive_contracts::{
    BadInput, Hash, Intraday, State, Symbol,
    bundle::{Bundle, Universe},
};
use qlive_market::Provider;
use qlive_reports::AppContext;
use qlive_strategies::Strategy;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Needs {
    pub(crate) bundles: BTreeSet<Hash>,
    universes: Vec<Universe>,
    /// The bundles that decide during the day, each with its universe and the instruments that its expressions name.
    intraday: Vec<(Intraday, Universe, Vec<Symbol>)>,
    /// The benchmarks, and the instruments that expressions name.
    pub(crate) references: BTreeSet<Symbol>,
    /// Whether an expression reads a field that no bar has, such as `turnover_rate`.
    pub(crate) has_other_fields: bool,
    pub(crate) has_tables: bool,
}

impl Needs {
    pub fn add(&mut self, bundle: &Bundle) -> Result<(), BadInput> {
        const BAR_FIELDS: [&str; 9] = ["open", "high", "low", "close", "volume", "amount", "vwap", "factor", "change"];
        let strategy = Strategy::load(bundle, None)?;
        let manifest = bundle.manifest();
        self.bundles.insert(bundle.hash());
        self.universes.push(manifest.universe.clone());
        let intraday = manifest.research.deal_terms().intraday;
        self.intraday.extend(intraday.map(|it| (it, manifest.universe.clone(), strategy.references().to_vec())));
        self.references.extend(strategy.references().iter().chain(&manifest.research.benchmark));
        self.has_tables |= !manifest.tables.is_empty();
        // A factor's code may read any field.
        self.has_other_fields |= self.has_tables || strategy.fields().iter().any(|field| !BAR_FIELDS.contains(field));
        Ok(())
    }

    /// Reads the bundles again if the active instances now run others. Returns whether they do.
    pub fn follow(&mut self, context: &AppContext, bundles: BTreeSet<Hash>) -> Result<bool, BadInput> {
        if bundles == self.bundles {
            return Ok(false);
        }
        let mut needs = Self::default();
        for hash in bundles {
            needs.add(&context.bundle(hash)?)?;
        }
        *self = needs;
        Ok(true)
    }

    /// The markets whose members are needed, by the names of their lists.
    pub(crate) fn markets(&self) -> BTreeSet<String> {
        let name =
            |universe: &Universe| if let Universe::Market(name) = universe { Some(name.to_lowercase()) } else { None };
        self.universes.iter().filter_map(name).collect()
    }

    /// The instruments that each intraday bundle needs quoted.
    pub(crate) fn intraday_instruments(
        &self,
        history: &Provider,
    ) -> Result<Vec<(Intraday, BTreeSet<Symbol>)>, BadInput> {
        let instruments = |(schedule, universe, references): &(Intraday, Universe, Vec<Symbol>)| {
            Ok((*schedule, history.recent_members(universe)?.into_iter().chain(references.iter().copied()).collect()))
        };
        self.intraday.iter().map(instruments).collect()
    }

    /// Every instrument whose daily bar is needed.
    pub(crate) fn instruments(&self, history: &Provider) -> Result<BTreeSet<Symbol>, BadInput> {
        let mut instruments = self.references.clone();
        for universe in &self.universes {
            instruments.extend(history.recent_members(universe)?);
        }
        Ok(instruments)
    }

    /// Every instrument that scoring loads. The feed's bars stand in for a late history only if they have them all.
    pub(crate) fn past_and_present_members(&self, history: &Provider) -> Result<BTreeSet<Symbol>, BadInput> {
        let mut instruments = self.references.clone();
        for universe in &self.universes {
            instruments.extend(history.last_days(universe)?.into_keys());
        }
        Ok(instruments)
    }
}

pub fn active_bundles(state: &State) -> BTreeSet<Hash> {
    state.active_instances().map(|instance| instance.spec.bundle).collect()
}

/// The instruments that are held, that an open plan may trade, or that an instance has been given targets for.
pub fn instruments_in_use(state: &State) -> BTreeSet<Symbol> {
    let held = state.books().flat_map(|(.., book)| book.positions.keys().copied());
    let given = state.active_instances().flat_map(|instance| instance.given_targets.symbols());
    held.chain(given).chain(state.plans.values().flat_map(|open| &open.plan.lines).map(|line| line.symbol)).collect()
}
