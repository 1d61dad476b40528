//! The command line. Exit 0: done; 1: a check failed; 2: bad input or usage; 3: a failure of operation.

mod account;
mod admission;
mod alerts;
mod audit;
mod backtest;
mod backup;
mod books;
mod catalogue;
mod checks;
mod commands;
mod console;
mod data;
mod deliver;
mod deploy;
mod doctor;
mod gateway;
mod help;
mod instance;
mod listings;
mod operate;
mod options;
mod paper;
mod parity;
mod policies;
mod questdb;
mod quote;
mod research;
mod review;
mod serve;
mod slippage;
mod status;
mod targets;
mod trades;
mod users;
mod why;

pub(crate) use commands::run;
