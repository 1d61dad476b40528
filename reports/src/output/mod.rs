//! What the program prints and writes.

pub(crate) mod axis;
pub mod chart;
mod escape;
mod factor_file;
mod progress;
mod replay_files;
pub mod review_rows;
pub mod rows;
mod table;
mod terminal;

pub use escape::{printable, shell_word, spreadsheet_text};
pub use factor_file::FactorFile;
pub use progress::Progress;
pub use replay_files::{check_replay_folder, write_kernel_replay, write_replay};
pub use table::{json, list, table};
pub use terminal::{note_printing, printing_failure, warn};
