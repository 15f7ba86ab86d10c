use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rsm_wire::Printable;

use crate::{Error, Plugin, Result};

/// A plugin's settings, as pairs of strings.
///
/// They hold the plugin's own (`--plugin-option NAME.KEY=VALUE`) over the host's, such as
/// `transaction_timeout`. Read all that you understand in `new`: the host warns of each of the
/// plugin's own options that was not asked for.
#[derive(Clone, Default)]
pub struct Options {
    entries: BTreeMap<String, Entry>,
    /// The host's built-in ones.
    pub(crate) transports: Vec<&'static Plugin>,
}

#[derive(Clone)]
struct Entry {
    value: String,
    read: Arc<AtomicBool>,
}

impl Options {
    /// No options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets `key`, replacing any earlier value.
    pub fn set(&mut self, key: impl Into<String>, value: impl ToString) {
        let entry = Entry {
            value: value.to_string(),
            read: Arc::default(),
        };
        self.entries.insert(key.into(), entry);
    }

    /// These options with `key` set.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        self.set(key, value);
        self
    }

    /// The value of `key`, if it is set.
    pub fn get(&self, key: &str) -> Option<&str> {
        let entry = self.entries.get(key)?;
        entry.read.store(true, Ordering::Relaxed);
        Some(&entry.value)
    }

    /// The value of `key`, or an error that names it.
    pub fn require(&self, key: &str) -> Result<&str> {
        self.get(key)
            .ok_or_else(|| Error::invalid(format!("the option `{key}` is needed")))
    }

    /// The value of `key` as a `T`, if it is set.
    pub fn parse<T: FromStr<Err: fmt::Display>>(&self, key: &str) -> Result<Option<T>> {
        self.convert(key, |text| text.parse().map_err(|e: T::Err| e.to_string()))
    }

    /// The value of `key` as a decimal or `0x` hexadecimal number that fits a `T`, if it is set.
    pub fn number<T: TryFrom<u64>>(&self, key: &str) -> Result<Option<T>> {
        self.convert(key, |text| {
            let number = match text.to_ascii_lowercase().strip_prefix("0x") {
                Some(digits) => u64::from_str_radix(digits, 16),
                None => text.parse(),
            };
            let number = number.map_err(|_| "not a whole number")?;
            T::try_from(number).map_err(|_| "too large".into())
        })
    }

    /// Whether `key` is `true`, `yes`, `on` or `1`, in either case. Unset is false.
    pub fn flag(&self, key: &str) -> Result<bool> {
        let flag = self.convert(key, |text| match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err("neither true nor false".into()),
        })?;
        Ok(flag.unwrap_or(false))
    }

    /// Every key and value, in the order of the keys. This does not count as reading them.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries
            .iter()
            .map(|(key, entry)| (&**key, &*entry.value))
    }

    /// Whether `key` is set and has been asked for.
    pub fn was_read(&self, key: &str) -> bool {
        self.entries
            .get(key)
            .is_some_and(|entry| entry.read.load(Ordering::Relaxed))
    }

    fn convert<T>(
        &self,
        key: &str,
        convert: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>> {
        let Some(text) = self.get(key) else {
            return Ok(None);
        };
        convert(text.trim())
            .map(Some)
            .map_err(|cause| Error::invalid(format!("option {key}={}: {cause}", Printable(text))))
    }
}

impl<K: Into<String>, V: ToString> Extend<(K, V)> for Options {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, pairs: I) {
        for (key, value) in pairs {
            self.set(key, value);
        }
    }
}

impl<K: Into<String>, V: ToString> FromIterator<(K, V)> for Options {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut options = Self::new();
        options.extend(pairs);
        options
    }
}

/// Shows only the keys, since a value may be a secret.
impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.entries.keys()).finish()
    }
}
