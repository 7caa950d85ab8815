//! The objects that only the filters look at: namespaces and storage.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use quiesce_api::{
    AttachLimits, Attachment, Event, Key, Kind, Namespace, NodeName, Object, StorageCapacity,
    StorageClass, StorageDriver, Text, Volume, VolumeClaim,
};

use super::Change;
use super::memo::Counts;

/// The objects of one kind, by name.
type Table<T> = BTreeMap<Text, Arc<T>>;

/// Declares a table for each kind, and what is done when an object enters or leaves it.
macro_rules! objects {
    ($($table:ident: $kind:ident => $index:expr,)*) => {
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub(super) struct Objects {
            $(pub $table: Table<$kind>,)*
            pub index: Index,
        }

        impl Objects {
            /// Whether the event is about a kind that is kept here.
            pub(super) fn keeps(event: &Event) -> bool {
                matches!(
                    event,
                    $(Event::Seen { object: Object::$kind(_) }
                    | Event::Gone { key: Key::$kind(_) }
                    | Event::Listed { kind: Kind::$kind, .. })|*
                )
            }

            /// Returns whether anything changed.
            pub(super) fn handle(&mut self, event: &Event) -> bool {
                let index = &mut self.index;
                match event {
                    $(Event::Seen { object: Object::$kind(it) } => {
                        set(&mut self.$table, &it.name, Some(it), index, $index)
                    }
                    Event::Gone { key: Key::$kind(name) } => {
                        set(&mut self.$table, name, None, index, $index)
                    }
                    Event::Listed { kind: Kind::$kind, objects } => {
                        let listed = objects.iter().filter_map(|object| match object {
                            Object::$kind(it) => Some((it.name.clone(), it.clone())),
                            _ => None,
                        });
                        replace(&mut self.$table, listed.collect(), index, $index)
                    })*
                    _ => false,
                }
            }
        }

        /// An empty table adds nothing, and under the model checker all of them are empty.
        impl Hash for Objects {
            fn hash<H: Hasher>(&self, state: &mut H) {
                $(for it in self.$table.values() {
                    (Kind::$kind, it).hash(state);
                })*
            }
        }
    };
}

objects! {
    namespaces: Namespace => Index::nothing,
    claims: VolumeClaim => Index::nothing,
    volumes: Volume => Index::volume,
    classes: StorageClass => Index::nothing,
    drivers: StorageDriver => Index::nothing,
    capacities: StorageCapacity => Index::capacity,
    limits: AttachLimits => Index::nothing,
    attachments: Attachment => Index::attachment,
}

/// Other ways into the tables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Index {
    /// For each class, the sizes and names of the volumes that any claim may take.
    pub free: Counts<Text, (u64, Text)>,
    /// For each claim, the volumes that are meant for it.
    pub meant: Counts<Text, Text>,
    /// For each class, its capacities.
    pub capacities: Counts<Text, Text>,
    /// For each node, the volumes that are attached to it.
    pub attached: Counts<NodeName, Text>,
}

impl Index {
    fn nothing<T>(&mut self, _: &T, _: Change) {}

    fn volume(&mut self, volume: &Volume, change: Change) {
        if let Some(claim) = &volume.claim {
            self.meant.count(claim, &volume.name, change);
        } else if volume.available {
            let entry = (volume.offers.bytes, volume.name.clone());
            self.free.count(&volume.offers.class, &entry, change);
        }
    }

    fn capacity(&mut self, capacity: &StorageCapacity, change: Change) {
        self.capacities.count(&capacity.class, &capacity.name, change);
    }

    fn attachment(&mut self, attachment: &Attachment, change: Change) {
        self.attached.count(&attachment.node, &attachment.volume, change);
    }
}

fn set<T: PartialEq>(
    table: &mut Table<T>,
    name: &Text,
    new: Option<&Arc<T>>,
    index: &mut Index,
    count: fn(&mut Index, &T, Change),
) -> bool {
    let old = match new {
        Some(new) => table.insert(name.clone(), new.clone()),
        None => table.remove(name),
    };
    for (object, change) in Change::between(old.as_ref(), new) {
        count(index, object, change);
    }
    old.as_ref() != new
}

fn replace<T: PartialEq>(
    table: &mut Table<T>,
    new: Table<T>,
    index: &mut Index,
    count: fn(&mut Index, &T, Change),
) -> bool {
    for old in table.values() {
        count(index, old, Change::Remove);
    }
    for new in new.values() {
        count(index, new, Change::Add);
    }
    std::mem::replace(table, new) != *table
}
