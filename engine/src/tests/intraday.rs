//! An instance that decides every 15 minutes.

use super::*;

const DAY: &str = "2025-06-04";

/// At 09:00 on its first day, with nothing held.
fn intraday(stage: Stage) -> Harness {
    let mut desk = Harness::empty("2025-06-03");
    let mut deal = DealTerms::at(Timing::Open);
    deal.intraday = Some("15min".parse().unwrap());
    let spec = InstanceSpec { deal, first_signal_day: Some(day(DAY)), ..spec(Timing::Open, "standard") };
    desk.deploy("16:00:00", spec, stage).unwrap();
    desk.open(DAY);
    desk
}

/// The bar that ends at `end` closes three seconds later, and is scored at once.
fn decide(desk: &mut Harness, end: &str, best_first: [&str; 3], prices: [f64; 3]) {
    desk.quote(&format!("{end}:03"), prices);
    desk.score(&format!("{end}:03"), best_first);
}

fn skipped(desk: &Harness) -> Vec<String> {
    let told = |record: &Record| match &record.fact {
        Fact::BarsSkipped { through, count, reason, .. } => {
            Some(format!("{count} to {}: {reason}", through.at().time()))
        }
        _ => None,
    };
    desk.records.iter().filter_map(told).collect()
}

fn mandate(desk: &mut Harness, time: &str, change: impl FnOnce(&mut MandateTerms)) -> Result<(), CommandError> {
    let (max_gross_exposure, max_turnover, max_loss) = (dec!(1), dec!(2), dec!(0.02));
    let (day, bundle) = (day(desk.date), Hash::default());
    let mut terms = MandateTerms { day, bundle, universe: None, max_gross_exposure, max_turnover, max_loss };
    change(&mut terms);
    desk.command(time, Command::ApproveMandate { instance: name(), terms })
}

fn held(desk: &Harness) -> [i64; 3] {
    [A, B, C].map(|name| desk.book().held(symbol(name)).0)
}

#[test]
fn a_bar_is_asked_for_when_the_exchanges_time_has_passed_it_and_not_before() {
    let mut desk = intraday(Stage::Auto);
    desk.quote("09:45:02", [10.0; 3]);
    desk.send("09:45:09", Event::Tick).unwrap();
    assert!(desk.requests.is_empty());
    desk.send("09:45:13", Event::Tick).unwrap();
    assert_eq!(desk.requests.last().unwrap().bar.unwrap().to_string(), "2025-06-04 09:45:00");
}

#[test]
fn a_newer_decision_replaces_the_working_order_and_does_not_add_to_it() {
    let mut desk = intraday(Stage::Auto);
    decide(&mut desk, "09:45", [A, B, C], [10.0; 3]);
    // The price of B runs away, so its order is still working when its bar ends.
    desk.quote("09:45:06", [10.0, 10.5, 10.0]);
    assert_eq!(desk.orders(), ["buy 4700 SH600001 10.10 filled", "buy 4700 SZ300002 10.10 working"]);
    desk.quote("10:00:00", [10.0, 10.5, 10.0]);
    decide(&mut desk, "10:00", [A, C, B], [10.0, 10.5, 10.0]);
    desk.quote("10:00:06", [10.0; 3]);
    assert_eq!(desk.orders()[1..], ["buy 4700 SZ300002 10.10 cancelled", "buy 5000 SH600003 10.10 filled"]);
    assert_eq!(held(&desk), [4700, 0, 5000]);
}

#[test]
fn what_was_bought_today_is_sold_only_tomorrow_and_the_journal_says_so() {
    let mut desk = intraday(Stage::Auto);
    decide(&mut desk, "09:45", [A, B, C], [10.0; 3]);
    desk.quote("09:45:06", [10.0; 3]);
    decide(&mut desk, "10:00", [C, B, A], [10.0; 3]);
    desk.quote("10:00:06", [10.0; 3]);
    assert_eq!(held(&desk)[..2], [4700, 4700]);
    assert!(desk.records.iter().all(|record| !matches!(record.fact, Fact::LineBlocked { .. })));
    let unsettled = |record: &Record| match &record.fact {
        Fact::BarDecided { decision, .. } => Some(decision.unsettled.clone()),
        _ => None,
    };
    assert_eq!(desk.records.iter().rev().find_map(unsettled).unwrap(), [symbol(A)]);

    desk.send("15:05:00", Event::Tick).unwrap();
    desk.open("2025-06-05");
    decide(&mut desk, "09:45", [C, B, A], [10.0; 3]);
    desk.quote("09:45:06", [10.0; 3]);
    assert_eq!(held(&desk)[0], 0);
}

#[test]
fn late_scores_are_counted_and_never_traded_and_a_restart_repeats_no_bar() {
    let mut desk = intraday(Stage::Auto);
    desk.quote("09:45:03", [10.0; 3]);
    desk.quote("09:46:00", [10.0; 3]);
    desk.score("09:46:01", [A, B, C]);
    desk.quote("09:46:04", [10.0; 3]);
    assert!(desk.orders().is_empty());
    assert_eq!(skipped(&desk), ["1 to 09:45:00: its scores came too late"]);

    desk.restart("10:47:00");
    desk.quote("10:47:03", [10.0; 3]);
    assert_eq!(skipped(&desk)[1..], ["4 to 10:45:00: the daemon was off, or had no time to decide"]);
    assert_eq!(desk.instance().intraday.skipped_on(day(DAY)), 5);
    decide(&mut desk, "11:00", [A, B, C], [10.0; 3]);
    let asked = desk.requests.len();
    desk.restart("11:00:04");
    ["11:00:06", "11:00:09"].into_iter().for_each(|time| desk.quote(time, [10.0; 3]));
    assert_eq!((desk.requests.len(), held(&desk)), (asked, [4700, 4700, 0]));
}

#[test]
fn the_mornings_last_bar_trades_after_lunch() {
    let mut desk = intraday(Stage::Auto);
    desk.quote("11:30:00", [10.0; 3]);
    desk.score("11:36:00", [A, B, C]);
    assert!(desk.orders().is_empty());
    assert_eq!(desk.last_plan().0.id.as_str(), "alpha-20250604-1300");
    ["13:00:00", "13:00:03"].into_iter().for_each(|time| desk.quote(time, [10.0; 3]));
    assert_eq!(held(&desk), [4700, 4700, 0]);
}

#[test]
fn a_mandate_lets_through_only_what_is_inside_it_and_only_on_its_day() {
    type Change = fn(&mut MandateTerms);
    let cases: [(Change, [i64; 3]); 4] = [
        (|_| (), [4700, 4700, 0]),
        (|terms| terms.universe = Some([symbol(B)].into()), [0, 4700, 0]),
        (|terms| terms.max_gross_exposure = dec!(0.5), [4700, 0, 0]),
        (|terms| terms.max_turnover = dec!(0.4), [0, 0, 0]),
    ];
    for (change, expected) in cases {
        let mut desk = intraday(Stage::Approve);
        mandate(&mut desk, "09:10:00", change).unwrap();
        decide(&mut desk, "09:45", [A, B, C], [10.0; 3]);
        desk.quote("09:45:06", [10.0; 3]);
        assert_eq!(held(&desk), expected);

        desk.send("15:05:00", Event::Tick).unwrap();
        desk.open("2025-06-05");
        decide(&mut desk, "09:45", [C, B, A], [10.0; 3]);
        desk.quote("09:45:06", [10.0; 3]);
        assert_eq!(held(&desk), expected);
    }
}

#[test]
fn a_days_loss_past_the_mandate_returns_the_buys_to_a_person() {
    for (price, is_bought) in [(9.9, true), (9.5, false)] {
        let mut desk = intraday(Stage::Approve);
        mandate(&mut desk, "09:10:00", |terms| terms.universe = Some([A, C].map(symbol).into())).unwrap();
        decide(&mut desk, "09:45", [A, B, C], [10.0; 3]);
        desk.quote("09:45:06", [10.0; 3]);
        decide(&mut desk, "10:00", [A, C, B], [price, 10.0, 10.0]);
        desk.quote("10:00:06", [price, 10.0, 10.0]);
        assert_eq!(held(&desk)[2] > 0, is_bought);
    }
}

#[test]
fn withdrawing_a_mandate_or_changing_the_stage_ends_it() {
    let mut desk = intraday(Stage::Approve);
    decide(&mut desk, "09:45", [A, B, C], [10.0; 3]);
    assert!(desk.orders().is_empty());
    mandate(&mut desk, "09:45:04", |_| ()).unwrap();
    assert_eq!(desk.orders().len(), 2);
    desk.command("09:45:05", Command::WithdrawMandate { instance: name() }).unwrap();
    desk.quote("09:45:06", [10.0; 3]);
    assert_eq!(held(&desk), [0; 3]);

    mandate(&mut desk, "09:50:00", |_| ()).unwrap();
    [Stage::Advice, Stage::Approve].into_iter().for_each(|stage| desk.set_stage("09:51:00", stage).unwrap());
    decide(&mut desk, "10:00", [A, B, C], [10.0; 3]);
    desk.quote("10:00:06", [10.0; 3]);
    assert_eq!(held(&desk), [0; 3]);
}

#[test]
fn a_mandate_for_another_day_or_bundle_or_with_a_percentage_is_refused() {
    let mut desk = intraday(Stage::Approve);
    let mut refusal = |change: fn(&mut MandateTerms)| mandate(&mut desk, "09:10:00", change).unwrap_err().to_string();
    assert!(refusal(|terms| terms.day = day("2025-06-05")).contains("trades next on 2025-06-04"));
    assert!(refusal(|terms| terms.bundle = Hash::of("other")).contains("another bundle"));
    assert!(refusal(|terms| terms.max_loss = dec!(2)).contains("write 2% as 0.02"));
}
