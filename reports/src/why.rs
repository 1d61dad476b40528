//! Everything that led to one order, and what came of it.

use qlive_contracts::{
    BadInput, BarDecision, Day, Fact, Hash, Line, Order, OrderId, Passed, Plan, Rank, Reason, Record, Score, Scores,
    Stage, Symbol, Targets, Timestamp, bundle::Rule,
};
use qlive_replay::Ledger;
use qlive_strategies::{Explanation, Method, Strategy, portfolio::Ranking};

use crate::{
    context::AppContext,
    error::ReadError,
    journal::LedgerReader,
    scoring::{BundleScorer, ScoringError},
};

/// Allows for models that sum in float32, in an order that depends on the batch.
const SAME_SCORE: f64 = 1e-5;

pub struct Why {
    pub order: Order,
    pub plan: Plan,
    pub line: Line,
    /// The stage, the rule, the bundle and the policy are those of the time when the order left.
    pub stage: Stage,
    pub rule: Rule,
    pub bundle: Hash,
    pub risk_policy: String,
    pub standing: Option<Rank>,
    /// What the strategy said of the name's target, and of the whole portfolio.
    pub notes: Vec<String>,
    /// The factors behind the score, or why there are none.
    pub factors: Result<Factors, String>,
    pub checks: Vec<Passed>,
    /// What people said to the order's line before the order left.
    pub decisions: Vec<Record>,
    /// The order's events, fills included.
    pub events: Vec<Record>,
}

pub struct Factors {
    /// The day of the score, which is in the step before if the run has weekly or monthly steps.
    pub day: Day,
    pub method: Method,
    pub base: f64,
    /// The score that today's history gives, if that is not the one that traded.
    pub revised_score: Option<f64>,
    /// The factors, with the largest contribution first.
    pub all: Vec<Factor>,
}

pub struct Factor {
    pub name: String,
    pub expression: String,
    /// The factor's value after the processors.
    pub input: f64,
    pub contribution: f64,
}

/// The scores that a plan was made of, and when.
#[derive(Clone)]
struct Scored {
    bundle: Hash,
    day: Day,
    at: Timestamp,
    scores: Scores,
}

impl Why {
    pub fn of(context: &AppContext, id: OrderId) -> Result<Self, ReadError> {
        let mut latest = std::collections::BTreeMap::new();
        let mut latest_bars = std::collections::BTreeMap::new();
        let mut decisions = Vec::new();
        let mut found = None;
        let reader = LedgerReader::open_with_scores(
            &context.home,
            |_| true,
            |record, ledger| match (&record.fact, &mut found) {
                (Fact::ScoresUsed { instance, day, bundle, scores }, None) => {
                    latest.insert(
                        instance.clone(),
                        Scored { bundle: *bundle, day: *day, at: record.at, scores: scores.clone() },
                    );
                }
                (Fact::BarDecided { instance, decision }, None) => {
                    _ = latest_bars.insert(instance.clone(), decision.clone())
                }
                (Fact::Decided { .. } | Fact::Shrunk { .. } | Fact::MandateApproved { .. }, None) => {
                    decisions.push(record.clone())
                }
                (Fact::OrderPlaced(terms), None) if terms.id == id => {
                    found = Some(Self::begin(ledger, record, id, &decisions))
                }
                (Fact::OrderChecked { order, checks }, Some(why)) if *order == id => why.checks.clone_from(checks),
                (Fact::OrderUpdated { order, .. } | Fact::Filled(qlive_contracts::Fill { order, .. }), Some(why))
                    if *order == id =>
                {
                    why.events.push(record.clone());
                }
                _ => {}
            },
        )?;
        let unknown = || BadInput::new(format_args!("order {id}"), "there is no such order; `qlive orders` lists them");
        let (mut why, order) = found.zip(reader.ledger.order(id)).ok_or_else(unknown)?;
        why.order = order.clone();
        if let Some(decision) = latest_bars.get(&why.plan.instance).filter(|it| Some(it.bar) == why.plan.bar) {
            why.add_bar(context, decision);
        } else if let Some(scored) = latest
            .get(&why.plan.instance)
            .filter(|scored| why.plan.source.is_some() && scored.day == why.plan.signal_day)
        {
            let symbol = why.line.symbol;
            why.notes = scored.scores.targets.as_deref().map(|targets| notes(targets, symbol)).unwrap_or_default();
            if let Some((first, last)) =
                scored.scores.step.as_ref().and_then(|step| step.days.first().zip(step.days.last()))
            {
                why.notes
                    .push(format!("as in the run, each name is ranked by its latest score from {first} to {last}"));
            }
            let is_ranked = match why.line.reason {
                Reason::EntrySignal | Reason::ExitSignal => false,
                Reason::Target { .. } => {
                    context.bundle(scored.bundle).is_ok_and(|it| !it.manifest().features.is_empty())
                }
                _ => true,
            };
            let standing = if is_ranked {
                Ranking::new(scored.scores.ranked(), [].into_iter(), |_| 0).pick(symbol).standing
            } else {
                None
            };
            why.standing = standing.map(|(rank, score)| Rank {
                rank: rank as u32,
                of: scored.scores.ranked().len() as u32,
                score,
            });
            if let Some(standing) = why.standing {
                why.factors = factors(context, scored, symbol, standing.score).map_err(|cause| cause.to_string());
            }
        }
        Ok(why)
    }

    /// The journal has only the scores that the bar's plan used, and the line has its own rank.
    fn add_bar(&mut self, context: &AppContext, decision: &BarDecision) {
        let symbol = self.line.symbol;
        self.notes = decision.targets.as_deref().map(|targets| notes(targets, symbol)).unwrap_or_default();
        self.notes.push(format!("it was decided on the market up to {}", decision.bar));
        if let Reason::Ranked { standing, .. } = self.line.reason {
            self.standing = standing;
        }
        if let Some(score) = decision.scores.iter().find(|score| score.symbol == symbol) {
            self.factors = factors_of_bar(context, decision, score).map_err(|cause| cause.to_string());
        }
    }

    fn begin(ledger: &Ledger, placed: &Record, id: OrderId, decisions: &[Record]) -> Self {
        let order = ledger.state.orders[id].clone();
        let plan = ledger.state.plans[&order.terms.plan].plan.clone();
        let number = order.terms.line;
        let instance = &ledger.state.instances[&plan.instance];
        let is_under_mandate = ledger.state.plans[&plan.id].progress[number as usize - 1].is_under_mandate;
        let mandate = instance.intraday.mandate.as_ref();
        let is_on_it = |record: &&Record| match &record.fact {
            Fact::Decided { decision, .. } => decision.plan == plan.id && decision.lines.contains(&number),
            Fact::Shrunk { plan: id, lines, .. } => *id == plan.id && lines.iter().any(|&(line, _)| line == number),
            Fact::MandateApproved { instance: name, terms, .. } => {
                is_under_mandate && *name == plan.instance && mandate.is_some_and(|mandate| mandate.terms == *terms)
            }
            _ => false,
        };
        Self {
            line: plan.lines[number as usize - 1].clone(),
            stage: instance.stage,
            rule: instance.spec.rule,
            bundle: instance.spec.bundle,
            risk_policy: instance.spec.policies.risk.id.clone(),
            standing: None,
            notes: Vec::new(),
            factors: Err("no model's score led to it".to_owned()),
            checks: Vec::new(),
            decisions: decisions.iter().filter(is_on_it).cloned().collect(),
            events: vec![placed.clone()],
            order,
            plan,
        }
    }
}

fn notes(targets: &Targets, symbol: Symbol) -> Vec<String> {
    let own = targets.items.iter().filter(|item| item.symbol == symbol).map(|item| &item.note);
    own.chain([&targets.note]).filter(|note| !note.is_empty()).cloned().collect()
}

/// The journal keeps scores and not their inputs, so those are computed again.
fn factors(context: &AppContext, scored: &Scored, symbol: Symbol, traded: f64) -> Result<Factors, ScoringError> {
    let mut scorer = BundleScorer::for_explaining(context, &context.bundle(scored.bundle)?)?;
    let days = scored.scores.step.as_ref().map_or(std::slice::from_ref(&scored.day), |step| &step.days);
    let mut found = None;
    for &day in days.iter().rev() {
        let again = scorer.score_day_alone(context, day, scored.at)?;
        found = again.scores.iter().find(|score| score.symbol == symbol).map(|score| (day, score.value));
        if found.is_some() {
            break;
        }
    }
    let ((day, score), explanation) = found
        .zip(scorer.explain(symbol)?)
        .ok_or_else(|| ScoringError::Failed("today's history gives it no score".to_owned()))?;
    Ok(ranked_factors(&scorer.strategy, (day, score, traded), explanation))
}

fn factors_of_bar(context: &AppContext, decision: &BarDecision, traded: &Score) -> Result<Factors, ScoringError> {
    let failed = |cause: &dyn std::fmt::Display| ScoringError::Failed(cause.to_string());
    let strategy = Strategy::load(&context.bundle(decision.bundle)?, None)?;
    if strategy.manifest().research.bar_length().is_none() || !strategy.has_model() {
        return Err(failed(&"only a model's score of a minute bar can be computed again"));
    }
    let (history, mut scorer) = strategy.start(&context.history()?.through(decision.bar.day))?;
    let row = history.at_close(history.stamp_of(decision.bar), &context.rules.as_of).map_err(|it| failed(&it))?;
    let again = scorer.score(row, u32::MAX, decision.bar.at()).map_err(|it| failed(&it))?;
    let score = again.scores.iter().find(|score| score.symbol == traded.symbol).map(|score| score.value);
    let index = row.symbols().binary_search(&traded.symbol).ok();
    let explanation = scorer.stream().zip(index).and_then(|(stream, index)| stream.explain(index).ok().flatten());
    let (score, explanation) = score.zip(explanation).ok_or_else(|| failed(&"today's history gives it no score"))?;
    Ok(ranked_factors(&strategy, (decision.bar.day, score, traded.value), explanation))
}

/// `score` is what today's history gives.
fn ranked_factors(strategy: &Strategy, (day, score, traded): (Day, f64, f64), explanation: Explanation) -> Factors {
    let factor = |((name, expression), (input, contribution)): ((&String, &String), (f64, f64))| Factor {
        name: name.clone(),
        expression: expression.clone(),
        input,
        contribution,
    };
    let mut all: Vec<Factor> = strategy.manifest().features.iter().zip(explanation.parts).map(factor).collect();
    all.sort_by(|one, other| other.contribution.abs().total_cmp(&one.contribution.abs()));
    let is_revised = (score - traded).abs() > SAME_SCORE * traded.abs().max(0.01);
    let revised_score = is_revised.then_some(score);
    Factors { day, method: explanation.method, base: explanation.base, revised_score, all }
}
