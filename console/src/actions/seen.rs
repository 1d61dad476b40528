//! Notes what a user has seen. It changes only that user's own pages, so any role may do it.

use qlive_reports::tr;

use super::{Action, Answer, Answered};
use crate::{banners::demotion_subject, pages::research};

fn note(action: &Action<'_>, subject: String) -> Answered {
    let Some(number) = action.number("number")? else {
        return action.refuse("say what was seen", "未指明已读的内容");
    };
    action.console.memory.change(|remembered| {
        remembered.seen.entry(action.visitor.caller.name.clone()).or_default().insert(subject, number);
    });
    Ok(Answer::Done(tr!(action.language, "Marked as seen, for you only.", "已标为已读，仅对你生效。")))
}

pub(super) fn demotion(action: &Action<'_>) -> Answered {
    match action.text("instance").parse() {
        Ok(name) if action.state().instances.contains_key(&name) => note(action, demotion_subject(&name)),
        _ => action.refuse("there is no such instance", "没有该实例"),
    }
}

pub(super) fn research(action: &Action<'_>) -> Answered {
    note(action, research::SUBJECT.to_owned())
}
