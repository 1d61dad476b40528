//! Real replies of Tushare, and the refusals that its users have reported.

use serde_json::json;

use super::*;
use crate::sources::tushare::{Table, read_reply};

fn table(feeds: &Path, name: &str) -> Table {
    read_reply(&fs::read(feeds.join(format!("{name}.json"))).unwrap()).unwrap()
}

#[test]
fn recorded_tables_have_their_values() {
    let feeds = fixture!("feeds");
    let (date, index) = table(&feeds, "tushare/index_daily").bars().unwrap()[0];
    assert_eq!((date, index.symbol, index.close), (day("2019-03-29"), symbol("SH000001"), price(3090.758)));
    assert_eq!((index.volume, index.amount_cents), (Shares(37_508_299_100), 38_669_960_870_000));

    let weight = &table(&feeds, "tushare/index_weight").weights()[0];
    assert_eq!((weight.date, weight.instrument, weight.weight), (day("2018-08-01"), symbol("SH601318"), 0.061668));
    let calendar = table(&feeds, "tushare/trade_cal").calendar().unwrap();
    assert_eq!(calendar.next_trading_day(day("2025-12-30")), Ok(day("2025-12-31")));
    let profiles = table(&feeds, "tushare/stock_basic").profiles();
    let bank = &profiles[&symbol("SZ000001")];
    assert_eq!(
        (profiles.len(), bank.industry.as_deref(), bank.listed_on),
        (499, Some("银行"), Some(day("1991-04-03")))
    );
    // Each row comes twice.
    assert_eq!(table(&feeds, "tushare/namechange").names().len(), 3);
    // Only one of the five rows was carried out.
    let dividends = table(&feeds, "tushare/dividend").dividends();
    assert_eq!(dividends.iter().map(|it| (it.ex_date, it.cash)).collect::<Vec<_>>(), [(day("2024-07-18"), 0.321)]);
}

#[test]
fn columns_are_found_by_name() {
    let feeds = fixture!("feeds");
    for (name, rows, field, first) in [
        ("tushare/adj_factor", 68, "adj_factor", 108.031),
        ("tushare/moneyflow", 1, "net_mf_amount", 401.38),
        ("tushare/weekly", 42, "close", 11.18),
        ("more/tushare/monthly", 10, "open", 10.7),
        ("more/tushare/index_weekly", 1, "low", 2987.7717),
        ("more/tushare/bak_daily", 2, "close", 2.72),
    ] {
        let table = table(&feeds, name);
        assert_eq!((table.rows().count(), table.rows().next().unwrap().number(field)), (rows, Some(first)), "{name}");
    }
}

#[test]
fn too_fast_is_told_from_no_permission() {
    let recorded = fs::read(fixture!("feeds/tushare/error_40203.json")).unwrap();
    assert!(matches!(read_reply(&recorded), Err(SourceError::NoPermission(_))));
    let refusal = |code: i64, message: &str| {
        read_reply(json!({"code": code, "msg": message, "data": null}).to_string().as_bytes()).unwrap_err()
    };
    assert!(matches!(refusal(40203, "抱歉，您每分钟最多访问该接口50次"), SourceError::Refused(_)));
    assert!(matches!(refusal(40203, "访问接口(daily)频率超限"), SourceError::Refused(_)));
    assert!(matches!(refusal(40203, "抱歉，您每天最多访问该接口8000次"), SourceError::QuotaSpent(_)));
    assert!(matches!(refusal(40203, "抱歉，您每小时最多访问该接口1次"), SourceError::NoPermission(_)));
    assert!(matches!(refusal(40101, "您的token不对"), SourceError::BadToken(_)));
}
