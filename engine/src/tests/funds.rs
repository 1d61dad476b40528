//! ETFs: their ticks and fees, same-day resale, splits and merges.

use super::*;

const DOMESTIC: &str = "SH510300";
const FOREIGN: &str = "SH513100";

fn tell(desk: &mut Harness, time: &str, reference: f64) {
    let details = [DOMESTIC, FOREIGN].map(|name| {
        let profile = Profile { same_day_resale: Some(name == FOREIGN), ..Profile::default() };
        InstrumentDay { reference: price(reference), limits: None, profile, ..desk.details(name) }
    });
    desk.send(time, Event::Instruments(details.to_vec())).unwrap();
}

fn quote(desk: &mut Harness, time: &str, reference: f64, last: f64) {
    desk.volume += if time < "09:25:00" { 0 } else { 1_000_000 };
    let quotes = [DOMESTIC, FOREIGN].map(|name| {
        let untraded = Quote::untraded(symbol(name), desk.at(time), price(reference));
        let mut quote = Quote { last: price(last), volume: Shares(desk.volume), ..untraded };
        quote.asks[0] = Level { price: price(last), size: Shares(500_000) };
        quote.bids[0] = Level { price: price(last - 0.001), size: Shares(500_000) };
        quote
    });
    desk.send(time, Event::Quotes(quotes.to_vec())).unwrap();
}

/// It has bought 9,400 of each at 5.001 on 2025-06-04.
fn after_the_open() -> Harness {
    let limits = [("daily_loss", "{limit: \"0.05\", switch: reduce_only}")];
    let mut desk = Harness::with_rules(rules_with(&limits), "2025-06-03");
    desk.deploy("16:00:00", desk.own(spec(Timing::Open, "standard")), Stage::Auto).unwrap();
    desk.score_as("16:00:00", [(DOMESTIC, 2.0), (FOREIGN, 1.0), (C, 0.0)], 5.0);
    desk.date = "2025-06-04";
    tell(&mut desk, "09:00:00", 5.0);
    ["09:20:00", "09:25:00"].into_iter().for_each(|time| quote(&mut desk, time, 5.0, 5.001));
    desk
}

#[test]
fn a_fund_pays_commission_alone_and_may_have_same_day_resale() {
    let mut desk = after_the_open();
    assert_eq!(desk.book().cash, dec!(100_000) - dec!(2) * (dec!(47_009.40) + dec!(11.75)));
    quote(&mut desk, "10:00:00", 5.0, 5.001);
    desk.throw("10:00:01", Strength::Flatten, HaltScope::Everything);
    ["10:00:03", "10:00:06", "10:00:09"].into_iter().for_each(|time| quote(&mut desk, time, 5.0, 5.001));
    assert_eq!([DOMESTIC, FOREIGN].map(|name| desk.book().held(symbol(name))), [Shares(9400), Shares::ZERO]);
    assert_eq!(desk.book().cash, dec!(5957.70) + dec!(47_000) - dec!(11.75));
}

#[test]
fn a_split_or_a_merge_is_no_loss_and_no_gain() {
    for (reference, units) in [(1.0, 47_000), (4.366, 10_765), (10.0, 4700)] {
        let mut desk = after_the_open();
        quote(&mut desk, "15:00:00", 5.0, 5.0);
        desk.score_as("15:05:00", [(DOMESTIC, 2.0), (FOREIGN, 1.0), (C, 0.0)], 5.0);
        let equity = desk.book().equity();
        (desk.date, desk.volume) = ("2025-06-05", 0);
        tell(&mut desk, "09:00:00", reference);
        desk.send("09:00:01", Event::Broker(Report::Actions(Vec::new()))).unwrap();
        quote(&mut desk, "09:31:00", reference, reference);
        assert_eq!(desk.book().held(symbol(DOMESTIC)), Shares(units));
        // Each holding may lose a fraction of a unit.
        assert!((desk.book().equity() - equity).abs() <= price(reference).yuan() * dec!(2));
        assert_eq!((desk.instance().stage, desk.switches().len()), (Stage::Auto, 0));
    }
}
