use std::{collections::BTreeMap, fs, path::Path};

use qlive_contracts::{Day, DayBars, Event, Hash, InstrumentDay, Quote, Shares, Symbol, bundle::Universe};
use qlive_policies::{AsOfPolicy, Library, Sessions, ids};
use qlive_testkit::{day, fixture, moment, price, symbol};
use rust_decimal::dec;
use tempfile::TempDir;

use crate::*;

fn as_of() -> AsOfPolicy {
    (**Library::built_in().as_of(ids::AS_OF).unwrap()).clone()
}

fn sessions() -> Sessions {
    Library::built_in().market(ids::MARKET).unwrap().sessions
}

pub(crate) fn written(data: &ProviderData) -> (TempDir, Provider) {
    let folder = tempfile::tempdir().unwrap();
    data.write(folder.path()).unwrap();
    let provider = Provider::open(folder.path()).unwrap();
    (folder, provider)
}

pub(crate) fn universe() -> Universe {
    Universe::Market("synthetic".into())
}

pub(crate) fn market(provider: &Provider, start: &str, end: &str) -> SimulatedMarket {
    let rules = Library::built_in().market(ids::MARKET).unwrap();
    SimulatedMarket::from_daily_bars(provider, day(start), day(end), rules, &as_of()).unwrap()
}

pub(crate) fn details(market: &SimulatedMarket, on: Day) -> Vec<InstrumentDay> {
    match market.steps(on).remove(0).event {
        Event::Instruments(details) => details,
        other => panic!("{other:?}"),
    }
}

fn quotes(market: &SimulatedMarket, on: Day) -> BTreeMap<Symbol, Vec<Quote>> {
    let mut by_symbol: BTreeMap<Symbol, Vec<Quote>> = BTreeMap::new();
    for step in market.steps(on) {
        if let Event::Quotes(quotes) = step.event {
            for quote in quotes {
                by_symbol.entry(quote.symbol).or_default().push(quote);
            }
        }
    }
    by_symbol
}

pub(crate) fn feed_bars(market: &SimulatedMarket, on: Day) -> DayBars {
    day_bars(on, quotes(market, on).values().map(|quotes| quotes.last().unwrap()), &sessions())
}

#[test]
fn the_synthetic_market_has_fixed_bits() {
    let hash = |seed| Hash::of(synthetic::generate(seed).files().into_values().flatten().collect::<Vec<u8>>());
    assert_eq!(hash(synthetic::DEMO_SEED).short(), "85ea8c5223ad");
    assert_ne!(hash(2), hash(synthetic::DEMO_SEED));
}

#[test]
fn the_synthetic_market_has_every_kind_of_day_and_all_are_legal() {
    let data = synthetic::generate(synthetic::DEMO_SEED);
    let (_folder, provider) = written(&data);
    let market = market(&provider, "2025-01-02", "2026-12-31");
    let mut seen: BTreeMap<&str, usize> = BTreeMap::new();
    for &on in market.days() {
        let quotes = quotes(&market, on);
        for details in details(&market, on) {
            let close = quotes.get(&details.symbol).map(|quotes| quotes.last().unwrap());
            let at_limit =
                |up: bool| close.zip(details.limits).is_some_and(|(q, l)| q.last == if up { l.up } else { l.down });
            for (kind, happened) in [
                ("suspended", details.suspended),
                ("no limits", !details.suspended && details.limits.is_none()),
                ("limit up", at_limit(true)),
                ("limit down", at_limit(false)),
                ("one price", close.is_some_and(|quote| quote.high == quote.low)),
                ("dividend", details.distribution.is_some()),
                ("bonus", details.distribution.is_some_and(|d| !d.bonus_shares.is_zero())),
            ] {
                *seen.entry(kind).or_default() += usize::from(happened);
            }
            assert_eq!(close.is_none(), details.suspended);
            assert!(!at_limit(true) || !close.unwrap().asks[0].is_quoted());
            assert!(!at_limit(false) || !close.unwrap().bids[0].is_quoted());
        }
        for quotes in quotes.values() {
            assert!(quotes.iter().all(|quote| quote.validate().is_ok()));
            assert!(quotes.windows(2).all(|pair| pair[1].follows(&pair[0])));
        }
    }
    assert!(seen.values().all(|&count| count >= 10), "{seen:?}");
    // Four listings, each with five free days: on every other day the bar stayed inside its limits.
    assert_eq!(seen["no limits"], 20);
}

#[test]
fn a_bar_is_invisible_until_it_is_final() {
    let (_folder, provider) = written(&synthetic::generate(1));
    let history = provider.load(&universe(), &[], 0).unwrap();
    let on = day("2025-06-03");
    let before = history.as_of(moment("2025-06-03 15:04:59"), &as_of());
    assert_eq!(before.day(on).unwrap_err(), NotAvailable::NotYet(on));
    let row = history.as_of(moment("2025-06-03 15:05:00"), &as_of()).day(on).unwrap();
    assert!(row.back_to(row.number() + 1).is_none());
    assert_eq!(row.back_to(row.number() - 1).unwrap().day(), day("2025-05-30"));
}

#[test]
fn membership_is_carried_for_a_bounded_time() {
    let mut data = synthetic::generate(1);
    data.markets = data.through(day("2026-03-02")).markets;
    let (_folder, provider) = written(&data);
    let history = provider.load(&universe(), &[], 0).unwrap();
    let members = |on| history.as_of(moment("2027-01-01 00:00:00"), &as_of()).day(day(on)).unwrap().members(2);
    let known = members("2026-03-02").unwrap();
    assert_eq!(known.carried_from, None);
    assert_eq!(members("2026-03-04").unwrap(), Members { carried_from: Some(day("2026-03-02")), ..known });
    assert!(matches!(members("2026-03-05"), Err(NotAvailable::Membership { .. })));
}

#[test]
fn feed_bars_continue_history_across_ex_dates_and_suspensions() {
    let data = synthetic::generate(1);
    let (_whole_folder, whole) = written(&data);
    let market = market(&whole, "2026-01-05", "2026-03-31");
    let fields = ["open", "high", "low", "close", "volume", "factor", "change"];
    let truth = whole.load(&universe(), &fields, 0).unwrap();
    for volume_unit in [1.0, 100.0] {
        let mut stale = data.through(day("2025-12-31"));
        let volumes = stale.instruments.iter_mut().flat_map(|i| i.fields.get_mut("volume").unwrap());
        for volume in volumes {
            *volume /= volume_unit;
        }
        let (_folder, provider) = written(&stale);
        let mut history = provider.load(&universe(), &fields, 0).unwrap();
        for &on in market.days() {
            history.append(&feed_bars(&market, on)).unwrap();
        }
        let number = history.days().len() - 1;
        let mut ex_dates = 0;
        for (index, &symbol) in history.symbols().iter().enumerate() {
            let true_index = truth.index_of(symbol).unwrap();
            let factor = |back: usize| truth.row(number - back).value("factor", true_index);
            ex_dates += usize::from(factor(0) > factor(market.days().len()));
            for field in fields {
                let unit = if field == "volume" { volume_unit } else { 1.0 };
                let built = history.row(number).value(field, index) * unit;
                let real = truth.row(number).value(field, true_index);
                assert!(
                    (built - real).abs() <= real.abs() * 1e-6 || (built.is_nan() && real.is_nan()),
                    "{symbol} {field}"
                );
            }
        }
        assert!(ex_dates >= 5);
    }
}

#[test]
fn feed_bars_are_refused_when_they_would_mislead() {
    let mut data = synthetic::generate(1);
    for stock in &mut data.instruments {
        stock.fields.insert("pe", stock.fields["close"].clone());
    }
    let (_whole_folder, whole) = written(&data);
    let bars = feed_bars(&market(&whole, "2026-01-05", "2026-01-05"), day("2026-01-05"));
    let (_folder, provider) = written(&data.through(day("2025-12-31")));
    let refusal = |field, bars: &DayBars| {
        provider.load(&universe(), &["factor", "volume", field], 0).unwrap().append(bars).err().map(|e| e.cause)
    };
    assert!(refusal("pe", &bars).unwrap().contains("no $pe"));
    assert_eq!(refusal("not_in_the_source", &bars), None);
    let few = DayBars { bars: bars.bars[..30].to_vec(), ..bars.clone() };
    assert!(refusal("open", &few).unwrap().contains("cover 30 of"));
    let cut_off = DayBars { unfinished: vec![bars.bars[0].symbol], ..bars };
    assert!(refusal("open", &cut_off).unwrap().contains("stopped before the close"));
}

#[test]
fn a_day_that_the_source_has_only_begun_to_write_is_dropped() {
    let data = synthetic::generate(1);
    let mut partial = data.through(day("2026-01-06"));
    let (_whole_folder, whole) = written(&partial);
    partial.instruments[20..].clone_from_slice(&data.through(day("2026-01-05")).instruments[20..]);
    let (_folder, provider) = written(&partial);
    for (provider, last) in [(whole, "2026-01-06"), (provider, "2026-01-05")] {
        let mut history = provider.load(&universe(), &[], 0).unwrap();
        history.drop_unfinished_day();
        assert_eq!(history.days().last(), Some(&day(last)));
    }
}

#[test]
fn damaged_provider_files_are_named() {
    let data = synthetic::generate(1).through(day("2025-02-28"));
    let open = "features/sh609900/open.day.bin";
    type Damage = fn(Vec<u8>) -> Vec<u8>;
    let cases: [(&str, Damage, &str); 9] = [
        (open, |bytes| bytes[..bytes.len() - 1].to_vec(), "bytes is not a row number"),
        (open, |_| Vec::new(), "0 bytes"),
        (open, |bytes| bytes[..bytes.len() - 4].to_vec(), "half updated"),
        (open, |bytes| [&f32::NAN.to_le_bytes(), &bytes[4..]].concat(), "NaN, is not a row"),
        (open, |bytes| [&1e30f32.to_le_bytes(), &bytes[4..]].concat(), "past the calendar"),
        (
            "calendars/day.txt",
            |bytes| [&bytes[..], b"2025-01-02\n"].concat(),
            "line 37: 2025-01-02 does not come after",
        ),
        ("calendars/day.txt", |bytes| [b"date\n", &bytes[..]].concat(), "line 1: \"date\" is not a date"),
        ("instruments/synthetic.txt", |_| b"SH609900\t2025-01-02\n".to_vec(), "line 1: expected an instrument"),
        ("instruments/synthetic.txt", |_| b"\n609900\t2025-01-02\t2025-02-03".to_vec(), "line 2: \"609900\""),
    ];
    for (file, damage, expected) in cases {
        let (folder, _) = written(&data);
        let path = folder.path().join(file);
        fs::write(&path, damage(fs::read(&path).unwrap())).unwrap();
        let loaded = Provider::open(folder.path()).and_then(|provider| provider.load(&universe(), &["open"], 0));
        let message = loaded.unwrap_err().to_string();
        let name = Path::new(file).file_name().unwrap().to_str().unwrap();
        assert!(message.contains(name) && message.contains(expected), "{message}");
    }
}

#[test]
fn real_ex_dates_come_from_the_reference_price_not_the_factor() {
    let provider = Provider::open(&fixture!("cn-daily")).unwrap();
    let market = market(&provider, "2025-01-02", "2025-12-31");
    let on = |name, date| details(&market, day(date)).into_iter().find(|d| d.symbol == symbol(name)).unwrap();
    // BYD gave two new shares and 3.974 CNY for each share.
    let split = on("SZ002594", "2025-07-29").distribution.unwrap();
    assert_eq!(split.bonus_shares, dec!(2));
    assert!((split.cash - dec!(3.974)).abs() < dec!(0.02), "{split:?}");
    // These two factors move with no corporate action.
    assert_eq!(on("SZ302132", "2025-02-18").distribution, None);
    assert_eq!(on("SZ000002", "2025-01-09").distribution, None);
    assert!(on("SH601088", "2025-08-05").suspended);
    assert_eq!(on("SH600930", "2025-07-16").limits, None);
}

#[test]
fn exchange_snapshots_build_the_days_real_bar() {
    let quotes = read_snapshots(&fixture!("cn-intraday/SH600519_2023-02-07_snapshots.csv")).unwrap();
    assert_eq!(quotes.len(), 5146);
    let on = day("2023-02-07");
    let bar = day_bars(on, quotes.last(), &sessions()).bars[0];
    let provider = Provider::open(&fixture!("cn-daily")).unwrap();
    let real = feed_bars(&market(&provider, "2023-02-07", "2023-02-07"), on);
    let real = real.bars.iter().find(|real| real.symbol == bar.symbol).unwrap();
    assert_eq!(
        (bar.reference, bar.open, bar.high, bar.low, bar.close),
        (real.reference, real.open, real.high, real.low, real.close)
    );
    assert_eq!((bar.close, bar.volume, bar.amount_cents), (price(1797.0), Shares(2_432_171), 437_367_173_548));

    let minutes = minute_bars(&quotes);
    // Nothing trades in the two minutes inside the closing auction.
    assert_eq!(minutes.len(), 238);
    assert_eq!((minutes[0].0, minutes[0].1.open), (moment("2023-02-07 09:31:00"), price(1808.08)));
    assert_eq!((minutes[119].0, minutes[119].1.close), (moment("2023-02-07 11:30:00"), price(1801.02)));
    assert_eq!((minutes[237].0, minutes[237].1.volume), (moment("2023-02-07 15:00:00"), Shares(40_203)));
}

#[test]
fn minute_bars_add_up_to_the_day_and_ignore_delayed_snapshots() {
    for (file, finished) in
        [("SH600519_2023-02-07", true), ("SZ002796_2026-06-16", false), ("SZ002796_2026-06-17", false)]
    {
        let quotes = read_snapshots(&fixture!(format!("cn-intraday/{file}_snapshots.csv"))).unwrap();
        let last = quotes.last().unwrap();
        let minutes = minute_bars(&quotes);
        let bars = || minutes.iter().map(|(_, bar)| bar);
        assert_eq!(bars().map(|bar| bar.volume).sum::<Shares>(), last.volume, "{file}");
        assert_eq!(bars().map(|bar| bar.amount_cents).sum::<i64>(), last.amount_cents, "{file}");
        assert_eq!(bars().map(|bar| bar.high).max(), Some(last.high), "{file}");
        assert_eq!(bars().map(|bar| bar.low).min(), Some(last.low), "{file}");
        assert!(bars().all(|bar| bar.low <= bar.open.min(bar.close) && bar.open.max(bar.close) <= bar.high));

        let delayed = (100..quotes.len()).flat_map(|n| [quotes[n], quotes[n - 100]]);
        let with_delayed: Vec<Quote> = quotes[..100].iter().copied().chain(delayed).collect();
        assert_eq!(minute_bars(&with_delayed), minutes, "{file}");

        // A recording that ends inside the closing auction does not know the close.
        let day = day_bars(last.at.day(), [last], &sessions());
        assert_eq!((day.bars.len(), day.unfinished.len()), if finished { (1, 0) } else { (0, 1) }, "{file}");
    }
}

#[test]
fn snapshot_files_read_as_saved_and_name_bad_cells() {
    let folder = tempfile::tempdir().unwrap();
    let read = |text: &str| {
        let path = folder.path().join("600000.SH_day.csv");
        fs::write(&path, text).unwrap();
        read_snapshots(&path)
    };
    let clean = "time,prev_close,open,high,low,last,cum_volume,cum_amount,bid1,bid1_size,ask1,ask1_size\n\
                 2025-06-03 09:30:03,10,10.1,10.2,10.1,10.2,500.0,5080,10.19,100,10.200000000000001,300\n";
    let quote = read(clean).unwrap()[0];
    assert_eq!((quote.symbol, quote.asks[0].price, quote.volume), (symbol("SH600000"), price(10.2), Shares(500)));
    let saved =
        format!("\u{feff}Export\r\n\r\n{};;;\r\n", clean.to_uppercase().replace(',', ";").replace('\n', "\r\n"));
    assert_eq!(read(&saved).unwrap(), [quote]);
    let message = read(&format!("Export\n{}", clean.replace("500.0", "many"))).unwrap_err().to_string();
    assert!(message.contains("line 3: column cum_volume: \"many\""), "{message}");
}

#[test]
fn a_resumed_day_starts_with_the_details_and_the_latest_snapshots() {
    let (_folder, provider) = written(&synthetic::generate(1));
    let steps = market(&provider, "2026-01-05", "2026-01-05").steps(day("2026-01-05"));
    let seen = steps[5].at;
    let resumed = steps_after(steps.clone(), seen);
    assert_eq!(resumed[0], Step { at: seen, event: steps[0].event.clone() });
    assert_eq!(resumed[1..], steps[5..]);
}

#[test]
fn a_member_with_no_row_is_missing_until_the_feed_explains_it() {
    let on = day("2026-01-06");
    let data = synthetic::generate(1);
    let (_whole_folder, whole) = written(&data);
    let mut feed = feed_bars(&market(&whole, "2026-01-06", "2026-01-06"), on);
    let mut partial = data.through(on);
    partial.instruments[1..4].clone_from_slice(&data.through(day("2026-01-05")).instruments[1..4]);
    let [traded, suspended, unknown] = [1, 2, 3].map(|at| data.instruments[at].symbol);
    feed.bars.retain(|bar| ![suspended, unknown].contains(&bar.symbol));
    feed.suspended = vec![suspended];
    let (_folder, provider) = written(&partial);
    // The list of all instruments ends each span at the last bar.
    for universe in [universe(), Universe::Market("all".into())] {
        let mut history = provider.load(&universe, &["factor", "volume"], 0).unwrap();
        let missing = |history: &History| -> Vec<Symbol> {
            history.at_close(on, &as_of()).unwrap().missing_rows().iter().map(|row| row.symbol).collect()
        };
        assert_eq!(missing(&history), [traded, suspended, unknown]);
        history.mark_suspensions(&feed);
        assert_eq!(missing(&history), [traded, unknown]);
        assert!(history.fill_missing_bars(&feed));
        assert_eq!(missing(&history), [unknown]);

        let row = history.at_close(on, &as_of()).unwrap();
        let [traded_at, suspended_at] = [traded, suspended].map(|symbol| history.index_of(symbol).unwrap());
        assert!([traded_at, suspended_at].iter().all(|index| row.members(0).unwrap().indices.contains(index)));
        let close = feed.bars.iter().find(|bar| bar.symbol == traded).unwrap().close;
        assert_eq!(row.raw_price("close", traded_at, price(0.01)), Some(close));
        assert!(row.value("close", suspended_at).is_nan());
    }
}
