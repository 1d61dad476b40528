use std::error::Error;

use prost::Message;

const PROTO_ROOT: &str = "../contracts/proto";

/// protox compiles the `.proto` files, so that building needs no protoc.
fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed={PROTO_ROOT}");
    let descriptors =
        protox::compile(["qlive/gateway/v1/gateway.proto", "qlive/control/v1/control.proto"], [PROTO_ROOT])?;
    pbjson_build::Builder::new()
        .register_descriptors(&descriptors.encode_to_vec())?
        .ignore_unknown_fields()
        .preserve_proto_field_names()
        .build(&[
            ".qlive.gateway.v1",
            ".qlive.control.v1.Health",
            ".qlive.control.v1.Latency",
            ".qlive.control.v1.Queue",
        ])?;
    tonic_prost_build::configure().compile_fds(descriptors)?;
    Ok(())
}
