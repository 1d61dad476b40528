use std::fs;

use qlive_contracts::{VolumeUnit, bundle::Universe};
use qlive_testkit::{day, fixture};

use super::{
    description::{Basis, Change, Conventions, FactorScale},
    ex_dates::ex_dates,
};
use crate::{
    provider::{Provider, ProviderData},
    synthetic,
    tests::{details, feed_bars, market, universe, written},
};

const FIELDS: [&str; 6] = ["close", "volume", "factor", "change", "amount", "vwap"];

fn plain() -> ProviderData {
    synthetic::generate(1)
}

/// Rewrites each traded day as `[close, factor, volume, change]`, given the previous traded day's exchange price.
fn rewritten(mut data: ProviderData, rewrite: impl Fn([f64; 4], f64) -> [f64; 4]) -> ProviderData {
    for stock in &mut data.instruments {
        let mut previous = f64::NAN;
        for row in 0..stock.fields["close"].len() {
            let names = ["close", "factor", "volume", "change"];
            let old = names.map(|name| f64::from(stock.fields[name][row]));
            if old[0].is_nan() {
                continue;
            }
            let new = rewrite(old, previous);
            previous = old[0] / old[1];
            for (name, value) in names.into_iter().zip(new) {
                stock.fields.get_mut(name).unwrap()[row] = value as f32;
            }
            for name in ["open", "high", "low", "vwap"] {
                stock.fields.get_mut(name).unwrap()[row] *= (new[1] / old[1]) as f32;
            }
        }
    }
    data
}

fn with_amounts(mut data: ProviderData, unit: f32) -> ProviderData {
    for stock in &mut data.instruments {
        let amounts =
            stock.fields["vwap"].iter().zip(&stock.fields["volume"]).map(|(vwap, volume)| vwap * volume / unit);
        stock.fields.insert("amount", amounts.collect());
    }
    data
}

/// A rounded adjusted close, an unadjusted change, lots and thousands of CNY.
fn as_the_community_has_it() -> ProviderData {
    rewritten(with_amounts(plain(), 1000.0), |[close, factor, volume, _], previous| {
        let price = close / factor;
        let rounded = (close * 1.37 * 100.0).round() / 100.0 / 25.0;
        [rounded, rounded / price, volume * factor / 100.0 / (rounded / price), price / previous - 1.0]
    })
}

/// Over the days, both folders must give the same references, limits, dividends and volumes. Returns the ex-dates.
fn assert_same_market(one: &Provider, other: &Provider, start: &str, end: &str) -> usize {
    let one = market(one, start, end);
    let other = market(other, start, end);
    let mut ex_dates = 0;
    for &on in one.days() {
        let mut bars = feed_bars(&one, on).bars.into_iter().zip(feed_bars(&other, on).bars);
        assert!(bars.all(|(one, other)| (one.volume - other.volume).0.abs() * 1_000_000 <= one.volume.0), "{on}");
        for (one, other) in details(&one, on).into_iter().zip(details(&other, on)) {
            // Only an adjusted change knows the issue price.
            if one.profile.listed_on != Some(on) {
                assert_eq!(one, other);
            }
            ex_dates += usize::from(one.distribution.is_some());
        }
    }
    ex_dates
}

#[test]
#[cfg_attr(debug_assertions, ignore = "it is slow without --release")]
fn every_way_of_writing_a_market_gives_the_same_exchange() {
    let (_folder, truth) = written(&plain());
    let without_change = |mut data: ProviderData| {
        for stock in &mut data.instruments {
            stock.fields.remove("change");
        }
        data
    };
    let percent = |[close, factor, volume, change]: [f64; 4], _| [close, factor, volume, change * 100.0];
    let in_cny = |[close, factor, volume, _]: [f64; 4], previous| [close, factor, volume, close / factor - previous];
    let raw_lots =
        |[close, factor, volume, change]: [f64; 4], _| [close * 3.0, factor * 3.0, volume * factor / 100.0, change];
    for (data, expected) in [
        (
            plain(),
            "volume is in shares; factor is cumulative; change is the adjusted return; ex-dates come from change",
        ),
        (as_the_community_has_it(), "lots of 100; amount is in units of 1000 CNY; factor is cumulative, and wobbles"),
        (as_the_community_has_it(), "change is the unadjusted return; ex-dates come from factor"),
        (without_change(as_the_community_has_it()), "no change field holds a return; ex-dates come from factor"),
        (rewritten(plain(), percent), "the adjusted return in percent; ex-dates come from change"),
        (rewritten(plain(), in_cny), "no change field holds a return"),
        (rewritten(with_amounts(plain(), 1.0), raw_lots), "lots of 100, not divided by the factor; amount is in CNY"),
    ] {
        let (_folder, provider) = written(&data);
        let found = provider.conventions().to_string();
        assert!(found.contains(expected), "{found}");
        assert!(assert_same_market(&truth, &provider, "2026-01-05", "2026-06-30") > 20);
    }
}

#[test]
#[cfg_attr(debug_assertions, ignore = "it is slow without --release")]
fn the_community_data_is_the_same_market_as_cn_daily() {
    let community = Provider::open(&fixture!("cn-community/data")).unwrap();
    let expected = Conventions {
        volume_unit: VolumeUnit::Lots,
        volume_unit_from: Basis::Data,
        volume_is_adjusted: true,
        amount_unit: Some(1000),
        factor_scale: FactorScale::FirstCloseIsOne,
        factor_is_rounded: true,
        change: Change::Unadjusted,
    };
    assert_eq!(community.conventions(), expected);
    let daily = Provider::open(&fixture!("cn-daily")).unwrap();
    assert!(assert_same_market(&daily, &community, "2025-01-02", "2025-12-31") > 400);
    let csi300 = Universe::Market("csi300".to_owned());
    assert!(community.passed_over_warning(&csi300).unwrap().unwrap().contains("SHT00018"));
    assert_eq!(daily.passed_over_warning(&csi300).unwrap(), None);
}

#[test]
fn a_unit_is_stated_only_where_the_data_cannot_tell() {
    let in_lots = |hundredths: f64| {
        rewritten(plain(), move |[close, factor, volume, change], _| {
            [close, factor, ((volume * factor / 100.0).round() + hundredths) / factor, change]
        })
    };
    let unit = |provider: &Provider| (provider.conventions().volume_unit, provider.conventions().volume_unit_from);
    let (_folder, fractional) = written(&in_lots(0.37));
    assert_eq!(unit(&fractional), (VolumeUnit::Lots, Basis::Data));
    let (_folder, whole) = written(&in_lots(0.0));
    assert_eq!(unit(&whole), (VolumeUnit::Shares, Basis::Assumed));
    assert!(whole.conventions().warning().unwrap().contains("--volume-unit"));
    assert_eq!(unit(&whole.with_volume_unit(Some(VolumeUnit::Lots)).unwrap()), (VolumeUnit::Lots, Basis::Stated));
    let (_folder, proved) = written(&as_the_community_has_it());
    assert!(proved.with_volume_unit(Some(VolumeUnit::Shares)).unwrap_err().cause.contains("in lots, not shares"));
}

#[test]
fn a_factor_that_the_prices_contradict_is_no_ex_date() {
    let ratios = |days: [(f32, f32); 2]| {
        let bars = days.into_iter().enumerate().map(|(row, (price, factor))| (row, price * factor, factor));
        ex_dates(bars).values().map(|ratio| (ratio * 1000.0).round() / 1000.0).collect::<Vec<f64>>()
    };
    assert_eq!(ratios([(30.0, 1.0), (10.2, 3.0)]), [0.333]);
    assert_eq!(ratios([(0.5, 1.0), (1.01, 0.5)]), [2.0]);
    assert!(ratios([(68.0, 1.0), (64.0, 5.98)]).is_empty());
    assert!(ratios([(6.96, 135.9), (7.05, 134.3)]).is_empty());
}

#[test]
fn feed_bars_continue_a_folder_in_its_own_conventions() {
    let data = as_the_community_has_it();
    let (_whole_folder, whole) = written(&data);
    let (_folder, stale) = written(&data.through(day("2025-12-31")));
    let market = market(&whole, "2026-01-05", "2026-03-31");
    let mut history = stale.load(&universe(), &FIELDS, 0).unwrap();
    let truth = whole.load(&universe(), &FIELDS, 0).unwrap();
    for &on in market.days() {
        history.append(&feed_bars(&market, on)).unwrap();
        let number = history.days().len() - 1;
        for (index, &symbol) in history.symbols().iter().enumerate() {
            // The simulated amount follows an invented path, and the folder's factor has its rounding.
            for (field, relative) in [("close", 2e-3), ("volume", 2e-3), ("change", 1e-4), ("amount", 0.2)] {
                let built = history.row(number).value(field, index);
                let real = truth.row(number).value(field, truth.index_of(symbol).unwrap());
                let is_near = (built - real).abs() <= real.abs() * relative + 1e-6;
                assert!(is_near || (built.is_nan() && real.is_nan()), "{on} {symbol} {field}: {built} for {real}");
            }
        }
    }
}

#[test]
fn a_name_that_is_no_instrument_is_passed_over_unless_it_has_features_in_the_period() {
    let (folder, provider) = written(&plain());
    let list = folder.path().join("instruments/synthetic.txt");
    let strangers = "SHT00018\t2025-01-02\t2025-01-03\nSH600837\t2025-01-02\t2025-01-03\n";
    fs::write(&list, strangers.to_owned() + &fs::read_to_string(&list).unwrap()).unwrap();
    assert!(provider.load(&universe(), &[], 0).is_ok());
    assert!(provider.passed_over_warning(&universe()).unwrap().unwrap().contains("SHT00018, SH600837"));
    assert!(provider.missing_field_warnings(&universe(), &["close"]).unwrap().is_empty());

    fs::create_dir(folder.path().join("features/sht00018")).unwrap();
    assert!(provider.load(&universe(), &[], 0).unwrap_err().to_string().contains("line 1: \"SHT00018\""));
    assert!(provider.load(&universe(), &[], 2).is_ok());
}
