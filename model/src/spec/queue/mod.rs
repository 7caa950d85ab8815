//! Queues: the tree, how it divides the cluster, its limits, and who waits for whom under them.

mod admission;
pub(crate) mod line;
pub(crate) mod pools;
pub(crate) mod quota;
pub(crate) mod share;
pub(crate) mod tree;
