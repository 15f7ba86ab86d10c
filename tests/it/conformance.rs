//! One suite for every transport, loaded from its library and called through the plugin ABI.
//!
//! The fabric is two hosts back to back. Each check opens its ports anew, so each also shows that the
//! one before gave everything up.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rsm_engine::{ErrorKind, Options, Port, Registry, TransportPlugin};
use rsm_plugin::{Binding, Received};
use rsm_tests::{Lab, PATIENCE, Run, Served, mlx_libraries, plugin, rsm, wait_until};
use rsm_wire::*;
use tempfile::NamedTempFile;

const FABRIC: &str = "Hca 1 \"a\"\n[1] \"b\"[1]\n\nHca 1 \"b\"\n[1] \"a\"[1]\n";
const LIDS: [Lid; 2] = [Lid(0x11), Lid(0x122)];
const SA: Binding = Binding::new(Class::SUBNET_ADMINISTRATION, SaHeader::VERSION);
const DIRECTED: Binding = Binding::new(Class::SUBNET_DIRECTED, Smp::VERSION);
const MOMENT: Duration = Duration::from_millis(30);

macro_rules! checks {
    ($($check:ident),* $(,)?) => { &[$((stringify!($check), $check)),*] };
}
type Checks = &'static [(&'static str, fn(&Hosts))];

/// What one host can show by itself.
const ALONE: Checks = checks![
    a_port_is_as_listed_and_no_other_opens,
    directed_requests_reach_their_node,
    silence_is_never_a_mad,
    what_cannot_be_sent_is_refused,
    is_sm_lasts_as_long_as_the_port,
    any_thread_may_send_while_one_receives,
];

const TOGETHER: Checks = checks![
    attributes_follow_the_device,
    a_reply_retraces_its_request,
    a_managers_smps_arrive_on_both_classes,
    only_bound_requests_arrive,
    a_vendor_class_is_told_by_its_oui,
    a_binding_has_one_holder,
    long_messages_arrive_whole_and_exact,
];

fn fabric_file() -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, FABRIC).unwrap();
    file
}

fn conforms(library: &str, name: &str, options: Options, groups: &[Checks]) {
    let mut registry = Registry::default();
    registry.load(&plugin(library)).unwrap();
    let hosts = Hosts(registry.transport(name, &options).unwrap());
    for (name, check) in groups.concat() {
        eprintln!("checking: {name}");
        check(&hosts);
    }
}

/// Runs `body` in a copy of this test that `launch` starts, for transports that depend on the
/// process's environment.
fn in_own_process(test: &str, launch: impl FnOnce(&OsStr) -> Command, body: impl FnOnce()) {
    const MARK: &str = "RSM_CONFORMANCE_CHILD";
    if env::var_os(MARK).is_some() {
        return body();
    }
    let mut child = launch(env::current_exe().unwrap().as_ref());
    child
        .args(["--exact", "--include-ignored", "--nocapture"])
        .arg(format!("conformance::{test}"));
    let said = child.env(MARK, "1").succeeds();
    assert!(said.contains("1 passed"), "{said}");
}

#[test]
fn sim() {
    let fabric = fabric_file();
    let options = Options::new()
        .with("fabric", fabric.path().display())
        .with("node", "a,b");
    conforms("sim", "sim", options, &[ALONE, TOGETHER]);
}

#[test]
fn socket() {
    let fabric = fabric_file();
    let served = Served::new(fabric.path().to_str().unwrap());
    let options = Options::new()
        .with("path", served.socket().display())
        .with("node", "a,b");
    conforms("sim", "socket", options, &[ALONE, TOGETHER]);
}

#[test]
fn mlx() {
    let fabric = fabric_file();
    let launch = |program: &OsStr| {
        let mut command = Command::new(program);
        command.env(
            "MLX_STAND_IN",
            format!("fabric={} node=a,b", fabric.path().display()),
        );
        command
    };
    let options = Options::new().with("directory", mlx_libraries().display());
    in_own_process("mlx", launch, || {
        conforms("mlx", "mlx", options, &[ALONE, TOGETHER])
    });
}

#[test]
fn umad_on_our_libibumad() {
    let fabric = fabric_file();
    let launch = |program: &OsStr| {
        let mut command = rsm();
        command.args([
            "exec",
            "--transport",
            "sim",
            "--plugin-option",
            "sim.node=a,b",
            "--plugin-option",
        ]);
        command
            .arg(format!("sim.fabric={}", fabric.path().display()))
            .arg("--")
            .arg(program);
        command
    };
    let options = Options::new().with("library", rsm_tests::library("rsm_umad").display());
    in_own_process("umad_on_our_libibumad", launch, || {
        conforms("umad", "umad", options, &[ALONE, TOGETHER])
    });
}

/// ibsim gives a process one port, and has no method masks and no RMPP.
#[test]
#[ignore = "needs ibsim"]
fn umad_on_ibsim() {
    let mut lab = None;
    let launch = |program: &OsStr| lab.insert(Lab::from_text(FABRIC)).command("a", program);
    in_own_process("umad_on_ibsim", launch, || {
        conforms("umad", "umad", Options::new(), &[ALONE])
    });
}

struct Hosts(TransportPlugin);

impl Hosts {
    fn open(&self, host: usize, bindings: &[Binding]) -> Arc<dyn Port> {
        let port = self.0.open(&self.0.ports().unwrap()[host]).unwrap();
        bindings
            .iter()
            .for_each(|binding| port.bind(binding).unwrap());
        port
    }
}

#[track_caller]
pub(crate) fn next(port: &dyn Port) -> (Address, Vec<u8>) {
    let mut buffer = vec![0; MAD_SIZE];
    loop {
        match port.receive(&mut buffer, PATIENCE).unwrap() {
            Received::Mad { from, len } => return (from, buffer[..len].to_vec()),
            Received::TooLarge { len } if buffer.len() == MAD_SIZE => buffer.resize(len, 0),
            other => panic!("{other:?}"),
        }
    }
}

/// An SA message without what a transport may rewrite: half of the transaction ID, and the RMPP header.
fn compared(message: &[u8]) -> [&[u8]; 3] {
    [
        &message[..8],
        &message[12..Header::SIZE],
        &message[RmppHeader::SIZE..],
    ]
}

pub(crate) fn post(port: &dyn Port, to: &Address, mad: impl AsRef<[u8]>) {
    let is_reply = Header::read_padded(mad.as_ref()).method().is_response();
    port.send(
        to,
        mad.as_ref(),
        if is_reply { Duration::ZERO } else { PATIENCE },
    )
    .unwrap();
}

fn get(attribute: AttributeId, path: &[u8]) -> Smp {
    Smp::directed(
        Method::GET,
        attribute,
        0,
        &DirectedPath::through(path).unwrap(),
    )
    .with_transaction_id(0x5EED)
}

#[track_caller]
fn ask(port: &dyn Port, request: Smp) -> [u8; 64] {
    post(port, &Address::DIRECTED, request);
    let (from, reply) = next(port);
    let reply = Smp::read(&reply).unwrap();
    assert_eq!(
        (from.qp, reply.method(), reply.status()),
        (0, Method::GET_RESPONSE, Status::SUCCESS)
    );
    assert_eq!(
        reply.transaction_id() as u32,
        request.transaction_id() as u32
    );
    reply.data()
}

fn query(method: Method, id: u64) -> SaHeader {
    SaHeader::request(method, AttributeId::PATH_RECORD, 0x30).with_transaction_id(id)
}

fn a_port_is_as_listed_and_no_other_opens(hosts: &Hosts) {
    let (mut listed, port) = (
        hosts.0.ports().unwrap().remove(0),
        hosts.open(0, &[DIRECTED]),
    );
    assert_eq!(port.attributes().unwrap(), listed);
    let info = NodeInfo::read_padded(&ask(&*port, get(AttributeId::NODE_INFO, &[])));
    assert_eq!(
        (listed.node_guid, listed.port_guid, listed.number),
        (info.node_guid(), info.port_guid(), 1)
    );
    assert_eq!(
        (listed.node_type, listed.state, listed.physical_state),
        (NodeType::ADAPTER, PortState::INIT, PhysicalState::LINK_UP)
    );
    assert_eq!(port.pkeys().unwrap()[0].full(), PKey::DEFAULT);

    (listed.number, listed.port_guid) = (7, Guid(0xDEAD));
    assert_eq!(
        hosts.0.open(&listed).err().unwrap().kind(),
        ErrorKind::NotFound
    );
}

fn directed_requests_reach_their_node(hosts: &Hosts) {
    let port = hosts.open(0, &[DIRECTED]);
    for (path, name) in [(&[][..], "a"), (&[1], "b")] {
        assert_eq!(
            NodeDescription(ask(&*port, get(AttributeId::NODE_DESCRIPTION, path))).text(),
            name
        );
    }
}

fn silence_is_never_a_mad(hosts: &Hosts) {
    let (port, mut buffer) = (hosts.open(0, &[DIRECTED]), [0; MAD_SIZE]);
    for wait in [Duration::ZERO, MOMENT] {
        let start = Instant::now();
        assert_eq!(port.receive(&mut buffer, wait).unwrap(), Received::Nothing);
        assert!(start.elapsed() >= wait);
    }
    // An adapter forwards nothing.
    port.send(
        &Address::DIRECTED,
        get(AttributeId::NODE_INFO, &[1, 1]).as_ref(),
        MOMENT,
    )
    .unwrap();
    match port.receive(&mut buffer, 10 * MOMENT).unwrap() {
        Received::Expired { len, .. } => assert_eq!(
            Header::read(&buffer[..len]).unwrap().transaction_id() as u32,
            0x5EED
        ),
        other => assert_eq!(other, Received::Nothing),
    }
}

fn what_cannot_be_sent_is_refused(hosts: &Hosts) {
    let (port, probe) = (hosts.open(0, &[]), get(AttributeId::NODE_INFO, &[]));
    let refusal = |mad: &[u8]| {
        port.send(&Address::DIRECTED, mad, MOMENT)
            .unwrap_err()
            .kind()
    };
    assert_eq!(refusal(probe.as_ref()), ErrorKind::Invalid);
    port.bind(&DIRECTED).unwrap();
    for mad in [
        &[],
        &probe.as_ref()[..23],
        &[probe.as_ref(), &[0]].concat()[..],
    ] {
        assert_eq!(refusal(mad), ErrorKind::Invalid);
    }
    ask(&*port, probe);
    port.unbind(DIRECTED.class, DIRECTED.version).unwrap();
    assert_eq!(refusal(probe.as_ref()), ErrorKind::Invalid);

    let mut without_rmpp = Binding::new(Class::PERFORMANCE, 1);
    without_rmpp.rmpp = true;
    for binding in [
        Binding::new(Class(0x60), 1),
        Binding::new(Class(0x30), 1),
        without_rmpp,
    ] {
        assert_eq!(
            port.bind(&binding).map_err(|error| error.kind()),
            Err(ErrorKind::Invalid),
            "{binding:?}"
        );
    }
}

fn is_sm_lasts_as_long_as_the_port(hosts: &Hosts) {
    let is_sm = |port: &dyn Port| {
        PortInfo::from(ask(port, get(AttributeId::PORT_INFO, &[])))
            .capabilities()
            .contains(Capabilities::IS_SM)
    };
    let port = hosts.open(0, &[DIRECTED]);
    for on in [true, true, false, false, true] {
        port.set_is_sm(on).unwrap();
        wait_until("IsSM to follow", || is_sm(&*port) == on);
    }
    drop(port);
    let port = hosts.open(0, &[DIRECTED]);
    wait_until("IsSM to clear", || !is_sm(&*port));
}

/// ibsim and its client block each other for ever with a few hundred MADs in flight.
fn any_thread_may_send_while_one_receives(hosts: &Hosts) {
    let port = &*hosts.open(0, &[DIRECTED]);
    let answered: BTreeSet<_> = thread::scope(|scope| {
        for first in [0, 25, 50, 75] {
            let probe = |id| get(AttributeId::NODE_INFO, &[1]).with_transaction_id(id);
            scope.spawn(move || {
                (first..first + 25).for_each(|id| post(port, &Address::DIRECTED, probe(id)))
            });
        }
        (0..100)
            .map(|_| Header::read_padded(&next(port).1).transaction_id() as u32)
            .collect()
    });
    assert_eq!(answered, (0..100).collect());
}

/// It leaves the link Active for the checks that follow.
fn attributes_follow_the_device(hosts: &Hosts) {
    let port = hosts.open(0, &[DIRECTED]);
    for state in [PortState::ARMED, PortState::ACTIVE] {
        for (path, lid) in [&[][..], &[1]].into_iter().zip(LIDS) {
            let request = get(AttributeId::PORT_INFO, path);
            let info = PortInfo::from(ask(&*port, request)).unchanging();
            let info = info
                .with_lid(lid)
                .with_master_sm_lid(Lid(0x300))
                .with_master_sm_sl(3)
                .with_gid_prefix(Gid::DEFAULT_PREFIX);
            ask(
                &*port,
                request
                    .with_method(Method::SET)
                    .with_payload(info.with_state(state)),
            );
        }
    }
    let keys = PKeyBlock::from_iter([PKey::DEFAULT, PKey(0x8011)]);
    ask(
        &*port,
        get(AttributeId::PKEY_TABLE, &[])
            .with_method(Method::SET)
            .with_payload(keys),
    );

    let now = port.attributes().unwrap();
    assert_eq!(
        (now.state, now.lid, now.sm_lid, now.sm_sl),
        (PortState::ACTIVE, LIDS[0], Lid(0x300), 3)
    );
    assert_eq!(now.gid_prefix, Gid::DEFAULT_PREFIX);
    assert_eq!(port.pkeys().unwrap()[..2], [PKey::DEFAULT, PKey(0x8011)]);
    assert_eq!(hosts.0.ports().unwrap()[1].lid, LIDS[1]);
}

fn a_reply_retraces_its_request(hosts: &Hosts) {
    let (client, server) = (
        hosts.open(0, &[SA]),
        hosts.open(1, &[SA.with_methods(&[Method::GET])]),
    );
    let gid = |port: &dyn Port| Gid::new(Gid::DEFAULT_PREFIX, port.attributes().unwrap().port_guid);
    for global in [
        None,
        Some(GlobalRoute {
            gid: gid(&*server),
            hop_limit: 1,
            ..GlobalRoute::default()
        }),
    ] {
        let mut to = Address::gsi(LIDS[1]);
        (to.sl, to.global) = (2, global);
        post(&*client, &to, Mad::join(query(Method::GET, 7), [0xA5; 200]));
        let (from, request) = next(&*server);
        assert_eq!(
            (from.lid, from.qp, from.sl, &request[SaHeader::SIZE..]),
            (LIDS[0], 1, 2, &[0xA5; 200][..])
        );
        assert_eq!(
            from.global.map(|route| route.gid),
            global.map(|_| gid(&*client))
        );

        let reply = SaHeader::read_padded(&request).reply(Status::NO_RECORDS);
        // The first answers nobody, and the second is padded on its way.
        post(
            &*server,
            &from,
            reply.with_transaction_id(!reply.transaction_id()),
        );
        post(&*server, &from, reply);
        let (from, arrived) = next(&*client);
        assert_eq!(
            (from.lid, compared(&arrived)),
            (LIDS[1], compared(Mad::join(reply, []).as_ref()))
        );
        assert_eq!(reply.transaction_id() as u32, 7);
    }
}

fn a_managers_smps_arrive_on_both_classes(hosts: &Hosts) {
    let bindings = [
        DIRECTED,
        Binding::new(Class::SUBNET_LID_ROUTED, Smp::VERSION),
    ];
    let (asker, manager) = (
        hosts.open(0, &bindings),
        hosts.open(
            1,
            &bindings.map(|binding| binding.with_methods(&[Method::GET])),
        ),
    );
    let routed = Smp::lid_routed(Method::GET, AttributeId::SM_INFO, 0);
    for (to, request) in [
        (Address::DIRECTED, get(AttributeId::SM_INFO, &[1])),
        (Address::smp(LIDS[1]), routed),
    ] {
        post(&*asker, &to, request);
        let (from, arrived) = next(&*manager);
        let info = SmInfo::default().with_priority(9);
        post(
            &*manager,
            &from,
            Smp::read_padded(&arrived)
                .reply(Status::SUCCESS)
                .with_payload(info),
        );
        let reply = Smp::read_padded(&next(&*asker).1);
        assert_eq!(
            (reply.class(), SmInfo::read_padded(&reply.data())),
            (request.class(), info)
        );
    }
}

fn only_bound_requests_arrive(hosts: &Hosts) {
    let (client, server) = (hosts.open(0, &[SA]), hosts.open(1, &[]));
    let to = Address::gsi(LIDS[1]);
    // The second binding replaces the first.
    for (id, taken, other) in [
        (10, Method::GET, Method::SET),
        (20, Method::SET, Method::GET),
    ] {
        server.bind(&SA.with_methods(&[taken])).unwrap();
        for refused in [query(other, id), query(taken, id + 1).with_class_version(1)] {
            post(&*client, &to, refused);
            let reply = Header::read_padded(&next(&*client).1);
            assert_eq!(
                (reply.method(), reply.status()),
                (Method::GET_RESPONSE, Status::BAD_ATTRIBUTE)
            );
        }
        post(&*client, &to, query(Method::DELETE, id + 2));
        post(&*client, &to, query(taken, id + 3));
        assert_eq!(
            Header::read_padded(&next(&*server).1).transaction_id() as u32,
            id as u32 + 3
        );
    }
}

fn a_vendor_class_is_told_by_its_oui(hosts: &Hosts) {
    let binding = Binding::new(Class(0x31), 1).with_oui(0x0002C9);
    let (client, server) = (
        hosts.open(0, &[binding]),
        hosts.open(1, &[binding.with_methods(&[Method::SEND])]),
    );
    let header = RmppHeader::default()
        .with_base_version(1)
        .with_class(binding.class)
        .with_class_version(1)
        .with_method(Method::SEND);
    for oui in [[0, 0x00, 0x14, 0x05], [0, 0x00, 0x02, 0xC9]] {
        client
            .send(
                &Address::gsi(LIDS[1]),
                Mad::join(header, oui).as_ref(),
                Duration::ZERO,
            )
            .unwrap();
    }
    assert_eq!(next(&*server).1[37..40], [0x00, 0x02, 0xC9]);
}

fn a_binding_has_one_holder(hosts: &Hosts) {
    for binding in [SA, DIRECTED].map(|binding| binding.with_methods(&[Method::GET])) {
        let (holder, rival) = (hosts.open(1, &[binding]), hosts.open(1, &[]));
        assert_eq!(rival.bind(&binding).unwrap_err().kind(), ErrorKind::Busy);
        holder.unbind(binding.class, binding.version).unwrap();
        rival.bind(&binding).unwrap();
        drop(rival);
        holder.bind(&binding).unwrap();
    }
}

fn long_messages_arrive_whole_and_exact(hosts: &Hosts) {
    let (client, server) = (
        hosts.open(0, &[SA]),
        hosts.open(1, &[SA.with_methods(&[Method::GET_MULTI])]),
    );
    let message = |header: SaHeader, length: usize| {
        let data = (0..length).map(|index| (index % 251) as u8);
        Vec::from_iter(
            header
                .with_rmpp_active(true)
                .as_ref()
                .iter()
                .copied()
                .chain(data),
        )
    };
    for (id, length) in (100..).zip([0, 64, 200, 201, 400, 40_000]) {
        let request = message(query(Method::GET_MULTI, id), length);
        post(&*client, &Address::gsi(LIDS[1]), &request);
        // A segment that is sent again for a late ACK looks like a retry of the request before.
        let is_repeat =
            |mad: &[u8]| Header::read_padded(mad).transaction_id() as u32 == id as u32 - 1;
        let (from, arrived) = std::iter::repeat_with(|| next(&*server))
            .find(|(_, mad)| !is_repeat(mad))
            .unwrap();
        assert!(compared(&arrived) == compared(&request), "{length}");

        let table = message(
            SaHeader::read_padded(&arrived).reply(Status::SUCCESS),
            16 * length,
        );
        post(&*server, &from, &table);
        if table.len() > MAD_SIZE {
            let too_large = Received::TooLarge { len: table.len() };
            wait_until("the table", || {
                client
                    .receive(&mut vec![0; table.len() - 1], MOMENT)
                    .unwrap()
                    == too_large
            });
        }
        let (_, arrived) = next(&*client);
        assert!(compared(&arrived) == compared(&table), "{length}");
    }
}
