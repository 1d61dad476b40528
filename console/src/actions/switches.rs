//! Throws and lifts kill switches.

use qlive_contracts::{HaltScope, State, Strength, Switch, Symbol};
use qlive_reports::{by_hand::parse_instrument, i18n, tr};
use qlive_runtime::proto::{self, control_server::Control, halt_request::Scope};
use tonic::Status;

use super::{Action, Answer, Answered, invalid};

fn scope(action: &Action<'_>) -> Result<HaltScope, Status> {
    match (&*action.text("scope"), &*action.text("instrument")) {
        ("", _) => action.refuse("choose a scope", "请选择范围"),
        ("instrument", code) => parse_instrument(code).map(HaltScope::Instrument).map_err(invalid),
        (scope, "") => scope.parse().map_err(invalid),
        _ => action.refuse("a code is given, but the scope is not an instrument", "填写了证券代码，但范围不是单只证券"),
    }
}

fn request(action: &Action<'_>, scope: &HaltScope) -> tonic::Request<proto::HaltRequest> {
    let scope = match scope {
        HaltScope::Everything => None,
        HaltScope::Account => Some(Scope::Account(true)),
        HaltScope::Instance(name) => Some(Scope::Instance(name.to_string())),
        HaltScope::Instrument(symbol) => Some(Scope::Instrument(symbol.to_string())),
    };
    action.request(proto::HaltRequest { scope, strength: action.text("strength"), reason: action.text("reason") })
}

fn switch(action: &Action<'_>, scope: HaltScope) -> Switch {
    Switch { scope, strength: action.text("strength").parse().unwrap_or(Strength::Halt) }
}

fn is_in_use(state: &State, symbol: Symbol) -> bool {
    let is_held = state.active_instances().any(|instance| instance.book.positions.contains_key(&symbol));
    is_held || state.plans.values().flat_map(|open| &open.plan.lines).any(|line| line.symbol == symbol)
}

pub(super) async fn halt(action: &Action<'_>) -> Answered {
    let language = action.language;
    let scope = scope(action)?;
    let before = action.state();
    let answer = action.service.halt(request(action, &scope)).await?.into_inner();
    let after = action.state();

    let switch = switch(action, scope);
    let named = i18n::switch(language, &switch);
    let mut warnings = Vec::new();
    if let HaltScope::Instrument(symbol) = switch.scope
        && !is_in_use(&before, symbol)
    {
        warnings.push(tr!(
            language,
            "No instance holds or plans {symbol}, so this stops nothing now. Check the code.",
            "没有实例持有或计划交易 {symbol}，因此目前不会拦下任何委托。请核对代码。"
        ));
    }
    if let orders @ 1.. = answer.open_orders {
        warnings.push(tr!(
            language,
            "Orders that may fill before their cancels are taken: {orders}.",
            "{orders} 笔委托在撤单确认前仍可能成交。"
        ));
    }
    if let held @ 1.. = answer.sales.iter().filter(|sale| !sale.hindrance.is_empty()).count() {
        warnings.push(tr!(
            language,
            "Holdings that cannot all be sold yet: {held}. See Risk.",
            "{held} 只持仓暂时无法全部卖出，详见风控页面。"
        ));
    }
    if before.halts == after.halts {
        let said = tr!(language, "That switch was on already ({named}).", "该开关此前已生效（{named}）。");
        return Ok(Answer::Unchanged(action.with_warnings(said, &warnings)));
    }
    Ok(action.done(tr!(language, "The switch is on ({named}).", "熔断开关已生效（{named}）。"), &warnings))
}

pub(super) async fn resume(action: &Action<'_>) -> Answered {
    let language = action.language;
    let scope = scope(action)?;
    let before = action.state();
    action.service.resume(request(action, &scope)).await?;
    let after = action.state();

    let named = i18n::switch(language, &switch(action, scope));
    if before.halts == after.halts {
        return Ok(Answer::Unchanged(tr!(
            language,
            "That switch was not on ({named}).",
            "该开关并未生效（{named}）。"
        )));
    }
    let mut said = tr!(language, "The switch is lifted ({named}).", "熔断开关已解除（{named}）。");
    if let others @ 1.. = after.halts.len() {
        said += &tr!(language, " Switches still on: {others}.", "仍有 {others} 个开关生效。");
    }
    Ok(Answer::Done(said))
}
