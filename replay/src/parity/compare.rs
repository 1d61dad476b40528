//! Runs every check of a bundle against its research run, in the order in which a cause is looked for.

use qlive_contracts::{
    BadInput, Calendar, Day, Price, Score, Stamp, TimeStep,
    bundle::{Backtest, QlibBacktest},
};
use qlive_market::Provider;
use qlive_policies::{AsOfPolicy, GatesPolicy};
use qlive_strategies::Strategy;

use super::{
    check::{Basis, Check, Layer, earlier_first},
    evidence::{Evidence, Prediction, QlibEvidence},
    foresight::ImplausibleIc,
    kernel,
    own_ranking::OwnRanking,
    result::Parity,
    scoring,
    ties::{self, RunChoices},
    trading, unsampled,
};
use crate::backtest::{
    BarScores, Period, Replay,
    research::{self, Market, Segment},
};

impl Parity {
    /// `progress` is told of each day scored, with the number that there are.
    pub fn check(
        strategy: &Strategy,
        evidence: &Evidence,
        provider: &Provider,
        period: &Period,
        (as_of, gates): (&AsOfPolicy, &GatesPolicy),
        progress: &mut dyn FnMut(usize),
    ) -> Result<Self, BadInput> {
        match (&strategy.manifest().research.backtest, evidence) {
            (Backtest::Qlib(settings), Evidence::Qlib(evidence)) => {
                let scores = research::score(strategy, provider, period, as_of, progress)?;
                Self::of_qlib((strategy, settings), evidence, scores, provider, period, (as_of, gates))
            }
            (Backtest::QuantEam(run), Evidence::QuantEam(evidence)) => {
                let segment = Segment::load(strategy, run, provider, period, as_of)?;
                kernel::check(&segment, run, evidence, provider.snapshot_hash(), gates.quant_eam)
            }
            _ => unreachable!("a bundle's evidence is its own tool's"),
        }
    }

    fn of_qlib(
        (strategy, settings): (&Strategy, &QlibBacktest),
        evidence: &QlibEvidence,
        (scores, idle): (BarScores, Vec<(Stamp, String)>),
        provider: &Provider,
        period: &Period,
        (as_of, gates): (&AsOfPolicy, &GatesPolicy),
    ) -> Result<Self, BadInput> {
        let manifest = strategy.manifest();
        let capital = strategy.manifest().research.capital;
        let (history, scorer) = strategy.start(provider)?;
        let is_float32 = manifest.model.sums_in_float32();
        let score_tolerance = if is_float32 { gates.float32_scores } else { gates.scores };
        let rounding_errors = scoring::rounding_errors(strategy, provider, &scores, as_of)?;
        let research_scores = evidence.scores.as_deref().map(by_signal_day);
        let mut checks = vec![
            scoring::features(
                strategy,
                scorer,
                history.as_of(as_of.bar_available_at(Day::MAX), as_of),
                evidence,
                gates.features,
            ),
            scoring::scores_alone(strategy, provider, evidence, score_tolerance)?,
            scoring::scores(strategy, (&scores, &rounding_errors), research_scores.as_ref(), score_tolerance),
        ];
        let given_tables = scoring::given_tables(manifest);
        let unproved =
            |id| format!("Table {id} is taken as the run had it: nothing proves its values, or their dates.");
        let mut notes: Vec<String> = given_tables.iter().map(unproved).collect();
        notes.extend(
            idle.first().map(|(day, why)| format!("{} days have no scores, the first {day}: {why}.", idle.len())),
        );
        notes.extend(scoring::notes_on_later_days(manifest, period.first_signal_day));
        if let (Some(theirs), [features, Check { differing: 0, .. }, Check { first: Some(first), .. }]) =
            (&research_scores, &mut checks[..])
            && features.differing == 0
            && unsampled::inputs_are_at_fault(strategy, (&scores, theirs), provider, (as_of, score_tolerance))?
        {
            let key = (first.date, first.instrument, "the score of its features");
            features.add_difference(key, first.research, first.replay);
        }
        // The trades of qlive's own replay came from its own last bits.
        let adopted = match &research_scores {
            Some(theirs) if is_float32 && checks[2].is_equal() && evidence.own_files.is_empty() => {
                notes.push(
                    "Orders and equity start from the run's own rounding of the scores, which float32 leaves open."
                        .into(),
                );
                Some(with_last_bits(&scores, theirs))
            }
            _ => None,
        };
        let run_scores = adopted.as_ref().unwrap_or(&scores);

        let market = Market::load((&manifest.research, settings), provider, period, as_of)?;
        let backtest = market.backtest(settings)?;
        let choices = RunChoices::new(evidence, gates.orders);
        let mut hidden_tie = None;
        let run = backtest.run_ranked(manifest.rule, capital, |qlib_strategy, quotes, account| {
            if let Some(choices) = &choices {
                return choices.ranking(qlib_strategy, quotes, account, run_scores);
            }
            if hidden_tie.is_none() && ties::decide_a_trade(qlib_strategy, quotes, account, run_scores) {
                hidden_tie = Some(quotes.stamp());
            }
            research::ranking(quotes, run_scores, account)
        });
        let mut equity = trading::equity(&run, evidence, gates.equity);
        if let (Some(tie), Some(first)) = (hidden_tie, &equity.first)
            && tie <= first.date
        {
            notes.push(format!(
                "Equity is unchecked: ties between equal scores decide a trade on {tie}, the account differs from {}, \
                 and the run kept no orders or positions to show its choice.",
                first.date
            ));
            equity = Check::new(Layer::Equity, Basis::EndToEnd, gates.equity);
        }
        let days = trading::research_days(&backtest, evidence, capital);
        let alone = trading::alone(manifest.rule, &days, research_scores.as_ref(), choices.as_ref(), gates);
        checks.extend(earlier_first(alone));
        checks.extend(earlier_first([trading::orders(&run, evidence, gates.orders), equity]));

        let own_ranking = if checks.iter().all(|check| check.differing == 0) {
            let tie_rule = backtest.run(manifest.rule, capital, run_scores);
            let own = adopted.is_some().then(|| backtest.run(manifest.rule, capital, &scores));
            OwnRanking::compare(&run, &tie_rule, own.as_ref().unwrap_or(&tie_rule), capital)
        } else {
            None
        };
        let tested = history.as_of(as_of.bar_available_at(period.last_day().max(period.last_signal_day)), as_of);
        let (implausible_ic, data) = rayon::join(|| ImplausibleIc::find(&scores, tested), || tested.content_hash());
        notes.extend(own_ranking.iter().map(ToString::to_string));
        notes.extend(implausible_ic.iter().map(ToString::to_string));
        let curve = |replay: &Replay<Stamp>| replay.curve(capital);
        let mut daily_curve = None;
        if !settings.step.is_day() {
            let calendar = &provider.calendar()?;
            daily_curve = Some(curve(&backtest.run_by_day(manifest.rule, capital, &scores, calendar)));
            notes.extend(notes_on_steps(settings.step, period.last_day(), calendar));
        }
        Ok(Self {
            checks,
            research_curve: evidence.curve(capital),
            replay_curve: curve(&run),
            daily_curve,
            data,
            notes,
            own_ranking,
            implausible_ic,
            given_tables,
            own_files: evidence.own_files.clone(),
            scores,
        })
    }
}

fn notes_on_steps(step: TimeStep, last_day: Day, calendar: &Calendar) -> Vec<String> {
    let mut notes = vec![format!(
        "Qlib dates each {step} by its first trading day, but deals at the prices of its last, from the scores of the \
         {step} before. Trading does the same, so its scores are a {step} old. Qlib also deals a stock that is \
         suspended or sealed on that last day, which trading cannot."
    )];
    if !step.ends_on(last_day, calendar) {
        notes.push(format!(
            "The run ends inside a {step}, which Qlib dealt on {last_day}. Trading would wait for the {step}'s end, so \
             the gates leave those orders out."
        ));
    }
    notes
}

/// A score that is not a number is no score.
fn by_signal_day(predictions: &[Prediction]) -> BarScores {
    let mut days = BarScores::new();
    for &Prediction { date, instrument, score, .. } in predictions.iter().filter(|row| row.score.is_finite()) {
        let score = Score { symbol: instrument, value: score, close: Price::ZERO, suspended: false, factor: None };
        days.entry(date).or_default().push(score);
    }
    for scores in days.values_mut() {
        scores.sort_by_key(|score| score.symbol);
    }
    days
}

/// Takes the run's values for scores that agree with ours, row for row. One last bit can swap two ranks or move a lot,
/// and so every later day.
fn with_last_bits(ours: &BarScores, theirs: &BarScores) -> BarScores {
    let mut adopted = ours.clone();
    for (ours, theirs) in adopted.iter_mut().filter_map(|(day, ours)| Some((ours, theirs.get(day)?))) {
        for (ours, theirs) in ours.iter_mut().zip(theirs) {
            ours.value = theirs.value;
        }
    }
    adopted
}
