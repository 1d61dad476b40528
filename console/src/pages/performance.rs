//! The return and the drawdown of one instance or of several together, against the benchmark and the backtest.

use std::collections::BTreeMap;

use maud::{Markup, html};
use qlive_contracts::{Day, Instance};
use qlive_reports::output::chart::Series;
use rust_decimal::prelude::ToPrimitive;

use crate::{
    charts::{PERCENT, figure, range_links, range_start},
    forms::Fields,
    review_cache::Curve,
    view::View,
};

/// Each day's returns of several instances, weighted by the equity with which each began the day.
#[derive(Default)]
struct Blend {
    /// Each day has the sum of the weighted returns, and the sum of the weights.
    days: BTreeMap<Day, (f64, f64)>,
}

impl Blend {
    /// `curve` starts from 1, and `weights` has the instance's equity before each day.
    fn add(&mut self, curve: &Curve, weights: &BTreeMap<Day, f64>) {
        let mut before = 1.0;
        for &(day, value) in curve {
            if let Some(weight) = weights.get(&day) {
                let (sum, total) = self.days.entry(day).or_default();
                *sum += (value / before - 1.0) * weight;
                *total += weight;
            }
            before = value;
        }
    }

    /// Compounds the returns from `start` on.
    fn growth(&self, start: Day) -> Curve {
        let mut value = 1.0;
        let compound = |(&day, &(sum, total)): (&Day, &(f64, f64))| {
            value *= 1.0 + if total > 0.0 { sum / total } else { 0.0 };
            (day, value - 1.0)
        };
        self.days.range(start..).map(compound).collect()
    }
}

fn drawdown(growth: &Curve) -> Curve {
    let mut peak = 1.0_f64;
    let fall = |&(day, gain): &(Day, f64)| {
        peak = peak.max(1.0 + gain);
        (day, (1.0 + gain) / peak - 1.0)
    };
    growth.iter().map(fall).collect()
}

pub(super) fn charts(view: &View<'_>, instances: &[&Instance], query: &Fields) -> Markup {
    let mut own = Blend::default();
    let mut benchmark = Some(Blend::default());
    let mut backtest = Some(Blend::default());
    let mut remark = html! {};
    for instance in instances {
        let closes = view.ledger.closes(&instance.spec.name);
        let openings = [instance.spec.capital].into_iter().chain(closes.iter().map(|close| close.equity));
        let weights =
            closes.iter().zip(openings).filter_map(|(close, equity)| Some((close.day, equity.to_f64()?))).collect();
        own.add(&closes.iter().filter_map(|close| Some((close.day, close.unit_value.to_f64()?))).collect(), &weights);
        // A line that lacked one of the instances would not be comparable, so it is left out whole.
        match view.curves(instance) {
            Some(Ok(curves)) => {
                benchmark = benchmark.filter(|_| curves.benchmark.len() >= curves.backtest.len());
                for (blend, curve) in [(&mut benchmark, &curves.benchmark), (&mut backtest, &curves.backtest)] {
                    blend.iter_mut().for_each(|blend| blend.add(curve, &weights));
                }
            }
            missing => {
                benchmark = None;
                backtest = None;
                remark = missing.and_then(Result::err).map_or_else(|| view.pending(), |cause| view.failure(cause));
            }
        }
    }
    let Some((&last, _)) = own.days.last_key_value().filter(|_| own.days.len() > 1) else {
        return html! { p.quiet { (view.t("The chart begins after two closes.", "两个交易日收盘后开始显示净值曲线。")) } };
    };
    let start = range_start(query, last);
    let growth = |blend: Option<Blend>| blend.map(|blend| blend.growth(start)).unwrap_or_default();
    let returns = [
        Series { class: "own", label: view.t("Actual", "实际"), points: own.growth(start) },
        Series { class: "shadow", label: view.t("Backtest", "回测"), points: growth(backtest) },
        Series { class: "benchmark", label: view.t("Benchmark", "基准"), points: growth(benchmark) },
    ];
    let drawdowns = returns.each_ref().map(|series| Series { points: drawdown(&series.points), ..*series });
    html! {
        (range_links(view, query))
        (figure(view.t("Return", "收益率"), 300.0, &returns, &[], PERCENT))
        (figure(view.t("Drawdown", "回撤"), 200.0, &drawdowns, &[], PERCENT))
        p.quiet { small { (view.t("The backtest trades the same scores under the rules of research.", "回测是把同样的得分按研究的规则交易的结果。")) } }
        (remark)
    }
}
