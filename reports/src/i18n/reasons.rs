//! Why a line is planned, held back or ended.

use qlive_config::Language;
use qlive_contracts::{GateResult, LineTarget, Rank, Reason, Refusal, Stop, bundle::Rule};

use super::terms::term;
use crate::tr;

pub fn reason(language: Language, reason: &Reason) -> String {
    match *reason {
        Reason::Stop(Stop { kind, level, price }) => {
            tr!(
                language,
                "{} at {level}: it traded at {price}",
                "{}价 {level}，最新成交价 {price}",
                term(language, kind)
            )
        }
        _ if language == Language::English => reason.to_string(),
        Reason::Ranked { standing, aim } => {
            let ranked = standing.map(|Rank { rank, of, score }| format!("排名 {rank}/{of}，得分 {score:.5}"));
            let aim = aim.map(|aim| match aim {
                LineTarget::Weight(weight) => format!("；目标权重 {:.2}%", weight * 100.0),
                LineTarget::Levels { stop: Some(stop), part, all } => {
                    format!("；不高于 {stop} 或达到 {all} 时全部卖出，达到 {part} 时卖出一部分")
                }
                LineTarget::Levels { stop: None, part, all } => format!("；在 {part} 至 {all} 之间只卖出一部分"),
                LineTarget::After(line) => format!("；仅当第 {line} 行卖出时"),
            });
            ranked.unwrap_or("没有得分：已调出股票池".to_owned()) + &aim.unwrap_or_default()
        }
        Reason::EntrySignal => "入场信号".to_owned(),
        Reason::ExitSignal => "离场信号".to_owned(),
        Reason::LeftBand { price, lowest, highest } => format!("{price} 超出已批准的 {lowest} 至 {highest}"),
        Reason::Target { from, to } => format!("权重由 {:.2}% 调至目标 {:.2}%", from * 100.0, to * 100.0),
        Reason::Flatten => "熔断开关要求清仓".to_owned(),
    }
}

pub fn refusal(language: Language, Refusal { code, limit, observed }: &Refusal) -> String {
    tr!(
        language,
        "{} (limit: {limit}; observed: {observed})",
        "{}（限制：{limit}；实际：{observed}）",
        term(language, code)
    )
}

pub fn gate(language: Language, result: &GateResult) -> String {
    let observed = result.observed.as_deref().unwrap_or(language.pick("too little on record", "记录不足"));
    tr!(language, "{} {observed} (limit: {})", "{} {observed}（要求：{}）", term(language, result.gate), result.limit)
}

pub fn rule(language: Language, rule: &Rule) -> String {
    match rule {
        _ if language == Language::English => rule.to_string(),
        Rule::TopkDropout(rule) => format!("持有前 {} 名，每日换出 {} 只", rule.topk, rule.n_drop),
        Rule::EnhancedTopk(rule) => {
            format!("得分不低于 {} 的前 {} 名，止损 {}", rule.min_score, rule.topk, rule.stop_loss)
        }
        Rule::TargetWeights(rule) => format!("前 {} 名，按目标权重持有", rule.topk),
        Rule::Signals => "入场与离场信号".to_owned(),
        Rule::Targets(_) => "目标权重".to_owned(),
    }
}

/// Translates the engine's own reasons for ending an order. A broker's stands as it came.
pub fn order_reason(language: Language, reason: &str) -> String {
    let beyond = reason.strip_prefix("the last price, ").and_then(|rest| rest.strip_suffix(", was beyond its limit"));
    let chinese = match reason {
        _ if language == Language::English => reason,
        _ if let Some(price) = beyond => return format!("最新价 {price} 超出委托价"),
        "halted" => "熔断开关已触发",
        "only sells are allowed" => "只允许卖出",
        "a stop is selling it" => "该证券正在止盈止损",
        "the flatten was lifted" => "清仓已解除",
        "the line was rejected, or the stage changed" => "该行被拒绝，或阶段已变更",
        "the line was shrunk" => "该行已缩减",
        "the plan expired" => "计划已过期",
        "cancelled with the rest of its line" => "随同一行的其他委托撤单",
        "to send the remainder" => "撤单后发送剩余数量",
        "a trade was entered for its line" => "该行已录入手工成交",
        "an earlier order of its line has traded" => "该行较早的委托已成交",
        "priced again" => "撤单后重新定价",
        "no quotes at the close" => "收盘时没有行情",
        "sealed at the upper limit, with no sellers" => "涨停封板，没有卖盘",
        "sealed at the lower limit, with no buyers" => "跌停封板，没有买盘",
        "too little volume at its price" => "该价位成交量不足",
        "the broker did not answer" => "券商没有应答",
        "contact with the broker was lost before it answered" => "券商应答前连接中断",
        "cancelled at the broker or by the gateway" => "在券商端或由网关撤单",
        other => other,
    };
    chinese.to_owned()
}
