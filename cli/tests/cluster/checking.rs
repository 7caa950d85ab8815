//! `quiesce check --kubeconfig`.

use assert_cmd::Command;

use crate::harness::{Cluster, QUIESCE};

#[tokio::test]
async fn the_queues_of_a_live_cluster_are_checked_and_nothing_is_written() {
    let cluster = Cluster::take().await;
    let case =
        include_str!("../check/cases/mutual-reclaim.yaml").replace("volcano-system", "default");
    // With drf's say in preemption, these queues loop under both rules.
    let case = case.replace("- name: drf", "- {name: drf, enablePreemptable: false}");
    let settings = case.split("---\n").filter(|document| !document.contains("kind: Job"));
    cluster.apply(&settings.collect::<Vec<_>>().join("---\n"));
    let kinds = "nodes,configmaps,queues.scheduling.volcano.sh";
    let before = cluster.kubectl(&["get", kinds, "--output=yaml"], "");

    let check = |rules| {
        let mut command = Command::new(QUIESCE);
        command
            .args(["check", "--rules", rules, "--kubeconfig"])
            .arg(cluster.kubeconfig())
            .output()
            .unwrap()
    };
    let (old, new) = (check("volcano@1.10"), check("volcano@1.15"));
    let after = cluster.kubectl(&["get", kinds, "--output=yaml"], "");
    cluster.kubectl(&["delete", "configmap", "volcano-scheduler-configmap"], "");
    assert_eq!((old.status.code(), new.status.code()), (Some(1), Some(0)), "{old:?} {new:?}");
    assert!(
        String::from_utf8_lossy(&old.stdout)
            .contains("in queue a (<cluster>/apis/scheduling.volcano.sh")
    );
    assert_eq!(before, after);
}
