//! The records that repeat what the snapshot holds of nodes, ports and switches.

use rsm_subnet::{Port, PortId};
use rsm_wire::{
    Capabilities, GuidInfo, GuidInfoRecord, Lid, LinearForwardingRecord, LinkRecord,
    MulticastBlock, MulticastForwardingRecord, NodeRecord, PKey, PKeyBlock, PKeyTableRecord,
    PortInfo, PortInfoRecord, Record, SlToVlRecord, SmInfoRecord, Status, SwitchInfoRecord,
    VlArbitration, VlArbitrationRecord,
};

use crate::aliases::Aliases;
use crate::end_port::EndPort;
use crate::reply::{Outcome, Reply};
use crate::request::Request;

/// The first component of each of these records. Any of a port's LMC LIDs names it.
pub(crate) const LID: u64 = 1;
pub(crate) const NODE_GUID: u64 = 1 << 7;
pub(crate) const PORT_GUID: u64 = 1 << 8;

/// The visible ports that the request's LID leaves.
fn candidates<'a>(request: &'a Request<'_>) -> impl Iterator<Item = EndPort<'a>> {
    let lid = request.record::<LinkRecord>().from_lid();
    let lid = request.mask().given(LID, lid);
    let named = lid.and_then(|lid| EndPort::by_lid(request.subnet, lid));
    let named = named.filter(|&end| request.requester.sees(end));
    let all = lid.is_none().then(|| request.visible_ports());
    named.into_iter().chain(all.into_iter().flatten())
}

/// Replies with the records that match in every component but the LID and `except`.
fn select<R: Record>(
    request: &Request<'_>,
    reply: &mut Reply<'_>,
    except: u64,
    records: impl Iterator<Item = R>,
) -> Outcome {
    let matcher = request.matcher::<R>(LID | except);
    records
        .filter(|record| matcher.matches(record))
        .try_for_each(|record| reply.push(record))
}

pub(crate) fn nodes(request: &Request<'_>, reply: &mut Reply<'_>) -> Outcome {
    const DESCRIPTION: u64 = 1 << 14;
    let (wanted, mask, subnet) = (
        request.record::<NodeRecord>(),
        request.mask(),
        request.subnet,
    );
    // What follows the NUL of a description does not count.
    let description = wanted.description();
    let mut answer = |ends: &mut dyn Iterator<Item = EndPort<'_>>| {
        let records = ends
            .filter(|end| {
                !mask.has(DESCRIPTION) || end.node.description.text() == description.text()
            })
            .map(|end| {
                let info = end.node.info_through(end.id.number);
                NodeRecord::default()
                    .with_lid(end.lid())
                    .with_info(info.with_local_port(end.id.number))
                    .with_description(end.node.description)
            });
        select(request, reply, DESCRIPTION, records)
    };
    if mask.has(LID) || !mask.has_any(NODE_GUID | PORT_GUID) {
        return answer(&mut candidates(request));
    }
    let node = if mask.has(PORT_GUID) {
        let port = subnet.port_by_guid(wanted.info().port_guid());
        port.map(|port| port.node)
    } else {
        subnet.node_by_guid(wanted.info().node_guid())
    };
    let ports = node.into_iter().flat_map(|id| {
        let ports = subnet.nodes()[id].end_ports();
        ports.filter_map(move |(number, _)| EndPort::of(subnet, id.port(number)))
    });
    answer(&mut ports.filter(|&end| request.requester.sees(end)))
}

pub(crate) fn ports(request: &Request<'_>, reply: &mut Reply<'_>) -> Outcome {
    const OPTIONS: u64 = 1 << 2;
    const CAPABILITIES: u64 = 1 << 7;
    const CAPABILITIES_2: u64 = 1 << 53;
    const KNOWS_EXTENDED_SPEEDS: u8 = 0x80;
    let (wanted, mask) = (request.record::<PortInfoRecord>(), request.mask());
    let knows_extended = mask.has(OPTIONS) && wanted.options() & KNOWS_EXTENDED_SPEEDS != 0;
    // The modifier's top two bits turn "equals" into "has these bits", one for each capability mask.
    let by_bits = |bit: u32, component| match request.header.modifier() >> bit & 1 {
        0 => 0,
        _ => mask.0 & component,
    };
    let (first, second) = (by_bits(31, CAPABILITIES), by_bits(30, CAPABILITIES_2));
    let wanted = wanted.info();
    let records = candidates(request).flat_map(|end| {
        end.physical_ports().filter_map(move |(number, port)| {
            let mut info = port.info;
            if first != 0 && !info.capabilities().contains(wanted.capabilities())
                || second != 0 && !info.capabilities2().contains(wanted.capabilities2())
            {
                return None;
            }
            // Hidden before matching, so that the key cannot be found by guessing either.
            if !request.is_trusted() {
                info.set_m_key(0);
            }
            if !knows_extended {
                pose_as_qdr(&mut info, &end.port.info);
            }
            let record = PortInfoRecord::default().with_lid(end.lid());
            Some(record.with_port(number).with_info(info))
        })
    });
    select(request, reply, OPTIONS | first | second, records)
}

/// For a client that reads only the old speed fields, a faster link is at least QDR.
fn pose_as_qdr(info: &mut PortInfo, owner: &PortInfo) {
    const QDR: u8 = 4;
    let has_extended = owner.capabilities().contains(Capabilities::EXTENDED_SPEEDS);
    if has_extended && info.speed_ext_active() != 0 {
        info.set_speed_supported(info.speed_supported() | QDR);
        info.set_speed_enabled(info.speed_enabled() | QDR);
        info.set_speed_active(QDR);
    }
}

pub(crate) fn links(request: &Request<'_>, reply: &mut Reply<'_>) -> Outcome {
    const TO_LID: u64 = 1 << 3;
    let to_lid = request.record::<LinkRecord>().to_lid();
    let to_port = request.subnet.port_by_lid(to_lid);
    let is_wanted = move |id: PortId| !request.mask().has(TO_LID) || to_port == Some(id);
    let records = candidates(request).flat_map(|near| {
        near.physical_ports().filter_map(move |(number, port)| {
            let peer = port.peer?;
            let far = EndPort::of(request.subnet, peer)?;
            let record = LinkRecord::default()
                .with_from_lid(near.lid())
                .with_from_port(number)
                .with_to_port(peer.number)
                .with_to_lid(far.lid());
            (is_wanted(far.id) && request.requester.sees(far)).then_some(record)
        })
    });
    select(request, reply, TO_LID, records)
}

fn switches<'a>(
    request: &'a Request<'_>,
) -> impl Iterator<Item = (EndPort<'a>, &'a rsm_subnet::Switch)> {
    candidates(request).filter_map(|end| Some((end, end.node.switch.as_ref()?)))
}

pub(crate) fn switch_infos(request: &Request<'_>, reply: &mut Reply<'_>) -> Outcome {
    let records = switches(request).map(|(end, switch)| {
        let record = SwitchInfoRecord::default().with_lid(end.lid());
        record.with_info(switch.info)
    });
    select(request, reply, 0, records)
}

pub(crate) fn linear_tables(request: &Request<'_>, reply: &mut Reply<'_>) -> Outcome {
    let records = switches(request).flat_map(|(end, switch)| {
        let record = LinearForwardingRecord::default().with_lid(end.lid());
        let blocks = (0..).zip(switch.table.as_chunks().0);
        blocks.map(move |(block, &ports)| record.with_block(block).with_ports(ports))
    });
    select(request, reply, 0, records)
}

/// Every position of every block, up to the last block in use.
pub(crate) fn multicast_tables(request: &Request<'_>, reply: &mut Reply<'_>) -> Outcome {
    let records = switches(request).flat_map(|(end, switch)| {
        let mut in_use = switch.multicast.iter();
        let last = in_use.rfind(|(_, masks)| **masks != MulticastBlock::default());
        let blocks = 0..last.map_or(0, |(&(block, _), _)| block + 1);
        let positions = 0..=end.node.info.port_count() / 16;
        blocks.flat_map(move |block| {
            positions.clone().map(move |position| {
                let masks = switch.multicast.get(&(block, position));
                MulticastForwardingRecord::default()
                    .with_lid(end.lid())
                    .with_position(position)
                    .with_block(block)
                    .with_masks(masks.copied().unwrap_or_default())
            })
        })
    });
    select(request, reply, 0, records)
}

/// The ports at a LID that the request's port number leaves. Tools give any number for an adapter,
/// whose LID already names one port.
fn named_ports(end: EndPort<'_>, wanted: Option<u8>) -> impl Iterator<Item = (u8, &Port)> {
    let wanted = wanted.filter(|_| end.node.is_switch());
    let ports = end.physical_ports();
    ports.filter(move |&(number, _)| wanted.is_none_or(|wanted| wanted == number))
}

/// An adapter's record has 0 for both ports.
pub(crate) fn sl_to_vl_tables(request: &Request<'_>, reply: &mut Reply<'_>) -> Outcome {
    const INPUT: u64 = 1 << 1;
    const OUTPUT: u64 = 1 << 2;
    let (wanted, mask) = (request.record::<SlToVlRecord>(), request.mask());
    let records = candidates(request).flat_map(|end| {
        let shown = move |number| if end.node.is_switch() { number } else { 0 };
        let outputs = named_ports(end, mask.given(OUTPUT, wanted.output_port()));
        outputs.flat_map(move |(output, port)| {
            let record = SlToVlRecord::default()
                .with_lid(end.lid())
                .with_output_port(shown(output))
                .with_lanes(port.sl_to_vl.unwrap_or_default());
            let inputs = named_ports(end, mask.given(INPUT, wanted.input_port()));
            inputs.map(move |(input, _)| record.with_input_port(shown(input)))
        })
    });
    select(request, reply, INPUT | OUTPUT, records)
}

pub(crate) fn arbitration_tables(request: &Request<'_>, reply: &mut Reply<'_>) -> Outcome {
    const PORT: u64 = 1 << 1;
    let wanted = request.record::<VlArbitrationRecord>().port();
    let table = |port: &Port, block: u8| {
        let mut written = port.vl_arbitration.iter().flat_map(|blocks| blocks.iter());
        let found = written.find(|(number, _)| *number == block);
        found.map_or(VlArbitration::default(), |(_, table)| *table)
    };
    let records = candidates(request).flat_map(|end| {
        named_ports(end, request.mask().given(PORT, wanted)).flat_map(move |(number, port)| {
            let record = VlArbitrationRecord::default().with_lid(end.lid());
            let record = record.with_port(number);
            (1..=4).map(move |block| record.with_block(block).with_table(table(port, block)))
        })
    });
    select(request, reply, PORT, records)
}

/// Only with the SA_Key (IBA vol. 1, 15.4.1.1), and only the tables that the manager knows. A key
/// that everyone knows shows no partition that the requester is not in.
pub(crate) fn pkey_tables(request: &Request<'_>, reply: &mut Reply<'_>) -> Outcome {
    const BLOCK: u64 = 1 << 1;
    const PORT: u64 = 1 << 2;
    if !request.has_key {
        return Err(Status::REQUEST_INVALID);
    }
    let (wanted, mask) = (request.record::<PKeyTableRecord>(), request.mask());
    let shown = |&key: &PKey| match request.is_trusted() || request.requester.holds(key) {
        true => key,
        false => PKey(0),
    };
    let records = candidates(request).flat_map(|end| {
        let ports = named_ports(end, mask.given(PORT, wanted.port()));
        let tables = ports.filter_map(|(number, port)| Some((number, port.pkeys.as_deref()?)));
        tables.flat_map(move |(number, keys)| {
            let entries = match &end.node.switch {
                Some(switch) if number != 0 => switch.info.partition_enforcement_cap(),
                _ => end.node.info.partition_cap(),
            };
            let record = PKeyTableRecord::default().with_lid(end.lid());
            (0..entries.div_ceil(PKeyBlock::ENTRIES as u16))
                .filter(move |&block| !mask.has(BLOCK) || block == wanted.block())
                .map(move |block| {
                    let keys = keys.iter().skip(usize::from(block) * PKeyBlock::ENTRIES);
                    // OpenSM replies with this one field little-endian, and saquery reads it so.
                    let record = record.with_port(number).with_block(block.swap_bytes());
                    record.with_keys(keys.take(PKeyBlock::ENTRIES).map(shown).collect())
                })
        })
    });
    select(request, reply, BLOCK | PORT, records)
}

pub(crate) fn guid_tables(
    request: &Request<'_>,
    aliases: &Aliases,
    reply: &mut Reply<'_>,
) -> Outcome {
    let records = candidates(request).flat_map(|end| {
        let record = GuidInfoRecord::default().with_lid(end.lid());
        let guids = end.port.info.guid_cap().max(1);
        (0..guids.div_ceil(GuidInfo::ENTRIES as u8)).map(move |block| {
            record
                .with_block(block)
                .with_guids(aliases.block(end.guid(), block))
        })
    });
    select(request, reply, 0, records)
}

pub(crate) fn managers(request: &Request<'_>, reply: &mut Reply<'_>) -> Outcome {
    let subnet = request.subnet;
    let named = subnet.port_by_lid(request.record::<SmInfoRecord>().lid());
    let is_wanted = |lid: Lid| {
        EndPort::by_lid(subnet, lid).is_some_and(|end| {
            request.requester.sees(end) && (!request.mask().has(LID) || named == Some(end.id))
        })
    };
    let managers = subnet.managers.iter();
    let records = managers
        .filter(|manager| is_wanted(manager.lid))
        .map(|manager| {
            let record = SmInfoRecord::default().with_lid(manager.lid);
            record.with_info(manager.info.with_sm_key(0))
        });
    select(request, reply, 0, records)
}
