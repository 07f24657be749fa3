//! Reads settings one by one, so that any which are left over can be refused.

use crate::invalid;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tenshape::Result;

/// No real size comes near this, and the product of two cannot overflow.
const MAX_SIZE: usize = 1 << 30;

/// The settings that have not been read. One that is `null` counts as absent.
pub(super) struct Settings {
    /// What messages put before a key.
    prefix: String,
    unread: Map<String, Value>,
}

impl Settings {
    pub(super) fn new(prefix: impl Into<String>, mut unread: Map<String, Value>) -> Self {
        unread.retain(|_, value| !value.is_null());
        Self { prefix: prefix.into(), unread }
    }

    pub(super) fn optional<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>> {
        let parsed = self.unread.remove(key).map(serde_json::from_value).transpose();
        parsed.or_else(|error| invalid(format!("cannot read the setting {}{key}: {error}", self.prefix)))
    }

    /// It is an error if it is absent and has no default.
    pub(super) fn get<T: DeserializeOwned>(&mut self, key: &str, default: Option<T>) -> Result<T> {
        let value = self.optional(key)?.or(default);
        value.map_or_else(|| invalid(format!("the setting {}{key} is missing", self.prefix)), Ok)
    }

    pub(super) fn size(&mut self, key: &str, default: Option<usize>) -> Result<usize> {
        let size = self.get(key, default)?;
        if (1..=MAX_SIZE).contains(&size) { Ok(size) } else { self.refuse(key, size, "a size from 1 to 2^30") }
    }

    pub(super) fn positive(&mut self, key: &str, default: Option<f64>) -> Result<f64> {
        let number = self.get(key, default)?;
        if number > 0.0 && (number as f32).is_normal() {
            Ok(number)
        } else {
            self.refuse(key, number, "a positive f32")
        }
    }

    /// Accepts a setting only if it is absent, or has the one value that the model implements.
    pub(super) fn expect(&mut self, key: &str, supported: impl Into<Value>) -> Result<()> {
        let supported = supported.into();
        let is_supported =
            |value: &Value| *value == supported || (value.is_number() && value.as_f64() == supported.as_f64());
        match self.unread.remove(key) {
            Some(value) if !is_supported(&value) => self.refuse(key, value, &supported.to_string()),
            _ => Ok(()),
        }
    }

    /// Accepts settings that have no effect on the logits, whatever their values.
    pub(super) fn ignore(&mut self, has_no_effect: impl Fn(&str) -> bool) {
        self.unread.retain(|key, _| !has_no_effect(key));
    }

    pub(super) fn refuse<T>(&self, key: &str, value: impl std::fmt::Display, supported: &str) -> Result<T> {
        invalid(format!("the setting {}{key} is {value}, but only {supported} is supported", self.prefix))
    }

    /// Refuses the settings that are left.
    pub(super) fn finish(self) -> Result<()> {
        let unknown = Vec::from_iter(self.unread.keys().map(|key| format!("{}{key}", self.prefix)));
        if unknown.is_empty() {
            return Ok(());
        }
        invalid(format!("unknown settings, which could change the model's results: {}", unknown.join(", ")))
    }
}
