//! The lines `plugin PATH` and `NAME.KEY VALUE`, which are rsm's own.

use std::fmt::Write as _;

use super::Config;
use crate::text::Parsed;

/// Whether this has the form `NAME.KEY`.
fn is_plugin_option(name: &str) -> bool {
    let is_word = |word: &str| {
        let fits = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        word.starts_with(|c: char| c.is_ascii_alphabetic()) && word.chars().all(fits)
    };
    name.split_once('.')
        .is_some_and(|(plugin, key)| is_word(plugin) && is_word(key))
}

impl Config {
    /// `None` if the name is neither `plugin` nor a plugin's option.
    pub(super) fn set_for_plugins(&mut self, name: &str, value: &str) -> Option<Parsed<()>> {
        let is_library = name.eq_ignore_ascii_case("plugin");
        if !is_library && !is_plugin_option(name) {
            return None;
        } else if value.is_empty() {
            return Some(Err(format!("{name} has no value")));
        } else if !is_library {
            self.plugin_options
                .insert(name.to_owned(), value.to_owned());
        } else if !self.plugins.iter().any(|path| path == value) {
            self.plugins.push(value.into());
        }
        Some(Ok(()))
    }

    pub(super) fn write_for_plugins(&self, text: &mut String) {
        if !self.plugins.is_empty() || !self.plugin_options.is_empty() {
            text.push_str("\n#\n# PLUGINS\n#\n\n");
        }
        for path in &self.plugins {
            let _ = writeln!(text, "plugin {}", path.display());
        }
        for (name, value) in &self.plugin_options {
            let _ = writeln!(text, "{name} {value}");
        }
    }
}
