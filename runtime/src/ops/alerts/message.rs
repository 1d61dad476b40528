//! Which facts are alerts, and what each says.

use qlive_config::Language;
use qlive_contracts::{
    Actor, Fact, Instance, InstanceName, OrderEvent, OrderState, Plan, Record, Stage, State, Timestamp,
};
use qlive_reports::{
    i18n::{author, event, full_author, full_event, term},
    output::printable,
    scoring::AWAITING_HISTORY,
    tr,
};

use super::summary;

const MAX_TEXT_CHARS: usize = 400;

#[derive(Debug, Clone)]
pub(super) struct Alert {
    pub(super) kind: &'static str,
    pub(super) is_urgent: bool,
    pub(super) at: Option<Timestamp>,
    pub(super) instance: Option<InstanceName>,
    pub(super) text: String,
}

/// With no mandate, every bar's plan waits, so only the day's first is announced. With one, a line that waits is news.
fn is_one_of_many(plan: &Plan, instance: &Instance) -> bool {
    let is_at_each_bar = instance.spec.deal.intraday.is_some_and(|schedule| schedule.bar_length().is_some());
    let has_mandate = instance.intraday.mandate.as_ref().is_some_and(|it| it.is_in_force_on(plan.trade_day));
    is_at_each_bar && plan.bar.is_some_and(|bar| !bar.is_close()) && !has_mandate
}

impl Alert {
    /// `state` is the present one, so that nobody is called for what has been dealt with.
    pub(super) fn of(language: Language, record: &Record, state: &State) -> Option<Self> {
        let fact = &record.fact;
        // An English alert keeps the journal's own words, which name the command to run.
        let is_chinese = language == Language::Chinese;
        let told = || if is_chinese { full_event(language, fact) } else { event(language, fact) };
        let (kind, is_urgent, instance, text) = match fact {
            Fact::Halted { .. } => ("halt", true, None, told()),
            Fact::Resumed { .. } => ("resume", true, None, told()),
            Fact::Breached { instance, .. } | Fact::BuysPaused { instance, .. } => {
                ("breach", true, Some(instance), told())
            }
            Fact::StopReached { instance, .. } => ("stop", true, Some(instance), told()),
            Fact::StageChanged { instance, by, .. } if by.who == Actor::DAEMON => {
                let waiting =
                    state.plans.values().any(|open| open.plan.instance == *instance && state.is_waiting(open));
                let more = if waiting {
                    tr!(language, ", and its plan is waiting", "，其计划正在等待审批")
                } else {
                    String::new()
                };
                ("demotion", true, Some(instance), told().map(|text| text + &more))
            }
            Fact::Disagreed { .. } => ("disagreement", true, None, told()),
            Fact::OrderUpdated { order, event: OrderEvent::ContactLost, .. } => {
                let unknown = state.orders.get(*order).filter(|order| order.state == OrderState::Unknown)?;
                let text = tr!(
                    language,
                    "The outcome of order {order} is unknown, so no live buy goes out",
                    "委托 {order} 状态未知，实盘买入已暂停"
                );
                ("unknown_order", true, Some(&unknown.terms.instance), Some(text))
            }
            Fact::PlanMade { plan, .. } => {
                let open = state.plans.get(&plan.id).filter(|open| open.undecided() > 0)?;
                if is_one_of_many(plan, &state.instances[&plan.instance]) {
                    return None;
                }
                let id = &plan.id;
                let lines = open.undecided();
                let until = plan.expires_at;
                let text = match state.instances[&plan.instance].stage {
                    Stage::Approve => tr!(
                        language,
                        "Plan {id} has {lines} lines waiting for approval until {until}",
                        "计划 {id} 有 {lines} 行等待审批，{until} 到期"
                    ),
                    Stage::Advice => {
                        tr!(language, "Plan {id} has {lines} lines of advice", "计划 {id} 有 {lines} 行建议")
                    }
                    Stage::Auto => return None,
                };
                ("plan", false, Some(&plan.instance), Some(text))
            }
            Fact::PlanMissed { instance, .. } | Fact::BarsSkipped { instance, .. } => {
                ("missed_plan", false, Some(instance), told())
            }
            // Every evening begins with a wait for the history, which is no news.
            Fact::PlanDelayed { instance, reason, .. } if !reason.starts_with(AWAITING_HISTORY) => {
                state.instances.get(instance)?.planning_problem.as_ref().filter(|problem| *problem == reason)?;
                ("delayed_plan", false, Some(instance), told())
            }
            Fact::Noticed { .. } => ("notice", false, None, told()),
            _ => return None,
        };
        let venue = instance
            .and_then(|name| state.instances.get(name))
            .map(|instance| format!("[{}] ", term(language, instance.spec.venue)));
        let by = if is_chinese { full_author(language, fact) } else { author(language, fact) };
        let by = by.map(
            |Actor { who, reason }| {
                if reason.is_empty() { format!(" ({who})") } else { format!(" ({who}: {reason})") }
            },
        );
        let text = shortened(&format!("{}{}{}", venue.unwrap_or_default(), text?, by.unwrap_or_default()));
        Some(Self { kind, is_urgent, at: Some(record.at), instance: instance.cloned(), text })
    }

    /// Returns the closing summary, unless a later day has opened and the state tells of that one.
    pub(super) fn of_close(language: Language, record: &Record, state: &State) -> Vec<Self> {
        let Fact::DayClosed { day, .. } = record.fact else { return Vec::new() };
        let lines = if state.opened_day == Some(day) { summary::lines(language, day, state) } else { Vec::new() };
        let alert = |(instance, text): (Option<&Instance>, String)| Self {
            is_urgent: false,
            at: instance.is_none().then_some(record.at),
            instance: instance.map(|instance| instance.spec.name.clone()),
            ..Self::plain("summary", &text)
        };
        lines.into_iter().map(alert).collect()
    }

    pub(super) fn of_failure(language: Language, cause: &str) -> Self {
        Self::plain("failure", &tr!(language, "The daemon has failed: {cause}", "服务因故障停止：{cause}"))
    }

    pub(super) fn plain(kind: &'static str, text: &str) -> Self {
        Self { kind, is_urgent: true, at: None, instance: None, text: shortened(text) }
    }

    /// Of these kinds of alert, only the latest matters.
    pub(super) fn supersedes(&self, earlier: &Self) -> bool {
        ["disagreement", "readiness", "summary", "disk"].contains(&self.kind)
            && (earlier.kind, &earlier.instance) == (self.kind, &self.instance)
    }

    pub(super) fn line(&self) -> String {
        self.at.map_or(self.text.clone(), |at| format!("{at} {}", self.text))
    }
}

/// On one line, so that nobody's reason can pass for another alert.
fn shortened(text: &str) -> String {
    let text = printable(text).replace(['\u{2028}', '\u{2029}'], " ");
    text.char_indices().nth(MAX_TEXT_CHARS).map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
}
