//! A small record of each object of one kind, kept current by a watch.

use std::{collections::BTreeMap, fmt::Debug, pin::pin, time::Duration};

use anyhow::Context as _;
use futures::{Stream, StreamExt, stream};
use kube::{
    Api, Resource,
    api::ListParams,
    runtime::watcher::{self, Event},
};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::guard::{Guarded, guarded};
use crate::shared::{metrics::WATCHES, release_memory};

/// A connection that has died in silence is noticed when its watch fails to end in this time.
const WATCH_SECONDS: u32 = 45;
const PAGE_SIZE: u32 = 100;
const FIRST_RETRY: Duration = Duration::from_millis(200);
const LAST_RETRY: Duration = Duration::from_secs(5);

/// A watch that never ends: it logs and counts its errors, backs off, and skips the objects that it can't decode.
pub fn events<K>(api: Api<K>, config: watcher::Config) -> impl Stream<Item = Event<K>>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    WATCHES.start(&K::kind(&()));
    let events = stream::unfold(
        (watcher::watcher(guarded(api), config.timeout(WATCH_SECONDS)).boxed(), FIRST_RETRY),
        |(mut watch, mut delay)| async move {
            loop {
                match watch.next().await? {
                    // Every attempt to list starts with `Init`, so that is no sign of recovery.
                    Ok(event @ (Event::Init | Event::InitApply(_))) => return Some((event, (watch, delay))),
                    Ok(event) => return Some((event, (watch, FIRST_RETRY))),
                    Err(error) => {
                        if has_expired(&error) {
                            tracing::debug!(kind = %K::kind(&()), "watch expired, and will list again");
                        } else {
                            WATCHES.count_error(&K::kind(&()));
                            tracing::warn!(kind = %K::kind(&()), %error, "watch failed, and will be tried again");
                        }
                        tokio::time::sleep(delay).await;
                        delay = LAST_RETRY.min(delay * 2);
                    }
                }
            }
        },
    );
    let mut listed = 0;
    events.filter_map(move |event| {
        if matches!(event, Event::InitApply(_)) {
            listed = (listed + 1) % PAGE_SIZE;
            if listed == 0 {
                release_memory();
            }
        }
        std::future::ready(Guarded::unwrap_event(event))
    })
}

/// Reads one object, if it exists, and decodes it as a watch would.
pub async fn get<K>(api: Api<K>, name: &str) -> anyhow::Result<Option<K>>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
{
    let found = guarded(api).get_opt(name).await?;
    found.map(|it| it.decoded().with_context(|| format!("cannot decode the {} {name}", K::kind(&())))).transpose()
}

/// Lists in pages, keeps what `record` makes of each object, and skips the objects that can't be decoded.
pub async fn list<K, V>(api: Api<K>, params: ListParams, record: impl Fn(K) -> Option<V>) -> kube::Result<Vec<V>>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
{
    let (api, mut params, mut records) = (guarded(api), ListParams { limit: paged().page_size, ..params }, Vec::new());
    loop {
        let page = api.list(&params).await?;
        records.extend(page.items.into_iter().filter_map(Guarded::decoded).filter_map(&record));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(records);
        }
        release_memory();
    }
}

/// The API server no longer has the version to resume from. That is routine, and the watcher recovers with a new list.
fn has_expired(error: &watcher::Error) -> bool {
    matches!(error, watcher::Error::WatchError(status) if status.code == 410)
}

/// Small pages, since a page is decoded whole before anything in it can be dropped.
pub fn paged() -> watcher::Config {
    watcher::Config::default().page_size(PAGE_SIZE)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub fn of(object: &impl Resource) -> Self {
        let metadata = object.meta();
        Self::new(metadata.namespace.as_deref().unwrap_or_default(), metadata.name.as_deref().unwrap_or_default())
    }
}

#[derive(Debug)]
pub struct Rows<V> {
    /// Whether the first list has been read.
    pub synced: bool,
    pub by_key: BTreeMap<Key, V>,
}

#[derive(Clone, Debug)]
pub struct Table<V>(watch::Sender<Rows<V>>);

impl<V> Default for Table<V> {
    fn default() -> Self {
        Self(watch::Sender::new(Rows { synced: false, by_key: BTreeMap::new() }))
    }
}

impl<V: Clone + PartialEq> Table<V> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<V> {
        self.0.borrow().by_key.get(&Key::new(namespace, name)).cloned()
    }

    /// Each record in a namespace, with its object's name.
    pub fn in_namespace(&self, namespace: &str) -> Vec<(String, V)> {
        let rows = self.0.borrow();
        let rows = rows.by_key.range(Key::new(namespace, "")..).take_while(|(key, _)| key.namespace == namespace);
        rows.map(|(key, value)| (key.name.clone(), value.clone())).collect()
    }

    /// What `pick` makes of the records in a namespace.
    pub fn pick<T, C: FromIterator<T>>(&self, namespace: &str, pick: impl Fn(&V) -> Option<T>) -> C {
        let rows = self.0.borrow();
        let rows = rows.by_key.range(Key::new(namespace, "")..).take_while(|(key, _)| key.namespace == namespace);
        rows.filter_map(|(_, value)| pick(value)).collect()
    }

    pub fn has_namespace(&self, namespace: &str) -> bool {
        self.0
            .borrow()
            .by_key
            .range(Key::new(namespace, "")..)
            .next()
            .is_some_and(|(key, _)| key.namespace == namespace)
    }

    /// Reads the rows under their lock.
    pub fn read<T>(&self, read: impl FnOnce(&Rows<V>) -> T) -> T {
        read(&self.0.borrow())
    }

    /// Wakes when a record changes.
    pub fn subscribe(&self) -> watch::Receiver<Rows<V>> {
        self.0.subscribe()
    }

    pub async fn synced(&self) {
        // This fails only once the sender has gone, and we hold it.
        let _ = self.subscribe().wait_for(|rows| rows.synced).await;
    }

    /// Keeps what `record` makes of each object, and calls `changed` for each record that comes, changes or goes.
    pub async fn follow<K: Resource>(
        &self,
        events: impl Stream<Item = Event<K>>,
        record: impl Fn(K) -> Option<V>,
        changed: impl Fn(&Key),
    ) {
        let mut events = pin!(events);
        let mut listed = BTreeMap::new();
        while let Some(event) = events.next().await {
            let keys = match event {
                Event::Init => {
                    listed.clear();
                    continue;
                }
                Event::InitApply(object) => {
                    let key = Key::of(&object);
                    listed.extend(record(object).map(|value| (key, value)));
                    continue;
                }
                Event::InitDone => self.replace(std::mem::take(&mut listed)),
                Event::Apply(object) => self.set(Key::of(&object), record(object)),
                Event::Delete(object) => self.set(Key::of(&object), None),
            };
            keys.iter().for_each(&changed);
        }
    }

    fn replace(&self, listed: BTreeMap<Key, V>) -> Vec<Key> {
        let old = self.0.send_replace(Rows { synced: true, by_key: listed }).by_key;
        let new = &self.0.borrow().by_key;
        let changed = new.iter().filter(|(key, value)| old.get(key) != Some(value)).map(|(key, _)| key);
        changed.chain(old.keys().filter(|key| !new.contains_key(key))).cloned().collect()
    }

    fn set(&self, key: Key, value: Option<V>) -> Vec<Key> {
        let changed = self.0.send_if_modified(|rows| {
            let changed = rows.by_key.get(&key) != value.as_ref();
            match value {
                Some(value) => rows.by_key.insert(key.clone(), value),
                None => rows.by_key.remove(&key),
            };
            changed
        });
        changed.then_some(key).into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use k8s_openapi::api::core::v1::ConfigMap;
    use kube::core::Status;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_expired_watch_is_routine() {
        let error = |reason, code| watcher::Error::WatchError(Status::failure("", reason).with_code(code).boxed());
        assert!(has_expired(&error("Expired", 410)));
        assert!(!has_expired(&error("Forbidden", 403)));
    }

    #[tokio::test]
    async fn a_relist_reports_only_what_differs() {
        let map = |name, value| -> ConfigMap {
            serde_json::from_value(json!({"metadata": {"namespace": "n", "name": name}, "data": {"v": value}})).unwrap()
        };
        let list =
            |maps: [ConfigMap; 2]| [Event::Init].into_iter().chain(maps.map(Event::InitApply)).chain([Event::InitDone]);
        let events = list([map("same", "1"), map("gone", "1")])
            .chain([Event::Apply(map("same", "1"))])
            .chain(list([map("same", "1"), map("new", "1")]));
        let (table, changed) = (Table::default(), RefCell::new(Vec::new()));
        table.follow(stream::iter(events), |map| map.data, |key| changed.borrow_mut().push(key.name.clone())).await;
        assert_eq!(changed.into_inner(), ["gone", "same", "new", "gone"]);
        assert_eq!(table.in_namespace("n").iter().map(|(name, _)| name).collect::<Vec<_>>(), ["new", "same"]);
    }
}
