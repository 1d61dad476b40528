//! Refusals, events and whole reports, with the English that is stored inside them translated too.

use maud::html;
use qlive_config::Language;
use qlive_contracts::{Actor, Difference, Fact, Refusal};

use super::{catalogue::sentence, events, reasons};

pub fn full_refusal(language: Language, refusal: &Refusal) -> String {
    let limit = sentence(language, &refusal.limit);
    let observed = sentence(language, &refusal.observed);
    reasons::refusal(language, &Refusal { code: refusal.code, limit, observed })
}

/// Returns the actor with its reason translated, if the daemon gave that reason.
pub fn full_actor(language: Language, by: &Actor) -> Actor {
    if by.who == Actor::DAEMON { Actor::of_daemon(sentence(language, &by.reason)) } else { by.clone() }
}

pub fn full_author(language: Language, fact: &Fact) -> Option<Actor> {
    events::author(Language::English, fact).map(|by| full_actor(language, &by))
}

pub fn full_event(language: Language, fact: &Fact) -> Option<String> {
    let mut fact = fact.clone();
    match &mut fact {
        Fact::Noticed { text }
        | Fact::PlanDelayed { reason: text, .. }
        | Fact::PlanMissed { reason: text, .. }
        | Fact::BarsSkipped { reason: text, .. } => {
            *text = sentence(language, text);
        }
        Fact::Disagreed { differences, .. } => {
            for difference in differences {
                *difference = Difference::Report(sentence(language, &difference.to_string()));
            }
        }
        Fact::GatesCited { gates, .. } => {
            for gate in gates {
                gate.limit = sentence(language, &gate.limit);
                gate.observed = gate.observed.as_deref().map(|observed| sentence(language, observed));
            }
        }
        _ => {}
    }
    events::event(language, &fact)
}

/// Translates the text of a parity or backtest report. A certificate is sealed in English, so this is done as it is shown.
pub fn report(language: Language, page: &str) -> String {
    let page = page.replacen("lang=\"en\"", language.pick("lang=\"en\"", "lang=\"zh-CN\""), 1);
    let mut pieces = page.split('<');
    let mut translated = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        translated.push('<');
        match piece.split_once('>') {
            Some((tag, text)) if tag != "style" => translated += &format!("{tag}>{}", text_node(language, text)),
            _ => translated += piece,
        }
    }
    translated
}

fn text_node(language: Language, escaped: &str) -> String {
    let text = escaped.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&");
    let words = text.trim();
    html! { (text.replacen(words, &sentence(language, words), 1)) }.into_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_keeps_its_markup_and_its_escaped_text() {
        let page = "<html lang=\"en\"><style>a > b {}</style><h2>Gates</h2><p>Parity of bundle &lt;i&gt;</p></html>";
        assert_eq!(
            report(Language::Chinese, page),
            "<html lang=\"zh-CN\"><style>a > b {}</style><h2>门槛</h2><p>策略包 &lt;i&gt; 的一致性验证</p></html>"
        );
        assert_eq!(report(Language::English, page), page);
    }

    #[test]
    fn only_the_daemons_reason_is_translated() {
        let reason = "stale_feed: for 90 s";
        assert_eq!(full_actor(Language::Chinese, &Actor::of_daemon(reason)).reason, "行情中断：已持续 90 秒");
        let person = Actor { who: "desk".to_owned(), reason: reason.to_owned() };
        assert_eq!(full_actor(Language::Chinese, &person), person);
    }
}
