//! A paper instance whose daemon was off during its window.

use super::*;

/// It has a plan to buy A and B at 2025-06-04's open or close.
fn on_a_real_market(stage: Stage, timing: Timing) -> Harness {
    let mut desk = Harness::with_rules(Rules { feed: FeedKind::Public, ..rules() }, "2025-06-03");
    desk.deploy("16:00:00", spec(timing, "standard"), stage).unwrap();
    desk.score("16:00:00", [A, B, C]);
    desk
}

fn come_back(desk: &mut Harness, date: &'static str, time: &str) {
    desk.date = date;
    desk.restart(time);
    desk.send(time, Event::Tick).unwrap();
}

/// Gives A and B each its open and close of 2025-06-04. One with no prices was suspended.
fn give_bars(desk: &mut Harness, time: &str, prices: [Option<(f64, f64)>; 2]) {
    let request = desk.requests.last().unwrap().clone();
    assert_eq!((request.day, &request.bars_of[..]), (day("2025-06-04"), &[symbol(A), symbol(B)][..]));
    let of_day = |(name, prices): (&str, Option<(f64, f64)>)| {
        let details = InstrumentDay { day: request.day, suspended: prices.is_none(), ..desk.details(name) };
        let bar = prices.map(|(open, close)| Bar {
            symbol: details.symbol,
            reference: details.reference,
            open: price(open),
            high: price(open.max(close)),
            low: price(open.min(close)),
            close: price(close),
            volume: Shares(5_000_000),
            amount_cents: 0,
        });
        (details, bar)
    };
    let outcome = ScoreOutcome::Bars([A, B].into_iter().zip(prices).map(of_day).collect());
    desk.send(time, Event::Scored(ScoreResult { request, outcome })).unwrap();
}

fn held(desk: &Harness) -> [i64; 2] {
    [A, B].map(|name| desk.book().held(symbol(name)).0)
}

#[test]
fn cleared_lines_fill_at_the_price_that_research_dealt_at_and_the_next_plan_waits_for_them() {
    for (timing, paid, shares) in [(Timing::Open, 10.1, 4700), (Timing::Close, 10.2, 4600)] {
        let mut desk = on_a_real_market(Stage::Auto, timing);
        come_back(&mut desk, "2025-06-05", "09:05:00");
        assert_eq!(held(&desk), [0, 0]);
        give_bars(&mut desk, "09:05:01", [Some((10.1, 10.2)); 2]);
        assert_eq!(held(&desk), [shares; 2]);
        let spent = dec!(100_000) - desk.book().cash;
        let value = price(paid).yuan() * rust_decimal::Decimal::from(2 * shares);
        assert!(value < spent && spent < value + dec!(30), "{spent}");
        // They were bought on the missed day, so they can be sold now.
        assert_eq!(desk.book().sellable(symbol(A)), Shares(shares));
        assert!(desk.engine.state.plans.is_empty() && desk.sent.is_empty());

        desk.restart("09:05:02");
        desk.score("09:05:03", [C, B, A]);
        assert_eq!(desk.last_plan().0.trade_day, day("2025-06-05"));
    }
}

#[test]
fn nothing_fills_at_a_limit_or_while_suspended() {
    let mut desk = on_a_real_market(Stage::Auto, Timing::Close);
    come_back(&mut desk, "2025-06-04", "20:00:00");
    give_bars(&mut desk, "20:00:01", [Some((10.1, 11.0)), None]);
    assert_eq!((held(&desk), desk.book().cash), ([0, 0], dec!(100_000)));
    assert!(desk.engine.state.plans.is_empty());
}

#[test]
fn a_line_that_nobody_approved_or_that_a_halt_held_does_not_fill() {
    let mut desk = on_a_real_market(Stage::Approve, Timing::Close);
    desk.decide("16:01:00", Verdict::Approved, &[2]).unwrap();
    come_back(&mut desk, "2025-06-04", "20:00:00");
    give_bars(&mut desk, "20:00:01", [Some((10.0, 10.0)); 2]);
    assert_eq!(held(&desk), [0, 4700]);

    let mut desk = on_a_real_market(Stage::Auto, Timing::Close);
    desk.throw("16:01:00", Strength::Halt, HaltScope::Everything);
    come_back(&mut desk, "2025-06-04", "20:00:00");
    if !desk.requests.last().unwrap().bars_of.is_empty() {
        give_bars(&mut desk, "20:00:01", [Some((10.0, 10.0)); 2]);
    }
    assert_eq!(held(&desk), [0, 0]);
}

#[test]
fn a_daemon_that_ran_without_quotes_has_missed_nothing() {
    let mut desk = on_a_real_market(Stage::Auto, Timing::Close);
    desk.open("2025-06-04");
    for minute in 50..60 {
        ["00", "30"].iter().for_each(|second| desk.send(&format!("14:{minute}:{second}"), Event::Tick).unwrap());
    }
    ["15:00:00", "15:00:30", "20:00:00"].into_iter().for_each(|time| desk.send(time, Event::Tick).unwrap());
    assert!(desk.engine.state.plans.is_empty() && desk.requests.last().unwrap().bars_of.is_empty());
}
