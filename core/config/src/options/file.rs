//! Reading and writing opensm.conf.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs::OpenOptions;
use std::io::{self, Write as _};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::lacking::Lacking;
use super::syntax::NULL;
use super::{Config, Enforcement, OPTIONS};
use crate::finding::{Error, Finding, Report, Severity};
use crate::key::Key;
use crate::text::{self, Parsed, quoted};

/// Where an option was set: a line of the file, or else the command line.
type Line = Option<usize>;

/// Gathers settings from the file and then from the flags; the last one of a name holds.
pub(super) struct Reader<'a> {
    pub(super) config: Config,
    file: &'a Path,
    findings: Vec<Finding>,
    lacking: BTreeMap<&'static str, Line>,
    advice: BTreeMap<&'static str, (Line, String)>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(config: Config, file: &'a Path) -> Self {
        Self {
            config,
            file,
            findings: Vec::new(),
            lacking: BTreeMap::new(),
            advice: BTreeMap::new(),
        }
    }

    /// Reports on the file if `line` is in it.
    pub(super) fn add(&mut self, severity: Severity, line: Line, message: String) {
        let file = line.map(|_| self.file.display().to_string());
        self.findings.push(Finding {
            severity,
            file,
            line,
            message,
        });
    }

    pub(super) fn read(&mut self, text: &str) {
        let mut findings = Vec::new();
        let mut report = Report::on(self.file, &mut findings);
        for (number, line) in text::lines(text) {
            let is_divider = |c: char| c.is_whitespace() || matches!(c, '=' | ':');
            let (name, value) = line.split_once(is_divider).unwrap_or((line, ""));
            let value = text::unquoted(value.trim_start_matches(is_divider));
            match self.set(name, value, Some(number)) {
                Some(Ok(())) => {}
                Some(Err(message)) => report.error(number, message),
                None => report.warn(number, unknown(name)),
            }
        }
        drop(report);
        self.findings.append(&mut findings);
    }

    /// Gives `None` if no version of OpenSM is known to have the option.
    pub(super) fn set(&mut self, name: &str, value: &str, line: Line) -> Option<Parsed<()>> {
        let Some(option) = OPTIONS
            .iter()
            .find(|option| option.name.eq_ignore_ascii_case(name))
        else {
            let option = Lacking::all()
                .iter()
                .find(|option| option.name.eq_ignore_ascii_case(name))?;
            match value.is_empty() || option.is_harmless(value) {
                true => self.lacking.remove(option.name),
                false => self.lacking.insert(option.name, line),
            };
            return Some(Ok(()));
        };
        let name = option.name;
        let result = match (option.set)(
            &mut self.config,
            if value.is_empty() { NULL } else { value },
        ) {
            Err(_) if value.is_empty() => {
                Err(format!("{name} has no value; give one, or remove the line"))
            }
            result => result.map_err(|why| format!("{name}: {why}")),
        };
        self.advice.remove(name);
        if let Some((slow, gain)) = option.traits.slow_default
            && (option.show)(&self.config) == slow
        {
            let advice = format!(
                "`{name} {slow}` repeats OpenSM's default and is obeyed; without it, {gain}"
            );
            self.advice.insert(name, (line, advice));
        }
        Some(result)
    }

    /// The options, with the findings in them, errors included.
    pub(super) fn finish(mut self) -> Config {
        let mut lacking: Vec<_> = std::mem::take(&mut self.lacking).into_iter().collect();
        lacking.sort_by_key(|&(_, line)| (line.is_none(), line));
        if let Some(&(_, first)) = lacking.first() {
            let name = |&(name, line): &(&str, Line)| match line {
                Some(line) => format!("{name} (line {line})"),
                None => format!("{name} (command line)"),
            };
            let names = lacking.iter().map(name).collect::<Vec<_>>().join(", ");
            self.add(
                Severity::Warning,
                first,
                format!("rsm lacks these options, so they have no effect: {names}"),
            );
        }
        for (line, advice) in std::mem::take(&mut self.advice).into_values() {
            self.add(Severity::Advice, line, advice);
        }
        self.config.findings.append(&mut self.findings);
        self.config
    }
}

/// Says that `name` is unknown, and which option may have been meant.
pub(super) fn unknown(name: &str) -> String {
    // A key that has slipped onto a line of its own must stay out of the log.
    if name.contains("0x") || name.starts_with(|c: char| c.is_ascii_digit()) {
        return "this line starts with no option's name, so it has no effect".to_owned();
    }
    let typed = name.to_ascii_lowercase().replace('-', "_");
    let is_near = |known: &&str| {
        let start = known
            .bytes()
            .zip(typed.bytes())
            .take_while(|(a, b)| a == b)
            .count();
        let end = known
            .bytes()
            .rev()
            .zip(typed.bytes().rev())
            .take_while(|(a, b)| a == b)
            .count();
        start + end >= (known.len().max(typed.len()) - 2).max(3)
    };
    let by_flag = OPTIONS
        .iter()
        .find(|option| option.traits.flag.is_some_and(|flag| flag.long == typed));
    match by_flag
        .map(|option| option.name)
        .or_else(|| OPTIONS.iter().map(|option| option.name).find(is_near))
    {
        Some(meant) => format!(
            "{} is no option, so it has no effect; did you mean {meant}?",
            quoted(name)
        ),
        None => format!(
            "{} is no option that rsm knows, so it has no effect",
            quoted(name)
        ),
    }
}

impl Config {
    /// Reads the text of an options file.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut reader = Reader::new(Self::default(), Path::new("opensm.conf"));
        reader.read(text);
        let mut config = reader.finish();
        config.findings = Error::check(config.findings)?;
        Ok(config)
    }

    /// Resolves the options that bear on each other.
    pub(crate) fn settle(&mut self, report: &mut Report<'_>) {
        if self.no_partition_enforcement {
            self.part_enforce = Enforcement::Off;
        }
        // Only the manager's own requests keep a lease from running out.
        let lease = u32::from(self.m_key_lease_period);
        if self.m_key == Some(Key::NONE) || self.m_key.is_none() || lease == 0 {
            return;
        }
        if self.sweep_interval == 0 || self.sweep_interval >= u32::from(u16::MAX) {
            self.sweep_interval = (lease - 1).max(1);
            let message = format!(
                "sweeps renew the M_Key lease, so sweep_interval is taken as {}",
                self.sweep_interval
            );
            report.warn(None, message);
        }
        if self.sweep_interval >= lease {
            self.m_key_lease_period = self.sweep_interval as u16 + 1;
            let message = format!(
                "the M_Key lease must outlast sweep_interval, so m_key_lease_period is taken as {}",
                self.m_key_lease_period
            );
            report.warn(None, message);
        }
    }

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
        text
    }

    /// Writes [`Self::to_text`] for `-c`. A new file that holds a key is for its owner alone.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        let text = self.to_text();
        let read_back = Self::parse(&text).map_err(io::Error::other)?;
        if let Some(option) = self.differences(&read_back).next() {
            let name = option.name;
            return Err(io::Error::other(format!(
                "the value of {name} cannot be written in a file; remove any `#`, quotes or line break"
            )));
        }
        let has_key = self
            .differences(&Self::default())
            .any(|option| option.traits.secret);
        let mode = if has_key { 0o600 } else { 0o666 };
        let mut file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(mode)
            .open(path)?;
        file.write_all(text.as_bytes())
    }
}
