//! Which column of a table of bars holds what.

use qlive_contracts::BadInput;

use super::{
    options::Prices,
    sheet::{ADJ_FACTOR, FACTOR, PRICE_COLUMNS},
    units::{Hints, Units},
};
use crate::table_reader::{Table, key, split_unit};

const DATE: &str = "trade_date date trading_date trade_dt trading_day datetime dt day 日期 交易日期 交易日 trddt time \
                    timestamp ts 时间 交易时间";
const INSTRUMENT: &str = "instrument ts_code order_book_id wind_code s_info_windcode thscode symbol code ticker \
                          stock_code sec_code security stkcd 股票代码 证券代码 代码";
const EXCHANGE: &str = "exchange market 交易所";
const ADJUST_FLAG: &str = "adjustflag";
const TRADING: &str = "tradestatus is_trading 交易状态";
const PAUSED: &str = "paused suspended is_suspended suspend_flag";
const AVAILABLE_AT: &str = "available_at";
const ROW_NUMBER: &str = "index id level_0 序号";
/// A change whose unit only the closes can tell.
pub(super) const ANY_CHANGE: &str = "change";
pub(super) const YUAN_CHANGE: &str = "price_change";
pub(super) const PERCENT_CHANGE: &str = "pct_chg";

const VALUES: [(&str, &str); 15] = [
    ("open", "open open_price 开盘 开盘价 今开"),
    ("high", "high high_price 最高 最高价"),
    ("low", "low low_price 最低 最低价"),
    ("close", "close close_price 收盘 收盘价"),
    ("volume", "volume vol vol. 成交量 成交数量 总手"),
    ("amount", "amount amt money total_turnover 成交额 成交金额 金额"),
    ("pre_close", "pre_close prev_close previous_close 昨收 昨收价 前收 前收盘 前收盘价"),
    ("vwap", "vwap"),
    (ADJ_FACTOR, "adj_factor adjust_factor 复权因子"),
    (FACTOR, "factor"),
    (ANY_CHANGE, "change chg 涨跌"),
    (YUAN_CHANGE, "price_change 涨跌额"),
    (PERCENT_CHANGE, "pct_chg pct_change p_change 涨跌幅 涨幅"),
    ("turnover_rate", "turnover_rate 换手率"),
    ("amplitude", "amplitude 振幅"),
];
const MAX_FIELD_BYTES: usize = 100;

/// The names by which a header row is known.
pub(super) fn expected_names() -> Vec<&'static str> {
    [DATE, INSTRUMENT].into_iter().chain(VALUES.map(|(_, spellings)| spellings)).flat_map(words).collect()
}

fn words(spellings: &str) -> Vec<&str> {
    spellings.split_whitespace().collect()
}

pub(super) struct Layout {
    pub(super) date: Option<usize>,
    pub(super) instrument: Option<usize>,
    pub(super) exchange: Option<usize>,
    pub(super) adjust_flag: Option<usize>,
    pub(super) trading: Option<usize>,
    pub(super) paused: Option<usize>,
    pub(super) available_at: Option<usize>,
    /// pandas' index: row numbers, or the dates or instruments.
    pub(super) nameless: Vec<usize>,
    pub(super) values: Vec<Value>,
    pub(super) prices: Option<Prices>,
    pub(super) units: Hints,
}

pub(super) struct Value {
    pub(super) column: usize,
    pub(super) field: String,
    /// An extra column is not part of a bar, so it may turn out to hold text.
    pub(super) is_extra: bool,
    pub(super) is_price: bool,
}

impl Layout {
    pub(super) fn of(table: &Table) -> Result<Self, BadInput> {
        let find = |spellings| table.find(&words(spellings));
        let mut values = Vec::new();
        for (field, spellings) in VALUES {
            values.extend(find(spellings)?.map(|column| Value {
                column,
                field: field.to_owned(),
                is_extra: false,
                is_price: PRICE_COLUMNS.contains(&field),
            }));
        }
        let keys = |lists: &[&str]| -> Vec<String> { lists.iter().flat_map(|list| words(list)).map(key).collect() };
        let not_values = keys(&[DATE, INSTRUMENT, EXCHANGE, ADJUST_FLAG, TRADING, PAUSED, AVAILABLE_AT]);
        let row_numbers = keys(&[ROW_NUMBER]);
        let mut nameless = Vec::new();
        for (column, name) in table.names().iter().enumerate() {
            let field = field_name(name);
            if field.is_empty() || row_numbers.contains(&key(name)) {
                nameless.push(column);
            } else if !not_values.contains(&key(name)) && values.iter().all(|value| value.column != column) {
                let fault = |cause| Err(BadInput::new(table.place(), format!("column {name}: {cause}; rename it")));
                if values.iter().any(|value| value.field == field) {
                    return fault(format!("another column is also ${field}"));
                }
                if field.len() > MAX_FIELD_BYTES {
                    return fault(format!("a field's name has at most {MAX_FIELD_BYTES} bytes"));
                }
                values.push(Value { column, field, is_extra: true, is_price: false });
            }
        }
        let unit =
            |field| values.iter().find(|value| value.field == field).map_or("", |value| table.unit(value.column));
        let titles = table.titles().concat();
        let statements = [("不复权", Prices::Unadjusted), ("前复权", Prices::Forward), ("后复权", Prices::Backward)];
        let stated = statements.iter().find(|(word, _)| titles.contains(word) || unit("close").contains(word));
        Ok(Self {
            date: find(DATE)?,
            instrument: find(INSTRUMENT)?,
            exchange: find(EXCHANGE)?,
            adjust_flag: find(ADJUST_FLAG)?,
            trading: find(TRADING)?,
            paused: find(PAUSED)?,
            available_at: find(AVAILABLE_AT)?,
            nameless,
            prices: stated.map(|&(_, prices)| prices),
            units: Hints::new(unit("volume"), unit("amount"), vendor_units(table, &titles)),
            values,
        })
    }
}

fn vendor_units(table: &Table, titles: &str) -> Option<Units> {
    let has = |names: &str| words(names).iter().all(|name| table.names().iter().any(|known| key(known) == key(name)));
    if has("trade_date vol") {
        Some(Units::TUSHARE)
    } else if has("日期 成交量 振幅 涨跌额") {
        Some(Units::EASTMONEY)
    } else {
        (has(ADJUST_FLAG) || has("tradestatus") || has("code preclose turn") || is_tdx_title(titles))
            .then_some(Units::PLAIN)
    }
}

/// TDX's text files name their period above the header.
pub(super) fn is_tdx_title(title: &str) -> bool {
    title.contains("日线") || title.contains("分钟线")
}

/// A name that an expression can use after `$`, and that is safe in a path.
pub(super) fn field_name(name: &str) -> String {
    let name = split_unit(name).0.to_lowercase();
    let parts: Vec<&str> =
        name.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|part| !part.is_empty()).collect();
    parts.join("_")
}
