//! InfiniBand management datagrams (MADs) as checked, typed byte views.
//!
//! A view owns its bytes, so a Set carries back the bits that it does not model. `read` checks the
//! length once; after that no getter or setter can panic. Unknown codes survive as numbers, and byte
//! order ends in this crate.
//!
//! ```
//! use rsm_wire::{AttributeId, DirectedPath, Method, Smp};
//!
//! let smp = Smp::directed(Method::GET, AttributeId::NODE_INFO, 0, &DirectedPath::LOCAL);
//! assert_eq!(smp.as_bytes()[..4], [1, 0x81, 1, 1]);
//! ```
#![forbid(unsafe_code)]
#![warn(missing_docs)]

#[macro_use]
mod layout;
#[macro_use]
mod header;

mod address;
mod capture;
mod class_port_info;
pub mod cm;
mod codes;
mod describe;
mod ids;
mod link;
mod node;
mod notice;
mod performance;
mod port_info;
mod records;
mod segments;
mod smp;
mod tables;
mod text;

pub use address::{Address, GlobalRoute};
pub use capture::{CaptureWriter, Direction};
pub use class_port_info::ClassPortInfo;
pub use codes::{AttributeId, Class, Method, Status};
pub use describe::{DescribedField, Section, describe};
pub use header::{Header, MAD_SIZE, Mad, RmppHeader, RmppType, SaHeader, oui_of};
pub use ids::{Gid, Guid, Lid, PKey, ParseGuidError};
pub use layout::{Field, TooShort};
pub use link::{Mtu, PhysicalState, PortState, Rate, Speed, VirtualLanes, Width};
pub use node::{NodeDescription, NodeInfo, NodeType, SmInfo, SmState, SwitchInfo};
pub use notice::{Notice, TrapNumber};
pub use performance::{
    Counter, CounterMad, CounterSet, CounterSlot, CounterSupport, PortInfoExtended,
};
pub use port_info::{Capabilities, Capabilities2, PortInfo};
pub use records::*;
pub use segments::Segments;
pub use smp::{DirectedPath, Smp};
pub use tables::{GuidInfo, MulticastBlock, NO_ROUTE, PKeyBlock, SlToVl, VlArbitration};
pub use text::Printable;
