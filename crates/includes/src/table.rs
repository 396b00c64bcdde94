//! Numbers distinct keys, for many threads at once.

use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

/// Stands for "none" among ids.
pub(crate) const NONE: u32 = u32::MAX;

/// Gives each key the next id and a value. Reading by id takes no lock.
pub(crate) struct Table<K: ?Sized, V = ()> {
    ids: Mutex<FxHashMap<Arc<K>, u32>>,
    items: boxcar::Vec<(Arc<K>, V)>,
}

impl<K: ?Sized, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { ids: Mutex::default(), items: boxcar::Vec::new() }
    }
}

impl<K: ?Sized + Hash + Eq + ToOwned, V> Table<K, V>
where
    Arc<K>: From<K::Owned>,
{
    /// A table of these distinct keys.
    pub(crate) fn of<'a>(keys: impl IntoIterator<Item = &'a K>) -> Self
    where
        K: 'a,
        V: Default,
    {
        let table = Self::default();
        for key in keys {
            table.intern(key);
        }
        table
    }

    /// Extends a list of the first keys to all of them.
    pub(crate) fn append_new(&self, keys: &mut Vec<K::Owned>) {
        keys.extend(self.iter().skip(keys.len()).map(|(key, _)| key.to_owned()));
    }

    pub(crate) fn intern_with(&self, key: &K, value: impl FnOnce() -> V) -> u32 {
        let mut ids = self.ids.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&id) = ids.get(key) {
            return id;
        }
        let key = Arc::from(key.to_owned());
        let id = self.items.push((Arc::clone(&key), value())) as u32;
        ids.insert(key, id);
        id
    }

    pub(crate) fn intern(&self, key: &K) -> u32
    where
        V: Default,
    {
        self.intern_with(key, V::default)
    }

    pub(crate) fn key(&self, id: u32) -> &K {
        &self.items[id as usize].0
    }

    pub(crate) fn value(&self, id: u32) -> &V {
        &self.items[id as usize].1
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.items.iter().map(|(_, (key, value))| (&**key, value))
    }
}

/// The item for `id` in a vector that grows as ids are handed out.
#[inline]
pub(crate) fn slot<T: Default>(items: &mut Vec<T>, id: u32) -> &mut T {
    #[cold]
    fn grow<T: Default>(items: &mut Vec<T>, length: usize) {
        items.resize_with(length, T::default);
    }
    if items.len() <= id as usize {
        grow(items, id as usize + 1);
    }
    &mut items[id as usize]
}
