//! How the schedulers are installed: their configuration wherever it is kept, and their flags.

mod embedded;
pub(super) mod flags;
mod references;
mod release;

use std::collections::{BTreeMap, BTreeSet};

use references::References;
use serde_json::Value;

use super::document::Document;
use super::kinds::KUEUE_CONFIG;
use super::kueue::gates;
use super::kueue::managed_jobs::ManagedJobs;
use super::{Dialect, ManifestError, Manifests, Source, kueue, volcano};

/// What the input says about the installed schedulers, beyond what their rules need.
#[derive(Default)]
pub(crate) struct Installation {
    /// Which workloads Kueue takes, and how it counts them.
    pub kueue: ManagedJobs,
    /// The `--scheduler-name`s of Volcano.
    pub volcano_names: BTreeSet<String>,
    /// Whether Volcano's webhook `/podgroups/mutate` is on, if the input says.
    pub moves_groups: Option<bool>,

    /// The configurations as they were written. One that is found again counts once.
    configured: BTreeMap<Dialect, Value>,
    /// The Configuration that OpenShift's operator would write.
    pub operated: Option<Document>,
    references: References,
}

/// Where a configuration stands.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    /// Where the scheduler reads it.
    Rendered,
    /// Among a chart's values, which others may override.
    Values,
}

impl Installation {
    /// Reads Kueue's Configuration or that of Volcano's scheduler.
    pub fn configure(
        &mut self,
        document: &Document,
        place: Place,
        manifests: &mut Manifests,
    ) -> Result<(), ManifestError> {
        let is_kueues = document.api().0 == KUEUE_CONFIG;
        let dialect = if is_kueues { Dialect::Kueue } else { Dialect::Volcano };
        if place == Place::Rendered {
            self.references.rendered.insert(dialect);
        }
        if self.configured.get(&dialect) == Some(&document.value) {
            return Ok(());
        }
        self.configured.insert(dialect, document.value.clone());
        if is_kueues {
            kueue::add(document, manifests)?;
            self.kueue = ManagedJobs::read(document, manifests)?;
            Ok(())
        } else {
            volcano::add_config(document, manifests)
        }
    }

    /// Settles what depends on several objects.
    pub fn finish(
        &mut self,
        sources: &[Source],
        manifests: &mut Manifests,
    ) -> Result<(), ManifestError> {
        self.apply_operator(manifests)?;
        gates::review(manifests);
        self.kueue.finish(manifests);
        self.resolve_references(sources, manifests);
        Ok(())
    }

    /// Whether Volcano schedules the pods that name this scheduler.
    pub fn is_volcano(&self, scheduler: &str) -> bool {
        scheduler.contains("volcano") || self.volcano_names.contains(scheduler)
    }
}
