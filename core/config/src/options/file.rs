//! Reading opensm.conf.

use std::collections::BTreeMap;
use std::path::Path;

use super::lacking::{self, Lacking};
use super::sources::Line;
use super::syntax::NULL;
use super::{Config, Declaration, Enforcement, OPTIONS};
use crate::finding::{Error, Finding, Report, Severity};
use crate::key::Key;
use crate::text::{self, Parsed, quoted};

/// Gathers settings from the file and then from the flags; the last one of a name holds.
pub(super) struct Reader<'a> {
    pub(super) config: Config,
    file: &'a Path,
    findings: Vec<Finding>,
    lacking: BTreeMap<&'static str, Line>,
}

fn declaration(name: &str) -> Option<&'static Declaration> {
    OPTIONS
        .iter()
        .find(|option| option.name.eq_ignore_ascii_case(name))
}

impl<'a> Reader<'a> {
    pub(super) fn new(config: Config, file: &'a Path) -> Self {
        Self {
            config,
            file,
            findings: Vec::new(),
            lacking: BTreeMap::new(),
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
        self.config.sources.file = Some(self.file.to_owned());
        let mut findings = Vec::new();
        let mut report = Report::on(self.file, &mut findings);
        for (number, line) in text::lines(text) {
            match self.read_line(number, line) {
                Ok(None) => {}
                Ok(Some(warning)) => report.warn(number, warning),
                Err(message) => report.error(number, message),
            }
        }
        drop(report);
        self.findings.append(&mut findings);
    }

    /// Takes a line as OpenSM does, and gives a warning if its writer may have meant another thing.
    fn read_line(&mut self, number: usize, line: &str) -> Parsed<Option<String>> {
        let is_divider = |c: char| c.is_whitespace() || matches!(c, '=' | ':');
        let (name, meant) = line.split_once(is_divider).unwrap_or((line, ""));
        let meant = text::unquoted(meant.trim_start_matches(is_divider));
        if let Some(taken) = self.config.set_for_plugins(name, meant) {
            return Ok(taken
                .err()
                .map(|why| format!("{why}; the line has no effect")));
        }
        let Some(option) = declaration(name) else {
            let is_known = self.set_lacking(name, meant, Some(number));
            if !is_known
                && !meant.is_empty()
                && name
                    .chars()
                    .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
            {
                self.config
                    .sources
                    .foreign
                    .insert(name.to_owned(), line.to_owned());
            }
            return Ok((!is_known).then(|| unknown(name)));
        };
        let name = option.name;
        // To OpenSM only a space ends the name, and letter case matters.
        let (word, value) = text::first_word(line);
        let value = text::unquoted(value);
        let habit = option.traits.habit.filter(|_| word == name);
        if let Some(taken) = habit.and_then(|habit| habit(value)) {
            self.apply(option, &taken, Some(number))?;
            let written = quoted(line);
            return Ok(Some(format!(
                "{written} is taken as `{name} {taken}`, as in OpenSM; write that, or what was meant"
            )));
        }
        if word != name || value != meant {
            let message =
                format!("OpenSM ignores this line, since it does not read `{name} VALUE`");
            return match self.changes(option, meant) {
                false => Ok(None),
                true if option.traits.is_vital => {
                    Err(format!("{message}; write it so, or remove it"))
                }
                true => Ok(Some(format!("{message}, and so does rsm"))),
            };
        }
        let Err(message) = self.apply(option, value, Some(number)) else {
            return Ok(None);
        };
        // OpenSM skips what it cannot read, which serves if the line asks for no change.
        let asks_nothing = value.is_empty()
            || value.eq_ignore_ascii_case(NULL)
            || !self.changes(option, &format!("0x{value}"))
            || text::leading_number(value).is_some_and(|number| {
                !option.traits.is_vital && !self.changes(option, &number.to_string())
            });
        match asks_nothing {
            true => Ok(Some(format!("{message}; the line has no effect"))),
            false => Err(message),
        }
    }

    /// Whether `value` is anything but the one that the option has.
    fn changes(&self, option: &Declaration, value: &str) -> bool {
        let mut trial = Config::default();
        (option.set)(&mut trial, value).is_err()
            || (option.show)(&trial) != (option.show)(&self.config)
    }

    /// Sets an option from the command line. Gives `None` if no OpenSM is known to have it.
    pub(super) fn set(&mut self, name: &str, value: &str) -> Option<Parsed<()>> {
        match declaration(name) {
            Some(option) => Some(self.apply(option, value, None)),
            None if self.set_lacking(name, value, None) => Some(Ok(())),
            None => self.config.set_for_plugins(name, value),
        }
    }

    fn apply(&mut self, option: &'static Declaration, value: &str, line: Line) -> Parsed<()> {
        let name = option.name;
        let is_unset = value.is_empty() || value.eq_ignore_ascii_case(NULL);
        // A blank where a key should be, as from a template, orders nothing.
        let result = match is_unset && option.traits.secret {
            true => Err(String::new()),
            false => (option.set)(&mut self.config, if is_unset { NULL } else { value }),
        };
        result.map_err(|why| match is_unset {
            true => format!("{name} has no value"),
            false => format!("{name}: {why}"),
        })?;
        if !value.is_empty() {
            self.config.sources.stated.insert(name, line);
        }
        Ok(())
    }

    /// Returns whether some OpenSM has the option.
    fn set_lacking(&mut self, name: &str, value: &str, line: Line) -> bool {
        let mut all = Lacking::all().iter();
        let Some(option) = all.find(|option| option.name.eq_ignore_ascii_case(name)) else {
            return false;
        };
        let (name, foreign) = (option.name, &mut self.config.sources.foreign);
        if value.is_empty() || option.is_harmless(value) {
            self.lacking.remove(name);
            foreign.remove(name);
        } else {
            self.lacking.insert(name, line);
            foreign.insert(name.to_owned(), format!("{name} {value}"));
        }
        true
    }

    /// The options, with the findings in them, errors included.
    pub(super) fn finish(mut self) -> Config {
        self.name_what_is_lost();
        for option in OPTIONS {
            if let Some((slow, gain)) = option.traits.slow_default
                && (option.show)(&self.config) == slow
            {
                let name = option.name;
                let advice = format!(
                    "`{name} {slow}` repeats OpenSM's default and is obeyed; without it, {gain}"
                );
                self.add(Severity::Advice, self.line_of(name), advice);
            }
        }
        self.config.findings.append(&mut self.findings);
        self.config
    }

    fn line_of(&self, name: &str) -> Line {
        self.config.sources.stated.get(name).copied().flatten()
    }

    fn name_what_is_lost(&mut self) {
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
        let with_loss = |(name, line)| Some((name, line, lacking::loss_without(name)?.to_owned()));
        let mut losses: Vec<_> = lacking.into_iter().filter_map(with_loss).collect();
        let mut lose = |name, loss| losses.push((name, self.line_of(name), loss));
        if self.config.virt_enabled == Some(true) {
            lose("virt_enabled", lacking::NO_VIRTUAL_PORTS.to_owned());
        }
        let mut engines = self.config.routing_engine.iter();
        if let Some(loss) = engines.find_map(|engine| lacking::loss_with_engine(engine)) {
            lose("routing_engine", loss);
        }
        for (name, line, loss) in losses {
            self.add(Severity::Warning, line, format!("{name}: {loss}"));
        }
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
        if self.m_key.unwrap_or_default() == Key::NONE || lease == 0 {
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
}
