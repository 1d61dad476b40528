//! Writes a Qlib provider folder.

use std::{collections::BTreeMap, fs, path::Path};

use qlive_contracts::{BadInput, BarLength, Day, Locate, Symbol, Timestamp, files};

/// The whole content of a data folder, in memory.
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
    /// All the fields have the same length.
    pub fields: BTreeMap<&'static str, Vec<f32>>,
}

/// Bars of minutes, to be written beside the daily ones.
#[derive(Debug, Clone)]
pub struct MinuteData {
    pub length: BarLength,
    /// When each bar begins.
    pub starts: Vec<Timestamp>,
    pub instruments: Vec<InstrumentData>,
}

impl MinuteData {
    fn files(&self) -> impl Iterator<Item = ProviderFile> {
        let length = self.length;
        let calendar: String = self.starts.iter().map(|start| format!("{start}\n")).collect();
        let fields = self.instruments.iter().flat_map(move |InstrumentData { symbol, first_row, fields }| {
            let daily_files = fields.iter().map(|(field, values)| field_file(*symbol, field, *first_row, values));
            daily_files.map(move |(name, bytes)| (name.replace(".day.bin", &format!(".{length}.bin")), bytes))
        });
        fields.chain([(format!("calendars/{length}.txt"), calendar.into_bytes())])
    }
}

/// The days on which an instrument is a member of a market.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub symbol: Symbol,
    pub first: Day,
    pub last: Day,
}

impl ProviderData {
    /// Every file of the folder, by relative path.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let mut files = BTreeMap::from([calendar_file(&self.days)]);
        let mut all = Vec::new();
        for InstrumentData { symbol, first_row, fields } in &self.instruments {
            files.extend(fields.iter().map(|(field, values)| field_file(*symbol, field, *first_row, values)));
            let last = self.days[first_row + fields["close"].len() - 1];
            all.push(Span { symbol: *symbol, first: self.days[*first_row], last });
        }
        files.extend(self.markets.iter().map(|(name, spans)| market_file(name, spans)));
        files.extend([market_file("all", &all)]);
        files
    }

    pub fn write(&self, folder: &Path) -> Result<(), BadInput> {
        self.write_with(None, folder)
    }

    pub fn write_with(&self, minutes: Option<&MinuteData>, folder: &Path) -> Result<(), BadInput> {
        let mut all = self.files().into_iter().chain(minutes.into_iter().flat_map(MinuteData::files));
        files::create_folder(folder, |staged| all.try_for_each(|file| write_file(staged, &file)))
    }

    /// The data as it stood at the end of `day`.
    pub fn through(&self, day: Day) -> Self {
        let mut data = self.clone();
        data.days.retain(|&known| known <= day);
        data.instruments.retain(|instrument| instrument.first_row < data.days.len());
        for instrument in &mut data.instruments {
            for values in instrument.fields.values_mut() {
                values.truncate(data.days.len() - instrument.first_row);
            }
        }
        for spans in data.markets.values_mut() {
            spans.retain(|span| span.first <= day);
            for span in spans {
                span.last = span.last.min(day);
            }
        }
        data
    }
}

/// A relative path and its content.
pub(crate) type ProviderFile = (String, Vec<u8>);

pub(crate) fn calendar_file(days: &[Day]) -> ProviderFile {
    ("calendars/day.txt".to_owned(), days.iter().flat_map(|day| format!("{day}\n").into_bytes()).collect())
}

pub fn market_file(name: &str, spans: &[Span]) -> ProviderFile {
    let text: String = spans.iter().map(|s| format!("{}\t{}\t{}\n", s.symbol, s.first, s.last)).collect();
    (format!("instruments/{name}.txt"), text.into_bytes())
}

pub(crate) fn field_file(symbol: Symbol, field: &str, first_row: usize, values: &[f32]) -> ProviderFile {
    let numbers: Vec<[u8; 4]> = [first_row as f32].iter().chain(values).map(|value| value.to_le_bytes()).collect();
    (format!("features/{}/{field}.day.bin", symbol.to_string().to_lowercase()), numbers.into_flattened())
}

pub(crate) fn write_file(folder: &Path, (name, bytes): &ProviderFile) -> Result<(), BadInput> {
    let path = folder.join(name);
    path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, bytes)).at(path.display())
}
