//! Finds which instrument a file or a row is about.

use std::path::Path;

use qlive_contracts::{BadInput, Exchange, Symbol};

use super::{layout::is_tdx_title, warnings::Warnings};
use crate::table_reader::Record;

/// Reads any usual spelling, or six digits alone, which name a stock or a fund and never a Shanghai index.
pub fn parse_instrument(text: &str) -> Result<Symbol, String> {
    let code = if text.trim().len() == 6 { six_digits(text).next() } else { None };
    code.and_then(|(_, code)| by_range(code, "", &mut Warnings::default())).map_or_else(|| text.parse(), Ok)
}

/// Reads a cell of a list, where a code alone names a stock or a fund.
pub(super) fn read_symbol(record: Record<'_>, column: usize) -> Result<Symbol, BadInput> {
    let text = record.text(column)?;
    let bare = || Naming::default().of_code(&text, "", &mut Warnings::default());
    text.parse().or_else(|cause| bare().ok_or_else(|| record.error_in(column, cause)))
}

/// What can name an instrument besides a file's content.
#[derive(Clone, Copy, Default)]
pub(super) struct Naming<'a> {
    pub(super) flag: Option<Symbol>,
    pub(super) path: Option<&'a Path>,
    /// Among several files, only those that have no instrument in their names take the flag's.
    pub(super) is_only_source: bool,
}

impl Naming<'_> {
    /// The instrument of a file with no column for it. TDX has the code in its title, at the start or in brackets.
    pub(super) fn of_file(self, titles: &[String], place: &str, warnings: &mut Warnings) -> Result<Symbol, BadInput> {
        let title = titles
            .iter()
            .map(|title| title.trim_matches(['"', ' ']))
            .find(|title| is_tdx_title(title) || title.trim_end_matches([',', '\t']).ends_with(')'));
        if let Some((title, code)) = title.and_then(|title| Some((title, six_digits(title).next()?.1))) {
            let is_shanghai_index =
                code < 1000 && (title.contains('指') || title.contains("上证") || title.contains("沪深"));
            let index = is_shanghai_index.then(|| Symbol::new(Exchange::Shanghai, code));
            if let Some(symbol) = self.with_code(code).or(index).or_else(|| by_range(code, place, warnings)) {
                return Ok(symbol);
            }
        }
        let bare = |warnings: &mut Warnings| {
            let name = self.file_name();
            let [(_, code)] = six_digits(&name).collect::<Vec<_>>()[..] else { return None };
            by_range(code, place, warnings)
        };
        let stated =
            if self.is_only_source { self.flag.or(self.in_file_name()) } else { self.in_file_name().or(self.flag) };
        stated.or_else(|| bare(warnings)).ok_or_else(|| {
            let cause = "does not say which instrument it holds; pass --instrument, as in --instrument SH600000, or \
                         put that in the file's name";
            BadInput::new(place, cause)
        })
    }

    /// A code with no exchange, perhaps without the leading zeros that a spreadsheet drops.
    pub(super) fn of_code(self, text: &str, place: &str, warnings: &mut Warnings) -> Option<Symbol> {
        let code = text.strip_suffix(".0").unwrap_or(text).parse().ok().filter(|code| (1..1_000_000).contains(code))?;
        self.with_code(code).or_else(|| by_range(code, place, warnings))
    }

    fn with_code(self, code: u32) -> Option<Symbol> {
        [self.flag, self.in_file_name()].into_iter().flatten().find(|symbol| symbol.code() == code)
    }

    fn file_name(self) -> String {
        self.path.and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned()
    }

    fn in_file_name(self) -> Option<Symbol> {
        let name = self.file_name();
        let is_mark = |c: char| ".#_- ".contains(c);
        six_digits(&name).find_map(|(start, code)| {
            let is_break = |c: char| !c.is_ascii_alphabetic();
            let before = name[..start].trim_end_matches(is_mark).rsplit(is_break).next()?;
            let after = name[start + 6..].trim_start_matches(is_mark).split(is_break).next()?;
            [before, after].iter().find_map(|exchange| format!("{exchange}{code:06}").parse().ok())
        })
    }
}

/// Each run of exactly six digits, with its position.
fn six_digits(text: &str) -> impl Iterator<Item = (usize, u32)> {
    let runs = text.split(|c: char| !c.is_ascii_digit()).filter(|run| run.len() == 6);
    runs.filter_map(|run| Some((run.as_ptr().addr() - text.as_ptr().addr(), run.parse().ok()?)))
}

/// The exchanges give stocks and funds ranges of codes that do not meet.
fn by_range(code: u32, place: &str, warnings: &mut Warnings) -> Option<Symbol> {
    let exchange = match code / 1000 {
        0..=4 | 159..=169 | 300..=309 | 399 => Exchange::Shenzhen,
        500..=589 | 600..=609 | 688 | 689 => Exchange::Shanghai,
        430 | 830..=839 | 870..=873 | 920 => Exchange::Beijing,
        _ => return None,
    };
    if code < 1000 {
        let warning = "a code 000xxx with no exchange was taken for a Shenzhen stock; for a Shanghai index, pass \
                       --instrument, as in --instrument SH000300";
        warnings.add(place, warning);
    }
    Some(Symbol::new(exchange, code))
}
