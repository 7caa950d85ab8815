//! A pod's effective requests.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};

use super::pod::{Container, ContainerStatus, Pod};
use crate::{Quantity, QuantityError, ResourceName, Resources, Text};

/// A pod requests something that is not a quantity.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {cause}")]
pub struct RequestError {
    /// Where, such as `spec.containers[0].resources.requests.cpu`.
    pub field: String,
    /// What is wrong.
    pub cause: QuantityError,
}

/// Quantities as they are written, so that a bad one does not hide the pod.
pub(super) type RawAmounts = BTreeMap<ResourceName, RawQuantity>;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct RawQuantity(pub Text);

lenient! {
    pub(super) struct Requirements {
        requests: RawAmounts,
        limits: RawAmounts,
    }
}

/// Amounts in billionths, Kubernetes' own precision. Only a pod's total is rounded.
#[derive(Clone, Default)]
struct Billionths(BTreeMap<ResourceName, u128>);

/// Reads amounts, and remembers the first that is bad.
#[derive(Default)]
struct Reader(Option<RequestError>);

/// What the pod takes, and the first bad quantity. One that is too large counts as the largest.
pub(super) fn effective(pod: &Pod) -> (Resources, Option<RequestError>) {
    let Pod { spec, status, .. } = pod;
    let mut reader = Reader::default();
    let refused = (status.conditions.iter()).any(|condition| {
        condition.r#type == "PodResizePending" && condition.reason == "Infeasible"
    });
    let mut container = |list: &str,
                         at: usize,
                         container: &Container,
                         statuses: &[ContainerStatus]| {
        let field = format_args!("spec.{list}[{at}].resources");
        let mut wanted = reader.read(&container.resources.limits, format_args!("{field}.limits"));
        let requests = reader.read(&container.resources.requests, format_args!("{field}.requests"));
        wanted.0.extend(requests.0);
        match statuses.iter().find(|status| status.name == container.name) {
            Some(ContainerStatus { resources: Some(actual), allocated_resources, .. }) => {
                reader.resizing(wanted, refused, actual, allocated_resources)
            }
            _ => wanted,
        }
    };

    let (mut total, mut start_up) = (Billionths::default(), Billionths::default());
    for (at, init) in spec.init_containers.iter().enumerate() {
        if init.is_sidecar() {
            total.add(&container("initContainers", at, init, &status.init_container_statuses));
        } else {
            // It runs beside the sidecars that were declared before it.
            let mut step = container("initContainers", at, init, &[]);
            step.add(&total);
            start_up.raise_to(&step);
        }
    }
    for (at, app) in spec.containers.iter().enumerate() {
        total.add(&container("containers", at, app, &status.container_statuses));
    }
    total.raise_to(&start_up);

    let mut whole = reader.read(&spec.resources.limits, format_args!("spec.resources.limits"));
    whole.0.retain(|resource, _| !total.0.contains_key(resource));
    whole
        .0
        .extend(reader.read(&spec.resources.requests, format_args!("spec.resources.requests")).0);
    if let Some(actual) = status.resources.as_ref().filter(|_| !whole.0.is_empty()) {
        whole = reader.resizing(whole, refused, actual, &status.allocated_resources);
    }
    total.0.extend(whole.0.into_iter().filter(|(resource, _)| is_pod_level(resource)));
    total.add(&reader.read(&spec.overhead, format_args!("spec.overhead")));

    let rounded =
        total.0.into_iter().filter(|(_, amount)| *amount > 0).map(|(resource, amount)| {
            let amount = Quantity(amount.div_ceil(billionths_per_unit(&resource)));
            (resource, amount.min(Quantity::MAX))
        });
    (rounded.chain([(ResourceName::PODS, Quantity(1))]).collect(), reader.0)
}

fn is_pod_level(resource: &ResourceName) -> bool {
    [ResourceName::CPU, ResourceName::MEMORY].contains(resource)
        || resource.as_str().starts_with("hugepages-")
}

fn billionths_per_unit(resource: &ResourceName) -> u128 {
    if *resource == ResourceName::CPU { 1_000_000 } else { 1_000_000_000 }
}

impl Reader {
    fn read(&mut self, amounts: &RawAmounts, field: fmt::Arguments<'_>) -> Billionths {
        let mut exact = |resource: &ResourceName, text: &str| {
            if let Ok(billionths) = Quantity::parse_scaled(text, 9) {
                return billionths.0;
            }
            // Above 2^70 billionths, rounding early costs at most one part in 10^12.
            let amount = Quantity::parse(text, resource).unwrap_or_else(|cause| {
                let too_large = matches!(cause, QuantityError::TooLarge(_));
                self.0.get_or_insert(RequestError { field: format!("{field}.{resource}"), cause });
                if too_large { Quantity::MAX } else { Quantity::ZERO }
            });
            amount.0 * billionths_per_unit(resource)
        };
        Billionths(
            amounts.iter().map(|(name, text)| (name.clone(), exact(name, &text.0))).collect(),
        )
    }

    /// During a resize the larger of old and new is taken, unless the kubelet refused the new.
    fn resizing(
        &mut self,
        wanted: Billionths,
        refused: bool,
        actual: &Requirements,
        allocated: &RawAmounts,
    ) -> Billionths {
        let mut taken = if refused { Billionths::default() } else { wanted };
        taken.raise_to(&self.read(&actual.requests, format_args!("status.resources.requests")));
        taken.raise_to(&self.read(allocated, format_args!("status.allocatedResources")));
        taken
    }
}

impl Billionths {
    fn add(&mut self, other: &Self) {
        self.merge(other, u128::saturating_add);
    }

    fn raise_to(&mut self, other: &Self) {
        self.merge(other, u128::max);
    }

    fn merge(&mut self, other: &Self, combine: fn(u128, u128) -> u128) {
        for (resource, amount) in &other.0 {
            let own = self.0.entry(resource.clone()).or_default();
            *own = combine(*own, *amount);
        }
    }
}

impl<'de> Deserialize<'de> for RawQuantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Scalar)
    }
}

struct Scalar;

impl Visitor<'_> for Scalar {
    type Value = RawQuantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<RawQuantity, E> {
        Ok(RawQuantity(text.trim().into()))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<RawQuantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<RawQuantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<RawQuantity, E> {
        self.visit_str(&number.to_string())
    }
}
