//! Listens for browsers, with TLS if it is configured.

use std::{
    net::{SocketAddr, TcpListener},
    sync::{Arc, Mutex},
};

use anyhow::Result;
use qlive_config::Tls;
use qlive_contracts::{BadInput, Locate, files};
use qlive_gateway::protocol::crypto_provider;
use qlive_reports::AppContext;
use qlive_runtime::{
    control::Service,
    web::{self, listen},
};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio_rustls::TlsAcceptor;

use crate::{memory::Memory, renderer::Renderer, routes::router, session::Sessions, state::Console};

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    host: Option<String>,
    tls: Option<TlsAcceptor>,
    memory: Arc<Memory>,
}

pub fn acceptor(Tls { certificate_file, key_file }: &Tls) -> Result<TlsAcceptor, BadInput> {
    let chain = files::read_text(certificate_file)?;
    let key = files::read_text(key_file)?;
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
    pub fn bind(context: &AppContext) -> Result<Self> {
        let config = &context.config.console;
        let tls = config.tls.as_ref().map(acceptor).transpose()?;
        let memory = Arc::new(Memory::open(&context.home));
        // Where any port will do, the last one is tried first, so that an open page finds the daemon again.
        let last_port = memory.read(|remembered| remembered.port).filter(|_| config.listen.port() == 0);
        let again = last_port.and_then(|port| listen(SocketAddr::new(config.listen.ip(), port)).ok());
        let listener = again.map_or_else(|| listen(config.listen), Ok)?;
        let host = if tls.is_some() { config.hosts.first().cloned() } else { None };
        Ok(Self { address: listener.local_addr()?, listener, host, tls, memory })
    }

    pub fn url(&self) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let port = self.address.port();
        match &self.host {
            Some(host) if host.contains(':') => format!("{scheme}://[{host}]:{port}"),
            Some(host) => format!("{scheme}://{host}:{port}"),
            None if self.address.ip().is_unspecified() => format!("{scheme}://localhost:{port}"),
            None => format!("{scheme}://{}", self.address),
        }
    }

    pub async fn serve(self, service: Arc<Service>) -> Result<()> {
        let memory = self.memory;
        let sessions =
            Sessions::new(&service.context.home, Arc::clone(&memory), self.address.port(), self.tls.is_some());
        let renderer = Renderer::start(Arc::clone(&service), Arc::clone(&memory))?;
        let routes =
            router(Arc::new(Console { service, sessions, memory, renderer, changing_users: Mutex::default() }));
        web::serve(self.listener, self.tls, routes).await
    }
}
