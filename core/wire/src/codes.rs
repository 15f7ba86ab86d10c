//! The codes of the common MAD header (IBA vol. 1, 13.4).

codes! {
    /// A management class.
    Class(u8) {
        SUBNET_LID_ROUTED = 0x01 "Subn",
        SUBNET_ADMINISTRATION = 0x03 "SubnAdm",
        PERFORMANCE = 0x04 "Perf",
        BASEBOARD = 0x05 "BM",
        DEVICE_MANAGEMENT = 0x06 "DevMgt",
        COMMUNICATION = 0x07 "ComMgt",
        SNMP = 0x08 "SNMP",
        SUBNET_DIRECTED = 0x81 "SubnDirected",
    }
}

impl Class {
    /// Whether its MADs are SMPs, which use QP0.
    pub const fn is_smp(self) -> bool {
        matches!(self, Self::SUBNET_LID_ROUTED | Self::SUBNET_DIRECTED)
    }

    /// Whether it is a vendor class whose MADs carry an OUI.
    pub const fn has_oui(self) -> bool {
        matches!(self.0, 0x30..=0x4F)
    }

    /// Whether its MADs carry an RMPP header.
    pub const fn has_rmpp(self) -> bool {
        matches!(self.0, 0x03 | 0x06 | 0x10 | 0x12) || self.has_oui()
    }

    /// The byte at which its MADs' attribute data begins, after every header.
    pub const fn data_offset(self) -> usize {
        match self.0 {
            0x03 => 56,
            0x01 | 0x04..=0x06 | 0x08 | 0x10 | 0x12 | 0x81 => 64,
            0x30..=0x4F => 40,
            _ => 24,
        }
    }
}

codes! {
    /// A method, with its response bit.
    Method(u8) {
        GET = 0x01 "Get",
        SET = 0x02 "Set",
        SEND = 0x03 "Send",
        TRAP = 0x05 "Trap",
        REPORT = 0x06 "Report",
        TRAP_REPRESS = 0x07 "TrapRepress",
        GET_TABLE = 0x12 "GetTable",
        GET_TRACE_TABLE = 0x13 "GetTraceTable",
        GET_MULTI = 0x14 "GetMulti",
        DELETE = 0x15 "Delete",
        GET_RESPONSE = 0x81 "GetResp",
        REPORT_RESPONSE = 0x86 "ReportResp",
        GET_TABLE_RESPONSE = 0x92 "GetTableResp",
        GET_MULTI_RESPONSE = 0x94 "GetMultiResp",
        DELETE_RESPONSE = 0x95 "DeleteResp",
    }
}

impl Method {
    /// Whether it answers another MAD. TrapRepress does, although its response bit is clear.
    pub const fn is_response(self) -> bool {
        self.0 & 0x80 != 0 || self.0 == Self::TRAP_REPRESS.0
    }

    /// The method that answers this one.
    #[must_use]
    pub const fn response(self) -> Self {
        match self {
            Self::SET => Self::GET_RESPONSE,
            Self::TRAP => Self::TRAP_REPRESS,
            Self::GET_TRACE_TABLE => Self::GET_TABLE_RESPONSE,
            Self(other) => Self(other | 0x80),
        }
    }
}

codes! {
    /// A reply's status. The upper byte belongs to the class; the names there are the SA's.
    Status(u16) {
        SUCCESS = 0x0000 "success",
        BUSY = 0x0001 "busy",
        REDIRECT = 0x0002 "redirect required",
        BAD_VERSION = 0x0004 "unsupported version",
        BAD_METHOD = 0x0008 "unsupported method",
        BAD_ATTRIBUTE = 0x000C "unsupported method or attribute",
        INVALID_VALUE = 0x001C "invalid attribute or modifier value",
        NO_RESOURCES = 0x0100 "no resources",
        REQUEST_INVALID = 0x0200 "request invalid",
        NO_RECORDS = 0x0300 "no records",
        TOO_MANY_RECORDS = 0x0400 "too many records",
        INVALID_GID = 0x0500 "invalid GID",
        INSUFFICIENT_COMPONENTS = 0x0600 "insufficient components",
        DENIED = 0x0700 "request denied",
    }
}

/// An attribute. Its meaning depends on the class.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttributeId(pub u16);

newtype_value!(AttributeId);
debug_as_display!(AttributeId);

impl std::fmt::Display for AttributeId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#06x}", self.0)
    }
}

macro_rules! attributes {
    ($($classes:pat => { $($constant:ident = $value:literal $text:literal,)* })*) => {
        impl AttributeId {
            $($(#[doc = concat!($text, ".")] pub const $constant: Self = Self($value);)*)*

            /// Every constant, with its name.
            pub const NAMED: &'static [(&'static str, Self)] = &[$($((stringify!($constant), Self::$constant),)*)*];

            /// The standard's name for the attribute in `class`, if it has one.
            pub const fn name(self, class: Class) -> Option<&'static str> {
                match (class, self.0) {
                    $($(($classes, $value) => Some($text),)*)*
                    _ => None,
                }
            }
        }
    };
}

attributes! {
    _ => {
        CLASS_PORT_INFO = 0x01 "ClassPortInfo",
        NOTICE = 0x02 "Notice",
        INFORM_INFO = 0x03 "InformInfo",
    }
    Class::SUBNET_LID_ROUTED | Class::SUBNET_DIRECTED => {
        NODE_DESCRIPTION = 0x10 "NodeDescription",
        NODE_INFO = 0x11 "NodeInfo",
        SWITCH_INFO = 0x12 "SwitchInfo",
        GUID_INFO = 0x14 "GUIDInfo",
        PORT_INFO = 0x15 "PortInfo",
        PKEY_TABLE = 0x16 "P_KeyTable",
        SL_TO_VL_TABLE = 0x17 "SLtoVLMappingTable",
        VL_ARBITRATION_TABLE = 0x18 "VLArbitrationTable",
        LINEAR_FORWARDING_TABLE = 0x19 "LinearForwardingTable",
        RANDOM_FORWARDING_TABLE = 0x1A "RandomForwardingTable",
        MULTICAST_FORWARDING_TABLE = 0x1B "MulticastForwardingTable",
        SM_INFO = 0x20 "SMInfo",
        VENDOR_DIAG = 0x30 "VendorDiag",
        LED_INFO = 0x31 "LedInfo",
    }
    Class::SUBNET_ADMINISTRATION => {
        NODE_RECORD = 0x11 "NodeRecord",
        PORT_INFO_RECORD = 0x12 "PortInfoRecord",
        SL_TO_VL_RECORD = 0x13 "SLtoVLMappingTableRecord",
        SWITCH_INFO_RECORD = 0x14 "SwitchInfoRecord",
        LINEAR_FORWARDING_RECORD = 0x15 "LinearForwardingTableRecord",
        RANDOM_FORWARDING_RECORD = 0x16 "RandomForwardingTableRecord",
        MULTICAST_FORWARDING_RECORD = 0x17 "MulticastForwardingTableRecord",
        SM_INFO_RECORD = 0x18 "SMInfoRecord",
        LINK_RECORD = 0x20 "LinkRecord",
        GUID_INFO_RECORD = 0x30 "GuidInfoRecord",
        SERVICE_RECORD = 0x31 "ServiceRecord",
        PKEY_TABLE_RECORD = 0x33 "P_KeyTableRecord",
        PATH_RECORD = 0x35 "PathRecord",
        VL_ARBITRATION_RECORD = 0x36 "VLArbitrationTableRecord",
        MC_MEMBER_RECORD = 0x38 "MCMemberRecord",
        TRACE_RECORD = 0x39 "TraceRecord",
        MULTI_PATH_RECORD = 0x3A "MultiPathRecord",
        SERVICE_ASSOCIATION_RECORD = 0x3B "ServiceAssociationRecord",
        INFORM_INFO_RECORD = 0xF3 "InformInfoRecord",
    }
    Class::COMMUNICATION => {
        CM_REQ = 0x10 "REQ",
        CM_MRA = 0x11 "MRA",
        CM_REJ = 0x12 "REJ",
        CM_REP = 0x13 "REP",
        CM_RTU = 0x14 "RTU",
        CM_DREQ = 0x15 "DREQ",
        CM_DREP = 0x16 "DREP",
        CM_SIDR_REQ = 0x17 "SIDR_REQ",
        CM_SIDR_REP = 0x18 "SIDR_REP",
        CM_LAP = 0x19 "LAP",
        CM_APR = 0x1A "APR",
        CM_SAP = 0x1B "SAP",
        CM_SPR = 0x1C "SPR",
    }
}
