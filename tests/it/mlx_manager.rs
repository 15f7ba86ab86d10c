//! The whole manager on the `mlx` transport and the stand-in for Mellanox's libraries.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::FromRawFd;
use std::path::Path;
use std::process::{Command, Stdio};
use std::ptr::null_mut;
use std::time::Duration;

use rsm_plugin::{Binding, Port, Received};
use rsm_tests::{PATIENCE, Run, Served, mlx_libraries, rsm};
use rsm_wire::*;

use crate::mlx::StandIn;

/// It takes the transport for hardware, so each of the host's files is pointed into `folder`.
fn manager(folder: &Path, stand_in: &str) -> Command {
    fs::write(folder.join("empty"), "").unwrap();
    let mut command = rsm();
    command
        .args(["--transport", "mlx", "--plugin-option"])
        .arg(format!("mlx.directory={}", mlx_libraries().display()));
    command.args([
        "-F",
        "empty",
        "-P",
        "empty",
        "-f",
        "log",
        "--dump_files_dir",
        ".",
    ]);
    command
        .env("MLX_STAND_IN", stand_in)
        .env("OSM_CACHE_DIR", folder)
        .env("RSM_RUNTIME_DIR", folder)
        .current_dir(folder);
    command
}

fn log(folder: &Path) -> String {
    fs::read_to_string(folder.join("log")).unwrap_or_default()
}

#[test]
fn a_fabric_comes_up_and_a_table_arrives_despite_lost_segments() {
    const NODES: usize = 128 + 80;
    let served = Served::new("ft3:8");
    let (folder, socket) = (served.folder(), served.socket());
    // The table has 117 segments, and the window ends at 1, 17, 33 and so on.
    let on = |node: &str, lose: &str| format!("path={} node={node} lose={lose}", socket.display());
    let mut manager = manager(folder, &on("h0", "1,5,33,34,117")).start();
    manager.wait_until("SUBNET UP", |_| log(folder).contains("SUBNET UP"));

    let host = StandIn::new(&on("h127", "1,65"));
    let listed = host.mlx.ports().unwrap().remove(0);
    assert_eq!(listed.state, PortState::ACTIVE);
    let port = host.mlx.open(&listed).unwrap();
    port.bind(&Binding::new(
        Class::SUBNET_ADMINISTRATION,
        SaHeader::VERSION,
    ))
    .unwrap();
    post(
        &*port,
        &Address::gsi(listed.sm_lid),
        SaHeader::request(Method::GET_TABLE, AttributeId::NODE_RECORD, 0),
    );
    let (_, table) = next(&*port);
    assert_eq!(table.len(), SaHeader::SIZE + NODES * 112);

    // Each record names the node that answers at its LID.
    port.bind(&Binding::new(Class::SUBNET_LID_ROUTED, Smp::VERSION))
        .unwrap();
    let mut guids = BTreeSet::new();
    for record in table[SaHeader::SIZE..]
        .chunks(112)
        .map(NodeRecord::read_padded)
    {
        post(
            &*port,
            &Address::smp(record.lid()),
            Smp::lid_routed(Method::GET, AttributeId::NODE_INFO, 0),
        );
        let found = NodeInfo::read_padded(&Smp::read_padded(&next(&*port).1).data());
        assert_eq!(found.port_guid(), record.info().port_guid());
        guids.insert(found.port_guid());
    }
    drop(port);
    assert_eq!(
        (guids.len(), host.lost(), host.outstanding()),
        (NODES, 2, 0)
    );

    let said = manager.terminate().expect(0).stderr;
    assert!(said.contains("stand-in: 0 outstanding, 5 lost"), "{said}");
}

#[test]
#[ignore = "needs infiniband-diags"]
fn saquery_gets_whole_tables_whichever_end_is_on_mlx() {
    for (manager_on_mlx, client_on_mlx) in [(true, false), (false, true), (true, true)] {
        let served = Served::new("ft3:8");
        let (folder, socket) = (served.folder(), served.socket());
        let on = |node: &str| format!("path={} node={node}", socket.display());
        let mut manager = match manager_on_mlx {
            true => manager(folder, &(on("h0") + " lose=1,5,117")).start(),
            false => served
                .rsm("h0")
                .args(["-f", "log"])
                .current_dir(folder)
                .start(),
        };
        manager.wait_until("SUBNET UP", |_| log(folder).contains("SUBNET UP"));
        let count = |record: &str| {
            let mut command = served.command("h5", "saquery");
            if client_on_mlx {
                command = rsm();
                command.args(["exec", "--transport", "mlx", "--plugin-option"]);
                command.arg(format!("mlx.directory={}", mlx_libraries().display()));
                command
                    .env("MLX_STAND_IN", on("h5"))
                    .args(["--", "saquery"]);
            }
            command
                .args(["-t", "60000", record])
                .succeeds()
                .matches("Record dump")
                .count()
        };
        assert_eq!(["-N", "SMIR", "SR"].map(count), [128 + 80, 1, 0]);
    }
}

/// Runs `rsm -g 0` with `typed` waiting on its terminal. Returns its exit status, what it said, and its log.
fn choose(typed: &str) -> (Option<i32>, String, String) {
    let (mut keyboard, mut terminal) = (0, 0);
    // SAFETY: both integers are live, the rest may be null, and the new descriptors have no other owner.
    let (mut keyboard, terminal) = unsafe {
        assert_eq!(
            libc::openpty(
                &mut keyboard,
                &mut terminal,
                null_mut(),
                null_mut(),
                null_mut()
            ),
            0
        );
        (File::from_raw_fd(keyboard), File::from_raw_fd(terminal))
    };
    // Control-D ends the input.
    write!(keyboard, "{typed}\u{4}").unwrap();
    let folder = tempfile::tempdir().unwrap();
    let mut command = manager(folder.path(), "fabric=ft2:4 node=h0,h5");
    let output = command
        .args(["-g", "0", "--once"])
        .stdin(terminal)
        .stdout(Stdio::null())
        .output()
        .unwrap();
    (
        output.status.code(),
        String::from_utf8_lossy(&output.stderr).into_owned(),
        log(folder.path()),
    )
}

#[test]
fn the_menu_asks_until_the_answer_is_a_port() {
    let (code, said, log) = choose("0\n3\nsecond\n\n-1\n 2 \n");
    assert_eq!(
        (code, said.matches("is not in the list").count()),
        (Some(0), 5),
        "{said}"
    );
    assert!(
        said.contains("2  sim1:1  0x000000000010000b  Init") && said.contains("0 outstanding"),
        "{said}"
    );
    assert!(
        log.contains("sim1 port 1 (0x000000000010000b)") && log.contains("SUBNET UP"),
        "{log}"
    );

    let (code, _, log) = choose("0x000000000010000B\n");
    assert!(code == Some(0) && log.contains("sim1 port 1"), "{log}");
}

#[test]
fn the_menu_never_guesses() {
    for typed in ["", "q\n", "0\n"] {
        let (code, said, log) = choose(typed);
        assert!(
            code == Some(1) && said.contains("no port was chosen") && !log.contains("SUBNET UP"),
            "{said}"
        );
    }
    let folder = tempfile::tempdir().unwrap();
    let piped = manager(folder.path(), "fabric=ft2:4")
        .args(["-g", "0", "--once"])
        .run_with_input("1\n")
        .expect(1)
        .stderr;
    assert!(
        piped.contains("no terminal") && piped.contains("0x0000000000100001"),
        "{piped}"
    );
}

#[track_caller]
fn next(port: &dyn Port) -> (Address, Vec<u8>) {
    let mut buffer = vec![0; MAD_SIZE];
    loop {
        match port.receive(&mut buffer, PATIENCE).unwrap() {
            Received::Mad { from, len } => return (from, buffer[..len].to_vec()),
            Received::TooLarge { len } if buffer.len() == MAD_SIZE => buffer.resize(len, 0),
            other => panic!("{other:?}"),
        }
    }
}

fn post(port: &dyn Port, to: &Address, mad: impl AsRef<[u8]>) {
    let is_reply = Header::read_padded(mad.as_ref()).method().is_response();
    port.send(
        to,
        mad.as_ref(),
        if is_reply { Duration::ZERO } else { PATIENCE },
    )
    .unwrap();
}
