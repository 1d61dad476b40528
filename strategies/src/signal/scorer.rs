//! The one scorer of daemon and replay.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use qlive_contracts::{
    BadInput, Bar, DayBars, Locate, Price, Score, ScoreSource, Scores, Symbol, Timestamp,
    bundle::{Backtest, Bundle, Filter, FilterTest, MANIFEST_FILE, Manifest, Model, Rule, Universe},
};
use qlive_market::{Coverage, DaySoFar, FeedBars, History, NotAvailable, Provider, Row};

use super::{
    dsl::Dsl,
    expression::Factors,
    pipeline::{Pipeline, PipelineStream},
};
use crate::targets::{DecisionDay, DecisionError, TargetRule, UserClass, keep_prices_only};

/// A stock that trades again continues from its last close, which is looked for this many days back.
const SUSPENSION_ROWS: usize = 250;

/// A bundle that has been compiled and checked.
#[derive(Debug, Clone)]
pub struct Strategy {
    manifest: Manifest,
    source: Source<Arc<Pipeline>>,
    target_rule: Option<Arc<TargetRule>>,
}

#[derive(Debug, Clone)]
enum Source<P> {
    Pipeline(P),
    Dsl(Arc<Dsl>),
    /// There is no model, so every member scores zero.
    Prices,
}

impl Strategy {
    /// `tables` is a folder of dated tables. Without it there are only the bundle's own, for the research period.
    pub fn load(bundle: &Bundle, tables: Option<&Path>) -> Result<Arc<Self>, BadInput> {
        let manifest = bundle.manifest().clone();
        let source = match (&manifest.model, manifest.rule, &manifest.research.backtest) {
            (Model::SignalDsl { file, lag }, Rule::Signals, Backtest::QuantEam(_)) => {
                Source::Dsl(Arc::new(Dsl::parse(&bundle.text(file)?, *lag, &bundle.place(file))?))
            }
            (Model::Given, Rule::Targets(_), _) if manifest.features.is_empty() => Source::Prices,
            (_, rule, Backtest::Qlib(_)) if rule != Rule::Signals => {
                Source::Pipeline(Arc::new(Pipeline::load(bundle, tables)?))
            }
            _ => return Err(BadInput::new(bundle.place(MANIFEST_FILE), "its model, rule and backtest do not match")),
        };
        check_intraday(&manifest).at(bundle.place(MANIFEST_FILE))?;
        let target_rule =
            manifest.rule.follows_targets().then(|| TargetRule::load(bundle).map(Arc::new)).transpose()?;
        Ok(Arc::new(Self { manifest, source, target_rule }))
    }

    /// `None` for a research run's rule, which needs only scores.
    pub fn target_rule(&self) -> Option<&TargetRule> {
        self.target_rule.as_deref()
    }

    /// The same scores, with another way to targets.
    pub fn with_target_rule(&self, rule: TargetRule) -> Self {
        Self { target_rule: Some(Arc::new(rule)), ..self.clone() }
    }

    /// A table's universe is whatever it is told to hold. Returns `None` if the universe has all of `symbols`, or is fixed.
    pub fn widened_to(&self, symbols: impl IntoIterator<Item = Symbol>) -> Option<Self> {
        self.target_rule()?.table()?;
        let Universe::Instruments(known) = &self.manifest.universe else { return None };
        let all: BTreeSet<Symbol> = known.iter().copied().chain(symbols).collect();
        let mut widened = (all.len() > known.len()).then(|| self.clone())?;
        widened.manifest.universe = Universe::Instruments(all.into_iter().collect());
        Some(widened)
    }

    /// Adds the targets to the day's scores, if the strategy follows targets.
    pub fn decide(
        &self,
        day: &DecisionDay<'_>,
        class: Option<&mut (dyn UserClass + '_)>,
    ) -> Result<Scores, DecisionError> {
        let Some(rule) = self.target_rule() else { return Ok(day.scores.clone()) };
        let mut scores = rule.decide(day, class)?;
        if !self.has_model() {
            keep_prices_only(&mut scores, day);
        }
        Ok(scores)
    }

    pub fn has_model(&self) -> bool {
        !matches!(self.source, Source::Prices)
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    pub fn pipeline(&self) -> Option<&Pipeline> {
        if let Source::Pipeline(pipeline) = &self.source { Some(pipeline) } else { None }
    }

    pub fn dsl(&self) -> Option<&Dsl> {
        if let Source::Dsl(dsl) = &self.source { Some(dsl) } else { None }
    }

    fn factors(&self) -> Option<&Factors> {
        self.pipeline()?.factors()
    }

    /// The fork's enhanced rule does so whenever Qlib trades in lots.
    fn divides_buys_by_factor(&self) -> bool {
        let trades_in_lots =
            matches!(&self.manifest.research.backtest, Backtest::Qlib(run) if run.trade_unit.is_some());
        trades_in_lots && matches!(self.manifest.rule, Rule::EnhancedTopk(_))
    }

    /// How many earlier rows a day's score may depend on, apart from averages that never forget.
    pub fn lookback_rows(&self) -> usize {
        let of_scores = self.lead_rows() + self.pipeline().map_or(0, Pipeline::steps);
        of_scores.max(self.target_rule().map_or(0, TargetRule::lookback_rows))
    }

    /// How many rows before the stream's start warm the features up.
    pub(super) fn lead_rows(&self) -> usize {
        self.factors().map_or(0, Factors::lead)
    }

    /// How many earlier rows a decision reads from the history itself. The features keep what they need.
    pub(super) fn rows_read_back(&self) -> usize {
        self.pipeline().map_or(1, Pipeline::steps).max(self.target_rule().map_or(0, TargetRule::lookback_rows))
    }

    /// What the features read, and what prices and feed bars need.
    pub fn fields(&self) -> Vec<&str> {
        let computed = self.factors().into_iter().flat_map(Factors::fields);
        let bars = self.dsl().into_iter().flat_map(|_| ["open", "high", "low"]);
        let of_targets = self.target_rule().into_iter().flat_map(TargetRule::fields);
        computed
            .chain(bars)
            .chain(of_targets)
            .chain(["close", "factor", "volume"])
            .collect::<BTreeSet<&str>>()
            .into_iter()
            .collect()
    }

    pub fn references(&self) -> &[Symbol] {
        self.factors().map_or(&[], Factors::references)
    }

    /// Reads the history that the strategy needs, and starts a scorer for it.
    pub fn start(&self, provider: &Provider) -> Result<(History, Scorer), BadInput> {
        let Manifest { research, universe, .. } = &self.manifest;
        let from = (self.manifest.first_stamp(), self.lead_rows());
        let (history, start_row) = provider.load_for(research, (universe, self.references()), &self.fields(), from)?;
        Ok((history, self.scorer(start_row)))
    }

    pub(super) fn scorer(&self, start_row: usize) -> Scorer {
        let source = match &self.source {
            Source::Pipeline(pipeline) => {
                Source::Pipeline(Box::new(PipelineStream::new(Arc::clone(pipeline), start_row)))
            }
            Source::Dsl(dsl) => Source::Dsl(Arc::clone(dsl)),
            Source::Prices => Source::Prices,
        };
        Scorer { source, divides_buys_by_factor: self.divides_buys_by_factor() }
    }
}

/// Refuses what is made for whole days.
fn check_intraday(manifest: &Manifest) -> Result<(), &'static str> {
    let is_expression = |filter: &Filter| matches!(filter.test, FilterTest::Expression { .. });
    if manifest.research.intraday.is_none() {
        Ok(())
    } else if !manifest.tables.is_empty() {
        Err("an intraday strategy cannot read a dated table, since a day's values are known only after its close")
    } else if manifest.research.bar_length().is_some() && manifest.filters().any(is_expression) {
        Err("ExpressionDFilter is not supported with minute bars")
    } else {
        Ok(())
    }
}

/// A strategy's running state, which scores one day after another.
#[derive(Debug, Clone)]
pub struct Scorer {
    source: Source<Box<PipelineStream>>,
    divides_buys_by_factor: bool,
}

impl Scorer {
    pub fn stream(&mut self) -> Option<&mut PipelineStream> {
        if let Source::Pipeline(stream) = &mut self.source { Some(stream) } else { None }
    }

    pub fn into_stream(self) -> Option<PipelineStream> {
        if let Source::Pipeline(stream) = self.source { Some(*stream) } else { None }
    }

    /// Says which rows will be scored next, as [`PipelineStream::expect`] does.
    pub fn expect(&mut self, rows: &[Row<'_>]) {
        if let Some(stream) = self.stream() {
            stream.expect(rows);
        }
    }

    pub(super) fn take_in(&mut self, row: Row<'_>) {
        if let Some(stream) = self.stream() {
            stream.take_in(row);
        }
    }

    /// Scores the day after `yesterday` as if it closed with the feed's bars so far. The scorer itself stays at `yesterday`.
    pub fn score_day_so_far(
        &mut self,
        strategy: &Strategy,
        (yesterday, feed): (Row<'_>, &FeedBars),
        membership_carry_days: u32,
        at: Timestamp,
    ) -> Result<(DaySoFar, Scores), BadInput> {
        if feed.coverage == Coverage::EndUnseen {
            return Err(BadInput::new("the feed", "it did not show the market up to the time of the decision"));
        }
        self.score(yesterday, membership_carry_days, at).at("the history")?;
        let (bars, untraded): (Vec<Bar>, Vec<Bar>) = feed.bars.iter().partition(|bar| bar.volume.is_positive());
        let suspended = untraded.iter().map(|bar| bar.symbol).chain(feed.suspended.iter().copied()).collect();
        let bars = DayBars { day: feed.end.day, bars, unfinished: Vec::new(), suspended };
        let today = yesterday.with_day_so_far(strategy.rows_read_back().max(SUSPENSION_ROWS), &bars)?;
        let scores = self.clone().score(today.row(), membership_carry_days.saturating_add(1), at).at("the history")?;
        Ok((today, Scores { source: ScoreSource::Feed, ..scores }))
    }

    /// Scores the members of a day of the history that the scorer was started with, from what had arrived `at`.
    pub fn score(&mut self, row: Row<'_>, membership_carry_days: u32, at: Timestamp) -> Result<Scores, NotAvailable> {
        let members = row.members(membership_carry_days)?;
        let (arrived, late): (Vec<usize>, Vec<usize>) =
            members.indices.iter().partition(|&&index| row.had_arrived(index, at));
        let mut missing: BTreeSet<Symbol> = row.missing_rows().iter().map(|missing| missing.symbol).collect();
        let values = match &mut self.source {
            Source::Pipeline(stream) if late.is_empty() => {
                missing.extend(stream.missing_table_rows(row, &arrived, at)?);
                stream.score(row, arrived, at)?
            }
            // Each instrument stands alone, so one that is late is left out, as the kernel does.
            Source::Dsl(dsl) if late.is_empty() || arrived.iter().any(|&index| row.bar(index).is_some()) => {
                dsl.scores(row, at)?
            }
            Source::Prices if late.is_empty() => arrived.into_iter().map(|index| (index, 0.0)).collect(),
            _ => return Err(NotAvailable::NotYet(row.day())),
        };
        let score = |(index, value): (usize, f64)| {
            let known = row.last_traded(index).filter(|traded| traded.had_arrived(index, at));
            let factor = known.map(|row| row.value("factor", index));
            Score {
                symbol: row.symbols()[index],
                value,
                close: known.and_then(|row| row.raw_price("close", index, Price(1))).unwrap_or_default(),
                suspended: row.value("close", index).is_nan(),
                factor: factor.filter(|factor| self.divides_buys_by_factor && factor.is_normal()),
            }
        };
        let scores = values.into_iter().filter(|(_, value)| value.is_finite()).map(score).collect();
        Ok(Scores { members_as_of: members.carried_from, missing, ..Scores::from_history(scores) })
    }
}
