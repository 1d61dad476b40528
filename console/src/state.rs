//! What every request handler shares.

use std::sync::{Arc, Mutex};

use qlive_runtime::control::Service;

use crate::{memory::Memory, renderer::Renderer, session::Sessions};

pub(crate) struct Console {
    pub(crate) service: Arc<Service>,
    pub(crate) sessions: Sessions,
    pub(crate) renderer: Renderer,
    pub(crate) memory: Arc<Memory>,
    /// This is held while the users' file is read and written, so that one admin's change does not undo another's.
    pub(crate) changing_users: Mutex<()>,
}

pub(crate) type Shared = axum::extract::State<Arc<Console>>;
