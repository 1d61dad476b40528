//! What moves an account without a trade, and disagreements with the broker.

use super::{floor::*, *};

impl BrokerHarness {
    /// Opens `date` as an ex-date of A, on which 10.00 becomes 7.50.
    fn ex_date(&mut self, date: &'static str) {
        self.open(date);
        let distribution = Some(Distribution { cash: dec!(0.25), bonus_shares: dec!(0.3), ..Distribution::default() });
        let details = InstrumentDay { reference: price(7.5), limits: None, distribution, ..self.details(A) };
        self.send("09:00:00", Event::Instruments(vec![details])).unwrap();
    }
}

fn action(name: &str, date: &str) -> CorporateAction {
    CorporateAction { symbol: symbol(name), day: day(date), distribution: None, rights: None, is_delisted: false }
}

#[test]
fn an_ex_date_is_neither_a_loss_nor_a_mismatch_whenever_its_parts_arrive() {
    for cash_comes_first in [false, true] {
        let mut floor = BrokerHarness::invested();
        let equity = floor.book().equity();
        floor.ex_date("2025-06-05");
        floor.read_twice("09:11:00");
        assert_eq!((floor.book().cash_due(), floor.book().sellable(symbol(A))), (dec!(1175), Shares(4700)));
        for (time, is_cash) in [("10:00:00", cash_comes_first), ("11:00:00", !cash_comes_first)] {
            floor.assert_agreed();
            assert_eq!(floor.book().equity(), equity);
            if is_cash {
                floor.cash += dec!(1175);
            } else {
                floor.shares.insert(symbol(A), 6110);
            }
            floor.read_twice(time);
        }
        floor.assert_agreed();
        assert_eq!(
            (floor.book().equity(), floor.book().dues.len(), floor.book().sellable(symbol(A))),
            (equity, 0, Shares(6110))
        );
    }
}

#[test]
fn an_ex_date_that_was_slept_through_is_filled_in_once() {
    let mut floor = BrokerHarness::invested();
    let equity = floor.book().equity();
    floor.cash += dec!(1175);
    floor.date = "2025-06-09";
    let details = InstrumentDay { reference: price(9.75), ..floor.details(A) };
    floor.send("09:00:00", Event::Instruments(vec![details])).unwrap();
    assert!(
        floor
            .queries
            .iter()
            .any(|query| matches!(query, Query::Actions { symbols, .. } if symbols.contains(&symbol(A))))
    );
    let paid = Some(Distribution { cash: dec!(0.25), bonus_shares: dec!(0), ..Distribution::default() });
    let actions = ["2025-06-04", "2025-06-06", "2025-06-20"]
        .map(|date| CorporateAction { distribution: paid, ..action(A, date) });
    for time in ["09:11:00", "09:12:00"] {
        floor.tell(time, Report::Actions(actions.to_vec()));
        floor.read_twice(time);
    }
    floor.assert_agreed();
    assert_eq!((floor.book().equity(), floor.book().positions[&symbol(A)].mark), (equity, price(9.75)));
}

#[test]
fn after_a_day_away_the_account_is_not_judged_until_the_gateway_has_told_of_ex_dates_or_will_not() {
    for does_answer in [true, false] {
        let mut floor = BrokerHarness::invested();
        floor.cash += dec!(1175);
        floor.date = "2025-06-09";
        let details = InstrumentDay { reference: price(9.75), ..floor.details(A) };
        floor.send("09:20:00", Event::Instruments(vec![details])).unwrap();
        let unassigned = floor.account().unassigned.cash;
        floor.read_twice("09:20:00");
        floor.read_twice("09:21:00");
        assert_eq!((floor.account().unassigned.cash, &floor.account().disagreement), (unassigned, &None));

        if does_answer {
            let paid = Some(Distribution { cash: dec!(0.25), ..Distribution::default() });
            floor.tell(
                "09:22:00",
                Report::Actions(vec![CorporateAction { distribution: paid, ..action(A, "2025-06-06") }]),
            );
        }
        for time in ["09:22:00", "09:23:00", "09:24:00", "09:25:00", "09:26:00", "09:27:00"] {
            floor.read_twice(time);
        }
        floor.assert_agreed();
        assert_eq!(floor.account().unassigned.cash - unassigned, if does_answer { dec!(0) } else { dec!(1175) });
    }
}

#[test]
fn dividend_tax_is_owed_from_the_sale_and_paid_when_the_broker_takes_it_at_whatever_rate() {
    for (taken, movements) in [(dec!(235), &[][..]), (dec!(117.50), &["dividend_tax alpha 117.50"])] {
        let mut floor = BrokerHarness::invested();
        floor.ex_date("2025-06-05");
        floor.cash += dec!(1175);
        floor.shares.insert(symbol(A), 6110);
        floor.read_twice("09:11:00");
        floor.score("15:05:00", [C, B, A]);
        floor.begin("2025-06-06");
        floor.fill("09:31:01", 2, 6110);
        assert_eq!(floor.book().cash_due(), dec!(-235));
        floor.push("15:01:00", 3, BrokerState::Expired, 0);
        floor.open("2025-06-09");
        floor.cash -= taken;
        floor.read_twice("09:11:00");
        floor.assert_agreed();
        assert_eq!(
            (floor.book().cash_due(), floor.movements()),
            (dec!(0), movements.iter().map(|it| it.to_string()).collect())
        );
    }
}

#[test]
fn a_paper_book_pays_dividend_tax_by_how_long_it_held() {
    for (eve, date, tax) in
        [("2025-07-03", "2025-07-04", 235.0), ("2025-07-04", "2025-07-07", 117.5), ("2026-06-04", "2026-06-05", 0.0)]
    {
        let mut desk = Harness::new(Stage::Auto, Timing::Close);
        desk.trade_the_close("2025-06-04");
        desk.open("2025-06-05");
        let distribution = Some(Distribution { cash: dec!(0.25), bonus_shares: dec!(0), ..Distribution::default() });
        desk.send(
            "09:00:00",
            Event::Instruments(vec![InstrumentDay { distribution, reference: price(9.75), ..desk.details(A) }]),
        )
        .unwrap();
        desk.date = eve;
        desk.score("15:05:00", [C, B, A]);
        desk.trade_the_close(date);
        let (cash, tax) = (desk.book().cash, Money::try_from(tax).unwrap());
        desk.open("2026-06-08");
        assert_eq!((desk.book().cash, desk.book().cash_due()), (cash - tax, dec!(0)), "{date}");
    }
}

#[test]
fn cash_is_booked_by_its_cause_or_as_unexplained_and_what_the_unassigned_book_cannot_bear_is_a_disagreement() {
    // Two orders worth 94,000 leave room for fees of 0.10 + 2 x 5.00 + 47.00.
    for (date, change, booked) in [
        ("2025-06-05", dec!(-57.10), Some("fee_correction alpha -57.10")),
        ("2025-06-05", dec!(14.10), Some("fee_correction alpha 14.10")),
        ("2025-06-05", dec!(-57.11), Some("unexplained - -57.11")),
        ("2025-06-05", dec!(57.11), Some("unexplained - 57.11")),
        ("2025-06-05", dec!(1_000_000), Some("transfer - 1000000.00")),
        ("2025-06-05", dec!(1_000_100), None),
        ("2025-06-05", dec!(-50_000), Some("transfer - -50000.00")),
        ("2025-06-05", dec!(-50_100), None),
        ("2025-06-23", dec!(120.55), Some("interest - 120.55")),
        ("2025-06-19", dec!(120.55), Some("unexplained - 120.55")),
        ("2025-06-23", dec!(220.55), Some("unexplained - 220.55")),
        ("2025-06-05", dec!(-50_000.01), None),
    ] {
        let mut floor = BrokerHarness::invested();
        floor.open(date);
        floor.tell("09:00:00", Report::Actions(Vec::new()));
        floor.cash += change;
        floor.read_twice("09:11:00");
        assert_eq!(
            (floor.movements().first().map(String::as_str), floor.differences().is_some()),
            (booked, booked.is_none()),
            "{change}"
        );
    }
}

#[test]
fn a_reading_that_lags_or_an_evenings_wrong_balance_is_no_disagreement() {
    let mut floor = BrokerHarness::buying();
    for time in ["09:31:01", "09:31:20", "09:31:40"] {
        let lagging = floor.reading(time);
        floor.fill(time, 0, 1000);
        floor.tell(time, Report::Account(lagging.into()));
    }
    assert!(floor.differences().is_none() && floor.engine.is_reconciled());
    floor.cash -= dec!(62_345.67);
    floor.read_twice("19:00:00");
    assert!(floor.differences().is_none() && !floor.engine.is_reconciled());
    floor.cash += dec!(62_345.67);
    floor.read("19:01:00");
    floor.assert_agreed();
}

#[test]
fn cash_out_on_reverse_repo_is_no_loss_and_cannot_be_spent() {
    let mut floor = BrokerHarness::linked(&[]);
    floor.deploy("16:00:00", live(Timing::Open), Stage::Auto).unwrap();
    floor.score("16:00:00", [A, B, C]);
    (floor.cash, floor.lent) = (dec!(29_998.80), dec!(120_000));
    floor.open("2025-06-04");
    floor.read_twice("09:11:00");
    floor.quote("09:31:00", [10.0; 3]);
    floor.read("09:31:00");
    assert_eq!((floor.sent[0].quantity, floor.book().equity()), (Shares(1400), dec!(100_000)));
    (0..2).for_each(|order| floor.push("15:01:00", order, BrokerState::Expired, 0));
    floor.open("2025-06-05");
    (floor.cash, floor.lent) = (dec!(150_005.38), dec!(0));
    floor.read_twice("09:11:00");
    floor.assert_agreed();
    assert_eq!(floor.movements(), ["repo_interest - -1.20", "repo_interest - 6.58"]);
}

#[test]
fn a_disagreement_blocks_orders_through_restarts_until_a_person_settles_what_was_shown() {
    let mut floor = BrokerHarness::linked(&[(C, 100)]);
    floor.deploy("16:00:00", live(Timing::Open), Stage::Auto).unwrap();
    let holdings = vec![SetHolding { symbol: symbol(C), quantity: None, price: None }];
    floor.command("16:00:00", Command::Adopt { instance: name(), holdings }).unwrap();
    floor.score("16:00:00", [C, A, B]);
    floor.open("2025-06-04");
    floor.shares.insert(symbol(C), 330);
    floor.cash -= dec!(77.77);
    floor.read_twice("09:11:00");
    assert_eq!(
        floor.differences().unwrap(),
        ["the broker has 230 more of SH600003 than the books", "the broker has 77.77 CNY less than the books"]
    );
    let number = floor.account().disagreement.as_ref().unwrap().number;
    floor.cash += dec!(77.77);
    floor.restart("09:31:00");
    floor.quote("09:31:00", [10.0; 3]);
    floor.read("09:31:00");
    assert_eq!((floor.differences().unwrap().len(), floor.obstacles()), (1, vec![Some(RefusalCode::Disagreement)]));
    assert!(floor.command("09:31:01", Command::Settle { number, instance: None }).is_err());
    floor.settle("09:31:01", None).unwrap();
    assert!(floor.sent.is_empty());
    floor.read("09:31:02");
    floor.assert_agreed();
    assert_eq!((floor.sent.len(), floor.account().unassigned.held(symbol(C))), (1, Shares(230)));
}

#[test]
fn manual_trades_are_unassigned_and_selling_an_instances_shares_is_a_disagreement() {
    let mut floor = BrokerHarness::invested();
    floor.begin("2025-06-05");
    let book = floor.book().clone();
    floor.trade("10:00:00", None, (Side::Buy, symbol(C), 300));
    floor.read("10:00:00");
    floor.assert_agreed();
    assert_eq!((floor.book(), floor.account().unassigned.held(symbol(C))), (&book, Shares(300)));

    floor.trade("10:01:00", None, (Side::Sell, symbol(A), 700));
    floor.read("10:01:00");
    assert_eq!(floor.differences().unwrap(), ["the instances hold 700 of SH600001 that are no longer in the account"]);
    floor.settle("10:02:00", None).unwrap();
    floor.read("10:02:00");
    floor.assert_agreed();
    assert_eq!((floor.book().held(symbol(A)), floor.book().equity()), (Shares(4000), book.equity()));
}

#[test]
fn adopted_shares_are_capital_and_the_waiting_plan_is_made_again() {
    let mut floor = BrokerHarness::linked(&[(A, 3000), (C, 500)]);
    floor.deploy("16:00:00", live(Timing::Open), Stage::Approve).unwrap();
    floor.score("16:00:00", [A, B, C]);
    floor.decide("16:01:00", Verdict::Approved, &[]).unwrap();
    let adopt = |shares: Option<i64>| Command::Adopt {
        instance: name(),
        holdings: vec![SetHolding { symbol: symbol(A), quantity: shares.map(Shares), price: None }],
    };
    assert!(floor.command("16:02:00", adopt(Some(3001))).is_err());
    [None, None, Some(2000), Some(2000)]
        .into_iter()
        .for_each(|shares| floor.command("16:02:00", adopt(shares)).unwrap());
    let instance = &floor.engine.state.instances[&name()];
    assert_eq!(
        (instance.capital_added, instance.book.equity(), instance.book.sellable(symbol(A))),
        (dec!(20_000), dec!(120_000), Shares(2000))
    );

    floor.score("16:03:00", [A, B, C]);
    let open: Vec<_> = floor
        .engine
        .state
        .plans
        .values()
        .map(|open| (open.plan.id.as_str(), open.undecided(), open.plan.lines[0].symbol))
        .collect();
    assert_eq!(open, [("alpha-20250604-V2", 1, symbol(B))]);
    floor.read("16:03:00");
    floor.assert_agreed();
}

#[test]
fn a_delisted_holding_is_written_off_and_a_rights_issue_is_told_once() {
    let mut floor = BrokerHarness::invested();
    floor.begin("2025-06-05");
    let rights = CorporateAction { rights: Some((dec!(0.3), price(6.5))), ..action(B, "2025-06-18") };
    for time in ["09:32:00", "09:33:00"] {
        floor.tell(
            time,
            Report::Actions(vec![CorporateAction { is_delisted: true, ..action(A, "2025-06-05") }, rights]),
        );
        floor.read_twice(time);
        floor.assert_agreed();
        floor.shares.insert(symbol(A), 0);
    }
    let notices: Vec<&str> = floor.engine.state.notices.iter().map(|notice| &notice.text[..45]).collect();
    assert_eq!(
        notices,
        ["SH600001 has been delisted, and holdings of i", "SZ300002 has a rights issue of 0.3 a share at"]
    );
    assert_eq!((floor.book().positions.len(), floor.account().unassigned.positions.len()), (1, 0));
}

#[test]
fn a_round_dividend_that_comes_the_evening_before_is_no_deposit() {
    let mut floor = BrokerHarness::invested();
    floor.cash += dec!(4700);
    floor.read_twice("20:00:00");
    floor.open("2025-06-05");
    let distribution = Some(Distribution { cash: dec!(1), bonus_shares: dec!(0), ..Distribution::default() });
    let details = InstrumentDay { distribution, reference: price(9.0), ..floor.details(A) };
    floor.send("09:00:00", Event::Instruments(vec![details])).unwrap();
    floor.read_twice("09:11:00");
    floor.assert_agreed();
    assert_eq!(
        (floor.movements().len(), floor.book().dues.len(), floor.account().unassigned.cash),
        (0, 0, dec!(50_000))
    );
}

#[test]
fn a_correction_that_was_taken_for_a_dividend_is_put_right_when_the_dividend_comes() {
    let mut floor = BrokerHarness::invested();
    let cash = floor.book().cash;
    floor.open("2025-06-05");
    let distribution = Some(Distribution { cash: dec!(0.01), bonus_shares: dec!(0), ..Distribution::default() });
    let details = InstrumentDay { distribution, ..floor.details(A) };
    floor.send("09:00:00", Event::Instruments(vec![details])).unwrap();
    floor.cash += dec!(40.55);
    floor.read_twice("09:11:00");
    assert_eq!(floor.movements(), ["fee_correction alpha -6.45"]);
    // By then no trade is recent enough to be corrected.
    for date in ["2025-06-06", "2025-06-09", "2025-06-10"] {
        floor.open(date);
        floor.read_twice("09:11:00");
    }
    floor.cash += dec!(47);
    floor.read_twice("10:00:00");
    floor.assert_agreed();
    assert_eq!(floor.book().cash, cash + dec!(87.55));
    floor.cash += dec!(47);
    floor.read_twice("11:00:00");
    assert_eq!(floor.book().cash, cash + dec!(87.55), "it comes once");
}

#[test]
fn a_won_new_issue_goes_to_the_unassigned_book_and_is_told_and_trading_goes_on() {
    let mut floor = BrokerHarness::invested();
    let book = floor.book().clone();
    floor.open("2025-06-05");
    floor.cash -= dec!(11_725);
    floor.shares.insert(symbol("SH688999"), 500);
    floor.read_twice("09:11:00");
    floor.assert_agreed();
    assert_eq!((floor.book().cash, floor.account().unassigned.cash), (book.cash, dec!(38_275)));
    let told = floor.notices().join("\n");
    assert!(told.contains("500 SH688999") && told.contains("11725.00 CNY"), "{told}");
}

#[test]
fn each_withdrawal_is_told() {
    let mut floor = BrokerHarness::invested();
    floor.open("2025-06-05");
    for time in ["09:11:00", "10:11:00"] {
        floor.cash -= dec!(20_000);
        floor.read_twice(time);
    }
    assert_eq!(floor.notices().iter().filter(|text| text.contains("20000.00 CNY")).count(), 2);
}

#[test]
fn a_dividend_that_comes_with_a_correction_or_an_odd_debit_counts_once() {
    // The dividend is 47.00. Whether it comes with the other amount or later, the instance gets it once.
    for (other, own_part) in [(dec!(-40.55), dec!(-40.55)), (dec!(-11_725.50), dec!(0))] {
        for comes_together in [true, false] {
            let mut floor = BrokerHarness::invested();
            let cash = floor.book().cash;
            floor.open("2025-06-05");
            let distribution =
                Some(Distribution { cash: dec!(0.01), bonus_shares: dec!(0), ..Distribution::default() });
            let details = InstrumentDay { distribution, ..floor.details(A) };
            floor.send("09:00:00", Event::Instruments(vec![details])).unwrap();
            floor.cash += other + if comes_together { dec!(47) } else { dec!(0) };
            floor.read_twice("09:11:00");
            floor.cash += if comes_together { dec!(0) } else { dec!(47) };
            floor.read_twice("10:00:00");
            floor.assert_agreed();
            assert_eq!((floor.book().cash - cash, floor.book().cash_due()), (dec!(47) + own_part, dec!(0)), "{other}");
        }
    }
}

#[test]
fn two_dividends_that_were_taken_as_paid_and_come_together_count_once() {
    // Each is 470.00. They come later, alone or with a correction of the fees.
    for correction in [dec!(0), dec!(-4.37)] {
        let mut floor = BrokerHarness::invested();
        let cash = floor.book().cash;
        floor.open("2025-06-05");
        let distribution = Some(Distribution { cash: dec!(0.1), ..Distribution::default() });
        let details = [A, B].map(|name| InstrumentDay { distribution, reference: price(9.9), ..floor.details(name) });
        floor.send("09:00:00", Event::Instruments(details.into())).unwrap();
        floor.cash -= dec!(11_725.50);
        floor.read_twice("09:11:00");
        assert_eq!(floor.book().cash - cash, dec!(940));
        floor.cash += dec!(940) + correction;
        floor.read_twice("10:00:00");
        floor.assert_agreed();
        assert_eq!(floor.book().cash - cash, dec!(940) + correction);
        assert_eq!(floor.engine.state().account.expected.presumed, []);
    }
}

#[test]
fn a_dividend_that_has_not_come_is_not_set_off_against_a_tax_that_nobody_charged() {
    let mut floor = BrokerHarness::invested();
    floor.ex_date("2025-06-05");
    floor.cash += dec!(1175);
    floor.shares.insert(symbol(A), 6110);
    floor.read_twice("09:11:00");
    // Up to 517.00 of tax may be charged by now. B's dividend of 235.00 is still to come when the fees are corrected.
    let distribution = Some(Distribution { cash: dec!(0.05), ..Distribution::default() });
    let details = InstrumentDay { distribution, reference: price(9.95), ..floor.details(B) };
    floor.send("09:12:00", Event::Instruments(vec![details])).unwrap();
    floor.cash -= dec!(4.37);
    floor.read_twice("09:13:00");
    assert_eq!(
        (floor.movements(), floor.book().cash_due()),
        (vec!["fee_correction alpha -4.37".to_owned()], dec!(235))
    );
}
