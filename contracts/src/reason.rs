//! Why a plan has a line. It is kept as figures, so that it can be told in any language.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Money, Price, Stop};

/// A name's rank among the day's scores.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Rank {
    /// The best score has rank 1.
    pub rank: u32,
    pub of: u32,
    pub score: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// A portfolio rule chose the trade by rank. A name with no `standing` has left the universe.
    Ranked {
        standing: Option<Rank>,
        aim: Option<LineTarget>,
    },
    EntrySignal,
    ExitSignal,
    LeftBand {
        price: Price,
        lowest: Price,
        highest: Price,
    },
    Stop(Stop),
    Flatten,
    /// The strategy's targets give the name weight `to`, where it has `from`.
    Target {
        from: f64,
        to: f64,
    },
}

/// What a portfolio rule wants a line to reach, or to wait for.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LineTarget {
    Weight(f64),
    /// Sells a part from `part` to `all`, and everything outside that, unless the price is above a `stop`.
    Levels {
        stop: Option<Money>,
        part: Money,
        all: Money,
    },
    /// The trade is made only if the line with this number sells.
    After(u32),
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ranked { standing, aim } => {
                match standing {
                    Some(Rank { rank, of, score }) => write!(f, "rank {rank} of {of}, score {score:.5}")?,
                    None => f.write_str("no score: it has left the universe")?,
                }
                aim.iter().try_for_each(|aim| write!(f, "; {aim}"))
            }
            Self::EntrySignal => f.write_str("entry signal"),
            Self::ExitSignal => f.write_str("exit signal"),
            Self::LeftBand { price, lowest, highest } => {
                write!(f, "{price} is outside the approved {lowest} to {highest}")
            }
            Self::Stop(Stop { kind, level, price }) => write!(f, "{kind} at {level}: it traded at {price}"),
            Self::Flatten => f.write_str("a kill switch flattens it"),
            Self::Target { from, to } => {
                write!(f, "from a weight of {:.2}% to a target of {:.2}%", from * 100.0, to * 100.0)
            }
        }
    }
}

impl fmt::Display for LineTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Weight(weight) => write!(f, "to a weight of {:.2}%", weight * 100.0),
            Self::Levels { stop: Some(stop), part, all } => {
                write!(f, "only at or below {stop}, or from {all}; a part from {part}")
            }
            Self::Levels { stop: None, part, all } => write!(f, "just a part from {part} to {all}"),
            Self::After(line) => write!(f, "only if line {line} sells"),
        }
    }
}
