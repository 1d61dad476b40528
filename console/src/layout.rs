//! What surrounds every page.

use axum::{
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use maud::{DOCTYPE, Markup, html};
use qlive_contracts::Venue;

use crate::{forms::encoded, preferences::Preferences, view::View};

fn document(preferences: Preferences, title: &str, body: &Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang=(preferences.language.pick("en", "zh-CN")) .green-up[preferences.is_green_up] {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · qlive" }
                link rel="icon" href="/icon.svg";
                link rel="stylesheet" href="/console.css";
                script src="/console.js" defer {}
                script src="/charts.js" defer {}
            }
            body { (body) }
        }
    };
    Html(page.into_string())
}

fn preference(choice: &str, back: &str, label: &str) -> Markup {
    html! { a href={ "/preferences?" (choice) "&back=" (encoded(back)) } { (label) } }
}

fn other_language(preferences: Preferences, back: &str) -> Markup {
    let (choice, label) = preferences.language.pick(("language=zh", "中文"), ("language=en", "English"));
    preference(choice, back, label)
}

pub(crate) fn sign_in(preferences: Preferences, problem: Option<&str>, back: &str) -> Html<String> {
    let t = |english, chinese| preferences.language.pick(english, chinese);
    let body = html! {
        main.narrow {
            h1 { "qlive" }
            @if let Some(problem) = problem { p.note.bad role="alert" { (problem) } }
            form.card.stack method="post" action="/sign-in" {
                input type="hidden" name="back" value=(back);
                label { (t("Your token", "令牌")) input type="password" name="token" required autofocus autocomplete="current-password"; }
                button.primary { (t("Sign in", "登录")) }
            }
            p.quiet { (t("On the daemon's machine, ", "在服务所在的电脑上，")) code { "qlive console" } (t(" prints a link that signs you in.", " 会给出登录链接。")) }
            p { (other_language(preferences, back)) }
        }
    };
    document(preferences, t("Sign in", "登录"), &body)
}

/// Shows the answer to a form that was sent without scripts. `more` may ask a question.
pub(crate) fn answer(preferences: Preferences, said: &str, more: &Markup, back: &str) -> Html<String> {
    let title = preferences.language.pick("Back", "返回");
    let body = html! { main.narrow { p.note.warn.lines role="alert" { (said) } (more) a href=(back) { (title) } } };
    document(preferences, title, &body)
}

impl View<'_> {
    pub(crate) fn page(&self, title: &str, content: &Markup) -> Html<String> {
        let banners = self.banners();
        let body = html! {
            a.skip href="#content" { (self.t("Skip to the content", "跳到正文")) }
            header {
                (self.top(&banners.strip))
                p #offline role="alert" hidden {
                    b { (self.t("The daemon is not answering, so this page is out of date.", "服务没有响应，页面内容已过期。")) } " "
                    (self.t("Check its machine, and any open orders at your broker.", "请检查服务所在的电脑，并在券商端查看未完成的委托。"))
                }
            }
            div #banners data-live { (banners.cards) }
            main #content tabindex="-1" data-live { h1 { (title) } (content) }
            p #toast .lines role="status" hidden
                data-pending=(self.t("Sending…", "正在提交…"))
                data-failed=(self.t("The daemon did not answer. This may or may not have been done; look at Audit before you repeat it.", "服务没有响应，操作可能已执行，也可能未执行；重试前请先查看审计页面。"))
                data-large=(self.t("That file is larger than 2 MiB.", "文件超过了 2 MiB。"))
                data-moved=(self.t("The page has just changed, so that tap did nothing. Look again.", "页面刚刚有变化，本次点击未执行，请重新查看。")) {}
            (self.footer())
        };
        document(self.visitor.preferences, title, &body)
    }

    pub(crate) fn refusal_page(&self, status: StatusCode, title: &str, cause: &str) -> Response {
        (status, self.page(title, &html! { p.note.bad { (cause) } })).into_response()
    }

    /// Serves a page that only an admin may see.
    pub(crate) fn admin_page(&self, title: &str, content: impl FnOnce() -> Markup) -> Response {
        if self.visitor.is_admin() {
            return self.page(title, &content()).into_response();
        }
        self.refusal_page(
            StatusCode::FORBIDDEN,
            title,
            self.t("Only an admin can do this.", "只有管理员可以进行此操作。"),
        )
    }

    fn top(&self, strip: &Markup) -> Markup {
        let is_for_money = self.state.active_instances().any(|instance| instance.spec.venue == Venue::Live);
        let now = self.service.now();
        html! {
            div #top .money[is_for_money] data-live {
                div.bar {
                    a.brand href="/" { "qlive" }
                    @if is_for_money { span.venue.live { (self.t("Live money", "实盘资金")) } } @else { span.venue.paper { (self.t("Paper only", "仅模拟盘")) } }
                    // A gateway's simulated clock has no time until its first frame.
                    span.clock { @if now.millis() > 0 { (now) } }
                    (self.form("halt", "kill", &html! {
                        input type="hidden" name="scope" value="everything";
                        button #halt .danger disabled[!self.visitor.may_trade()] { (self.t("Halt everything", "全部停止")) }
                    }))
                }
                (self.tabs())
                (strip)
            }
        }
    }

    fn tabs(&self) -> Markup {
        let waiting = self.state.plans.values().filter(|open| self.state.is_waiting(open)).count();
        let mut tabs = vec![
            ("/", self.t("Today", "今日")),
            ("/overview", self.t("Overview", "总览")),
            ("/plans", self.t("Plans", "计划")),
            ("/orders", self.t("Orders", "委托")),
            ("/fills", self.t("Fills", "成交")),
            ("/positions", self.t("Positions", "持仓")),
            ("/risk", self.t("Risk", "风控")),
            ("/instances", self.t("Instances", "实例")),
            ("/gap", self.t("Gap", "归因")),
            ("/bundles", self.t("Bundles", "策略包")),
            ("/research", self.t("Research", "研究")),
            ("/audit", self.t("Audit", "审计")),
        ];
        tabs.extend(self.state.account.id.is_some().then_some(("/account", self.t("Account", "账户"))));
        tabs.extend(self.visitor.is_admin().then_some(("/users", self.t("Users", "用户"))));
        let section = self.visitor.path.split(['?', '/']).nth(1).unwrap_or_default();
        html! {
            nav aria-label=(self.t("Pages", "页面")) {
                @for (href, label) in tabs {
                    a href=(href) aria-current=[(href[1..] == *section).then_some("page")] {
                        (label) @if href == "/" && waiting > 0 { " " span.count { (waiting) } }
                    }
                }
            }
        }
    }

    fn footer(&self) -> Markup {
        let visitor = self.visitor;
        let path = &visitor.path;
        html! {
            footer {
                span { (visitor.caller.name) " · " (self.term(visitor.caller.role)) }
                (other_language(visitor.preferences, path))
                @if visitor.preferences.is_green_up { (preference("up=red", path, self.t("Red for up", "红涨绿跌"))) }
                @else { (preference("up=green", path, self.t("Green for up", "绿涨红跌"))) }
                form method="post" action="/sign-out" {
                    input type="hidden" name="form_key" value=(visitor.form_key);
                    button.link { (self.t("Sign out", "退出")) }
                }
            }
        }
    }

    pub(crate) fn form(&self, action: &str, class: &str, content: &Markup) -> Markup {
        self.form_with_id(None, action, class, content)
    }

    /// A button outside the form can name it by its id.
    pub(crate) fn form_with_id(&self, id: Option<&str>, action: &str, class: &str, content: &Markup) -> Markup {
        html! {
            form id=[id] class=(class) method="post" action={ "/act/" (action) } {
                input type="hidden" name="form_key" value=(self.visitor.form_key);
                input type="hidden" name="back" value=(self.visitor.path);
                (content)
            }
        }
    }
}
