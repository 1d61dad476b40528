//! Reads the minute files of a Qlib folder, a stretch of rows at a time, and merges their bars into longer ones.

use std::{
    fs::File,
    io::{ErrorKind, Read, Seek, SeekFrom},
    ops::Range,
    path::{Path, PathBuf},
};

use qlive_contracts::{BadInput, BarLength, Locate, Stamp, files};

use super::{
    membership::lines,
    series::{Series, value_at},
};

const VALUE_BYTES: usize = size_of::<f32>();

#[derive(Debug, Clone)]
pub(super) struct MinuteFiles {
    root: PathBuf,
    length: BarLength,
    /// How many rows the files' calendar has.
    file_rows: usize,
    /// The files' rows that make up each row, if their bars are merged.
    merged: Option<Vec<Range<usize>>>,
}

/// A stretch of one instrument's field.
pub(super) struct Stretch {
    /// The rows that the whole file has.
    pub(super) span: Range<usize>,
    pub(super) series: Series,
}

impl MinuteFiles {
    /// The lengths of bar that the folder has, shortest first.
    pub(super) fn lengths(root: &Path) -> Vec<BarLength> {
        BarLength::all().filter(|&length| calendar_path(root, length).is_file()).collect()
    }

    /// Returns with the stamp of each row.
    pub(super) fn open(root: &Path, length: BarLength) -> Result<(Self, Vec<Stamp>), BadInput> {
        let path = calendar_path(root, length);
        let mut stamps: Vec<Stamp> = Vec::new();
        for (number, line) in lines(&files::read_text(&path)?) {
            let at_line = |cause: String| BadInput::at_line(path.display(), number, cause);
            let stamp: Stamp = line.parse().map_err(at_line)?;
            if stamp.time.is_none() {
                return Err(at_line("expected a time, as in 2025-01-02 09:30:00".to_owned()));
            }
            if let Some(previous) = stamps.last().filter(|&&previous| previous >= stamp) {
                return Err(at_line(format!("{stamp} does not come after {previous}; the times must ascend")));
            }
            stamps.push(stamp);
        }
        if stamps.is_empty() {
            return Err(BadInput::new(path.display(), "lists no bars"));
        }
        Ok((Self { root: root.to_owned(), length, file_rows: stamps.len(), merged: None }, stamps))
    }

    /// Makes one row of each run of the files' rows that have the same key, and returns the keys.
    pub(super) fn merge_by<K: PartialEq + Copy>(&mut self, keys: &[K]) -> Vec<K> {
        let mut groups = Vec::new();
        let mut start = 0;
        for run in keys.chunk_by(|one, next| one == next) {
            groups.push(start..start + run.len());
            start += run.len();
        }
        self.merged.insert(groups).iter().map(|group| keys[group.start]).collect()
    }

    pub(super) fn field_path(&self, folder: &str, field: &str) -> PathBuf {
        self.root.join("features").join(folder).join(format!("{field}.{}.bin", self.length))
    }

    /// Sources differ in what a minute's `change` is measured from, so merged bars have none.
    pub(super) fn has_field(&self, folder: &str, field: &str) -> bool {
        (self.merged.is_none() || field != "change") && self.field_path(folder, field).exists()
    }

    pub(super) fn stretch(&self, folder: &str, field: &str, rows: Range<usize>) -> Result<Option<Stretch>, BadInput> {
        let Some(groups) = &self.merged else { return self.read(folder, field, rows) };
        if field == "change" {
            return Ok(None);
        }
        let file_row = |row: usize| groups.get(row).map_or(self.file_rows, |group| group.start);
        let wanted = file_row(rows.start)..file_row(rows.end);
        let Some(Stretch { span, series }) = self.read(folder, field, wanted.clone())? else { return Ok(None) };
        let volumes = if field == "vwap" { self.read(folder, "volume", wanted)?.map(|it| it.series) } else { None };

        let first = groups.partition_point(|group| group.end <= span.start);
        let span = first..groups.partition_point(|group| group.start < span.end).max(first);
        let start = rows.start.clamp(span.start, span.end);
        let series = Some(series);
        let merged = groups[start..rows.end.clamp(start, span.end)].iter().map(|group| {
            let bars = group.clone().map(|row| (value_at(&series, row), value_at(&volumes, row)));
            merge(field, bars.filter(|(value, _)| !value.is_nan())).unwrap_or(f32::NAN)
        });
        Ok(Some(Stretch { series: (start, merged.collect()), span }))
    }

    /// An update writes the calendar last, so values past its end are left out.
    fn read(&self, folder: &str, field: &str, rows: Range<usize>) -> Result<Option<Stretch>, BadInput> {
        let path = self.field_path(folder, field);
        let damaged = |cause: String| BadInput::new(path.display(), format!("damaged: {cause}"));
        let mut file = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened.at(path.display())?,
        };
        let size = file.metadata().at(path.display())?.len() as usize;
        if size == 0 || !size.is_multiple_of(VALUE_BYTES) {
            return Err(damaged(format!("{size} bytes is not a row number followed by 4-byte values")));
        }
        let mut word = [0; VALUE_BYTES];
        file.read_exact(&mut word).at(path.display())?;
        let first = f32::from_le_bytes(word);
        if !(first >= 0.0 && first.fract() == 0.0) {
            return Err(damaged(format!("its first number, {first}, is not a row of the calendar")));
        }
        let first = (first as usize).min(self.file_rows);
        let span = first..(first + size / VALUE_BYTES - 1).min(self.file_rows);
        let start = rows.start.clamp(span.start, span.end);
        let mut bytes = vec![0; (rows.end.clamp(start, span.end) - start) * VALUE_BYTES];
        let skipped = SeekFrom::Current(((start - first) * VALUE_BYTES) as i64);
        file.seek(skipped).and_then(|_| file.read_exact(&mut bytes)).at(path.display())?;
        let values = bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)).collect();
        Ok(Some(Stretch { span, series: (start, values) }))
    }
}

fn calendar_path(root: &Path, length: BarLength) -> PathBuf {
    root.join("calendars").join(format!("{length}.txt"))
}

/// Each of the `bars` is the field's value and, for `vwap`, the volume.
fn merge(field: &str, mut bars: impl Iterator<Item = (f32, f32)>) -> Option<f32> {
    match field {
        "open" => bars.next().map(|(value, _)| value),
        "high" => bars.map(|(value, _)| value).reduce(f32::max),
        "low" => bars.map(|(value, _)| value).reduce(f32::min),
        "volume" | "amount" => bars.map(|(value, _)| f64::from(value)).reduce(|sum, it| sum + it).map(|sum| sum as f32),
        "vwap" => {
            let weighted = bars.map(|(price, volume)| (f64::from(price) * f64::from(volume), f64::from(volume)));
            weighted.reduce(|sum, it| (sum.0 + it.0, sum.1 + it.1)).map(|(value, volume)| (value / volume) as f32)
        }
        _ => bars.last().map(|(value, _)| value),
    }
}
