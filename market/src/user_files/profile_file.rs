//! A user's list of instruments, with their names, industries, listing dates and terms.

use std::{collections::BTreeMap, path::Path};

use qlive_contracts::{BadInput, Profile, Symbol};
use rust_decimal::{Decimal, dec};

use super::instrument::read_symbol;
use crate::table_reader::Table;

const MAX_INSTRUMENTS: usize = 100_000;
const CODE: &[&str] = &["instrument", "ts_code", "证券代码", "股票代码", "代码", "symbol", "stock_code", "code"];
const NAME: &[&str] = &["name", "code_name", "证券简称", "证券名称", "股票简称", "股票名称", "名称"];
const INDUSTRY: &[&str] = &["industry", "sector", "所属行业", "行业", "申万一级行业"];
const LISTED: &[&str] = &["listed", "list_date", "listed_date", "上市日期", "上市时间"];
const RESALE: &[&str] = &["same_day_resale", "t0", "回转交易"];
const LIMIT: &[&str] = &["price_limit", "涨跌幅限制"];

pub fn read_profile_file(path: &Path) -> Result<BTreeMap<Symbol, Profile>, BadInput> {
    let mut table = Table::open(path, &[CODE, NAME, INDUSTRY, LISTED, RESALE, LIMIT].concat())?;
    let code = table.column(CODE)?;
    let name = table.find(NAME)?;
    let industry = table.find(INDUSTRY)?;
    let listed = table.find(LISTED)?;
    let resale = table.find(RESALE)?;
    let limit = table.find(LIMIT)?;
    if name.or(industry).or(listed).or(resale).or(limit).is_none() {
        return Err(BadInput::new(
            table.place(),
            "it has none of the columns name, industry, listed, same_day_resale and price_limit",
        ));
    }
    let mut profiles = BTreeMap::new();
    while let Some(record) = table.next_record()? {
        let given = |column: Option<usize>| -> Result<_, BadInput> {
            let text = column.map(|column| record.text(column)).transpose()?.unwrap_or_default();
            Ok(Profile::text(&text)
                .filter(|text| !["-", "--", "nan", "na", "n/a", "none", "null"].contains(&&*text.to_lowercase())))
        };
        let symbol = read_symbol(record, code)?;
        let listed_on = given(listed)?.and(listed).map(|column| record.day(column)).transpose()?;
        let same_day_resale = given(resale)?.zip(resale);
        let same_day_resale = same_day_resale
            .map(|(text, column)| yes_or_no(&text).map_err(|cause| record.error_in(column, cause)))
            .transpose()?;
        let limit_rate = given(limit)?.zip(limit);
        let limit_rate = limit_rate
            .map(|(text, column)| fraction(&text).map_err(|cause| record.error_in(column, cause)))
            .transpose()?;
        let profile =
            Profile { name: given(name)?, industry: given(industry)?, listed_on, same_day_resale, limit_rate };
        if profiles.insert(symbol, profile.clone()).is_some_and(|earlier| earlier != profile) {
            return Err(record.error(format_args!("{symbol} has an earlier row that says otherwise")));
        }
        if profiles.len() > MAX_INSTRUMENTS {
            return Err(record.error(format_args!("a file has at most {MAX_INSTRUMENTS} instruments")));
        }
    }
    Ok(profiles)
}

fn yes_or_no(text: &str) -> Result<bool, String> {
    match &*text.to_lowercase() {
        "yes" | "y" | "true" | "1" | "1.0" | "t+0" | "是" => Ok(true),
        "no" | "n" | "false" | "0" | "0.0" | "t+1" | "否" => Ok(false),
        _ => Err(format!("{text:?} is neither yes nor no")),
    }
}

/// Reads `20%`, `20` or `0.2`. No limit is 1% or less, so the three cannot be confused.
fn fraction(text: &str) -> Result<Decimal, String> {
    let number = text.trim_end_matches(['%', '％', ' ']).parse::<Decimal>().unwrap_or_default();
    let rate = if number > Decimal::ONE { number / Decimal::ONE_HUNDRED } else { number };
    let is_usual = (dec!(0.02)..=dec!(0.5)).contains(&rate);
    is_usual.then(|| rate.normalize()).ok_or_else(|| format!("{text:?} is not a limit from 2% to 50%"))
}

#[cfg(test)]
mod tests {
    use qlive_testkit::{day, symbol};

    use super::*;

    fn read(text: &str) -> Result<BTreeMap<Symbol, Profile>, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read_profile_file(file.path()).map_err(|error| error.to_string())
    }

    #[test]
    fn the_usual_lists_give_the_same_profile() {
        let expected = Profile {
            name: Profile::text("平安银行"),
            industry: Profile::text("银行"),
            listed_on: Some(day("1991-04-03")),
            ..Profile::default()
        };
        for text in [
            "instrument,name,industry,listed\nSZ000001,平安银行,银行,1991-04-03\nSH600000,,nan,--",
            ",ts_code,symbol,name,area,industry,list_date\n0,000001.SZ,000001,平安银行,深圳,银行,19910403\n1,600000.SH,600000,,,,",
            "代码\t名称\t所属行业\t上市日期\n1\t平安银行\t银行\t1991/4/3\n600000\t\t\t",
        ] {
            let profiles = read(text).unwrap();
            assert_eq!(
                (&profiles[&symbol("SZ000001")], &profiles[&symbol("SH600000")]),
                (&expected, &Profile::default()),
                "{text}"
            );
        }
    }

    #[test]
    fn a_funds_terms_are_read_as_spreadsheets_save_them() {
        for row in ["yes,20%", "TRUE,0.2", "1.0,20", "是,20.00%"] {
            let profile =
                &read(&format!("code,same_day_resale,price_limit\n159915,{row}")).unwrap()[&symbol("SZ159915")];
            assert_eq!((profile.same_day_resale, profile.limit_rate), (Some(true), Some(dec!(0.2))), "{row}");
        }
    }

    #[test]
    fn what_is_unclear_is_named() {
        for (text, expected) in [
            ("code,name\n60000X,A", "line 2: column code"),
            ("code,name\n600000,A\n600000,B", "line 3: SH600000 has an earlier row"),
            ("code,listed\n600000,soon", "line 2: column listed"),
            ("code,same_day_resale\n159915,maybe", "line 2: column same_day_resale"),
            ("code,price_limit\n159915,200%", "line 2: column price_limit"),
            ("code,close\n600000,1", "none of the columns"),
        ] {
            assert!(read(text).is_err_and(|cause| cause.contains(expected)), "{:?}", read(text));
        }
    }
}
