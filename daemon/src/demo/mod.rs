//! `qlive demo`: the simulated gateway and the real daemon in one process, with one paper instance.

mod approval;
mod narrator;
mod options;
mod setup;

use std::{
    net::{Ipv4Addr, TcpListener},
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use qlive_config::Home;
use qlive_contracts::{Actor, Admission, Command, InstanceName, Locate, Stage};
use qlive_gateway::{
    Clock,
    protocol::Endpoint,
    simulator::{ClockControl, Simulator},
};
use qlive_market::{INVENTED_INSIDE_BARS, INVENTED_PATH, SimulatedMarket};
use qlive_reports::{
    journal::LedgerReader,
    output::{Progress, rows::money, shell_word},
    say,
};
use qlive_runtime::{JournalAhead, control::new_token, ops::LeaderLease};
use tokio::sync::oneshot;

use self::{narrator::Narrator, setup::Prepared};
use crate::startup;

pub(crate) use options::Options;

const INSTANCE: &str = "demo";
/// This pause makes a day last about four seconds.
const WATCHABLE_PAUSE: Duration = Duration::from_millis(130);
/// A day of minute bars has many more steps. This pause makes 15 minutes last about half a second.
const INTRADAY_PAUSE: Duration = Duration::from_millis(40);
const LINK_LIFE: Duration = Duration::from_secs(86_400);

pub(crate) fn run(options: &Options) -> Result<()> {
    let name: InstanceName = INSTANCE.parse().at("name")?;
    let Prepared { home, lock, spec, market } = setup::prepare(options, name.clone())?;
    let (watchable_pause, invented) = if spec.deal.intraday.is_some() {
        (INTRADAY_PAUSE, INVENTED_INSIDE_BARS)
    } else {
        (WATCHABLE_PAUSE, INVENTED_PATH)
    };
    let days = market.days().to_vec();
    let first_day = market.days()[0];
    let last_day = market.days()[market.days().len() - 1];
    let mut daemon = startup::start(
        LeaderLease::take(&home, lock, |_| ())?,
        Clock::Gateway { start: SimulatedMarket::dawn(first_day) },
        None,
        JournalAhead::Wait,
    )?;
    let deployed = daemon.state().instances.get(&name).map(|instance| instance.stage);
    let stage = options.stage.or(deployed).unwrap_or(Stage::Approve);
    let command = match deployed {
        None => {
            Command::Deploy { spec: Box::new(spec), stage, admission: Some(Admission::Simulation), gates: Vec::new() }
        }
        Some(_) => Command::SetStage { instance: name.clone(), stage, admission: None, gates: None },
    };
    daemon.command(command, Actor { who: "qlive demo".to_owned(), reason: String::new() })?;
    say!("Paper-trading instance {name} at stage {stage}, {first_day} to {last_day}.\n{invented}");
    let link = daemon.owners_link(LINK_LIFE)?;
    say!("Home: {}\nControl: {}\nConsole: {link}", home.root().display(), daemon.address());

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let token = new_token()?;
    let url = format!("ws://{}", listener.local_addr()?);
    let pause = if options.headless { Duration::ZERO } else { watchable_pause };
    let mut simulator = Simulator { market, last_day, broker: None, token: Some(token.clone()), pause };
    let narrator = (!options.headless).then(|| Narrator::new(&home, last_day, link)).transpose()?;
    let (finished, done) = oneshot::channel();
    thread::spawn(move || {
        let served = match narrator {
            Some(mut narrator) => simulator.serve(&listener, |_| narrator.after_step()),
            None => {
                let mut progress = Progress::new("trading");
                simulator.serve(&listener, |at| {
                    progress.set(days.partition_point(|&day| day < at.day()), days.len());
                    Ok(ClockControl::Advance)
                })
            }
        };
        _ = finished.send(served);
    });
    daemon.connect(Endpoint::local(url, token))?;
    let mut connection = None;
    daemon.run_until(async {
        connection = Some(done.await.context("the simulated gateway failed")??);
        Ok(())
    })?;
    summarise(&home, &name)
}

fn summarise(home: &Home, name: &InstanceName) -> Result<()> {
    let ledger = LedgerReader::open(home)?.ledger;
    let state = &ledger.state;
    let folder = shell_word(home.root());
    let instance = &state.instances[name];
    say!(
        "\nDays: {}; plans: {}; orders: {}; fills: {}. Equity: {} CNY, from {}.",
        state.days_closed,
        ledger.plans().count(),
        ledger.orders().count(),
        ledger.fills.len(),
        money(instance.book.equity()),
        money(instance.capital())
    );
    if state.orders_placed == 0 && instance.stage != Stage::Auto {
        say!("Nothing was approved, so nothing was sent. With --stage auto it trades by itself.");
    }
    say!("Next: qlive fills --home {folder}\n      qlive audit --home {folder}");
    Ok(())
}
