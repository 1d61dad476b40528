//! Writes a Qlib provider folder.

use std::{collections::BTreeMap, fs, path::Path};

use qlive_contracts::{BadInput, Day, Locate, Symbol, files};

#[derive(Debug, Clone)]
pub struct ProviderData {
    pub days: Vec<Day>,
    pub instruments: Vec<InstrumentData>,
    /// Membership lists besides `all`, which follows from the instruments.
    pub markets: BTreeMap<String, Vec<Span>>,
}

#[derive(Debug, Clone)]
pub struct InstrumentData {
    pub symbol: Symbol,
    pub first_row: usize,
    /// All of one length.
    pub fields: BTreeMap<&'static str, Vec<f32>>,
}

#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub symbol: Symbol,
    pub first: Day,
    pub last: Day,
}

impl ProviderData {
    /// Every file of the folder, by relative path.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let mut files = BTreeMap::new();
        let calendar: String = self.days.iter().map(|day| format!("{day}\n")).collect();
        files.insert("calendars/day.txt".to_owned(), calendar.into_bytes());
        let mut all = Vec::new();
        for InstrumentData { symbol, first_row, fields } in &self.instruments {
            let folder = symbol.to_string().to_lowercase();
            for (field, values) in fields {
                let numbers = [*first_row as f32].into_iter().chain(values.iter().copied());
                files
                    .insert(format!("features/{folder}/{field}.day.bin"), numbers.flat_map(f32::to_le_bytes).collect());
            }
            let last = self.days[first_row + fields["close"].len() - 1];
            all.push(Span { symbol: *symbol, first: self.days[*first_row], last });
        }
        for (name, spans) in self.markets.iter().map(|(name, spans)| (name.as_str(), spans)).chain([("all", &all)]) {
            let text: String = spans.iter().map(|s| format!("{}\t{}\t{}\n", s.symbol, s.first, s.last)).collect();
            files.insert(format!("instruments/{name}.txt"), text.into_bytes());
        }
        files
    }

    pub fn write(&self, folder: &Path) -> Result<(), BadInput> {
        files::create_folder(folder, |staged| {
            self.files().iter().try_for_each(|(name, bytes)| {
                let path = staged.join(name);
                path.parent()
                    .map_or(Ok(()), fs::create_dir_all)
                    .and_then(|()| fs::write(&path, bytes))
                    .at(path.display())
            })
        })
    }

    /// The data as it stood at the end of `day`.
    pub fn through(&self, day: Day) -> Self {
        let mut data = self.clone();
        data.days.retain(|&known| known <= day);
        data.instruments.retain(|instrument| instrument.first_row < data.days.len());
        for instrument in &mut data.instruments {
            instrument.fields.values_mut().for_each(|values| values.truncate(data.days.len() - instrument.first_row));
        }
        for spans in data.markets.values_mut() {
            spans.retain(|span| span.first <= day);
            spans.iter_mut().for_each(|span| span.last = span.last.min(day));
        }
        data
    }
}
