use rsm_wire::{AttributeId, Class, Header, Method, oui_of};

use crate::abi::{RSM_CLAIM_ANY_ATTRIBUTE, RsmClaim};
use crate::transport::method_mask;

/// A set of requests that one receiver answers: a class and version, methods, and an attribute.
///
/// Two claims of one request clash, but a claim of one attribute goes before a claim of any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Claim(pub(crate) RsmClaim);

impl Claim {
    /// Claims these methods on one attribute.
    pub const fn new(
        class: Class,
        version: u8,
        methods: &[Method],
        attribute: AttributeId,
    ) -> Self {
        let mask = method_mask(methods);
        Self(RsmClaim {
            methods: [mask as u64, (mask >> 64) as u64],
            oui: 0,
            attribute: attribute.0,
            mgmt_class: class.0,
            class_version: version,
            flags: 0,
        })
    }

    /// Claims these methods on every attribute that nobody else claims.
    pub const fn any_attribute(class: Class, version: u8, methods: &[Method]) -> Self {
        let mut claim = Self::new(class, version, methods, AttributeId(0));
        claim.0.flags = RSM_CLAIM_ANY_ATTRIBUTE;
        claim
    }

    /// Sets the vendor's OUI, which classes 0x30 to 0x4F need.
    #[must_use]
    pub const fn with_oui(mut self, oui: u32) -> Self {
        self.0.oui = oui;
        self
    }

    /// The management class.
    pub const fn class(&self) -> Class {
        Class(self.0.mgmt_class)
    }

    /// The class version.
    pub const fn version(&self) -> u8 {
        self.0.class_version
    }

    /// The methods: bit n is method n.
    pub const fn methods(&self) -> u128 {
        (self.0.methods[1] as u128) << 64 | self.0.methods[0] as u128
    }

    /// The attribute, or `None` for any.
    pub const fn attribute(&self) -> Option<AttributeId> {
        if self.0.flags & RSM_CLAIM_ANY_ATTRIBUTE == 0 {
            Some(AttributeId(self.0.attribute))
        } else {
            None
        }
    }

    /// The vendor's OUI, or zero.
    pub const fn oui(&self) -> u32 {
        self.0.oui
    }

    /// Whether a request is in the set.
    #[inline]
    pub fn covers(&self, request: &[u8]) -> bool {
        let header = Header::read_padded(request);
        (self.class(), self.version()) == (header.class(), header.class_version())
            && self
                .attribute()
                .is_none_or(|claimed| claimed == header.attribute())
            && self.methods() & method_mask(&[header.method()]) != 0
            && self.oui() == oui_of(request)
    }
}

impl From<RsmClaim> for Claim {
    fn from(claim: RsmClaim) -> Self {
        Self(claim)
    }
}
