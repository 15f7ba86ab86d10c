//! What stands before a definition's colon, and the flags of groups.

use rsm_wire::PKey;

use super::Membership;
use super::groups::{GROUP_FLAGS, GroupFlags};
use super::words::{completed, membership, setting};
use crate::text::{self, Parsed, quoted};

const PARTITION_FLAGS: [&str; 3] = ["ipoib", "defmember", "indx0"];

pub(super) struct Head<'a> {
    pub(super) name: &'a str,
    pub(super) key: Option<PKey>,
    pub(super) ipoib: bool,
    pub(super) at_index_0: bool,
    pub(super) membership: Membership,
    pub(super) flags: GroupFlags,
    pub(super) warnings: Vec<String>,
}

fn key(text: &str, warnings: &mut Vec<String>) -> Parsed<Option<PKey>> {
    let key = text::number_in(text, 0..=0xFFFF).map(PKey);
    let key = key.map_err(|_| {
        format!(
            "{} is not a P_Key; give one from 0x0001 to 0x7fff",
            quoted(text)
        )
    })?;
    if !key.is_valid() {
        warnings.push(format!(
            "{} is no P_Key, so one is chosen, as in OpenSM",
            quoted(text)
        ));
    } else if text.starts_with('0') && text::hex_digits(text).is_none() && key.0 > 7 {
        warnings.push(format!(
            "{} is octal, as in OpenSM; write {key}",
            quoted(text)
        ));
    }
    Ok(key.is_valid().then(|| key.base()))
}

fn no_flag(name: &str, known: &[&'static str]) -> String {
    let typed = quoted(name);
    let squashed = |word: &str| word.replace('_', "").to_ascii_lowercase();
    match known.iter().find(|word| squashed(word) == squashed(name)) {
        Some(meant) => format!("{typed} has no effect, as in OpenSM; write {meant}"),
        None => format!(
            "{typed} has no effect, since it is none of {}",
            known.join(", ")
        ),
    }
}

/// Reads one of a group's flags. As in OpenSM a bad one is skipped, but a group is never made with
/// an MTU or a rate other than the one asked for: that is the error.
fn group_flag(
    flags: &mut GroupFlags,
    name: &str,
    value: &str,
    warnings: &mut Vec<String>,
) -> Parsed<()> {
    let Err(why) = flags.set(name, value) else {
        return Ok(());
    };
    match text::leading_number(value) {
        Some(number) if flags.set(name, &number.to_string()).is_ok() => warnings.push(format!(
            "{name}: {} is taken as {number}, as in OpenSM; put a comma between flags",
            quoted(value)
        )),
        number if ["mtu", "rate"].contains(&name) && number != Some(0) && !value.is_empty() => {
            return Err(why);
        }
        _ => warnings.push(format!("{why}, so it has no effect")),
    }
    Ok(())
}

/// Reads the flags that follow an `mgid`.
pub(super) fn group_flags<'a>(
    mut flags: GroupFlags,
    items: impl Iterator<Item = &'a str>,
    warnings: &mut Vec<String>,
) -> Parsed<GroupFlags> {
    for (name, value) in items.map(setting) {
        match completed(name, &GROUP_FLAGS) {
            Some(name) => group_flag(&mut flags, name, value.unwrap_or_default(), warnings)?,
            None => warnings.push(format!(
                "{} (an mgid takes the rest of its line)",
                no_flag(name, &GROUP_FLAGS)
            )),
        }
    }
    Ok(flags)
}

impl<'a> Head<'a> {
    pub(super) fn parse(text: &'a str) -> Parsed<Self> {
        let (first, flags) = text.split_once(',').unwrap_or((text, ""));
        let (name, written) = match setting(first) {
            (key, None) if key.starts_with(|c: char| c.is_ascii_digit()) => ("", Some(key)),
            named => named,
        };
        let mut warnings = Vec::new();
        let mut head = Self {
            name,
            key: written.map_or(Ok(None), |text| key(text, &mut warnings))?,
            ipoib: false,
            at_index_0: false,
            membership: Membership::Limited,
            flags: GroupFlags::default(),
            warnings,
        };
        let known = [&GROUP_FLAGS[..], &PARTITION_FLAGS].concat();
        let mut group_faults = Vec::new();
        for (typed, value) in text::items(flags).map(setting) {
            match completed(typed, &known).filter(|&name| name != "indx0" || typed == name) {
                Some("defmember") => head.set_membership(value)?,
                Some(name @ ("ipoib" | "indx0")) => {
                    *(if name == "ipoib" {
                        &mut head.ipoib
                    } else {
                        &mut head.at_index_0
                    }) = true;
                    if value.is_some() {
                        head.warnings
                            .push(format!("{name} is on whatever its value, as in OpenSM"));
                    }
                }
                Some(name) => {
                    let value = value.unwrap_or_default();
                    group_faults
                        .extend(group_flag(&mut head.flags, name, value, &mut head.warnings).err());
                }
                None if typed.eq_ignore_ascii_case("defmember") => {
                    return Err(format!(
                        "OpenSM ignores {}; write defmember, or remove it",
                        quoted(typed)
                    ));
                }
                None => head.warnings.push(no_flag(typed, &known)),
            }
        }
        if head.ipoib
            && let Some(fault) = group_faults.pop()
        {
            return Err(fault);
        }
        head.warnings.extend(
            group_faults
                .iter()
                .map(|why| format!("{why}; it has no effect")),
        );
        Ok(head)
    }

    fn set_membership(&mut self, value: Option<&str>) -> Parsed<()> {
        match value.map_or(Ok(None), |value| membership(value, &mut self.warnings))? {
            Some(membership) => self.membership = membership,
            None => self.warnings.push(
                "defmember is none of full, limited and both, so it has no effect".to_owned(),
            ),
        }
        Ok(())
    }
}
