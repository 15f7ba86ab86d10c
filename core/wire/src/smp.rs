//! Subnet management packets, LID-routed and directed (IBA vol. 1, 14.2.1).

use std::fmt;

use crate::{AttributeId, Class, Lid, Mad, Method, Status};

mad_layout! {
    /// An SMP. The directed-route fields are reserved in a LID-routed one.
    Smp[256] status {
        /// The D bit: set in a directed reply.
        returning: bool = (4, 0, 1),
        status: Status = (4, 1, 15),
        hop_pointer: u8 = (6, 0, 8),
        hop_count: u8 = (7, 0, 8),
    } {
        m_key: u64 = (24, 0, 64),
        dr_slid: Lid = (32, 0, 16),
        dr_dlid: Lid = (34, 0, 16),
        data: [u8; 64] = (64, 0, 512),
        /// Entry 0 is unused.
        initial_path: [u8; 64] = (128, 0, 512),
        return_path: [u8; 64] = (192, 0, 512),
    }
}

impl Smp {
    /// The class version of both SMP classes.
    pub const VERSION: u8 = 1;

    /// A request to be sent to a LID.
    pub fn lid_routed(method: Method, attribute: AttributeId, modifier: u32) -> Self {
        Self::default()
            .with_base_version(1)
            .with_class(Class::SUBNET_LID_ROUTED)
            .with_class_version(Self::VERSION)
            .with_method(method)
            .with_attribute(attribute)
            .with_modifier(modifier)
    }

    /// A request that follows `path` all the way.
    pub fn directed(
        method: Method,
        attribute: AttributeId,
        modifier: u32,
        path: &DirectedPath,
    ) -> Self {
        let mut smp = Self::lid_routed(method, attribute, modifier);
        smp.set_class(Class::SUBNET_DIRECTED);
        smp.set_dr_slid(Lid::PERMISSIVE);
        smp.set_dr_dlid(Lid::PERMISSIVE);
        smp.set_hop_count(path.hops);
        smp.0[129..192].copy_from_slice(&path.ports);
        smp
    }

    /// A copy whose data is `attribute`, padded with zeroes.
    #[must_use]
    pub fn with_payload(mut self, attribute: impl AsRef<[u8]>) -> Self {
        let attribute = attribute.as_ref();
        let shared = attribute.len().min(64);
        self.0[64..128].fill(0);
        self.0[64..][..shared].copy_from_slice(&attribute[..shared]);
        self
    }

    /// The reply to this request. The hop pointer and return path stay as they arrived, or the reply
    /// would never leave a real host.
    #[must_use]
    pub fn reply(&self, status: Status) -> Self {
        self.with_method(self.method().response())
            .with_returning(self.class() == Class::SUBNET_DIRECTED)
            .with_status(status)
    }
}

impl From<Smp> for Mad {
    fn from(smp: Smp) -> Self {
        smp.0.into()
    }
}

impl From<Mad> for Smp {
    fn from(mad: Mad) -> Self {
        Self(*mad.as_bytes())
    }
}

/// The ports by which a directed SMP leaves each node on its way.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DirectedPath {
    hops: u8,
    ports: [u8; Self::MAX_HOPS],
}

impl DirectedPath {
    /// The most hops that an SMP has room for.
    pub const MAX_HOPS: usize = 63;

    /// The path to the sender's own node.
    pub const LOCAL: Self = Self {
        hops: 0,
        ports: [0; Self::MAX_HOPS],
    };

    /// The path that goes on through `port`; `None` past [`Self::MAX_HOPS`].
    #[must_use]
    pub fn then(mut self, port: u8) -> Option<Self> {
        *self.ports.get_mut(usize::from(self.hops))? = port;
        self.hops += 1;
        Some(self)
    }

    /// The path through `ports`; `None` past [`Self::MAX_HOPS`].
    pub fn through(ports: &[u8]) -> Option<Self> {
        ports
            .iter()
            .try_fold(Self::LOCAL, |path, &port| path.then(port))
    }

    /// One port for each hop.
    pub fn ports(&self) -> &[u8] {
        &self.ports[..usize::from(self.hops)]
    }
}

impl fmt::Display for DirectedPath {
    /// As `smpquery -D` takes it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("0")?;
        self.ports()
            .iter()
            .try_for_each(|port| write!(f, ",{port}"))
    }
}

debug_as_display!(DirectedPath);
