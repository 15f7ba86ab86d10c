//! An open port.

use std::ffi::c_int;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use rsm_plugin::{Binding, Error, ErrorKind, Port, PortAttributes, Received, Result};
use rsm_wire::{Address, Class, Header, Lid, MAD_SIZE, NodeType, PKey, RmppHeader, Smp};
use rustix::event::{EventfdFlags, eventfd};

use crate::device::{Device, IsSm};
use crate::envelope::Envelope;
use crate::library::Library;
use crate::local::LocalPort;
use crate::reader::Reader;

/// How often the kernel resends an RMPP window that is not acknowledged.
const RMPP_RETRIES: c_int = 3;
/// A manager may move the default partition, but reading the table opens a file for each entry.
const PKEY_INDEX_LIFE: Duration = Duration::from_secs(1);

/// A port opened through libibumad.
pub struct UmadPort {
    library: Arc<Library>,
    name: String,
    issm_path: String,
    is_sm: Mutex<Option<IsSm>>,
    /// QP1 is on the first and QP0 on the last, which is usually the same.
    devices: Vec<Device>,
    agents: RwLock<Vec<Agent>>,
    default_pkey_index: Mutex<Option<(u16, Instant)>>,
    reader: Mutex<Reader>,
    /// Ends the reader's wait.
    bell: Option<OwnedFd>,
}

struct Agent {
    binding: Binding,
    number: c_int,
}

impl UmadPort {
    pub(crate) fn open(library: &Arc<Library>, port: &LocalPort) -> Result<Self> {
        let name = format!("{} port {}", port.main.adapter, port.main.number);
        let devices = [&port.main].into_iter().chain(&port.separate_qp0);
        let devices = devices
            .map(|port| Device::open(library, port))
            .collect::<Result<_>>();
        let devices: Vec<Device> = devices.map_err(|error| error.context(&name))?;
        let bell = || eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
        Ok(Self {
            bell: (devices[0].is_in_kernel.then(bell).transpose()).map_err(io::Error::from)?,
            devices,
            library: Arc::clone(library),
            name,
            issm_path: port.attributes(library).issm_path,
            is_sm: Mutex::default(),
            agents: RwLock::default(),
            default_pkey_index: Mutex::default(),
            reader: Mutex::default(),
        })
    }

    fn device(&self, class: Class) -> &Device {
        &self.devices[if class.is_smp() {
            self.devices.len() - 1
        } else {
            0
        }]
    }

    fn error(&self, kind: ErrorKind, message: impl Into<String>) -> Error {
        Error::new(kind, message).context(&self.name)
    }

    fn failure(&self, action: &str, cause: io::Error) -> Error {
        let message = format!("cannot {action}: {cause}");
        match cause.raw_os_error() {
            // The adapter was reset or removed, and the kernel has dropped our agents.
            Some(libc::EIO | libc::ENODEV | libc::ENXIO | libc::ENOENT | libc::EBADF) => {
                self.error(ErrorKind::Closed, message)
            }
            _ => self.error(Error::from(cause).kind(), message),
        }
    }

    fn register(&self, binding: &Binding) -> Result<Agent> {
        let class = binding.class;
        match self.device(class).register(binding) {
            Ok(number) => Ok(Agent { binding: *binding, number }),
            Err(cause) => Err(match cause.raw_os_error() {
                // `Binding` was checked, so only a clash is left.
                Some(libc::EINVAL) if binding.methods != 0 => self.error(
                    ErrorKind::Busy,
                    format!("another program, or the kernel, already answers class {class}; stop it, or choose another port"),
                ),
                Some(libc::EPROTONOSUPPORT) => self.error(
                    ErrorKind::Unsupported,
                    format!("no queue pair for class {class}; use a physical InfiniBand port"),
                ),
                _ => self.failure(&format!("bind class {class}"), cause),
            }),
        }
    }

    /// Registers `binding` in place of the agents that it `replaces`, or changes nothing.
    fn rebind(&self, binding: &Binding, replaces: impl Fn(&Binding) -> bool) -> Result<()> {
        // The kernel gives one errno for a faulty binding and for a clash.
        binding.check().map_err(|error| error.context(&self.name))?;
        let mut agents = self.agents.write();
        // Registering anew would cancel the requests that are in flight.
        let earlier = self.unregister(&mut agents, |old| replaces(old) && old != binding);
        if agents.iter().any(|agent| agent.binding == *binding) {
            return Ok(());
        }
        let agent = self.register(binding).inspect_err(|_| {
            agents.extend(earlier.iter().filter_map(|old| self.register(old).ok()));
        })?;
        agents.push(agent);
        Ok(())
    }

    fn unregister(
        &self,
        agents: &mut Vec<Agent>,
        is_meant: impl Fn(&Binding) -> bool,
    ) -> Vec<Binding> {
        let end = |agent: Agent| {
            self.device(agent.binding.class).unregister(agent.number);
            agent.binding
        };
        agents
            .extract_if(.., |agent| is_meant(&agent.binding))
            .map(end)
            .collect()
    }

    fn pkey_index(&self, to: &Address, class: Class) -> Result<u16> {
        if let Some(index) = to.pkey_index {
            return Ok(index);
        }
        if class.is_smp() {
            return Ok(0);
        }
        let cached = *self.default_pkey_index.lock();
        match cached {
            Some((index, read_at)) if read_at.elapsed() < PKEY_INDEX_LIFE => Ok(index),
            _ => Ok(default_index(&self.pkeys()?)),
        }
    }

    /// Says why the kernel gave EINVAL for a message whose size is right.
    fn explain_refusal(&self, mad: &[u8], is_rmpp: bool) -> Result<()> {
        let smp = Smp::read_padded(mad);
        let port = &self.device(smp.class()).port;
        let first_hop = smp.initial_path()[1];
        if smp.method().is_response() {
            // The client asked again while the first answer is still on its way.
            return match is_rmpp {
                true => Ok(()),
                false => Err(self.error(
                    ErrorKind::Invalid,
                    "the kernel refuses the reply's address or route",
                )),
            };
        }
        if smp.class() == Class::SUBNET_DIRECTED
            && smp.hop_count() > 0
            && smp.dr_slid() == Lid::PERMISSIVE
            && port.node_type != NodeType::SWITCH
            && first_hop != port.number
        {
            let message = format!(
                "a directed route must leave by port {}, not {first_hop}",
                port.number
            );
            return Err(self.error(ErrorKind::Invalid, message));
        }
        let message = format!(
            "transaction {:#x} is still in flight, or its address is not valid",
            smp.transaction_id() as u32
        );
        Err(self.error(ErrorKind::Busy, message))
    }
}

impl Port for UmadPort {
    fn attributes(&self) -> Result<PortAttributes> {
        let now = |device: &Device| {
            let ports = self.library.ports(&device.port.adapter);
            let ports = ports.map_err(|cause| self.failure("read the port", cause))?;
            let found = ports
                .into_iter()
                .find(|port| port.number == device.port.number);
            found.ok_or_else(|| self.error(ErrorKind::Closed, "the port is gone"))
        };
        let mut port = LocalPort {
            main: now(&self.devices[0])?,
            separate_qp0: self.devices.get(1).map(now).transpose()?,
        };
        port.main.adapter_index = self.devices[0].port.adapter_index;
        Ok(port.attributes(&self.library))
    }

    fn pkeys(&self) -> Result<Vec<PKey>> {
        let pkeys = self.library.pkeys(&self.devices[0].port);
        let pkeys = pkeys.map_err(|cause| self.failure("read the P_Key table", cause))?;
        let index = default_index(&pkeys);
        *self.default_pkey_index.lock() = Some((index, Instant::now()));
        Ok(pkeys)
    }

    fn bind(&self, binding: &Binding) -> Result<()> {
        self.rebind(binding, |old| old.shares_class(binding))
    }

    fn bind_beside(&self, binding: &Binding) -> Result<()> {
        self.rebind(binding, |old| {
            old.shares_class(binding) && old.oui == binding.oui
        })
    }

    fn unbind(&self, class: Class, version: u8) -> Result<()> {
        self.unregister(&mut self.agents.write(), |old| {
            (old.class, old.version) == (class, version)
        });
        Ok(())
    }

    fn wake(&self) -> Result<()> {
        let unsupported = || self.error(ErrorKind::Unsupported, "nothing ends a wait on ibsim");
        let bell = self.bell.as_ref().ok_or_else(unsupported)?;
        rustix::io::write(bell, &1u64.to_ne_bytes()).map_err(io::Error::from)?;
        Ok(())
    }

    fn set_is_sm(&self, on: bool) -> Result<()> {
        let mut held = self.is_sm.lock();
        if !on {
            *held = None;
        } else if self.issm_path.is_empty() {
            return Err(self.error(
                ErrorKind::Unsupported,
                "no issm device, so no subnet manager can run here",
            ));
        } else if held.is_none() {
            *held = Some(IsSm::take(&self.issm_path).map_err(|error| error.context(&self.name))?);
        }
        Ok(())
    }

    fn send(&self, to: &Address, mad: &[u8], reply_within: Duration) -> Result<()> {
        let header =
            Header::read(mad).map_err(|cause| self.error(ErrorKind::Invalid, cause.to_string()))?;
        let class = header.class();
        let envelope = Envelope::to(to, self.pkey_index(to, class)?);
        let agents = self.agents.read();
        let agent = (agents.iter().filter(|agent| agent.binding.class == class))
            .min_by_key(|agent| agent.binding.misfit(mad))
            .ok_or_else(|| self.error(ErrorKind::Invalid, format!("class {class} is not bound")))?;

        let is_rmpp = agent.binding.rmpp && RmppHeader::read(mad).is_ok_and(|rmpp| rmpp.active());
        if !is_rmpp && mad.len() > MAD_SIZE {
            let message = format!("a MAD of {} bytes needs RMPP, bound and active", mad.len());
            return Err(self.error(ErrorKind::Invalid, message));
        }
        // Clients count a table's records by its length, so that must stay exact.
        let length = if is_rmpp {
            mad.len().max(class.data_offset())
        } else {
            MAD_SIZE
        };
        let timeout = if header.method().is_response() {
            Duration::ZERO
        } else {
            reply_within
        };
        let retries = if is_rmpp && timeout.is_zero() {
            RMPP_RETRIES
        } else {
            0
        };
        match self
            .device(class)
            .send(agent.number, envelope, mad, length, timeout, retries)
        {
            Ok(()) => Ok(()),
            Err(cause) if cause.raw_os_error() == Some(libc::EINVAL) => {
                self.explain_refusal(mad, is_rmpp)
            }
            Err(cause) => Err(self.failure("send", cause)),
        }
    }

    fn receive(&self, buffer: &mut [u8], wait: Duration) -> Result<Received> {
        if buffer.len() < MAD_SIZE {
            return Err(self.error(ErrorKind::Invalid, "a receive buffer needs 256 bytes"));
        }
        let received = self
            .reader
            .lock()
            .receive(&self.devices, self.bell.as_ref(), buffer, wait);
        received.map_err(|cause| self.failure("receive", cause))
    }
}

impl Drop for UmadPort {
    /// IsSM goes first, so that no other manager's query finds it set and nobody answering.
    fn drop(&mut self) {
        *self.is_sm.get_mut() = None;
        self.unregister(&mut self.agents.write(), |_| true);
    }
}

/// Where the default partition is: as a full member if the table has that, else as a limited one.
fn default_index(pkeys: &[PKey]) -> u16 {
    let find = |wanted| pkeys.iter().position(|&pkey| pkey == wanted);
    find(PKey::DEFAULT)
        .or(find(PKey::DEFAULT.base()))
        .unwrap_or(0) as u16
}
