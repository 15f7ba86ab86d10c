//! Collections whose copies share all but the parts that were changed.

use std::collections::HashMap;
use std::sync::Arc;

use rsm_wire::Guid;

const CHUNK: usize = 64;
const SHARDS: usize = 64;

/// A sparse array.
#[derive(Clone, Debug)]
pub(crate) struct Slots<T>(Vec<Arc<[Option<T>; CHUNK]>>);

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone> Slots<T> {
    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        self.0.get(index / CHUNK)?[index % CHUNK].as_ref()
    }

    pub(crate) fn slot(&mut self, index: usize) -> &mut Option<T> {
        let length = self.0.len().max(index / CHUNK + 1);
        self.0
            .resize_with(length, || Arc::new([const { None }; CHUNK]));
        &mut Arc::make_mut(&mut self.0[index / CHUNK])[index % CHUNK]
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        let slots = self.0.iter().flat_map(|chunk| chunk.iter()).enumerate();
        slots.filter_map(|(index, slot)| Some((index, slot.as_ref()?)))
    }

    /// The highest index in use.
    pub(crate) fn last(&self) -> Option<usize> {
        (0..self.0.len() * CHUNK).rfind(|&index| self.get(index).is_some())
    }

    /// Every index at which the two may differ.
    pub(crate) fn unshared(&self, other: &Self) -> impl Iterator<Item = usize> {
        let chunks = 0..self.0.len().max(other.0.len());
        let address = |slots: &Self, chunk: usize| slots.0.get(chunk).map(Arc::as_ptr);
        chunks
            .filter(move |&chunk| address(self, chunk) != address(other, chunk))
            .flat_map(|chunk| chunk * CHUNK..(chunk + 1) * CHUNK)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ByGuid<T>(Arc<[Arc<HashMap<Guid, T>>; SHARDS]>);

impl<T> Default for ByGuid<T> {
    fn default() -> Self {
        let empty = Arc::default();
        Self(Arc::new(std::array::from_fn(|_| Arc::clone(&empty))))
    }
}

/// GUIDs count up in steps of a power of two, so their low bits alone would spread badly.
fn shard(guid: Guid) -> usize {
    (guid.0.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - SHARDS.ilog2())) as usize
}

impl<T: Copy + PartialEq> ByGuid<T> {
    pub(crate) fn get(&self, guid: Guid) -> Option<T> {
        self.0[shard(guid)].get(&guid).copied()
    }

    pub(crate) fn insert(&mut self, guid: Guid, value: T) {
        self.shard_mut(guid).insert(guid, value);
    }

    /// Unless the GUID has passed to another value.
    pub(crate) fn remove(&mut self, guid: Guid, value: T) {
        if self.get(guid) == Some(value) {
            self.shard_mut(guid).remove(&guid);
        }
    }

    fn shard_mut(&mut self, guid: Guid) -> &mut HashMap<Guid, T> {
        Arc::make_mut(&mut Arc::make_mut(&mut self.0)[shard(guid)])
    }
}
