//! Code generated from the `.proto` files.
#![allow(clippy::all, unreachable_pub, reason = "generated")]

pub(crate) mod gateway {
    tonic::include_proto!("qlive.gateway.v1");
    tonic::include_proto!("qlive.gateway.v1.serde");
}

pub(crate) mod control {
    tonic::include_proto!("qlive.control.v1");
    tonic::include_proto!("qlive.control.v1.serde");
}
