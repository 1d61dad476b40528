//! Runs a user's Python class in a process of its own, and asks it for targets over gRPC on loopback.
//!
//! `process` starts the process and calls it. `request` writes what the class is told.

mod process;
mod request;

mod proto {
    #![allow(clippy::all, unreachable_pub, reason = "generated")]

    tonic::include_proto!("qlive.strategy.v1");
}

pub use process::{PythonProcess, open_strategy};
