//! A source of history: a Qlib provider folder, or a Quant-EAM snapshot.

mod continued;
mod copy;
mod exchange_units;
mod kernel_snapshot;
mod load;
mod members;
mod membership;
mod minute_files;
mod minute_folder;
mod qlib_folder;
mod series;
mod source;
mod volume_curves;
mod warnings;
mod writer;

pub(crate) use self::writer::{ProviderFile, calendar_file, field_file, write_file};
pub use self::{
    load::Provider,
    minute_folder::MinuteFolder,
    writer::{InstrumentData, MinuteData, ProviderData, Span, market_file},
};
