use qlive_contracts::{Level, NewOrder, PlanId};
use qlive_policies::{Library, ids};
use qlive_testkit::{moment, price, symbol};

use super::*;
use crate::orders;

fn at(time: &str) -> Timestamp {
    moment(&format!("2025-06-03 {time}"))
}

fn order(number: u32, side: Side, quantity: i64, limit: f64, placed: &str) -> Order {
    let terms = NewOrder {
        id: OrderId { epoch: 1, number },
        instance: "a".parse().unwrap(),
        venue: qlive_contracts::Venue::Paper,
        plan: PlanId::new("p"),
        line: 1,
        symbol: symbol("SH600000"),
        side,
        quantity: Shares(quantity),
        limit: price(limit),
        arrival: Default::default(),
        fee_reserve: 0.into(),
        same_day_resale: false,
        missed_at: None,
        completes_line: true,
    };
    orders::place(terms, at(placed))
}

fn quote(time: &str, last: f64, volume: i64, bids: &[(f64, i64)], asks: &[(f64, i64)]) -> Quote {
    let levels = |given: &[(f64, i64)]| {
        std::array::from_fn(|n| {
            given.get(n).map_or(Level::default(), |&(p, size)| Level { price: price(p), size: Shares(size) })
        })
    };
    let untraded = Quote::untraded(symbol("SH600000"), at(time), price(10.0));
    Quote { last: price(last), volume: Shares(volume), bids: levels(bids), asks: levels(asks), ..untraded }
}

/// The fills, as (order, shares, price), of each snapshot after the first.
fn run(mut orders: Vec<Order>, quotes: &[Quote]) -> Vec<Vec<(u32, i64, f64)>> {
    let library = Library::built_in();
    let (sessions, policy) =
        (library.market(ids::MARKET).unwrap().sessions, library.execution(ids::EXECUTION).unwrap().paper);
    let mut venue = PaperVenue::default();
    let step = |pair: &[Quote]| {
        let matches = venue.match_orders(orders.iter().map(|order| (order, policy)), (&pair[0], &pair[1]), &sessions);
        for matched in &matches {
            orders.iter_mut().find(|order| order.terms.id == matched.order).unwrap().filled += matched.quantity;
        }
        matches.iter().map(|m| (m.order.number, m.quantity.0, m.price.as_f64())).collect()
    };
    quotes.windows(2).map(step).collect()
}

#[test]
fn a_crossing_order_walks_the_next_book_and_cannot_take_a_level_twice() {
    let book = |time| quote(time, 10.0, 1000, &[(9.99, 100)], &[(10.0, 300), (10.01, 200), (10.02, 900)]);
    let orders = vec![order(1, Side::Buy, 400, 10.01, "10:00:01"), order(2, Side::Buy, 500, 10.01, "10:00:01")];
    let fills = run(orders, &["09:59:58", "10:00:01", "10:00:04", "10:00:07", "10:00:40"].map(book));
    assert_eq!(fills[0], []);
    assert_eq!(fills[1], [(1, 300, 10.0), (1, 100, 10.01), (2, 100, 10.01)]);
    assert_eq!(fills[2], []);
    assert_eq!(fills[3], [(2, 300, 10.0), (2, 100, 10.01)]);
}

#[test]
fn a_resting_order_waits_for_the_queue_ahead_of_it() {
    let book = |time, last, volume| quote(time, last, volume, &[(9.98, 100)], &[(10.0, 500)]);
    let quotes = [
        book("10:00:00", 9.99, 1000),
        book("10:00:03", 9.99, 9000),
        book("10:00:06", 10.0, 9400),
        book("10:00:09", 10.0, 9700),
        book("10:00:12", 10.01, 10_100),
    ];
    let fills = run(vec![order(1, Side::Sell, 1000, 10.0, "10:00:01")], &quotes);
    assert_eq!(fills, [vec![], vec![], vec![(1, 150, 10.0)], vec![(1, 200, 10.0)]]);
}

#[test]
fn a_sealed_limit_fills_only_the_other_side() {
    let sealed = |time, volume| quote(time, 11.0, volume, &[(11.0, 900_000)], &[]);
    let orders = |placed| vec![order(1, Side::Buy, 100, 11.0, placed), order(2, Side::Sell, 100, 11.0, placed)];
    assert_eq!(run(orders("10:00:01"), &[sealed("10:00:00", 10), sealed("10:00:03", 5_000_000)]), [[(2, 100, 11.0)]]);
    assert_eq!(run(orders("14:58:00"), &[sealed("14:58:00", 10), sealed("15:00:00", 5000)]), [[(2, 100, 11.0)]]);
}

#[test]
fn an_auction_fills_at_its_one_price_up_to_a_share_of_its_volume() {
    let indicated = |time, volume| quote(time, 10.0, volume, &[(10.0, 9999)], &[(10.0, 9999)]);
    let printed = |time, volume| quote(time, 10.05, volume, &[(10.04, 100)], &[(10.06, 100)]);
    let orders = |placed| {
        vec![
            order(1, Side::Buy, 100, 10.04, placed),
            order(2, Side::Buy, 300, 10.2, placed),
            order(3, Side::Buy, 300, 10.05, placed),
        ]
    };
    let expected = [vec![], vec![(2, 300, 10.05), (3, 200, 10.05)], vec![]];
    let opening =
        [indicated("09:20:00", 0), indicated("09:24:57", 0), printed("09:25:01", 1000), printed("09:26:00", 1000)];
    assert_eq!(run(orders("09:20:01"), &opening), expected);
    let closing =
        [indicated("14:57:00", 50), indicated("14:59:57", 50), printed("15:00:02", 1050), printed("15:10:00", 9000)];
    assert_eq!(run(orders("14:57:15"), &closing), expected);
    // After an outage the auction's own volume is unknown, and no fill is invented.
    assert_eq!(run(orders("14:00:00"), &[printed("14:00:00", 50), printed("15:00:02", 9000)]), [[]]);
}

#[test]
fn nothing_fills_at_lunch_or_in_a_temporary_halt() {
    let book = |time, ask| quote(time, 10.0, 1000, &[(9.99, 100)], &[(ask, 300)]);
    let quotes = [book("11:29:58", 10.0), book("12:00:00", 10.0), book("13:00:03", 9.99)];
    assert_eq!(run(vec![order(1, Side::Buy, 100, 10.1, "11:29:59")], &quotes), [[], []]);
}
