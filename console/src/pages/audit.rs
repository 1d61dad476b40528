//! Who did what, when and why.

use std::collections::BTreeSet;

use axum::response::{Html, Response};
use maud::html;
use qlive_config::Language;
use qlive_contracts::{Admission, Fact, Record, Timestamp};
use qlive_reports::{i18n, tr};
use qlive_runtime::control::{OWNER, UserChange, Users};

use super::download::download;
use crate::{
    forms::{Fields, field},
    listing::{Choice, Listing, paged},
    parts::{table, text},
    view::View,
};

/// A line of the trail: a fact of the journal, or a change of users.
enum Entry<'a> {
    Fact(&'a Record),
    Users(UserChange),
    /// The users' file could not be read, so their changes are missing.
    Unreadable(String),
}

impl Entry<'_> {
    fn time(&self) -> Option<Timestamp> {
        match self {
            Self::Fact(record) => Some(record.at),
            Self::Users(change) => Some(change.at),
            Self::Unreadable(_) => None,
        }
    }

    fn who(&self) -> Option<String> {
        match self {
            Self::Fact(record) => i18n::author(Language::English, &record.fact).map(|by| by.who),
            Self::Users(change) => Some(change.by.as_deref().unwrap_or(OWNER).to_owned()),
            Self::Unreadable(_) => None,
        }
    }
}

/// Returns the audit trail, oldest first. The journal keeps its own order, and each change of users goes in by its
/// time.
fn trail<'a>(view: &View<'a>) -> Vec<Entry<'a>> {
    let (changes, problem) = match Users::read(&view.service.context.home) {
        Ok(users) => (users.changes, None),
        Err(cause) => (Vec::new(), Some(Entry::Unreadable(cause.to_string()))),
    };
    let mut changes = changes.into_iter().peekable();
    let mut entries = Vec::new();
    for record in &view.events.trail {
        while let Some(change) = changes.next_if(|change| change.at < record.at) {
            entries.push(Entry::Users(change));
        }
        entries.push(Entry::Fact(record));
    }
    entries.extend(changes.map(Entry::Users));
    entries.extend(problem);
    entries
}

/// Describes the certificate that a fact gave to an instance, with any of its gates that were overridden.
fn certificate(view: &View<'_>, fact: &Fact) -> Option<String> {
    let admission = match fact {
        Fact::Deployed { admission, .. } => admission.as_ref(),
        Fact::Admitted { admission, .. } => Some(admission),
        Fact::BundleReplaced { edition, .. } => edition.admission.as_ref(),
        _ => None,
    };
    let certificate = admission.and_then(Admission::certificate)?;
    let kind = certificate.kind.map(|kind| format!(" ({})", view.term(kind))).unwrap_or_default();
    let mut text = tr!(view.language, ". Certificate {}{kind}", "。证书 {}{kind}", certificate.dossier.short());
    if !certificate.overridden.is_empty() {
        let gates = certificate.overridden.iter().map(|gate| view.term(gate)).collect::<Vec<_>>().join(", ");
        text += &tr!(view.language, ", with its failed gates overridden: {gates}", "，已强制越过未通过的门槛：{gates}");
    }
    Some(text)
}

fn cells(view: &View<'_>, entry: &Entry<'_>) -> [String; 4] {
    let language = view.language;
    match entry {
        Entry::Fact(Record { at, fact, .. }) => {
            let by = i18n::full_author(language, fact).unwrap_or_default();
            // A gateway's simulated clock has no time until its first frame.
            let when = if *at == Timestamp::default() { String::new() } else { at.to_string() };
            let event =
                i18n::full_event(language, fact).unwrap_or_default() + &certificate(view, fact).unwrap_or_default();
            [when, by.who, event, by.reason]
        }
        Entry::Users(UserChange { at, user, role, is_removal, .. }) => {
            let role = view.term(role);
            let event = if *is_removal {
                tr!(language, "User {user} was removed ({role})", "已删除用户 {user}（{role}）")
            } else {
                tr!(language, "User {user} was added ({role})", "已添加用户 {user}（{role}）")
            };
            [at.to_string(), entry.who().unwrap_or_default(), event, String::new()]
        }
        Entry::Unreadable(cause) => {
            let event = tr!(language, "Changes to users cannot be shown", "无法显示用户变更");
            [String::new(), String::new(), event, cause.clone()]
        }
    }
}

pub(crate) fn page(view: &View<'_>, query: &Fields) -> Html<String> {
    let trail = trail(view);
    let listing = Listing::new(view, query);
    let is_listed = |(_, entry): &(usize, &Entry<'_>)| {
        entry.time().is_none_or(|at| listing.has_day(at.day()))
            && listing.has("who", &entry.who().unwrap_or_default())
            && listing.finds(|| cells(view, entry).join(" "))
    };
    // Release 0.1.0 paged with `before`, and its links must keep working.
    let end = field(query, "before").parse().unwrap_or(usize::MAX);
    let entries: Vec<_> = trail.iter().enumerate().take(end).rev().filter(is_listed).collect();
    let (shown, paging) = paged(view, query, &entries);
    let rows = shown.iter().map(|(number, entry)| (format!("event-{number}"), cells(view, entry).map(text)));
    let people: BTreeSet<String> = trail.iter().filter_map(Entry::who).collect();
    let people = Choice::among(view, "who", view.t("Who", "操作人"), people.into_iter().map(|who| (who.clone(), who)));
    let columns = [
        (view.t("When", "时间"), "fixed"),
        (view.t("Who", "操作人"), "fixed"),
        (view.t("What", "事件"), "wide first"),
        (view.t("Why", "原因"), "wide"),
    ];
    let content = html! {
        (listing.filters(view.t("Any text", "任意文字"), &[people]))
        section #trail .card {
            p { a href="/audit.csv" { (view.t("All as CSV", "导出全部（CSV）")) } }
            (table(columns, rows, view.t("Nothing matches.", "没有符合条件的记录。")))
            (paging)
        }
    };
    view.page(view.t("Audit", "审计"), &content)
}

pub(crate) fn sheet(view: &View<'_>, _: &Fields) -> Response {
    let header = ["time", "who", "event", "reason"].map(str::to_owned);
    download([header].into_iter().chain(trail(view).iter().map(|entry| cells(view, entry))).map(Vec::from))
}
