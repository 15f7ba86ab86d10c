//! Forwarding tables as text, in the form of `opensm-lfts.dump` and of `ibroute`'s output.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;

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

/// Tells `take` of the file's entries for `targets`, as a switch, a LID and a port. An entry that
/// names a port GUID follows that port to the LID that it has now. Switches and ports that the
/// fabric lacks are passed over.
pub(crate) fn read(
    file: &TableFile,
    fabric: &Fabric,
    targets: &[Target],
    mut take: impl FnMut(usize, u16, u8),
) -> Result<(), String> {
    let path = Printable(&file.path);
    if let Some((line, problem)) = file.tables.fault {
        return Err(format!("{path}:{line}: {problem}"));
    }
    let mut ranges: HashMap<Guid, (u16, u16)> = HashMap::new();
    for target in targets {
        ranges.entry(target.guid).or_insert((target.lid, 0)).1 += 1;
    }
    let present = |&(lid, guid): &(u16, Option<Guid>)| match guid {
        Some(guid) => ranges.get(&guid).map(|&(base, count)| base + lid % count),
        None => targets
            .binary_search_by_key(&lid, |each| each.lid)
            .is_ok()
            .then_some(lid),
    };
    let lids: Vec<Option<u16>> = file.tables.destinations.iter().map(present).collect();
    let mut is_matched = fabric.switches.is_empty();
    for alike in file
        .tables
        .tables
        .chunk_by(|a, b| Arc::ptr_eq(&a.destinations, &b.destinations))
    {
        let entries = alike[0].destinations.iter().enumerate();
        let wanted: Vec<(usize, u16)> = entries
            .filter_map(|(entry, &at)| Some((entry, lids[at as usize]?)))
            .collect();
        for table in alike {
            if let Some(switch) = fabric.find(table.switch) {
                is_matched = true;
                wanted
                    .iter()
                    .for_each(|&(entry, lid)| take(switch, lid, table.ports[entry]));
            }
        }
    }
    match is_matched {
        true => Ok(()),
        false => Err(format!(
            "{path} has no \"Unicast lids\" line for any switch of this fabric"
        )),
    }
}
