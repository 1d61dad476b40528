//! Walks a parsed document, remembering the path for messages.

use std::{fmt::Display, str::FromStr};

use qlive_contracts::{BadInput, Locate};
use serde_json::Value;

#[derive(Debug, Clone)]
pub(crate) struct Node<'a> {
    file: &'a str,
    path: String,
    pub(crate) value: &'a Value,
}

impl<'a> Node<'a> {
    pub(crate) fn root(file: &'a str, value: &'a Value) -> Self {
        Self { file, path: String::new(), value }
    }

    fn place(&self) -> String {
        if self.path.is_empty() {
            self.file.to_owned()
        } else {
            format!("{}, at {}", self.file, self.path.trim_start_matches('.'))
        }
    }

    pub(crate) fn fail<T>(&self, cause: impl Display) -> Result<T, BadInput> {
        Err(BadInput::new(self.place(), cause))
    }

    /// Follows dotted keys. What is absent reads as null.
    pub(crate) fn at(&self, keys: &str) -> Self {
        keys.split('.').fold(self.clone(), |node, key| node.member(key))
    }

    pub(crate) fn member(&self, key: &str) -> Self {
        Self { file: self.file, path: format!("{}.{key}", self.path), value: &self.value[key] }
    }

    pub(crate) fn is_given(&self) -> bool {
        !self.value.is_null()
    }

    pub(crate) fn optional<T>(&self, read: impl FnOnce(&Self) -> Result<T, BadInput>) -> Result<Option<T>, BadInput> {
        self.is_given().then(|| read(self)).transpose()
    }

    fn expected<T>(&self, what: &str) -> Result<T, BadInput> {
        match self.value {
            Value::Null => self.fail(format!("missing; expected {what}")),
            Value::Array(_) | Value::Object(_) => self.fail(format!("expected {what}")),
            found => self.fail(format!("expected {what}, not {found}")),
        }
    }

    pub(crate) fn list(&self) -> Result<Vec<Self>, BadInput> {
        let Some(items) = self.value.as_array() else { return self.expected("a list") };
        let item = |(index, value)| Self { file: self.file, path: format!("{}[{index}]", self.path), value };
        Ok(items.iter().enumerate().map(item).collect())
    }

    /// Qlib takes one item wherever it takes a list of them.
    pub(crate) fn one_or_many(&self) -> Vec<Self> {
        self.list().unwrap_or_else(|_| vec![self.clone()])
    }

    pub(crate) fn text(&self) -> Result<&'a str, BadInput> {
        self.value.as_str().map_or_else(|| self.expected("text"), Ok)
    }

    pub(crate) fn parsed<T: FromStr<Err = String>>(&self) -> Result<T, BadInput> {
        match self.value {
            Value::Number(number) => number.to_string().parse(),
            _ => self.text()?.parse(),
        }
        .at(self.place())
    }

    pub(crate) fn flag(&self) -> Result<bool, BadInput> {
        self.value.as_bool().map_or_else(|| self.expected("true or false"), Ok)
    }

    pub(crate) fn number(&self) -> Result<f64, BadInput> {
        self.value.as_f64().map_or_else(|| self.expected("a number"), Ok)
    }

    pub(crate) fn between(&self, low: f64, high: f64) -> Result<f64, BadInput> {
        let number = self.value.as_f64().filter(|number| (low..=high).contains(number));
        number.map_or_else(|| self.expected(&format!("a number from {low} to {high}")), Ok)
    }

    pub(crate) fn count(&self, least: u32) -> Result<u32, BadInput> {
        let count = self.value.as_f64().filter(|count| count.fract() == 0.0 && (least.into()..=1e6).contains(count));
        count
            .map_or_else(|| self.expected(&format!("a whole number from {least} to 1000000")), |count| Ok(count as u32))
    }

    /// A class is named with or without its module.
    pub(crate) fn class(&self) -> Result<&'a str, BadInput> {
        let name = if self.value.is_object() { self.at("class").text()? } else { self.text()? };
        Ok(name.rsplit('.').next().unwrap_or(name))
    }

    pub(crate) fn require_class(&self, supported: &str) -> Result<(), BadInput> {
        match self.class()? {
            class if class == supported => Ok(()),
            class => self.fail(format!("{class} is not supported; only {supported} is")),
        }
    }

    /// Refuses a setting unless it is at its default, which has one of these spellings.
    pub(crate) fn require_default(&self, defaults: &[&str]) -> Result<(), BadInput> {
        let is_empty = self.value.as_array().is_some_and(Vec::is_empty);
        if !self.is_given() || is_empty || self.value.as_str().is_some_and(|text| defaults.contains(&text)) {
            return Ok(());
        }
        self.fail(match defaults.first() {
            Some(default) => format!("{} is not supported; only {default:?} is", self.value),
            None => "this setting is not supported".to_owned(),
        })
    }

    /// For qlive's own files, in which an unknown name can only be a slip.
    pub(crate) fn require_names(&self, names: &str) -> Result<(), BadInput> {
        let Some(settings) = self.value.as_object() else { return self.expected("a mapping of settings") };
        let names: Vec<&str> = names.split_whitespace().collect();
        match settings.keys().find(|key| !names.contains(&key.as_str())) {
            Some(key) => self.member(key).fail(format!("there is no such setting; these are: {}", names.join(", "))),
            None => Ok(()),
        }
    }

    /// A setting that is not understood might change the orders, so it is refused and never skipped.
    pub(crate) fn require_known(&self, known: &str) -> Result<(), BadInput> {
        let Some(settings) = self.value.as_object() else {
            return if self.is_given() { self.expected("a mapping of settings") } else { Ok(()) };
        };
        let unknown = settings.keys().filter(|key| !known.split_whitespace().any(|name| name == *key));
        unknown.into_iter().try_for_each(|key| self.member(key).require_default(&[]))
    }
}
