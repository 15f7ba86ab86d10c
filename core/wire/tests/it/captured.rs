//! Bytes from ibsim and OpenSM. The expected values are those that smpquery and saquery printed.

use rsm_wire::*;

const ALPHA: Guid = Guid(0x0002_C903_0000_1101);
const BETA: Guid = Guid(0x0002_C903_0000_2202);
const LANES: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 7, 6, 5, 4, 3, 2, 1, 15];

pub(crate) fn all() -> impl Iterator<Item = (&'static str, Vec<u8>)> {
    let lines = include_str!("captured.txt")
        .lines()
        .filter(|line| !line.starts_with('#'));
    lines.map(|line| {
        let [name, length, digits] = Vec::from_iter(line.split(' ')).try_into().unwrap();
        let mut bytes = hex::decode(digits).unwrap();
        bytes.resize(length.parse().unwrap(), 0);
        (name, bytes)
    })
}

fn captured(wanted: &str) -> Vec<u8> {
    all().find(|(name, _)| *name == wanted).unwrap().1
}

fn smp(name: &str) -> Smp {
    Smp::read(&captured(name)).unwrap()
}

/// The records of a table, whose stride must be the record's size padded to 8.
fn records<T: From<[u8; N]>, const N: usize>(name: &str) -> Vec<T> {
    let table = captured(name);
    let (header, stride) = (SaHeader::read(&table).unwrap(), N.next_multiple_of(8));
    assert_eq!(
        (header.method(), header.rmpp_active()),
        (Method::GET_TABLE_RESPONSE, true)
    );
    assert_eq!(usize::from(header.attribute_offset()) * 8, stride);
    table[SaHeader::SIZE..]
        .chunks(stride)
        .map(|record| T::from(*record.first_chunk().unwrap()))
        .collect()
}

macro_rules! assert_fields {
    ($view:expr; $($field:ident: $value:expr),* $(,)?) => {{
        let view = $view;
        $(assert_eq!(view.$field(), $value, stringify!($field));)*
    }};
}

#[test]
fn our_requests_have_the_same_bytes_as_the_tools() {
    let theirs = smp("node-info-request");
    let ours = Smp::directed(
        Method::GET,
        AttributeId::NODE_INFO,
        0,
        &DirectedPath::through(&[1, 3]).unwrap(),
    );
    assert_eq!(ours.with_transaction_id(0x12F4_984C), theirs);

    let header = SaHeader::request(Method::GET_TABLE, AttributeId::PATH_RECORD, 0x1030)
        .with_transaction_id(0x4FEF_BB25);
    let path = PathRecord::default()
        .with_source_lid(Lid(1))
        .with_destination_lid(Lid(3))
        .with_path_count(127);
    assert_eq!(Mad::join(header, path).as_ref(), captured("path-request"));
}

#[test]
fn our_replies_have_the_same_bytes_as_opensms() {
    assert_eq!(smp("trap").reply(Status::SUCCESS), smp("trap-repress"));

    let request = SaHeader::read(&captured("class-port-info-request")).unwrap();
    let info = ClassPortInfo::default()
        .with_base_version(1)
        .with_class_version(2)
        .with_capability_mask(0x2602)
        .with_capability_mask2(0xB5EA)
        .with_response_time(16)
        .with_redirect_qp(1)
        .with_redirect_q_key(Address::GSI_Q_KEY)
        .with_trap_q_key(Address::GSI_Q_KEY);
    // The upper half of the transaction ID is ibsim's.
    let header = request
        .reply(Status::SUCCESS)
        .with_transaction_id(1 << 48 | request.transaction_id());
    assert_eq!(
        Mad::join(header, info).as_ref(),
        captured("class-port-info")
    );

    assert_eq!(
        Header::read(&captured("refusal")).unwrap().status(),
        Status::REQUEST_INVALID
    );
}

#[test]
fn a_directed_reply_has_its_direction_apart_from_its_status() {
    let reply = smp("node-info");
    assert_fields!(reply; method: Method::GET_RESPONSE, returning: true, status: Status::SUCCESS, hop_count: 2);
    assert_eq!(
        (&reply.initial_path()[1..3], &reply.return_path()[1..3]),
        (&[1, 3][..], &[1, 2][..])
    );
}

#[test]
fn a_node_reads_the_same_from_its_agent_and_from_the_sa() {
    let info = NodeInfo::read(&smp("node-info").data()).unwrap();
    assert_fields!(info;
        base_version: 1, class_version: 1, node_type: NodeType::ADAPTER, port_count: 2,
        system_guid: Guid(0x0002_C903_0000_22FF), node_guid: Guid(0x0002_C903_0000_2200), port_guid: BETA,
        partition_cap: 64, device_id: 0x1017, revision: 0xA1, local_port: 2, vendor_id: 0x2C9,
    );
    assert_eq!(
        NodeDescription(smp("node-description").data()),
        NodeDescription::new("beta")
    );

    let nodes: Vec<NodeRecord> = records("node-records");
    let listed = nodes.iter().map(|node| {
        format!(
            "{} {} {}",
            node.lid(),
            node.info().node_type(),
            node.description()
        )
    });
    assert_eq!(
        Vec::from_iter(listed),
        ["1 adapter alpha", "3 adapter beta", "2 switch edge"]
    );
    assert_eq!(nodes[1].info(), info);
}

#[test]
fn a_port_reads_the_same_from_its_agent_and_from_the_sa() {
    let info = PortInfo::from(smp("port-info").data());
    assert_fields!(info;
        gid_prefix: Gid::DEFAULT_PREFIX, lid: Lid(3), master_sm_lid: Lid(1), m_key_lease_period: 4089, local_port: 2,
        width_enabled: 3, width_supported: 0x1F, width_active: Width::X4, speed_supported: 7, speed_active: 4,
        state: PortState::ACTIVE, physical_state: PhysicalState::LINK_UP, link_down_default_state: PhysicalState::POLLING,
        neighbor_mtu: Mtu::B2048, mtu_cap: Mtu::B2048, vl_cap: VirtualLanes::EIGHT, operational_vls: VirtualLanes::EIGHT,
        vl_arbitration_high_cap: 8, vl_arbitration_low_cap: 8, vl_stall_count: 7, hoq_life: 0, guid_cap: 32,
        subnet_timeout: 31, speed_ext_active: 2, speed_ext_supported: 7, speed_ext_enabled: 3,
        valid_capabilities2: Capabilities2::WIDTH_2X | Capabilities2::HDR, top_width: Width::X12,
    );
    let vendor_class = Capabilities::from_bits_retain(1 << 20);
    let named = Capabilities::TRAP
        | Capabilities::SL_MAPPING
        | Capabilities::EXTENDED_SPEEDS
        | Capabilities::MASK_2
        | Capabilities::CAPABILITY_NOTICE;
    assert_eq!(info.capabilities(), named | vendor_class);
    assert_eq!(
        (info.speed(&info), info.top_speed(&info)),
        (Speed::EDR, Speed::HDR)
    );

    let [record]: [PortInfoRecord; 1] = records("port-records").try_into().unwrap();
    assert_fields!(record; lid: Lid(3), port: 2, info: info);
}

#[test]
fn a_switch_reads_the_same_from_its_agent_and_from_the_sa() {
    let info = SwitchInfo::read(&smp("switch-info").data()).unwrap();
    assert_fields!(info;
        linear_fdb_cap: 49152, random_fdb_cap: 0, multicast_fdb_cap: 1024, linear_fdb_top: Lid(3), life_time: 18,
        port_state_change: false, partition_enforcement_cap: 64, inbound_enforcement_cap: false,
        filter_raw_inbound_cap: true, filter_raw_outbound_cap: true, enhanced_port0: false,
    );
    let [record]: [SwitchInfoRecord; 1] = records("switch-records").try_into().unwrap();
    assert_fields!(record; lid: Lid(2), info: info);
    let cleared = SwitchInfo::read(&smp("clear-port-state-change").data()).unwrap();
    assert_eq!(cleared, info.with_port_state_change(true));
}

#[test]
fn tables_hold_what_opensm_was_told_to_write() {
    let keys = PKeyBlock::from(smp("pkey-table").data());
    assert_eq!(keys, PKeyBlock::from_iter([PKey::DEFAULT]));

    assert_eq!(
        SlToVl::read(&smp("sl-to-vl").data()).unwrap(),
        SlToVl::new(LANES)
    );
    let [lanes]: [SlToVlRecord; 1] = records("lane-records").try_into().unwrap();
    assert_fields!(lanes; lid: Lid(2), input_port: 1, output_port: 3);
    assert_eq!(
        std::array::from_fn(|sl| lanes.lanes().lane(sl as u8)),
        LANES
    );

    let weights = VlArbitration::from_iter([64, 1 << 8 | 32, 2 << 8 | 16]);
    assert_eq!(VlArbitration::from(smp("arbitration").data()), weights);
    let [record]: [VlArbitrationRecord; 1] = records("arbitration-records").try_into().unwrap();
    assert_fields!(record; lid: Lid(2), port: 3, block: 1, table: weights);

    let [routes]: [LinearForwardingRecord; 1] = records("forwarding-records").try_into().unwrap();
    assert_eq!(
        (routes.lid(), &routes.ports()[..5]),
        (Lid(2), &[NO_ROUTE, 1, 0, 3, NO_ROUTE][..])
    );

    let [guids]: [GuidInfoRecord; 1] = records("guid-records").try_into().unwrap();
    assert_fields!(guids; lid: Lid(3), block: 0, guids: GuidInfo::from_iter([BETA]));
}

#[test]
fn paths_links_and_groups() {
    let [path]: [PathRecord; 1] = records("path-records").try_into().unwrap();
    assert_fields!(path;
        source_gid: Gid::new(Gid::DEFAULT_PREFIX, ALPHA), destination_gid: Gid::new(Gid::DEFAULT_PREFIX, BETA),
        source_lid: Lid(1), destination_lid: Lid(3), reversible: true, path_count: 0, pkey: PKey::DEFAULT,
        mtu_selector: Selector::EXACTLY, mtu: Mtu::B2048, rate_selector: Selector::EXACTLY,
        rate: Rate::of_link(Width::X4, Speed::SDR), lifetime_selector: Selector::EXACTLY, lifetime: 18,
    );

    let links: Vec<LinkRecord> = records("link-records");
    let ends = links.iter().map(|link| {
        (
            link.from_lid().0,
            link.from_port(),
            link.to_port(),
            link.to_lid().0,
        )
    });
    assert_eq!(
        Vec::from_iter(ends),
        [(1, 1, 1, 2), (3, 2, 3, 2), (2, 1, 1, 1), (2, 3, 2, 3)]
    );

    let [group]: [McMemberRecord; 1] = records("group-records").try_into().unwrap();
    assert_eq!(group.mgid().to_string(), "ff12:401b:ffff::ffff:ffff");
    assert_fields!(group;
        q_key: 0xB1B, mlid: Lid::FIRST_MULTICAST, mtu: Mtu::B2048, pkey: PKey::DEFAULT, rate: Rate(3), lifetime: 18,
        scope: 2, join_state: 0,
    );
}

#[test]
fn a_manager_and_a_trap() {
    let info = SmInfo::read(&smp("sm-info").data()).unwrap();
    assert_fields!(info; guid: ALPHA, sm_key: 1, activity_count: 79, priority: 9, state: SmState::MASTER);
    let [record]: [SmInfoRecord; 1] = records("manager-records").try_into().unwrap();
    assert_fields!(record; lid: Lid(1), info: info.with_sm_key(0).with_activity_count(80));

    let notice = Notice::generic(
        TrapNumber::LINK_STATE_CHANGE,
        1,
        NodeType::SWITCH.0.into(),
        Lid(2),
    )
    .with_switch_lid(Lid(2));
    assert_eq!(Notice::read_padded(&smp("trap").data()), notice);
}

#[test]
fn a_description_has_each_record_and_no_unknown_bytes() {
    for (name, mad) in all() {
        assert!(
            describe(&mad)
                .unwrap()
                .iter()
                .all(|section| section.name != "Data"),
            "{name}"
        );
    }
    let texts = |mad: &str, name: &str| {
        let fields = describe(&captured(mad))
            .unwrap()
            .into_iter()
            .flat_map(|section| section.fields);
        Vec::from_iter(
            fields
                .filter(|field| field.name == name)
                .map(|field| field.text),
        )
    };
    assert_eq!(
        texts("node-records", "description"),
        ["alpha", "beta", "edge"]
    );
    assert_eq!(texts("port-records", "info.capabilities"), ["0x0050c048"]);
    assert_eq!(texts("node-info", "return_path"), ["0,1,2"]);
    assert_eq!(texts("path-records", "rate"), ["10 Gb/s"]);
    assert_eq!(
        texts("sl-to-vl", "value"),
        ["0 1 2 3 4 5 6 7 7 6 5 4 3 2 1 15"]
    );
    assert_eq!(texts("trap", "switch_lid"), ["2"]);
}
