//! KAI Scheduler's queues, which are only recognised.

use super::document::Document;
use super::inventory::Disposition;
use super::reader::{InstallReader, Keywords, QueueNames, Reader};
use super::{Dialect, ManifestError, Manifests};

pub(super) const READER: Reader = Reader {
    dialect: Dialect::Kai,
    name: "KAI Scheduler",
    kinds: &[("scheduling.run.ai", "Queue", &["v2"])],
    read: read_queue,
    other_kinds: &[],
    further_kinds: &[],
    cluster_scoped: &["Queue"],
    // No field of a queue is read, so there is no tree to check.
    refuse_cycles: |_| Ok(()),
    queue_names: QueueNames { kinds: &[], paths: &[], concerns: Some(Dialect::Kai) },
    understands_mark: |_, _, _| false,
    pods: None,
    keywords: Keywords::NONE,
    install: InstallReader::NONE,
};

fn read_queue(queue: &Document, manifests: &mut Manifests) -> Result<Disposition, ManifestError> {
    manifests.note_unread_field(Some(Dialect::Kai), queue, "");
    Ok(Disposition::NOT_UNDERSTOOD)
}
