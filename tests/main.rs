//! Tests of the whole program, through its binary, sockets and files. One test binary keeps the build short.

mod audit;
mod bad_input;
mod crash;
mod data_import;
mod demo;
mod feed;
mod layering;
mod legality;
mod manual;
mod operation;
mod oracle;
mod parity;
mod support;
mod verdict;
