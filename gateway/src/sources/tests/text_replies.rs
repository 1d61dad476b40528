//! Real replies of Tencent and Sina.

use super::*;

fn from_tencent(path: &Path) -> Snapshots {
    tencent::read_quotes(&gbk_text(path)).unwrap()
}

fn from_sina(path: &Path) -> Snapshots {
    sina::read_quotes(&gbk_text(path)).unwrap()
}

#[test]
fn both_vendors_give_the_same_close_but_for_tencents_rounding() {
    let feeds = fixture!("feeds");
    let tencent = from_tencent(&feeds.join("tencent/2026-09-18_close.txt"));
    let sina = from_sina(&feeds.join("sina/2026-09-18_close.txt"));
    assert_eq!((tencent.usable.len(), sina.usable.len()), (5, 5));
    for (one, other) in tencent.usable.iter().zip(&sina.usable) {
        assert_eq!((&one.name, one.status), (&other.name, other.status));
        let (one, other) = (one.quote, other.quote);
        let cents =
            |quote: Quote| [quote.last, quote.reference, quote.open, quote.high, quote.low].map(|it| (it.0 + 5) / 10);
        assert_eq!(cents(one), cents(other));
        assert!((one.volume.0 - other.volume.0).abs() <= 50 && (one.amount_cents - other.amount_cents).abs() <= 50);
        for (one, other) in one.bids.iter().chain(&one.asks).zip(other.bids.iter().chain(&other.asks)) {
            assert!(one.price == other.price && (one.size.0 - other.size.0).abs() <= 50, "{one:?} {other:?}");
        }
    }
    let stock = find(&sina, "SH600519");
    assert_eq!((stock.name.as_deref(), stock.quote.volume), (Some("贵州茅台"), Shares(2_489_087)));
    assert_eq!((stock.quote.last, stock.quote.bids[0]), (price(1257.12), level(1257.12, 831)));
    assert_eq!(find(&tencent, "SH000001").quote.volume, Shares(48_571_250_700));
    assert_eq!(find(&tencent, "SH000001").limits, None);
}

#[test]
fn volume_is_in_shares_on_every_board() {
    let feeds = fixture!("feeds");
    let close = from_tencent(&feeds.join("more/tencent/2026-09-30_close.txt"));
    let kinds = from_tencent(&feeds.join("tencent/2026-11-20_kinds.txt"));
    let states = from_tencent(&feeds.join("tencent/states.txt"));
    // The line from Hong Kong is passed over.
    assert_eq!(close.usable.len(), 3);
    for (snapshots, name, volume, bid) in [
        (&close, "SH600519", 3_833_100, level(1258.62, 1400)),
        (&close, "SH688707", 15_315_020, level(10.78, 9200)),
        (&close, "SH510300", 495_854_400, level(4.432, 2_212_400)),
        (&kinds, "SH111024", 38_063_000, level(195.0, 520)),
        (&kinds, "BJ920006", 2_168_500, level(16.27, 6500)),
        (&states, "SH688981", 18_660_976, level(119.98, 50_600)),
        (&states, "SZ300059", 1_139_645_600, level(25.63, 6_871_300)),
    ] {
        let quote = find(snapshots, name).quote;
        assert_eq!((quote.volume, quote.bids[0]), (Shares(volume), bid), "{name}");
    }
    assert_eq!(find(&close, "SH688707").quote.amount_cents, 16_397_339_300);
    assert_eq!(find(&close, "SH600519").limits, limits(1112.02, 1359.14));
    let more = from_sina(&feeds.join("more/sina/states.txt"));
    let quote = find(&more, "SZ000001").quote;
    assert_eq!((quote.last, quote.volume, quote.bids[0]), (price(11.51), Shares(97_164_359), level(11.5, 31_000)));
    assert_eq!(find(&more, "SH000300").quote.volume, Shares(18_992_416_600));
}

#[test]
fn a_real_price_of_size_zero_is_no_sealed_limit() {
    let feeds = fixture!("feeds");
    let states = from_tencent(&feeds.join("tencent/states.txt"));
    let more = from_tencent(&feeds.join("more/tencent/states.txt"));
    assert_eq!(first_news(find(&states, "SH600519")).quotes[0].asks[0], level(1465.02, 1));
    let [up, down] =
        [find(&states, "SH600101"), find(&more, "SH603601")].map(|snapshot| first_news(snapshot).quotes[0]);
    assert_eq!((up.bids[0], up.asks[0]), (level(14.32, 6_793_600), Level::default()));
    assert_eq!((down.bids[0], down.asks[0]), (Level::default(), level(19.06, 125_895_200)));
}

#[test]
fn a_time_that_runs_on_stops_at_lunch_and_at_the_close() {
    let states = from_tencent(&fixture!("feeds/tencent/states.txt"));
    for (name, time) in
        [("SH601857", "2026-04-22 11:30:00"), ("SZ300059", "2024-11-15 15:00:00"), ("SH513500", "2026-09-02 14:56:56")]
    {
        assert_eq!(first_news(find(&states, name)).quotes[0].at, moment(time));
    }
    // The closing auction's book may still be shown after 15:00, and its last price is not the close.
    let mut auction = find(&states, "SZ000858");
    auction.quote.at = moment("2026-09-02 15:00:02");
    let mut today = DayOfQuotes::new(day("2026-09-02"));
    today.take(vec![auction], &rules(), |_| Profile::default());
    assert!(!today.is_final(symbol("SZ000858"), &rules().market.sessions));
}

#[test]
fn suspended_and_dead_codes_give_no_quote_whatever_their_date() {
    let feeds = fixture!("feeds");
    let tencent = ["tencent/2026-11-20_kinds.txt", "tencent/states.txt", "more/tencent/states.txt"];
    let [kinds, states, more] = tencent.map(|file| from_tencent(&feeds.join(file)));
    let [sina, more_sina] = ["sina/states.txt", "more/sina/states.txt"].map(|file| from_sina(&feeds.join(file)));
    for (snapshots, name, status) in [
        (&kinds, "SH118065", Status::Suspended),
        (&kinds, "SZ123001", Status::NotListed),
        (&kinds, "SH600349", Status::NotListed),
        (&states, "SZ002731", Status::Suspended),
        (&states, "SZ000003", Status::NotListed),
        (&more, "SZ300104", Status::Suspended),
        (&sina, "SH600001", Status::NotListed),
        (&more_sina, "BJ430047", Status::NotListed),
    ] {
        let snapshot = find(snapshots, name);
        assert_eq!(snapshot.status, status, "{name}");
        let news = first_news(snapshot);
        assert!(news.quotes.is_empty() && news.details.iter().all(|details| details.suspended), "{name}");
    }
    assert!(first_news(find(&states, "SZ002731")).details[0].profile.has_risk_warning());
    // Neither an unknown code nor a future has a snapshot.
    assert_eq!((kinds.usable.len(), sina.usable.len()), (7, 3));
    assert_eq!(from_sina(&feeds.join("sina/index_future.txt")), Snapshots::default());
}

#[test]
fn limits_that_a_source_lacks_come_from_the_rules_and_equal_the_exchanges() {
    let feeds = fixture!("feeds");
    let tencent = from_tencent(&feeds.join("tencent/2026-09-18_close.txt"));
    let sina = from_sina(&feeds.join("sina/2026-09-18_close.txt"));
    for (with_limits, without) in tencent.usable.into_iter().zip(sina.usable) {
        assert_eq!(without.limits, None);
        assert_eq!(first_news(without).details[0].limits, with_limits.limits);
    }
    let auction = first_news(find(&from_sina(&feeds.join("sina/states.txt")), "SH601318"));
    assert_eq!((auction.details[0].limits, auction.quotes[0].last), (limits(44.58, 54.48), Price::ZERO));
    assert_eq!((auction.quotes[0].bids[0], auction.quotes[0].asks[0]), (level(49.2, 187_700), level(49.2, 187_700)));
}

#[test]
fn volume_does_not_step_back_on_a_change_of_source() {
    let feeds = fixture!("feeds");
    let rounded = find(&from_tencent(&feeds.join("tencent/2026-09-18_close.txt")), "SH600519");
    let exact = find(&from_sina(&feeds.join("sina/2026-09-18_close.txt")), "SH600519");
    assert!(exact.quote.volume < rounded.quote.volume);
    let mut today = DayOfQuotes::new(day("2026-09-18"));
    let [first, second] = [rounded, exact].map(|snapshot| today.take(vec![snapshot], &rules(), |_| Profile::default()));
    assert_eq!((second.quotes[0].volume, second.quotes[0].at), (first.quotes[0].volume, first.quotes[0].at));
    assert_eq!(second.details, []);
}

#[test]
fn yesterdays_prices_are_not_todays() {
    let mut stale = find(&from_tencent(&fixture!("feeds/tencent/2026-09-18_close.txt")), "SH600519");
    let mut today = DayOfQuotes::new(day("2026-09-21"));
    for time in ["2026-09-18 16:14:36", "2026-09-21 09:15:02"] {
        stale.quote.at = moment(time);
        assert_eq!(today.take(vec![stale.clone()], &rules(), |_| Profile::default()), News::default());
    }
}

#[test]
fn an_answer_with_no_statement_is_a_refusal() {
    for text in ["", "Kinsoku jikou desu!", "<html>Forbidden</html>"] {
        assert!(matches!(sina::read_quotes(text), Err(SourceError::Refused(_))));
        assert!(matches!(tencent::read_quotes(text), Err(SourceError::Refused(_))));
    }
    assert!(matches!(tencent::read_bars(b"", symbol("SZ300059"), ""), Err(SourceError::Refused(_))));
}

#[test]
fn tencents_daily_bar_has_its_close_second() {
    let reply = fs::read(fixture!("feeds/tencent/daily_bars.json")).unwrap();
    let bar = tencent::read_bars(&reply, symbol("SZ300059"), "qfq").unwrap()[&day("2024-10-10")];
    assert_eq!([bar.open, bar.high, bar.low, bar.close], [24.1, 24.56, 19.92, 20.55].map(price));
    assert_eq!((bar.volume, bar.amount_cents), (Shares(2_386_326_700), 5_197_314_060_000));
}
