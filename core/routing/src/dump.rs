//! Forwarding tables as text, in the form of `opensm-lfts.dump` and of `ibroute`'s output.

use std::collections::HashMap;
use std::io::{self, Write};

use rsm_wire::{Guid, NO_ROUTE, Printable};

use crate::fabric::{Target, targets};
use crate::{Fabric, Routing, TableFile};

/// Writes the tables as OpenSM does, and as its `file` engine and ours read them.
pub fn dump(routing: &Routing, out: &mut (impl Write + ?Sized)) -> io::Result<()> {
    let switches = &routing.fabric.switches;
    let targets = targets(&routing.fabric).map_err(io::Error::other)?;
    let comment = |target: &Target| {
        let (kind, name) = match target.is_host() {
            true => ("Channel Adapter", ""),
            false => ("Switch", &*switches[target.switch].name),
        };
        format!(
            "{kind} portguid {:#018x}: '{}'",
            target.guid.0,
            Printable(name)
        )
    };
    let comments: Vec<String> = targets.iter().map(comment).collect();
    let top = targets.last().map_or(0, |target| target.lid);
    for (switch, table) in switches.iter().zip(&routing.tables) {
        let (lid, guid, name) = (switch.lid.0, switch.guid.0, Printable(&switch.name));
        writeln!(
            out,
            "Unicast lids [0-{top}] of switch Lid {lid} guid {guid:#018x} ('{name}'):"
        )?;
        for (target, comment) in targets.iter().zip(&comments) {
            let port = *table.get(usize::from(target.lid)).unwrap_or(&NO_ROUTE);
            if port != NO_ROUTE {
                writeln!(out, "{:#06x} {port:03} # {comment}", target.lid)?;
            }
        }
        writeln!(out, "{top} lids dumped")?;
    }
    Ok(())
}

/// Which table the entries that follow belong to.
enum Section {
    None,
    Skipped,
    Switch(usize),
}

/// Copies a file's entries into `tables`. An entry that names a port GUID follows that port to the
/// LID that it has now. Switches and ports that the fabric lacks are passed over.
pub(crate) fn read(
    file: &TableFile,
    fabric: &Fabric,
    targets: &[Target],
    tables: &mut [Vec<u8>],
) -> Result<(), String> {
    let path = Printable(&file.path);
    let mut ranges: HashMap<Guid, (u16, u16)> = HashMap::new();
    for target in targets {
        ranges.entry(target.guid).or_insert((target.lid, 0)).1 += 1;
    }
    let (mut section, mut matched) = (Section::None, false);
    let lines = file.text.trim_start_matches('\u{FEFF}').lines();
    for (number, line) in (1..).zip(lines.flat_map(|line| line.split('\r'))) {
        let fault = |problem: &str| format!("{path}:{number}: {problem}");
        let mut words = line.split_whitespace();
        let first = words.next().unwrap_or("");
        if first.eq_ignore_ascii_case("unicast") {
            let guid = guid_after("guid", words).flatten();
            let guid = guid.ok_or_else(|| {
                fault("expected the switch's GUID, as in \"guid 0x0002c9020040c7a8\"")
            })?;
            section = fabric.find(guid).map_or(Section::Skipped, Section::Switch);
            matched |= matches!(section, Section::Switch(_));
        } else if first.eq_ignore_ascii_case("multicast") {
            section = Section::Skipped;
        } else if let Some(digits) = hex_digits(first) {
            let switch = match section {
                Section::None => {
                    return Err(fault("an entry comes before any \"Unicast lids\" line"));
                }
                Section::Skipped => continue,
                Section::Switch(switch) => switch,
            };
            let lid = u16::from_str_radix(digits, 16).ok();
            let port = words
                .next()
                .and_then(|word| word.trim_end_matches([':', '#']).parse::<u8>().ok());
            let (lid, port) = lid
                .zip(port)
                .ok_or_else(|| fault("expected a LID and a port, as in \"0x0004 012\""))?;
            let lid = match guid_after("portguid", words) {
                None => Some(lid),
                Some(None) => return Err(fault("expected a GUID after \"portguid\"")),
                Some(Some(guid)) => ranges.get(&guid).map(|&(base, count)| base + lid % count),
            };
            if let Some(entry) = lid.and_then(|lid| tables[switch].get_mut(usize::from(lid))) {
                *entry = port;
            }
        }
    }
    if !matched && !fabric.switches.is_empty() {
        return Err(format!(
            "{path} has no \"Unicast lids\" line for any switch of this fabric"
        ));
    }
    Ok(())
}

fn hex_digits(word: &str) -> Option<&str> {
    word.strip_prefix("0x").or(word.strip_prefix("0X"))
}

/// `None` if the key is not there, and `Some(None)` if no GUID follows it.
fn guid_after<'a>(key: &str, mut words: impl Iterator<Item = &'a str>) -> Option<Option<Guid>> {
    words.find(|word| word.eq_ignore_ascii_case(key))?;
    let digits = words
        .next()
        .and_then(|word| hex_digits(word.trim_end_matches([':', ')'])));
    Some(digits.and_then(|digits| u64::from_str_radix(digits, 16).ok().map(Guid)))
}
