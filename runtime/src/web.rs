//! Listens on a port and serves HTTP, within limits that keep a client from harming the daemon.

use std::{
    net::{SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, anyhow};
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use qlive_contracts::State;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use crate::control::Service;

/// This is well under the usual limit of open files, which the journal and the tapes share.
const MAX_CONNECTIONS: usize = 256;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn serve(listener: TcpListener, tls: Option<TlsAcceptor>, routes: Router) -> Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let permit = Arc::clone(&permits).acquire_owned().await?;
        // Nothing that happens to a browser's connection may stop trading.
        let Ok((stream, peer)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let routes = routes.clone().layer(Extension(peer));
        let tls = tls.clone();
        tokio::spawn(async move {
            _ = stream.set_nodelay(true);
            match tls {
                None => converse(stream, routes).await,
                Some(tls) => {
                    if let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await {
                        converse(stream, routes).await;
                    }
                }
            }
            drop(permit);
        });
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router) {
    let mut connection = http1::Builder::new();
    connection.timer(TokioTimer::new()).header_read_timeout(HANDSHAKE_TIMEOUT);
    _ = connection.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await;
}

/// Returns the state as far as it is on disk, so that a handler can tell what its command changed.
pub fn recorded_state(service: &Service) -> State {
    service.engine.snapshot()
}

pub fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).map_err(|error| anyhow!("cannot listen on {address}: {error}"))
}
