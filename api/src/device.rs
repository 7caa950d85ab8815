//! Dynamic Resource Allocation: the devices that nodes reach, and what pods ask of them.

#[cfg(feature = "cel")]
mod cel;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use smol_str::format_smolstr;

use crate::{NodeTerm, Quantity, ResourceName, Resources, Text, Uid, is_default};

const CLASS_PREFIX: &str = "deviceclass/";

/// How many selectors' verdicts a slice remembers.
const MOST_REMEMBERED: usize = 256;

/// A ResourceSlice of its pool's newest generation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceSlice {
    /// Its name.
    pub name: Text,
    /// Its devices are not those of one node. It is listed on every node that reaches them.
    #[serde(skip_serializing_if = "is_default")]
    pub networked: bool,
    /// What a node must meet to reach them; nothing if absent.
    #[serde(skip_serializing_if = "is_default")]
    pub nodes: Option<NodeTerm>,
    /// Its pool lacks a slice or lists a device twice, so none of its devices is given out.
    #[serde(skip_serializing_if = "is_default")]
    pub incomplete: bool,
    /// Its devices.
    pub devices: Vec<Device>,
    /// What [`DeviceSlice::select`] has worked out. A clone starts without.
    #[serde(skip)]
    #[doc(hidden)]
    pub verdicts: Verdicts,
}

/// One device.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Device {
    /// Its `driver/pool/name`. Only the pool can hold further slashes.
    pub id: Text,
    /// The DeviceClasses that select it.
    pub classes: BTreeSet<Text>,
    /// Its attributes, by `domain/name`.
    #[serde(skip_serializing_if = "is_default")]
    pub attributes: BTreeMap<Text, Attribute>,
    /// Its capacities, by `domain/name`, as they are written.
    #[serde(skip_serializing_if = "is_default")]
    pub capacity: BTreeMap<Text, Text>,
    /// A field of it that is not implemented. Such a device is never given out.
    #[serde(skip_serializing_if = "is_default")]
    pub unsupported: Option<Text>,
}

/// The value of a device's attribute.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Attribute {
    /// An integer.
    Int(i64),
    /// True or false.
    Bool(bool),
    /// A text.
    String(Text),
    /// A semantic version.
    Version(Text),
}

/// A pod's use of a ResourceClaim.
///
/// A claim that is made for the pod is not named here, so that equal pods have equal constraints.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceNeed {
    /// The claim's `namespace/name`, if other pods can use it too.
    #[serde(skip_serializing_if = "is_default")]
    pub shared: Option<Text>,
    /// What the claim asks for.
    pub spec: Arc<DeviceSpec>,
    /// The pod that is charged for a shared claim. It is named to that pod itself, even once it is
    /// bound, and to the others until the claim is reserved for it.
    #[serde(skip_serializing_if = "is_default")]
    pub payer: Option<Uid>,
    /// Why the claim cannot be used yet. Until it can, the pod is not placed.
    #[serde(skip_serializing_if = "is_default")]
    pub waits: Option<Text>,
}

/// What a ResourceClaim asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceSpec {
    /// Each request's alternatives, best first. All but `firstAvailable` have one.
    pub requests: Vec<Vec<DeviceRequest>>,
    /// Attributes in which some of the devices must agree.
    #[serde(skip_serializing_if = "is_default")]
    pub matches: Vec<AttributeMatch>,
}

/// Some devices of one class.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceRequest {
    /// Its name, which is `request/subrequest` for an alternative.
    pub name: Text,
    /// The DeviceClass.
    pub class: Text,
    /// CEL expressions that each device must meet.
    #[serde(skip_serializing_if = "is_default")]
    pub selectors: Vec<Text>,
    /// How many. If absent, all such devices that the node reaches, and at least one.
    pub count: Option<u32>,
}

/// A `matchAttribute` constraint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct AttributeMatch {
    /// The attribute's `domain/name`.
    pub attribute: Text,
    /// The requests whose devices must have it, with one value. If empty, all of them.
    pub requests: Vec<Text>,
}

/// A ResourceClaim that has devices. One that has none is not among a scheduler's objects.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceClaim {
    /// Its `namespace/name`.
    pub name: Text,
    /// The devices that nobody else may have.
    pub devices: BTreeSet<Text>,
    /// If present, a node that uses them must meet one of these terms.
    pub nodes: Option<Vec<NodeTerm>>,
    /// The pods that it is reserved for.
    pub users: BTreeSet<Uid>,
    /// It keeps its devices even once those pods have ended.
    pub kept: bool,
}

/// Whether a device meets a selector, or why that cannot be said.
pub type Verdict = Result<bool, Text>;

/// They follow from the rest of their slice, so all are equal.
#[derive(Debug, Default)]
pub struct Verdicts(Mutex<BTreeMap<Text, Arc<[Verdict]>>>);

impl ResourceName {
    /// The resource by which quota counts the devices of a class.
    pub fn of_device_class(class: &str) -> Self {
        Self::new(format_smolstr!("{CLASS_PREFIX}{class}"))
    }

    /// Whether it counts the devices of a class.
    pub fn is_device_class(&self) -> bool {
        self.as_str().starts_with(CLASS_PREFIX)
    }
}

impl DeviceSlice {
    /// How many devices it has of each class.
    pub fn offers(&self) -> Resources {
        let mut counts = BTreeMap::<&Text, u128>::new();
        for class in self.devices.iter().flat_map(|device| &device.classes) {
            *counts.entry(class).or_default() += 1;
        }
        let entry =
            |(class, count): (&Text, _)| (ResourceName::of_device_class(class), Quantity(count));
        counts.into_iter().map(entry).collect()
    }

    /// Each device with whether it meets all of these CEL expressions. The first that it does not
    /// meet decides, so a later one may rely on those before it.
    pub fn select<'s, 'e, E: IntoIterator<Item = &'e Text>>(
        &'s self,
        expressions: E,
    ) -> impl Iterator<Item = (&'s Device, Verdict)> + use<'s, E> {
        let all: Vec<_> = expressions.into_iter().map(|it| self.evaluate(it)).collect();
        self.devices.iter().enumerate().map(move |(at, device)| {
            let unmet = all.iter().map(|verdicts| &verdicts[at]).find(|it| **it != Ok(true));
            (device, unmet.cloned().unwrap_or(Ok(true)))
        })
    }

    fn evaluate(&self, expression: &Text) -> Arc<[Verdict]> {
        let mut known = self.verdicts.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(verdicts) = known.get(expression) {
            return verdicts.clone();
        }
        if known.len() == MOST_REMEMBERED {
            known.clear();
        }
        #[cfg(feature = "cel")]
        let evaluate = |device| cel::evaluate(expression, device);
        #[cfg(not(feature = "cel"))]
        let evaluate = |_| Err("this build has no CEL".into());
        let verdicts: Arc<[Verdict]> = self.devices.iter().map(evaluate).collect();
        known.insert(expression.clone(), verdicts.clone());
        verdicts
    }
}

impl Device {
    /// Splits an [`id`](Self::id) into driver, pool and name.
    pub fn parts(id: &str) -> (&str, &str, &str) {
        let (driver, rest) = id.split_once('/').unwrap_or(("", id));
        let (pool, name) = rest.rsplit_once('/').unwrap_or(("", rest));
        (driver, pool, name)
    }
}

impl DeviceRequest {
    /// Whether a list of request names takes it in. An empty one takes in all.
    pub fn is_among(&self, names: &[Text]) -> bool {
        let parent = self.name.split_once('/').map(|(parent, _)| parent);
        names.is_empty() || names.iter().any(|it| *it == self.name || Some(it.as_str()) == parent)
    }
}

impl DeviceClaim {
    /// The most devices that the API server lets one claim have.
    pub const MOST_DEVICES: usize = 32;
    /// The most pods that it lets one claim be reserved for.
    pub const MOST_USERS: usize = 256;
}

impl Clone for Verdicts {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for Verdicts {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Verdicts {}

impl Hash for Verdicts {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
