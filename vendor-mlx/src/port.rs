//! An open port.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded, select_biased};
use parking_lot::Mutex;
use rsm_plugin::{Binding, Error, ErrorKind, Port, PortAttributes, Received, Result};
use rsm_wire::{Address, Class, Header, MAD_SIZE, Mad, PKey, RmppHeader, RmppType};

use crate::ib_mgt::{Handle, Handles, QueuePair};
use crate::intake::{self, Intake, Message, QUEUE_LENGTH, Work};
use crate::library::{Folder, warn_of};
use crate::rmpp::MAX_HELD;
use crate::vapi::{Hca, name_of};

/// A port opened through VAPI and IB_MGT.
pub struct MlxPort {
    name: String,
    number: u8,
    /// Whether we set IsSM. Its lock also puts changes of the bindings in order.
    is_sm: Mutex<bool>,
    intake: Arc<Intake>,
    inbox: Receiver<Message>,
    /// Ends a wait for the inbox.
    bell: (Sender<()>, Receiver<()>),
    /// A message that did not fit the caller's buffer.
    held: Mutex<Option<Message>>,
    worker: Option<JoinHandle<()>>,
    handles: Arc<Handles>,
    /// Last, so that it is released after the handles.
    hca: Hca,
}

impl MlxPort {
    pub(crate) fn open(folder: &Folder, hca: Hca, number: u8) -> Result<Self> {
        let open = |queue_pair| Handle::open(folder, &hca.id, number, queue_pair);
        let handles = Arc::new(Handles([open(QueuePair::Smi)?, open(QueuePair::Gsi)?]));
        let (to_inbox, inbox) = bounded(QUEUE_LENGTH);
        let (to_worker, queue) = bounded(QUEUE_LENGTH);
        let intake = Arc::new(Intake {
            bindings: Default::default(),
            tag: new_tag(),
            inbox: to_inbox.clone(),
            worker: to_worker,
        });
        let gids = hca.gids(number)?;
        for handle in &handles.0 {
            let intake = Arc::clone(&intake);
            handle.listen(
                gids.clone(),
                Box::new(move |from, mad| intake.take(from, mad)),
            )?;
        }
        let shared = Arc::clone(&handles);
        let worker = thread::Builder::new().name("rsm-mlx-rmpp".into());
        let worker = worker.spawn(move || intake::work(&shared, &queue, &to_inbox))?;
        Ok(Self {
            name: format!("{} port {number}", name_of(&hca.id)),
            number,
            is_sm: Mutex::default(),
            intake,
            inbox,
            bell: bounded(1),
            held: Mutex::default(),
            worker: Some(worker),
            handles,
            hca,
        })
    }

    fn named<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.context(&self.name))
    }

    /// Whether IB_MGT already gives us the class. It binds both SMP classes, and all versions, as one.
    fn holds(&self, class: Class) -> bool {
        let bindings = self.intake.bindings.read();
        bindings
            .iter()
            .any(|binding| binding.class == class || (binding.class.is_smp() && class.is_smp()))
    }

    fn rebind(&self, binding: &Binding, replaces: impl Fn(&Binding) -> bool) -> Result<()> {
        self.named(binding.check())?;
        let _in_order = self.is_sm.lock();
        let class = binding.class;
        if !self.holds(class) {
            let bound = self.handles.of(class).bind(class);
            self.named(bound.map_err(|error| error.context(format_args!("class {class}"))))?;
        }
        let mut bindings = self.intake.bindings.write();
        bindings.retain(|old| !replaces(old));
        bindings.push(*binding);
        Ok(())
    }

    fn next_message(&self, wait: Duration) -> Option<Message> {
        select_biased! {
            recv(self.inbox) -> message => message.ok(),
            recv(self.bell.1) -> _ => None,
            default(wait) => None,
        }
    }

    fn send_unnamed(&self, to: &Address, message: &[u8]) -> Result<()> {
        let header = Header::read(message).map_err(|cause| Error::invalid(cause.to_string()))?;
        let class = header.class();
        let binding = {
            let bindings = self.intake.bindings.read();
            let of_class = bindings.iter().filter(|binding| binding.class == class);
            of_class
                .min_by_key(|binding| binding.misfit(message))
                .copied()
        };
        let binding =
            binding.ok_or_else(|| Error::invalid(format!("class {class} is not bound")))?;
        let is_request = !header.method().is_response();
        if is_request && !class.is_smp() && to.pkey_index.is_some_and(|index| index != 0) {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "IB_MGT can send only with P_Key index 0",
            ));
        }

        let rmpp = RmppHeader::read_padded(message);
        let is_rmpp = class.has_rmpp() && rmpp.active();
        // A caller that runs RMPP itself acknowledges a reply with the request's method.
        let is_control = is_rmpp && !binding.rmpp && rmpp.rmpp_type() != RmppType::DATA;
        let stamp = |bytes: &mut [u8]| {
            if is_request && !is_control {
                bytes[8..12].copy_from_slice(&self.intake.tag.to_be_bytes());
            }
        };
        let limit = if is_rmpp && binding.rmpp {
            MAX_HELD
        } else {
            MAD_SIZE
        };
        if message.len() > limit {
            let length = message.len();
            return Err(Error::invalid(format!(
                "a MAD of {length} bytes needs RMPP, bound and active, and at most {MAX_HELD} bytes"
            )));
        }
        if is_rmpp && binding.rmpp {
            let mut message = message.to_vec();
            message.resize(message.len().max(class.data_offset()), 0);
            stamp(&mut message);
            let queued = self.intake.worker.try_send(Work::Send((*to, message)));
            return queued
                .map_err(|_| Error::new(ErrorKind::Busy, "too many RMPP messages are waiting"));
        }
        let mut mad = Mad::read_padded(message);
        stamp(mad.as_bytes_mut());
        self.handles.of(class).send(to, mad)
    }
}

/// Nothing else tells one process's transactions from another's. A process ID has at most 22 bits.
fn new_tag() -> u32 {
    static OPENED: AtomicU32 = AtomicU32::new(0);
    OPENED.fetch_add(1, Ordering::Relaxed) << 22 | std::process::id()
}

impl Port for MlxPort {
    fn attributes(&self) -> Result<PortAttributes> {
        self.named(self.hca.port(self.number))
    }

    fn pkeys(&self) -> Result<Vec<PKey>> {
        self.named(self.hca.pkeys(self.number))
    }

    fn bind(&self, binding: &Binding) -> Result<()> {
        self.rebind(binding, |old| old.shares_class(binding))
    }

    fn bind_beside(&self, binding: &Binding) -> Result<()> {
        self.rebind(binding, |old| {
            old.shares_class(binding) && old.oui == binding.oui
        })
    }

    fn wake(&self) -> Result<()> {
        let _ = self.bell.0.try_send(());
        Ok(())
    }

    fn unbind(&self, class: Class, version: u8) -> Result<()> {
        let _in_order = self.is_sm.lock();
        let was_held = self.holds(class);
        self.intake
            .bindings
            .write()
            .retain(|old| (old.class, old.version) != (class, version));
        if was_held && !self.holds(class) {
            self.named(self.handles.of(class).unbind(class))?;
        }
        Ok(())
    }

    fn set_is_sm(&self, on: bool) -> Result<()> {
        let mut is_sm = self.is_sm.lock();
        if *is_sm != on {
            self.named(self.hca.set_is_sm(self.number, on))?;
            *is_sm = on;
        }
        Ok(())
    }

    fn send(&self, to: &Address, mad: &[u8], _: Duration) -> Result<()> {
        self.named(self.send_unnamed(to, mad))
    }

    fn receive(&self, buffer: &mut [u8], wait: Duration) -> Result<Received> {
        let mut held = self.held.lock();
        let Some((from, message)) = held.take().or_else(|| self.next_message(wait)) else {
            return Ok(Received::Nothing);
        };
        let len = message.len();
        let Some(room) = buffer.get_mut(..len) else {
            *held = Some((from, message));
            return Ok(Received::TooLarge { len });
        };
        room.copy_from_slice(&message);
        Ok(Received::Mad { from, len })
    }
}

impl Drop for MlxPort {
    fn drop(&mut self) {
        warn_of(self.set_is_sm(false));
        let _ = self.intake.worker.send(Work::Stop);
        if let Some(worker) = self.worker.take() {
            let _ = worker.join();
        }
        let bindings = self.intake.bindings.read().clone();
        for binding in bindings {
            warn_of(self.unbind(binding.class, binding.version));
        }
    }
}
