use std::time::Duration;

use rsm_wire::{
    Address, AttributeId, Class, Guid, Header, Lid, Method, NodeType, PKey, PhysicalState,
    PortState, Rate, oui_of,
};

use crate::{Error, ErrorKind, Options, Result};

/// A way to reach local InfiniBand ports: a driver's library, or a simulator.
pub trait Transport: Send + Sync + Sized + 'static {
    /// An open port. The host drops every port before it drops the transport.
    type Port: Port;

    /// Makes the transport, or says what is missing.
    fn new(options: &Options) -> Result<Self>;

    /// Every local port, usable or not, adapter by adapter.
    fn ports(&self) -> Result<Vec<PortAttributes>>;

    /// Opens one of the ports that [`Transport::ports`] listed.
    fn open(&self, port: &PortAttributes) -> Result<Self::Port>;
}

/// An open port. One thread receives, while any thread may call the other methods.
///
/// Dropping it gives up its bindings and IsSM.
pub trait Port: Send + Sync + 'static {
    /// The port as it is now.
    fn attributes(&self) -> Result<PortAttributes>;

    /// The port's P_Key table as it is now, by index.
    fn pkeys(&self) -> Result<Vec<PKey>>;

    /// Lets the port send a class, and receive its replies and the binding's requests.
    ///
    /// Binding a class and version again replaces the earlier binding. A method that somebody
    /// else holds is an error of kind [`ErrorKind::Busy`].
    fn bind(&self, binding: &Binding) -> Result<()>;

    /// Undoes [`Port::bind`].
    fn unbind(&self, class: Class, version: u8) -> Result<()>;

    /// Sets or clears IsSM in the port's capability mask.
    fn set_is_sm(&self, on: bool) -> Result<()>;

    /// Sends a whole message, once; the transport segments it where RMPP is active.
    ///
    /// `reply_within` is zero when no reply is expected. The transport may replace the upper 32
    /// bits of a request's transaction ID.
    fn send(&self, to: &Address, mad: &[u8], reply_within: Duration) -> Result<()>;

    /// Waits up to `wait` for a whole message. `buffer` holds at least 256 bytes.
    fn receive(&self, buffer: &mut [u8], wait: Duration) -> Result<Received>;

    /// Reads an SMP attribute from the device itself, with no SMP and no M_Key check.
    ///
    /// Only a device that leaves subnet management to an agent in software offers this.
    fn read_device(&self, attribute: AttributeId, modifier: u32) -> Result<[u8; 64]> {
        let _ = (attribute, modifier);
        Err(no_device())
    }

    /// Tells the device how an SMP attribute stands after its agent accepted a Set.
    fn write_device(&self, attribute: AttributeId, modifier: u32, data: &[u8; 64]) -> Result<()> {
        let _ = (attribute, modifier, data);
        Err(no_device())
    }

    /// Ends the wait of the [`Port::receive`] that is under way, or else of the next one that waits.
    ///
    /// If this fails as the port is opened, the host leaves long waits to a thread of their own.
    fn wake(&self) -> Result<()> {
        Err(lacks("wake"))
    }

    /// As [`Port::bind`], but it replaces only a binding with the same OUI, so that vendors can
    /// share a class. `bind` and `unbind` end them all.
    fn bind_beside(&self, binding: &Binding) -> Result<()> {
        let _ = binding;
        Err(lacks("bind_beside"))
    }
}

/// Inside `impl Port`, writes the named methods as calls of the port in a field.
///
/// [`BuiltIn`](crate::BuiltIn) has an example.
#[macro_export]
macro_rules! delegate {
    ($field:tt: $($method:ident),+ $(,)?) => { $($crate::delegate!(@$method $field);)+ };
    (@attributes $field:tt) => { $crate::delegate!(@$field attributes() -> $crate::PortAttributes); };
    (@pkeys $field:tt) => { $crate::delegate!(@$field pkeys() -> ::std::vec::Vec<$crate::wire::PKey>); };
    (@bind $field:tt) => { $crate::delegate!(@$field bind(binding: &$crate::Binding) -> ()); };
    (@bind_beside $field:tt) => { $crate::delegate!(@$field bind_beside(binding: &$crate::Binding) -> ()); };
    (@unbind $field:tt) => { $crate::delegate!(@$field unbind(class: $crate::wire::Class, version: u8) -> ()); };
    (@set_is_sm $field:tt) => { $crate::delegate!(@$field set_is_sm(on: bool) -> ()); };
    (@wake $field:tt) => { $crate::delegate!(@$field wake() -> ()); };
    (@send $field:tt) => {
        $crate::delegate!(@$field send(to: &$crate::wire::Address, mad: &[u8], within: ::std::time::Duration) -> ());
    };
    (@receive $field:tt) => {
        $crate::delegate!(@$field receive(buffer: &mut [u8], wait: ::std::time::Duration) -> $crate::Received);
    };
    (@read_device $field:tt) => {
        $crate::delegate!(@$field read_device(id: $crate::wire::AttributeId, modifier: u32) -> [u8; 64]);
    };
    (@write_device $field:tt) => {
        $crate::delegate!(@$field write_device(id: $crate::wire::AttributeId, modifier: u32, data: &[u8; 64]) -> ());
    };
    (@$field:tt $name:ident($($argument:ident: $type:ty),*) -> $output:ty) => {
        fn $name(&self, $($argument: $type),*) -> $crate::Result<$output> {
            self.$field.$name($($argument),*)
        }
    };
}

pub(crate) fn lacks(call: &str) -> Error {
    let message = format!("the transport has no `{call}`");
    Error::new(ErrorKind::Unsupported, message)
}

pub(crate) fn no_device() -> Error {
    Error::new(
        ErrorKind::Unsupported,
        "this transport gives an agent no access to the device",
    )
}

/// What [`Port::receive`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Received {
    /// A message, at the start of the buffer.
    Mad {
        /// The sender; a reply goes to this address unchanged.
        from: Address,
        /// Its length in bytes.
        len: usize,
    },
    /// A request of ours that got no reply. A transport need not report these.
    Expired {
        /// Where it was sent.
        to: Address,
        /// How much of it is in the buffer: at least its 24-byte header.
        len: usize,
    },
    /// The next message does not fit the buffer, and stays queued.
    TooLarge {
        /// The room that it needs.
        len: usize,
    },
    /// Nothing arrived in time.
    Nothing,
}

/// A management class that a port sends, and the requests of it that the port takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Binding {
    /// The management class.
    pub class: Class,
    /// The class version.
    pub version: u8,
    /// Incoming requests: bit n is method n. Zero makes a pure client.
    pub methods: u128,
    /// The vendor's OUI for classes 0x30 to 0x4F, and zero otherwise.
    pub oui: u32,
    /// Whether the transport segments and reassembles this class's long messages.
    pub rmpp: bool,
}

impl Binding {
    /// A pure client, with RMPP if the class has it.
    pub const fn new(class: Class, version: u8) -> Self {
        Self {
            class,
            version,
            methods: 0,
            oui: 0,
            rmpp: class.has_rmpp(),
        }
    }

    /// The pure client that can send a message.
    pub fn client_for(mad: &[u8]) -> Self {
        let header = Header::read_padded(mad);
        Self::new(header.class(), header.class_version()).with_oui(oui_of(mad))
    }

    /// Also takes requests with these methods.
    #[must_use]
    pub const fn with_methods(mut self, methods: &[Method]) -> Self {
        self.methods |= method_mask(methods);
        self
    }

    /// Sets the vendor's OUI.
    #[must_use]
    pub const fn with_oui(mut self, oui: u32) -> Self {
        self.oui = oui;
        self
    }

    /// Refuses what no port can bind, with the cause. A transport calls it first in [`Port::bind`].
    pub fn check(&self) -> Result<()> {
        let class = self.class;
        let fault = if !matches!(class.0, 0x01..=0x4F | 0x81) {
            "is no management class, which is 0x01 to 0x4f, or 0x81"
        } else if self.rmpp && !class.has_rmpp() {
            "has no RMPP"
        } else if class.has_oui() && !(1..=0xFF_FFFF).contains(&self.oui) {
            "needs a vendor's OUI of 24 bits"
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("class {class} {fault}")))
    }

    /// Whether both are of one class and version.
    pub fn shares_class(&self, other: &Self) -> bool {
        (self.class, self.version) == (other.class, other.version)
    }

    /// Of the bindings of a message's class, the one with the least of this should carry it. Any
    /// can, but RMPP's acknowledgements come back to the one with its version and OUI.
    pub fn misfit(&self, mad: &[u8]) -> u8 {
        let is_other_version = self.version != Header::read_padded(mad).class_version();
        2 * u8::from(is_other_version) + u8::from(self.oui != oui_of(mad))
    }

    /// Whether requests with this method are taken.
    pub const fn takes(&self, method: Method) -> bool {
        self.methods & method_mask(&[method]) != 0
    }
}

/// Responses have no bit, since they go to whoever asked.
pub(crate) const fn method_mask(mut methods: &[Method]) -> u128 {
    let mut mask = 0;
    while let [method, rest @ ..] = methods {
        if method.0 < 128 {
            mask |= 1 << method.0;
        }
        methods = rest;
    }
    mask
}

/// What a port's cable carries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkLayer {
    /// InfiniBand.
    #[default]
    InfiniBand,
    /// Ethernet, which has no subnet management.
    Ethernet,
    /// Something else.
    Other,
}

/// A local port. Start from [`Default`], and set what you know.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PortAttributes {
    /// The adapter's name, such as `mlx5_0`; at most 63 bytes cross the ABI.
    pub adapter: String,
    /// The adapter's place in the system, from 0.
    pub adapter_index: u32,
    /// The port's number within the adapter: from 1, or 0 on a switch.
    pub number: u8,
    /// The adapter's GUID.
    pub node_guid: Guid,
    /// The port's GUID.
    pub port_guid: Guid,
    /// Adapter, switch or router.
    pub node_type: NodeType,
    /// What the cable carries.
    pub link_layer: LinkLayer,
    /// The logical state.
    pub state: PortState,
    /// The physical state.
    pub physical_state: PhysicalState,
    /// The base LID, or 0 before a manager gives one.
    pub lid: Lid,
    /// The port answers to 2^LMC LIDs.
    pub lmc: u8,
    /// The master subnet manager's LID.
    pub sm_lid: Lid,
    /// The service level on which to reach that manager.
    pub sm_sl: u8,
    /// PortInfo's CapabilityMask.
    pub capability_mask: u32,
    /// The subnet prefix.
    pub gid_prefix: u64,
    /// The link's rate.
    pub rate: Rate,
    /// The device file that sets IsSM, or empty; at most 255 bytes cross the ABI.
    pub issm_path: String,
}
