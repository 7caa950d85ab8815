//! ResourceFlavors, and how a ClusterQueue chooses among them.

use serde::Deserialize;

use super::one_of;
use crate::manifest::document::Document;
use crate::manifest::{Dialect, ManifestError, Manifests};
use crate::{Effect, Labels, Taint, Text, Toleration};

/// A ResourceFlavor.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Flavor {
    /// The labels of its nodes.
    pub labels: Labels,
    /// The taints of its nodes that forbid placement.
    pub taints: Vec<Taint>,
    /// What it adds to the tolerations of its pods.
    pub tolerations: Vec<Toleration>,
    /// It names a Topology.
    pub has_topology: bool,
    /// Kueue looks at its nodes too, which may lack room that its quota has.
    pub may_lack_room: bool,
}

/// A ClusterQueue's `flavorFungibility`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Fungibility {
    /// `whenCanBorrow` is `TryNextFlavor`.
    pub avoids_borrowing: bool,
    /// `whenCanPreempt` is `TryNextFlavor`.
    pub avoids_preempting: bool,
    /// `preference` is `PreemptionOverBorrowing`.
    pub prefers_preempting: bool,
}

/// A taint or a toleration.
#[derive(Default, Deserialize)]
#[serde(default)]
struct TaintOrToleration {
    key: Text,
    operator: Text,
    value: Text,
    effect: Text,
}

impl TaintOrToleration {
    fn effect(&self) -> Option<Effect> {
        match self.effect.as_str() {
            "NoSchedule" => Some(Effect::NoSchedule),
            "NoExecute" => Some(Effect::NoExecute),
            _ => None,
        }
    }

    fn taint(self) -> Option<Taint> {
        Some(Taint { effect: self.effect()?, key: self.key, value: self.value })
    }

    fn toleration(self) -> Option<Toleration> {
        Some(Toleration {
            effect: if self.effect.is_empty() { None } else { Some(self.effect()?) },
            key: Some(self.key).filter(|key| !key.is_empty()),
            value: (self.operator != "Exists").then_some(self.value),
        })
    }
}

pub(super) fn add(document: &Document, manifests: &mut Manifests) -> Result<(), ManifestError> {
    let fields = ["nodeLabels", "nodeTaints", "tolerations", "topologyName"];
    manifests.note_unread_fields(Dialect::Kueue, document, &document.other_fields("spec", &fields));
    let marks = |path| document.read::<Vec<TaintOrToleration>>(path).map(Vec::into_iter);
    let has_topology = document.has("spec.topologyName");
    let flavor = Flavor {
        labels: document.read("spec.nodeLabels")?,
        taints: marks("spec.nodeTaints")?.filter_map(TaintOrToleration::taint).collect(),
        tolerations: marks("spec.tolerations")?.filter_map(TaintOrToleration::toleration).collect(),
        has_topology,
        may_lack_room: has_topology,
    };
    manifests.kueue.flavors.insert(document.name().into(), flavor);
    Ok(())
}

/// `Borrow` and `Preempt` are what `v1beta1` calls `MayStopSearch`.
pub(super) fn fungibility(queue: &Document) -> Result<Fungibility, ManifestError> {
    const NEXT: &str = "TryNextFlavor";
    const STOP: &str = "MayStopSearch";
    const PREEMPTION: &str = "PreemptionOverBorrowing";
    let field = |name: &str, options: &[&'static str]| {
        one_of(queue, &format!("spec.flavorFungibility.{name}"), options)
    };
    Ok(Fungibility {
        avoids_borrowing: field("whenCanBorrow", &[STOP, NEXT, "Borrow"])? == NEXT,
        avoids_preempting: field("whenCanPreempt", &[NEXT, STOP, "Preempt"])? == NEXT,
        prefers_preempting: field("preference", &["BorrowingOverPreemption", PREEMPTION])?
            == PREEMPTION,
    })
}
