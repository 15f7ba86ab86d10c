//! Finds out what is at the far end of a cable.

use rsm_subnet::PortId;
use rsm_wire::{AttributeId, DirectedPath, NodeDescription, NodeInfo, NodeType, PortInfo};

use crate::ProblemKind;
use crate::context::Context;
use crate::fabric::{Trouble, is_up};
use crate::smps::{Target, port_modifier};
use crate::window::Failure;

/// Each key that is tried on a silent device costs a timeout.
const MOST_KEYS: usize = 4;

pub(super) enum Sight {
    NotProbed,
    Found(Box<Neighbour>),
    Trouble(Trouble),
}

pub(super) struct Neighbour {
    pub(super) node: NodeInfo,
    /// For a switch, this holds only the M_Key that worked: its own visit reads the rest.
    pub(super) port: PortInfo,
    pub(super) description: NodeDescription,
}

/// The keys other than `tried` that a device may hold: the configured one, and stored ones.
fn other_keys(cx: &Context, tried: u64) -> Vec<u64> {
    let stored = cx.stored.borrow();
    let mut keys = Vec::new();
    for key in [cx.policy().config.m_key.unwrap_or_default().expose()]
        .into_iter()
        .chain(stored.m_keys.values().map(|key| key.expose()))
    {
        if key != 0 && key != tried && keys.len() < MOST_KEYS && !keys.contains(&key) {
            keys.push(key);
        }
    }
    keys
}

/// Reads NodeInfo at the end of `path`, and finds a key that the device answers to.
pub(crate) async fn identify(
    cx: &Context,
    path: DirectedPath,
    m_key: u64,
) -> Result<(NodeInfo, Target), Failure> {
    let read = async |m_key| {
        let target = Target { path, m_key };
        let data = cx.get(&target, AttributeId::NODE_INFO, 0).await?;
        Ok((NodeInfo::read_padded(&data), target))
    };
    let mut result = read(m_key).await;
    if matches!(result, Err(Failure::Silent)) {
        for m_key in other_keys(cx, m_key) {
            result = read(m_key).await;
            if !matches!(result, Err(Failure::Silent)) {
                break;
            }
        }
    }
    result
}

/// Reads an end port, and leaves in `target` the key that its Sets will need.
pub(super) async fn read_end_port(
    cx: &Context,
    target: &mut Target,
    modifier: u32,
) -> Result<PortInfo, Failure> {
    let mut info = cx.get_port(target, modifier).await?;
    // Protection level 1 answers a wrong key, but hides the right one.
    if info.m_key() == 0 && info.m_key_protection() == 1 {
        for m_key in other_keys(cx, target.m_key) {
            info = cx.get_port(&Target { m_key, ..*target }, modifier).await?;
            if info.m_key() != 0 {
                break;
            }
        }
    }
    let key = info.m_key();
    if key != 0 && key != target.m_key {
        if cx.policy().config.m_key_lookup || other_keys(cx, 0).contains(&key) {
            target.m_key = key;
        }
        info.set_m_key(target.m_key);
    }
    Ok(info)
}

/// Reads an adapter's port, with its extended speeds.
pub(super) async fn read_adapter_port(
    cx: &Context,
    target: &mut Target,
    number: u8,
    known: &PortInfo,
) -> Result<PortInfo, Failure> {
    let modifier = port_modifier(number, known);
    let info = read_end_port(cx, target, modifier).await?;
    // A port with no LID is about to be written, and the reply to that has the true speeds.
    let will_be_written = info.lid().0 == 0 && !cx.dry_run;
    match port_modifier(number, &info) {
        better if better != modifier && !will_be_written => read_end_port(cx, target, better).await,
        _ => Ok(info),
    }
}

pub(super) async fn read_description(
    cx: &Context,
    target: &Target,
) -> Result<NodeDescription, Failure> {
    cx.get(target, AttributeId::NODE_DESCRIPTION, 0)
        .await
        .map(NodeDescription)
}

/// What cannot be true in a node's account of itself.
pub(super) fn untruth(info: &NodeInfo) -> Option<String> {
    let (count, port) = (info.port_count(), info.local_port());
    if info.node_type().name().is_none() {
        Some(format!("has node type {}", info.node_type()))
    } else if info.node_guid().0 == 0 || info.port_guid().0 == 0 {
        Some("has a GUID of zero".to_owned())
    } else if count == 0 || count == u8::MAX {
        Some(format!("has {count} ports"))
    } else if port > count || port == 0 && info.node_type() != NodeType::SWITCH {
        Some(format!(
            "was reached through its port {port}, though it has {count}"
        ))
    } else {
        None
    }
}

/// Looks through `near`, a port of the device at `from`. It fails only if that device does.
pub(super) async fn probe(
    cx: &Context,
    from: &Target,
    near: PortId,
    modifier: u32,
    info: &mut PortInfo,
) -> Result<Sight, Failure> {
    let trouble = |kind, text: &str| {
        Ok(Sight::Trouble(Trouble::new(
            kind,
            format!("the device cabled here {text}; it is left out"),
        )))
    };
    let Some(path) = from.path.then(near.number) else {
        return trouble(ProblemKind::OverLimit, "is more than 63 hops away");
    };
    let (m_key, known) = {
        let fabric = cx.fabric.borrow();
        let known = fabric
            .peer(near)
            .map(|far| fabric.info(fabric.end_port_of(far)))
            .unwrap_or_default();
        (cx.m_key_of(&known), known)
    };
    let read = async {
        let (node, mut target) = identify(cx, path, m_key).await?;
        let reached_inside =
            (node.local_port() == 0).then(|| "was reached through its port 0".to_owned());
        if let Some(untruth) = untruth(&node).or(reached_inside) {
            return trouble(ProblemKind::Lying, &format!("says that it {untruth}"));
        }
        let (port, description) = if node.node_type() == NodeType::SWITCH {
            (
                PortInfo::default().with_m_key(target.m_key),
                NodeDescription::default(),
            )
        } else {
            let known = if cx.fabric.borrow().find_port(node.port_guid()).is_some() {
                known
            } else {
                PortInfo::default()
            };
            (
                read_adapter_port(cx, &mut target, node.local_port(), &known).await?,
                read_description(cx, &target).await?,
            )
        };
        Ok(Sight::Found(Box::new(Neighbour {
            node,
            port,
            description,
        })))
    };
    match read.await {
        Err(Failure::Silent) => {
            // The cable may have gone meanwhile, or the way to this side of it.
            *info = cx.get_port(from, modifier).await?;
            if is_up(info) {
                trouble(ProblemKind::Silent, "does not answer")
            } else {
                Ok(Sight::NotProbed)
            }
        }
        Err(Failure::Refused(status)) => {
            trouble(ProblemKind::Lying, &format!("cannot be read ({status})"))
        }
        result => result,
    }
}
