//! Follows the journal and renders pages, on one thread of its own. However slow that is, trading does not wait.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    thread,
    time::Duration,
};

use anyhow::Result;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use crossbeam::channel::{RecvError, Sender, bounded, select};
use qlive_reports::journal::LedgerReader;
use qlive_runtime::{control::Service, locked};
use tokio::sync::oneshot;

use crate::{event_index::EventIndex, memory::Memory, review_cache::ReviewCache, session::Visitor, view::View};

const MAX_WAITING: usize = 64;
/// After so long with no request, it looks whether anybody is still signed in.
const IDLE: Duration = Duration::from_secs(900);

struct Job {
    visitor: Visitor,
    render: Box<dyn FnOnce(&View<'_>) -> Response + Send>,
    answer: oneshot::Sender<Response>,
}

pub(crate) struct Renderer(Sender<Job>);

impl Renderer {
    /// The ledger grows with the journal, so it is held only while somebody is signed in or has just been given a link.
    /// Their pages then need not wait for it to be read.
    pub(crate) fn start(service: Arc<Service>, memory: Arc<Memory>) -> Result<Self> {
        let (jobs, waiting) = bounded::<Job>(MAX_WAITING);
        thread::Builder::new().name("console".to_owned()).spawn(move || {
            // A page reports whatever keeps the journal from being read.
            let ready = |known| catch_unwind(AssertUnwindSafe(|| catch_up(&service, known))).ok()?.ok();
            let ready_if_signed_in = |known| if memory.has_open_session() { ready(known) } else { None };
            let mut known = ready_if_signed_in(None);
            let reviews = ReviewCache::default();
            loop {
                let Job { visitor, render, answer } = select! {
                    recv(waiting) -> job => match job {
                        Ok(job) if job.answer.is_closed() => continue,
                        Ok(job) => job,
                        Err(RecvError) => return,
                    },
                    recv(service.links_made) -> _ => {
                        known = ready(known);
                        continue;
                    },
                    default(IDLE) => {
                        known = ready_if_signed_in(known);
                        continue;
                    },
                };
                let page = catch_unwind(AssertUnwindSafe(|| {
                    let caught_up = catch_up(&service, known.take())?;
                    let (LedgerReader { ledger, .. }, events) = &*known.insert(caught_up);
                    let prices = locked(&service.metrics().prices).clone();
                    let language = visitor.language();
                    anyhow::Ok(render(&View {
                        service: &service,
                        visitor: &visitor,
                        language,
                        ledger,
                        state: &ledger.state,
                        events,
                        reviews: &reviews,
                        memory: &memory,
                        health: service.metrics().health(),
                        prices,
                    }))
                }));
                let page = page.unwrap_or_else(|_| {
                    Err(anyhow::anyhow!("this page failed with an internal error, which the log shows"))
                });
                _ =
                    answer.send(page.unwrap_or_else(|error| {
                        (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response()
                    }));
            }
        })?;
        Ok(Self(jobs))
    }

    pub(crate) async fn render<R: IntoResponse>(
        &self,
        visitor: Visitor,
        page: impl FnOnce(&View<'_>) -> R + Send + 'static,
    ) -> Response {
        let (answer, answered) = oneshot::channel();
        _ = self.0.try_send(Job { visitor, render: Box::new(|view| page(view).into_response()), answer });
        answered.await.unwrap_or_else(|_| (StatusCode::SERVICE_UNAVAILABLE, "The console is busy.").into_response())
    }
}

fn catch_up(service: &Service, known: Option<(LedgerReader, EventIndex)>) -> Result<(LedgerReader, EventIndex)> {
    let Some((mut reader, mut events)) = known else {
        let mut events = EventIndex::default();
        return Ok((
            LedgerReader::open_with(&service.context.home, |record, ledger| events.add(record, &ledger.state))?,
            events,
        ));
    };
    reader.catch_up(|record, ledger| events.add(record, &ledger.state))?;
    Ok((reader, events))
}
