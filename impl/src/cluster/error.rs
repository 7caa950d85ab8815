//! How the shell fails.

/// Why the scheduler could not start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The kubeconfig or an option cannot be used.
    #[error("{0}")]
    Configuration(String),
    /// A resource could not be listed.
    #[error("cannot list {resource}: {cause}")]
    List {
        /// Which one.
        resource: String,
        /// Why.
        cause: String,
    },
    /// Another replica has taken over.
    #[error("the Lease is no longer ours")]
    LeaseLost,
    /// The engine or a task panicked. The cluster is the only store, so a restart loses nothing.
    #[error("a part of the scheduler stopped unexpectedly")]
    Crashed,
}
