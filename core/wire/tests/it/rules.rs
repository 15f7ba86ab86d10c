//! What holds for every layout and every input.

use rsm_wire::*;

use crate::captured;

#[test]
fn no_two_fields_of_a_layout_share_a_bit() {
    macro_rules! layouts {
        ($($view:ty),*) => { [$((stringify!($view), <$view>::FIELDS)),*] };
    }
    let layouts = layouts!(
        Header,
        RmppHeader,
        SaHeader,
        Smp,
        ClassPortInfo,
        Notice,
        NodeInfo,
        SwitchInfo,
        SmInfo,
        PortInfo,
        NodeRecord,
        PortInfoRecord,
        LinkRecord,
        SwitchInfoRecord,
        LinearForwardingRecord,
        MulticastForwardingRecord,
        SlToVlRecord,
        VlArbitrationRecord,
        PKeyTableRecord,
        GuidInfoRecord,
        SmInfoRecord,
        PathRecord,
        MultiPathRecord,
        McMemberRecord,
        ServiceRecord,
        InformInfo,
        InformInfoRecord,
        cm::Path,
        cm::Request,
        cm::ReceiptAck,
        cm::Reject,
        cm::Reply,
        cm::ReadyToUse,
        cm::DisconnectRequest,
        cm::DisconnectReply,
        cm::SidrRequest,
        cm::SidrReply,
        cm::LoadAlternatePath,
        cm::AlternatePathResponse
    );
    for (layout, fields) in layouts {
        for [first, next] in fields.array_windows() {
            assert!(
                first.offset + first.width <= next.offset,
                "{layout}: {} and {}",
                first.name,
                next.name
            );
        }
    }
}

#[test]
fn a_setter_changes_only_its_own_bits() {
    let ones = PathRecord::from([0xFF; 64]);
    assert_eq!(
        ones.with_flow_label(0).as_bytes()[43..48],
        [0xFF, 0xF0, 0, 0, 0xFF]
    );
    assert_eq!(
        PathRecord::default().with_flow_label(u32::MAX).as_bytes()[43..48],
        [0, 0x0F, 0xFF, 0xFF, 0]
    );
    assert_eq!(
        ones.with_source_gid(Gid(0))
            .as_bytes()
            .iter()
            .filter(|&&byte| byte == 0)
            .count(),
        16
    );
}

#[test]
fn too_few_bytes_are_refused_by_name() {
    assert_eq!(
        PortInfo::read(&[0; 60]).unwrap_err().to_string(),
        "PortInfo needs 64 bytes, and there are 60"
    );
}

/// Wireshark cannot check these. The bytes follow the standard's tables.
#[test]
fn the_rarer_cm_messages_have_their_bit_fields_in_place() {
    let start =
        |bytes: &[u8], digits: &str| hex::encode(bytes).starts_with(&digits.replace(' ', ""));
    let ack = cm::ReceiptAck::default()
        .with_local_id(1)
        .with_remote_id(2)
        .with_message(cm::Answered::REPLY)
        .with_service_timeout(20);
    assert!(start(ack.as_ref(), "00000001 00000002 40 a0 00"));

    let path = cm::Path::default()
        .with_flow_label(0x12345)
        .with_rate(Rate(16));
    assert!(start(&path.as_ref()[36..], "123450 10 00"));

    let request = cm::SidrRequest::default()
        .with_request_id(7)
        .with_pkey(PKey(0x8011))
        .with_service_id(0x0111_4E51);
    assert!(start(
        request.as_ref(),
        "00000007 8011 0000 0000000001114e51 00"
    ));
    let reply = cm::SidrReply::default()
        .with_request_id(7)
        .with_status(cm::SidrStatus::REJECTED)
        .with_info_length(3)
        .with_qp(0xABCDEF)
        .with_service_id(9)
        .with_q_key(0x0123_4567);
    assert!(start(
        reply.as_ref(),
        "00000007 02 03 0000 abcdef00 0000000000000009 01234567 00"
    ));

    let path = cm::LoadAlternatePath::default()
        .with_remote_qp(0xABCDEF)
        .with_remote_timeout(20)
        .with_local_lid(Lid(5))
        .with_remote_lid(Lid(6))
        .with_flow_label(0x12345)
        .with_traffic_class(0x67)
        .with_hop_limit(0x89)
        .with_rate(Rate(16))
        .with_sl(10)
        .with_subnet_local(true)
        .with_ack_timeout(19);
    assert!(start(&path.as_ref()[12..], "abcdef a0 00000000 0005 0006"));
    assert!(start(&path.as_ref()[56..], "123450 67 89 10 a8 98 00"));
    let answer = cm::AlternatePathResponse::default()
        .with_info_length(4)
        .with_status(3)
        .with_info([0xEE; 72]);
    assert!(start(&answer.as_ref()[8..], "04 03 0000 ee"));
    assert_eq!(
        AttributeId(0x17).name(Class::COMMUNICATION),
        Some("SIDR_REQ")
    );
}

#[test]
fn rates_compare_by_speed_and_not_by_code() {
    let links = [
        (Width::X1, Speed::SDR),
        (Width::X1, Speed::DDR),
        (Width::X4, Speed::SDR),
        (Width::X2, Speed::EDR),
        (Width::X4, Speed::FDR),
        (Width::X2, Speed::HDR),
        (Width::X4, Speed::NDR),
        (Width::X4, Speed::XDR),
    ];
    let rates = links.map(|(width, speed)| Rate::of_link(width, speed));
    assert_eq!(rates.map(|rate| rate.0), [2, 5, 3, 20, 12, 16, 21, 23]);
    assert!(rates.is_sorted());
}

#[test]
fn any_bytes_are_described_in_text_that_is_safe_to_print() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut samples = Vec::from_iter(captured::all().map(|(_, mad)| mad));
    for class in [0x01, 0x03, 0x07, 0x30, 0x81] {
        for attribute in (0..0x40).chain([0xF3]) {
            let header = Header::default()
                .with_class(Class(class))
                .with_method(Method::GET)
                .with_attribute(AttributeId(attribute));
            samples.push(Mad::join(header, [0x1B; 232]).as_bytes().to_vec());
        }
    }
    for mut mad in samples.iter().cycle().take(8 * samples.len()).cloned() {
        for _ in 0..random.usize(..60) {
            let at = random.usize(2..mad.len());
            mad[at] = random.u8(..);
        }
        mad.truncate(random.usize(..2 * MAD_SIZE));
        let Ok(sections) = describe(&mad) else {
            assert!(mad.len() < Header::SIZE);
            continue;
        };
        let mut fields = sections.iter().flat_map(|section| &section.fields);
        assert!(
            fields.all(|field| !field.text.contains(char::is_control)),
            "{}",
            hex::encode(&mad)
        );
    }
}
