//! A run whose step is a week trades on the week's last day, and holds on the others.

use super::*;

fn weekly(rule: Rule, date: &'static str) -> Harness {
    let mut desk = Harness::empty(date);
    let mut spec = InstanceSpec { rule, ..spec(Timing::Close, "standard") };
    spec.deal.step = TimeStep::Week;
    desk.deploy("16:00:00", spec, Stage::Auto).unwrap();
    desk
}

/// Answers with a step's scores, and with the day's own in the opposite order. Returns the plan's lines.
fn plan(desk: &mut Harness, date: &'static str, best_first: [&str; 3]) -> Vec<String> {
    desk.date = date;
    desk.send("16:00:00", Event::Tick).unwrap();
    let scores = |sign: f64| {
        let score = |(name, place): (&str, u8)| Score {
            symbol: symbol(name),
            value: sign * f64::from(place),
            close: price(10.0),
            suspended: false,
            factor: None,
        };
        best_first.into_iter().zip(0..).map(score).collect()
    };
    let step = Some(Box::new(StepScores { days: Vec::new(), scores: scores(-1.0) }));
    let outcome = ScoreOutcome::Scores(Scores { step, ..Scores::from_history(scores(1.0)) });
    let request = desk.requests.last().unwrap().clone();
    desk.send("16:00:00", Event::Scored(ScoreResult { request, outcome })).unwrap();
    let (plan, _) = desk.last_plan();
    assert_eq!(plan.signal_day, day(date));
    plan.lines.iter().map(|line| format!("{} {}", line.side, line.symbol)).collect()
}

#[test]
fn it_trades_the_steps_scores_on_friday_and_counts_hold_thresh_in_weeks() {
    let Rule::TopkDropout(rule) = TOP_TWO else { unreachable!() };
    let mut desk = weekly(Rule::TopkDropout(TopkDropout { hold_thresh: 2, ..rule }), "2025-06-04");
    assert!(plan(&mut desk, "2025-06-04", [A, B, C]).is_empty());
    assert_eq!(plan(&mut desk, "2025-06-05", [A, B, C]), ["buy SH600001", "buy SZ300002"]);
    desk.trade_the_close("2025-06-06");
    assert_eq!(plan(&mut desk, "2025-06-12", [C, B, A]), ["buy SH600003"]);
    assert_eq!(plan(&mut desk, "2025-06-19", [C, B, A])[0], "sell SH600001");
}

#[test]
fn only_the_last_day_of_a_week_can_be_missed() {
    let missed = |desk: &Harness| desk.records.iter().filter(|it| matches!(it.fact, Fact::PlanMissed { .. })).count();
    let mut desk = weekly(TOP_TWO, "2025-06-03");
    for date in ["2025-06-04", "2025-06-05"] {
        desk.date = date;
        ["15:02:00", "15:03:00", "15:06:00"].into_iter().for_each(|time| desk.send(time, Event::Tick).unwrap());
    }
    assert_eq!((missed(&desk), desk.instance().last_signal_day), (0, Some(day("2025-06-04"))));
    assert!(desk.engine.state.plans.is_empty() && desk.instance().planning_problem.is_none());
    desk.date = "2025-06-06";
    desk.send("15:02:00", Event::Tick).unwrap();
    assert_eq!(missed(&desk), 1);
}
