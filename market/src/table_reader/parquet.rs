//! Rows of a Parquet file, decoded a batch of each column at a time.

use parquet::{
    basic::{ConvertedType, LogicalType, TimeUnit},
    column::reader::{ColumnReader, ColumnReaderImpl},
    data_type::{ByteArray, DataType},
    errors::{ParquetError, Result},
    file::reader::{ChunkReader, FileReader, SerializedFileReader},
    schema::types::ColumnDescriptor,
};
use qlive_contracts::{TimeOfDay, Timestamp};

use super::{
    cell::Cell,
    dates::Moment,
    head::{Head, MAX_ROWS},
    panics::caught,
};

const BATCH_CELLS: usize = 1 << 17;
const NULL: Cell<'static> = Cell::Text("");

pub(super) struct ParquetRows {
    file: Box<dyn FileReader>,
    columns: Vec<Column>,
    next_group: usize,
    left_in_group: usize,
    batch_rows: usize,
    /// One more than the current row's position in the batch.
    taken: usize,
}

struct Column {
    column_type: ColumnType,
    reader: Option<ColumnReader>,
    cells: Vec<Decoded>,
}

enum Decoded {
    Value(Cell<'static>),
    Text(ByteArray),
}

#[derive(Clone, Copy)]
enum ColumnType {
    Plain,
    Unsigned,
    Decimal { scale: i32 },
    Date,
    Time { per_milli: i64, is_utc: bool },
    TimeOfDay { per_milli: i64 },
    Nested,
}

impl ParquetRows {
    pub(super) fn start(source: impl ChunkReader + 'static, head: &mut Head) -> Result<Self, String> {
        let file = guarded(|| SerializedFileReader::new(source))?;
        let metadata = file.metadata().file_metadata();
        if metadata.num_rows() > MAX_ROWS as i64 {
            return Err(format!("has more than the limit of {MAX_ROWS} rows"));
        }
        let described = metadata.schema_descr().columns();
        head.names = described.iter().map(|column| column.path().string()).collect();
        let columns =
            described.iter().map(|column| Column { column_type: column_type(column), reader: None, cells: Vec::new() });
        let columns = columns.collect();
        Ok(Self { file: Box::new(file), columns, next_group: 0, left_in_group: 0, batch_rows: 0, taken: 0 })
    }

    pub(super) fn advance(&mut self) -> Result<bool, String> {
        if self.taken == self.batch_rows && !guarded(|| self.read_batch())? {
            return Ok(false);
        }
        self.taken += 1;
        Ok(true)
    }

    pub(super) fn cell(&self, column: usize) -> Cell<'_> {
        match self.columns[column].cells.get(self.taken - 1) {
            Some(Decoded::Value(cell)) => *cell,
            Some(Decoded::Text(bytes)) => str::from_utf8(bytes.data())
                .map_or(Cell::Unreadable("it holds bytes that are not text"), |text| Cell::Text(text.trim())),
            None => Cell::Unreadable("it holds lists, not single values"),
        }
    }

    fn read_batch(&mut self) -> Result<bool> {
        while self.left_in_group == 0 {
            if self.next_group == self.file.num_row_groups() || self.columns.is_empty() {
                return Ok(false);
            }
            let group = self.file.get_row_group(self.next_group)?;
            self.left_in_group = group.metadata().num_rows().try_into()?;
            for (index, column) in self.columns.iter_mut().enumerate() {
                column.reader = Some(group.get_column_reader(index)?);
            }
            self.next_group += 1;
        }
        let rows = self.left_in_group.min(BATCH_CELLS.div_ceil(self.columns.len()));
        self.columns.iter_mut().try_for_each(|column| column.read(rows))?;
        self.left_in_group -= rows;
        self.batch_rows = rows;
        self.taken = 0;
        Ok(true)
    }
}

impl Column {
    fn read(&mut self, rows: usize) -> Result<()> {
        use ColumnReader as Reader;
        let column_type = self.column_type;
        let cells = &mut self.cells;
        if matches!(column_type, ColumnType::Nested) {
            return Ok(());
        }
        let Some(reader) = &mut self.reader else { return Ok(()) };
        let integer = |value: i128| match column_type {
            ColumnType::TimeOfDay { per_milli } => time_of_day(value / i128::from(per_milli)),
            _ => Decoded::Value(column_type.of(value)),
        };
        let bytes = |bytes: ByteArray| match (column_type, bytes.data()) {
            (ColumnType::Decimal { .. }, [first, rest @ ..]) if rest.len() < 16 => {
                integer(rest.iter().fold(i128::from(first.cast_signed()), |high, &low| high << 8 | i128::from(low)))
            }
            (ColumnType::Decimal { .. }, _) => Decoded::Value(Cell::Unreadable("its decimals have over 38 digits")),
            _ => Decoded::Text(bytes),
        };
        let is_unsigned = matches!(column_type, ColumnType::Unsigned);
        match reader {
            Reader::BoolColumnReader(reader) => decode(reader, rows, cells, |value| integer(value.into())),
            Reader::Int32ColumnReader(reader) => decode(reader, rows, cells, |value| {
                integer(if is_unsigned { value.cast_unsigned().into() } else { value.into() })
            }),
            Reader::Int64ColumnReader(reader) => decode(reader, rows, cells, |value| {
                integer(if is_unsigned { value.cast_unsigned().into() } else { value.into() })
            }),
            Reader::Int96ColumnReader(reader) => decode(reader, rows, cells, |value| {
                Decoded::Value(ColumnType::Time { per_milli: 1, is_utc: false }.of(value.to_millis().into()))
            }),
            Reader::FloatColumnReader(reader) => {
                decode(reader, rows, cells, |value| Decoded::Value(Cell::Single(value)))
            }
            Reader::DoubleColumnReader(reader) => {
                decode(reader, rows, cells, |value| Decoded::Value(Cell::Double(value)))
            }
            Reader::ByteArrayColumnReader(reader) => decode(reader, rows, cells, bytes),
            Reader::FixedLenByteArrayColumnReader(reader) => decode(reader, rows, cells, |value| match column_type {
                ColumnType::Decimal { .. } => bytes(value.into()),
                _ => Decoded::Value(Cell::Unreadable("its type is not supported; save it as float32 or float64")),
            }),
        }
    }
}

fn decode<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    rows: usize,
    cells: &mut Vec<Decoded>,
    convert: impl Fn(T::T) -> Decoded,
) -> Result<()> {
    let mut levels = Vec::new();
    let mut values = Vec::with_capacity(rows);
    reader.read_records(rows, Some(&mut levels), None, &mut values)?;
    let mut values = values.into_iter().map(convert);
    cells.clear();
    if levels.is_empty() {
        cells.extend(values);
    } else {
        cells.extend(
            levels.iter().map_while(|&level| if level == 0 { Some(Decoded::Value(NULL)) } else { values.next() }),
        );
    }
    if cells.len() == rows { Ok(()) } else { Err(ParquetError::General("a column ends early".to_owned())) }
}

fn column_type(column: &ColumnDescriptor) -> ColumnType {
    match (column.logical_type_ref(), column.converted_type()) {
        _ if column.max_rep_level() > 0 || column.max_def_level() > 1 => ColumnType::Nested,
        (Some(LogicalType::Timestamp(time)), _) => {
            ColumnType::Time { per_milli: per_milli(&time.unit), is_utc: time.is_adjusted_to_u_t_c }
        }
        (Some(LogicalType::Time(time)), _) => ColumnType::TimeOfDay { per_milli: per_milli(&time.unit) },
        (_, ConvertedType::TIMESTAMP_MILLIS) => ColumnType::Time { per_milli: 1, is_utc: true },
        (_, ConvertedType::TIMESTAMP_MICROS) => ColumnType::Time { per_milli: 1000, is_utc: true },
        (_, ConvertedType::DATE) => ColumnType::Date,
        (_, ConvertedType::DECIMAL) => ColumnType::Decimal { scale: column.type_scale() },
        (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => ColumnType::Unsigned,
        _ => ColumnType::Plain,
    }
}

fn per_milli(unit: &TimeUnit) -> i64 {
    match unit {
        TimeUnit::MILLIS => 1,
        TimeUnit::MICROS => 1000,
        TimeUnit::NANOS => 1_000_000,
    }
}

/// A time with no date becomes text, as it does in a workbook.
fn time_of_day(millis: i128) -> Decoded {
    if !(0..86_400_000).contains(&millis) {
        return Decoded::Value(Cell::Unreadable("its time is not within a day"));
    }
    Decoded::Text(TimeOfDay::hms(0, 0, (millis / 1000) as i32).to_string().into_bytes().into())
}

impl ColumnType {
    fn of(self, value: i128) -> Cell<'static> {
        let at = |millis: i128, is_utc: bool| {
            // A time with no zone is what a clock in China showed.
            let millis = if is_utc { millis } else { millis - 8 * 3_600_000 };
            Timestamp::checked(millis.try_into().ok()?).ok()
        };
        let moment = match self {
            Self::Date => at(value * 86_400_000, false).map(|at| Moment::Day(at.day())),
            Self::Time { per_milli, is_utc } => at(value / i128::from(per_milli), is_utc).map(Moment::Instant),
            // Going through text rounds only once.
            Self::Decimal { scale } => return Cell::Double(format!("{value}e-{scale}").parse().unwrap_or(f64::NAN)),
            _ => return value.try_into().map_or(Cell::Double(value as f64), Cell::Integer),
        };
        moment.map_or(Cell::Unreadable("its date is not between 1990 and 2199"), Cell::Moment)
    }
}

/// The Parquet library panics on some damage that it does not check for. That is bad input, and prints no panic.
fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T, String> {
    match caught(read) {
        Some(read) => {
            read.map_err(|cause| format!("cannot be read as Parquet ({cause}); write it again, with snappy or zstd"))
        }
        None => Err("is damaged Parquet; write it again".to_owned()),
    }
}
