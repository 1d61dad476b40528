//! Serves the service over gRPC, to callers who show a token.

use std::{net::TcpListener, sync::Arc};

use qlive_contracts::Hash;
use tonic::{
    Request, Status,
    service::interceptor::InterceptedService,
    transport::{Server, server::TcpIncoming},
};

use super::service::Service;
use crate::proto::control_server;

/// The largest request is a file of trades or of weights.
const MAX_REQUEST_BYTES: usize = 4 << 20;

pub(crate) async fn serve(service: Arc<Service>, listener: TcpListener) -> anyhow::Result<()> {
    let access = Arc::clone(&service.access);
    let authenticate = move |mut request: Request<()>| {
        let token = request.metadata().get("authorization").and_then(|given| given.as_bytes().strip_prefix(b"Bearer "));
        let caller = token.and_then(|token| access.caller(Hash::of(token))).ok_or_else(|| {
            Status::unauthenticated("the token is missing or wrong; use a user's, or the home's control.token")
        })?;
        request.extensions_mut().insert(caller);
        Ok(request)
    };
    let service = control_server::ControlServer::from_arc(service).max_decoding_message_size(MAX_REQUEST_BYTES);
    listener.set_nonblocking(true)?;
    let incoming = TcpIncoming::from(tokio::net::TcpListener::from_std(listener)?).with_nodelay(Some(true));
    Ok(Server::builder().serve_with_incoming(InterceptedService::new(service, authenticate), incoming).await?)
}
