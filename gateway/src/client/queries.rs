//! Asks a gateway for its instruments, its calendar, its bars and its account, and checks the answers.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use qlive_contracts::{Bar, CorporateAction, Day, Symbol};

use super::session::{ANSWER_TIMEOUT, Session};
use crate::{
    proto::{
        self, CalendarReport, QueryAccount, QueryHistory, Subscribe, daemon_frame::Body as Request, gateway_frame::Body,
    },
    protocol::{self, Endpoint},
};

/// The terminal may have to download the bars first.
pub(super) const HISTORY_TIMEOUT: Duration = Duration::from_secs(600);

/// Returns every instrument that the gateway lists today.
pub async fn listed_instruments(endpoint: &Endpoint) -> Result<Vec<Symbol>> {
    let mut session = Session::subscribe(endpoint, Subscribe::default()).await?;
    session
        .wait("the instruments", ANSWER_TIMEOUT, |body, _| matches!(body, Body::Instruments(_)).then_some(()))
        .await?;
    Ok(session.details.into_keys().collect())
}

pub async fn calendar_report(session: &mut Session, first: Day, last: Day) -> Result<CalendarReport> {
    let query = |id| protocol::query_calendar(id, first, last);
    let Body::Calendar(report) = session.ask(ANSWER_TIMEOUT, query).await? else {
        bail!("the answer is not a calendar")
    };
    Ok(report)
}

/// Returns the trading days from `first` to `last`, and how far the gateway knows them.
pub(crate) async fn trading_days(session: &mut Session, first: Day, last: Day) -> Result<(Vec<Day>, Day)> {
    let report = calendar_report(session, first, last).await?;
    Ok(protocol::trading_days(&report, first, last)?)
}

pub async fn daily_bars(session: &mut Session, symbols: &[Symbol], first: Day, last: Day) -> Result<Vec<(Day, Bar)>> {
    let names = symbols.iter().map(Symbol::to_string).collect();
    let first_day = first.to_string();
    let last_day = last.to_string();
    let query = |id| {
        Request::QueryHistory(QueryHistory { id, symbols: names, first_day, last_day, with_bars: true, bar_minutes: 0 })
    };
    let Body::History(report) = session.ask(HISTORY_TIMEOUT, query).await? else { bail!("the answer is not history") };
    for action in &report.actions {
        CorporateAction::try_from(action).map_err(|cause| anyhow!("an action of {}: {cause}", action.symbol))?;
    }
    let read = |given| {
        let (day, bar) = protocol::daily_bar(given)
            .map_err(|cause| anyhow!("the bar of {} on {}: {cause}", given.symbol, given.day))?;
        ensure!(
            (first..=last).contains(&day) && symbols.contains(&bar.symbol),
            "a bar of {} on {day} was not asked for",
            bar.symbol
        );
        Ok((day, bar))
    };
    report.bars.iter().map(read).collect()
}

pub(crate) async fn raw_account_report(session: &mut Session, client_ids: &[String]) -> Result<proto::AccountReport> {
    if session.is_broker_ready != Some(Ok(())) {
        let waited = session
            .wait("the broker's login", ANSWER_TIMEOUT, |_, session| session.is_broker_ready.clone()?.ok())
            .await;
        waited.map_err(|cause| {
            session
                .is_broker_ready
                .clone()
                .and_then(Result::err)
                .map_or(cause, |reason| anyhow!("the broker is not ready: {reason}"))
        })?;
    }
    let query =
        |id| Request::QueryAccount(QueryAccount { id, since_day: String::new(), client_ids: client_ids.to_vec() });
    let Body::Account(report) = session.ask(ANSWER_TIMEOUT, query).await? else {
        bail!("the answer is not an account")
    };
    Ok(report)
}
