//! What is timed, for a number of nodes. Each case checks what the engine decided, and returns
//! that with the number of its decisions.

use std::collections::BTreeMap;
use std::sync::Arc;

use quiesce_api::{Constraints, GangId, Labels, Membership, Pod, PodTerm, Resources, Selector};
use quiesce_scheduler::Engine;
use rand::SeedableRng;
use rand::seq::SliceRandom;

use crate::cluster::{GPU, HOST, Step, amounts, engine, gone, job, queue, running, seen, step};

pub type Case = fn(usize) -> (Step, usize);

pub const CASES: [(&str, Case); 9] = [
    ("one-GPU job that reclaims", reclaim),
    ("claim of many at once", |nodes| (claims(nodes, false).2, nodes)),
    ("the same, of one Deployment's pods", |nodes| (claims(nodes, true).2, nodes)),
    ("victim that leaves", departures),
    ("unequal member, of 3 sizes", |nodes| unequal(nodes, 3)),
    ("unequal member, of 40 sizes", |nodes| unequal(nodes, 40)),
    ("bind with anti-affinity", |nodes| (anti_affinity(nodes).1, nodes)),
    ("probe beside those that wait", probes),
    ("job that ends, with waiters in every queue", turnover),
];

/// How many events are timed, in the cases that are about one.
const EVENTS: usize = 40;

/// Eight jobs run on each node, and as many wait in a queue that is guaranteed every GPU. One pod
/// of the borrower needs none.
fn reclaim(nodes: usize) -> (Step, usize) {
    let (jobs, one) = (8 * nodes, amounts(&[("cpu", 1000), (GPU, 1), ("pods", 1)]));
    let queues = vec![queue("borrower", Resources::NONE), queue("owner", amounts(&[(GPU, jobs)]))];
    let pods = (0..jobs).map(|at| running(job("borrower", at + 1, &one), at % nodes));
    let pods = pods.chain([running(job("borrower", 0, &amounts(&[("cpu", 1000)])), 0)]).collect();
    let mut engine =
        engine(nodes, &amounts(&[("cpu", 64_000), (GPU, 8), ("pods", 110)]), queues, pods);
    let waiting: Vec<_> = (jobs..2 * jobs).map(|at| seen(job("owner", at, &one))).collect();
    let step = step(&mut engine, &waiting);
    assert_eq!((step.claimed, step.victims.len()), (jobs, jobs));
    (step, jobs)
}

/// Four pods of 900m on each node of 4 CPUs, in no order of age.
fn filled(nodes: usize, as_one_deployment: bool) -> (Engine, Vec<Pod>) {
    let mut hosts: Vec<usize> = (0..4 * nodes).map(|at| at / 4).collect();
    hosts.shuffle(&mut rand_chacha::ChaCha8Rng::seed_from_u64(1));
    let requests = amounts(&[("cpu", 900), ("pods", 1)]);
    let pod = |(at, host)| {
        let membership =
            job("default", if as_one_deployment { 0 } else { at }, &requests).membership;
        running(Pod { membership, ..job("default", at, &requests) }, host)
    };
    let pods: Vec<Pod> = hosts.into_iter().enumerate().map(pod).collect();
    (engine(nodes, &amounts(&[("cpu", 4000), ("pods", 110)]), Vec::new(), pods.clone()), pods)
}

/// For each node, a pod of 3 CPUs and higher priority arrives.
fn claims(nodes: usize, as_one_deployment: bool) -> (Engine, Vec<Pod>, Step) {
    let ((mut engine, pods), requests) =
        (filled(nodes, as_one_deployment), amounts(&[("cpu", 3000), ("pods", 1)]));
    let claimant = |at| seen(Pod { priority: 1, ..job("default", 4 * nodes + at, &requests) });
    let step = step(&mut engine, &Vec::from_iter((0..nodes).map(claimant)));
    assert_eq!((step.claimed, step.victims.len()), (nodes, 3 * nodes));
    (engine, pods, step)
}

/// Their victims go one by one, with a poll after each.
fn departures(nodes: usize) -> (Step, usize) {
    let (mut engine, pods, claims) = claims(nodes, false);
    let pods: BTreeMap<_, _> = pods.iter().map(|pod| (&pod.uid, pod)).collect();
    let steps = claims.victims.iter().map(|uid| step(&mut engine, &[gone(pods[uid])]));
    let all = steps.fold(Step::default(), Step::and);
    assert_eq!(all.bound, nodes);
    (all, 3 * nodes)
}

/// A gang of ten members for each node asks for nine tenths of the cluster.
fn unequal(nodes: usize, sizes: usize) -> (Step, usize) {
    let ((mut engine, _), members) = (filled(nodes, false), 10 * nodes);
    let (gang, min) = (GangId::within("bench", "large"), members as u32);
    let membership = Membership::Labelled { gang, queue: "default".into(), min };
    let member = |at: usize| {
        let requests = amounts(&[("cpu", 170 + 380 * (at % sizes) / (sizes - 1)), ("pods", 1)]);
        let pod = job("default", 4 * nodes + at, &requests);
        seen(Pod { membership: membership.clone(), priority: 1, ..pod })
    };
    let step = step(&mut engine, &Vec::from_iter((0..members).map(member)));
    assert_eq!(step.claimed, members);
    (step, members)
}

/// Four lone pods for each node, which exclude each other from a host. Each has a label of its own.
fn anti_affinity(nodes: usize) -> (Engine, Step) {
    let queues = vec![queue("apart", Resources::NONE), queue("probe", Resources::NONE)];
    let mut engine = engine(nodes, &amounts(&[("cpu", 4000), ("pods", 110)]), queues, Vec::new());
    let labels: Labels = [("app".into(), "apart".into())].into();
    let (selector, namespaces) = (Some(Selector::having(&labels)), vec!["bench".into()]);
    let term = PodTerm { selector, namespaces, topology_key: HOST.into(), ..PodTerm::default() };
    let constraints = Constraints { anti_affinity: vec![term], ..Constraints::default() };
    let pod = |at| {
        let mut pod = job("apart", at, &amounts(&[("cpu", 100), ("pods", 1)]));
        (pod.labels, pod.constraints) = (labels.clone(), Arc::new(constraints.clone()));
        pod.labels.insert("name".into(), pod.name.as_str().into());
        seen(pod)
    };
    let step = step(&mut engine, &Vec::from_iter((0..4 * nodes).map(pod)));
    assert_eq!(step.bound, nodes);
    (engine, step)
}

/// Another tenant's pods come and go, on the nodes that those wait for.
fn probes(nodes: usize) -> (Step, usize) {
    let (mut engine, _) = anti_affinity(nodes);
    let mut probe = |at| {
        let pod = job("probe", 4 * nodes + at, &amounts(&[("cpu", 100), ("pods", 1)]));
        step(&mut engine, &[seen(pod.clone())]).and(step(&mut engine, &[gone(&pod)]))
    };
    // The first builds indexes, which a running scheduler does once.
    probe(0);
    let all = (1..=EVENTS).map(probe).fold(Step::default(), Step::and);
    assert_eq!(all.bound, EVENTS);
    (all, EVENTS)
}

/// There is a queue for each node, which runs 8 jobs and has 4 waiting. One ends, and one starts.
fn turnover(nodes: usize) -> (Step, usize) {
    let (one, name) = (amounts(&[(GPU, 1), ("pods", 1)]), |at| format!("queue-{}", at % nodes));
    let queues = (0..nodes).map(|at| queue(&name(at), amounts(&[(GPU, 4)]))).collect();
    let pod = |at| job(&name(at), at, &one);
    let pods =
        (0..12 * nodes).map(|at| if at < 8 * nodes { running(pod(at), at / 8) } else { pod(at) });
    let mut engine = engine(nodes, &amounts(&[(GPU, 8), ("pods", 110)]), queues, pods.collect());
    let all =
        (0..EVENTS).map(|at| step(&mut engine, &[gone(&pod(at))])).fold(Step::default(), Step::and);
    assert_eq!((all.bound, all.victims.len()), (EVENTS, 0));
    (all, EVENTS)
}
