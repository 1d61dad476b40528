//! The facts that people act on or answer for, each in a sentence.

use qlive_config::Language;
use qlive_contracts::{Actor, Breach, Fact, HaltScope, Reason, Switch, Verdict, cents, percent};

use super::{
    reasons::{gate, reason},
    terms::term,
};
use crate::tr;

pub fn scope(language: Language, scope: &HaltScope) -> String {
    match scope {
        HaltScope::Everything => tr!(language, "everything", "全部"),
        HaltScope::Account => tr!(language, "the live account", "实盘账户"),
        HaltScope::Instance(name) => tr!(language, "instance {name}", "实例 {name}"),
        HaltScope::Instrument(symbol) => tr!(language, "instrument {symbol}", "证券 {symbol}"),
    }
}

pub fn switch(language: Language, switch: &Switch) -> String {
    tr!(language, "{}: {}", "{}：{}", term(language, switch.strength), scope(language, &switch.scope))
}

/// Returns who caused a fact, and why. The daemon's own reasons begin with a stable word, which says enough in Chinese.
pub fn author(language: Language, fact: &Fact) -> Option<Actor> {
    let by = match fact {
        Fact::Deployed { by, .. }
        | Fact::Admitted { by, .. }
        | Fact::StageChanged { by, .. }
        | Fact::GatesCited { by, .. }
        | Fact::PoliciesChanged { by, .. }
        | Fact::BundleReplaced { by, .. }
        | Fact::RolledBack { by, .. }
        | Fact::Retired { by, .. }
        | Fact::BreachesAcknowledged { by, .. }
        | Fact::Halted { by, .. }
        | Fact::Resumed { by, .. }
        | Fact::TargetsGiven { by, .. }
        | Fact::MandateApproved { by, .. }
        | Fact::MandateWithdrawn { by, .. }
        | Fact::Decided { by, .. }
        | Fact::Shrunk { by, .. }
        | Fact::FillEntered { by, .. }
        | Fact::FillVoided { by, .. }
        | Fact::Moved { by: Some(by), .. }
        | Fact::Settled { by, .. }
        | Fact::Disowned { by, .. } => by,
        _ => return None,
    };
    let is_translated = by.who == Actor::DAEMON && language == Language::Chinese;
    let word = if is_translated { by.reason.split([' ', ':']).next() } else { None };
    let translated = word.map(|word| term(language, word)).filter(|text| !text.is_ascii());
    Some(Actor { who: by.who.clone(), reason: translated.unwrap_or_else(|| by.reason.clone()) })
}

fn listed<T>(items: impl IntoIterator<Item = T>, show: impl Fn(T) -> String) -> String {
    items.into_iter().map(show).collect::<Vec<String>>().join(", ")
}

/// Describes a fact. The routine of trading has no description.
pub fn event(language: Language, fact: &Fact) -> Option<String> {
    let word = |word: &dyn std::fmt::Display| term(language, word);
    Some(match fact {
        Fact::Started { epoch, .. } => {
            tr!(language, "The daemon started, in epoch {epoch}", "服务已启动，第 {epoch} 次")
        }
        Fact::Stopped {} => tr!(language, "The daemon stopped", "服务已停止"),
        Fact::Deployed { spec, stage, .. } => tr!(
            language,
            "{} was deployed: {}, stage {}, {} CNY",
            "已部署 {}：{}，阶段 {}，{} 元",
            spec.name,
            word(&spec.venue),
            word(stage),
            spec.capital
        ),
        Fact::Admitted { instance, .. } => tr!(language, "{instance} was given a certificate", "{instance} 已取得证书"),
        Fact::StageChanged { instance, stage, by } if by.who == Actor::DAEMON => {
            tr!(language, "{instance} was demoted to {}", "{instance} 已被降级为{}", word(stage))
        }
        Fact::StageChanged { instance, stage, .. } => {
            tr!(language, "{instance} went to stage {}", "{instance} 的阶段改为{}", word(stage))
        }
        Fact::GatesCited { instance, gates, .. } => {
            let failed = listed(gates.iter().filter(|result| !result.has_passed), |result| gate(language, result));
            match &*failed {
                "" => tr!(
                    language,
                    "{instance} passed its gates: {}",
                    "{instance} 通过晋级门槛：{}",
                    listed(gates, |result| gate(language, result))
                ),
                _ => tr!(
                    language,
                    "{instance} was promoted past failed gates: {failed}",
                    "{instance} 在门槛未通过时被强制晋级：{failed}"
                ),
            }
        }
        Fact::PoliciesChanged { instance, policies, .. } => {
            tr!(
                language,
                "{instance} now runs under {}, {} and {}",
                "{instance} 改用规则 {}、{}、{}",
                policies.risk.id,
                policies.execution.id,
                policies.cost.id
            )
        }
        Fact::BundleReplaced { instance, edition, .. } => {
            tr!(language, "{instance} now runs bundle {}", "{instance} 改用策略包 {}", edition.bundle.short())
        }
        Fact::RolledBack { instance, .. } => {
            tr!(language, "{instance} went back to its earlier bundle", "{instance} 已回滚到上一个策略包")
        }
        Fact::Retired { instance, .. } => tr!(language, "{instance} was retired", "{instance} 已退役"),
        Fact::Halted { switch: thrown, .. } => {
            tr!(language, "Kill switch thrown. {}", "熔断开关已触发。{}", switch(language, thrown))
        }
        Fact::Resumed { scope: lifted, strength, .. } => {
            let what = strength.map_or(scope(language, lifted), |strength| {
                switch(language, &Switch { scope: lifted.clone(), strength })
            });
            tr!(language, "Kill switch lifted ({what})", "熔断开关已解除（{what}）")
        }
        Fact::Breached { instance, breach: Breach { monitor, limit, observed, .. } } => tr!(
            language,
            "{instance} is past a limit. {}: {}, against {}",
            "{instance} 超限。{} {}，限额 {}",
            word(monitor),
            percent(*observed),
            percent(*limit)
        ),
        Fact::BuysPaused { instance, loss, market_fall } => tr!(
            language,
            "{instance} is down {} with the market down {}, and buys nothing more today",
            "{instance} 下跌 {}，大盘下跌 {}，今日不再买入",
            percent(*loss),
            percent(*market_fall)
        ),
        Fact::BreachesAcknowledged { instance, .. } => {
            tr!(language, "The breaches of {instance} were acknowledged", "{instance} 的超限已确认")
        }
        Fact::Recovered { instance, monitor } => {
            tr!(language, "{instance} is within a limit again: {}", "{instance} 的{}已回到限额内", word(monitor))
        }
        Fact::StopReached { instance, symbol, stop } => {
            format!("{instance}, {symbol}: {}", reason(language, &Reason::Stop(*stop)))
        }
        Fact::TargetsGiven { instance, targets, .. } => {
            let dates = listed(targets.0.keys(), ToString::to_string);
            tr!(language, "{instance} was given targets of {dates}", "{instance} 收到 {dates} 的目标权重")
        }
        Fact::PlanDelayed { instance, reason, .. } => {
            tr!(language, "{instance} has no plan yet: {reason}", "{instance} 尚无计划：{reason}")
        }
        Fact::PlanMissed { instance, reason, .. } => {
            tr!(language, "{instance} missed a plan: {reason}", "{instance} 错过了计划：{reason}")
        }
        Fact::BarsSkipped { instance, through, count, reason, .. } => tr!(
            language,
            "{instance} skipped {count} bars, up to {through}: {reason}",
            "{instance} 跳过 {count} 根 K 线，截至 {through}：{reason}"
        ),
        Fact::MandateApproved { instance, terms, .. } => tr!(
            language,
            "Approved the mandate of {instance} for {}: gross exposure {}, turnover {}, loss {}",
            "批准 {instance} {} 的授权：总仓位 {}，换手 {}，亏损 {}",
            terms.day,
            percent(terms.max_gross_exposure),
            percent(terms.max_turnover),
            percent(terms.max_loss)
        ),
        Fact::MandateWithdrawn { instance, .. } => {
            tr!(language, "The mandate of {instance} was withdrawn", "{instance} 的授权已撤回")
        }
        Fact::Decided { decision, .. } => {
            let plan = &decision.plan;
            let lines = listed(&decision.lines, u32::to_string);
            match decision.verdict {
                Verdict::Approved => tr!(language, "Approved {plan}, line {lines}", "批准 {plan} 第 {lines} 行"),
                Verdict::Rejected => tr!(language, "Rejected {plan}, line {lines}", "拒绝 {plan} 第 {lines} 行"),
            }
        }
        Fact::Shrunk { plan, lines, .. } => {
            let lines =
                listed(lines, |(line, most)| tr!(language, "line {line} to {most}", "第 {line} 行至 {most} 股"));
            tr!(language, "Shrank {plan}, {lines}", "缩减 {plan}，{lines}")
        }
        Fact::FillEntered { instance, fill, .. } => {
            let trade = &fill.trade;
            tr!(
                language,
                "A fill was entered for {instance}: {} {} {} at {}",
                "为 {instance} 录入成交：{} {} 股 {}，价格 {}",
                word(&trade.side),
                trade.quantity,
                trade.symbol,
                trade.price
            )
        }
        Fact::FillVoided { number, .. } => tr!(language, "Fill M{number} was voided", "成交 M{number} 已作废"),
        Fact::Moved { movement, by: Some(_) } => {
            let owner = movement.owner.as_ref().map_or(tr!(language, "unassigned", "未分配"), ToString::to_string);
            let shares =
                movement.shares.map(|shares| format!(", {} {}", shares.quantity, shares.symbol)).unwrap_or_default();
            tr!(
                language,
                "{} ({owner}): {} CNY{shares}",
                "{}（{owner}）：{} 元{shares}",
                word(&movement.kind),
                cents(movement.cash)
            )
        }
        Fact::Disagreed { differences, .. } if !differences.is_empty() => tr!(
            language,
            "The books and the broker disagree, so no live buy goes out: {}",
            "账目与券商不符，实盘买入已暂停：{}",
            listed(differences, ToString::to_string)
        ),
        Fact::Settled { .. } => tr!(language, "The disagreement with the broker was settled", "与券商的账目差异已处理"),
        Fact::Disowned { order, .. } => {
            tr!(language, "Order {order} was declared not to be at the broker", "已确认委托 {order} 不在券商端")
        }
        Fact::Noticed { text } => text.clone(),
        _ => return None,
    })
}
