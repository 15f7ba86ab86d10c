//! OpenSM's command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::file::{self, Reader};
use super::{Config, Flag, OPTIONS, Takes, lacking};
use crate::finding::{Error, Report, Severity};
use crate::places::{self, Folders};
use crate::policy::Policy;
use crate::text;

/// OpenSM's flags, to flatten into a clap command. They override the options file, on a reload too.
#[derive(Clone, Default)]
pub struct Flags {
    /// `-F`: the options file, if not the default one.
    pub file: Option<PathBuf>,
    /// `-c`: the caller is to write [`Flags::config`] there with [`Config::write`], and exit.
    pub create_config: Option<PathBuf>,
    /// Read nothing from /etc unless it is named, as befits a simulated fabric.
    pub ignore_system_files: bool,
    /// The folder that stands for /etc.
    pub etc: Option<PathBuf>,
    settings: Vec<(String, String)>,
    once: bool,
    pidfile: Option<PathBuf>,
    verbosity: u8,
    debug: Vec<u8>,
}

/// Every flag that sets an option, with the option's name.
fn option_flags() -> impl Iterator<Item = (&'static str, Flag)> {
    let implemented = OPTIONS
        .iter()
        .filter_map(|option| Some((option.name, option.traits.flag?)));
    implemented.chain(lacking::FLAGS.iter().copied())
}

impl Flag {
    fn arg(self) -> Arg {
        let arg = Arg::new(self.long).long(self.long).short(self.short);
        match self.takes {
            Takes::Value(name) | Takes::Hex(name) => arg.value_name(name),
            Takes::Nothing(_) => arg.action(ArgAction::SetTrue),
        }
    }

    /// The value as the file would have it, if the flag was given.
    fn value(self, matches: &ArgMatches) -> Option<String> {
        match self.takes {
            Takes::Value(_) => matches.get_one::<String>(self.long).cloned(),
            Takes::Hex(_) => {
                let value = matches.get_one::<String>(self.long)?;
                Some(format!("0x{}", text::hex_digits(value).unwrap_or(value)))
            }
            Takes::Nothing(value) => matches.get_flag(self.long).then(|| value.to_owned()),
        }
    }
}

/// The flags that have no line in the options file.
pub(super) fn own_args() -> [Arg; 7] {
    let flag = |short, long: &'static str, help: &'static str| {
        Arg::new(long).short(short).long(long).help(help)
    };
    let path = |arg: Arg| arg.value_name("FILE").value_parser(value_parser!(PathBuf));
    [
        path(flag(
            'F',
            "config",
            "Read this options file instead of opensm.conf in /etc/opensm or /etc/rdma",
        )),
        path(flag(
            'c',
            "create-config",
            "Write the options to this file, and exit",
        )),
        flag('o', "once", "Bring the subnet up, then exit").action(ArgAction::SetTrue),
        path(flag('J', "pidfile", "Write the process ID to this file")),
        flag('v', "verbose", "Log more; give it again for still more").action(ArgAction::Count),
        flag('V', "V", "Log everything").action(ArgAction::SetTrue),
        flag(
            'd',
            "debug",
            "0 sets ignore_other_sm, and 3 sets disable_multicast",
        )
        .value_name("NUMBER")
        .value_parser(value_parser!(u8))
        .action(ArgAction::Append),
    ]
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        let implemented = OPTIONS.iter().filter_map(|option| {
            let help = option.help().trim_end_matches('.').to_owned();
            Some(
                option
                    .traits
                    .flag?
                    .arg()
                    .help(help)
                    .help_heading(option.section),
            )
        });
        let lacking = lacking::FLAGS.iter().map(|(_, flag)| flag.arg().hide(true));
        command
            .args_override_self(true)
            .infer_long_args(true)
            // OpenSM's -V is not the version.
            .version(env!("CARGO_PKG_VERSION"))
            .disable_version_flag(true)
            .args(own_args())
            .arg(
                Arg::new("version")
                    .long("version")
                    .action(ArgAction::Version)
                    .help("Print the version"),
            )
            .arg(
                Arg::new("usage")
                    .short('?')
                    .action(ArgAction::Help)
                    .hide(true),
            )
            .args(implemented)
            .args(lacking)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self {
            file: matches.get_one("config").cloned(),
            create_config: matches.get_one("create-config").cloned(),
            once: matches.get_flag("once"),
            pidfile: matches.get_one("pidfile").cloned(),
            verbosity: if matches.get_flag("V") {
                8
            } else {
                matches.get_count("verbose").min(8)
            },
            debug: matches
                .get_many("debug")
                .into_iter()
                .flatten()
                .copied()
                .collect(),
            ..Self::default()
        };
        for (name, flag) in option_flags() {
            if let Some(value) = flag.value(matches) {
                flags.set(name, &value).map_err(|error| {
                    clap::Error::raw(
                        clap::error::ErrorKind::ValueValidation,
                        format!("--{} sets {error}", flag.long),
                    )
                })?;
            }
        }
        Ok(flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Flags {
    /// Sets an option by its name in the file, as a flag would.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let mut trial = Reader::new(Config::default(), Path::new(""));
        if let Err(message) = trial
            .set(name, value)
            .unwrap_or_else(|| Err(file::unknown(name)))
        {
            trial.add(Severity::Error, None, message);
        }
        Error::check(trial.finish().findings)?;
        self.settings.push((name.to_owned(), value.to_owned()));
        Ok(())
    }

    /// The options from the file and the flags. The files that they name are not read.
    pub fn config(&self) -> Result<Config, Error> {
        let mut config = self.read();
        config.findings = Error::check(config.findings)?;
        Ok(config)
    }

    /// Reads every file. An error holds the faults of all of them.
    pub fn load(&self) -> Result<Policy, Error> {
        Policy::load(self.read())
    }

    /// Reads every file again. Options that cannot change keep their values, and a warning says that
    /// they need a restart. After an error, `running` is to stay in force.
    pub fn reload(&self, running: &Policy) -> Result<Policy, Error> {
        running.reload(self.read())
    }

    fn read(&self) -> Config {
        let mut config = Config {
            once: self.once,
            pidfile: self.pidfile.clone(),
            partition_config_file: None,
            qos_policy_file: None,
            ..Config::default()
        };
        let etc = self.etc.as_deref().unwrap_or(Path::new("/etc"));
        let mut folders = (!self.ignore_system_files).then(|| Folders::under(etc));
        let path = self.file.clone();
        let path = path.or_else(|| {
            Some(
                folders
                    .as_ref()?
                    .find(places::OPTIONS, &mut config.findings),
            )
        });
        // Start scripts name the default file whether or not it is there.
        let path = path
            .filter(|path| places::is_there(path) || !places::is_a_default(path, places::OPTIONS));
        let mut reader = Reader::new(config, path.as_deref().unwrap_or(Path::new("")));
        if let Some(path) = &path {
            folders
                .iter_mut()
                .for_each(|folders| folders.prefer_that_of(path));
            match text::read_written(path, 1) {
                Ok(text) => reader.read(&text),
                Err(error) => Report::on(path, &mut reader.config.findings)
                    .error(None, format!("cannot read the options: {error}")),
            }
        }
        self.override_options(&mut reader);
        let mut config = reader.finish();
        // As in OpenSM, `(null)` is the default file, and not none.
        if let Some(folders) = folders {
            let findings = &mut config.findings;
            config
                .partition_config_file
                .get_or_insert_with(|| folders.find(places::PARTITIONS, findings));
            let mut unread = Vec::new();
            let findings = if config.qos { findings } else { &mut unread };
            config
                .qos_policy_file
                .get_or_insert_with(|| folders.find(places::QOS_POLICY, findings));
        }
        config
    }

    fn override_options(&self, reader: &mut Reader<'_>) {
        for (name, value) in &self.settings {
            // `Self::set` has judged them.
            reader.set(name, value);
            reader.config.port_menu |= name == "guid" && reader.config.guid.is_none();
        }
        for _ in 0..self.verbosity {
            reader.config.log_flags = reader.config.log_flags << 1 | 1;
        }
        for &number in &self.debug {
            match number {
                0 => reader.config.ignore_other_sm = true,
                // One thread and a flushed log, which is how rsm always works.
                1 | 2 => {}
                3 => reader.config.disable_multicast = true,
                _ => reader.add(
                    Severity::Warning,
                    None,
                    format!("rsm lacks -d{number}, so it has no effect"),
                ),
            }
        }
    }
}

/// Rewrites long flags that have one dash, such as `-maxsmps` or `-prio`, which OpenSM takes and clap does not.
/// A command line that starts with a subcommand stays as it is.
pub fn with_double_dashes(arguments: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut arguments: Vec<_> = arguments.into_iter().collect();
    if arguments
        .get(1)
        .is_some_and(|first| first.as_encoded_bytes().starts_with(b"-"))
    {
        let own = own_args();
        let longs = option_flags()
            .map(|(_, flag)| flag.long)
            .chain(own.iter().filter_map(Arg::get_long));
        let longs: Vec<_> = longs
            .chain(["help", "version"])
            .filter(|long| long.len() > 1)
            .collect();
        // Two letters are more likely two short flags.
        let is_long =
            |typed: &str| typed.len() > 2 && longs.iter().any(|long| long.starts_with(typed));
        for argument in &mut arguments[1..] {
            if let Some(rest) = argument.to_str().and_then(|text| text.strip_prefix('-'))
                && is_long(rest.split('=').next().unwrap_or(rest))
            {
                *argument = format!("--{rest}").into();
            }
        }
    }
    arguments
}
