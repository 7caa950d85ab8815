//! Identities. Each is a string that is cheap to clone and orders by its text.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

macro_rules! names {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(SmolStr);

        impl $name {
            /// Wraps the text as it is.
            pub fn new(text: impl AsRef<str>) -> Self {
                Self(SmolStr::new(text))
            }

            /// The text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self::new(text)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                String::json_schema(generator)
            }
        }
    )*};
}

names! {
    /// A node's name.
    NodeName;
    /// A queue's name.
    QueueName;
    /// A resource's name, such as `cpu` or `nvidia.com/gpu`.
    ResourceName;
    /// The name of a set of nodes that quota tells apart, such as a GPU model.
    Pool;
    /// A role within a gang, such as `worker`. Empty where the gang has no roles.
    RoleName;
    /// The identity that tells an object from its namesakes.
    Uid;
    /// A pod's `namespace/name`.
    PodName;
    /// A gang's `namespace/name`.
    GangId;
    /// A disruption budget's `namespace/name`.
    BudgetName;
}

macro_rules! namespaced {
    ($($name:ident),*) => {$(
        impl $name {
            /// Joins a namespace and a name.
            pub fn within(namespace: &str, name: &str) -> Self {
                Self(smol_str::format_smolstr!("{namespace}/{name}"))
            }

            /// The part before the first slash, or `default` if there is no slash.
            pub fn namespace(&self) -> &str {
                self.0.split_once('/').map_or("default", |(namespace, _)| namespace)
            }

            /// The part after the first slash, or everything if there is no slash.
            pub fn name(&self) -> &str {
                self.0.split_once('/').map_or(&self.0, |(_, name)| name)
            }
        }
    )*};
}

namespaced!(PodName, GangId, BudgetName);

impl QueueName {
    /// The queue that exists even when no object declares it.
    pub const DEFAULT: Self = Self(SmolStr::new_inline("default"));
}

impl ResourceName {
    /// Processor time, the one resource that is counted in thousandths.
    pub const CPU: Self = Self(SmolStr::new_inline("cpu"));
    /// Memory, in bytes.
    pub const MEMORY: Self = Self(SmolStr::new_inline("memory"));
    /// A node's pod slots. Every real pod requests one.
    pub const PODS: Self = Self(SmolStr::new_inline("pods"));

    /// Whether it is a GPU or another accelerator. Other extended resources, such as network
    /// interfaces, are on every node of some clusters.
    pub fn is_accelerator(&self) -> bool {
        const PREFIXES: [&str; 6] = [
            "nvidia.com/",
            "google.com/tpu",
            "aws.amazon.com/neuron",
            "habana.ai/",
            "huawei.com/Ascend",
            "cambricon.com/",
        ];
        const ORDINARY: [&str; 6] = ["net", "dranet", "nic", "sriov", "rdma", "cpu"];
        let is_ordinary = |word: &str| ORDINARY.iter().any(|start| word.starts_with(start));
        self.0.contains("gpu")
            || PREFIXES.iter().any(|prefix| self.0.starts_with(prefix))
            || self.is_device_class() && !self.0.split(['/', '.', '-']).any(is_ordinary)
    }
}
