//! Records that repeat what a device holds, after a key that names the device.

use crate::{
    GuidInfo, Lid, MulticastBlock, NodeDescription, NodeInfo, PKeyBlock, PortInfo, SlToVl, SmInfo,
    SwitchInfo, VlArbitration,
};

layout! {
    /// A node, as seen through the end port with that LID.
    NodeRecord[108] {
        lid: Lid = (0, 0, 16),
        info: NodeInfo = (4, 0, 320),
        description: NodeDescription = (44, 0, 512),
    }
}

layout! {
    /// A port. On a switch, `lid` is that of port 0.
    PortInfoRecord[68] {
        lid: Lid = (0, 0, 16),
        port: u8 = (2, 0, 8),
        /// In a request, 0x80 says that the sender understands extended speeds.
        options: u8 = (3, 0, 8),
        info: PortInfo = (4, 0, 512),
    }
}

layout! {
    /// One direction of a cable.
    LinkRecord[6] {
        from_lid: Lid = (0, 0, 16),
        from_port: u8 = (2, 0, 8),
        to_port: u8 = (3, 0, 8),
        to_lid: Lid = (4, 0, 16),
    }
}

layout! {
    /// A switch.
    SwitchInfoRecord[24] {
        lid: Lid = (0, 0, 16),
        info: SwitchInfo = (4, 0, 160),
    }
}

layout! {
    /// A switch's output ports for 64 LIDs.
    LinearForwardingRecord[72] {
        lid: Lid = (0, 0, 16),
        block: u16 = (2, 0, 16),
        ports: [u8; 64] = (8, 0, 512),
    }
}

layout! {
    /// A block of a switch's multicast table.
    MulticastForwardingRecord[72] {
        lid: Lid = (0, 0, 16),
        /// Which group of 16 ports.
        position: u8 = (2, 0, 4),
        block: u16 = (2, 7, 9),
        masks: MulticastBlock = (8, 0, 512),
    }
}

layout! {
    /// The lanes that packets take between two ports of a switch, or out of an adapter's port.
    SlToVlRecord[16] {
        lid: Lid = (0, 0, 16),
        input_port: u8 = (2, 0, 8),
        output_port: u8 = (3, 0, 8),
        lanes: SlToVl = (8, 0, 64),
    }
}

layout! {
    /// A block of a port's arbitration table.
    VlArbitrationRecord[72] {
        lid: Lid = (0, 0, 16),
        port: u8 = (2, 0, 8),
        block: u8 = (3, 0, 8),
        table: VlArbitration = (8, 0, 512),
    }
}

layout! {
    /// A block of a port's P_Key table.
    PKeyTableRecord[72] {
        lid: Lid = (0, 0, 16),
        block: u16 = (2, 0, 16),
        port: u8 = (4, 0, 8),
        keys: PKeyBlock = (8, 0, 512),
    }
}

layout! {
    /// A block of an end port's GUIDs.
    GuidInfoRecord[72] {
        lid: Lid = (0, 0, 16),
        block: u8 = (2, 0, 8),
        guids: GuidInfo = (8, 0, 512),
    }
}

layout! {
    /// A subnet manager.
    SmInfoRecord[25] {
        lid: Lid = (0, 0, 16),
        info: SmInfo = (4, 0, 168),
    }
}
