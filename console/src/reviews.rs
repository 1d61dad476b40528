//! The slow parts of pages: gates, curves, health, the gap, and the past of one order or instrument.

use anyhow::Result;
use qlive_contracts::{Day, Hash, Instance, InstanceName, OrderId, Symbol};
use qlive_replay::{Health, Period, benchmark_returns};
use qlive_reports::{
    AppContext,
    assessment::{Assessor, steps_up},
    instrument_history::{self, Ranks},
    review::{Review, health},
    trade_effects::trade_effects,
    why::Why,
};

use crate::{
    background::{Background, Outcome},
    review_cache::{Curve, Curves, Explanation, Promotions},
    view::View,
};

impl View<'_> {
    /// A review holds until a day closes, the instance plans or changes, or there is a new breach or entered fill.
    fn basis(&self, instance: &Instance) -> Hash {
        let own = (instance.last_signal_day, instance.stage, instance.spec.bundle, instance.is_retired);
        let shared = (self.state.days_closed, self.ledger.breaches.len(), self.state.fill_entries);
        Hash::of(format!("{own:?} {shared:?}"))
    }

    fn review<T: Send + Sync + 'static>(
        &self,
        background: &Background<InstanceName, T>,
        instance: &Instance,
        work: fn(&AppContext, &Instance) -> Result<T>,
    ) -> Option<Outcome<T>> {
        let own = instance.clone();
        background.latest(self.service, &instance.spec.name, self.basis(instance), move |context| work(context, &own))
    }

    pub(crate) fn promotions(&self, instance: &Instance) -> Option<Outcome<Promotions>> {
        self.review(&self.reviews.promotions, instance, |context, instance| {
            let mut assessor = Assessor::of(context, instance)?;
            steps_up(instance).into_iter().map(|step| Ok((step, assessor.assess(step)?))).collect()
        })
    }

    pub(crate) fn curves(&self, instance: &Instance) -> Option<Outcome<Curves>> {
        self.review(&self.reviews.curves, instance, |context, instance| {
            let shadow = Review::of(context, &instance.spec.name)?.attribute(|attribution| attribution.shadow())?;
            let backtest: Curve = shadow.into_iter().collect();
            Ok(Curves { benchmark: benchmark(context, instance, &backtest).unwrap_or_default(), backtest })
        })
    }

    /// Returns the health of each bundle that the instance has run, with the present one last.
    pub(crate) fn health_of(&self, instance: &Instance) -> Option<Outcome<Vec<Health>>> {
        self.review(&self.reviews.health, instance, |context, instance| {
            Ok(Review::of(context, &instance.spec.name)?.attribute(|attribution| health(attribution, usize::MAX))?)
        })
    }

    pub(crate) fn explanation(&self, instance: &Instance) -> Option<Outcome<Explanation>> {
        self.review(&self.reviews.explanations, instance, |context, instance| {
            Ok(Review::of(context, &instance.spec.name)?.attribute(|attribution| {
                let costs = attribution.slippage()?.grouped(|_| ()).into_values().next().unwrap_or_default();
                let ladder = attribution.ladder()?;
                Ok(Explanation { effects: trade_effects(attribution, &ladder)?, ladder, costs })
            })?)
        })
    }

    /// What led to an order never changes. Its state does, so a page takes that from the ledger.
    pub(crate) fn why(&self, id: OrderId) -> Option<Outcome<Why>> {
        self.reviews.orders.latest(self.service, &id, Hash::of(""), move |context| Ok(Why::of(context, id)?))
    }

    fn basis_of_market(&self) -> Hash {
        let signal_days: Vec<_> = self.state.instances.values().map(|instance| instance.last_signal_day).collect();
        Hash::of(format!("{signal_days:?} {}", self.state.days_closed))
    }

    pub(crate) fn closes(&self, symbol: Symbol) -> Option<Outcome<Curve>> {
        let work = move |context: &AppContext| Ok(instrument_history::closes(context, symbol)?);
        self.reviews.closes.latest(self.service, &symbol, self.basis_of_market(), work)
    }

    pub(crate) fn ranks(&self, symbol: Symbol) -> Option<Outcome<Ranks>> {
        let work = move |context: &AppContext| Ok(instrument_history::ranks(context, symbol)?);
        self.reviews.ranks.latest(self.service, &symbol, self.basis_of_market(), work)
    }
}

/// Returns the benchmark on the days of another curve.
fn benchmark(context: &AppContext, instance: &Instance, other: &Curve) -> Result<Curve> {
    let (Some(&(first, _)), Some(&(last, _))) = (other.first(), other.last()) else { return Ok(Vec::new()) };
    let history = context.history()?;
    let bundle = context.bundle(instance.spec.bundle)?;
    let period = Period {
        days: history.days_between(first, last)?.to_vec(),
        first_signal_day: first,
        last_signal_day: last,
        cut_from: None,
    };
    let returns = benchmark_returns(&bundle.manifest().research.benchmark, &history, &period, &context.rules.as_of)?;
    let compound = |value: &mut f64, (day, change): (Day, f64)| {
        *value *= 1.0 + change;
        value.is_finite().then_some((day, *value))
    };
    Ok(period.days.into_iter().zip(returns).scan(1.0, compound).collect())
}
