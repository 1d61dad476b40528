//! An instance that trades to target weights.

use super::*;

const EXACT: Rule = Rule::Targets(Rebalancing { band: 0.0, least_order_value: dec!(0) });

fn weights(items: &[(&str, f64)]) -> Targets {
    Targets::new(items.iter().map(|&(name, weight)| Target::new(symbol(name), weight)).collect()).unwrap()
}

fn answer_to(desk: &mut Harness, time: &str, request: ScoreRequest, targets: Option<Targets>) {
    let score = |name| Score { symbol: symbol(name), value: 0.0, close: price(10.0), suspended: false, factor: None };
    let scores = Scores { targets: targets.map(Box::new), ..Scores::from_history([A, B, C].map(score).to_vec()) };
    desk.send(time, Event::Scored(ScoreResult { request, outcome: ScoreOutcome::Scores(scores) })).unwrap();
}

/// Answers as a table's worker does, with what the instance has been given.
fn answer(desk: &mut Harness, time: &str) {
    desk.send(time, Event::Tick).unwrap();
    // An answer to a request from before the targets came is refused, and the engine asks again.
    while let Some(request) = desk.requests.pop() {
        desk.requests.clear();
        let targets = request.snapshot.as_ref().unwrap().given.0.get(&request.day).cloned();
        answer_to(desk, time, request, targets);
        desk.send(time, Event::Tick).unwrap();
    }
}

fn give(desk: &mut Harness, time: &str, dated: &[(&str, &[(&str, f64)])], sequence: Option<u64>) -> Result<(), String> {
    let targets = DatedTargets(dated.iter().map(|&(date, items)| (day(date), weights(items))).collect());
    let command = Command::GiveTargets { instance: name(), bundle: Hash::default(), targets, sequence };
    desk.command(time, command).map_err(|error| error.to_string())
}

fn held(desk: &Harness) -> [i64; 3] {
    [A, B, C].map(|name| desk.book().held(symbol(name)).0)
}

fn planned(desk: &Harness) -> Vec<String> {
    let lines = desk.engine.state.plans.values().flat_map(|open| &open.plan.lines);
    lines.map(|line| format!("{} {} {}", line.side, line.quantity, line.symbol)).collect()
}

/// On the evening of 2025-06-04, with 4,000 of A and of B at 10.00.
fn holding(rule: Rule) -> Harness {
    let mut desk = Harness::with_rule(rule, Stage::Auto, Timing::Close, "2025-06-03");
    give(&mut desk, "16:00:00", &[("2025-06-03", &[(A, 0.4), (B, 0.4)])], None).unwrap();
    answer(&mut desk, "16:00:00");
    desk.trade_the_close("2025-06-04");
    assert_eq!(held(&desk), [4000, 4000, 0]);
    desk
}

#[test]
fn weights_are_taken_as_given_and_no_targets_means_hold() {
    for (items, expected) in [
        (None, &[][..]),
        (Some(&[(A, 0.4), (B, 0.4)][..]), &[]),
        (Some(&[(A, 0.15), (B, 0.15)]), &["sell 2500 SH600001", "sell 2500 SZ300002"]),
        (Some(&[(A, 0.4), (C, 0.505)]), &["sell 4000 SZ300002", "buy 5000 SH600003"]),
        (Some(&[]), &["sell 4000 SH600001", "sell 4000 SZ300002"]),
    ] {
        let mut desk = holding(EXACT);
        if let Some(items) = items {
            give(&mut desk, "16:00:00", &[("2025-06-04", items)], None).unwrap();
        }
        answer(&mut desk, "16:00:00");
        assert_eq!(planned(&desk), expected);
        assert_eq!(desk.instance().planning_problem, None);
    }
}

#[test]
fn the_band_and_the_least_value_spare_small_changes_but_no_entry_or_exit() {
    for rebalancing in [
        Rebalancing { band: 0.03, least_order_value: dec!(0) },
        Rebalancing { band: 0.0, least_order_value: dec!(3000) },
    ] {
        let mut desk = holding(Rule::Targets(rebalancing));
        give(&mut desk, "16:00:00", &[("2025-06-04", &[(A, 0.425), (B, 0.355), (C, 0.015)])], None).unwrap();
        answer(&mut desk, "16:00:00");
        assert_eq!(planned(&desk), ["sell 400 SZ300002", "buy 100 SH600003"]);
    }
}

#[test]
fn a_repeat_is_harmless_and_newer_targets_supersede_a_plan_that_has_not_begun() {
    let mut desk = Harness::with_rule(EXACT, Stage::Approve, Timing::Close, "2025-06-03");
    let first: &[(&str, &[(&str, f64)])] = &[("2025-06-03", &[(A, 0.5)])];
    give(&mut desk, "16:00:00", first, Some(1)).unwrap();
    answer(&mut desk, "16:00:00");
    desk.decide("16:01:00", Verdict::Approved, &[]).unwrap();
    let recorded = desk.records.len();
    give(&mut desk, "16:02:00", first, Some(1)).unwrap();
    give(&mut desk, "16:02:00", first, None).unwrap();
    assert_eq!(desk.records.len(), recorded);

    give(&mut desk, "16:03:00", &[("2025-06-03", &[(B, 0.5)])], Some(2)).unwrap();
    answer(&mut desk, "16:03:00");
    assert!(give(&mut desk, "16:04:00", first, Some(1)).unwrap_err().contains("has had 2"));
    assert_eq!(planned(&desk), ["buy 5000 SZ300002"]);
    // The approval was of the other plan.
    desk.trade_the_close("2025-06-04");
    assert_eq!(held(&desk), [0; 3]);
}

#[test]
fn targets_that_come_too_late_are_refused_and_later_dates_wait_for_their_day() {
    let mut desk = Harness::with_rule(EXACT, Stage::Auto, Timing::Open, "2025-06-03");
    give(&mut desk, "16:00:00", &[("2025-06-03", &[(A, 0.5)])], None).unwrap();
    answer(&mut desk, "16:00:00");
    desk.trade_the_open("2025-06-04");
    let other: &[(&str, f64)] = &[(B, 0.5)];
    for (date, cause) in [("2025-05-30", "has passed"), ("2025-06-03", "too late"), ("2052-06-04", "days ahead")] {
        assert!(give(&mut desk, "10:00:00", &[(date, other)], None).unwrap_err().contains(cause), "{date}");
    }
    give(&mut desk, "10:00:00", &[("2025-05-30", &[(C, 0.5)]), ("2025-06-04", other)], None).unwrap();
    assert_eq!(planned(&desk), [""; 0]);
    desk.restart("12:00:00");
    answer(&mut desk, "16:00:00");
    assert_eq!(planned(&desk), ["sell 5000 SH600001", "buy 4900 SZ300002"]);
}

#[test]
fn an_answer_from_an_outdated_snapshot_is_refused_and_asked_for_again() {
    let mut desk = Harness::with_rule(EXACT, Stage::Auto, Timing::Close, "2025-06-03");
    let outdated = desk.requests.last().unwrap().clone();
    let more = Command::MoveCapital { instance: name(), from: dec!(100_000), to: dec!(200_000) };
    desk.command("16:00:01", more).unwrap();
    answer_to(&mut desk, "16:00:02", outdated, Some(weights(&[(A, 0.5)])));
    assert_eq!(desk.instance().last_signal_day, None);
    desk.send("16:00:03", Event::Tick).unwrap();
    assert_eq!(desk.requests.last().unwrap().snapshot.as_ref().unwrap().book.cash, dec!(200_000));
}

#[test]
fn a_target_right_at_a_limit_is_cut_to_fit_and_not_refused() {
    let mut desk = Harness::with_rules(rules_with(&[("max_position_weight", "\"0.25\"")]), "2025-06-03");
    let spec = InstanceSpec { rule: EXACT, ..desk.own(spec(Timing::Open, "standard")) };
    desk.deploy("16:00:00", spec, Stage::Auto).unwrap();
    give(&mut desk, "16:00:00", &[("2025-06-03", &[(A, 0.25)])], None).unwrap();
    answer(&mut desk, "16:00:00");
    desk.trade_the_open("2025-06-04");
    assert_eq!(held(&desk), [2400, 0, 0]);
}

#[test]
fn a_target_with_no_price_stays_in_cash_and_a_person_is_told() {
    let mut desk = Harness::with_rule(EXACT, Stage::Auto, Timing::Close, "2025-06-03");
    give(&mut desk, "16:00:00", &[("2025-06-03", &[(A, 0.2), ("SH600009", 0.2)])], None).unwrap();
    answer(&mut desk, "16:00:00");
    assert_eq!(planned(&desk), ["buy 2000 SH600001"]);
    assert!(desk.engine.state.notices.last().unwrap().text.contains("no price for its targets in SH600009"));
}
