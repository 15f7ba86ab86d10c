//! Values as bytes: integers little-endian, and lists after their length.

use std::time::Duration;

use rsm_plugin::bridge::{kind_of, status_of};
use rsm_plugin::{Binding, Error, PortAttributes};
use rsm_wire::{
    Address, AttributeId, Class, Gid, GlobalRoute, Guid, Lid, NodeType, PKey, PhysicalState,
    PortState, Rate,
};

pub(super) trait Codec: Sized {
    fn put(&self, out: &mut Vec<u8>);
    /// Takes the value off the front of `input`.
    fn take(input: &mut &[u8]) -> Option<Self>;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Codec for $integer {
            fn put(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }
            fn take(input: &mut &[u8]) -> Option<Self> {
                Codec::take(input).map(Self::from_le_bytes)
            }
        }
    )*};
}
integers!(u8, u16, u32, i32, u64, u128);

/// Each type goes as the fields listed, which are read over the value given.
macro_rules! records {
    ($($type:ty = $blank:expr => [$($field:tt),*],)*) => {$(
        impl Codec for $type {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }
            #[allow(clippy::field_reassign_with_default, reason = "most of the types are non-exhaustive")]
            fn take(input: &mut &[u8]) -> Option<Self> {
                let mut value = $blank;
                $(value.$field = Codec::take(input)?;)*
                Some(value)
            }
        }
    )*};
}
records! {
    AttributeId = Self(0) => [0],
    Class = Self(0) => [0],
    Gid = Self(0) => [0],
    Guid = Self(0) => [0],
    Lid = Self(0) => [0],
    NodeType = Self(0) => [0],
    PKey = Self(0) => [0],
    PhysicalState = Self(0) => [0],
    PortState = Self(0) => [0],
    Rate = Self(0) => [0],
    Address = Self::default() => [lid, qp, q_key, sl, path_bits, pkey_index, global],
    GlobalRoute = Self::default() => [gid, gid_index, hop_limit, traffic_class, flow_label],
    Binding = Self::new(Class(0), 0) => [class, version, methods, oui, rmpp],
    PortAttributes = Self::default() => [
        adapter, adapter_index, number, node_guid, port_guid, node_type, state, physical_state,
        lid, lmc, sm_lid, sm_sl, capability_mask, gid_prefix, rate
    ],
}

impl<const N: usize> Codec for [u8; N] {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self);
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        input.split_off(..N)?.try_into().ok()
    }
}

impl Codec for () {
    fn put(&self, _: &mut Vec<u8>) {}
    fn take(_: &mut &[u8]) -> Option<Self> {
        Some(())
    }
}

impl<A: Codec, B: Codec> Codec for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        Some((A::take(input)?, B::take(input)?))
    }
}

impl Codec for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push((*self).into());
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(u8::take(input)? != 0)
    }
}

impl Codec for Duration {
    fn put(&self, out: &mut Vec<u8>) {
        u64::try_from(self.as_nanos()).unwrap_or(u64::MAX).put(out);
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        u64::take(input).map(Self::from_nanos)
    }
}

impl<T: Codec> Codec for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(if bool::take(input)? {
            Some(T::take(input)?)
        } else {
            None
        })
    }
}

impl<T: Codec> Codec for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        self.iter().for_each(|item| item.put(out));
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        (0..u32::take(input)?).map(|_| T::take(input)).collect()
    }
}

impl Codec for String {
    fn put(&self, out: &mut Vec<u8>) {
        self.as_bytes().to_vec().put(out);
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(Codec::take(input)?).ok()
    }
}

impl<T: Codec> Codec for Result<T, Error> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_ok().put(out);
        match self {
            Ok(value) => value.put(out),
            Err(error) => (status_of(error.kind()), error.message().to_owned()).put(out),
        }
    }
    fn take(input: &mut &[u8]) -> Option<Self> {
        if bool::take(input)? {
            return T::take(input).map(Ok);
        }
        let (status, message): (_, String) = Codec::take(input)?;
        Some(Err(Error::new(kind_of(status), message)))
    }
}
