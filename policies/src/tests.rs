use std::fs;

use qlive_contracts::{
    Calendar, Distribution, InstrumentDay, Level, Money, Price, PriceLimits, Quote, RefusalCode, Shares, Side, files,
};
use qlive_testkit::{day, price, symbol};
use rust_decimal::dec;

use crate::*;

fn market() -> MarketPolicy {
    (**Library::built_in().market(ids::MARKET).unwrap()).clone()
}

fn board(name: &str) -> Board {
    market().board(symbol(name)).unwrap().clone()
}

fn limits(name: &str, on: &str, reference: f64, listing: Listing) -> Option<(f64, f64)> {
    board(name).price_limits(day(on), price(reference), listing).map(|l| (l.up.as_f64(), l.down.as_f64()))
}

#[test]
fn boards_follow_exchange_and_prefix() {
    let market = market();
    for (name, symbols) in [
        ("sse_main", "SH600000 SH601398 SH603019 SH605499"),
        ("star", "SH688981 SH689009"),
        ("szse_main", "SZ000001 SZ001391 SZ002594 SZ003816 SZ004001"),
        ("chinext", "SZ300750 SZ301236 SZ302132"),
        ("bse", "BJ920002 BJ430047 BJ835185 BJ872925"),
        ("sse_etf", "SH510300 SH518880 SH563000 SH588000 SH589000"),
        ("szse_etf", "SZ159915 SZ158001"),
    ] {
        for text in symbols.split(' ') {
            assert_eq!(market.board(symbol(text)).unwrap().name, name, "{text}");
        }
    }
    for text in ["SH000001", "SH000300", "SZ399001", "SZ980017", "SH900901", "SZ200002", "SH514000"] {
        assert!(market.board(symbol(text)).is_none(), "{text}");
    }
    assert_eq!((board("SH600000").tick, board("SH510300").tick), (Price(10), Price(1)));
}

#[test]
fn the_day_has_its_phases_and_no_cancel_windows() {
    let sessions = market().sessions;
    for (time, orders, cancels) in [
        ("09:14:59", false, false),
        ("09:15:00", true, true),
        ("09:19:59", true, true),
        ("09:20:00", true, false),
        ("09:25:00", false, false),
        ("09:30:00", true, true),
        ("11:30:00", false, false),
        ("13:00:00", true, true),
        ("14:56:59", true, true),
        ("14:57:00", true, false),
        ("15:00:00", false, false),
    ] {
        let phase = sessions.phase(time.parse().unwrap());
        assert_eq!((phase.takes_orders(), phase.takes_cancels()), (orders, cancels), "{time}");
    }
    assert_eq!(sessions.trading_millis("11:29:50".parse().unwrap(), "13:00:05".parse().unwrap()), 15_000);
}

#[test]
fn closing_auctions_began_on_different_days() {
    let market = market();
    for (name, on, phase) in [
        ("SH600000", "2018-08-17", Phase::Continuous),
        ("SH600000", "2018-08-20", Phase::ClosingAuction),
        ("SH510300", "2026-07-03", Phase::Continuous),
        ("SH510300", "2026-07-06", Phase::ClosingAuction),
        ("SZ000001", "2018-08-17", Phase::ClosingAuction),
    ] {
        assert_eq!(market.phase(&board(name), day(on).at("14:58:00".parse().unwrap())), phase, "{name} {on}");
    }
}

#[test]
fn buys_follow_the_boards_lots() {
    for (name, valid, invalid) in [
        ("SH600000", &[100, 200, 1_000_000][..], &[0, -100, 99, 150, 1_000_100][..]),
        ("SZ300750", &[100, 300_000], &[101, 300_100]),
        ("SH688981", &[200, 201, 100_000], &[100, 199, 100_001]),
        ("BJ920002", &[100, 101, 1_000_000], &[99, 1_000_001]),
        ("SH510300", &[100, 1_000_000], &[50, 101]),
    ] {
        let allowed = |&quantity: &i64| board(name).lot.check(Side::Buy, Shares(quantity), Shares::ZERO).is_ok();
        assert!(valid.iter().all(allowed) && !invalid.iter().any(allowed), "{name}");
    }
}

#[test]
fn an_odd_remainder_is_sold_whole() {
    let valid = |name, held: i64| -> Vec<i64> {
        let lot = board(name).lot;
        (0..=held + 100).filter(|&q| lot.check(Side::Sell, Shares(q), Shares(held)).is_ok()).collect()
    };
    assert_eq!(valid("SH600000", 299), [99, 100, 199, 200, 299]);
    assert_eq!(valid("SH600000", 300), [100, 200, 300]);
    assert_eq!(valid("SZ000001", 99), [99]);
    assert_eq!(valid("SH688981", 199), [199]);
    assert_eq!(valid("SH688981", 203), [200, 201, 202, 203]);
    assert_eq!(valid("BJ920002", 99), [99]);
    assert_eq!(valid("BJ920002", 102), [100, 101, 102]);
}

#[test]
fn limits_round_half_up_and_move_at_least_a_tick() {
    let main = |reference| limits("SH600000", "2025-06-03", reference, Listing::default());
    assert_eq!(main(4.35), Some((4.79, 3.92)));
    assert_eq!(main(1.15), Some((1.27, 1.04)));
    assert_eq!(main(8.45), Some((9.30, 7.61)));
    assert_eq!(main(0.04), Some((0.05, 0.03)));
    assert_eq!(limits("SH510300", "2025-06-03", 3.955, Listing::default()), Some((4.351, 3.56)));
}

#[test]
fn beijing_rounds_its_limits_inward() {
    let bse = |reference| limits("BJ920002", "2025-11-03", reference, Listing::default());
    assert_eq!(bse(84.63), Some((110.01, 59.25)));
    assert_eq!(bse(2.85), Some((3.70, 2.00)));
    assert_eq!(bse(0.70), Some((0.91, 0.49)));
}

#[test]
fn limit_rates_are_dated() {
    for (name, on, risk_warning, up) in [
        ("SH600000", "2026-07-03", true, 10.5),
        ("SH600000", "2026-07-06", true, 11.0),
        ("SZ000001", "2026-07-03", true, 10.5),
        ("SZ300750", "2020-08-21", false, 11.0),
        ("SZ300750", "2020-08-21", true, 10.5),
        ("SZ300750", "2020-08-24", true, 12.0),
        ("SH688981", "2019-07-22", true, 12.0),
        ("BJ920002", "2021-11-15", false, 13.0),
    ] {
        let listing = Listing { risk_warning, ..Listing::default() };
        assert_eq!(limits(name, on, 10.0, listing).unwrap().0, up, "{name} {on}");
    }
}

#[test]
fn new_listings_have_their_own_limits() {
    let on_day = |name, on, days| limits(name, on, 10.0, Listing { days_listed: Some(days), ..Listing::default() });
    assert_eq!(on_day("SH600930", "2025-07-22", 4), None);
    assert_eq!(on_day("SH600930", "2025-07-23", 5), Some((11.0, 9.0)));
    assert_eq!(on_day("SH601059", "2023-02-01", 0), Some((14.4, 6.4)));
    assert_eq!(on_day("SH601059", "2023-02-02", 1), Some((11.0, 9.0)));
    assert_eq!(on_day("SH688041", "2022-08-12", 0), None);
    assert_eq!(on_day("BJ920002", "2025-11-03", 0), None);
    assert_eq!(on_day("BJ920002", "2025-11-04", 1), Some((13.0, 7.0)));
}

#[test]
fn the_cage_is_two_percent_or_ten_ticks() {
    let bound = |name, on, side, base| board(name).cage_bound(day(on), side, price(base)).map(Price::as_f64);
    assert_eq!(bound("SH600000", "2025-06-03", Side::Buy, 20.0), Some(20.4));
    assert_eq!(bound("SH600000", "2025-06-03", Side::Buy, 3.0), Some(3.1));
    assert_eq!(bound("SH600000", "2025-06-03", Side::Sell, 3.0), Some(2.9));
    assert_eq!(bound("SH688981", "2025-06-03", Side::Buy, 3.0), Some(3.06));
    assert_eq!(bound("BJ920002", "2025-11-03", Side::Buy, 20.0), Some(21.0));
    assert_eq!(bound("BJ920002", "2025-11-03", Side::Sell, 1.0), Some(0.9));
    assert_eq!(bound("SH600000", "2023-04-07", Side::Buy, 20.0), None);
    assert_eq!(bound("SZ300750", "2020-08-24", Side::Sell, 20.0), Some(19.6));
    assert_eq!(bound("SH510300", "2025-06-03", Side::Buy, 4.0), None);
}

#[test]
fn the_cage_binds_only_aggressive_prices_in_continuous_trading() {
    let name = symbol("SH600000");
    let on = day("2025-06-03");
    let limits = Some(PriceLimits { down: price(18.0), up: price(22.0) });
    let details = InstrumentDay {
        symbol: name,
        day: on,
        reference: price(20.0),
        limits,
        suspended: false,
        distribution: None,
        profile: Default::default(),
    };
    let mut quote = Quote::untraded(name, on.at("10:00:00".parse().unwrap()), price(20.0));
    let code = |quote: &Quote, limit, phase| {
        board("SH600000").check_price(Side::Buy, price(limit), phase, &details, quote).err().map(|r| r.code)
    };
    assert_eq!(code(&quote, 20.4, Phase::Continuous), None);
    assert_eq!(code(&quote, 20.41, Phase::Continuous), Some(RefusalCode::PriceCage));
    assert_eq!(code(&quote, 18.0, Phase::Continuous), None);
    assert_eq!(code(&quote, 22.0, Phase::ClosingAuction), None);
    assert_eq!(code(&quote, 22.01, Phase::ClosingAuction), Some(RefusalCode::PriceLimit));
    assert_eq!(code(&quote, 20.005, Phase::Continuous), Some(RefusalCode::Tick));

    // The base falls back from the best ask to the best bid, the last trade and the reference.
    quote.last = price(20.1);
    quote.volume = Shares(100);
    assert_eq!(quote.touch(Side::Buy), price(20.1));
    quote.bids[0] = Level { price: price(20.2), size: Shares(100) };
    assert_eq!(quote.touch(Side::Buy), price(20.2));
    quote.asks[0] = Level { price: price(20.3), size: Shares(100) };
    assert_eq!((quote.touch(Side::Buy), quote.touch(Side::Sell)), (price(20.3), price(20.2)));
}

#[test]
fn the_ex_rights_price_takes_out_cash_and_bonus() {
    let distribution = Distribution { cash: dec!(0.5), bonus_shares: dec!(0.3), ..Distribution::default() };
    assert_eq!(ex_rights_price(price(20.0), distribution, Price(10)), price(15.0));
}

#[test]
fn fees_are_dated_and_stamp_duty_is_on_sells() {
    let cost = Library::built_in().cost(ids::COST).unwrap();
    let fees = |class, on, side, value: i64| cost.fees(class, day(on), side, Money::from(value));
    assert_eq!(fees(FeeClass::Stock, "2025-06-03", Side::Buy, 10_000), dec!(5.10));
    assert_eq!(fees(FeeClass::Stock, "2025-06-03", Side::Sell, 10_000), dec!(10.10));
    assert_eq!(fees(FeeClass::Stock, "2023-08-25", Side::Sell, 10_000), dec!(15.10));
    assert_eq!(fees(FeeClass::Stock, "2023-08-28", Side::Sell, 1_000_000), dec!(760));
    assert_eq!(fees(FeeClass::Stock, "2022-04-28", Side::Buy, 10_000), dec!(5.20));
    assert_eq!(fees(FeeClass::BseStock, "2022-04-28", Side::Buy, 10_000), dec!(5.25));
    assert_eq!(fees(FeeClass::Etf, "2025-06-03", Side::Sell, 10_000), dec!(5));
    assert_eq!(fees(FeeClass::Stock, "2025-06-03", Side::Buy, 0), dec!(0));
}

#[test]
fn a_users_policy_must_be_locked_and_then_cannot_change() {
    let folder = tempfile::tempdir().unwrap();
    Library::write_built_in(folder.path()).unwrap();
    let built_in = fs::read_to_string(folder.path().join("cost_retail_v1.yaml")).unwrap();
    let own = built_in.replace("cost_retail_v1", "net_v1").replace("fees: true", "fees: false");
    let path = folder.path().join("net.yaml");
    fs::write(&path, &own).unwrap();
    assert!(Library::open(folder.path()).unwrap_err().cause.contains("net_v1 is not locked"));

    assert_eq!(Library::lock_new(folder.path()).unwrap().len(), 1);
    fs::write(&path, format!("\u{feff}{}", own.replace('\n', "\r\n"))).unwrap();
    let cost = Library::open(folder.path()).unwrap().cost("net_v1").unwrap();
    let fees = |class, on| cost.fees(class, day(on), Side::Buy, dec!(1_000_000));
    assert_eq!(fees(FeeClass::Stock, "2025-06-03"), dec!(250) + dec!(10) + dec!(34.1) + dec!(20));
    assert_eq!(fees(FeeClass::Stock, "2023-08-25"), dec!(250) + dec!(10) + dec!(48.7) + dec!(20));
    assert_eq!(fees(FeeClass::BseStock, "2025-06-03"), dec!(250) + dec!(10) + dec!(125) + dec!(20));

    fs::write(&path, own.replace("5.00", "0")).unwrap();
    assert!(Library::open(folder.path()).unwrap_err().cause.contains("frozen"));
    assert!(Library::lock_new(folder.path()).is_err());
    fs::write(&path, built_in.replace("5.00", "0")).unwrap();
    assert!(Library::lock_new(folder.path()).unwrap_err().cause.contains("cost_retail_v1 is frozen"));
}

#[test]
fn a_bad_policy_value_names_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let text =
        "id: r\nkind: risk\nrules:\n  max_order_value: 1\n  max_position_weight: 25\n  max_quote_age_seconds: 1\n";
    fs::write(folder.path().join("r.yaml"), text).unwrap();
    let message = Library::lock_new(folder.path()).unwrap_err().to_string();
    assert!(["r.yaml", "25 is not between 0 and 1", "line 5"].iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn the_calendar_stops_at_its_end_and_warns_before() {
    let calendar = built_in_calendar();
    assert_eq!(calendar.between(day("2025-01-01"), day("2025-12-31")).len(), 243);
    assert_eq!(calendar.between(day("2026-01-01"), day("2026-12-31")).len(), 242);
    assert_eq!(calendar.next_trading_day(day("2026-02-13")), Ok(day("2026-02-24")));
    assert_eq!(calendar.previous_trading_day(day("2026-10-08")), Ok(day("2026-09-30")));
    assert_eq!(calendar.is_trading_day(day("2026-10-10")), Ok(false));
    assert!(calendar.next_trading_day(day("2027-12-31")).is_err());
    assert!(calendar.is_trading_day(day("2028-01-04")).is_err());
    assert_eq!(calendar_warning(&calendar, day("2027-11-29")), None);
    assert!(calendar_warning(&calendar, day("2027-11-30")).unwrap().contains("calendar.yaml"));

    let with_closure = BUILT_IN_CALENDAR.replace("2026-10-07,", "2026-10-07, 2027-01-01,");
    assert!(files::parse_yaml::<Calendar>(&with_closure, "c").unwrap_err().cause.contains("move last_day"));
    let extended: Calendar = files::parse_yaml(&with_closure.replace("2026-12-31", "2027-01-31"), "c").unwrap();
    assert_eq!(extended.next_trading_day(day("2026-12-31")), Ok(day("2027-01-04")));
}

#[test]
fn provisional_days_continue_a_calendar_and_change_none_of_its_own() {
    let confirmed_until = |last: &str, closed: &str| -> Calendar {
        files::parse_yaml(&format!("{{first_day: 2026-01-01, last_day: {last}, closed: [{closed}]}}"), "c").unwrap()
    };
    let released = confirmed_until("2026-12-31", "2026-12-30");
    let whole = with_provisional_days(released.clone());
    assert_eq!(whole.between(day("2027-01-01"), day("2027-12-31")).len(), 243);
    assert_eq!(whole.next_trading_day(day("2026-12-29")), Ok(day("2026-12-31")));
    assert_eq!(whole.next_trading_day(day("2026-12-31")), Ok(day("2027-01-04")));
    assert_eq!(whole.next_trading_day(day("2027-02-04")), Ok(day("2027-02-15")));
    assert_eq!(provisional_warning(&released, day("2026-11-29")), None);
    for today in ["2026-11-30", "2027-06-01"] {
        assert!(provisional_warning(&released, day(today)).unwrap().contains("provisional from 2027-01-01"));
    }

    let partly = confirmed_until("2027-02-05", "2027-01-01, 2027-02-04");
    assert_eq!(first_provisional_day(&partly), Some(day("2027-02-06")));
    let trading_days = ["2027-02-03", "2027-02-05", "2027-02-15"].map(day);
    assert_eq!(with_provisional_days(partly).between(day("2027-02-03"), day("2027-02-15")), trading_days);

    for last in ["2026-06-30", "2027-12-31", "2028-12-31"] {
        let own = confirmed_until(last, "");
        assert_eq!(provisional_warning(&own, day(last)), None);
        assert_eq!(with_provisional_days(own.clone()), own);
    }
}
