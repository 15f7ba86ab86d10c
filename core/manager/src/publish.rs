//! Makes a snapshot of the model, and tells what differs from the last.

use std::collections::BTreeSet;
use std::sync::Arc;

use rsm_subnet::{Node, NodeId, Nodes, PortId, Subnet};

use crate::context::Context;
use crate::fabric::{Fabric, place};
use crate::{Census, Event};

/// The most changes that one snapshot names in the log.
const MOST_LOGGED: usize = 20;

/// A master's snapshot holds what is set up; any other's holds all that was found.
pub(crate) fn publish(cx: &Context) {
    let old = cx.lock.current();
    let mut subnet = {
        let fabric = &mut *cx.fabric.borrow_mut();
        (fabric.has_losses, fabric.has_news) = (false, false);
        let nodes = if cx.is_master() {
            without_newcomers(fabric)
        } else {
            fabric.nodes.clone()
        };
        Subnet::new(nodes, fabric.local, cx.policy().config.subnet_prefix)
    };
    subnet.managers = cx.electorate.borrow().known_managers(cx);
    subnet.generation = old.generation + 1;
    let subnet = Arc::new(subnet);
    cx.lock.publish(Arc::clone(&subnet));
    cx.emit(Event::Published(Arc::clone(&subnet)));

    let journal = &mut *cx.journal.borrow_mut();
    journal.census = census(subnet.nodes());
    if std::mem::replace(&mut journal.has_published, cx.is_master()) {
        let events = [
            differences(cx, &old, &subnet, false),
            differences(cx, &subnet, &old, true),
        ]
        .concat();
        journal.is_noteworthy |= !events.is_empty();
        log_links(&events);
        events.into_iter().for_each(|event| cx.emit(event));
    }
}

fn without_newcomers(fabric: &Fabric) -> Nodes {
    let mut nodes = fabric.nodes.clone();
    for &port in fabric
        .newcomers
        .iter()
        .filter(|&&port| Some(port) != fabric.local)
    {
        for (_, far) in fabric
            .cables(port.node)
            .filter(|&(near, _)| fabric.end_port_of(near) == port)
        {
            if let Some(far) = nodes.port_mut(far) {
                far.peer = None;
            }
        }
        nodes[port.node].ports[usize::from(port.number)] = None;
        if fabric.is_switch(port.node) || nodes[port.node].known_ports().next().is_none() {
            nodes.remove(port.node);
        }
    }
    nodes
}

fn census(nodes: &Nodes) -> Census {
    let mut census = Census {
        switches: nodes.switches().count(),
        ..Census::default()
    };
    for (id, port) in nodes.end_ports() {
        census.host_ports += usize::from(id.number != 0);
        census.lids += port.lids().count();
    }
    for (near, _) in nodes.links() {
        census.links += 1;
        census.active_links += usize::from(active_peer(nodes, near).is_some());
    }
    census
}

fn active_peer(nodes: &Nodes, near: PortId) -> Option<PortId> {
    let far = nodes.port(near).filter(|port| port.is_active())?.peer?;
    nodes.port(far)?.is_active().then_some(far)
}

/// An event for each link and end port that `with` has in use and `without` has not.
fn differences(cx: &Context, with: &Subnet, without: &Subnet, up: bool) -> Vec<Event> {
    let (policy, nodes) = (cx.policy(), with.nodes());
    let is_shared = |id: NodeId, node: &Node| {
        without
            .nodes()
            .get(id)
            .is_some_and(|other| std::ptr::eq(node, other))
    };
    let counterpart = |port: PortId| {
        let guid = nodes[port.node].guid();
        // Nearly every node keeps its ID, which saves hashing each port of a heavy sweep.
        let has_stayed = without.nodes().get(port.node).map(Node::guid) == Some(guid);
        let node = has_stayed
            .then_some(port.node)
            .or_else(|| without.node_by_guid(guid));
        Some(node?.port(port.number))
    };
    let (mut links, mut ports) = (BTreeSet::new(), Vec::new());
    for (id, node) in nodes.iter().filter(|&(id, node)| !is_shared(id, node)) {
        for (number, _) in node.known_ports() {
            let near = id.port(number);
            if let Some(far) = active_peer(nodes, near)
                && counterpart(near)
                    .and_then(|near| active_peer(without.nodes(), near))
                    .is_none_or(|other| Some(other) != counterpart(far))
            {
                links.insert([near.min(far), near.max(far)]);
            }
        }
        for (number, port) in node
            .end_ports()
            .filter(|(_, port)| without.port_by_guid(port.guid).is_none())
        {
            ports.push(Event::Port {
                place: place(nodes, &policy, id.port(number)),
                guid: port.guid,
                lid: port.info.lid(),
                up,
            });
        }
    }
    let links = links.into_iter().map(|ends| Event::Link {
        ends: ends.map(|end| place(nodes, &policy, end)),
        up,
    });
    links.chain(ports).collect()
}

fn log_links(events: &[Event]) {
    let mut links = events.iter().filter_map(|event| match event {
        Event::Link { ends, up } => Some((ends, *up)),
        _ => None,
    });
    for ([near, far], up) in links.by_ref().take(MOST_LOGGED) {
        log::info!("link {}: {near} to {far}", if up { "up" } else { "down" });
    }
    if let more @ 1.. = links.count() {
        log::info!("{more} more links went up or down");
    }
}
