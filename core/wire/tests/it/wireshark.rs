//! Wireshark reads our captures of random bytes, and must find each field where we do.

use std::process::Command;
use std::time::Duration;

use rsm_wire::*;

const PEER: Lid = Lid(0x0321);
const LOCAL: Lid = Lid(0x0100);
/// Enough that a field of one bit cannot agree by chance.
const SAMPLES: usize = 24;

/// One packet in Wireshark's PDML.
struct Dissected(String);

impl Dissected {
    fn attribute(&self, field: &str, attribute: &str) -> Option<&str> {
        let element = self
            .0
            .split_once(&format!("<field name=\"{field}\""))?
            .1
            .lines()
            .next()?;
        element
            .split_once(&format!(" {attribute}=\""))?
            .1
            .split('"')
            .next()
    }

    /// In hex, with no leading zeroes.
    fn value(&self, field: &str) -> Option<String> {
        Some(
            self.attribute(&format!("infiniband.{field}"), "value")?
                .trim_start_matches('0')
                .to_lowercase(),
        )
    }

    fn values<const N: usize>(&self, fields: [&str; N]) -> [String; N] {
        fields.map(|field| {
            self.value(field)
                .unwrap_or_else(|| panic!("no {field} in {}", self.0))
        })
    }
}

fn dissect<'a>(
    messages: impl IntoIterator<Item = (Direction, Address, &'a [u8])>,
) -> Vec<Dissected> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut capture = CaptureWriter::new(file.as_file()).unwrap();
    for (direction, peer, mad) in messages {
        capture
            .write(
                Duration::from_millis(1_700_000_000_250),
                direction,
                LOCAL,
                &peer,
                mad,
            )
            .unwrap();
    }
    let output = Command::new("tshark")
        .args(["-n", "-T", "pdml", "-r"])
        .arg(file.path())
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let text = String::from_utf8_lossy(&output.stdout);
    text.split("<packet>")
        .skip(1)
        .map(|packet| Dissected(packet.into()))
        .collect()
}

/// A layout in a MAD. `names` has Wireshark's name for each of our fields in turn: after `prefix`, or
/// whole if it begins with `/`, or `-` if Wireshark has none that can be compared.
struct Case {
    header: Header,
    start: usize,
    fields: &'static [Field],
    prefix: &'static str,
    names: &'static str,
}

#[rustfmt::skip]
fn cases() -> Vec<Case> {
    use AttributeId as Id;
    let case = |class: Class, method, attribute, start: Option<usize>, fields, prefix, names| {
        let header = Header::default().with_base_version(1).with_class(class).with_method(method).with_attribute(attribute);
        Case { header, start: start.unwrap_or(class.data_offset()), fields, prefix, names }
    };
    let at = |class, attribute, start, fields, prefix, names| case(class, Method::GET_RESPONSE, attribute, Some(start), fields, prefix, names);
    let smp = |attribute, fields, prefix, names| case(Class::SUBNET_LID_ROUTED, Method::GET_RESPONSE, attribute, None, fields, prefix, names);
    let sa = |attribute, fields, prefix, names| case(Class::SUBNET_ADMINISTRATION, Method::GET_RESPONSE, attribute, None, fields, prefix, names);
    let cm = |attribute, start, fields, prefix, names| case(Class::COMMUNICATION, Method::SEND, attribute, Some(start), fields, prefix, names);
    // Wireshark 4.0 misreads a CM path's flow label and rate, and takes an SMP's D bit for status.
    let path = "locallid remotelid localgid remotegid - - tfcclass hoplim sl subnetlocal localacktout";
    vec![
        at(Class::SUBNET_LID_ROUTED, Id::NODE_INFO, 0, Header::FIELDS, "mad.",
            "baseversion mgmtclass classversion method status classspecific transactionid attributeid attributemodifier"),
        at(Class::SUBNET_DIRECTED, Id::NODE_INFO, 0, &Smp::FIELDS[4..], "smpdirected.",
            "- - hoppointer hopcount /mad.transactionid /mad.attributeid /mad.attributemodifier /smplid.mkey \
             drslid drdlid - initialpath returnpath"),
        at(Class::SUBNET_ADMINISTRATION, Id::PATH_RECORD, 0, &SaHeader::FIELDS[12..], "sa.", "smkey attributeoffset componentmask"),
        smp(Id::NODE_INFO, NodeInfo::FIELDS, "nodeinfo.",
            "baseversion classversion nodetype numports systemimageguid nodeguid portguid partitioncap deviceid revision \
             localportnum vendorid"),
        smp(Id::SWITCH_INFO, SwitchInfo::FIELDS, "switchinfo.",
            "linearfdbcap randomfdbcap multicastfdbcap linearfdbtop defaultport defaultmulticastprimaryport \
             defaultmulticastnotprimaryport lifetimevalue portstatechange optimizedsltovlmappingprogramming lidsperport \
             partitionenforcementcap inboundenforcementcap outboundenforcementcap filterrawinboundcap filterrawoutboundcap \
             enhancedportzero -"),
        smp(Id::PORT_INFO, PortInfo::FIELDS, "portinfo.",
            "m_key guid lid mastersmlid capabilitymask diagcode m_keyleaseperiod localportnum linkwidthenabled \
             linkwidthsupported linkwidthactive linkspeedsupported portstate portphysicalstate linkdowndefaultstate \
             m_keyprotectbits lmc linkspeedactive linkspeedenabled neighbormtu mastersmsl vlcap inittype vlhighlimit \
             vlarbitrationhighcap vlarbitrationlowcap inittypereply mtucap vlstallcount hoqlife operationalvls \
             partitionenforcementinbound partitionenforcementoutbound filterrawinbound filterrawoutbound m_keyviolations \
             p_keyviolations q_keyviolations guidcap clientreregister - subnettimeout resptimevalue localphyerrors \
             overrunerrors maxcredithint - - - linkroundtriplatency - - - -"),
        smp(Id::SM_INFO, SmInfo::FIELDS, "sminfo.", "guid sm_key actcount priority smstate"),
        smp(Id::NOTICE, Notice::FIELDS, "notice.", "isgeneric type producertypevendorid trapnumberdeviceid issuerlid noticetoggle noticecount - -"),
        sa(Id::CLASS_PORT_INFO, ClassPortInfo::FIELDS, "classportinfo.",
            "baseversion classversion capabilitymask capabilitymask2 resptimevalue redirectgid redirecttc redirectsl \
             redirectfl redirectlid redirectpkey redirectqp redirectqkey trapgid traptc trapsl trapfl traplid trappkey - \
             trapqp trapqkey"),
        sa(Id::PATH_RECORD, PathRecord::FIELDS, "pathrecord.",
            "- dgid sgid dlid slid rawtraffic flowlabel hoplimit tclass reversible numbpath p_key - sl mtuselector mtu \
             rateselector rate packetlifetimeselector packetlifetime preference"),
        sa(Id::MULTI_PATH_RECORD, MultiPathRecord::FIELDS, "multipathrecord.",
            "rawtraffic flowlabel hoplimit tclass reversible numbpath p_key - sl mtuselector mtu rateselector rate \
             packetlifetimeselector packetlifetime - independenceselector sgidcount dgidcount -"),
        sa(Id::MC_MEMBER_RECORD, McMemberRecord::FIELDS, "mcmemberrecord.",
            "mgid portgid q_key mlid mtuselector mtu tclass p_key rateselector rate packetlifetimeselector packetlifetime \
             sl flowlabel hoplimit scope joinstate proxyjoin"),
        sa(Id::SERVICE_RECORD, ServiceRecord::FIELDS, "linkrecord.", "serviceid servicegid servicep_key servicelease servicekey servicename -"),
        sa(Id::LINK_RECORD, LinkRecord::FIELDS, "linkrecord.", "fromlid fromport toport tolid"),
        sa(Id::INFORM_INFO, InformInfo::FIELDS, "informinfo.",
            "gid lidrangebegin lidrangeend isgeneric subscribe type trapnumberdeviceid qpn resptimevalue producertypevendorid"),
        sa(Id::INFORM_INFO_RECORD, InformInfoRecord::FIELDS, "informinforecord.", "subscribergid enum -"),
        sa(Id::MULTICAST_FORWARDING_RECORD, MulticastForwardingRecord::FIELDS, "sa.", "lid position blocknum_ninebit -"),
        sa(Id::PKEY_TABLE_RECORD, PKeyTableRecord::FIELDS, "sa.", "lid blocknum_sixteenbit portnum -"),
        cm(Id::CM_REQ, 24, cm::Request::FIELDS, "cm.req.",
            "/cm.req serviceid localcaguid localqkey localqpn responderres localeecn initdepth remoteeecn remoteresptout \
             transpsvctype e2eflowctrl startpsn localresptout retrcount pkey pppmtu rdcexist rnrretrcount maxcmretr srq \
             ext_transport - - private"),
        cm(Id::CM_REQ, 24 + 52, cm::Path::FIELDS, "cm.req.prim_", path),
        cm(Id::CM_REQ, 24 + 96, cm::Path::FIELDS, "cm.req.alt_", path),
        cm(Id::CM_REP, 24, cm::Reply::FIELDS, "cm.rep.",
            "/cm.rep remotecommid localqkey localqpn localeecn startpsn respres initdepth tgtackdelay failoveracc \
             e2eflowctrl rnrretrcount srq localcaguid private"),
        cm(Id::CM_REJ, 24, cm::Reject::FIELDS, "cm.rej.", "localcommid remotecommid msgrej rejinfolen reason ari private"),
        cm(Id::CM_RTU, 24, cm::ReadyToUse::FIELDS, "cm.rtu.", "localcommid remotecommid private"),
        cm(Id::CM_DREQ, 24, cm::DisconnectRequest::FIELDS, "cm.dreq.", "localcommid remotecommid /cm.req.remoteqpneecn private"),
        cm(Id::CM_DREP, 24, cm::DisconnectReply::FIELDS, "cm.drsp.", "localcommid remotecommid private"),
    ]
}

impl Case {
    fn sample(&self, random: &mut fastrand::Rng) -> (Address, Mad) {
        let mut mad = Mad::from(std::array::from_fn(|_| random.u8(..)));
        let (header, class) = (self.header, self.header.class());
        mad = mad
            .with_base_version(1)
            .with_class(class)
            .with_method(header.method())
            .with_attribute(header.attribute());
        if class.has_rmpp() {
            mad.as_bytes_mut()[Header::SIZE..RmppHeader::SIZE].fill(0);
        }
        (
            if class.is_smp() {
                Address::smp(PEER)
            } else {
                Address::gsi(PEER)
            },
            mad,
        )
    }

    fn disagreements(&self, mad: &Mad, packet: &Dissected) -> impl Iterator<Item = String> {
        let names = Vec::from_iter(self.names.split(' '));
        assert_eq!(names.len(), self.fields.len(), "{}", self.names);
        let view = &mad.as_bytes()[self.start..];
        self.fields
            .iter()
            .zip(names)
            .filter(|(_, name)| *name != "-")
            .filter_map(move |(field, name)| {
                let name = name
                    .strip_prefix('/')
                    .map_or(format!("{}{name}", self.prefix), str::to_owned);
                let bytes = || hex::encode(&view[field.offset / 8..][..field.width / 8]);
                let ours = field
                    .number(view)
                    .map_or_else(bytes, |number| format!("{number:x}"));
                let theirs = packet.value(&name);
                (theirs.as_deref() != Some(ours.trim_start_matches('0')))
                    .then(|| format!("{} is {ours}, and {name} is {theirs:?}", field.name))
            })
    }
}

#[test]
#[ignore = "needs tshark"]
fn wireshark_finds_every_field_where_we_do() {
    let (cases, mut random) = (cases(), fastrand::Rng::with_seed(1));
    let samples = cases
        .iter()
        .flat_map(|case| [case; SAMPLES])
        .map(|case| (case, case.sample(&mut random)));
    let samples = Vec::from_iter(samples);
    let packets = dissect(
        samples
            .iter()
            .map(|(_, (peer, mad))| (Direction::Received, *peer, mad.as_ref())),
    );
    assert_eq!(packets.len(), samples.len());
    let found = samples
        .iter()
        .zip(&packets)
        .flat_map(|((case, (_, mad)), packet)| case.disagreements(mad, packet));
    let found = Vec::from_iter(found);
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
#[ignore = "needs tshark"]
fn a_capture_shows_the_addresses_and_the_segments_of_a_table() {
    let mut peer = Address::gsi(PEER);
    let route = GlobalRoute {
        gid: Gid::new(Gid::DEFAULT_PREFIX, Guid(0x77)),
        gid_index: 0,
        hop_limit: 9,
        traffic_class: 0x21,
        flow_label: 0xABCDE,
    };
    (peer.qp, peer.sl, peer.path_bits, peer.global) = (0x44, 5, 3, Some(route));
    let query = SaHeader::request(Method::GET_TABLE, AttributeId::PATH_RECORD, 0);
    let header = query
        .reply(Status::SUCCESS)
        .with_rmpp_active(true)
        .with_attribute_offset(8);
    let table = [header.as_ref(), &[0x5A; 7 * PathRecord::SIZE]].concat();
    let probe = Smp::directed(Method::GET, AttributeId::NODE_INFO, 0, &DirectedPath::LOCAL);
    let packets = dissect([
        (Direction::Received, peer, query.as_ref()),
        (Direction::Sent, peer, &table),
        (Direction::Sent, Address::DIRECTED, probe.as_ref()),
    ]);

    let [query, segments @ .., probe] = &packets[..] else {
        panic!()
    };
    assert!(
        packets
            .iter()
            .all(|packet| !packet.0.contains("_ws.malformed"))
    );
    assert_eq!(
        query.attribute("frame.time_epoch", "show"),
        Some("1700000000.250000000")
    );
    let ends = ["lrh.slid", "lrh.dlid", "deth.srcqp", "bth.destqp"];
    assert_eq!(query.values(ends), ["321", "103", "44", "1"]);
    assert_eq!(segments[0].values(ends), ["103", "321", "1", "44"]);
    assert_eq!(
        query.values([
            "lrh.sl",
            "deth.q_key",
            "grh.sgid",
            "grh.hoplmt",
            "grh.tclass",
            "grh.flowlabel"
        ]),
        [
            "5",
            "80010000",
            "fe800000000000000000000000000077",
            "9",
            "21",
            "abcde"
        ]
    );
    assert_eq!(
        probe.values(["lrh.vl", "lrh.slid", "lrh.dlid"]),
        ["f", "ffff", "ffff"]
    );

    // 448 bytes of records, and 20 of the SA's header in each segment. Wireshark's flags include the
    // lowest bit of the response time.
    let rmpp = segments.iter().map(|packet| {
        packet.values([
            "rmpp.rmpptype",
            "rmpp.rmppflags",
            "rmpp.segmentnumber",
            "rmpp.payloadlength",
        ])
    });
    assert_eq!(
        Vec::from_iter(rmpp),
        [
            ["1", "b", "1", "1fc"],
            ["1", "9", "2", ""],
            ["1", "d", "3", "44"]
        ]
    );
}
