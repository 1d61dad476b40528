//! Announcements that the reference price contradicts, and ex-dates that nobody announced.

use super::*;

const TEN_FOR_TEN: Distribution = Distribution { cash: dec!(0), bonus_shares: dec!(1), stock_dividend: dec!(0) };

/// Holds 4,700 of A, which closed at 10.00 on 2025-06-04, under a daily limit and a stop of 5%.
fn on_the_morning(reference: f64, distribution: Option<Distribution>) -> Harness {
    let limits = [("daily_loss", "{limit: \"0.05\", switch: reduce_only}"), ("stop_loss", "\"0.05\"")];
    let mut desk = Harness::under(&limits, Stage::Auto);
    desk.trade_the_open("2025-06-04");
    desk.quote("15:00:00", [10.0; 3]);
    desk.score("15:05:00", [A, B, C]);
    desk.date = "2025-06-05";
    let details = InstrumentDay { reference: price(reference), limits: None, distribution, ..desk.details(A) };
    desk.send("09:00:00", Event::Instruments(vec![details])).unwrap();
    desk.send("09:00:01", Event::Broker(Report::Actions(Vec::new()))).unwrap();
    desk
}

fn trade_at(desk: &mut Harness, time: &str, reference: f64, last: f64) {
    let untraded = Quote::untraded(symbol(A), desk.at(time), price(reference));
    desk.send(time, Event::Quotes(vec![Quote { last: price(last), volume: Shares(100), ..untraded }])).unwrap();
}

#[test]
fn an_announcement_that_the_reference_price_contradicts_is_never_booked() {
    for announced in [TEN_FOR_TEN, Distribution { cash: dec!(0.3), ..Distribution::default() }] {
        let mut desk = on_the_morning(10.0, Some(announced));
        let (cash, ex_date) = (desk.book().cash, day(desk.date));
        trade_at(&mut desk, "09:31:00", 10.0, 10.0);
        assert!(desk.notices()[0].contains("does not bear that out"), "{:?}", desk.notices());

        // The gateway's history still lists it on the next day.
        desk.open("2025-06-06");
        let distribution = Some(announced);
        let action =
            CorporateAction { symbol: symbol(A), day: ex_date, distribution, rights: None, is_delisted: false };
        desk.send("09:00:01", Event::Broker(Report::Actions(vec![action]))).unwrap();
        assert_eq!((desk.book().held(symbol(A)), desk.book().cash), (Shares(4700), cash));
        assert!(!desk.records.iter().any(|record| matches!(record.fact, Fact::Distributed { .. })));
    }
}

#[test]
fn a_quote_bears_out_an_announcement_that_outdated_details_contradicted() {
    let mut desk = on_the_morning(10.0, Some(TEN_FOR_TEN));
    trade_at(&mut desk, "09:31:00", 5.0, 5.0);
    assert_eq!((desk.book().held(symbol(A)), desk.book().positions[&symbol(A)].mark), (Shares(9400), price(5.0)));
    assert_eq!((desk.instance().stage, desk.instance().exits.len()), (Stage::Auto, 0));
}

#[test]
fn an_ex_date_that_nobody_announced_or_that_was_announced_wrongly_is_no_loss() {
    for announced in [None, Some(TEN_FOR_TEN)] {
        let mut desk = on_the_morning(7.5, announced);
        let equity = desk.book().equity();
        trade_at(&mut desk, "09:31:00", 7.5, 7.5);
        assert_eq!((desk.book().held(symbol(A)), desk.book().equity()), (Shares(6110), equity));
        assert_eq!((desk.instance().stage, desk.instance().exits.len()), (Stage::Auto, 0));
        assert!(desk.notices().last().unwrap().contains("taken for 0.25 CNY and 0.3 new shares a share"));
    }
}

#[test]
fn a_low_reference_price_that_the_quotes_contradict_books_nothing_and_hides_no_loss() {
    let mut desk = on_the_morning(7.5, None);
    trade_at(&mut desk, "09:31:00", 10.0, 9.0);
    assert_eq!((desk.book().held(symbol(A)), desk.instance().exits.len()), (Shares(4700), 1));
}

#[test]
fn a_stock_dividend_is_taxed_at_par_and_shares_from_reserves_are_not() {
    // The 4,700 shares get 1,410 from profit, and they are sold within a month.
    for (stock_dividend, tax) in [(dec!(0.3), dec!(282)), (dec!(0), dec!(0))] {
        let desk = on_the_morning(5.0, Some(Distribution { stock_dividend, ..TEN_FOR_TEN }));
        let position = &desk.book().positions[&symbol(A)];
        assert_eq!(qlive_execution::books::dividend_tax(position, Shares(9400), |_| dec!(0.2)), tax);
    }
}

#[test]
fn an_announcement_that_comes_after_the_close_is_booked_at_that_close() {
    let mut desk = Harness::new(Stage::Auto, Timing::Close);
    desk.trade_the_close("2025-06-04");
    desk.date = "2025-06-05";
    trade_at(&mut desk, "15:00:00", 5.0, 5.1);
    let details = InstrumentDay { reference: price(5.0), distribution: Some(TEN_FOR_TEN), ..desk.details(A) };
    desk.send("15:10:00", Event::Instruments(vec![details])).unwrap();
    assert_eq!((desk.book().held(symbol(A)), desk.book().positions[&symbol(A)].mark), (Shares(9400), price(5.1)));
}

fn announce(desk: &mut Harness, time: &str, ex_date: &str, distribution: Distribution) {
    let distribution = Some(distribution);
    let action =
        CorporateAction { symbol: symbol(A), day: day(ex_date), distribution, rights: None, is_delisted: false };
    desk.send(time, Event::Broker(Report::Actions(vec![action]))).unwrap();
}

#[test]
fn an_unannounced_dividend_of_one_tick_is_no_loss() {
    let mut desk = on_the_morning(9.99, None);
    let (cash, equity) = (desk.book().cash, desk.book().equity());
    trade_at(&mut desk, "09:31:00", 9.99, 9.99);
    assert_eq!((desk.book().cash, desk.book().equity()), (cash + dec!(47), equity));
}

#[test]
fn a_close_that_was_averaged_below_the_last_trade_is_no_dividend() {
    let mut desk = Harness::new(Stage::Auto, Timing::Close);
    desk.trade_the_close("2025-06-04");
    desk.score_as("15:05:00", [(A, 2.0), (B, 1.0), (C, 0.0)], 9.98);
    let cash = desk.book().cash;
    desk.date = "2025-06-05";
    let details = InstrumentDay { reference: price(9.98), ..desk.details(A) };
    desk.send("09:00:00", Event::Instruments(vec![details])).unwrap();
    desk.send("09:00:01", Event::Broker(Report::Actions(Vec::new()))).unwrap();
    trade_at(&mut desk, "09:31:00", 9.98, 9.98);
    assert_eq!((desk.book().cash, desk.book().positions[&symbol(A)].mark), (cash, price(9.98)));
}

#[test]
fn a_late_announcement_for_a_day_on_which_the_price_did_not_fall_is_refused() {
    for announced in [TEN_FOR_TEN, Distribution { cash: dec!(0.05), ..Distribution::default() }] {
        for is_next_day in [false, true] {
            let mut desk = on_the_morning(10.0, None);
            let cash = desk.book().cash;
            desk.quote("15:00:00", [10.0; 3]);
            desk.score("15:05:00", [A, B, C]);
            if is_next_day {
                desk.date = "2025-06-06";
                desk.restart("15:06:00");
            }
            announce(&mut desk, "15:10:00", "2025-06-05", announced);
            desk.send("15:20:00", Event::Tick).unwrap();
            assert_eq!((desk.book().held(symbol(A)), desk.book().cash), (Shares(4700), cash));
        }
    }
}

#[test]
fn an_ex_date_that_the_daemon_missed_is_booked_only_if_the_price_can_have_come_from_it() {
    for (reference, held) in [(10.0, 4700), (5.4, 9400)] {
        let mut desk = Harness::new(Stage::Auto, Timing::Close);
        desk.trade_the_close("2025-06-04");
        desk.score("15:05:00", [A, B, C]);
        desk.date = "2025-06-06";
        let details = InstrumentDay { reference: price(reference), ..desk.details(A) };
        desk.send("09:00:00", Event::Instruments(vec![details])).unwrap();
        announce(&mut desk, "09:00:01", "2025-06-05", TEN_FOR_TEN);
        assert_eq!(desk.book().held(symbol(A)), Shares(held));
        assert_eq!(desk.notices().iter().any(|text| text.contains("do not bear that out")), held == 4700);
    }
}
