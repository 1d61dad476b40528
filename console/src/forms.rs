//! Reads the fields of a form or a query.

use std::collections::BTreeMap;

pub(crate) type Fields = BTreeMap<String, String>;

pub(crate) fn field<'a>(fields: &'a Fields, name: &str) -> &'a str {
    fields.get(name).map_or("", |value| value.trim())
}

/// Returns `asked` if it is a path of this console, and the front page otherwise.
pub(crate) fn local_path(asked: &str) -> &str {
    let is_plain = asked.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && asked.starts_with('/') && !asked.starts_with("//") { asked } else { "/" }
}

/// Escapes text for one segment of a path, or one value of a query.
pub(crate) fn encoded(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    text.bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") })
        .collect()
}

/// Returns a link to the same page and query, with one field set.
pub(crate) fn link_with(query: &Fields, name: &str, value: impl ToString) -> String {
    let mut query = query.clone();
    query.insert(name.to_owned(), value.to_string());
    let pairs: Vec<String> =
        query.iter().map(|(name, value)| format!("{}={}", encoded(name), encoded(value))).collect();
    format!("?{}", pairs.join("&"))
}
