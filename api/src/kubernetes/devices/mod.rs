//! The objects of `resource.k8s.io/v1`: the `slices` that drivers publish, the classes that sort
//! their devices, and the `claims` that ask for some.

mod claims;
mod slices;

use serde_json::Value;

pub use self::claims::{
    ClaimLink, ClaimState, DELETE_PROTECTION, ResourceClaim, ResourceClaimTemplate,
};
pub(super) use self::claims::{PodClaim, links};
pub use self::slices::{PublishedSlice, ResourceSlice};
use crate::Text;

lenient! {
    /// A DeviceClass.
    pub struct DeviceClass {
        spec: ClassSpec,
    }

    struct ClassSpec {
        selectors: Vec<DeviceSelector>,
        config: Vec<Value>,
    }

    struct DeviceSelector {
        cel: Cel,
    }

    struct Cel {
        expression: Text,
    }
}

impl DeviceClass {
    /// The CEL expressions that its devices meet.
    pub fn selectors(&self) -> impl Iterator<Item = &Text> {
        self.spec.selectors.iter().map(|selector| &selector.cel.expression)
    }

    /// The configuration that an allocation passes on to the drivers.
    pub fn config(&self) -> &[Value] {
        &self.spec.config
    }
}

fn first_set<const N: usize>(fields: [(&'static str, bool); N]) -> Option<&'static str> {
    fields.into_iter().find_map(|(field, is_set)| is_set.then_some(field))
}
