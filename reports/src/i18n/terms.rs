//! The program's stable words, as people read them.

use std::fmt::Display;

use qlive_config::Language;

#[rustfmt::skip]
const TERMS: &[(&str, &str, &str)] = &[
    ("paper", "Paper", "模拟盘"), ("live", "Live", "实盘"),
    ("advice", "Advice", "仅建议"), ("approve", "Approve", "人工审批"), ("auto", "Auto", "全自动"),
    ("reproduced", "Reproduced", "已复现"), ("backtested", "Backtested", "仅自行回测"), ("unproved", "Unproved", "未经证实"),
    ("viewer", "Viewer", "只读"), ("trader", "Trader", "交易员"), ("admin", "Admin", "管理员"),
    ("buy", "Buy", "买入"), ("sell", "Sell", "卖出"),
    ("strategy", "Strategy", "策略"), ("stop", "Stop", "止盈止损"),
    ("reduce_only", "Reduce only", "只减仓"), ("halt", "Halt", "停止交易"), ("flatten", "Flatten", "清仓"),
    ("sent", "Sent", "已发送"), ("working", "Working", "已报"), ("cancelling", "Cancelling", "撤单中"),
    ("unknown", "Unknown", "状态未知"), ("filled", "Filled", "已成交"), ("cancelled", "Cancelled", "已撤"),
    ("rejected", "Rejected", "已拒绝"), ("expired", "Expired", "已过期"), ("approved", "Approved", "已批准"),
    ("accepted", "Accepted", "已受理"), ("partly_filled", "Partly filled", "部分成交"),
    ("fully_filled", "Filled", "全部成交"), ("cancel_requested", "Cancel requested", "已请求撤单"),
    ("contact_lost", "Contact lost", "失去联系"),
    ("done", "Done", "已完成"), ("not_triggered", "Not triggered", "未触发"), ("returned", "Asked again", "已退回重审"),
    ("daily_loss", "Daily loss", "当日亏损"), ("drawdown", "Drawdown", "回撤"),
    ("value_at_risk", "Value at risk", "风险价值"), ("volatility", "Volatility", "波动率"),
    ("ic_decay", "Decay of rank IC", "Rank IC 衰减"), ("factor_decay", "Decayed factors", "衰减因子占比"),
    ("score_drift", "Drift of scores", "得分漂移"), ("feature_drift", "Drift of features", "因子漂移"),
    ("missing_data", "Missing data", "数据缺失"),
    ("research", "Research", "回测"), ("actual", "Actual", "实际"), ("live_data", "Live data", "实时数据"),
    ("exchange_rules", "Exchange rules", "交易规则"), ("fees", "Fees and tax", "费用与税"), ("risk", "Risk", "风控"),
    ("people", "People", "人工干预"), ("unfilled", "Unfilled", "未成交"), ("residual", "Unexplained", "无法解释"),
    ("approval_delay", "Approval delay", "审批延迟"), ("spread", "Spread", "买卖价差"), ("impact", "Impact", "冲击成本"),
    ("missed", "Missed trades", "错失交易"),
    ("stop_loss", "Stop-loss", "止损"), ("take_profit", "Take-profit", "止盈"), ("trailing_stop", "Trailing stop", "移动止损"),
    ("days_run", "Days run", "运行天数"), ("audit", "Audit", "审计"), ("tracking_error", "Tracking error", "跟踪误差"),
    ("slippage", "Slippage", "滑点"), ("rejections", "Rejections", "废单率"), ("breaches", "Breaches", "超限次数"),
    ("low_disk", "Low disk space", "磁盘空间不足"),
    ("stale_feed", "Stale feed", "行情中断"), ("rejects_in_a_row", "Rejects in a row", "连续废单"),
    ("new_bundle", "New bundle", "策略包已更换"),
    ("halted", "Kill switch", "熔断开关"), ("not_approved", "Approval", "审批"),
    ("outside_approval", "Approved bounds", "审批范围"), ("market_closed", "Trading hours", "交易时段"),
    ("not_reconciled", "Reconciliation", "对账"), ("order_unknown", "Unknown order", "状态未知的委托"),
    ("disagreement", "Disagreement with the broker", "与券商账目不符"), ("not_tradable", "Kind of instrument", "证券品种"),
    ("no_instrument_details", "Today's details", "当日证券信息"), ("suspended", "Suspension", "停牌"),
    ("stale_quote", "Age of the quote", "行情时效"), ("blacklist", "Blacklist", "黑名单"),
    ("stock_pool", "Stock pool", "股票池"), ("board_permission", "Board permission", "板块权限"),
    ("risk_warning", "Risk warning (ST)", "风险警示（ST）"), ("new_listing", "New listing", "次新股"),
    ("stopped_out", "Stopped out", "已触发止盈止损"), ("tick", "Tick size", "最小价位"),
    ("limit_threshold", "The run's limit threshold", "回测的涨跌停阈值"),
    ("price_limit", "Price limits", "涨跌停价"), ("price_cage", "Price cage", "价格笼子"),
    ("price_deviation", "Price against the quote", "委托价偏离"), ("lot", "Lot", "整手"),
    ("below_one_lot", "Under one lot", "不足一手"), ("order_size", "Order size", "单笔数量"),
    ("order_value", "Order value", "单笔金额"), ("cash", "Cash", "可用资金"),
    ("sellable_shares", "Sellable shares (T+1)", "可卖数量（T+1）"), ("position_weight", "Weight of a name", "个股权重"),
    ("board_weight", "Weight of a board", "板块权重"), ("industry_weight", "Weight of an industry", "行业权重"),
    ("gross_exposure", "Gross exposure", "总仓位"), ("daily_turnover", "Daily turnover", "当日换手"),
    ("volume_share", "Share of volume", "成交量占比"), ("duplicate", "Duplicate order", "重复委托"),
    ("self_trade", "Self-trade", "自成交"), ("working_orders", "Working orders", "在途委托数"),
    ("cancel_ratio", "Cancel ratio", "撤单率"), ("order_rate", "Order rate", "申报速率"),
    ("daily_orders", "Orders and cancels today", "当日申报撤单笔数"), ("order_count", "Orders of a line", "单行委托笔数"),
    ("broker_refusals", "Refused by the broker", "券商多次拒单"), ("limit_locked", "Locked at the lower limit", "跌停封板"),
    ("cancelled_at_broker", "Cancelled at the broker", "已在券商端撤单"),
    ("unrecorded_orders", "Orders that the journal lacks", "日志中缺失的委托"),
    ("market_fall", "Fall with the market", "随大盘下跌"),
    ("sse_main", "Shanghai main", "沪市主板"), ("szse_main", "Shenzhen main", "深市主板"), ("chinext", "ChiNext", "创业板"),
    ("star", "STAR", "科创板"), ("bse", "Beijing", "北交所"),
    ("features", "Features", "因子"), ("scores", "Scores", "得分"), ("orders", "Orders", "委托"), ("equity", "Equity", "净值"),
    ("transfer", "Capital moved", "资金划转"), ("adoption", "Holding adopted", "持仓划转"),
    ("adjustment", "Book adjusted", "账目调整"), ("settlement", "Settlement", "差异处理"),
    ("reassignment", "Reassigned", "账簿间划转"), ("voided_fill", "Fill voided", "成交作废"),
    ("no_look_ahead", "No look-ahead", "无未来信息"), ("delay_one_bar", "One bar's delay", "延迟一根 K 线"),
    ("doubled_costs", "Doubled costs", "成本加倍"), ("perturbed_parameters", "Changed parameters", "参数扰动"),
    ("repeats_itself", "Repeats itself", "结果可重复"), ("research_verdict", "Research's verdict", "研究结论"),
    ("topk", "Names held", "持股数"), ("count", "Names held", "持股数"), ("n_drop", "Names dropped", "换出数"),
    ("min_score", "Lowest score", "最低得分"), ("risk_aversion", "Risk aversion", "风险厌恶系数"),
    ("pass", "Passed", "通过"), ("fail", "Failed", "未通过"), ("unchecked", "Unchecked", "未检查"),
    ("equal", "Equal", "一致"), ("differs", "Differs", "不一致"),
    ("daily", "Daily", "每日"), ("weekly", "Weekly", "每周"), ("monthly", "Monthly", "每月"),
    ("dividend", "Dividend", "分红"), ("bonus_shares", "Bonus shares", "送转股"),
    ("gateway", "Gateway", "网关"), ("tencent", "Tencent", "腾讯"), ("sina", "Sina", "新浪"), ("tdx", "TDX", "通达信"),
];

/// A word that has no entry stands as it is.
pub fn term(language: Language, word: impl Display) -> String {
    let word = word.to_string();
    TERMS
        .iter()
        .find(|(known, ..)| *known == word)
        .map_or(word, |&(_, english, chinese)| language.pick(english, chinese).to_owned())
}

#[cfg(test)]
mod tests {
    use qlive_contracts::*;

    use super::*;

    #[test]
    fn every_stable_word_has_its_chinese() {
        macro_rules! words {
            ($($kind:ident),+) => { [$($kind::ALL.iter().map(|value| value.word()).collect::<Vec<_>>()),+].concat() };
        }
        for word in words!(
            RefusalCode,
            Monitor,
            StopKind,
            PromotionGate,
            Stage,
            Venue,
            Side,
            Purpose,
            Strength,
            OrderState,
            OrderEvent,
            LineEnd,
            Verdict
        ) {
            assert!(!term(Language::Chinese, word).is_ascii(), "{word}");
        }
    }
}
