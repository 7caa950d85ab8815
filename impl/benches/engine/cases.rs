//! What is timed. Each case checks what the engine decided, and leaves the cluster as it was.

use std::sync::Arc;
use std::time::{Duration, Instant};

use quiesce_api::{Action, Event, Outcome, Pod, Write};

use crate::baseline::Scan;
use crate::cluster::{Cluster, Gang, LENDER, PODS_PER_GANG, gone, queue_name, seen};

fn timed(cluster: &mut Cluster, events: &[Event]) -> (Duration, Vec<Action>) {
    let start = Instant::now();
    let actions = cluster.step(events);
    (start.elapsed(), actions)
}

fn writes(actions: &[Action]) -> Vec<Write> {
    actions.iter().flat_map(Action::writes).collect()
}

/// A gang arrives and is bound, and each bind is answered and echoed. The first gang that names a
/// `domain` label builds its index, in the warm-up.
pub fn place(cluster: &mut Cluster, size: usize, domain: Option<&str>) -> Duration {
    let gang = cluster.newcomer(queue_name(0), size, domain);
    let (deciding, actions) = timed(cluster, &gang.arrival());
    let mut sequel = Vec::new();
    for (write, pod) in writes(&actions).into_iter().zip(&gang.pods) {
        let Write::Bind(place) = &write else { panic!("{write:?} is no bind") };
        assert_eq!(place.pod.uid, pod.uid);
        let echo = seen(&Arc::new(Pod { node: Some(place.node.clone()), ..Pod::clone(pod) }));
        sequel.extend([Event::Answered { write, outcome: Outcome::Done }, echo]);
    }
    assert_eq!(sequel.len(), 2 * size);
    let (hearing, _) = timed(cluster, &sequel);
    cluster.step(&gang.departure());
    deciding + hearing
}

pub fn scan(scan: &mut Scan, gang: &Gang) -> Duration {
    let start = Instant::now();
    let nodes: Option<Vec<_>> = gang.pods.iter().map(|pod| scan.place(pod)).collect();
    let elapsed = start.elapsed();
    for (pod, at) in gang.pods.iter().zip(nodes.expect("there is room")) {
        scan.remove(pod, at);
    }
    elapsed
}

/// In a full cluster a gang arrives in the queue that has lent its guarantee, and evicts one.
pub fn reclaim(cluster: &mut Cluster) -> Duration {
    let gang = cluster.newcomer(LENDER.into(), PODS_PER_GANG, None);
    let (elapsed, actions) = timed(cluster, &gang.arrival());
    let youngest = &cluster.running[cluster.running.len() - 1].pods;
    let evictions = youngest.iter().map(|pod| Write::Evict { pod: pod.reference() });
    assert_eq!(writes(&actions), Vec::from_iter(evictions));
    let mut undo = gang.departure();
    undo.extend(youngest.iter().flat_map(|pod| [gone(pod), seen(pod)]));
    cluster.step(&undo);
    elapsed
}

/// Adds 100,000 pods that find no room, in gangs that go to so many queues in turn.
pub fn crowd(cluster: &mut Cluster, queues: usize) -> Vec<Gang> {
    let waiting = |at| cluster.newcomer(queue_name(at % queues), PODS_PER_GANG, None);
    let gangs: Vec<Gang> = (0..100_000 / PODS_PER_GANG).map(waiting).collect();
    let actions = cluster.step(&Vec::from_iter(gangs.iter().flat_map(Gang::arrival)));
    assert_eq!(writes(&actions), []);
    gangs
}

/// A running pod is deleted, which frees too little for anything that waits.
pub fn event(cluster: &mut Cluster) -> Duration {
    let pod = cluster.running[0].pods[0].clone();
    let (elapsed, actions) = timed(cluster, &[gone(&pod)]);
    assert_eq!(writes(&actions), []);
    cluster.step(&[seen(&pod)]);
    elapsed
}
