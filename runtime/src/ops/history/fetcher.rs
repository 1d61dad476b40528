//! Brings a home's continuation up to date from its history source.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use qlive_config::{HistorySource, HistoryVendor};
use qlive_contracts::{BadInput, Day, Symbol, Timestamp};
use qlive_gateway::sources::{BarClient, SourceError, Tushare};
use qlive_market::Continuation;
use qlive_reports::AppContext;

use super::{by_day, by_instrument};
use crate::needs::Needs;

pub struct HistoryFetcher {
    pub vendor: HistoryVendor,
    client: Client,
}

enum Client {
    ByDay(Tushare),
    ByInstrument(BarClient),
}

/// The latest trading day whose bars are final.
pub fn last_closed_day(context: &AppContext, now: Timestamp) -> Option<Day> {
    let calendar = context.current_calendar();
    let days = calendar.between(now.day().plus(-30), now.day());
    days.iter().copied().rfind(|&day| context.rules.as_of.bar_available_at(day) <= now)
}

impl HistoryFetcher {
    /// Returns `None` if no source is set.
    pub fn new(settings: &HistorySource) -> Result<Option<Self>, BadInput> {
        let Some(vendor) = settings.source else { return Ok(None) };
        let url = settings.url.as_ref();
        let client = match vendor {
            HistoryVendor::Tushare => Client::ByDay(Tushare::new(url, settings.token_file.as_deref())?),
            HistoryVendor::Tdx => Client::ByInstrument(BarClient::tdx(url)),
            HistoryVendor::Tencent => Client::ByInstrument(BarClient::tencent(url)?),
        };
        Ok(Some(Self { vendor, client }))
    }

    pub(super) fn tushare(&mut self) -> Option<&mut Tushare> {
        if let Client::ByDay(client) = &mut self.client { Some(client) } else { None }
    }

    /// Fetches what is missing up to `day`, and keeps whatever it got even if it then fails. `progress` is told how
    /// many steps are done, and how many there are. Returns the last day that the history now has.
    pub fn fetch(
        &mut self,
        context: &AppContext,
        (needs, in_use): (&Needs, &BTreeSet<Symbol>),
        day: Day,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<Day> {
        let folder = context.data_folder()?;
        let mut continuation = Continuation::open(&context.home.continuation(), folder.last_day())?;
        if day <= folder.last_day() {
            return Ok(folder.last_day());
        }
        let fetched = match &mut self.client {
            Client::ByDay(client) => by_day::fetch(client, context, &mut continuation, needs, (&folder, day), progress),
            Client::ByInstrument(client) => {
                let mut instruments = needs.instruments(&context.history()?)?;
                instruments.extend(in_use);
                by_instrument::fetch(
                    client,
                    context,
                    &mut continuation,
                    &instruments,
                    (folder.last_day(), day),
                    progress,
                )
            }
        };
        continuation.save()?;
        match fetched {
            Err(error) if error.is::<SourceError>() => Err(anyhow!("{} {error}", self.vendor)),
            Err(error) => Err(error),
            Ok(()) => Ok(continuation.days.last().copied().unwrap_or(Day::MIN).max(folder.last_day())),
        }
    }
}
