//! What keeps a plan's lines from trading now.
//!
//! The journal records an obstacle only when a line is tried, and keeps it until an order leaves. So whatever can be
//! seen in the present state is read from there, and a recorded obstacle counts only for the rest.

use qlive_config::Language;
use qlive_contracts::{
    Line, LineProgress, OpenPlan, OrderState, RefusalCode, Side, Stage, State, Timestamp, Venue, Verdict,
};
use qlive_reports::{i18n, tr};
use qlive_runtime::proto::Health;

/// Whether the line may still trade.
pub(crate) fn is_open(progress: &LineProgress) -> bool {
    progress.end.is_none() && progress.verdict != Some(Verdict::Rejected)
}

#[derive(Clone, Copy)]
pub(crate) struct Conditions<'a> {
    pub(crate) language: Language,
    pub(crate) state: &'a State,
    pub(crate) health: &'a Health,
}

impl Conditions<'_> {
    /// A public source is not asked at night, so it counts as down only in a trading day.
    pub(crate) fn feed_trouble(self) -> Option<&'static str> {
        let is_expected = self.health.feed_source == "gateway" || self.state.current_day().is_some();
        if !self.health.feed_connected && is_expected {
            Some(self.language.pick("The feed is not connected", "行情未连接"))
        } else if self.health.feed_stale {
            Some(self.language.pick("The feed is stale", "行情中断"))
        } else {
            None
        }
    }

    /// Returns what stops the line and is not its own doing: a switch, the broker's account or the feed.
    pub(crate) fn general(self, open: &OpenPlan, line: &Line) -> Option<String> {
        let language = self.language;
        let instance = &self.state.instances[&open.plan.instance];
        if let Some(switch) = self.state.switch_against(&instance.spec, (line.symbol, line.side, open.plan.purpose)) {
            return Some(tr!(
                language,
                "A kill switch is on ({})",
                "熔断开关生效中（{}）",
                i18n::switch(language, switch)
            ));
        }
        if line.side == Side::Buy && instance.buys_paused_on == Some(open.plan.trade_day) {
            return Some(tr!(language, "It fell with the market, and buys no more today", "随大盘下跌，今日不再买入"));
        }
        // A person who trades by hand needs neither the feed nor the link to the broker.
        if instance.stage == Stage::Advice {
            return None;
        }
        let doubt = if instance.spec.venue == Venue::Live { self.doubt(open, line) } else { None };
        doubt.or(self.feed_trouble()).map(str::to_owned)
    }

    /// Doubt holds back every live buy, and the sells of the shares that it bears on.
    fn doubt(self, open: &OpenPlan, line: &Line) -> Option<&'static str> {
        let t = |english, chinese| Some(self.language.pick(english, chinese));
        let is_buy = line.side == Side::Buy;
        if let Some(disagreement) = &self.state.account.disagreement
            && (is_buy || disagreement.differences.iter().any(|difference| difference.bears_on(line.symbol)))
        {
            return t("The books and the broker disagree", "账目与券商不符");
        }
        let mut unknown = self.state.orders.open().filter(|order| order.state == OrderState::Unknown);
        if unknown.any(|order| is_buy || order.terms.symbol == line.symbol) {
            return t("The outcome of an order is unknown", "有委托状态未知");
        }
        let is_today = Timestamp::from_millis(self.health.engine_time_ms).day() == open.plan.trade_day;
        if is_today && self.health.feed_connected && !self.health.broker_ready {
            return t("The broker is not ready", "券商未就绪");
        }
        if is_today && self.health.feed_connected && is_buy && !self.health.reconciled {
            return t("The books are not reconciled with the broker", "账目尚未与券商核对");
        }
        None
    }

    /// Returns the check that last refused the line, unless its cause is one that can be seen to have passed.
    pub(crate) fn own(self, progress: &LineProgress) -> Option<String> {
        use RefusalCode::{CancelledAtBroker, Disagreement, Halted, OrderUnknown, ReduceOnly, UnrecordedOrders};
        let refusal = progress.obstacle.as_ref()?;
        let has_passed = match refusal.code {
            Halted | ReduceOnly | Disagreement | OrderUnknown => true,
            CancelledAtBroker | UnrecordedOrders => progress.verdict.is_some(),
            _ => false,
        };
        (!has_passed).then(|| i18n::full_refusal(self.language, refusal))
    }

    /// Returns each general cause that holds back open lines of the plan, once.
    pub(crate) fn of_plan(self, open: &OpenPlan) -> Vec<String> {
        let lines = open.lines().filter(|(_, progress)| is_open(progress));
        let mut causes: Vec<String> = lines.filter_map(|(line, _)| self.general(open, line)).collect();
        causes.sort();
        causes.dedup();
        causes
    }
}
