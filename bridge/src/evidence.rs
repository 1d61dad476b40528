//! Reads the research run's own outputs from a bundle.

use std::str::FromStr;

use bytes::Bytes;
use parquet::{
    file::reader::{FileReader, SerializedFileReader},
    record::Field,
};
use qlive_contracts::{BadInput, Day, Locate, Timestamp, bundle::Bundle};
use qlive_replay::{Balance, Evidence, Frame, OrderRow, PositionRow, Prediction};

/// 4 GiB: a sample is far smaller, and so are twenty years of a whole market's scores.
const MAX_VALUES: i64 = 1 << 29;

pub fn read_evidence(bundle: &Bundle) -> Result<Evidence, BadInput> {
    Ok(Evidence {
        features: frame(bundle, "features_sample.parquet")?,
        inputs: frame(bundle, "inputs_sample.parquet")?,
        scores: scores(bundle)?,
        orders: table(bundle, "orders.csv", |row| {
            Ok(OrderRow {
                date: row.get("date")?,
                instrument: row.get("instrument")?,
                side: row.get("side")?,
                amount: row.number("amount")?,
                deal_amount: row.number("deal_amount")?,
                factor: row.number("factor")?,
                price: row.number("price")?,
                value: row.number("value")?,
                cost: row.number("cost")?,
            })
        })?,
        positions: table(bundle, "positions.csv", |row| {
            Ok(PositionRow {
                date: row.get("date")?,
                instrument: row.get("instrument")?,
                amount: row.number("amount")?,
                price: row.number("price")?,
                weight: row.number("weight")?,
                count_day: row.number("count_day")?.min(1e6) as u32,
            })
        })?,
        balances: balances(bundle)?,
    })
}

fn balances(bundle: &Bundle) -> Result<Option<Vec<Balance>>, BadInput> {
    let balance = |row: &Cells<'_>| {
        Ok(Balance { date: row.get("date")?, account: row.number("account")?, cash: row.number("cash")? })
    };
    let mut balances = table(bundle, "report.csv", balance)?;
    balances.iter_mut().for_each(|balances| balances.sort_by_key(|balance| balance.date));
    Ok(balances)
}

fn scores(bundle: &Bundle) -> Result<Option<Vec<Prediction>>, BadInput> {
    let Some(Frame { columns, rows }) = frame(bundle, "pred.parquet")? else { return Ok(None) };
    let column = columns.iter().position(|name| name == "score").ok_or("there is no score column");
    let column = column.at(bundle.place("evidence/pred.parquet"))?;
    Ok(Some(rows.into_iter().map(|((day, symbol), values)| (day, symbol, values[column])).collect()))
}

struct Cells<'a> {
    header: &'a csv::StringRecord,
    record: &'a csv::StringRecord,
}

impl Cells<'_> {
    fn text(&self, column: &str) -> Result<&str, String> {
        let position = self.header.iter().position(|name| name.eq_ignore_ascii_case(column));
        position.and_then(|position| self.record.get(position)).ok_or_else(|| format!("there is no {column} column"))
    }

    fn get<T: FromStr<Err = String>>(&self, column: &str) -> Result<T, String> {
        self.text(column)?.parse().map_err(|cause| format!("column {column}: {cause}"))
    }

    /// pandas writes NaN as nothing.
    fn number(&self, column: &str) -> Result<f64, String> {
        match self.text(column)? {
            "" => Ok(f64::NAN),
            text => text.parse().map_err(|_| format!("column {column}: {text:?} is not a number")),
        }
    }
}

fn table<T>(
    bundle: &Bundle,
    name: &str,
    read: impl Fn(&Cells<'_>) -> Result<T, String>,
) -> Result<Option<Vec<T>>, BadInput> {
    let name = format!("evidence/{name}");
    if bundle.file(&name).is_none() {
        return Ok(None);
    }
    let (text, place) = (bundle.text(&name)?, bundle.place(&name));
    let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_reader(text.as_bytes());
    let (header, mut rows) = (reader.headers().at(&place)?.clone(), Vec::new());
    for record in reader.records() {
        let record = record.at(&place)?;
        if record.iter().any(|cell| !cell.is_empty()) {
            let line = record.position().map_or(0, csv::Position::line);
            rows.push(
                read(&Cells { header: &header, record: &record })
                    .map_err(|cause| BadInput::at_line(&place, line, cause))?,
            );
        }
    }
    Ok(Some(rows))
}

fn frame(bundle: &Bundle, name: &str) -> Result<Option<Frame>, BadInput> {
    let name = format!("evidence/{name}");
    let Some(bytes) = bundle.file(&name).map(Bytes::copy_from_slice) else { return Ok(None) };
    // The reader panics on some damage that it does not check for.
    let frame = std::panic::catch_unwind(|| read_parquet(bytes)).unwrap_or_else(|_| Err("it is damaged".into()));
    frame.map(Some).at(bundle.place(&name))
}

fn read_parquet(bytes: Bytes) -> Result<Frame, Box<dyn std::error::Error>> {
    let reader = SerializedFileReader::new(bytes)?;
    let metadata = reader.metadata().file_metadata();
    let names = metadata.schema().get_fields().iter().map(|field| field.name().to_owned());
    let columns: Vec<String> =
        names.filter(|name| !["date", "datetime", "instrument"].contains(&name.as_str())).collect();
    if metadata.num_rows().saturating_mul(columns.len() as i64 + 8) > MAX_VALUES {
        return Err(format!("it holds more than the limit of {MAX_VALUES} values").into());
    }
    let mut rows = Vec::new();
    for (number, row) in (1..).zip(reader.get_row_iter(None)?) {
        let (mut day, mut symbol, mut values) = (None, None, Vec::with_capacity(columns.len()));
        for (name, field) in row?.get_column_iter() {
            let located = |cause: String| format!("row {number}, column {name}: {cause}");
            match (name.as_str(), field) {
                ("date" | "datetime", field) => day = Some(date(field).map_err(located)?),
                ("instrument", Field::Str(text)) => symbol = Some(text.parse().map_err(located)?),
                (_, &Field::Float(value)) => values.push(value.into()),
                (_, &Field::Double(value)) => values.push(value),
                (_, Field::Null) => values.push(f64::NAN),
                (_, other) => return Err(located(format!("{other} is not a float")).into()),
            }
        }
        let key = day.zip(symbol).filter(|_| values.len() == columns.len());
        rows.push((key.ok_or(format!("row {number} needs a date and an instrument"))?, values));
    }
    rows.sort_by_key(|(key, _)| *key);
    Ok(Frame { columns, rows })
}

/// pandas' timestamps carry no zone, so a day's midnight is stored as midnight UTC: morning in China.
fn date(field: &Field) -> Result<Day, String> {
    let millis = match *field {
        Field::Str(ref text) => return text.parse(),
        Field::Date(days) => i64::from(days) * 86_400_000,
        Field::TimestampMillis(millis) => millis,
        Field::TimestampMicros(micros) => micros / 1000,
        Field::Long(nanos) => nanos / 1_000_000,
        _ => 0,
    };
    Timestamp::checked(millis).map(Timestamp::day).map_err(|_| "it is not a date".to_owned())
}
