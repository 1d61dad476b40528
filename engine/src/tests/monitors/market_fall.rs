//! A day's loss under the default risk policy, with the market and beyond it.

use crate::tests::*;

/// On 2025-06-05, with a plan to sell A and buy C at the close. Its holdings are at `own`, and as many other stocks as
/// `count` at `market`.
fn falling(own: f64, market: f64, count: u32) -> Harness {
    falling_beside(own, market, count, 0)
}

/// The same, and so many more stocks were quoted only in the morning, before they had moved.
fn falling_beside(own: f64, market: f64, count: u32, forgotten: u32) -> Harness {
    let policy = include_str!("../../../../policies/frozen/risk_standard_v2.yaml")
        .replace("risk_standard_v2", "own")
        .replace("max_position_weight: \"0.25\"", "max_position_weight: \"1\"");
    let rules = Rules { library: Arc::new(Library::with(&policy).unwrap()), ..rules() };
    let mut desk = Harness::with_rules(rules, "2025-06-03");
    desk.deploy("16:00:00", desk.own(spec(Timing::Close, "standard")), Stage::Auto).unwrap();
    desk.score("16:00:00", [A, B, C]);
    desk.trade_the_close("2025-06-04");
    desk.score("15:05:00", [C, B, A]);
    desk.open("2025-06-05");
    let traded = |code, at, last| {
        let untraded = Quote::untraded(Symbol::new(Exchange::Shanghai, code), at, price(10.0));
        Quote { last: price(last), volume: Shares(100), ..untraded }
    };
    let unmoved = (603_000..603_000 + forgotten).map(|code| traded(code, desk.at("09:40:00"), 10.0));
    desk.send("14:49:00", Event::Quotes(unmoved.collect())).unwrap();
    desk.send("14:49:00", Event::Broker(Report::Actions(Vec::new()))).unwrap();
    for time in ["14:50:00", "14:51:00", "14:58:00", "15:00:00"] {
        let others = (601_000..601_000 + count).map(|code| traded(code, desk.at(time), market));
        desk.send(time, Event::Quotes(others.collect())).unwrap();
        desk.quote(time, [own; 3]);
    }
    desk
}

#[test]
fn a_fall_with_the_market_stops_that_days_buys_and_no_more() {
    let mut desk = falling(9.3, 9.3, 20);
    assert_eq!(desk.orders(), ["sell 4700 SH600001 9.20 filled"]);
    assert_eq!((desk.instance().stage, desk.switches().len(), desk.instance().breaches.len()), (Stage::Auto, 0, 0));
    assert_eq!(desk.records.iter().filter(|record| matches!(record.fact, Fact::BuysPaused { .. })).count(), 1);

    desk.score("15:05:00", [C, B, A]);
    desk.trade_the_close("2025-06-06");
    assert!(desk.book().held(symbol(C)).is_positive());
}

#[test]
fn a_fall_well_beyond_the_market_or_with_no_market_to_go_by_is_a_breach() {
    // The loss is 6.58%.
    for (market, count, stage) in [(9.63, 20, Stage::Auto), (9.65, 20, Stage::Approve), (9.3, 18, Stage::Approve)] {
        assert_eq!(falling(9.3, market, count).instance().stage, stage, "{market}");
    }
}

#[test]
fn stocks_that_are_no_longer_quoted_say_nothing_of_the_market() {
    assert_eq!(falling_beside(9.3, 9.3, 20, 100).instance().stage, Stage::Auto);
}

#[test]
fn an_acknowledgement_lifts_the_monitors_switch_and_leaves_a_persons() {
    let mut desk = falling(9.3, 10.0, 20);
    desk.throw("15:01:00", Strength::Halt, HaltScope::Instance(name()));
    let acknowledge = Command::Acknowledge { instance: name(), restores_auto_for: Some(Hash::default()) };
    desk.command("15:02:00", acknowledge).unwrap();
    assert_eq!((desk.instance().stage, desk.switches()), (Stage::Auto, vec!["halt instance alpha".into()]));
}
