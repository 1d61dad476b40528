//! How a bundle gets from bars to scores.

use std::{collections::BTreeMap, str::FromStr};

use derive_more::Display;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use super::{research::Research, rule::Rule, universe::Universe};
use crate::{
    Day, Hash, Stamp,
    text_type::{serde_as_text, word_type},
};

/// Describes a strategy from its features to its rule, and lists the bundle's other files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u32,
    /// Each feature's name and expression, in the model's column order.
    pub features: IndexMap<String, String>,
    /// Where the research run's query began. Running sums depend on it.
    pub stream_start: Option<Day>,
    /// Features that are all missing for an instrument when any of them is.
    pub missing_together: Vec<String>,
    /// The dated tables that features read. The bundle holds their values for the research period.
    pub tables: BTreeMap<TableId, TableTerms>,
    pub universe: Universe,
    pub processors: Vec<Processor>,
    pub model: Model,
    pub rule: Rule,
    pub research: Research,
    /// Tool names and versions, as the research run reported them.
    pub provenance: BTreeMap<String, String>,
    /// Every other file of the bundle.
    pub files: BTreeMap<String, Hash>,
}

impl Manifest {
    /// The first row that the features are computed from.
    pub fn first_stamp(&self) -> Stamp {
        Stamp {
            day: self.stream_start.unwrap_or(Day::MIN),
            time: self.research.intraday.and_then(|run| run.stream_from),
        }
    }

    pub fn filters(&self) -> impl Iterator<Item = &Filter> {
        self.processors.iter().filter_map(|step| if let Processor::Filter(filter) = step { Some(filter) } else { None })
    }
}

/// A value for each column, in order; `None` where there was no data to fit.
pub type Fitted = Vec<Option<f64>>;

/// Each is documented with the Qlib class that it comes from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Processor {
    /// `ZScoreNorm` and `RobustZScoreNorm`.
    Standardise { centre: Fitted, scale: Fitted, clip: bool },
    /// `MinMaxNorm`.
    MinMax { min: Fitted, max: Fitted },
    /// `Fillna`.
    FillMissing { value: f64 },
    /// `DropnaProcessor`.
    DropIncomplete,
    /// `ProcessInf`.
    InfinityToDayMean,
    /// `CSZFillna`.
    MissingToDayMean,
    /// `CSZScoreNorm`.
    DayZScore,
    /// `CSZScoreNorm` with `method: robust`.
    DayRobustZScore,
    /// `CSRankNorm`.
    DayRank,
    /// `TanhProcess`.
    Tanh,
    /// One step of `filter_pipe`. It keeps members from every processor, wherever it is listed. It is a processor, and
    /// no field of the manifest, so that a qlive that does not know filters refuses the bundle.
    Filter(Filter),
}

/// Keeps only some of the universe's members, from its first day to its last. On other days it keeps them all.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Filter {
    pub first_day: Option<Day>,
    pub last_day: Option<Day>,
    pub test: FilterTest,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FilterTest {
    /// `NameDFilter`: the regular expression must match the start of a name such as `SH600000`.
    Name { pattern: String },
    /// `ExpressionDFilter`: the expression must not be zero.
    Expression { expression: String, keeps_without_data: bool },
}

/// What turns processed features into a score.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Model {
    Lightgbm {
        file: String,
    },
    Xgboost {
        file: String,
    },
    Catboost {
        file: String,
    },
    /// Qlib's `DEnsembleModel`: a weighted mean of LightGBM models.
    Ensemble {
        members: Vec<EnsembleMember>,
    },
    /// A model for each period, in the order of their days. The first also scores earlier days, and the last never ends.
    Rolling {
        periods: Vec<RollingPeriod>,
    },
    Linear {
        coefficients: Vec<f64>,
        intercept: f64,
    },
    Onnx {
        file: String,
        sequence: Option<Sequence>,
    },
    /// The one feature, a dated table, is the score.
    Given,
    /// Quant-EAM's `signal_dsl_v1`, which has no features. A signal trades `lag` of its instrument's bars later.
    SignalDsl {
        file: String,
        lag: u32,
    },
}

impl Model {
    /// Such a model's last bits depend on the processor, the library and the size of the batch.
    pub fn sums_in_float32(&self) -> bool {
        self.singles().iter().any(|model| matches!(model, Self::Linear { .. } | Self::Onnx { .. }))
    }

    /// The model of each period of a rolling run, or else this one.
    pub fn singles(&self) -> Vec<&Self> {
        match self {
            Self::Rolling { periods } => periods.iter().map(|period| &period.model).collect(),
            single => vec![single],
        }
    }

    /// The days that one score reads, if they are several. The periods of a rolling run all read the same.
    pub fn sequence(&self) -> Option<Sequence> {
        if let Self::Onnx { sequence, .. } = self.singles().first()? { *sequence } else { None }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EnsembleMember {
    pub file: String,
    pub weight: f64,
    /// The features that it takes, in its own order.
    pub features: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RollingPeriod {
    /// The model scores from this day until the next period begins.
    pub first_day: Day,
    /// The last day that the model or its processors learned from.
    pub fitted_until: Day,
    /// The processors as they were fitted for this period. `None` stands for the manifest's, whose filters always apply.
    pub processors: Option<Vec<Processor>>,
    pub model: Model,
}

/// A model that reads each instrument's last `steps` days, as from Qlib's `TSDatasetH`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sequence {
    pub steps: u32,
    pub fill: Fill,
}

/// What stands in for a day of a sequence on which the instrument was not a member.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Fill {
    #[strum(serialize = "none")]
    Nothing,
    #[strum(serialize = "ffill")]
    Earlier,
    #[strum(serialize = "ffill+bfill")]
    EarlierOrLater,
}

word_type!(Fill);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableTerms {
    pub values: TableValues,
    /// Whether the research run's column was float32, which decides the type that processors work in.
    pub is_float32: bool,
}

/// Where a table's values in the bundle come from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum TableValues {
    /// The table's code was run again, so comparing its values with the research run's proves something.
    Recomputed,
    Research,
}

word_type!(TableValues);

/// Names a dated table, and its folder.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Display)]
pub struct TableId(String);

impl TableId {
    /// The file that holds the table's values for the research period, inside a bundle or an export folder.
    pub fn file(&self) -> String {
        format!("tables/{self}.parquet")
    }
}

impl FromStr for TableId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let allowed = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if allowed && text.starts_with(char::is_alphanumeric) && text.len() <= 100 {
            return Ok(Self(text.to_owned()));
        }
        Err(format!("{text:?} is not a table's id: use 1 to 100 ASCII letters, digits, '-', '_' or '.'"))
    }
}

serde_as_text!(TableId);
