//! What every page says while something stops trading: its cause, and the next step.

use maud::{Markup, html};
use qlive_contracts::{Actor, Disagreement, Halt, InstanceName, Money, OrderState, Stage, Strength, Timestamp};
use qlive_reports::{i18n, tr};

use crate::{
    event_index::Demotion,
    parts::{instance_path, yuan},
    view::View,
};

/// More banners than this are folded away, so that the page can still be reached.
const MOST_UNFOLDED: usize = 3;

pub(crate) struct Banners {
    /// One line for the header, which never scrolls away.
    pub(crate) strip: Markup,
    pub(crate) cards: Markup,
}

struct Banner {
    id: String,
    title: String,
    cause: String,
    next_step: Markup,
    action: Markup,
}

impl Banner {
    fn card(&self, class: &str) -> Markup {
        html! {
            div class=(class) id=(self.id) role="status" {
                p { strong { (self.title) } span { (self.cause) } span.next { (self.next_step) } }
                (self.action)
            }
        }
    }
}

/// Names a demotion in what a user has seen.
pub(crate) fn demotion_subject(name: &InstanceName) -> String {
    format!("demotion {name}")
}

impl View<'_> {
    pub(crate) fn banners(&self) -> Banners {
        let switches: Vec<Banner> = self.state.halts.iter().map(|halt| self.switch_banner(halt)).collect();
        let mut others = Vec::from_iter(self.state.account.disagreement.iter().map(|found| self.break_banner(found)));
        others.extend(self.unknown_orders_banner());
        others.extend(self.feed_banner());
        others.extend(self.events.demotions.iter().filter_map(|(name, found)| self.demotion_banner(name, found)));

        let titles: Vec<&str> = switches.iter().chain(&others).map(|banner| &*banner.title).collect();
        let count = titles.len();
        let strip = html! {
            @if count > 0 { a #alarm href="#banners" { @if count > 1 { span.count { (count) } " " } (titles.join(" · ")) } }
        };
        let all = html! {
            div #switches { @for banner in &switches { (banner.card("banner switch")) } }
            div #troubles { @for banner in &others { (banner.card("banner")) } }
        };
        let cards = html! {
            @if count > MOST_UNFOLDED {
                details { summary { (tr!(self.language, "{count} things need attention", "有 {count} 项需要处理")) } (all) }
            } @else { (all) }
        };
        Banners { strip, cards }
    }

    fn when_and_why(&self, at: Timestamp, by: &Actor) -> String {
        let Actor { who, reason } = i18n::full_actor(self.language, by);
        let when = if at.millis() > 0 { at.to_string() } else { String::new() };
        [when, who, reason].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
    }

    fn switch_banner(&self, halt: &Halt) -> Banner {
        let switch = &halt.switch;
        let next_step = match switch.strength {
            Strength::ReduceOnly => {
                html! { (self.t("No buy is sent until a trader resumes.", "在交易员恢复之前不会买入。")) }
            }
            Strength::Halt => {
                html! { (self.t("No order is sent until a trader resumes.", "在交易员恢复之前不会下单。")) }
            }
            Strength::Flatten => self.flatten_progress(halt),
        };
        let fields = html! {
            input type="hidden" name="scope" value=(switch.scope);
            input type="hidden" name="strength" value=(switch.strength);
            button { (self.t("Resume", "恢复")) }
        };
        Banner {
            id: format!("switch {switch}"),
            title: i18n::switch(self.language, switch),
            cause: self.when_and_why(halt.at, &halt.by),
            next_step,
            action: html! { @if self.visitor.may_trade() { (self.form("resume", "", &fields)) } },
        }
    }

    fn flatten_progress(&self, halt: &Halt) -> Markup {
        let mut count = 0;
        let mut value = Money::ZERO;
        for instance in self.state.active_instances() {
            for (&symbol, position) in &self.book(instance).positions {
                if halt.switch.scope.covers(&instance.spec, Some(symbol)) {
                    count += 1;
                    value += position.value();
                }
            }
        }
        html! {
            @if count == 0 { (self.t("Nothing is left to sell. Resume to trade again.", "没有待卖出的持仓。恢复后才会继续交易。")) } @else {
                (tr!(self.language, "Holdings left to sell: {count}, worth {} CNY. ", "还有 {count} 只持仓待卖出，市值 {} 元。", yuan(value)))
                a href="/risk#flatten" { (self.t("See why", "查看原因")) }
            }
        }
    }

    fn break_banner(&self, disagreement: &Disagreement) -> Banner {
        let mut cause = disagreement.since.to_string();
        if let Some((first, rest)) = disagreement.differences.split_first() {
            cause += &format!(" · {}", self.sentence(first));
            if !rest.is_empty() {
                cause += &tr!(self.language, ", and {} more", "，另有 {} 项", rest.len());
            }
        }
        let title = self.t("The books and the broker disagree", "账目与券商不符");
        self.account_banner("break", title, cause)
    }

    fn unknown_orders_banner(&self) -> Option<Banner> {
        let unknown = self.state.orders.open().filter(|order| order.state == OrderState::Unknown);
        let ids: Vec<String> = unknown.map(|order| order.terms.id.to_string()).collect();
        let title = self.t("The outcome of an order is unknown", "有委托状态未知");
        (!ids.is_empty()).then(|| self.account_banner("unknown-orders", title, ids.join(", ")))
    }

    fn account_banner(&self, id: &str, title: &str, cause: String) -> Banner {
        let next_step = html! {
            (self.t("No live buy goes out until this is resolved. ", "处理完毕之前，实盘买入暂停。"))
            a href="/account" { (self.t("An admin can settle it", "管理员可在此处理")) }
        };
        Banner { id: id.to_owned(), title: title.to_owned(), cause, next_step, action: html! {} }
    }

    fn feed_banner(&self) -> Option<Banner> {
        // An instance at advice sends nothing, and may have no feed at all.
        self.state.active_instances().find(|instance| instance.stage > Stage::Advice)?;
        let title = self.conditions().feed_trouble()?.to_owned();
        let next_step = if self.health.feed_source == "gateway" {
            self.t(
                "Prices stand still and no order is sent. Check the gateway.",
                "价格不再更新，也不会下单。请检查网关。",
            )
        } else {
            self.t(
                "Prices stand still and no order is sent. Check this machine's network.",
                "价格不再更新，也不会下单。请检查本机网络。",
            )
        };
        let cause = self.latest_quote();
        Some(Banner { id: "feed".to_owned(), title, cause, next_step: html! { (next_step) }, action: html! {} })
    }

    pub(crate) fn latest_quote(&self) -> String {
        let time = Timestamp::from_millis(self.health.latest_quote_ms).time();
        match self.health.quote_age_seconds() {
            Some(seconds) => {
                tr!(self.language, "latest quote at {time}, {} old", "最新行情 {time}，距今 {}", self.duration(seconds))
            }
            None => self.t("no quote yet", "尚未收到行情").to_owned(),
        }
    }

    fn demotion_banner(&self, name: &InstanceName, demotion: &Demotion) -> Option<Banner> {
        let subject = demotion_subject(name);
        if self.memory.seen(&self.visitor.caller.name, &subject) == Some(demotion.input) {
            return None;
        }
        let stage = self.term(self.state.instances[name].stage);
        let fields = html! {
            input type="hidden" name="instance" value=(name);
            input type="hidden" name="number" value=(demotion.input);
            button { (self.t("Dismiss", "知道了")) }
        };
        Some(Banner {
            id: subject,
            title: tr!(self.language, "{name} was demoted to {stage}", "{name} 已被降级为{stage}"),
            cause: self.when_and_why(demotion.at, &demotion.by),
            next_step: html! {
                (self.t("It no longer trades by itself. ", "它不再自动交易。"))
                a href=(instance_path(name)) { (self.t("Review it and set its stage", "请检查并设置其阶段")) }
            },
            action: self.form("dismiss-demotion", "", &fields),
        })
    }
}
