//! The web console.
//!
//! Pages are rendered on the server from what `qlive-reports` reads, and server-sent events tell a browser when to fetch
//! one again. A form acts by calling the runtime's `Service` as the visitor, so roles and checks are those of gRPC.
//!
//! [`Server`] is the way in. A request passes `guard`, and `sign_in` finds its `Visitor`. The `Renderer` then gives one of
//! the `pages` a `View` of the ledger, on a thread that trading never waits for. What takes longer than a page may wait
//! is worked out in the `background`. A form goes to one of the `actions`, which says what it really changed.

mod actions;
mod background;
mod banners;
mod charts;
mod event_index;
mod forms;
mod guard;
mod hindrances;
mod layout;
mod listing;
mod live;
mod memory;
mod pages;
mod parts;
mod preferences;
mod renderer;
mod review_cache;
mod reviews;
mod routes;
mod server;
mod session;
mod sign_in;
mod state;
mod view;

pub use server::{Server, acceptor};
