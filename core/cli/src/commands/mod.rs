//! The commands. Each module has `Args`, whose doc comment is the help, and `run`.

use std::process::ExitCode;

mod agent;
mod check;
mod completions;
mod ctl;
mod decode;
mod doctor;
mod exec;
mod history;
mod job;
mod man;
mod partition;
mod plugins;
mod ports;
mod route;
mod show;
mod sim;
mod status;
mod topology;

macro_rules! commands {
    ($($variant:ident => $module:ident $(with $program:ident)?,)*) => {
        #[derive(clap::Subcommand)]
        #[allow(clippy::large_enum_variant, reason = "there is one value in a process")]
        pub(crate) enum Command {
            $($variant($module::Args),)*
        }

        impl Command {
            /// `program` describes all of rsm, for the commands that document it.
            pub(crate) fn run(self, program: fn() -> clap::Command) -> anyhow::Result<ExitCode> {
                match self {
                    $(Self::$variant(args) => {
                        $(let $program = program();)?
                        $module::run(args $(, $program)?)
                    })*
                }
            }
        }
    };
}

commands! {
    Status => status,
    Doctor => doctor,
    Show => show,
    Topology => topology,
    Ctl => ctl,
    Job => job,
    Partition => partition,
    History => history,
    Check => check,
    Route => route,
    Ports => ports,
    Plugins => plugins,
    Agent => agent,
    Decode => decode,
    Sim => sim,
    Exec => exec,
    Completions => completions with program,
    Man => man with program,
}

impl Command {
    /// The exit status of an error. It is 2 where 1 says that the command found something.
    pub(crate) fn trouble_status(&self) -> u8 {
        match self {
            Self::Topology(args) if args.compare.is_some() => 2,
            Self::Partition(args) if args.is_a_question() => 2,
            Self::Check(_) | Self::Doctor(_) | Self::Route(_) => 2,
            _ => 1,
        }
    }
}
