//! The text that the kernel hashes: Python's JSON, with sorted keys and no spaces.

use std::fmt::Write;

use serde_json::Value;

/// A float as Python's `repr` writes it.
pub fn python_float(value: f64) -> String {
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        None => scientific.to_lowercase(),
        Some((_, -4..16)) if value.fract() == 0.0 => format!("{value:.1}"),
        Some((_, -4..16)) => value.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
    }
}

pub(super) fn canon(value: &Value) -> String {
    match value {
        Value::Number(number) if number.is_f64() => python_float(number.as_f64().unwrap_or_default()),
        Value::String(text) => ascii(text),
        Value::Array(items) => format!("[{}]", items.iter().map(canon).collect::<Vec<String>>().join(",")),
        Value::Object(members) => {
            let mut sorted: Vec<(&String, &Value)> = members.iter().collect();
            sorted.sort_by_key(|(key, _)| *key);
            let members: Vec<String> =
                sorted.into_iter().map(|(key, value)| ascii(key) + ":" + &canon(value)).collect();
            format!("{{{}}}", members.join(","))
        }
        plain => plain.to_string(),
    }
}

fn ascii(text: &str) -> String {
    let mut escaped = String::new();
    for unit in Value::from(text).to_string().encode_utf16() {
        _ = if unit < 0x7f { escaped.write_char(char::from(unit as u8)) } else { write!(escaped, "\\u{unit:04x}") };
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_is_pythons() {
        let document = r#"{"b": [5, 5.0, -0.0, 0.0001, 0.0000403, 1e15, 1e16, 1.5e300], "a": "均线 😀\n", "c": null}"#;
        let expected = r#"{"a":"\u5747\u7ebf \ud83d\ude00\n","b":[5,5.0,-0.0,0.0001,4.03e-05,1000000000000000.0,1e+16,1.5e+300],"c":null}"#;
        assert_eq!(canon(&serde_json::from_str(document).unwrap()), expected);
    }
}
