//! KAI Scheduler's queues, which are only recognised.

use super::document::Document;
use super::inventory::Disposition;
use super::reader::{Keywords, Reader};
use super::{Dialect, ManifestError, Manifests};

pub(super) const READER: Reader = Reader {
    dialect: Dialect::Kai,
    name: "KAI Scheduler",
    kinds: &[("scheduling.run.ai", "Queue", &["v2"])],
    read: read_queue,
    pods: None,
    keywords: Keywords::NONE,
};

fn read_queue(queue: &Document, manifests: &mut Manifests) -> Result<Disposition, ManifestError> {
    manifests.note_unread_field(Some(Dialect::Kai), queue, "");
    Ok(Disposition::NOT_UNDERSTOOD)
}
