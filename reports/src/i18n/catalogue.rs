//! Translates the English sentences that the journal, certificates and errors hold as finished text.
//!
//! The files in `catalogue/` have one entry in each paragraph: the stored sentence, its Chinese, and a third line if the
//! console words its English differently. In the stored sentence `{}` stands for one word and `{~}` for any text. `{%}`
//! and `{*}` are the same, but are themselves translated. The other lines place those as `{0}`, `{1}` and so on. No line
//! has a final stop.

use std::sync::LazyLock;

use qlive_config::Language;

use super::terms::term;

const FILES: [&str; 4] = [
    include_str!("catalogue/commands.txt"),
    include_str!("catalogue/notices.txt"),
    include_str!("catalogue/refusals.txt"),
    include_str!("catalogue/reports.txt"),
];
const AFTER_PLACE: (&str, &str) = (": ", "：");
/// A text that no entry matches is split at the first of these that it has, and each part is tried.
const JOINTS: [(&str, &str); 4] = [(". ", "。"), ("; ", "；"), AFTER_PLACE, (", ", "、")];
/// The program writes no longer sentence, and the limit bounds the depth of the search.
const LONGEST_BYTES: usize = 2000;
const MOST_DECIMALS: usize = 6;

/// The entries with the most fixed text come first, so that the most specific one wins.
static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let mut entries = Vec::new();
    for file in FILES {
        let lines: Vec<&str> = file.lines().filter(|line| !line.starts_with('#')).collect();
        let paragraphs = lines.split(|line| line.is_empty()).filter(|paragraph| !paragraph.is_empty());
        entries.extend(paragraphs.map(Entry::read));
    }
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.fixed_parts().map(str::len).sum::<usize>()));
    entries
});

#[derive(Clone, Copy)]
enum Slot {
    Word,
    Text,
    Term,
    Sentence,
}

struct Entry {
    start: &'static str,
    /// Each slot, with the fixed text that follows it.
    slots: Vec<(Slot, &'static str)>,
    chinese: &'static str,
    english: Option<&'static str>,
}

impl Entry {
    fn read(lines: &[&'static str]) -> Self {
        let mut parts = lines[0].split('{');
        let start = parts.next().unwrap_or_default();
        let slot = |part: &'static str| match part.split_once('}').expect("a slot is closed") {
            ("~", after) => (Slot::Text, after),
            ("%", after) => (Slot::Term, after),
            ("*", after) => (Slot::Sentence, after),
            (_, after) => (Slot::Word, after),
        };
        Self { start, slots: parts.map(slot).collect(), chinese: lines[1], english: lines.get(2).copied() }
    }

    fn fixed_parts(&self) -> impl Iterator<Item = &'static str> {
        [self.start].into_iter().chain(self.slots.iter().map(|&(_, after)| after))
    }

    /// Returns what stands in each slot, if the text is this entry's sentence.
    fn captures<'a>(&self, text: &'a str) -> Option<Vec<&'a str>> {
        let mut rest = text.strip_prefix(self.start)?;
        let mut captures = Vec::new();
        for (number, &(slot, after)) in (1..).zip(&self.slots) {
            let is_last = number == self.slots.len();
            let (capture, later) = if is_last { (rest.strip_suffix(after)?, "") } else { rest.split_once(after)? };
            if matches!(slot, Slot::Word | Slot::Term) && (capture.is_empty() || capture.contains(' ')) {
                return None;
            }
            captures.push(capture);
            rest = later;
        }
        rest.is_empty().then_some(captures)
    }

    fn write(&self, language: Language, captures: &[&str]) -> String {
        let filling = |number: usize| match self.slots[number].0 {
            Slot::Term | Slot::Sentence => sentence(language, captures[number]),
            Slot::Word => rounded(captures[number]),
            Slot::Text => captures[number].to_owned(),
        };
        let Some(template) = language.pick(self.english, Some(self.chinese)) else {
            let rest = self.slots.iter().enumerate().map(|(number, (_, after))| filling(number) + after);
            return self.start.to_owned() + &rest.collect::<String>();
        };
        let mut parts = template.split('{');
        let mut text = parts.next().unwrap_or_default().to_owned();
        for (number, after) in parts.filter_map(|part| part.split_once('}')) {
            text += &filling(number.parse().expect("a slot is placed by its number"));
            text += after;
        }
        text
    }
}

/// Shortens a float that was stored with all of its digits.
fn rounded(word: &str) -> String {
    let is_long = word.split_once('.').is_some_and(|(_, decimals)| decimals.len() > MOST_DECIMALS);
    match word.parse::<f64>() {
        Ok(number) if is_long => format!("{number:.MOST_DECIMALS$}"),
        _ => word.to_owned(),
    }
}

/// Says a stored sentence in the language. What the catalogue lacks, such as a broker's own words, stands as it is.
///
/// It is only for text that the program wrote. A person's reason is never translated.
pub fn sentence(language: Language, text: &str) -> String {
    if text.len() > LONGEST_BYTES || !text.contains(|character: char| character.is_ascii_alphabetic()) {
        return text.to_owned();
    }
    if let Some(body) = text.strip_suffix('.') {
        let said = sentence(language, body);
        return if said == body { text.to_owned() } else { said + language.pick(".", "。") };
    }
    // An error starts with its place, which must not be taken for the first slot of the sentence after it.
    let has_place = text.split_once(": ").is_some_and(|(place, _)| !place.contains(' '));
    for entry in ENTRIES.iter().filter(|entry| !has_place || !entry.start.is_empty()) {
        if let Some(captures) = entry.captures(text) {
            return entry.write(language, &captures);
        }
    }
    for (joint, chinese_joint) in has_place.then_some(AFTER_PLACE).into_iter().chain(JOINTS) {
        let Some((head, tail)) = text.split_once(joint) else { continue };
        let said = [head, tail].map(|part| sentence(language, part));
        return if said == [head, tail] { text.to_owned() } else { said.join(language.pick(joint, chinese_joint)) };
    }
    // In English only a code such as `daily_loss` needs its name.
    if language == Language::Chinese || text.contains('_') { term(language, text) } else { text.to_owned() }
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use qlive_config::Language::{Chinese, English};

    use super::*;

    #[test]
    fn a_sentence_is_translated_with_the_sentences_inside_it() {
        let cases = [
            ("daily_loss (limit: 5%; observed: 7.2%)", "当日亏损（限制：5%；实际：7.2%）"),
            (
                "gates: a has not earned auto on live: audit (limit: 1; observed: 0), slippage (limit: 2; observed: 3)",
                "门槛：a 尚未取得实盘的全自动资格：审计（限制：1；实际：0）、滑点（限制：2；实际：3）",
            ),
            ("cash is retired", "cash 已退役"),
            ("capital: fees of 9 CNY are too high for a value of 1 CNY.", "本金：费用 9 元相对于金额 1 元过高。"),
            ("min_score 0.30000000000000004 for 0.1", "最低得分由 0.1 改为 0.300000"),
            ("the broker's own words: kept, as they are.", "the broker's own words: kept, as they are."),
        ];
        for (stored, expected) in cases {
            assert_eq!(sentence(Chinese, stored), expected);
        }
        assert_eq!(sentence(English, cases[0].0), "Daily loss (limit: 5%; observed: 7.2%)");
        assert_eq!(sentence(English, "acknowledging a breach needs a --reason"), "say why the breach is acknowledged");
    }

    #[test]
    fn every_entry_places_all_of_its_slots_in_chinese() {
        for entry in ENTRIES.iter() {
            let captures: Vec<String> = (0..entry.slots.len()).map(|number| format!("<{number}>")).collect();
            let captures: Vec<&str> = captures.iter().map(String::as_str).collect();
            let chinese = entry.write(Chinese, &captures);
            assert!(!chinese.is_ascii() && captures.iter().all(|capture| chinese.contains(capture)), "{chinese}");
            assert!(!entry.write(English, &captures).contains('{'), "{chinese}");
        }
    }

    /// Adds the Rust code under a folder, with each string that is continued on another line joined.
    fn read_sources(folder: &Path, sources: &mut String) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                read_sources(&path, sources);
            } else if path.extension().is_some_and(|ending| ending == "rs") {
                for line in fs::read_to_string(path).unwrap().lines() {
                    *sources += line.trim_start().trim_end_matches('\\');
                }
            }
        }
    }

    /// A sentence that is reworded where it is written would otherwise stop being translated, and nobody would notice.
    #[test]
    fn every_entry_is_a_sentence_that_the_program_writes() {
        let mut sources = String::new();
        for name in "contracts policies risk market strategies execution engine replay reports gateway runtime daemon"
            .split(' ')
        {
            read_sources(&qlive_testkit::repository().join(name).join("src"), &mut sources);
        }
        let parts = ENTRIES.iter().flat_map(Entry::fixed_parts).map(|part| part.trim_matches([' ', '.', ',', ':']));
        let gone: Vec<&str> = parts.filter(|part| !sources.contains(part)).collect();
        assert!(gone.is_empty(), "{gone:#?}");
    }
}
