//! Search, filters and paging, which every long list shares. They live in the query, so a link keeps them.

use std::{cell::RefCell, collections::BTreeMap};

use maud::{Markup, html};
use qlive_contracts::{Day, InstanceName, Side, Symbol};
use qlive_reports::tr;

use crate::{
    forms::{Fields, field, link_with},
    parts::grouped,
    view::View,
};

const PAGE_ROWS: usize = 50;

/// A drop-down list of a filter: its field, its label, and each option's value and label.
pub(crate) struct Choice {
    pub(crate) name: &'static str,
    pub(crate) label: &'static str,
    /// The first option is chosen by default, and its value is empty.
    pub(crate) options: Vec<(String, String)>,
}

impl Choice {
    pub(crate) fn among(
        view: &View<'_>,
        name: &'static str,
        label: &'static str,
        options: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        let all = (String::new(), view.t("All", "全部").to_owned());
        Self { name, label, options: [all].into_iter().chain(options).collect() }
    }

    pub(crate) fn instance(view: &View<'_>) -> Self {
        let names = view.state.instances.keys().map(|name| (name.to_string(), name.to_string()));
        Self::among(view, "instance", view.t("Instance", "实例"), names)
    }

    pub(crate) fn side(view: &View<'_>) -> Self {
        let sides = Side::ALL.iter().map(|side| (side.to_string(), view.term(side)));
        Self::among(view, "side", view.t("Side", "方向"), sides)
    }
}

pub(crate) struct Listing<'a> {
    view: &'a View<'a>,
    query: &'a Fields,
    /// The text that is searched for, in lower case.
    sought: String,
    instance: Option<Result<InstanceName, String>>,
    first_day: Day,
    pub(crate) last_day: Day,
    /// What is wrong with the query. The list is then empty, so that it is not taken for an answer.
    problem: Option<String>,
    /// Whether each instrument's code or name has the text. Looking a name up takes a lock.
    found: RefCell<BTreeMap<Symbol, bool>>,
}

impl<'a> Listing<'a> {
    pub(crate) fn new(view: &'a View<'a>, query: &'a Fields) -> Self {
        let mut problem = None;
        let mut day = |name: &str, otherwise: Day| match date_field(query, name) {
            "" => otherwise,
            text => text.parse().unwrap_or_else(|cause: String| {
                problem = Some(cause);
                otherwise
            }),
        };
        let first_day = day("from", Day::MIN);
        let last_day = day("to", Day::MAX);
        let instance = field(query, "instance");
        let instance = (!instance.is_empty()).then(|| instance.parse());
        let sought = field(query, "q").to_lowercase();
        Self { view, query, sought, instance, first_day, last_day, problem, found: RefCell::default() }
    }

    pub(crate) fn has_day(&self, day: Day) -> bool {
        self.problem.is_none() && (self.first_day..=self.last_day).contains(&day)
    }

    pub(crate) fn has_instance(&self, name: Option<&InstanceName>) -> bool {
        self.instance.as_ref().is_none_or(|chosen| name.is_some() && chosen.as_ref().ok() == name)
    }

    /// Whether the filter `name` is unset, or set to `word`.
    pub(crate) fn has(&self, name: &str, word: &str) -> bool {
        ["", word].contains(&field(self.query, name))
    }

    /// `text` is made only if something is searched for.
    pub(crate) fn finds(&self, text: impl FnOnce() -> String) -> bool {
        self.sought.is_empty() || text().to_lowercase().contains(&self.sought)
    }

    pub(crate) fn finds_instrument(&self, symbol: Symbol) -> bool {
        let name = || self.view.service.security_master.profile(symbol).name.unwrap_or_default();
        let search = || self.finds(|| format!("{symbol} {}", name()));
        self.sought.is_empty() || *self.found.borrow_mut().entry(symbol).or_insert_with(search)
    }

    /// `hint` says what can be searched for.
    pub(crate) fn filters(&self, hint: &str, choices: &[Choice]) -> Markup {
        let view = self.view;
        let is_set = |name: &str| !date_field(self.query, name).is_empty();
        let is_filtered = is_set("from") || is_set("to") || choices.iter().any(|choice| !self.has(choice.name, ""));
        html! {
            form #filters method="get" role="search" {
                div.row {
                    input.grow type="search" name="q" value=(field(self.query, "q")) placeholder=(hint) aria-label=(hint);
                    button { (view.t("Search", "搜索")) }
                }
                details open[is_filtered] {
                    summary { (view.t("Filters", "筛选")) }
                    div.row {
                        @for choice in choices {
                            label { (choice.label) select name=(choice.name) {
                                @for (value, label) in &choice.options { option value=(value) selected[value == field(self.query, choice.name)] { (label) } }
                            } }
                        }
                        label { (view.t("From", "开始日期")) input type="date" name="from" value=(date_field(self.query, "from")); }
                        label { (view.t("To", "结束日期")) input type="date" name="to" value=(date_field(self.query, "to")); }
                        button { (view.t("Apply", "应用")) }
                    }
                }
            }
            @if let Some(problem) = &self.problem { (view.failure(problem)) }
        }
    }
}

/// `day` stands for both ends of the period.
fn date_field<'a>(query: &'a Fields, name: &str) -> &'a str {
    match field(query, name) {
        "" => field(query, "day"),
        given => given,
    }
}

/// Returns the rows of the page that the query asks for, and the links to the others.
pub(crate) fn paged<'r, T>(view: &View<'_>, query: &Fields, rows: &'r [T]) -> (&'r [T], Markup) {
    let last_page = rows.len().div_ceil(PAGE_ROWS).max(1);
    let page = field(query, "page").parse().unwrap_or(1_usize).clamp(1, last_page);
    let start = (page - 1) * PAGE_ROWS;
    let end = (start + PAGE_ROWS).min(rows.len());
    let link = |page: usize, relation: &str, label: &str| html! { a rel=(relation) href=(link_with(query, "page", page)) { (label) } };
    let links = html! {
        @if !rows.is_empty() {
            p.paging {
                span.quiet { (tr!(view.language, "{} to {} of {}", "第 {} 至 {} 条，共 {} 条", grouped(start + 1), grouped(end), grouped(rows.len()))) }
                @if page > 1 { (link(1, "first", view.t("First", "首页"))) (link(page - 1, "prev", view.t("Previous", "上一页"))) }
                @if page < last_page { (link(page + 1, "next", view.t("Next", "下一页"))) (link(last_page, "last", view.t("Last", "末页"))) }
            }
        }
    };
    (&rows[start..end], links)
}
