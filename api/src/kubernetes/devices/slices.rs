//! ResourceSlices, and the devices that they list.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use smol_str::format_smolstr;

use super::first_set;
use crate::kubernetes::constraints::NodeSelector;
use crate::kubernetes::requests::RawQuantity;
use crate::kubernetes::{Metadata, present};
use crate::{Attribute, DeviceSlice, NodeName, NodeTerm, Operator, Requirement, Selector, Text};

lenient! {
    /// A ResourceSlice.
    pub struct ResourceSlice {
        metadata: Metadata,
        spec: SliceSpec,
    }

    struct SliceSpec {
        driver: Text,
        pool: Pool,
        node_name: Text,
        node_selector: Option<NodeSelector>,
        per_device_node_selection: bool,
        devices: Vec<Device>,
    }

    struct Pool {
        name: Text,
        generation: i64,
        resource_slice_count: usize,
    }

    struct Device {
        name: Text,
        attributes: BTreeMap<Text, AttributeValue>,
        capacity: BTreeMap<Text, Capacity>,
        consumes_counters: Vec<IgnoredAny>,
        taints: Vec<Taint>,
        binds_to_node: bool,
        binding_conditions: Vec<IgnoredAny>,
        allow_multiple_allocations: bool,
    }

    struct AttributeValue {
        int: Option<i64>,
        bool: Option<bool>,
        string: Option<Text>,
        version: Option<Text>,
    }

    struct Capacity {
        value: Option<RawQuantity>,
    }

    struct Taint {
        effect: Text,
    }
}

/// A ResourceSlice, taken by itself.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PublishedSlice {
    /// Its `driver/pool`.
    pub pool: Text,
    /// The generation of that pool to which it belongs.
    pub generation: i64,
    /// How many slices that generation has.
    pub slices: usize,
    /// The node whose devices it has, unless they are attached by a network.
    pub node: Option<NodeName>,
    /// Its devices, which are in no class yet.
    pub slice: DeviceSlice,
}

impl ResourceSlice {
    /// The slice.
    pub fn translate(&self) -> PublishedSlice {
        let spec = &self.spec;
        let pool = format_smolstr!("{}/{}", spec.driver, spec.pool.name);
        let node = present(&spec.node_name);
        let by_name = |name: &Text| {
            let (key, values) = ("metadata.name".into(), vec![name.clone()]);
            let fields = Selector(vec![Requirement { key, operator: Operator::In, values }]);
            NodeTerm { fields, ..NodeTerm::default() }
        };
        // The API server allows exactly one term.
        let selected = |nodes: &NodeSelector| nodes.translate().pop().unwrap_or_default();
        let slice = DeviceSlice {
            name: self.metadata.name.clone(),
            networked: node.is_none(),
            nodes: node.as_ref().map(by_name).or(spec.node_selector.as_ref().map(selected)),
            devices: spec.devices.iter().map(|device| device.translate(spec, &pool)).collect(),
            ..DeviceSlice::default()
        };
        PublishedSlice {
            pool,
            generation: spec.pool.generation,
            slices: spec.pool.resource_slice_count,
            node: node.map(NodeName::new),
            slice,
        }
    }
}

impl Device {
    fn translate(&self, slice: &SliceSpec, pool: &str) -> crate::Device {
        let qualified = |name: &Text| match name.contains('/') {
            true => name.clone(),
            false => format_smolstr!("{}/{name}", slice.driver),
        };
        let attribute = |(name, it): (&Text, &AttributeValue)| {
            let value = (it.int.map(Attribute::Int).or(it.bool.map(Attribute::Bool)))
                .or_else(|| it.string.clone().map(Attribute::String))
                .or_else(|| it.version.clone().map(Attribute::Version));
            Some((qualified(name), value?))
        };
        let capacity =
            |(name, it): (&Text, &Capacity)| Some((qualified(name), it.value.as_ref()?.0.clone()));
        let unsupported = first_set([
            ("perDeviceNodeSelection", slice.per_device_node_selection),
            ("consumesCounters", !self.consumes_counters.is_empty()),
            ("taints", self.taints.iter().any(|taint| taint.effect != "None")),
            ("bindsToNode", self.binds_to_node),
            ("bindingConditions", !self.binding_conditions.is_empty()),
            ("allowMultipleAllocations", self.allow_multiple_allocations),
        ]);
        crate::Device {
            id: format_smolstr!("{pool}/{}", self.name),
            classes: Default::default(),
            attributes: self.attributes.iter().filter_map(attribute).collect(),
            capacity: self.capacity.iter().filter_map(capacity).collect(),
            unsupported: unsupported.map(Text::new_static),
        }
    }
}
