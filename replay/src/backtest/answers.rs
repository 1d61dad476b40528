//! Answers a simulated engine's requests for scores, as the daemon's scoring worker would.

use qlive_contracts::{
    BadInput, Intraday, Locate, PolicyRef, ScoreOutcome, ScoreRequest, Scores, Stamp, Trade, bundle::Research,
};
use qlive_engine::Rules;
use qlive_market::{LiveDay, NotAvailable, Provider, Row};
use qlive_policies::ids;
use qlive_strategies::{
    Strategy,
    targets::{DecisionError, UserClass},
};

use super::{decision::decide, results::BarScores};

/// What has happened by the time of a request.
#[derive(Clone, Copy, Default)]
pub(crate) struct SoFar<'a> {
    /// The instance's fills, oldest first.
    pub(crate) fills: &'a [Trade],
    /// Today's quotes, for a strategy that decides on the day so far.
    pub(crate) today: Option<&'a LiveDay>,
}

pub(crate) type ScoreProvider<'a> = Box<dyn FnMut(&ScoreRequest, SoFar<'_>) -> Result<ScoreOutcome, BadInput> + 'a>;

/// Gives the stamp of the row that a request is about.
pub(crate) fn stamper(
    research: &Research,
    provider: &Provider,
) -> Result<impl Fn(&ScoreRequest) -> Stamp + use<>, BadInput> {
    let minutes = provider.minute_folder_for(research)?;
    Ok(move |request: &ScoreRequest| match minutes.as_ref().zip(request.bar) {
        Some((minutes, bar)) => minutes.stamp_of(bar),
        None => request.day.into(),
    })
}

/// For an instance under the standard risk policy.
pub(crate) fn from_history<'a>(
    strategy: &'a Strategy,
    provider: &Provider,
    rules: &'a Rules,
) -> Result<ScoreProvider<'a>, BadInput> {
    let standard = rules.library.risk(ids::RISK).at("the policies")?.reference().clone();
    deciding((strategy, None), provider, rules, standard)
}

/// An optimiser takes its bounds from the risk policy `bounds`. A replay's own policy has none, so that no monitor
/// halts it.
pub(crate) fn deciding<'a>(
    (strategy, mut class): (&'a Strategy, Option<&'a mut (dyn UserClass + 'static)>),
    provider: &Provider,
    rules: &'a Rules,
    bounds: PolicyRef,
) -> Result<ScoreProvider<'a>, BadInput> {
    let research = &strategy.manifest().research;
    let stamp_of = stamper(research, provider)?;
    let (history, mut scorer) = strategy.start(provider)?;
    let as_of = &rules.as_of;
    let carry_days = as_of.membership_carry_days;
    Ok(Box::new(move |request, so_far| {
        let mut add_targets = |row: Row<'_>, scores: Scores| {
            let Some(mut snapshot) = request.snapshot.clone() else { return Ok(ScoreOutcome::Scores(scores)) };
            snapshot.policies.risk = bounds.clone();
            match decide(
                (strategy, class.as_deref_mut()),
                rules,
                (row, request.bar, &scores),
                (&snapshot, so_far.fills),
            )? {
                // The instance holds on such a day, as it would in the daemon. A fault in a user's code ends the backtest.
                Err(unsolved @ DecisionError::Optimiser(..)) => Ok(ScoreOutcome::Unavailable(unsolved.to_string())),
                decided => decided.map(ScoreOutcome::Scores).at("the strategy"),
            }
        };
        let visible = history.as_of(request.as_of, as_of);
        if let Some((Intraday::DaySoFar(minutes), today)) = research.deal_terms().intraday.zip(so_far.today) {
            let yesterday = rules.calendar.previous_trading_day(request.day).ok().and_then(|day| visible.day(day).ok());
            let yesterday = yesterday.ok_or(NotAvailable::BeforeStream(request.day)).at("the data")?;
            let feed = today.bars(0..minutes, minutes);
            return match scorer.score_day_so_far(strategy, (yesterday, &feed), carry_days, request.as_of) {
                Ok((today, scores)) => add_targets(today.row(), scores),
                Err(cause) => Ok(ScoreOutcome::Unavailable(cause.to_string())),
            };
        }
        match visible.row(stamp_of(request)).and_then(|row| Ok((row, scorer.score(row, carry_days, request.as_of)?))) {
            Ok((row, scores)) => add_targets(row, scores),
            Err(late @ (NotAvailable::Table(_) | NotAvailable::NotYet(_))) => {
                Ok(ScoreOutcome::Unavailable(late.to_string()))
            }
            // The minute bars may begin on the period's first day, or inside it.
            Err(NotAvailable::NoSuchDay(_) | NotAvailable::BeforeStream(_)) if request.bar.is_some() => {
                Ok(ScoreOutcome::Scores(Scores::from_history(Vec::new())))
            }
            Err(cause) => Err(cause).at("the data"),
        }
    }))
}

/// Answers with scores that have been computed already.
pub(crate) fn from_scores<'a>(
    known: &'a BarScores,
    research: &Research,
    provider: &Provider,
) -> Result<ScoreProvider<'a>, BadInput> {
    let stamp_of = stamper(research, provider)?;
    Ok(Box::new(move |request, _| {
        let scores = known.get(&stamp_of(request)).cloned().unwrap_or_default();
        Ok(ScoreOutcome::Scores(Scores::from_history(scores)))
    }))
}

/// Gives each decision the targets that the one before it had.
pub(crate) fn one_bar_later(mut answer: ScoreProvider<'_>) -> ScoreProvider<'_> {
    let mut earlier = None;
    Box::new(move |request, so_far| {
        let mut outcome = answer(request, so_far)?;
        if let ScoreOutcome::Scores(scores) = &mut outcome {
            std::mem::swap(&mut scores.targets, &mut earlier);
        }
        Ok(outcome)
    })
}
