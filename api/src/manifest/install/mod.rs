//! How the schedulers are installed: their configuration wherever it is kept, and their flags.

pub(super) mod embedded;
pub(super) mod flags;
mod references;
mod release;

use std::collections::{BTreeMap, BTreeSet};

use references::{References, Wanted};
use serde_json::Value;

use super::document::Document;
use super::kueue::gates;
use super::kueue::managed_jobs::ManagedJobs;
use super::reader::Reader;
use super::{Dialect, ManifestError, Manifests, READERS, Source};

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
pub(crate) enum ConfigLocation {
    /// Where the scheduler reads it.
    Rendered,
    /// Among a chart's values, which others may override.
    Values,
}

impl Installation {
    /// Reads a scheduler's configuration.
    pub fn configure(
        &mut self,
        document: &Document,
        location: ConfigLocation,
        manifests: &mut Manifests,
    ) -> Result<(), ManifestError> {
        let group = Some(document.api().0);
        let owner = READERS.iter().find(|reader| reader.install.config_group == group);
        // Volcano's is the only one without an apiVersion.
        let dialect = owner.map_or(Dialect::Volcano, |reader| reader.dialect);
        if location == ConfigLocation::Rendered {
            self.references.rendered.insert(dialect);
        }
        if self.configured.get(&dialect) == Some(&document.value) {
            return Ok(());
        }
        self.configured.insert(dialect, document.value.clone());
        (Reader::of(dialect).install.read_config)(self, document, manifests)
    }

    /// Notes that a flag names a configuration, which must then be in the input.
    pub fn expect_config(&mut self, dialect: Dialect, document: &Document, path: &str) {
        self.references.add(dialect, Wanted::Configuration, document, path);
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
