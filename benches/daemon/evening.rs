//! From a whole market's final bar to a plan, while snapshots keep coming.

use std::{fs, path::Path, thread};

use anyhow::{Context, Result, ensure};
use qlive_benches::{Market, Pace, WHOLE_MARKET, trading_day, write_own_policy};
use qlive_contracts::{Fact, Price, Quote, ScoreSource, Shares, Symbol, TimeOfDay};
use qlive_market::Provider;
use qlive_policies::{Library, ids};
use serde_json::{Value, json};

use crate::{
    gateway::{Gateway, details, frame, quotes},
    program::{Clock, Home},
};

const SNAPSHOTS_A_SECOND: u32 = 20;

/// Two plans are made. The first is for today, and reads and computes all the history. The second comes after the
/// close, from one more bar, which the feed has built. If `is_revised`, one stock's history has changed just before it.
pub(crate) fn plans(run: &Path, data: &Path, is_revised: bool) -> Result<Value> {
    let mut home = Home::empty()?;
    // The data is made of copies, so the run's evidence would refuse it.
    let without_evidence = tempfile::tempdir()?;
    let export = without_evidence.path();
    for name in ["conf.yaml", "features.json", "processors.json", "model.txt"] {
        fs::copy(run.join(name), export.join(name))?;
    }
    let day = trading_day();
    let market = Market::of(WHOLE_MARKET);
    home.run("init --data", &[data.as_os_str()])?;
    let final_at = [("\"15:05:00\"", "\"15:00:02\""), ("\"21:00:00\"", "\"15:00:02\"")];
    write_own_policy(&home.path("policies"), ids::AS_OF, "at_once", &final_at)?;
    home.configure(ids::AS_OF, "at_once")?;

    // Each stock trades as much as it did the day before, at that day's close.
    let universe = qlive_bridge::import(export)?.manifest().universe.clone();
    let history = Provider::open(data)?.load(&universe, &["close", "factor", "volume"], 0)?;
    let eve = history.at_close(*history.days().last().context("no days")?, &*Library::built_in().as_of(ids::AS_OF)?)?;
    let quote = |(index, _): (usize, _)| {
        let last = eve.last_traded(index)?;
        let (price, shares) =
            (last.raw_price("close", index, Price(10))?, last.value("volume", index) * last.value("factor", index));
        let book = market.quote(0, 0, day.at(TimeOfDay::hms(9, 30, 0)), price);
        let symbol = eve.symbols()[index];
        let volume = Shares(shares as i64);
        Some(Quote { symbol, reference: price, open: price, high: price, low: price, volume, ..book })
    };
    let mut snapshot: Vec<Quote> = eve.symbols().iter().enumerate().filter_map(quote).collect();

    home.clock = Clock::showing(day.at(TimeOfDay::hms(14, 58, 0)));
    let (mut daemon, listener) = home.start()?;
    let (_gateway, mut feed) = Gateway::open(&listener, None, false)?;
    feed.send(frame(details(&market), None))?;
    thread::scope(|scope| {
        let deploy = "deploy --name a --capital 100000000 --venue paper --stage advice";
        let deploying = scope.spawn(|| home.run(deploy, &[export.as_os_str()]));
        while !deploying.is_finished() {
            feed.beat_for(1)?;
        }
        deploying.join().expect("it does not panic")
    })?;
    let mut pace = Pace::per_second(SNAPSHOTS_A_SECOND);
    let mut meanwhile = None;
    let mut to_revise = is_revised.then(|| eve.symbols()[0]);
    while home.clock.now().time() < TimeOfDay::hms(15, 0, 20) {
        if let Some(symbol) = to_revise.take_if(|_| home.clock.now().time() >= TimeOfDay::hms(15, 0, 1)) {
            revise(data, symbol)?;
        }
        snapshot.iter_mut().for_each(|quote| quote.at = home.clock.now());
        let frame = frame(quotes(&snapshot), None);
        pace.wait();
        feed.send(frame)?;
        if meanwhile.is_none() && daemon.latency("scoring")?["samples"] != 0 {
            meanwhile = Some(daemon.latency("frame")?);
        }
    }
    let facts = home.facts()?;
    let time = |is_meant: &dyn Fn(&Fact) -> bool| {
        facts.iter().find(|it| is_meant(&it.1)).map(|it| it.0.millis() as f64 / 1000.0)
    };
    let planned = |source| {
        time(
            &|fact| matches!(fact, Fact::PlanMade { plan, .. } if plan.source == Some(source) && !plan.lines.is_empty()),
        )
    };
    let deployed = time(&|fact| matches!(fact, Fact::Deployed { .. })).context("it was not deployed")?;
    let closed = time(&|fact| matches!(fact, Fact::DayClosed { .. })).context("the day did not close")?;
    let scored = |fact: &Fact| matches!(fact, Fact::ScoresUsed { scores, .. } if scores.scores.len() == WHOLE_MARKET);
    ensure!(facts.iter().filter(|it| scored(&it.1)).count() == 2, "the whole market was not scored twice");
    Ok(json!({
        "days": history.days().len(),
        "from_history_seconds": planned(ScoreSource::History).context("no plan from history")? - deployed,
        "from_final_bar_seconds": planned(ScoreSource::Feed).context("no plan from the feed")? - closed,
        "frames_meanwhile": meanwhile,
        "most_mebibytes": daemon.mebibytes("VmHWM")?,
    }))
}

/// Changes the last bit of the stock's last close.
fn revise(data: &Path, symbol: Symbol) -> Result<()> {
    let path = data.join(format!("features/{}/close.day.bin", symbol.to_string().to_lowercase()));
    let mut bytes = fs::read(&path)?;
    let last = bytes.len() - size_of::<f32>();
    bytes[last] ^= 1;
    Ok(fs::write(path, bytes)?)
}
