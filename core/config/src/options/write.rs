//! Writing opensm.conf, for `-c`.

use std::fmt::Write as _;
use std::io;
use std::path::Path;

use super::syntax::NULL;
use super::{Config, OPTIONS};
use crate::save::{self, Readers};

impl Config {
    /// The text of an options file that gives these options, keys included. OpenSM reads it too.
    pub fn to_text(&self) -> String {
        let defaults = Self::default();
        let mut text = String::from("# Options for rsm. `rsm check -F FILE` judges this file.\n");
        for section in OPTIONS.chunk_by(|a, b| a.section == b.section) {
            let _ = writeln!(text, "\n#\n# {}\n#", section[0].section.to_uppercase());
            for option in section {
                text.push('\n');
                option
                    .doc
                    .iter()
                    .for_each(|line| text.extend(["#", line, "\n"]));
                let value = (option.show)(self);
                // OpenSM would misread "(null)" as a number, or as the name of its log.
                let unset = value == NULL && (option.show)(&defaults) == NULL;
                let _ = match unset {
                    true => writeln!(text, "# {}", option.name),
                    false => writeln!(text, "{} {value}", option.name),
                };
            }
        }
        self.write_for_plugins(&mut text);
        if !self.sources.foreign.is_empty() {
            text.push_str("\n#\n# OPTIONS THAT RSM LACKS\n#\n\n");
            text.extend(self.sources.foreign.values().flat_map(|line| [line, "\n"]));
        }
        text
    }

    /// Writes [`Self::to_text`]. A file that holds a key is for its owner alone, whatever it was.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        let text = self.to_text();
        let read_back = Self::parse(&text).map_err(io::Error::other)?;
        let plugins_differ = (&self.plugins, &self.plugin_options)
            != (&read_back.plugins, &read_back.plugin_options);
        let lost = self
            .differences(&read_back)
            .next()
            .map(|option| option.name);
        if let Some(name) = lost.or(plugins_differ.then_some("a plugin's line")) {
            return Err(io::Error::other(format!(
                "the value of {name} cannot be written in a file; remove any `#`, quotes or line break"
            )));
        }
        let keys = [self.m_key.unwrap_or_default(), self.sm_key, self.sa_key];
        let has_key = keys.iter().any(|key| !key.is_public())
            || !self.plugin_options.is_empty()
            || self.sources.foreign.keys().any(|name| name.contains("key"));
        save::replace(
            path,
            &text,
            if has_key {
                Readers::Owner
            } else {
                Readers::AsBefore
            },
        )
    }
}
