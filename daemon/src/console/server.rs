//! Listens for browsers, with TLS if it is configured.

use std::{
    net::{SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use qlive_config::Tls;
use qlive_contracts::{BadInput, Locate, files};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use super::{Console, Reader, Sessions, router};
use crate::{
    runtime::{Service, listen},
    wire::crypto_provider,
};

/// Well under the usual limit of open files, which the journal and the tapes share.
const MAX_CONNECTIONS: usize = 256;
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Server {
    listener: TcpListener,
    address: SocketAddr,
    host: Option<String>,
    tls: Option<TlsAcceptor>,
}

fn acceptor(Tls { certificate_file, key_file }: &Tls) -> Result<TlsAcceptor, BadInput> {
    let (chain, key) = (files::read_text(certificate_file)?, files::read_text(key_file)?);
    let chain: Vec<_> =
        CertificateDer::pem_slice_iter(chain.as_bytes()).collect::<Result<_, _>>().at(certificate_file.display())?;
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
        .map_err(|_| "it holds no PEM private key without a password")
        .at(key_file.display())?;
    let versions = ServerConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions();
    let config = versions.and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
    Ok(Arc::new(config.at(format_args!("{} with {}", certificate_file.display(), key_file.display()))?).into())
}

impl Server {
    pub(crate) fn bind(config: &qlive_config::Console) -> Result<Self> {
        let (tls, listener) = (config.tls.as_ref().map(acceptor).transpose()?, listen(config.listen)?);
        let host = config.hosts.first().filter(|_| tls.is_some()).cloned();
        Ok(Self { address: listener.local_addr()?, listener, host, tls })
    }

    pub(crate) fn url(&self) -> String {
        let (scheme, port) = (if self.tls.is_some() { "https" } else { "http" }, self.address.port());
        match &self.host {
            Some(host) if host.contains(':') => format!("{scheme}://[{host}]:{port}"),
            Some(host) => format!("{scheme}://{host}:{port}"),
            None if self.address.ip().is_unspecified() => format!("{scheme}://localhost:{port}"),
            None => format!("{scheme}://{}", self.address),
        }
    }

    pub(crate) async fn serve(self, service: Arc<Service>) -> Result<()> {
        let (sessions, reader) =
            (Sessions::new(self.address.port(), self.tls.is_some()), Reader::start(Arc::clone(&service))?);
        let routes = router(Arc::new(Console { service, sessions, reader, explaining: Semaphore::new(1) }));
        self.listener.set_nonblocking(true)?;
        let (listener, room) =
            (tokio::net::TcpListener::from_std(self.listener)?, Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        loop {
            let place = Arc::clone(&room).acquire_owned().await?;
            // Nothing that happens to a browser's connection may stop trading.
            let Ok((stream, peer)) = listener.accept().await else {
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let (routes, tls) = (routes.clone().layer(Extension(peer)), self.tls.clone());
            tokio::spawn(async move {
                _ = stream.set_nodelay(true);
                match tls {
                    None => converse(stream, routes).await,
                    Some(tls) => {
                        if let Ok(Ok(stream)) = timeout(PATIENCE, tls.accept(stream)).await {
                            converse(stream, routes).await;
                        }
                    }
                }
                drop(place);
            });
        }
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router) {
    let mut connection = http1::Builder::new();
    connection.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
    _ = connection.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await;
}
