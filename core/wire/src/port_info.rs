//! PortInfo (IBA vol. 1, 14.2.5.6).

use crate::layout::Value;
use crate::{Lid, Mtu, PhysicalState, PortState, Speed, VirtualLanes, Width};

layout! {
    /// A port's addresses, states and link settings. On a switch, addresses, keys and capabilities are
    /// valid on port 0 only.
    PortInfo[64] {
        m_key: u64 = (0, 0, 64),
        gid_prefix: u64 = (8, 0, 64),
        lid: Lid = (16, 0, 16),
        master_sm_lid: Lid = (18, 0, 16),
        capabilities: Capabilities = (20, 0, 32),
        diag_code: u16 = (24, 0, 16),
        m_key_lease_period: u16 = (26, 0, 16),
        local_port: u8 = (28, 0, 8),
        width_enabled: u8 = (29, 0, 8),
        width_supported: u8 = (30, 0, 8),
        width_active: Width = (31, 0, 8),
        speed_supported: u8 = (32, 0, 4),
        state: PortState = (32, 4, 4),
        physical_state: PhysicalState = (33, 0, 4),
        link_down_default_state: PhysicalState = (33, 4, 4),
        m_key_protection: u8 = (34, 0, 2),
        lmc: u8 = (34, 5, 3),
        speed_active: u8 = (35, 0, 4),
        speed_enabled: u8 = (35, 4, 4),
        neighbor_mtu: Mtu = (36, 0, 4),
        master_sm_sl: u8 = (36, 4, 4),
        vl_cap: VirtualLanes = (37, 0, 4),
        init_type: u8 = (37, 4, 4),
        vl_high_limit: u8 = (38, 0, 8),
        vl_arbitration_high_cap: u8 = (39, 0, 8),
        vl_arbitration_low_cap: u8 = (40, 0, 8),
        init_type_reply: u8 = (41, 0, 4),
        mtu_cap: Mtu = (41, 4, 4),
        vl_stall_count: u8 = (42, 0, 3),
        hoq_life: u8 = (42, 3, 5),
        operational_vls: VirtualLanes = (43, 0, 4),
        enforce_inbound: bool = (43, 4, 1),
        enforce_outbound: bool = (43, 5, 1),
        filter_raw_inbound: bool = (43, 6, 1),
        filter_raw_outbound: bool = (43, 7, 1),
        m_key_violations: u16 = (44, 0, 16),
        p_key_violations: u16 = (46, 0, 16),
        q_key_violations: u16 = (48, 0, 16),
        guid_cap: u8 = (50, 0, 8),
        client_reregister: bool = (51, 0, 1),
        multicast_pkey_trap_suppression: u8 = (51, 1, 2),
        subnet_timeout: u8 = (51, 3, 5),
        response_time: u8 = (52, 3, 5),
        local_phy_errors: u8 = (53, 0, 4),
        overrun_errors: u8 = (53, 4, 4),
        max_credit_hint: u16 = (54, 0, 16),
        /// 1 is XDR, where [`Capabilities2::EXTENDED_SPEEDS_2`] is set.
        speed_ext2_active: u8 = (56, 1, 2),
        speed_ext2_supported: u8 = (56, 3, 2),
        speed_ext2_enabled: u8 = (56, 5, 3),
        round_trip_latency: u32 = (57, 0, 24),
        capabilities2: Capabilities2 = (60, 0, 16),
        speed_ext_active: u8 = (62, 0, 4),
        speed_ext_supported: u8 = (62, 4, 4),
        speed_ext_enabled: u8 = (63, 3, 5),
    }
}

impl PortInfo {
    /// The modifier bit that asks for extended speeds. Only ports with
    /// [`Capabilities::EXTENDED_SPEEDS`] accept it.
    pub const EXTENDED_SPEEDS_MODIFIER: u32 = 1 << 31;

    /// A copy that a Set can carry back without changing anything.
    #[must_use]
    pub fn unchanging(self) -> Self {
        self.with_state(PortState::NO_CHANGE)
            .with_physical_state(PhysicalState::NO_CHANGE)
            .with_link_down_default_state(PhysicalState::NO_CHANGE)
            .with_width_enabled(0)
            .with_speed_enabled(0)
            .with_speed_ext_enabled(0)
            .with_speed_ext2_enabled(0)
            .with_client_reregister(false)
    }

    /// The second capability mask, or nothing where the first says that it is not valid.
    pub fn valid_capabilities2(&self) -> Capabilities2 {
        if self.capabilities().contains(Capabilities::MASK_2) {
            self.capabilities2()
        } else {
            Capabilities2::empty()
        }
    }

    /// The lane speed in use. `owner` holds the capabilities: port 0 of a switch, else this port.
    pub fn speed(&self, owner: &Self) -> Speed {
        self.fastest(
            owner,
            self.speed_active(),
            self.speed_ext_active(),
            self.speed_ext2_active(),
        )
    }

    /// The fastest lane speed that the port supports, with `owner` as in [`Self::speed`].
    pub fn top_speed(&self, owner: &Self) -> Speed {
        self.fastest(
            owner,
            self.speed_supported(),
            self.speed_ext_supported(),
            self.speed_ext2_supported(),
        )
    }

    /// The widest width that the port supports.
    pub fn top_width(&self) -> Width {
        let supported = |width: &Width| self.width_supported() & width.0 != 0;
        Width::ALL.into_iter().rfind(supported).unwrap_or(Width::X1)
    }

    fn fastest(&self, owner: &Self, base: u8, extended: u8, extended2: u8) -> Speed {
        if extended2 & 1 != 0
            && owner
                .valid_capabilities2()
                .contains(Capabilities2::EXTENDED_SPEEDS_2)
        {
            Speed::XDR
        } else if extended != 0 && owner.capabilities().contains(Capabilities::EXTENDED_SPEEDS) {
            Speed(Speed::FDR.0 + extended.ilog2() as u8)
        } else {
            Speed((base & 7).checked_ilog2().unwrap_or(0) as u8)
        }
    }
}

bitflags::bitflags! {
    /// PortInfo's CapabilityMask.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Capabilities: u32 {
        /// A subnet manager runs on the port.
        const IS_SM = 1 << 1;
        /// It keeps notices.
        const NOTICE = 1 << 2;
        /// It sends traps.
        const TRAP = 1 << 3;
        /// It has an SL-to-VL table.
        const SL_MAPPING = 1 << 6;
        /// No subnet manager may run on it.
        const SM_DISABLED = 1 << 10;
        /// NodeInfo has a system image GUID.
        const SYSTEM_IMAGE_GUID = 1 << 11;
        /// The extended speed fields are valid.
        const EXTENDED_SPEEDS = 1 << 14;
        /// The second capability mask is valid.
        const MASK_2 = 1 << 15;
        /// It sends trap 144 when its capabilities change.
        const CAPABILITY_NOTICE = 1 << 22;
        /// It takes ClientReregister.
        const CLIENT_REREGISTER = 1 << 25;
        /// The switch takes MulticastFDBTop.
        const MULTICAST_FDB_TOP = 1 << 30;
        const _ = !0;
    }

    /// PortInfo's CapabilityMask2.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Capabilities2: u16 {
        /// It has [`PortInfoExtended`](crate::PortInfoExtended).
        const PORT_INFO_EXTENDED = 0x0002;
        /// It knows 2x links.
        const WIDTH_2X = 0x0010;
        /// It knows HDR.
        const HDR = 0x0020;
        /// It knows NDR.
        const NDR = 0x0400;
        /// The second set of extended speed fields is valid.
        const EXTENDED_SPEEDS_2 = 0x0800;
        /// It knows XDR.
        const XDR = 0x1000;
        const _ = !0;
    }
}

macro_rules! flag_values {
    ($($flags:ty),*) => {$(
        impl Value for $flags {
            #[inline]
            fn load(bytes: &[u8], offset: usize, width: usize) -> Self {
                Self::from_bits_retain(Value::load(bytes, offset, width))
            }
            #[inline]
            fn store(self, bytes: &mut [u8], offset: usize, width: usize) {
                self.bits().store(bytes, offset, width);
            }
        }
    )*};
}
flag_values!(Capabilities, Capabilities2);
