//! How the SA's records are divided into components.
//!
//! The standard numbers a record's fields in order, and counts each reserved gap as one. So the
//! components follow from where the layout's fields begin and end.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use crate::{
    Field, GuidInfoRecord, InformInfo, InformInfoRecord, LinearForwardingRecord, LinkRecord,
    McMemberRecord, MultiPathRecord, MulticastForwardingRecord, NodeInfo, NodeRecord,
    PKeyTableRecord, PathRecord, PortInfo, PortInfoRecord, ServiceRecord, SlToVlRecord, SmInfo,
    SmInfoRecord, SwitchInfo, SwitchInfoRecord, VlArbitrationRecord,
};

/// A record that the SA can be asked for.
pub trait Record: AsRef<[u8]> + Copy {
    /// Copies as much as there is; what is missing reads as zero.
    fn read(bytes: &[u8]) -> Self;

    /// The bit offsets at which components meet, in order. Bit N of a component mask stands for the
    /// field that begins at the Nth.
    fn boundaries() -> &'static [usize];
}

/// Where the fields of a layout that starts at byte `start` begin and end.
fn edges(start: usize, fields: &[Field]) -> impl Iterator<Item = usize> {
    let edges = fields
        .iter()
        .flat_map(|field| [field.offset, field.offset + field.width]);
    edges.map(move |bit| start * 8 + bit)
}

/// The edges of `count` values of `width` bytes, from byte `start`.
fn array(start: usize, count: usize, width: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |index| (start + index * width) * 8)
}

macro_rules! records {
    ($($record:ident $(+ $more:expr)?,)*) => {$(
        impl Record for $record {
            fn read(bytes: &[u8]) -> Self {
                Self::read_padded(bytes)
            }

            fn boundaries() -> &'static [usize] {
                static BOUNDARIES: LazyLock<Vec<usize>> = LazyLock::new(|| {
                    let edges = edges(0, $record::FIELDS)$(.chain($more))?;
                    BTreeSet::from_iter(edges).into_iter().collect()
                });
                &BOUNDARIES
            }
        }
    )*};
}

records! {
    NodeRecord + edges(4, NodeInfo::FIELDS),
    // The XDR fields came after the numbering, which counts their byte once.
    PortInfoRecord + edges(4, PortInfo::FIELDS).filter(|bit| bit / 8 != 60 || bit % 8 == 0)
        .chain([60 * 8]),
    LinkRecord,
    SwitchInfoRecord + edges(4, SwitchInfo::FIELDS),
    LinearForwardingRecord,
    MulticastForwardingRecord,
    SlToVlRecord,
    VlArbitrationRecord,
    PKeyTableRecord,
    GuidInfoRecord + array(4, 1, 4).chain(array(8, 8, 8)),
    SmInfoRecord + edges(4, SmInfo::FIELDS),
    PathRecord + array(1, 1, 7),
    MultiPathRecord,
    McMemberRecord,
    ServiceRecord + array(112, 16, 1).chain(array(128, 8, 2))
        .chain(array(144, 4, 4)).chain(array(160, 2, 8)),
    InformInfo,
    InformInfoRecord + edges(24, InformInfo::FIELDS),
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first and last bit of a component, as bytes and bits.
    fn span<R: Record>(component: usize) -> (usize, usize, usize) {
        let (start, end) = (R::boundaries()[component], R::boundaries()[component + 1]);
        (start / 8, start % 8, end - start)
    }

    /// The numbers are those of `IB_*_COMPMASK_*` in `iba/ib_types.h`.
    #[test]
    fn components_are_numbered_as_in_the_standard() {
        assert_eq!(span::<NodeRecord>(8), (24, 0, 64), "PortGUID");
        assert_eq!(span::<NodeRecord>(14), (44, 0, 512), "NodeDescription");
        assert_eq!(span::<PortInfoRecord>(7), (24, 0, 32), "CapabilityMask");
        assert_eq!(span::<PortInfoRecord>(20), (38, 5, 3), "LMC");
        assert_eq!(span::<PortInfoRecord>(45), (55, 3, 5), "SubnetTimeOut");
        assert_eq!(span::<PortInfoRecord>(53), (64, 0, 16), "CapabilityMask2");
        assert_eq!(
            span::<PortInfoRecord>(57),
            (67, 3, 5),
            "LinkSpeedExtEnabled"
        );
        assert_eq!(span::<MulticastForwardingRecord>(3), (2, 7, 9), "BlockNum");
        assert_eq!(span::<GuidInfoRecord>(4), (8, 0, 64), "the first GUID");
        assert_eq!(span::<GuidInfoRecord>(11), (64, 0, 64), "the last GUID");
        assert_eq!(span::<SmInfoRecord>(6), (24, 4, 4), "SMState");
        assert_eq!(span::<PathRecord>(13), (50, 0, 16), "P_Key");
        assert_eq!(span::<PathRecord>(22), (57, 0, 8), "Preference");
        assert_eq!(span::<MultiPathRecord>(20), (16, 0, 8), "DGIDCount");
        assert_eq!(span::<McMemberRecord>(16), (48, 4, 4), "JoinState");
        assert_eq!(span::<ServiceRecord>(23), (128, 0, 16), "ServiceData16.1");
        assert_eq!(span::<ServiceRecord>(36), (168, 0, 64), "ServiceData64.2");
        assert_eq!(span::<InformInfoRecord>(15), (57, 0, 24), "ProducerType");
    }
}
