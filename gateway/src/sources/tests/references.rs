//! Reference prices that are worked out from dividends or from adjusted bars, against the exchanges' own.

use std::collections::BTreeMap;

use qlive_contracts::{Bar, Day, Symbol, bundle::Universe};
use qlive_market::{Provider, instrument_day, is_index};

use super::*;

type Bars = BTreeMap<Day, Bar>;

fn real_bars(provider: &Provider, symbol: Symbol) -> Bars {
    let rules = rules();
    let history = provider.load_bars(&Universe::Instruments(vec![symbol]), &[], 0).unwrap();
    let bar = |&day: &Day| {
        let row = history.at_close(day, &rules.as_of).unwrap();
        Some((day, instrument_day(row, 0, rules.market.board(symbol).unwrap())?.1?))
    };
    history.days().iter().filter_map(bar).collect()
}

fn without_references(bars: &Bars) -> Bars {
    bars.iter().map(|(&day, &bar)| (day, Bar { reference: Price::ZERO, ..bar })).collect()
}

#[test]
fn tdxs_dividends_give_the_exchanges_reference_prices() {
    let (feeds, daily) = (fixture!("feeds"), Provider::open(&fixture!("cn-daily")).unwrap());
    for (name, file) in
        [("SH600519", "tdx/actions_SH600519.body.hex"), ("SH600000", "more/tdx/actions_SH600000.body.hex")]
    {
        let real = real_bars(&daily, symbol(name));
        let mut bars = without_references(&real);
        tdx::set_references(&mut bars, &tdx::read_actions(&hex_bytes(&feeds.join(file))).unwrap()).unwrap();
        let differing = bars.iter().zip(real.values()).skip(1).filter(|((_, bar), real)| bar != real);
        let differing: Vec<_> = differing.map(|((&day, bar), real)| (day, real.reference - bar.reference)).collect();
        // The exchange spread this dividend over shares that had been bought back too. TDX does not give those.
        let known = (name == "SH600519").then_some((day("2025-06-26"), price(0.07)));
        assert_eq!(differing, Vec::from_iter(known));
    }
}

/// A source may multiply by a factor, or add the dividends back.
fn adjusted(real: &Bars, adds_dividends: bool) -> Bars {
    let (mut factor, mut added, mut previous_close) = (2.5, 0.0, None);
    let adjust = |(&day, bar): (&Day, &Bar)| {
        let reference = bar.reference.as_f64();
        let close = previous_close.replace(bar.close.as_f64()).unwrap_or(reference);
        if adds_dividends && close < reference * 1.1 {
            added += (close - reference) * factor;
        } else {
            factor *= close / reference;
        }
        let [open, high, low, close] =
            [bar.open, bar.high, bar.low, bar.close].map(|it| price(it.as_f64() * factor + added));
        (day, Bar { open, high, low, close, ..*bar })
    };
    real.iter().map(adjust).collect()
}

#[test]
fn tencents_adjusted_bars_give_the_exchanges_reference_prices() {
    let daily = Provider::open(&fixture!("cn-daily")).unwrap();
    let members = daily.recent_members(&Universe::Market("all".to_owned())).unwrap();
    for adds_dividends in [false, true] {
        let (mut ex_dates, mut wrong) = (0, Vec::new());
        for &symbol in members.iter().filter(|&&symbol| !is_index(symbol)).step_by(4) {
            let real = real_bars(&daily, symbol);
            let mut bars = without_references(&real);
            tencent::set_references(&mut bars, &adjusted(&real, adds_dividends)).unwrap();
            for ((day, bar), before) in real.iter().skip(1).zip(real.values()) {
                ex_dates += usize::from(bar.reference != before.close);
                wrong.extend(
                    (bars[day] != *bar).then(|| format!("{symbol} {day} {} {}", bars[day].reference, bar.reference)),
                );
            }
        }
        assert!(ex_dates > 300);
        assert_eq!(wrong, [""; 0], "of {ex_dates}, adding: {adds_dividends}");
    }
}
