//! What is kept of an object.

use std::collections::BTreeMap;
use std::sync::Arc;

use quiesce_api::kubernetes::{
    ClaimState, DeviceClass, GroupNetwork, HyperNode, Links, NodeGroupRules, Owner, Priorities,
    PriorityClass, PublishedSlice,
};
use quiesce_api::{
    DeviceSpec, Group, NodeName, Object, Phase, Pod, Resources, RoleName, Text, Uid, kubernetes,
};
use serde::Deserialize;
use serde_json::{Value, from_str, json};
use tracing::warn;

use super::list_watch::Metadata;
use super::resource::{Resource, object_key};
use crate::cluster::Scope;

/// The fields of a pod's spec that say how much room it takes, where, and for whom.
const ESSENTIALS: [&str; 7] = [
    "nodeName",
    "schedulerName",
    "priority",
    "containers",
    "initContainers",
    "resources",
    "overhead",
];

/// A resource's objects, by `namespace/name` or name.
pub type Entries = BTreeMap<Text, Entry>;

/// What a reflector learnt.
pub enum Update {
    Listed(Entries),
    /// The resource's CRD is not installed.
    Uninstalled,
    /// An object was added or modified.
    Applied(Text, Entry),
    Deleted(Text, Uid),
}

/// What is kept of an object.
pub struct Entry {
    pub uid: Uid,
    pub version: Text,
    /// The owner that manages it.
    pub owner: Option<Box<Owner>>,
    pub content: Content,
    pub detail: Detail,
    /// Its status, if this scheduler may have to write that.
    pub status: Value,
    /// Some or all of it could not be read.
    pub decode_failed: bool,
    /// For a pod whose size could not be read, its node, which then counts as full.
    pub fills_node: Option<NodeName>,
}

/// What an object means to the scheduler, taken by itself.
#[derive(PartialEq)]
pub enum Content {
    Object(Object),
    /// A group, whose priority is that of the named class.
    VolcanoGroup(Box<Group>, Text),
    Class(Box<PriorityClass>),
    HyperNode(Box<HyperNode>),
    DeviceClass(Box<DeviceClass>),
    Slice(Box<PublishedSlice>),
    /// What its claims ask for, or their field that is not implemented.
    ClaimTemplate(Result<Arc<DeviceSpec>, Text>),
    Claim(Box<ClaimState>),
    /// Nothing, as with a budget that covers no pod.
    Irrelevant,
    Undecodable,
}

/// What the cache needs to know of an object, and the engine does not.
#[derive(PartialEq)]
pub enum Detail {
    None,
    Pod(Box<Links>),
    /// A Volcano PodGroup's `minTaskMember`, whether or not it binds, and what it adds to its pods.
    Tasks(BTreeMap<RoleName, u32>, Option<Arc<GroupNetwork>>),
    /// What a Volcano Queue's affinity adds to its pods.
    NodeGroups(NodeGroupRules),
}

impl Entry {
    /// Trims an object, given as JSON.
    pub fn read(resource: Resource, metadata: Metadata, text: &str, scope: &Scope) -> Self {
        let owners = metadata.owner_references.as_ref();
        let owners = owners.and_then(|raw| from_str::<Vec<Owner>>(raw.get()).ok());
        let mut entry = Self {
            uid: metadata.uid.clone(),
            version: metadata.resource_version.clone(),
            owner: owners.into_iter().flatten().find(|owner| owner.controller).map(Box::new),
            content: Content::Undecodable,
            detail: Detail::None,
            status: Value::Null,
            decode_failed: false,
            fills_node: None,
        };
        if let Err(cause) = entry.decode(resource, text, scope) {
            warn!(resource = resource.name(), object = %object_key(&metadata), %cause, "cannot decode");
            entry.decode_failed = true;
            if resource == Resource::Pods {
                entry.salvage(from_str(text).unwrap_or_default(), scope);
            }
        }
        entry
    }

    /// Whether it is a pod that this scheduler may write to.
    pub fn is_ours(&self) -> bool {
        // The last readable version of an undecodable one stays in force, and may be ours.
        self.pod().map_or(self.content == Content::Undecodable, |(_, links)| links.served)
    }

    /// Whether two versions differ only in what no decision depends on.
    pub fn means_the_same_as(&self, other: &Self) -> bool {
        (&self.content, &self.detail, &self.fills_node)
            == (&other.content, &other.detail, &other.fills_node)
    }

    /// The pod as it describes itself.
    pub fn pod(&self) -> Option<(&Arc<Pod>, &Links)> {
        match (&self.content, &self.detail) {
            (Content::Object(Object::Pod(pod)), Detail::Pod(links)) => Some((pod, links)),
            _ => None,
        }
    }

    /// This version, with what an earlier one says where it cannot be read. Such an edit must not
    /// look like a deletion, which would give the room away.
    pub fn or_last_readable(mut self, old: Option<Self>) -> Self {
        let Some(old) = old.filter(|old| self.decode_failed && old.uid == self.uid) else {
            return self;
        };
        match (&mut self.content, old.pod()) {
            (Content::Object(Object::Pod(pod)), Some((known, _))) => {
                Arc::make_mut(pod).constraints = known.constraints.clone();
                self
            }
            (Content::Undecodable, _) => {
                Self { version: self.version, fills_node: self.fills_node, ..old }
            }
            _ => self,
        }
    }

    fn decode(&mut self, resource: Resource, text: &str, scope: &Scope) -> serde_json::Result<()> {
        macro_rules! translate {
            ($from:ident => $to:ident) => {
                Content::Object(Object::$to(
                    from_str::<kubernetes::$from>(text)?.translate().into(),
                ))
            };
        }
        let content = match resource {
            Resource::PriorityClasses => Content::Class(from_str(text)?),
            Resource::Namespaces => translate!(Namespace => Namespace),
            Resource::VolumeClaims => translate!(PersistentVolumeClaim => VolumeClaim),
            Resource::Volumes => translate!(PersistentVolume => Volume),
            Resource::StorageClasses => translate!(StorageClass => StorageClass),
            Resource::StorageDrivers => translate!(CsiDriver => StorageDriver),
            Resource::StorageCapacities => translate!(CsiStorageCapacity => StorageCapacity),
            Resource::AttachLimits => translate!(CsiNode => AttachLimits),
            Resource::Attachments => translate!(VolumeAttachment => Attachment),
            Resource::HyperNodes => Content::HyperNode(from_str(text)?),
            Resource::DeviceClasses => Content::DeviceClass(from_str(text)?),
            Resource::DeviceSlices => {
                Content::Slice(from_str::<kubernetes::ResourceSlice>(text)?.translate().into())
            }
            Resource::ClaimTemplates => Content::ClaimTemplate(
                from_str::<kubernetes::ResourceClaimTemplate>(text)?.translate(),
            ),
            Resource::DeviceClaims => {
                Content::Claim(from_str::<kubernetes::ResourceClaim>(text)?.translate().into())
            }
            Resource::Nodes => translate!(Node => Node),
            Resource::Queues => translate!(Queue => Queue),
            Resource::VolcanoQueues => {
                let queue = from_str::<kubernetes::VolcanoQueue>(text)?;
                self.detail = queue.node_groups().map_or(Detail::None, Detail::NodeGroups);
                (queue.translate().or_else(|| queue.translate_root()))
                    .map_or(Content::Irrelevant, |it| Content::Object(Object::Queue(it.into())))
            }
            Resource::VolcanoGroups => {
                let group = from_str::<kubernetes::VolcanoGroup>(text)?;
                let translated = within_scope(group.translate(&Priorities::default()), scope);
                let network = group.network().map(Arc::new);
                self.detail = Detail::Tasks(group.spec.min_task_member, network);
                Content::VolcanoGroup(translated.into(), group.spec.priority_class_name)
            }
            Resource::CoschedulingGroups => {
                let mut group = from_str::<kubernetes::CoschedulingGroup>(text)?.translate();
                // One that has ended is promised nothing, also once its pods are cleaned up.
                let phase = &from_str::<WithStatus>(text)?.status["phase"];
                if phase == "Finished" || phase == "Failed" {
                    group.min_resources = Resources::NONE;
                }
                Content::Object(Object::Group(within_scope(group, scope).into()))
            }
            Resource::Budgets => {
                match from_str::<kubernetes::DisruptionBudget>(text)?.translate() {
                    Some(budget) => Content::Object(Object::Budget(budget.into())),
                    None => Content::Irrelevant,
                }
            }
            Resource::Pods => self.decode_pod(&from_str(text)?, scope),
        };
        self.status = match &content {
            Content::Object(Object::Pod(pod)) if pod.gang().is_some() && pod.node.is_none() => {
                scheduling_condition(&from_str::<WithStatus>(text)?.status)
            }
            Content::Object(Object::Queue(_)) | Content::VolcanoGroup(..) => {
                from_str::<WithStatus>(text)?.status
            }
            _ => Value::Null,
        };
        self.content = content;
        Ok(())
    }

    fn decode_pod(&mut self, written: &kubernetes::Pod, scope: &Scope) -> Content {
        let pod = written.translate(&scope.schedulers);
        let sizeless = pod.constraints.unsupported.is_some() && written.requests().is_err();
        self.fills_node = pod.node.clone().filter(|_| sizeless && pod.phase == Phase::Active);
        self.detail = Detail::Pod(written.links(&scope.schedulers).into());
        Content::Object(Object::Pod(pod.into()))
    }

    /// A bound pod takes room even if it cannot be decoded: what its essential fields say, or else
    /// all that its node has left.
    fn salvage(&mut self, pod: Value, scope: &Scope) {
        let node = pod["spec"]["nodeName"].as_str().filter(|node| !node.is_empty());
        let Some(node) = node.map(NodeName::new) else { return };
        let mut spec: serde_json::Map<_, _> =
            ESSENTIALS.iter().map(|field| ((*field).into(), pod["spec"][field].clone())).collect();
        let containers = spec.values_mut().filter_map(Value::as_array_mut).flatten();
        for container in containers.filter_map(Value::as_object_mut) {
            container.remove("ports");
        }
        let phase = &pod["status"]["phase"];
        let with = |status: &Value| {
            let essentials = json!({"metadata": pod["metadata"], "spec": spec, "status": status});
            serde_json::from_value::<kubernetes::Pod>(essentials)
        };
        match with(&pod["status"]).or_else(|_| with(&json!({"phase": phase}))) {
            Ok(essentials) => self.content = self.decode_pod(&essentials, scope),
            Err(_) => self.fills_node = (phase != "Succeeded" && phase != "Failed").then_some(node),
        }
    }
}

#[derive(Deserialize)]
struct WithStatus {
    #[serde(default)]
    status: Value,
}

/// The one part of a pod's status that is compared.
fn scheduling_condition(status: &Value) -> Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    let found = conditions.find(|condition| condition["type"] == "PodScheduled");
    found.map_or(Value::Null, |condition| json!({"conditions": [condition]}))
}

/// A group names no scheduler. Outside the owned queues, it counts only through pods that do.
fn within_scope(group: Group, scope: &Scope) -> Group {
    if scope.owns(&group.queue) {
        return group;
    }
    Group { awaits_admission: false, min_resources: Resources::NONE, ..group }
}
