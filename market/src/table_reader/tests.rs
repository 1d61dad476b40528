use std::sync::Arc;

use parquet::{
    basic::{Compression, GzipLevel, ZstdLevel},
    data_type::{ByteArrayType, DataType, FloatType, Int32Type, Int64Type},
    file::{
        properties::WriterProperties,
        writer::{SerializedFileWriter, SerializedRowGroupWriter},
    },
    schema::parser::parse_message_type,
};
use proptest::prelude::*;
use qlive_contracts::{BadInput, Day, Symbol};
use qlive_testkit::{day, moment, seeded, symbol};

use super::table::Table;

fn read(bytes: impl Into<Vec<u8>>) -> Result<Vec<(Day, Symbol, f64)>, BadInput> {
    let table = Table::from_bytes(bytes, "file", &["trade_date", "instrument", "value"])?;
    let [date, instrument, value] = ["trade_date", "instrument", "value"].map(|name| table.column(&[name]));
    let date = date?;
    let instrument = instrument?;
    let value = value?;
    table.map(|row| Ok((row.day(date)?, row.symbol(instrument)?, row.number(value)?)))
}

const CLEAN: &str = "trade_date,instrument,value\n2025-01-02,SH600000,1234.5\n2025-01-13,SZ000001,-0.25\n";

#[test]
fn a_table_reads_alike_however_it_was_saved() {
    let expected = [(day("2025-01-02"), symbol("SH600000"), 1234.5), (day("2025-01-13"), symbol("SZ000001"), -0.25)];
    let dated = |first, second| CLEAN.replace("2025-01-02", first).replace("2025-01-13", second);
    let titled = format!("因子 导出\nValue,2025\n\n{CLEAN},,\n数据来源:通达信");
    let texts = [
        CLEAN.trim().to_owned(),
        CLEAN.replace('\n', "\r"),
        format!("\u{feff}sep=;\r\n{}", CLEAN.replace(',', " ; ").replace('\n', ";\r\n\r\n")),
        CLEAN.replace(',', "\t").replace("1234.5", "1.234,5").replace("-0.25", "−0,25"),
        CLEAN.replace(',', "   "),
        CLEAN.replacen(',', "\t", 2),
        CLEAN.replace("trade_date,instrument,value", "Trade Date,INSTRUMENT,Value (CNY)\n,,yuan"),
        CLEAN.replace("value", "\"('feature', 'value')\""),
        CLEAN.replace("1234.5", "\"1,234.50\"").replace("-0.25", "(０.２５)"),
        CLEAN.replace("1234.5", "0.12345万").replace("SH600000", "=\"600000.SH\""),
        CLEAN.replace("5\n2025", "5\n# again\ntrade_date,instrument,value\n2025"),
        dated("20250102.0", "2025年1月13日"),
        dated("1/2/2025", "1/13/2025 0:00"),
        dated("02.01.2025", "13.01.2025"),
        dated("2-Jan-25", "\"January 13, 2025\""),
        dated("45659", "1736697600000"),
        dated("2025-01-01T16:00:00Z", "2025-01-13 15:00:00+08"),
        format!("{CLEAN}Total,,1234.25\n"),
        titled.clone(),
    ];
    for text in texts {
        assert_eq!(read(text.clone()), Ok(expected.to_vec()), "{text}");
    }
    let utf16: Vec<u8> = titled.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [encoding_rs::GBK.encode(&titled).0.to_vec(), [&b"\xFF\xFE"[..], &utf16].concat()] {
        assert_eq!(read(bytes), Ok(expected.to_vec()));
    }
}

#[test]
fn a_fault_is_named_with_its_line_and_column() {
    for (from, to, expected) in [
        ("-0.25", "about 3", "line 6: column value: \"about 3\" is not a number"),
        ("-0.25", "\"1,23\"", "line 6: column value: \"1,23\" is not a number"),
        ("-0.25", "1,5", "line 6: 4 cells under a header of 3"),
        (",-0.25", "", "line 6: column value: the row ends before it"),
        (",SZ000001,-0.25", "", "line 6: column instrument: the row ends before it"),
        ("SZ000001", "000001", "line 6: column instrument: \"000001\" is not an instrument"),
        ("2025-01-13", "2025-02-30", "line 6: column trade_date: \"2025-02-30\" is not a date"),
        ("2025-01-13", "01/02/2025", "line 6: column trade_date: \"01/02/2025\" does not show which part"),
        ("2025-01-13", "another table\n2025-01-13", "line 6: \"another table\" stands among the rows"),
        ("value", "score", "there is no value column; the columns are: trade_date, instrument, score"),
        ("value", "value,VALUE", "there are two value columns"),
    ] {
        let text = format!("Title\n{CLEAN}").replace("\n2025", "\n\n2025").replace(from, to).replace('\n', "\r\n");
        let message = read(text).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let grouped = "trade_date;instrument;value\n2025-01-02;SH600000;1,234\n";
    assert!(read(grouped).unwrap_err().cause.contains("decimal comma or a thousands comma"));
}

/// Four rows on lines 2 to 5, with these remarks.
fn with_remarks(remarks: [&str; 4]) -> String {
    let rows = (1..).zip(remarks).map(|(day, remark)| format!("2025-01-0{day},SH600000,1,{remark}\n"));
    format!("trade_date,instrument,value,remark\n{}", rows.collect::<String>())
}

#[test]
fn a_stray_quote_is_named_by_its_line_and_takes_no_row_away() {
    let unclosed = with_remarks(["a", "\"b", "c", "d"]);
    for text in [
        unclosed.clone(),
        unclosed.clone() + &"2025-01-05,SH600000,1,e\n".repeat(100_000),
        with_remarks(["a", "\"b", "\"c", "d"]),
        with_remarks(["a", "\"b", "c", "\"d, e\""]),
        with_remarks(["a", "b", "c", "d"]).replace("02,", "02,\""),
        with_remarks(["a", "\"b", "c", "d"]).replace("2025-01-03", "\"2025-01-03\""),
    ] {
        for text in [text.trim().to_owned(), text.replace('\n', "\r\n"), text.replace(',', "\t")] {
            let message = read(text).unwrap_err().to_string();
            assert!(message.starts_with("file, line 3: a quote") && message.len() < 120, "{message}");
        }
    }
    let remarks = with_remarks(["5\" disk", "\"two,\nlines\"", "\"say \"\"no\"\"\"", "\"last\n\""]);
    assert_eq!(read(remarks.clone()).unwrap().len(), 4);
    assert_eq!(read(remarks.replace("01-02", "01-32")).unwrap_err().place, "file, line 3");
}

#[test]
fn a_bad_byte_is_refused_and_late_gbk_is_read() {
    let ascii = with_remarks(["a", "b", "c", "d"]) + &"2025-01-05,SH600000,1,e\n".repeat(50_000);
    let last = encoding_rs::GBK.encode("2025-01-06,SH600000,1,浦发银行\n").0;
    let table = Table::from_bytes([ascii.as_bytes(), &last].concat(), "file", &["remark"]).unwrap();
    assert_eq!(table.map(|row| row.text(3).map(String::from)).unwrap().last().unwrap(), "浦发银行");

    let mut damaged = with_remarks(["浦发银行", "b", "?", "d"]).into_bytes();
    *damaged.iter_mut().find(|byte| **byte == b'?').unwrap() = 0xFF;
    assert!(read(damaged).unwrap_err().to_string().starts_with("file, line 4: it has a damaged character"));
}

#[test]
fn a_time_is_chinas_unless_it_has_an_offset() {
    let at = |text: &str| {
        Table::from_bytes(format!("at,n\n{text},1"), "file", &["at"])?.map(|row| row.timestamp(0)).map(|all| all[0])
    };
    for text in ["2025-01-02 16:00", "2025-01-02T16:00:00+08:00", "2025-01-02T08:00:00.000Z", "2025/1/2 4:00 PM"] {
        assert_eq!(at(text), Ok(moment("2025-01-02 16:00:00")), "{text}");
    }
    assert_eq!(at("2025-01-02 23:30:00-0530"), Ok(moment("2025-01-03 13:00:00")));
    assert_eq!(at("2025-01-02 0:00"), Ok(moment("2025-01-02 00:00:00")));
    assert!(at("2025-01-02").unwrap_err().cause.contains("needs a time"));
}

/// openpyxl and xlwt wrote these. Each has a sheet of notes, the table from B3 under a title, and a hidden copy of it.
const WORKBOOKS: [&[u8]; 2] = [include_bytes!("samples/bars.xlsx"), include_bytes!("samples/bars.xls")];

#[test]
fn a_workbook_reads_like_its_table_as_text() {
    for workbook in WORKBOOKS {
        assert_eq!(read(workbook), read(CLEAN));
        let table = || Table::from_bytes(workbook, "file", &["trade_date", "instrument"]).unwrap();
        let cells = table().map(|row| Ok([1, 4, 5, 6].map(|column| row.text(column).unwrap().into_owned()))).unwrap();
        assert_eq!(cells[0], ["2025-01-02", "09:30:05", "1.01E+17", "一,\"二\" 三"]);
        assert_eq!(cells[1], ["2025-01-13 15:00:00", "14:57:00", "12345678", ""]);
        assert_eq!(table().map(|row| row.number(2)).unwrap_err().place, "file, row 4");
        assert!(read(&workbook[..workbook.len() / 2]).unwrap_err().cause.contains("workbook"));
    }
    let refusal = read(include_bytes!("samples/two_tables.xlsx")).unwrap_err().cause;
    assert!(refusal.contains("both of the sheets \"行情\" and \"旧\""), "{refusal}");
}

fn write<T: DataType>(group: &mut SerializedRowGroupWriter<'_, Vec<u8>>, values: &[T::T], levels: Option<&[i16]>) {
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(values, levels, None).unwrap();
    column.close().unwrap();
}

/// Two row groups of the same two rows.
fn parquet(compression: Compression) -> Vec<u8> {
    let schema = "message m { required int32 trade_date (DATE); required binary instrument (STRING); \
                  optional float value; required int64 naive (TIMESTAMP(NANOS,false)); \
                  required int64 zoned (TIMESTAMP(MILLIS,true)); required int32 __index_level_0__ (DECIMAL(9,2)); \
                  required int64 time (TIME(MICROS,false)); }";
    let properties = WriterProperties::builder().set_compression(compression).build();
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::new(properties)).unwrap();
    for _ in 0..2 {
        let mut group = writer.next_row_group().unwrap();
        write::<Int32Type>(&mut group, &[20_090, 20_091], None);
        write::<ByteArrayType>(&mut group, &["SH600000".into(), "000001.SZ".into()], None);
        write::<FloatType>(&mut group, &[0.1], Some(&[0, 1]));
        write::<Int64Type>(&mut group, &[1_735_833_600_000_000_000; 2], None);
        write::<Int64Type>(&mut group, &[1_735_833_600_000; 2], None);
        write::<Int32Type>(&mut group, &[-739; 2], None);
        write::<Int64Type>(&mut group, &[35_100_000_000; 2], None);
        group.close().unwrap();
    }
    writer.into_inner().unwrap()
}

#[test]
fn parquet_is_read_in_every_usual_codec_and_type() {
    let zstd = Compression::ZSTD(ZstdLevel::default());
    let gzip = Compression::GZIP(GzipLevel::default());
    for compression in [Compression::UNCOMPRESSED, Compression::SNAPPY, Compression::LZ4_RAW, zstd, gzip] {
        let rows = read(parquet(compression)).unwrap();
        assert!(rows.len() == 4 && rows[2].2.is_nan());
        assert_eq!(rows[3], (day("2025-01-03"), symbol("SZ000001"), f64::from(0.1_f32)));
    }
    let table = || Table::from_bytes(parquet(Compression::SNAPPY), "file", &[]).unwrap();
    assert_eq!(table().map(|row| row.price(2)).unwrap()[1], 0.1);
    assert_eq!(table().map(|row| Ok(row.text(6)?.into_owned())).unwrap()[0], "09:45:00");
    let table = table();
    assert_eq!(table.names()[5], "");
    let rows = table.map(|row| Ok((row.timestamp(3)?, row.timestamp(4)?, row.number(5)?))).unwrap();
    assert_eq!(rows[0], (moment("2025-01-02 16:00:00"), moment("2025-01-03 00:00:00"), -7.39));
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_double_comes_back_with_its_bits(bits: u64, layout in 0..3) {
        let value = f64::from_bits(bits);
        prop_assume!(!value.is_nan());
        let text = match layout {
            0 => CLEAN.replace("-0.25", &format!("{value}")),
            1 => CLEAN.replace("-0.25", &format!("{value:E}")),
            _ => CLEAN.replace("-0.25", &format!("{value:?}")).replace(',', ";").replace("1234.5", "1234.5\n20250103;sh600000;0.5").replace('.', ","),
        };
        prop_assert_eq!(read(text).unwrap().last().unwrap().2.to_bits(), bits);
    }

    #[test]
    fn a_damaged_table_is_read_or_refused_by_name(kind in 0..4_usize, edits: [(prop::sample::Index, u8); 3]) {
        let mut bytes = match kind {
            0 => CLEAN.into(),
            1 => parquet(Compression::UNCOMPRESSED),
            _ => WORKBOOKS[kind - 2].to_vec(),
        };
        edits.iter().for_each(|(index, byte)| *index.get_mut(&mut bytes) = *byte);
        match read(bytes) {
            Ok(rows) => prop_assert!(rows.len() <= 4),
            Err(fault) => prop_assert!(fault.place.starts_with("file")),
        }
    }
}
