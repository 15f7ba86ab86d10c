//! What the switches hold when cables open. An entry that leads into a closed cable is harmless, and
//! could close a loop with any other the moment that the cable carries packets.

use std::sync::Arc;

use rsm_wire::NO_ROUTE;

use crate::{Exit, Fabric, Peer};

/// Whether all of a switch's cables to others are among the sorted `closed`.
pub(crate) fn is_apart(fabric: &Fabric, closed: &[Exit], switch: usize) -> bool {
    let trunks = fabric.switches[switch].peers();
    let mut trunks = trunks.filter(|(_, peer)| matches!(peer, Peer::Switch { .. }));
    !closed.is_empty()
        && trunks.all(|(port, _)| closed.binary_search(&Exit { switch, port }).is_ok())
}

/// A switch that is apart takes its new table at once, and the others lose their entries into closed
/// cables. Packets can then pass from the first kind to the second, and never back.
pub(crate) fn origin(
    fabric: &Fabric,
    closed: &[Exit],
    held: &[Arc<[u8]>],
    new: &[Arc<[u8]>],
) -> Vec<Arc<[u8]>> {
    let mut tables = held.to_vec();
    let mut joined = Vec::new();
    for ends in closed.chunk_by(|a, b| a.switch == b.switch) {
        match ends[0].switch {
            switch if is_apart(fabric, closed, switch) => tables[switch] = Arc::clone(&new[switch]),
            switch => joined.push((switch, ends)),
        }
    }
    // No mix is left to fear, as when a cable was back before it was missed.
    if tables == new {
        return tables;
    }
    for (switch, ends) in joined {
        let is_closed = |port: u8| ends.iter().any(|end| end.port == port);
        if held[switch].iter().copied().any(is_closed) {
            let clear = |&port: &u8| if is_closed(port) { NO_ROUTE } else { port };
            tables[switch] = held[switch].iter().map(clear).collect();
        }
    }
    tables
}
