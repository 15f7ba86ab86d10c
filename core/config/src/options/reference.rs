//! The manual's tables of options.

use std::fmt::Write;

use super::lacking::{self, Lacking};
use super::syntax::NULL;
use super::{Config, Flag, OPTIONS, flags};

fn spelling(short: Option<char>, long: &str) -> String {
    match short {
        Some(short) if long.len() == 1 => format!("`-{short}`"),
        Some(short) => format!("`-{short}`, `--{long}`"),
        None => format!("`--{long}`"),
    }
}

/// Every flag and option, as Markdown.
pub fn reference_tables() -> String {
    let mut text = String::from("### Flags with no option\n\n| Flag | Meaning |\n| --- | --- |\n");
    for arg in flags::own_args() {
        let flag = spelling(arg.get_short(), arg.get_id().as_str());
        let _ = writeln!(
            text,
            "| {flag} | {}. |",
            arg.get_help().cloned().unwrap_or_default()
        );
    }
    let defaults = Config::default();
    let spelt = |flag: Flag| spelling(flag.short, flag.long);
    for section in OPTIONS.chunk_by(|a, b| a.section == b.section) {
        let _ = writeln!(text, "\n### {}\n", section[0].section);
        text.push_str("| Option | Flag | Default | Meaning |\n| --- | --- | --- | --- |\n");
        for option in section {
            let default = match (option.show)(&defaults) {
                value if value == NULL => "not set".to_owned(),
                value => format!("`{value}`"),
            };
            let flag = option.traits.flag.map(spelt).unwrap_or_default();
            let restart = if option.traits.needs_restart {
                " Needs a restart."
            } else {
                ""
            };
            let _ = writeln!(
                text,
                "| `{}` | {flag} | {default} | {}{restart} |",
                option.name,
                option.help()
            );
        }
    }
    text.push_str("\n### OpenSM's options that rsm lacks\n\n");
    let entry = |option: Lacking| match lacking::FLAGS.iter().find(|(name, _)| *name == option.name)
    {
        Some(&(name, flag)) => format!("`{name}` ({})", spelt(flag)),
        None => format!("`{}`", option.name),
    };
    let entries: Vec<_> = Lacking::listed_in(lacking::OPENSM).map(entry).collect();
    let lines: Vec<_> = entries.chunks(3).map(|line| line.join(", ")).collect();
    text + &lines.join(",\n") + ".\n"
}
