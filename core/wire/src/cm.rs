//! The communication manager's messages (IBA vol. 1, 12.6 to 12.8 and 12.11).
//!
//! Each view starts after the common header. "Local" is the sender's end, and a timeout is
//! 4.096 us x 2 to its power.

use crate::{Gid, Guid, Lid, Mtu, PKey, Rate};

/// The CM's class version.
pub const VERSION: u8 = 2;

codes! {
    /// A connection's transport service.
    Service(u8) {
        RELIABLE_CONNECTED = 0 "RC",
        UNRELIABLE_CONNECTED = 1 "UC",
        RELIABLE_DATAGRAM = 2 "RD",
    }
}

codes! {
    /// Which message a REJ or an MRA answers.
    Answered(u8) {
        REQUEST = 0 "REQ",
        REPLY = 1 "REP",
        OTHER = 2 "other",
    }
}

codes! {
    /// Why a connection is refused.
    RejectReason(u16) {
        NO_QP = 1 "no QP available",
        NO_EEC = 2 "no EEC available",
        NO_RESOURCES = 3 "no resources",
        TIMEOUT = 4 "timeout",
        UNSUPPORTED = 5 "unsupported request",
        INVALID_ID = 6 "invalid communication ID",
        INVALID_INSTANCE = 7 "invalid communication instance",
        INVALID_SERVICE_ID = 8 "invalid service ID",
        INVALID_TRANSPORT = 9 "invalid transport service type",
        STALE_CONNECTION = 10 "stale connection",
        PORT_AND_CM_REDIRECT = 24 "port and CM redirection",
        PORT_REDIRECT = 25 "port redirection",
        INVALID_MTU = 26 "invalid path MTU",
        CONSUMER = 28 "refused by the consumer",
    }
}

codes! {
    /// The result of a service ID resolution.
    SidrStatus(u8) {
        SUCCESS = 0 "success",
        UNSUPPORTED = 1 "service ID not supported",
        REJECTED = 2 "rejected",
        NO_QP = 3 "no QP available",
        REDIRECT = 4 "redirect",
        UNSUPPORTED_VERSION = 5 "unsupported version",
    }
}

/// A `layout!` of a message that begins with the IDs of both ends.
macro_rules! connected {
    ($(#[$meta:meta])* $name:ident { $($rest:tt)* }) => {
        layout! {
            $(#[$meta])* $name[232] {
                local_id: u32 = (0, 0, 32),
                remote_id: u32 = (4, 0, 32),
                $($rest)*
            }
        }
    };
}

layout! {
    /// One of a REQ's two paths.
    Path[44] {
        local_lid: Lid = (0, 0, 16),
        remote_lid: Lid = (2, 0, 16),
        local_gid: Gid = (4, 0, 128),
        remote_gid: Gid = (20, 0, 128),
        flow_label: u32 = (36, 0, 20),
        rate: Rate = (39, 2, 6),
        traffic_class: u8 = (40, 0, 8),
        hop_limit: u8 = (41, 0, 8),
        sl: u8 = (42, 0, 4),
        subnet_local: bool = (42, 4, 1),
        ack_timeout: u8 = (43, 0, 5),
    }
}

layout! {
    /// REQ: asks for a connection.
    Request[232] {
        local_id: u32 = (0, 0, 32),
        service_id: u64 = (8, 0, 64),
        local_guid: Guid = (16, 0, 64),
        local_q_key: u32 = (28, 0, 32),
        local_qp: u32 = (32, 0, 24),
        responder_resources: u8 = (35, 0, 8),
        local_eec: u32 = (36, 0, 24),
        initiator_depth: u8 = (39, 0, 8),
        remote_eec: u32 = (40, 0, 24),
        remote_timeout: u8 = (43, 0, 5),
        service: Service = (43, 5, 2),
        flow_control: bool = (43, 7, 1),
        starting_psn: u32 = (44, 0, 24),
        local_timeout: u8 = (47, 0, 5),
        retries: u8 = (47, 5, 3),
        pkey: PKey = (48, 0, 16),
        mtu: Mtu = (50, 0, 4),
        rdc_exists: bool = (50, 4, 1),
        rnr_retries: u8 = (50, 5, 3),
        cm_retries: u8 = (51, 0, 4),
        srq: bool = (51, 4, 1),
        extended_transport: u8 = (51, 5, 3),
        primary: Path = (52, 0, 352),
        alternate: Path = (96, 0, 352),
        private_data: [u8; 92] = (140, 0, 736),
    }
}

connected! {
    /// MRA: a message arrived, and its answer will take longer. [`Answered::OTHER`] is a LAP.
    ReceiptAck {
        message: Answered = (8, 0, 2),
        service_timeout: u8 = (9, 0, 5),
        private_data: [u8; 222] = (10, 0, 1776),
    }
}

connected! {
    /// REJ: refuses a connection.
    Reject {
        message: Answered = (8, 0, 2),
        info_length: u8 = (9, 0, 7),
        reason: RejectReason = (10, 0, 16),
        info: [u8; 72] = (12, 0, 576),
        private_data: [u8; 148] = (84, 0, 1184),
    }
}

connected! {
    /// REP: accepts a connection.
    Reply {
        local_q_key: u32 = (8, 0, 32),
        local_qp: u32 = (12, 0, 24),
        local_eec: u32 = (16, 0, 24),
        starting_psn: u32 = (20, 0, 24),
        responder_resources: u8 = (24, 0, 8),
        initiator_depth: u8 = (25, 0, 8),
        ack_delay: u8 = (26, 0, 5),
        /// 0 accepts the alternate path.
        failover: u8 = (26, 5, 2),
        flow_control: bool = (26, 7, 1),
        rnr_retries: u8 = (27, 0, 3),
        srq: bool = (27, 3, 1),
        local_guid: Guid = (28, 0, 64),
        private_data: [u8; 196] = (36, 0, 1568),
    }
}

connected! {
    /// RTU: the connection stands.
    ReadyToUse {
        private_data: [u8; 224] = (8, 0, 1792),
    }
}

connected! {
    /// DREQ: asks to end a connection.
    DisconnectRequest {
        remote_qp: u32 = (8, 0, 24),
        private_data: [u8; 220] = (12, 0, 1760),
    }
}

connected! {
    /// DREP: the connection has ended.
    DisconnectReply {
        private_data: [u8; 224] = (8, 0, 1792),
    }
}

layout! {
    /// SIDR_REQ: asks which datagram queue pair offers a service.
    SidrRequest[232] {
        request_id: u32 = (0, 0, 32),
        pkey: PKey = (4, 0, 16),
        service_id: u64 = (8, 0, 64),
        private_data: [u8; 216] = (16, 0, 1728),
    }
}

layout! {
    /// SIDR_REP: names the queue pair that offers a service.
    SidrReply[232] {
        request_id: u32 = (0, 0, 32),
        status: SidrStatus = (4, 0, 8),
        info_length: u8 = (5, 0, 8),
        qp: u32 = (8, 0, 24),
        service_id: u64 = (12, 0, 64),
        q_key: u32 = (20, 0, 32),
        info: [u8; 72] = (24, 0, 576),
        private_data: [u8; 136] = (96, 0, 1088),
    }
}

connected! {
    /// LAP: offers a connection another path. Its path is packed otherwise than a REQ's.
    LoadAlternatePath {
        remote_qp: u32 = (12, 0, 24),
        remote_timeout: u8 = (15, 0, 5),
        local_lid: Lid = (20, 0, 16),
        remote_lid: Lid = (22, 0, 16),
        local_gid: Gid = (24, 0, 128),
        remote_gid: Gid = (40, 0, 128),
        flow_label: u32 = (56, 0, 20),
        traffic_class: u8 = (59, 0, 8),
        hop_limit: u8 = (60, 0, 8),
        rate: Rate = (61, 2, 6),
        sl: u8 = (62, 0, 4),
        subnet_local: bool = (62, 4, 1),
        ack_timeout: u8 = (63, 0, 5),
        private_data: [u8; 168] = (64, 0, 1344),
    }
}

connected! {
    /// APR: answers a LAP.
    AlternatePathResponse {
        info_length: u8 = (8, 0, 8),
        /// 0 accepts the path.
        status: u8 = (9, 0, 8),
        info: [u8; 72] = (12, 0, 576),
        private_data: [u8; 148] = (84, 0, 1184),
    }
}
