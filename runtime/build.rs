//! Generates the code for `control.proto` and `strategy.proto`. protox compiles them, so that building needs no protoc.

use std::error::Error;

use prost::Message;

const PROTO_ROOT: &str = "../contracts/proto";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed={PROTO_ROOT}");
    let descriptors = protox::compile(["qlive/control/v1/control.proto"], [PROTO_ROOT])?;
    pbjson_build::Builder::new()
        .register_descriptors(&descriptors.encode_to_vec())?
        .ignore_unknown_fields()
        .preserve_proto_field_names()
        .build(&[".qlive.control.v1.Health", ".qlive.control.v1.Latency", ".qlive.control.v1.Queue"])?;
    tonic_prost_build::configure().compile_fds(descriptors)?;
    let strategy = protox::compile(["qlive/strategy/v1/strategy.proto"], [PROTO_ROOT])?;
    tonic_prost_build::configure().build_server(false).compile_fds(strategy)?;
    Ok(())
}
