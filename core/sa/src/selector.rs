//! What a request asks of an MTU, a rate or a packet lifetime.

use rsm_config::Config;
use rsm_wire::{Mtu, Rate, Selector};

use crate::matcher::Mask;

/// The last of the rate codes that every host knows: 12x EDR.
pub(crate) const LAST_ORIGINAL_RATE: u8 = 18;

/// Whether the options let hosts be given that code. Old drivers know the codes up to some number,
/// so this goes by code and not by Gb/s.
pub(crate) fn may_report(rate: Rate, config: &Config) -> bool {
    config.max_rate_enum.is_none_or(|last| rate.0 <= last.0)
        && (rate.0 <= LAST_ORIGINAL_RATE || !config.use_original_extended_sa_rates_only)
}

pub(crate) trait Scale: Copy + Ord {
    fn all() -> impl Iterator<Item = Self>;
}

impl Scale for Mtu {
    fn all() -> impl Iterator<Item = Self> {
        (Self::B256.0..=Self::B4096.0).map(Self)
    }
}

impl Scale for Rate {
    fn all() -> impl Iterator<Item = Self> {
        Self::all()
    }
}

/// Packet lifetimes.
impl Scale for u8 {
    fn all() -> impl Iterator<Item = Self> {
        0..64
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Wish<T>(Option<(Selector, T)>);

impl<T: Scale> Wish<T> {
    pub(crate) const ANY: Self = Self(None);

    /// The value's component follows the selector's, and neither counts alone.
    pub(crate) fn new(mask: Mask, selector_bit: u64, selector: Selector, value: T) -> Self {
        let wish = mask.given(selector_bit | selector_bit << 1, (selector, value));
        Self(wish.filter(|_| selector != Selector::BEST))
    }

    /// Whether the value is one that the standard defines.
    pub(crate) fn is_valid(self) -> bool {
        self.0
            .is_none_or(|(_, wanted)| T::all().any(|value| value == wanted))
    }

    pub(crate) fn admits(self, value: T) -> bool {
        self.0.is_none_or(|(selector, wanted)| match selector {
            Selector::GREATER => value > wanted,
            Selector::LESS => value < wanted,
            _ => value == wanted,
        })
    }

    /// The largest value that meets the wish and is no more than `limit`.
    pub(crate) fn grant(self, limit: T) -> Option<T> {
        self.grant_among(limit, |_| true)
    }

    /// The same, among the values that are `usable`.
    pub(crate) fn grant_among(self, limit: T, usable: impl Fn(T) -> bool) -> Option<T> {
        let suits = |value| self.admits(value) && usable(value);
        if suits(limit) {
            return Some(limit);
        }
        T::all()
            .filter(|&value| value < limit && suits(value))
            .max()
    }
}

/// Everything that a request asks through selectors.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wishes {
    pub mtu: Wish<Mtu>,
    pub rate: Wish<Rate>,
    pub lifetime: Wish<u8>,
}

impl Wishes {
    pub(crate) fn are_valid(&self) -> bool {
        self.mtu.is_valid() && self.rate.is_valid()
    }
}

/// Reads the wishes from any record that has them, given the components of its three selectors.
macro_rules! wishes {
    ($record:expr, $mask:expr, $mtu:expr, $rate:expr, $lifetime:expr) => {{
        use $crate::selector::{Wish, Wishes};
        let (record, mask) = ($record, $mask);
        Wishes {
            mtu: Wish::new(mask, $mtu, record.mtu_selector(), record.mtu()),
            rate: Wish::new(mask, $rate, record.rate_selector(), record.rate()),
            lifetime: Wish::new(
                mask,
                $lifetime,
                record.lifetime_selector(),
                record.lifetime(),
            ),
        }
    }};
}
pub(crate) use wishes;
