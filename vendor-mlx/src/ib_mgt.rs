//! IB_MGT: single packets on QP0 and QP1.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::RwLock;
use rsm_plugin::{ErrorKind as Kind, Result};
use rsm_wire::{Address, Class, Gid, GlobalRoute, Lid, MAD_SIZE, Mad};

use crate::library::{self, Codes, Folder, functions};
use crate::vapi::HcaId;

type OnReceive = unsafe extern "C" fn(u32, *mut c_void, *const [u8; MAD_SIZE], *const Descriptor);
type OnSent = extern "C" fn(u32, u64, i32, *mut c_void);

functions! {
    Calls in "libib_mgt.so" {
        IB_MGT_get_handle(*const u8, u8, u32, *mut u32);
        IB_MGT_release_handle(u32);
        IB_MGT_bind_sm(u32);
        IB_MGT_unbind_sm(u32);
        IB_MGT_bind_gsi_class(u32, u8);
        IB_MGT_unbind_gsi_class(u32, u8);
        IB_MGT_reg_cb(u32, Option<OnReceive>, *mut c_void, Option<OnSent>, *mut c_void, u32);
        IB_MGT_send_mad(u32, *mut u8, *const Vector, u64, u32);
        IB_MGT_send_mad_to_qp(u32, *mut u8, *const Vector, u64, u32, u32);
    }
}

const CODES: Codes = &[
    (-255, "IB_MGT_EHNDL", Kind::Closed, "the handle is gone"),
    (-254, "IB_MGT_EGEN", Kind::Other, "the driver failed"),
    (
        -253,
        "IB_MGT_EBUSY",
        Kind::Busy,
        "another program holds it; stop that, or choose another port",
    ),
    (-252, "IB_MGT_EDEV", Kind::NotFound, "no such adapter"),
    (-251, "IB_MGT_EPORT", Kind::NotFound, "no such port"),
    (
        -250,
        "IB_MGT_EAGAIN",
        Kind::Busy,
        "out of resources for now",
    ),
    (-249, "IB_MGT_ESEND", Kind::Other, "the packet was not sent"),
    (
        -248,
        "IB_MGT_EINVALID_PACKET",
        Kind::Invalid,
        "the packet is not valid",
    ),
    (
        -247,
        "IB_MGT_TIMEOUT",
        Kind::TimedOut,
        "the adapter did not answer",
    ),
    (
        -246,
        "IB_MGT_EMASK_EMPTY",
        Kind::Invalid,
        "no callback was chosen",
    ),
    (
        -245,
        "IB_MGT_WOULD_BLOCK",
        Kind::Busy,
        "it would have to wait",
    ),
    (-244, "IB_MGT_INTERRUPT", Kind::Other, "interrupted"),
    (-243, "IB_MGT_ECB", Kind::Busy, "a callback is already set"),
    (-242, "IB_MGT_EMALLOC", Kind::Other, "out of memory"),
    (
        -241,
        "IB_MGT_ENOSYS",
        Kind::Unsupported,
        "the driver cannot do this",
    ),
    (
        -240,
        "IB_MGT_UL_RETRY",
        Kind::Busy,
        "the driver asks for another try",
    ),
    (
        -239,
        "IB_MGT_ECLASS",
        Kind::Invalid,
        "the class is not valid here",
    ),
    (
        -238,
        "IB_MGT_EPERM",
        Kind::Denied,
        "not permitted; run as root",
    ),
    (
        -237,
        "IB_MGT_ESYSCALL",
        Kind::Unavailable,
        "the driver cannot be reached; load it",
    ),
    (
        -236,
        "IB_MGT_EFATAL",
        Kind::Closed,
        "the adapter has failed; restart its driver",
    ),
];

const BOTH_CALLBACKS: u32 = 3;
const DO_NOT_WAIT: u32 = 0;

/// `IB_ud_av_t`.
#[repr(C)]
struct Vector {
    sl: u8,
    lid: u16,
    path_bits: u8,
    inter_packet_delay: u8,
    has_grh: u8,
    traffic_class: u8,
    flow_label: u32,
    hop_limit: u8,
    gid_index: u8,
    gid: [u8; 16],
}

/// `IB_grh_t`.
#[repr(C)]
struct Grh {
    ip_version: u8,
    traffic_class: u8,
    flow_label: u32,
    payload_length: u16,
    next_header: u8,
    hop_limit: u8,
    source: [u8; 16],
    destination: [u8; 16],
}

/// `IB_MGT_mad_rcv_desc_t`.
#[repr(C)]
struct Descriptor {
    work_request: u64,
    lid: u16,
    sl: u8,
    qp: u32,
    path_bits: u8,
    has_grh: u8,
    grh: Grh,
    pkey_index: u32,
    status: i32,
}

const _: () =
    assert!(size_of::<Vector>() == 32 && size_of::<Grh>() == 44 && size_of::<Descriptor>() == 72);

/// Takes each packet, on a thread of the library.
pub(crate) type Sink = Box<dyn Fn(Address, Mad) + Send + Sync>;

struct Listener {
    sink: Sink,
    /// The port's own, to answer from the one that was addressed.
    gids: Vec<Gid>,
}

/// Callbacks get a key into this in place of a pointer, since nothing says that the library makes no
/// call after a callback's removal.
static LISTENERS: RwLock<BTreeMap<usize, Listener>> = RwLock::new(BTreeMap::new());
static NEXT_KEY: AtomicUsize = AtomicUsize::new(1);

unsafe extern "C" fn on_receive(
    _: u32,
    key: *mut c_void,
    mad: *const [u8; MAD_SIZE],
    descriptor: *const Descriptor,
) {
    // SAFETY: the library keeps both valid until this returns.
    let (Some(mad), Some(descriptor)) = (unsafe { (mad.as_ref(), descriptor.as_ref()) }) else {
        return;
    };
    let _ = catch_unwind(AssertUnwindSafe(|| {
        if let (0, Some(listener)) = (descriptor.status, LISTENERS.read().get(&key.addr())) {
            let mad = Mad::from(*mad);
            (listener.sink)(descriptor.sender(mad.class(), &listener.gids), mad);
        }
    }));
}

/// With this registered, a send returns at once. A failed one is a lost packet.
extern "C" fn on_sent(_: u32, _: u64, status: i32, _: *mut c_void) {
    if status != 0 {
        let _ = catch_unwind(|| log::debug!("a send ended with completion status {status}"));
    }
}

impl Descriptor {
    fn sender(&self, class: Class, gids: &[Gid]) -> Address {
        let mut address = Address::smp(Lid(self.lid));
        if !class.is_smp() {
            let addressed = Gid(u128::from_be_bytes(self.grh.destination));
            address = Address::gsi(Lid(self.lid));
            address.qp = self.qp;
            address.pkey_index = Some(self.pkey_index as u16);
            address.global = (self.has_grh != 0).then(|| GlobalRoute {
                gid: Gid(u128::from_be_bytes(self.grh.source)),
                gid_index: gids.iter().position(|&gid| gid == addressed).unwrap_or(0) as u8,
                // What arrived is what the routers left of it, which may not last the way back.
                hop_limit: u8::MAX,
                traffic_class: self.grh.traffic_class,
                flow_label: self.grh.flow_label,
            });
        }
        address.sl = self.sl;
        address.path_bits = self.path_bits;
        address
    }
}

macro_rules! call {
    ($handle:expr, $function:ident($($argument:expr),*)) => {
        library::check(CODES, stringify!($function), ($handle.calls.$function)($handle.number, $($argument),*))
    };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum QueuePair {
    Smi = 0,
    Gsi = 1,
}

/// One queue pair of a port. Unbind before dropping it: a release does not.
pub(crate) struct Handle {
    calls: Calls,
    number: u32,
    queue_pair: QueuePair,
    key: usize,
}

impl Handle {
    pub(crate) fn open(
        folder: &Folder,
        id: &HcaId,
        port: u8,
        queue_pair: QueuePair,
    ) -> Result<Self> {
        let calls = Calls::load(folder)?;
        let mut number = 0;
        // SAFETY: the ID ends in NUL, and the number is a live integer.
        let code =
            unsafe { (calls.IB_MGT_get_handle)(id.as_ptr(), port, queue_pair as u32, &mut number) };
        library::check(CODES, "IB_MGT_get_handle", code)?;
        Ok(Self {
            calls,
            number,
            queue_pair,
            key: NEXT_KEY.fetch_add(1, Ordering::Relaxed),
        })
    }

    pub(crate) fn listen(&self, gids: Vec<Gid>, sink: Sink) -> Result<()> {
        LISTENERS.write().insert(self.key, Listener { sink, gids });
        let key = ptr::without_provenance_mut(self.key);
        // SAFETY: the callbacks have the header's types, and never read through their context.
        unsafe {
            call!(
                self,
                IB_MGT_reg_cb(Some(on_receive), key, Some(on_sent), key, BOTH_CALLBACKS)
            )
        }
    }

    /// Takes a whole class; on QP0, both SMP classes.
    pub(crate) fn bind(&self, class: Class) -> Result<()> {
        // SAFETY: no memory is passed.
        unsafe {
            match self.queue_pair {
                QueuePair::Smi => call!(self, IB_MGT_bind_sm()),
                QueuePair::Gsi => call!(self, IB_MGT_bind_gsi_class(class.0)),
            }
        }
    }

    pub(crate) fn unbind(&self, class: Class) -> Result<()> {
        // SAFETY: no memory is passed.
        unsafe {
            match self.queue_pair {
                QueuePair::Smi => call!(self, IB_MGT_unbind_sm()),
                QueuePair::Gsi => call!(self, IB_MGT_unbind_gsi_class(class.0)),
            }
        }
    }

    pub(crate) fn send(&self, to: &Address, mut mad: Mad) -> Result<()> {
        let is_gsi = self.queue_pair == QueuePair::Gsi;
        let global = to.global.filter(|_| is_gsi);
        let route = global.unwrap_or_default();
        let vector = Vector {
            sl: if is_gsi { to.sl } else { 0 },
            lid: to.lid.0,
            path_bits: to.path_bits,
            inter_packet_delay: 0,
            has_grh: global.is_some().into(),
            traffic_class: route.traffic_class,
            flow_label: route.flow_label,
            hop_limit: route.hop_limit,
            gid_index: route.gid_index,
            gid: route.gid.0.to_be_bytes(),
        };
        let bytes = mad.as_bytes_mut().as_mut_ptr();
        // SAFETY: the library copies 256 bytes and the vector before it returns.
        unsafe {
            match self.queue_pair {
                QueuePair::Smi => call!(self, IB_MGT_send_mad(bytes, &vector, 0, DO_NOT_WAIT)),
                QueuePair::Gsi => call!(
                    self,
                    IB_MGT_send_mad_to_qp(bytes, &vector, 0, DO_NOT_WAIT, to.qp)
                ),
            }
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let listener = LISTENERS.write().remove(&self.key);
        let nothing = ptr::null_mut();
        // SAFETY: no memory is passed, and nobody can use the handle after this.
        unsafe {
            if listener.is_some() {
                library::warn_of(call!(
                    self,
                    IB_MGT_reg_cb(None, nothing, None, nothing, BOTH_CALLBACKS)
                ));
            }
            library::warn_of(call!(self, IB_MGT_release_handle()));
        }
    }
}

/// A port's handles for QP0 and QP1.
pub(crate) struct Handles(pub(crate) [Handle; 2]);

impl Handles {
    pub(crate) fn of(&self, class: Class) -> &Handle {
        &self.0[usize::from(!class.is_smp())]
    }
}
