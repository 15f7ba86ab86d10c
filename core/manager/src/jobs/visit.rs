//! Reading a switch, the manager's own adapter, or whatever is at the far end of a cable.

use std::rc::Rc;

use rsm_config::{Config, Stored};
use rsm_wire::{
    AttributeId, Guid, Lid, NodeDescription, NodeInfo, NodeType, PortInfo, Status, SwitchInfo,
};

use super::{Fault, Line};
use crate::diff::port_modifier;
use crate::model::Depth;
use crate::smp::{Failure, Request};

/// Each key that is tried on a silent device costs a timeout.
const MOST_KEYS: usize = 4;

/// The M_Keys that devices may hold, the likeliest first.
#[derive(Clone, Default)]
pub(crate) struct Keyring {
    keys: Rc<[u64]>,
    /// Whether to use any key that a port shows.
    learns: bool,
}

impl Keyring {
    pub(crate) fn new(config: &Config, stored: &Stored) -> Self {
        let configured = config.m_key.filter(|key| key.expose() != 0);
        let mut keys = Vec::new();
        for key in stored.m_keys.values().map(|key| key.expose()) {
            if key != 0 && keys.len() < MOST_KEYS && !keys.contains(&key) {
                keys.push(key);
            }
        }
        keys.extend(
            configured
                .map(|key| key.expose())
                .filter(|key| !keys.contains(key)),
        );
        Self {
            keys: keys.into(),
            learns: config.m_key_lookup,
        }
    }

    /// `likely` if it is one of these, or else the first.
    pub(crate) fn guess(&self, likely: Option<u64>) -> u64 {
        let likely = likely.filter(|key| self.keys.contains(key));
        likely.or(self.keys.first().copied()).unwrap_or(0)
    }

    fn other_than(&self, tried: u64) -> impl Iterator<Item = u64> {
        self.keys.iter().copied().filter(move |&key| key != tried)
    }
}

pub(crate) struct Neighbour {
    pub(crate) node: NodeInfo,
    /// For a switch, this holds only the M_Key that worked: its own visit reads the rest.
    pub(crate) port: PortInfo,
    pub(crate) description: NodeDescription,
}

/// What is believed of the device to be examined.
pub(crate) struct Known {
    pub(crate) node: NodeInfo,
    /// The port by which the path enters it.
    pub(crate) entry: Option<u8>,
    pub(crate) end_port: (u8, PortInfo),
    pub(crate) port_guid: Guid,
    pub(crate) switch: Option<SwitchInfo>,
    /// Whether its M_Key and capabilities must be read first.
    pub(crate) is_strange: bool,
    /// The first for a switch that has no routes, and the second for any other.
    pub(crate) may_clear: [bool; 2],
}

#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) system_guid: Option<Guid>,
    pub(crate) description: Option<NodeDescription>,
    pub(crate) switch: Option<SwitchInfo>,
    /// Whether it said that some port had changed.
    pub(crate) had_change: bool,
    /// Whether that bit was left for the master to clear.
    pub(crate) is_uncleared: bool,
    /// In port order. Empty if a poll shows that nothing changed.
    pub(crate) ports: Vec<(u8, PortInfo)>,
}

/// Reads NodeInfo, and leaves in the line a key that the device answers to.
async fn identify(line: &mut Line, ring: &Keyring) -> Result<NodeInfo, Failure> {
    let first = line.target.m_key;
    if ring.other_than(first).next().is_some() {
        for key in [first].into_iter().chain(ring.other_than(first)) {
            line.target.m_key = key;
            match line
                .send(vec![Request::get(AttributeId::NODE_INFO, 0)], true)
                .await[0]
            {
                Err(Failure::Silent) => {}
                answer => return answer.map(|data| NodeInfo::read_padded(&data)),
            }
        }
        line.target.m_key = first;
    }
    line.node_info().await
}

/// Completes an end port's reading with the key that its Sets will need, and leaves that in the line.
async fn with_key(
    line: &mut Line,
    ring: &Keyring,
    modifier: u32,
    mut info: PortInfo,
) -> Result<PortInfo, Failure> {
    let first = line.target.m_key;
    for key in ring.other_than(first) {
        // Protection level 1 answers a wrong key, but hides the right one.
        if info.m_key() == 0 && info.m_key_protection() == 1 {
            line.target.m_key = key;
            info = line.get(AttributeId::PORT_INFO, modifier).await?.into();
        }
    }
    let is_usable = info.m_key() != 0 && (ring.learns || ring.keys.contains(&info.m_key()));
    line.target.m_key = if is_usable { info.m_key() } else { first };
    Ok(if info.m_key() == 0 {
        info
    } else {
        info.with_m_key(line.target.m_key)
    })
}

/// Reads an adapter's port with its extended speeds, and its description if `describes`.
async fn read_adapter(
    line: &mut Line,
    ring: &Keyring,
    (number, known): (u8, PortInfo),
    describes: bool,
    is_dry: bool,
) -> Result<(PortInfo, Option<NodeDescription>), Failure> {
    let modifier = port_modifier(number, &known);
    let mut requests = vec![Request::get(AttributeId::PORT_INFO, modifier)];
    requests.extend(describes.then(|| Request::get(AttributeId::NODE_DESCRIPTION, 0)));
    let read = line.all(requests).await?;
    let mut info = PortInfo::from(read[0]);
    // A port with no LID is about to be written, and the reply to that has the true speeds.
    let better = port_modifier(number, &info);
    if better != modifier && (info.lid().0 != 0 || is_dry) {
        info = line.get(AttributeId::PORT_INFO, better).await?.into();
    }
    let description = read.get(1).copied().map(NodeDescription);
    Ok((with_key(line, ring, better, info).await?, description))
}

/// What cannot be true in a node's account of itself.
fn check(info: &NodeInfo, is_own: bool) -> Result<(), Fault> {
    let (count, port) = (info.port_count(), info.local_port());
    let untruth = if info.node_type().name().is_none() {
        format!("has node type {}", info.node_type())
    } else if info.node_guid().0 == 0 || info.port_guid().0 == 0 {
        "has a GUID of zero".to_owned()
    } else if count == 0 || count == u8::MAX {
        format!("has {count} ports")
    } else if port > count || port == 0 && !(is_own && info.node_type() == NodeType::SWITCH) {
        format!("was reached through its port {port}, though it has {count}")
    } else {
        return Ok(());
    };
    Err(Fault::Untrue(format!("says that it {untruth}")))
}

fn bare(line: &Line, node: NodeInfo) -> Neighbour {
    Neighbour {
        node,
        port: PortInfo::default().with_m_key(line.target.m_key),
        description: NodeDescription::default(),
    }
}

pub(crate) async fn find_own_port(mut line: Line, ring: Keyring) -> Result<Neighbour, Fault> {
    let node = identify(&mut line, &ring).await?;
    check(&node, true).map(|()| bare(&line, node))
}

/// `known` is the host that was there, by port GUID.
pub(crate) async fn probe(
    mut line: Line,
    ring: Keyring,
    known: Option<(Guid, PortInfo)>,
    is_dry: bool,
) -> Result<Neighbour, Fault> {
    let node = identify(&mut line, &ring).await?;
    check(&node, false)?;
    if node.node_type() == NodeType::SWITCH {
        return Ok(bare(&line, node));
    }
    let known = known.filter(|(guid, _)| *guid == node.port_guid());
    let port = (node.local_port(), known.unwrap_or_default().1);
    let (port, description) = read_adapter(&mut line, &ring, port, true, is_dry).await?;
    Ok(Neighbour {
        node,
        port,
        description: description.unwrap_or_default(),
    })
}

pub(crate) async fn examine(
    mut line: Line,
    ring: Keyring,
    known: Known,
    depth: Depth,
) -> Result<Findings, Fault> {
    if known.is_strange && ring.other_than(line.target.m_key).next().is_some() {
        identify(&mut line, &ring).await?;
    }
    let describes = known.is_strange || depth == Depth::Deep;
    if known.switch.is_none() {
        let (info, description) =
            read_adapter(&mut line, &ring, known.end_port, describes, true).await?;
        let ports = vec![(known.end_port.0, info)];
        let node = if describes {
            Some(line.node_info().await?)
        } else {
            None
        };
        // Or a write that has just found another GUID here would be tried again at once.
        if known.is_strange && node.is_some_and(|node| node.port_guid() != known.port_guid) {
            return Err(Fault::Astray);
        }
        let system_guid = node.map(|node| node.system_guid());
        return Ok(Findings {
            description,
            ports,
            system_guid,
            ..Findings::default()
        });
    }
    let info = switch_info(&line.get(AttributeId::SWITCH_INFO, 0).await?);
    let mut findings = Findings {
        switch: Some(info),
        had_change: info.port_state_change(),
        ..Findings::default()
    };
    if depth == Depth::Poll
        && !known.is_strange
        && !findings.had_change
        && known.switch == Some(info)
    {
        return Ok(findings);
    }
    if info.linear_fdb_cap() < 2 {
        return Err(Fault::unreadable(Status::INVALID_VALUE));
    }
    let mut port0 = known.end_port.1;
    if known.is_strange {
        port0 = line.get(AttributeId::PORT_INFO, 0).await?.into();
        port0 = with_key(&mut line, &ring, 0, port0).await?;
    }
    let clears = findings.had_change && known.may_clear[usize::from(info.linear_fdb_top().0 != 0)];
    findings.is_uncleared = findings.had_change && !clears;
    if clears {
        findings.switch = Some(info.with_port_state_change(clear_change(&line, info).await?));
    }

    // A reset just before the Set would show only in port 0, as the Set has put the old top back.
    let has_port0 = known.is_strange && !(clears && port0.lid().0 != 0);
    let numbers = u8::from(has_port0)..=known.node.port_count();
    let modifier = |number| {
        if number == 0 {
            0
        } else {
            port_modifier(number, &port0)
        }
    };
    let mut requests = Vec::from_iter(
        numbers
            .clone()
            .map(|number| Request::get(AttributeId::PORT_INFO, modifier(number))),
    );
    requests.extend(describes.then(|| Request::get(AttributeId::NODE_DESCRIPTION, 0)));
    // Last, so that a cable which moved at any time before cannot pass another device off as this one.
    requests.push(Request::get(AttributeId::NODE_INFO, 0));
    let mut read = line.all(requests).await?;
    let reached = NodeInfo::read_padded(&read.pop().unwrap_or([0; 64]));
    check(&reached, known.entry.is_none())?;
    let shape = |node: &NodeInfo| (node.node_guid(), node.node_type(), node.port_count());
    if shape(&reached) != shape(&known.node)
        || known.entry.is_some_and(|port| port != reached.local_port())
    {
        return Err(Fault::Astray);
    }
    findings.system_guid = Some(reached.system_guid());
    findings.description = read.pop_if(|_| describes).map(NodeDescription);
    findings.ports.extend(has_port0.then_some((0, port0)));
    findings
        .ports
        .extend(numbers.zip(read.into_iter().map(PortInfo::from)));
    findings.ports[0].1 = with_key(&mut line, &ring, 0, findings.ports[0].1).await?;
    Ok(findings)
}

/// Some switches start with a top that no Set may carry back.
pub(crate) fn switch_info(data: &[u8; 64]) -> SwitchInfo {
    let info = SwitchInfo::read_padded(data);
    let is_possible = info.linear_fdb_top() <= Lid::LAST_UNICAST;
    if is_possible {
        info
    } else {
        info.with_linear_fdb_top(Lid(0))
    }
}

/// Clears PortStateChange, and says whether it is stuck. A switch that takes no Set is named when it
/// has to take one.
async fn clear_change(line: &Line, info: SwitchInfo) -> Result<bool, Failure> {
    for _ in 0..2 {
        let shown = match line
            .one(Request::set(AttributeId::SWITCH_INFO, 0, info))
            .await
        {
            Err(Failure::Refused(_)) => return Ok(true),
            answer => SwitchInfo::read_padded(&answer?),
        };
        // The reply may repeat the request, and another port may have changed since.
        if !shown.port_state_change()
            || !SwitchInfo::read_padded(&line.get(AttributeId::SWITCH_INFO, 0).await?)
                .port_state_change()
        {
            return Ok(false);
        }
    }
    Ok(true)
}
