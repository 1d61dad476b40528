//! Writes a continued folder out whole, for programs that read Qlib's format themselves.

use std::{collections::BTreeSet, fs, path::Path};

use qlive_contracts::{BadInput, bundle::Universe, files};

use super::{
    load::Provider,
    writer::{Span, calendar_file, field_file, market_file, write_file},
};

impl Provider {
    /// Every field that some instrument has a file for.
    pub fn field_names(&self) -> BTreeSet<String> {
        let entries = |folder| fs::read_dir(folder).into_iter().flatten().flatten();
        let files = entries(self.root.join("features")).flat_map(|instrument| entries(instrument.path()));
        files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".day.bin")?.to_owned())).collect()
    }

    /// `folder` must be new.
    pub fn write_copy(&self, folder: &Path) -> Result<(), BadInput> {
        let fields = self.field_names();
        let lists = fs::read_dir(self.root.join("instruments")).into_iter().flatten().flatten();
        let markets = lists.filter_map(|list| Some(list.file_name().to_str()?.strip_suffix(".txt")?.to_owned()));
        files::create_folder(folder, |staged| {
            for (symbol, (name, _)) in self.listed(&Universe::Market("all".to_owned()))? {
                for field in &fields {
                    let series = self.series(symbol, &name, field)?;
                    if let Some((start, values)) = series.filter(|(_, values)| !values.is_empty()) {
                        write_file(staged, &field_file(symbol, field, start, &values))?;
                    }
                }
            }
            for market in markets {
                // A list of another country's instruments cannot be read, and no bundle uses it.
                let Ok(listed) = self.listed(&Universe::Market(market.clone())) else { continue };
                let mut spans = Vec::new();
                for (symbol, (_, own)) in listed {
                    spans.extend(own.into_iter().map(|(first, last)| Span { symbol, first, last }));
                }
                write_file(staged, &market_file(&market, &spans))?;
            }
            write_file(staged, &calendar_file(&self.days))
        })
    }
}
