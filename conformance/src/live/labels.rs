//! The labels, annotations and names by which a test bed knows its objects.

/// The label on everything that a test bed creates, and the taint on its nodes.
pub(super) const RUN: &str = "conform.quiesce.dev/run";
/// How the name of a run starts. Eight hexadecimal digits follow.
pub(super) const RUN_PREFIX: &str = "quiesce-";
/// The annotation that holds a pod's or a Job's name in the record.
pub(super) const NAME: &str = "conform.quiesce.dev/name";
/// The annotation that says how many milliseconds a pod takes to exit.
pub(super) const EXIT_MS: &str = "conform.quiesce.dev/exit-ms";
/// The label that only a probe and its node have, and the taint that keeps other pods off it.
pub(super) const PROBE: &str = "conform.quiesce.dev/probe";
/// The probes' namespace and node, and the start of their names.
pub(super) const PROBE_NAME: &str = "zz-probe";
/// The label that only a start barrier has.
pub(super) const START_BARRIER: &str = "conform.quiesce.dev/curtain";
/// The label of the lowest level of Kueue's topology.
pub(super) const HOSTNAME: &str = "kubernetes.io/hostname";
