//! What a log holds.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::known::Stamp;

/// How a record is treated. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Somebody ordered it, so it is never dropped in silence.
    Order = 0,
    /// A master found it out, and can again.
    Learnt = 1,
    /// Learnt, and shared only under a private SM_Key.
    Secret = 2,
}

/// The records of one type. Its name holds no NUL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind(pub Class, pub &'static str);

/// The class, the kind's name, a NUL, and the record's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(Arc<[u8]>);

/// The last write to a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub stamp: Stamp,
    /// The write that gave it this body. A merge that chooses it renews only the stamp, so that an
    /// old value never outranks the writes that replaced it.
    pub origin: Stamp,
    /// `None` in a tombstone.
    pub body: Option<Arc<[u8]>>,
    /// The end of its lease, on this process's clock.
    pub ends_at: Option<Duration>,
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::new()).expect("plain data, into memory")
}

impl Kind {
    pub fn key(self, name: &[u8]) -> Key {
        let parts = [&[self.0 as u8], self.1.as_bytes(), &[0], name];
        Key(parts.concat().into())
    }

    /// The key of a record that is named by a value.
    pub fn key_of(self, name: &impl Serialize) -> Key {
        self.key(&encode(name))
    }

    /// The record's name, if it is of this kind.
    pub fn name(self, key: &Key) -> Option<&[u8]> {
        let (kind, name) = key.parts();
        (key.class() == self.0 && kind == self.1.as_bytes()).then_some(name)
    }

    /// Undoes [`Self::key_of`].
    pub fn name_of<N: DeserializeOwned>(self, key: &Key) -> Option<N> {
        postcard::from_bytes(self.name(key)?).ok()
    }
}

impl Key {
    pub const LONGEST: usize = 1024;

    pub fn read(bytes: &[u8]) -> Option<Self> {
        let is_sound = matches!(bytes, [0..=2, rest @ ..] if rest.contains(&0));
        (is_sound && bytes.len() <= Self::LONGEST).then(|| Self(bytes.into()))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn class(&self) -> Class {
        match self.0[0] {
            0 => Class::Order,
            1 => Class::Learnt,
            _ => Class::Secret,
        }
    }

    /// The kind's name, and the record's.
    pub fn parts(&self) -> (&[u8], &[u8]) {
        let mut parts = self.0[1..].splitn(2, |&byte| byte == 0);
        let kind = parts.next().unwrap_or_default();
        (kind, parts.next().unwrap_or_default())
    }
}

impl Entry {
    /// `None` for a tombstone, or a body of another shape.
    pub fn value<V: DeserializeOwned>(&self) -> Option<V> {
        postcard::from_bytes(self.body.as_deref()?).ok()
    }
}
