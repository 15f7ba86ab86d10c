//! The SA's records (IBA vol. 1, 15.2.5). Sizes leave out the padding that tables add.

mod components;
mod devices;
mod paths;
mod registrations;

pub use components::Record;
pub use devices::{
    GuidInfoRecord, LinearForwardingRecord, LinkRecord, MulticastForwardingRecord, NodeRecord,
    PKeyTableRecord, PortInfoRecord, SlToVlRecord, SmInfoRecord, SwitchInfoRecord,
    VlArbitrationRecord,
};
pub use paths::{MultiPathRecord, PathRecord, Selector};
pub use registrations::{InformInfo, InformInfoRecord, McMemberRecord, ServiceRecord};
