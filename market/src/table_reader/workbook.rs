//! A sheet of an xlsx or xls workbook. It becomes comma-separated text, so that it reads exactly like the same table
//! saved as CSV, and each row keeps its number.

use std::io::{BufReader, Read, Seek};

use calamine::{Data, ExcelDateTime, Reader, SheetType, SheetVisible, Xls, Xlsx};
use qlive_contracts::TimeOfDay;

use super::{dates::seconds_of_excel_time, panics::caught, spelling::key, text::MAX_TITLE_LINES};

/// The limit is on rows times columns. A full sheet of a million daily bars fits.
const MAX_CELLS: usize = 30_000_000;
const MAX_TEXT_BYTES: usize = 512 << 20;
/// A spreadsheet keeps 15 digits of a number.
const FIRST_ROUNDED: f64 = 1e15;

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("cannot be read as an xlsx workbook ({0}); save the sheet as CSV, or unpack it if it is an archive")]
    Xlsx(#[from] calamine::XlsxError),
    #[error("cannot be read as an xls workbook ({0}); save the sheet as CSV")]
    Xls(#[from] calamine::XlsError),
    #[error("has a sheet past the limit of {MAX_CELLS} cells or 512 MiB of text; save it as CSV")]
    TooLarge,
    #[error("is a damaged workbook; save it again")]
    Damaged,
    #[error("has a table in both of the sheets {0:?} and {1:?}; save each as a file of its own")]
    SeveralTables(String, String),
}

pub(super) fn xlsx_as_csv(source: impl Read + Seek, expected: &[&str]) -> Result<String, String> {
    guarded(|| {
        let mut workbook = Xlsx::new(BufReader::new(source))?;
        only_table(visible_sheets(workbook.sheets_metadata()), expected, |name, sheet| {
            let mut cells = workbook.worksheet_cells_reader(name)?;
            while let Some(cell) = cells.next_cell()? {
                let (row, column) = cell.get_position();
                sheet.add(row as usize, column as usize, &cell.get_value().clone().into())?;
            }
            Ok(())
        })
    })
}

pub(super) fn xls_as_csv(source: impl Read + Seek, expected: &[&str]) -> Result<String, String> {
    guarded(|| {
        let mut workbook = Xls::new(BufReader::new(source))?;
        only_table(visible_sheets(workbook.sheets_metadata()), expected, |name, sheet| {
            let cells = workbook.worksheet_range(name)?;
            let (top, left) = cells.start().unwrap_or_default();
            for (row, column, value) in cells.used_cells() {
                sheet.add(top as usize + row, left as usize + column, value)?;
            }
            Ok(())
        })
    })
}

fn guarded(read: impl FnOnce() -> Result<String, Fault>) -> Result<String, String> {
    caught(read).unwrap_or(Err(Fault::Damaged)).map_err(|fault| fault.to_string())
}

fn visible_sheets(sheets: &[calamine::Sheet]) -> Vec<String> {
    let is_shown =
        |sheet: &&calamine::Sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible;
    sheets.iter().filter(is_shown).map(|sheet| sheet.name.clone()).collect()
}

/// The one sheet that has a header, or else the first that is not empty. No second table is passed over in silence.
fn only_table(
    names: Vec<String>,
    expected: &[&str],
    mut fill: impl FnMut(&str, &mut CsvSheet) -> Result<(), Fault>,
) -> Result<String, Fault> {
    let mut chosen = CsvSheet::default();
    let mut table_name: Option<String> = None;
    for name in names {
        let mut sheet = CsvSheet::default();
        fill(&name, &mut sheet)?;
        if sheet.has_header(expected) {
            if let Some(earlier) = table_name {
                return Err(Fault::SeveralTables(earlier, name));
            }
            table_name = Some(name);
            chosen = sheet;
        } else if chosen.rows.is_empty() {
            chosen = sheet;
        }
    }
    Ok(chosen.into_text())
}

#[derive(Default)]
struct CsvSheet {
    rows: Vec<CsvRow>,
    last_column: usize,
    text_bytes: usize,
}

#[derive(Default, Clone)]
struct CsvRow {
    text: String,
    last_column: usize,
}

impl CsvSheet {
    /// The cells of a row must come from left to right.
    fn add(&mut self, row: usize, column: usize, value: &Data) -> Result<(), Fault> {
        let text = cell_text(value);
        if text.is_empty() {
            return Ok(());
        }
        let height = self.rows.len().max(row + 1);
        self.last_column = self.last_column.max(column);
        self.text_bytes += text.len();
        if height.saturating_mul(self.last_column + 1) > MAX_CELLS || self.text_bytes > MAX_TEXT_BYTES {
            return Err(Fault::TooLarge);
        }
        self.rows.resize(height, CsvRow::default());
        let row = &mut self.rows[row];
        if column <= row.last_column && !row.text.is_empty() {
            return Err(Fault::Damaged);
        }
        row.text += &",".repeat(column - row.last_column);
        row.text += &text;
        row.last_column = column;
        Ok(())
    }

    /// Whether one of the first rows has two of the expected names.
    fn has_header(&self, expected: &[&str]) -> bool {
        let expected: Vec<String> = expected.iter().map(|name| key(name)).collect();
        let is_expected = |cell: &&str| !cell.is_empty() && expected.contains(&key(cell.trim_matches('"')));
        let mut first_rows = self.rows.iter().filter(|row| !row.text.is_empty()).take(MAX_TITLE_LINES);
        first_rows.any(|row| row.text.split(',').filter(is_expected).count() >= 2)
    }

    fn into_text(self) -> String {
        let mut text = String::new();
        for row in self.rows {
            if !row.text.is_empty() {
                text += &row.text;
                text += &",".repeat(self.last_column - row.last_column);
            }
            text.push('\n');
        }
        text
    }
}

fn cell_text(value: &Data) -> String {
    match value {
        // Written as a spreadsheet writes it in CSV, so that a rounded trade id is known for what it is.
        Data::Float(number) if number.abs() >= FIRST_ROUNDED => format!("{number:E}").replace('E', "E+"),
        Data::DateTime(moment) => moment_text(moment),
        Data::String(text) if text.contains([',', '"', '\n', '\r']) => {
            format!("\"{}\"", text.replace('"', "\"\"").replace(['\n', '\r'], " "))
        }
        other => other.to_string(),
    }
}

/// A cell that is formatted as a date, a time of day, or both.
fn moment_text(moment: &ExcelDateTime) -> String {
    let (year, month, day, ..) = moment.to_ymd_hms_milli();
    // A time that was filled down by adding minutes is a little short of the one that the sheet shows.
    let time = TimeOfDay::hms(0, 0, seconds_of_excel_time(moment.as_f64()).min(86_399));
    let date = format!("{year:04}-{month:02}-{day:02}");
    match moment.as_f64() {
        days if days < 1.0 => time.to_string(),
        days if days.fract() == 0.0 => date,
        _ => format!("{date} {time}"),
    }
}
