//! The devices that each node reaches: ResourceSlices, by pool and sorted into classes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::kubernetes::PublishedSlice;
use quiesce_api::{DeviceRequest, DeviceSlice, Event, Kind, Node, NodeName, Text};
use tracing::warn;

use super::store::Store;
use super::{Cache, Dirty};
use crate::cluster::watch::entry::Content;
use crate::cluster::watch::resource::Resource;

/// A node, or the network.
type Attachment = Option<NodeName>;

#[derive(Default)]
pub struct Slices {
    /// The pool and the attachment of every slice.
    known: BTreeMap<Text, (Text, Attachment)>,
    pools: BTreeMap<Text, BTreeSet<Text>>,
    /// The slices of their pools' newest generations.
    current: BTreeMap<Attachment, BTreeMap<Text, Arc<DeviceSlice>>>,
}

impl Slices {
    /// The node with the devices that it reaches, which what is allocatable counts by class.
    pub fn equip(&self, node: &mut Arc<Node>) {
        let networked =
            self.attached(&None).filter(|it| it.nodes.iter().all(|it| it.matches(node)));
        let slices: Vec<_> =
            self.attached(&Some(node.name.clone())).chain(networked).cloned().collect();
        if !slices.is_empty() {
            let node = Arc::make_mut(node);
            for slice in &slices {
                node.allocatable += &slice.offers();
            }
            node.devices = slices;
        }
    }

    /// How many devices that a request selects a node has of its own, or else the network.
    pub fn count(&self, at: &Attachment, request: &DeviceRequest) -> u32 {
        let devices = self.attached(at).flat_map(|slice| slice.select(&request.selectors));
        let meeting = devices.filter(|(_, verdict)| *verdict == Ok(true));
        meeting.map(|(device, _)| u32::from(device.classes.contains(&request.class))).sum()
    }

    fn attached(&self, to: &Attachment) -> impl Iterator<Item = &Arc<DeviceSlice>> + use<'_> {
        self.current.get(to).into_iter().flat_map(BTreeMap::values)
    }

    /// Follows a change of some slices, and returns where the devices have changed.
    fn update(&mut self, store: &Store, names: BTreeSet<Text>) -> BTreeSet<Attachment> {
        let (mut pools, mut changed) = (BTreeSet::new(), BTreeSet::new());
        for name in names {
            if let Some((pool, attachment)) = self.known.remove(&name) {
                self.pools.entry(pool.clone()).or_default().remove(&name);
                self.set(&attachment, &name, None, &mut changed);
                pools.insert(pool);
            }
            if let Some(PublishedSlice { pool, node, .. }) = published(store, &name) {
                self.pools.entry(pool.clone()).or_default().insert(name.clone());
                self.known.insert(name, (pool.clone(), node.clone()));
                pools.insert(pool.clone());
            }
        }
        for pool in pools {
            let names = self.pools[&pool].iter();
            let all: Vec<_> = names.filter_map(|name| published(store, name)).collect();
            let Some(newest) = all.iter().max_by_key(|it| it.generation) else {
                self.pools.remove(&pool);
                continue;
            };
            let is_current = |it: &&&PublishedSlice| it.generation == newest.generation;
            let mut ids = BTreeSet::new();
            let mut devices = all.iter().filter(is_current).flat_map(|it| &it.slice.devices);
            let incomplete = all.iter().filter(is_current).count() != newest.slices
                || !devices.all(|device| ids.insert(&device.id));
            for it in &all {
                let slice = is_current(&it)
                    .then(|| DeviceSlice { incomplete, ..classified(store, &it.slice) });
                self.set(&it.node, &it.slice.name, slice, &mut changed);
            }
        }
        changed
    }

    fn set(
        &mut self,
        at: &Attachment,
        name: &Text,
        new: Option<DeviceSlice>,
        changed: &mut BTreeSet<Attachment>,
    ) {
        let slices = self.current.entry(at.clone()).or_default();
        if slices.get(name).map(|it| &**it) != new.as_ref() {
            changed.insert(at.clone());
            match new {
                Some(new) => slices.insert(name.clone(), Arc::new(new)),
                None => slices.remove(name),
            };
        }
        if slices.is_empty() {
            self.current.remove(at);
        }
    }
}

impl Cache {
    /// Works the dirty slices out again, and tells the engine of the nodes that reach them.
    pub(super) fn resolve_slices(&mut self, dirty: &mut Dirty, events: &mut Vec<Event>) {
        if dirty.slices.is_empty() {
            return;
        }
        let changed = self.slices.update(&self.store, std::mem::take(&mut dirty.slices));
        self.outdate_counts(dirty);
        if changed.contains(&None) {
            events.push(self.list(Kind::Node));
        } else {
            let nodes =
                changed.iter().flatten().filter_map(|it| self.object(Kind::Node, it.as_str()));
            events.extend(nodes.map(|object| Event::Seen { object }));
        }
    }
}

fn published<'a>(store: &'a Store, name: &str) -> Option<&'a PublishedSlice> {
    match &store.get(Resource::DeviceSlices, name)?.content {
        Content::Slice(slice) => Some(slice),
        _ => None,
    }
}

/// The slice with its devices' classes. One on which a class's selector fails is not in that class.
fn classified(store: &Store, published: &DeviceSlice) -> DeviceSlice {
    let mut slice = published.clone();
    for (name, entry) in store.entries(Resource::DeviceClasses) {
        let Content::DeviceClass(class) = &entry.content else { continue };
        let mut failure = None;
        for (device, (_, verdict)) in
            slice.devices.iter_mut().zip(published.select(class.selectors()))
        {
            match verdict {
                Ok(true) => _ = device.classes.insert(name.clone()),
                Ok(false) => {}
                Err(cause) => failure = Some(cause),
            }
        }
        if let Some(cause) = failure {
            warn!(class = %name, slice = %slice.name, %cause, "a selector fails");
        }
    }
    slice
}
