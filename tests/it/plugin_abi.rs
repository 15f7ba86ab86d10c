//! The loader, against C plugins of other releases and files that are no plugins.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rsm_engine::{Engine, ErrorKind, Limits, Options, PortChoice, Purpose, Registry};
use rsm_plugin::abi::RsmSubnetPort;
use rsm_subnet::{Node, Nodes, PassiveLock, Port, Subnet};
use rsm_tests::{checkout, compile_c};
use rsm_wire::*;

pub(crate) fn probe_with(flags: &[&str]) -> PathBuf {
    compile_c(
        "tests/plugins/probe.c",
        &[&["-shared", "-fPIC"], flags].concat(),
    )
}

/// The probe, after the C statements in `change`.
pub(crate) fn probe(change: &str) -> PathBuf {
    probe_with(&[&format!("-DCHANGE={change}")])
}

pub(crate) fn unruly() -> PathBuf {
    compile_c("tests/plugins/unruly.c", &["-shared", "-fPIC"])
}

/// A Get in the class that the test plugins share.
pub(crate) fn get(attribute: u16) -> Mad {
    Mad::default()
        .with_base_version(1)
        .with_class(Class(0x09))
        .with_class_version(1)
        .with_method(Method::GET)
        .with_attribute(AttributeId(attribute))
}

fn load(path: &Path) -> Registry {
    let mut registry = Registry::default();
    registry.load(path).unwrap();
    registry
}

fn refusal(path: &Path) -> String {
    let mut registry = Registry::default();
    let message = registry.load(path).expect_err("it was loaded").to_string();
    assert!(message.starts_with(path.to_str().unwrap()), "{message}");
    assert_eq!(registry.iter().count(), 0);
    message
}

fn one_host() -> PassiveLock {
    let port = Port {
        info: PortInfo::default().with_lid(Lid(1)),
        ..Port::default()
    };
    let mut nodes = Nodes::default();
    nodes.insert(Node {
        ports: vec![None, Some(port)],
        ..Node::default()
    });
    let lock = PassiveLock::default();
    lock.publish(Arc::new(Subnet::new(nodes, None, 0)));
    lock
}

/// After one reload: how many the probe saw, and how much of a short and a long output it got.
fn readings(library: &Path) -> [u8; 3] {
    let mut engine = Engine::<()>::new(Limits::default(), 0, Some(one_host()));
    engine
        .add_receiver(load(library).receiver("probe", &Options::new()).unwrap())
        .unwrap();
    engine.reconfigure(&Options::new());
    engine.handle_mad(Duration::ZERO, Address::gsi(Lid(2)), get(0x10).as_bytes());
    engine.advance(Duration::ZERO);
    engine.poll_transmit().unwrap().mad[24..27]
        .try_into()
        .unwrap()
}

const SHORT: u8 = std::mem::offset_of!(RsmSubnetPort, port_info) as u8;
const WHOLE: u8 = size_of::<RsmSubnetPort>() as u8;

#[test]
fn the_host_writes_no_more_of_an_output_than_both_sides_know() {
    assert_eq!(readings(&probe("")), [1, SHORT, WHOLE]);
}

#[test]
fn an_older_plugin_loads_and_nothing_past_its_tables_is_used() {
    let older = r#"
        receiver.table.size = offsetof(RsmReceiver, reconfigure); edit("RsmReceiver.reconfigure:", "");
        plugin.table.size = offsetof(RsmPlugin, router); plugin.table.listener = (const RsmListener *)8;
        edit("RsmPlugin.router:", ""); edit("RsmPlugin.listener:", ""); edit("RsmPlugin.service:", ""); edit("RsmEvent.", "")"#;
    assert_eq!(
        readings(&probe(&older.replace('\n', " "))),
        [0, SHORT, WHOLE]
    );
}

#[test]
fn a_newer_plugin_loads_with_fields_and_structs_that_we_do_not_know() {
    let newer = r#"
        receiver.table.size = sizeof receiver; plugin.table.size = sizeof plugin;
        edit("RsmPlugin.service:", "RsmPlugin.service: *const RsmService\nRsmPlugin.later: [u64; 2]\nRsmLater.size: usize")"#;
    assert_eq!(
        readings(&probe(&newer.replace('\n', " "))),
        [1, SHORT, WHOLE]
    );
}

#[test]
fn a_plugin_built_with_the_header_of_any_release_works() {
    for release in fs::read_dir(checkout().join("tests/frozen")).unwrap() {
        let library = probe_with(&["-iquote", release.unwrap().path().to_str().unwrap()]);
        assert_eq!(readings(&library)[..2], [1, SHORT]);
    }
}

#[test]
fn a_changed_layout_is_refused_by_naming_the_field() {
    for (start, lines, said) in [
        (
            "RsmAddress.lid:",
            "RsmAddress.lid: u32",
            "`RsmAddress.lid: u32` where rsm has `RsmAddress.lid: u16`",
        ),
        (
            "RsmRequest.len:",
            "",
            "where rsm has `RsmRequest.len: usize`",
        ),
        (
            "RsmReply.resize:",
            "RsmReply.resize: fn(usize)",
            "`RsmReply.resize: fn(usize)` where",
        ),
        (
            "RsmClaim.flags:",
            r"RsmClaim.flags: u64\nRsmClaim.more: u64",
            "`RsmClaim.more: u64` where rsm has nothing",
        ),
    ] {
        let message = refusal(&probe(&format!(r#"edit("{start}", "{lines}")"#)));
        assert!(message.contains(said), "{message}");
    }
}

#[test]
fn a_table_that_makes_no_sense_is_refused_with_its_fault() {
    for (change, said) in [
        ("plugin.table.size = 0", "set `size` to sizeof(RsmPlugin)"),
        ("layout[0] = NULL", "it has no layout text"),
        ("plugin.table.name = NULL", "a plugin's name is 1 to 64"),
        (
            "plugin.table.receiver = NULL",
            "it is no transport, receiver, router, listener or service",
        ),
        (
            "plugin.table.router = (const void *)&receiver",
            "it sets more than one",
        ),
        (
            "receiver.table.size = 0",
            "RsmReceiver.receive is NULL, or lies past",
        ),
        ("receiver.table.claim_count = SIZE_MAX", "1 to 1024 claims"),
        ("claim.methods[0] = 0", "it names no request method"),
        (
            "receiver.table.flags = 1 << 20 | 1",
            "RsmReceiver.flags holds an unknown bit (0x100000)",
        ),
        (
            "claim.flags = 2",
            "RsmClaim.flags holds an unknown bit (0x2)",
        ),
        ("index = 1", "offers no plugin"),
        ("index = 0", "it must return NULL after the last"),
        ("void nowhere(void); nowhere()", "undefined symbol: nowhere"),
    ] {
        let message = refusal(&probe(change));
        assert!(message.contains(said), "{change}: {message}");
    }
}

#[test]
fn a_file_that_is_no_plugin_is_refused_with_what_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, bytes: &[u8]| {
        fs::write(folder.path().join(name), bytes).unwrap();
        folder.path().join(name)
    };
    let whole = fs::read(probe("")).unwrap();
    for (path, said) in [
        (folder.path().join("missing.so"), "No such file"),
        (folder.path().to_owned(), "it is no shared library"),
        (file("empty.so", b""), "it is no shared library"),
        (
            file("text.so", &b"INPUT(libfoo.so.1)\n".repeat(9)),
            "it is no shared library",
        ),
        (
            file("half.so", &whole[..whole.len() / 2]),
            "it is cut short",
        ),
        (
            probe_with(&["-Drsm_plugin_v1=other"]),
            "it does not export rsm_plugin_v1",
        ),
    ] {
        let message = refusal(&path);
        assert!(message.contains(said), "{message}");
    }
}

#[test]
fn a_transports_nonsense_is_an_error() {
    let transport = load(&unruly())
        .transport("babbler", &Options::new())
        .unwrap();
    assert_eq!(transport.ports().unwrap()[0].adapter, "a".repeat(64));
    let port = transport
        .open_chosen(&PortChoice::First, Purpose::Other)
        .unwrap();
    assert_eq!(
        port.attributes().unwrap_err().message(),
        "failed with status 77, and gave no reason"
    );
    assert_eq!(port.pkeys().unwrap_err().kind(), ErrorKind::Unsupported);
    let error = port.receive(&mut [0; 256], Duration::ZERO).unwrap_err();
    assert!(
        error
            .message()
            .ends_with("nonsense: kind 1, 257 bytes in a buffer of 256"),
        "{error}"
    );
}
