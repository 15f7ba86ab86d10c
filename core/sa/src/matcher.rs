//! Component masks: which fields of a request a record has to equal.

use rsm_wire::{Record, ServiceRecord};

/// A request's component mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mask(pub u64);

impl Mask {
    pub(crate) fn has(self, components: u64) -> bool {
        self.0 & components == components
    }

    pub(crate) fn has_any(self, components: u64) -> bool {
        self.0 & components != 0
    }

    /// `value`, if the request gives that component.
    pub(crate) fn given<T>(self, component: u64, value: T) -> Option<T> {
        self.has(component).then_some(value)
    }

    pub(crate) fn without(self, components: u64) -> Self {
        Self(self.0 & !components)
    }
}

/// Compares records with a request, in the components of a mask.
pub(crate) struct Matcher<R> {
    wanted: R,
    /// The bits that count, by byte. No record is larger than a service's.
    care: [u8; ServiceRecord::SIZE],
    length: usize,
}

impl<R: Record> Matcher<R> {
    pub(crate) fn new(wanted: R, mask: Mask) -> Self {
        let mut matcher = Self {
            wanted,
            care: [0; _],
            length: 0,
        };
        for (component, span) in R::boundaries().windows(2).enumerate() {
            if mask.has(1 << component) {
                (span[0]..span[1]).for_each(|bit| matcher.care[bit / 8] |= 0x80 >> (bit % 8));
                matcher.length = span[1].div_ceil(8);
            }
        }
        matcher
    }

    pub(crate) fn matches(&self, record: &R) -> bool {
        let pairs = record.as_ref().iter().zip(self.wanted.as_ref());
        pairs
            .zip(&self.care[..self.length])
            .all(|((found, wanted), care)| (found ^ wanted) & care == 0)
    }
}

#[cfg(test)]
mod tests {
    use rsm_wire::McMemberRecord;

    use super::*;

    #[test]
    fn only_the_named_components_count() {
        let wanted = McMemberRecord::default().with_scope(2).with_join_state(1);
        let matcher = Matcher::new(wanted, Mask(1 << 16 | 1 << 63));
        assert!(matcher.matches(&wanted.with_scope(5).with_q_key(7)));
        assert!(!matcher.matches(&wanted.with_join_state(3)));
    }
}
