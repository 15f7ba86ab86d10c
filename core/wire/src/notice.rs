//! Notices: what traps and reports carry (IBA vol. 1, 13.4.8.2 and 14.2.5.1).

use crate::{Capabilities, Gid, Lid};

codes! {
    /// A generic trap's number.
    TrapNumber(u16) {
        GID_IN_SERVICE = 64 "GID in service",
        GID_OUT_OF_SERVICE = 65 "GID out of service",
        GROUP_CREATED = 66 "multicast group created",
        GROUP_DELETED = 67 "multicast group deleted",
        LINK_STATE_CHANGE = 128 "link state change",
        LINK_INTEGRITY = 129 "link integrity threshold reached",
        BUFFER_OVERRUN = 130 "buffer overrun threshold reached",
        FLOW_CONTROL_WATCHDOG = 131 "flow control watchdog expired",
        LOCAL_CHANGE = 144 "capability or description change",
        SYSTEM_GUID_CHANGE = 145 "system image GUID change",
        BAD_M_KEY = 256 "bad M_Key",
        BAD_P_KEY = 257 "bad P_Key",
        BAD_Q_KEY = 258 "bad Q_Key",
        BAD_P_KEY_AT_SWITCH = 259 "bad P_Key at a switch port",
    }
}

layout! {
    /// An event. An SMP has room for all but the issuer's GID.
    Notice[80] {
        is_generic: bool = (0, 0, 1),
        /// 0 fatal, 1 urgent, 2 security, 3 subnet management, 4 informational.
        kind: u8 = (0, 1, 7),
        /// A node type or 4 for a class manager; a vendor ID unless generic.
        producer: u32 = (1, 0, 24),
        /// A device ID unless generic.
        trap: TrapNumber = (4, 0, 16),
        issuer_lid: Lid = (6, 0, 16),
        toggle: bool = (8, 0, 1),
        count: u16 = (8, 1, 15),
        details: [u8; 54] = (10, 0, 432),
        issuer_gid: Gid = (64, 0, 128),
    }
}

/// Accessors for the parts of `details` that particular traps use.
macro_rules! details {
    ($($(#[$doc:meta])* $field:ident, $with:ident: $type:ty = ($byte:literal, $width:literal);)*) => {
        impl Notice {$(
            $(#[$doc])*
            pub fn $field(&self) -> $type {
                crate::layout::Value::load(&self.0, $byte * 8, $width)
            }

            #[doc = concat!("A copy with [`Self::", stringify!($field), "`] set.")]
            #[must_use]
            pub fn $with(mut self, value: $type) -> Self {
                crate::layout::Value::store(value, &mut self.0, $byte * 8, $width);
                self
            }
        )*}
    };
}

details! {
    /// Traps 64 to 67: the port or group.
    subject_gid, with_subject_gid: Gid = (16, 128);
    /// Trap 128: the switch.
    switch_lid, with_switch_lid: Lid = (10, 16);
    /// Traps 129 to 131, 144 and 145: the port concerned. Traps 256 to 259: the offender.
    subject_lid, with_subject_lid: Lid = (12, 16);
    /// Traps 129 to 131: the port's number.
    subject_port, with_subject_port: u8 = (14, 8);
    /// Trap 144: the port's capabilities now.
    new_capabilities, with_new_capabilities: Capabilities = (16, 32);
}

impl Notice {
    /// A generic notice with no details yet.
    pub fn generic(trap: TrapNumber, kind: u8, producer: u32, issuer: Lid) -> Self {
        Self::default()
            .with_is_generic(true)
            .with_kind(kind)
            .with_producer(producer)
            .with_trap(trap)
            .with_issuer_lid(issuer)
    }
}
