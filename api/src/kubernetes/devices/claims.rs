//! ResourceClaims and their templates, and how a pod names them.

use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::Value;
use smol_str::format_smolstr;

use super::{DeviceSelector, first_set};
use crate::kubernetes::constraints::NodeSelector;
use crate::kubernetes::{Pod, present};
use crate::{AttributeMatch, DeviceClaim, DeviceRequest, DeviceSpec, Text, Uid};

/// The finalizer by which a scheduler has kube-controller-manager deallocate a claim after use.
pub const DELETE_PROTECTION: &str = "resource.kubernetes.io/delete-protection";

lenient! {
    /// A ResourceClaimTemplate.
    pub struct ResourceClaimTemplate {
        spec: TemplateSpec,
    }

    struct TemplateSpec {
        spec: ClaimSpec,
    }

    /// A ResourceClaim.
    pub struct ResourceClaim {
        metadata: ClaimMetadata,
        spec: ClaimSpec,
        status: ClaimStatus,
    }

    struct ClaimMetadata {
        name: Text,
        namespace: Text,
        deletion_timestamp: Option<IgnoredAny>,
        finalizers: Vec<Text>,
    }

    struct ClaimSpec {
        devices: Devices,
    }

    struct Devices {
        requests: Vec<Request>,
        constraints: Vec<Constraint>,
        config: Vec<Value>,
    }

    struct Request {
        name: Text,
        exactly: Option<Alternative>,
        first_available: Vec<Alternative>,
    }

    struct Alternative {
        name: Text,
        device_class_name: Text,
        selectors: Vec<DeviceSelector>,
        allocation_mode: Text,
        count: Option<u64>,
        admin_access: bool,
        tolerations: Vec<IgnoredAny>,
        capacity: Option<IgnoredAny>,
    }

    struct Constraint {
        requests: Vec<Text>,
        match_attribute: Text,
        distinct_attribute: Text,
    }

    struct ClaimStatus {
        allocation: Option<Allocation>,
        reserved_for: Vec<Value>,
    }

    struct Allocation {
        devices: Results,
        node_selector: Option<NodeSelector>,
    }

    struct Results {
        results: Vec<Allocated>,
    }

    struct Allocated {
        driver: Text,
        pool: Text,
        device: Text,
        admin_access: bool,
    }

    /// An entry of a pod's `spec.resourceClaims` or `status.resourceClaimStatuses`.
    pub(in crate::kubernetes) struct PodClaim {
        name: Text,
        resource_claim_name: Text,
        resource_claim_template_name: Text,
    }
}

/// A ResourceClaim, as far as scheduling reads and writes it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ClaimState {
    /// What it asks for, or the field that is not implemented.
    pub spec: Result<Arc<DeviceSpec>, Text>,
    /// The configuration that an allocation passes on to the drivers.
    pub config: Vec<Value>,
    /// Its finalizers.
    pub finalizers: Vec<Text>,
    /// Its deletion has begun.
    pub deleting: bool,
    /// Its devices, once it is allocated.
    pub allocation: Option<Arc<DeviceClaim>>,
    /// The entries of `status.reservedFor`.
    pub reserved_for: Vec<Value>,
}

/// How a pod names one of its claims.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClaimLink {
    /// The name of the entry in `spec.resourceClaims`.
    pub entry: Text,
    /// The claim's `namespace/name`, unless it is still to be made.
    pub claim: Option<Text>,
    /// The `namespace/name` of the template from which it is made for this pod.
    pub template: Option<Text>,
}

impl ResourceClaimTemplate {
    /// What its claims ask for, or their field that is not implemented.
    pub fn translate(&self) -> Result<Arc<DeviceSpec>, Text> {
        self.spec.spec.devices.translate()
    }
}

impl ResourceClaim {
    /// The claim.
    pub fn translate(self) -> ClaimState {
        let Self { metadata, spec, status } = self;
        let is_protected = metadata.finalizers.iter().any(|it| it == DELETE_PROTECTION);
        let reserved = &status.reserved_for;
        let pods: Vec<Uid> = reserved.iter().filter_map(ClaimState::consuming_pod).collect();
        let allocation = status.allocation.map(|allocation| {
            let exclusive = allocation.devices.results.iter().filter(|it| !it.admin_access);
            let id = |it: &Allocated| format_smolstr!("{}/{}/{}", it.driver, it.pool, it.device);
            Arc::new(DeviceClaim {
                name: format_smolstr!("{}/{}", metadata.namespace, metadata.name),
                devices: exclusive.map(id).collect(),
                nodes: allocation.node_selector.as_ref().map(NodeSelector::translate),
                // The controller deallocates a claim only as it removes the last of its pods.
                kept: !is_protected || pods.is_empty() || pods.len() < reserved.len(),
                users: pods.into_iter().collect(),
            })
        });
        ClaimState {
            spec: spec.devices.translate(),
            config: spec.devices.config,
            finalizers: metadata.finalizers,
            deleting: metadata.deletion_timestamp.is_some(),
            allocation,
            reserved_for: status.reserved_for,
        }
    }
}

impl ClaimState {
    /// Whether it has the finalizer that must be there before it is allocated.
    pub fn is_protected(&self) -> bool {
        self.finalizers.iter().any(|it| it == DELETE_PROTECTION)
    }

    /// The pod that an entry of `status.reservedFor` names, if it names one.
    pub fn consuming_pod(entry: &Value) -> Option<Uid> {
        let is_pod =
            entry["resource"] == "pods" && entry["apiGroup"].as_str().is_none_or(str::is_empty);
        entry["uid"].as_str().filter(|_| is_pod).map(Uid::new)
    }
}

impl Devices {
    fn translate(&self) -> Result<Arc<DeviceSpec>, Text> {
        let request = |(at, request): (usize, &Request)| {
            let field = |rest: Text| format_smolstr!("spec.devices.requests[{at}]{rest}");
            request.translate().map_err(field)
        };
        let constraint = |(at, it): (usize, &Constraint)| match present(&it.match_attribute) {
            Some(attribute) => Ok(AttributeMatch { attribute, requests: it.requests.clone() }),
            None if it.distinct_attribute.is_empty() => {
                Err(format_smolstr!("spec.devices.constraints[{at}]"))
            }
            None => Err(format_smolstr!("spec.devices.constraints[{at}].distinctAttribute")),
        };
        Ok(Arc::new(DeviceSpec {
            requests: self.requests.iter().enumerate().map(request).collect::<Result<_, _>>()?,
            matches: self
                .constraints
                .iter()
                .enumerate()
                .map(constraint)
                .collect::<Result<_, _>>()?,
        }))
    }
}

impl Request {
    fn translate(&self) -> Result<Vec<DeviceRequest>, Text> {
        let alternative = |(at, it): (usize, &Alternative)| {
            let name = format_smolstr!("{}/{}", self.name, it.name);
            it.translate(name).map_err(|field| format_smolstr!(".firstAvailable[{at}].{field}"))
        };
        match &self.exactly {
            Some(it) => match it.translate(self.name.clone()) {
                Ok(request) => Ok(vec![request]),
                Err(field) => Err(format_smolstr!(".exactly.{field}")),
            },
            None if self.first_available.is_empty() => Err(Text::default()),
            None => self.first_available.iter().enumerate().map(alternative).collect(),
        }
    }
}

impl Alternative {
    fn translate(&self, name: Text) -> Result<DeviceRequest, &'static str> {
        let selectors: Vec<Text> =
            self.selectors.iter().map(|it| it.cel.expression.clone()).collect();
        let count = self.count.unwrap_or(1);
        let unsupported = first_set([
            ("adminAccess", self.admin_access),
            ("tolerations", !self.tolerations.is_empty()),
            ("capacity", self.capacity.is_some()),
            ("selectors", selectors.iter().any(|it| it.is_empty())),
            ("allocationMode", !["", "ExactCount", "All"].contains(&&*self.allocation_mode)),
            ("count", count > DeviceClaim::MOST_DEVICES as u64),
        ]);
        let count = (self.allocation_mode != "All").then_some(count as u32);
        let request =
            DeviceRequest { name, class: self.device_class_name.clone(), selectors, count };
        unsupported.map_or(Ok(request), Err)
    }
}

/// A pod's claims, without those that its status says are not needed.
pub(in crate::kubernetes) fn links(pod: &Pod) -> Vec<ClaimLink> {
    let qualified =
        |name: &Text| present(name).map(|it| format_smolstr!("{}/{it}", pod.metadata.namespace()));
    let link = |it: &PodClaim| {
        let template = qualified(&it.resource_claim_template_name);
        let made = pod.status.resource_claim_statuses.iter().find(|made| made.name == it.name);
        let claim = match made.filter(|_| template.is_some()) {
            Some(made) => Some(qualified(&made.resource_claim_name)?),
            None => qualified(&it.resource_claim_name),
        };
        Some(ClaimLink { entry: it.name.clone(), claim, template })
    };
    pod.spec.resource_claims.iter().filter_map(link).collect()
}
