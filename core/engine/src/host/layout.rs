//! Compares a plugin's layout text with ours. A line is `Struct.field: type`.

use std::collections::BTreeMap;

use rsm_wire::Printable;

use crate::{Error, Result};

fn structs(text: &str) -> BTreeMap<&str, Vec<&str>> {
    let mut structs = BTreeMap::<_, Vec<_>>::new();
    for line in text.lines().map(str::trim) {
        if let Some((name, _)) = line.split_once('.') {
            structs.entry(name).or_default().push(line);
        }
    }
    structs
}

/// Either side may know structs that the other does not, and more fields at the end of one that
/// begins with `size`. Nothing else may differ.
pub(super) fn compare(ours: &str, theirs: &str) -> Result<()> {
    let theirs = structs(theirs);
    if !theirs.contains_key("RsmPlugin") {
        return Err(Error::invalid(
            "it has no layout text; in C, set `layout` to an array of RSM_LAYOUT",
        ));
    }
    for (name, ours) in structs(ours) {
        let Some(theirs) = theirs.get(name) else {
            continue;
        };
        let grows = ours[0].ends_with(".size: usize");
        let compared = if grows {
            ours.len().min(theirs.len())
        } else {
            ours.len().max(theirs.len())
        };
        if let Some(field) = (0..compared).find(|&field| ours.get(field) != theirs.get(field)) {
            let show = |line: Option<&&str>| {
                line.map_or("nothing".to_owned(), |line| {
                    format!("`{}`", Printable(line))
                })
            };
            return Err(Error::invalid(format!(
                "it was built for another ABI: it has {} where rsm has {}; build it again with this rsm's header or SDK",
                show(theirs.get(field)),
                show(ours.get(field)),
            )));
        }
    }
    Ok(())
}
