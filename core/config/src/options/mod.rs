//! OpenSM's options. Each is declared once, in [`declared`] or [`lacking`]; the parser of the file,
//! the flags, the help, `-c` and the manual's tables all follow from that.

mod declared;
mod file;
mod flags;
mod habits;
mod lacking;
mod plugins;
mod reference;
mod sources;
mod syntax;
mod write;

use std::fmt;

use crate::text::Parsed;

pub use declared::Config;
pub use flags::{Flags, with_double_dashes};
pub use lacking::NO_VIRTUAL_PORTS;
pub use reference::reference_tables;
pub use sources::Sources;
pub use syntax::Enforcement;

use declared::OPTIONS;

/// An option that rsm implements.
struct Declaration {
    name: &'static str,
    section: &'static str,
    doc: &'static [&'static str],
    traits: Traits,
    set: fn(&mut Config, &str) -> Parsed<()>,
    show: fn(&Config) -> String,
    copy: fn(&mut Config, &Config),
}

impl Declaration {
    fn help(&self) -> String {
        self.doc.concat().trim().to_owned()
    }
}

impl Config {
    /// The options that decide what the fabric holds, where they are not at their defaults. The
    /// names of files are never among them.
    pub(crate) fn shared_options(
        &self,
        with_keys: bool,
    ) -> impl Iterator<Item = (&'static str, String)> {
        const SECTIONS: [&str; 6] = [
            "Keys",
            "Routing",
            "Links",
            "Partitions",
            "Multicast and the SA",
            "QoS",
        ];
        const ALSO: [&str; 4] = ["subnet_prefix", "lmc", "lmc_esp0", "sm_sl"];
        const BUT: [&str; 2] = ["sm_key", "max_msg_fifo_timeout"];
        let defaults = Self::default();
        let shared = OPTIONS.iter().filter(move |it| {
            (SECTIONS.contains(&it.section) || ALSO.contains(&it.name))
                && !(BUT.contains(&it.name) || it.name.ends_with("_file"))
                && (with_keys || !it.traits.secret)
                && (it.show)(self) != (it.show)(&defaults)
        });
        shared.map(|it| (it.name, (it.show)(self)))
    }
}

/// What sets an option apart.
#[derive(Clone, Copy)]
struct Traits {
    flag: Option<Flag>,
    needs_restart: bool,
    secret: bool,
    /// To go without its value would protect less, or touch another subnet.
    is_vital: bool,
    habit: Option<habits::Habit>,
    /// OpenSM's default, where rsm's is better, and what removing the line would gain.
    slow_default: Option<(&'static str, &'static str)>,
}

impl Traits {
    const PLAIN: Self = Self {
        flag: None,
        needs_restart: false,
        secret: false,
        is_vital: false,
        habit: None,
        slow_default: None,
    };

    const fn flag(mut self, short: char, long: &'static str, takes: Takes) -> Self {
        self.flag = Some(Flag::new(short, long, takes));
        self
    }

    const fn restart(mut self) -> Self {
        self.needs_restart = true;
        self
    }

    const fn secret(mut self) -> Self {
        self.secret = true;
        self.vital()
    }

    const fn vital(mut self) -> Self {
        self.is_vital = true;
        self
    }

    const fn habit(mut self, habit: habits::Habit) -> Self {
        self.habit = Some(habit);
        self
    }

    const fn slow(mut self, value: &'static str, gain: &'static str) -> Self {
        self.slow_default = Some((value, gain));
        self
    }
}

/// Stands for the letter of a flag that has only a long name.
const NO_LETTER: char = ' ';

/// How an option is given on the command line.
#[derive(Clone, Copy)]
struct Flag {
    short: Option<char>,
    long: &'static str,
    takes: Takes,
}

impl Flag {
    const fn new(short: char, long: &'static str, takes: Takes) -> Self {
        let short = if short == NO_LETTER {
            None
        } else {
            Some(short)
        };
        Self { short, long, takes }
    }
}

#[derive(Clone, Copy)]
enum Takes {
    /// A value as in the file, with its name in the help.
    Value(&'static str),
    /// A number that is hex even without `0x`.
    Hex(&'static str),
    /// No value: the flag stands for this one.
    Nothing(&'static str),
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.changed_options()).finish()
    }
}

impl Config {
    fn differences(&self, other: &Self) -> impl Iterator<Item = &'static Declaration> {
        OPTIONS
            .iter()
            .filter(|option| (option.show)(self) != (option.show)(other))
    }

    pub(crate) fn differs_in(&self, name: &str, other: &Self) -> bool {
        self.differences(other).any(|option| option.name == name)
    }

    /// The names and values of the options that are not at their defaults, with keys hidden.
    pub fn changed_options(&self) -> impl Iterator<Item = (&'static str, String)> {
        let changed: Vec<_> = self.differences(&Self::default()).collect();
        changed
            .into_iter()
            .map(|option| match option.traits.secret {
                true => (option.name, "(hidden)".to_owned()),
                false => (option.name, (option.show)(self)),
            })
    }

    /// Takes from `running` the options that cannot change while a manager runs, and names those
    /// that differed.
    pub(crate) fn keep_fixed_options(&mut self, running: &Self) -> Vec<&'static str> {
        let fixed: Vec<_> = self
            .differences(running)
            .filter(|option| option.traits.needs_restart)
            .collect();
        for option in &fixed {
            (option.copy)(self, running);
        }
        let libraries = std::mem::replace(&mut self.plugins, running.plugins.clone());
        let libraries = (libraries != running.plugins).then_some("plugin");
        fixed
            .iter()
            .map(|option| option.name)
            .chain(libraries)
            .collect()
    }
}
