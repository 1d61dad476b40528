//! Tests of the whole program, through its binary, sockets and files. One test binary keeps the build short.

mod admission;
mod alerts;
mod audit;
mod bad_input;
mod by_hand;
mod console;
mod crash;
mod data_import;
mod demo;
mod feed;
mod gateway_check;
mod layering;
mod legality;
mod life;
mod live;
mod manual;
mod operation;
mod oracle;
mod parity;
mod people;
mod quant_eam;
mod support;
mod tables;
mod verdict;
mod why;
