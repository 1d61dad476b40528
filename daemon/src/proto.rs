//! Code generated from the `.proto` files.
#![allow(clippy::all, reason = "generated")]

pub mod gateway {
    tonic::include_proto!("qlive.gateway.v1");
    tonic::include_proto!("qlive.gateway.v1.serde");
}

pub mod control {
    tonic::include_proto!("qlive.control.v1");
    tonic::include_proto!("qlive.control.v1.serde");
}
