//! OpenSM's dump files, written by a thread of their own after a sweep.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::{env, fmt};

use anyhow::anyhow;
use crossbeam_channel::{Sender, bounded};
use rsm_daemon::Control;
use rsm_subnet::{PortId, Subnet};
use rsm_wire::{Capabilities, NodeType, PortState};

/// The bit of `log_flags` that asks for the forwarding tables.
const ROUTING_FLAG: u8 = 0x40;

pub(super) struct Dumps {
    /// Requests that come while one waits are merged with it.
    requests: Sender<()>,
    thread: JoinHandle<()>,
}

impl Dumps {
    pub(super) fn start(control: Control, has_default_folder: bool) -> io::Result<Self> {
        let (requests, pending) = bounded(1);
        let work = move || {
            let mut last_error = None;
            for () in pending {
                let error = write_all(&control, has_default_folder)
                    .map_err(|error| error.to_string())
                    .err();
                if let Some(error) = error.as_ref().filter(|_| error != last_error) {
                    log::warn!("{error}");
                }
                last_error = error;
            }
        };
        let thread = thread::Builder::new().name("dumps".into()).spawn(work)?;
        Ok(Self { requests, thread })
    }

    pub(super) fn refresh(&self) {
        let _ = self.requests.try_send(());
    }

    /// Waits until the files are up to date.
    pub(super) fn finish(self) {
        drop(self.requests);
        let _ = self.thread.join();
    }
}

fn write_all(control: &Control, has_default_folder: bool) -> anyhow::Result<()> {
    // A manager that has stopped has nothing new.
    let Ok(policy) = control.policy() else {
        return Ok(());
    };
    let config = &policy.config;
    let wants_tables = config.log_flags & ROUTING_FLAG != 0;
    let folder = (config.dump_files_dir.clone())
        .or_else(|| env::var_os("OSM_TMP_DIR").map(PathBuf::from))
        .or_else(|| (wants_tables && has_default_folder).then(|| "/var/log".into()));
    let Some(folder) = folder else {
        return Ok(());
    };
    let subnet = control.subnet();
    replace(&folder, "opensm-subnet.lst", |file| {
        write_links(&subnet, file)
    })?;
    if wants_tables && let Ok(Some(routing)) = control.routing() {
        replace(&folder, "opensm-lfts.dump", |file| {
            rsm_routing::dump(&routing, file)
        })?;
    }
    Ok(())
}

/// A reader sees the old file or the new one, whole.
fn replace(
    folder: &Path,
    name: &str,
    write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> anyhow::Result<()> {
    let (path, scratch) = (folder.join(name), folder.join(format!(".{name}.new")));
    let attempt = || {
        fs::create_dir_all(folder)?;
        // A new file, so that a link planted in a shared folder is never followed.
        let _ = fs::remove_file(&scratch);
        let mut file = BufWriter::new(File::create_new(&scratch)?);
        write(&mut file)?;
        file.flush()?;
        fs::rename(&scratch, &path)
    };
    attempt().map_err(|error| {
        let _ = fs::remove_file(&scratch);
        anyhow!(
            "cannot write {}: {error}; going on without it",
            path.display()
        )
    })
}

/// A line for each direction of each cable, as ibdmchk reads them.
fn write_links(subnet: &Subnet, out: &mut impl Write) -> io::Result<()> {
    for (id, node) in subnet.nodes().iter() {
        for (number, port) in node.known_ports() {
            let ends = port
                .peer
                .and_then(|far| link_end(subnet, id.port(number)).zip(link_end(subnet, far)));
            let (Some((near, far)), Some(speed)) = (ends, node.speed(number)) else {
                continue;
            };
            let state = match port.info.state() {
                PortState::ACTIVE => "ACT",
                PortState::ARMED => "ARM",
                PortState::INIT => "INI",
                _ => "DWN",
            };
            let (width, gbps) = (port.info.width_active(), f64::from(speed.mbps()) / 1000.0);
            writeln!(out, "{near} {far} PHY={width} LOG={state} SPD={gbps}")?;
        }
    }
    Ok(())
}

fn link_end(subnet: &Subnet, id: PortId) -> Option<impl fmt::Display> {
    let node = subnet.nodes().get(id.node)?;
    let (info, owner) = (node.info, node.port(node.end_port_of(id.number))?);
    let kind = match info.node_type() {
        NodeType::SWITCH => "SW",
        NodeType::ROUTER => "Rt",
        _ => "CA",
    };
    let is_manager = owner.info.capabilities().contains(Capabilities::IS_SM);
    Some(fmt::from_fn(move |out| {
        write!(
            out,
            "{{ {kind}{} Ports:{:02X} SystemGUID:{:016x} NodeGUID:{:016x} PortGUID:{:016x} \
             VenID:{:06X} DevID:{:04X} Rev:{:08X} {{{}}} LID:{:04X} PN:{:02X} }}",
            if is_manager { "-SM" } else { "" },
            info.port_count(),
            info.system_guid().0,
            info.node_guid().0,
            owner.guid.0,
            info.vendor_id(),
            info.device_id(),
            info.revision(),
            // A brace would end the name early.
            node.description.to_string().replace(['{', '}'], "_"),
            owner.info.lid().0,
            id.number,
        )
    }))
}
