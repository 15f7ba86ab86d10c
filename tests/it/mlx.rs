//! The `mlx` transport across the C ABI of the stand-in for Mellanox's libraries.

use std::collections::BTreeSet;
use std::ffi::{CString, c_char};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rsm_engine::{ErrorKind, Options, Registry, Result, TransportPlugin};
use rsm_plugin::Binding;
use rsm_tests::{mlx_libraries, plugin};
use rsm_wire::*;

const DIRECTED: Binding = Binding::new(Class::SUBNET_DIRECTED, Smp::VERSION);
const SA: Binding = Binding::new(Class::SUBNET_ADMINISTRATION, SaHeader::VERSION);

fn start(folder: &std::path::Path) -> Result<TransportPlugin> {
    let mut registry = Registry::default();
    registry.load(&plugin("mlx")).unwrap();
    registry.transport("mlx", &Options::new().with("directory", folder.display()))
}

/// The stand-in in this process. It has one state, so tests take turns.
pub(crate) struct StandIn {
    pub(crate) mlx: TransportPlugin,
    library: libloading::Library,
    _turn: MutexGuard<'static, ()>,
}

macro_rules! call {
    ($stand_in:expr, $name:literal($($argument:expr => $type:ty),*) -> $result:ty) => {
        // SAFETY: the types are those in `tests/mlx-stand-in`.
        unsafe { $stand_in.library.get::<unsafe extern "C" fn($($type),*) -> $result>($name.as_bytes()).unwrap()($($argument),*) }
    };
}

impl StandIn {
    pub(crate) fn new(options: &str) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let (folder, options) = (mlx_libraries(), CString::new(options).unwrap());
        let stand_in = Self {
            _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner),
            mlx: start(&folder).unwrap(),
            // SAFETY: it is loaded already, and stays so.
            library: unsafe { libloading::Library::new(folder.join("libvapi.so")) }.unwrap(),
        };
        call!(stand_in, "stand_in_start"(options.as_ptr() => *const c_char) -> ());
        stand_in
    }

    fn fail_after(&self, calls: u32, code: i32) {
        call!(self, "stand_in_fail"(calls => u32, code => i32) -> ());
    }

    fn failed_function(&self) -> String {
        let mut name = [0; 32];
        let length = call!(self, "stand_in_failed_function"(&mut name => &mut [u8; 32]) -> usize);
        String::from_utf8_lossy(&name[..length]).into_owned()
    }

    pub(crate) fn outstanding(&self) -> usize {
        call!(self, "stand_in_outstanding"() -> usize)
    }

    pub(crate) fn lost(&self) -> u32 {
        call!(self, "stand_in_lost"() -> u32)
    }
}

#[test]
fn each_missing_library_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let names = |error: rsm_engine::Error, file: &str| {
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        assert!(
            error
                .message()
                .contains(&format!("cannot load Mellanox's {file}")),
            "{error}"
        );
    };
    names(start(folder.path()).err().unwrap(), "libvapi.so");

    let _stand_in = StandIn::new("fabric=ft2:4");
    std::os::unix::fs::symlink(
        mlx_libraries().join("libvapi.so"),
        folder.path().join("libvapi.so"),
    )
    .unwrap();
    let mlx = start(folder.path()).unwrap();
    names(
        mlx.open(&mlx.ports().unwrap()[0]).err().unwrap(),
        "libib_mgt.so",
    );
}

#[test]
fn ports_are_listed_by_adapter_and_found_by_guid() {
    let fabric = tempfile::NamedTempFile::new().unwrap();
    let net =
        "caguid=0x1100\nHca 1 \"a\"\n[1] \"b\"[2]\n\ncaguid=0x2200\nHca 2 \"b\"\n[2] \"a\"[1]\n";
    std::fs::write(&fabric, net).unwrap();
    let stand_in = StandIn::new(&format!("fabric={} node=a,b", fabric.path().display()));
    let ports = stand_in.mlx.ports().unwrap();
    let listed = ports.iter().map(|port| {
        (
            port.adapter_index,
            port.number,
            port.node_guid.0,
            port.port_guid.0,
            port.state,
        )
    });
    let expected = [
        (0, 1, 0x1100, 0x1101, PortState::INIT),
        (1, 1, 0x2200, 0x2201, PortState::DOWN),
        (1, 2, 0x2200, 0x2202, PortState::INIT),
    ];
    assert_eq!(Vec::from_iter(listed), expected);
    assert_eq!(stand_in.outstanding(), 0);

    let mut wanted = rsm_engine::PortAttributes::default();
    wanted.port_guid = Guid(0x2202);
    let port = stand_in.mlx.open(&wanted).unwrap();
    // Listing releases handles, but not one that is in use.
    stand_in.mlx.ports().unwrap();
    assert_eq!(port.attributes().unwrap(), ports[2]);

    drop(port);
    stand_in.fail_after(2, -254);
    assert_eq!(
        stand_in.mlx.ports().unwrap(),
        ports[1..],
        "the adapter that failed is left out"
    );
}

#[test]
fn each_error_code_has_its_name_and_kind() {
    use ErrorKind::*;
    #[rustfmt::skip]
    let vapi = [
        (-255, "EGEN", Other), (-254, "EFATAL", Closed), (-253, "EAGAIN", Busy), (-252, "ENOMEM", Other),
        (-251, "EBUSY", Busy), (-250, "ETIMEOUT", TimedOut), (-249, "EINTR", Other), (-248, "EPERM", Denied),
        (-247, "ENOSYS", Unsupported), (-246, "ESYSCALL", Unavailable), (-245, "EINVAL_PARAM", Invalid),
        (-244, "EINVAL_HCA_HNDL", Closed), (-243, "EINVAL_HCA_ID", NotFound), (-221, "EINVAL_PORT", NotFound),
        (-213, "CQ_EMPTY", Other),
    ];
    #[rustfmt::skip]
    let ib_mgt = [
        (-255, "EHNDL", Closed), (-254, "EGEN", Other), (-253, "EBUSY", Busy), (-252, "EDEV", NotFound),
        (-251, "EPORT", NotFound), (-250, "EAGAIN", Busy), (-249, "ESEND", Other), (-248, "EINVALID_PACKET", Invalid),
        (-247, "TIMEOUT", TimedOut), (-246, "EMASK_EMPTY", Invalid), (-245, "WOULD_BLOCK", Busy),
        (-244, "INTERRUPT", Other), (-243, "ECB", Busy), (-242, "EMALLOC", Other), (-241, "ENOSYS", Unsupported),
        (-240, "UL_RETRY", Busy), (-239, "ECLASS", Invalid), (-238, "EPERM", Denied), (-237, "ESYSCALL", Unavailable),
        (-236, "EFATAL", Closed),
    ];
    let stand_in = StandIn::new("fabric=ft2:4");
    let port = stand_in
        .mlx
        .open(&stand_in.mlx.ports().unwrap()[0])
        .unwrap();
    let check = |library: &str, codes: &[(i32, &str, ErrorKind)], call: &dyn Fn() -> Result<()>| {
        let known = codes
            .iter()
            .map(|&(code, name, kind)| (code, format!("({library}_{name})"), kind));
        for (code, ending, kind) in known.chain([
            (-7, "unknown error -7".into(), Other),
            (1, "unknown error 1".into(), Other),
        ]) {
            stand_in.fail_after(0, code);
            let error = call().unwrap_err();
            assert!(
                error.kind() == kind
                    && error.message().contains("sim0 port 1")
                    && error.message().ends_with(&ending),
                "{code}: {error:?}"
            );
        }
    };
    check("VAPI", &vapi, &|| port.set_is_sm(true));
    check("IB_MGT", &ib_mgt, &|| port.bind(&SA));
}

#[test]
fn whichever_call_fails_it_is_reported_and_nothing_else_stays_held() {
    let manage = |mlx: &TransportPlugin| {
        let port = mlx.open(&mlx.ports()?[0])?;
        port.bind(&DIRECTED)?;
        port.bind(&SA)?;
        port.set_is_sm(true)?;
        port.pkeys()?;
        let probe = Smp::directed(Method::GET, AttributeId::NODE_INFO, 0, &DirectedPath::LOCAL);
        port.send(&Address::DIRECTED, probe.as_ref(), Duration::ZERO)?;
        port.send(
            &Address::gsi(Lid(1)),
            SaHeader::request(Method::GET, AttributeId::CLASS_PORT_INFO, 0).as_ref(),
            Duration::ZERO,
        )
    };
    let mut failed = BTreeSet::new();
    for calls in 0.. {
        let stand_in = StandIn::new("fabric=ft2:4");
        stand_in.fail_after(calls, -255);
        let (outcome, function) = (manage(&stand_in.mlx), stand_in.failed_function());
        let stays = match &outcome {
            Err(error) => {
                assert!(
                    !function.is_empty() && error.message().contains(&function),
                    "{function}: {error}"
                );
                0
            }
            // Only giving something up may fail with a mere warning.
            Ok(()) if matches!(&*function, "" | "IB_MGT_reg_cb") => 0,
            Ok(()) => {
                assert!(
                    ["release", "unbind", "modify"]
                        .iter()
                        .any(|word| function.contains(word)),
                    "{function}"
                );
                1
            }
        };
        assert_eq!(stand_in.outstanding(), stays, "call {calls}, {function}");
        if function.is_empty() {
            break;
        }
        failed.insert(function);
    }
    assert_eq!(
        failed.len(),
        17,
        "every function has failed once: {failed:?}"
    );
}
