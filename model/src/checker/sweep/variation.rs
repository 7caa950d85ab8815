//! What real controllers, kubelets and schedulers do, one at a time, to the first gang of a cluster.

use quiesce_api::Queue;

use super::exhaustive::cpus;
use crate::scenario::{
    AntiAffinity, Arrival, Change, Ending, Exit, GangKind, GangSpec, Member, MemberSpec,
    Replacement, Scenario,
};

/// A name for reports, and an edit of a cluster.
pub(super) type Variation = (&'static str, fn(&mut Scenario));

pub(super) const NONE: &[Variation] = &[];

pub(super) const ALL: &[Variation] = &[
    ("groups that arrive late", |cluster| cluster.gangs[0].joins_late = true),
    ("no replacement", |cluster| {
        cluster.gangs[0].replaces = Replacement::Never;
        cluster.script = vec![Change::DeletePod(first_member(cluster))];
    }),
    ("early replacement", |cluster| cluster.gangs[0].replaces = Replacement::WhileExiting),
    ("pods one at a time", |cluster| cluster.gangs[0].in_order = true),
    ("scaling down", |cluster| {
        cluster.script = vec![Change::Shrink { gang: cluster.gangs[0].name.clone(), members: 1 }];
    }),
    ("a rolling update", |cluster| {
        cluster.script = vec![Change::Roll(cluster.gangs[0].name.clone())]
    }),
    ("finished pods deleted", |cluster| {
        cluster.gangs[0].cleans_up = true;
        cluster.script = vec![Change::SucceedPod(first_member(cluster))];
    }),
    ("victims that succeed", |cluster| cluster.gangs[0].exits_as = Some(Ending::Succeeded)),
    ("victims that fail", |cluster| cluster.gangs[0].exits_as = Some(Ending::Failed)),
    ("victims that go late", |cluster| cluster.gangs[0].exits = Exit::Late),
    ("victims that never go", |cluster| cluster.gangs[0].exits = Exit::Never),
    ("another scheduler's preemption", |cluster| {
        let on = vec![cluster.nodes[0].name.clone()];
        cluster.gangs.push(GangSpec {
            name: "foreign".into(),
            kind: GangKind::Foreign,
            priority: 2,
            preempts: true,
            arrives: Arrival::AnyTime,
            members: vec![MemberSpec { count: 1, requests: cpus(1), on, ..MemberSpec::default() }],
            ..GangSpec::default()
        });
    }),
    ("a disruption budget", |cluster| cluster.gangs[0].max_unavailable = Some(1)),
    ("a host port that all gangs take", |cluster| {
        for gang in &mut cluster.gangs {
            gang.members[0].host_port = Some(80);
        }
    }),
    ("anti-affinity to the next gang", |cluster| {
        let (gang, topology_key) = (cluster.gangs[1].name.clone(), "host".to_owned());
        for node in &mut cluster.nodes {
            node.labels.insert(topology_key.clone(), node.name.to_string());
        }
        cluster.gangs[0].members[0].anti_affinity = Some(AntiAffinity { gang, topology_key });
    }),
    ("a deleted queue", |cluster| {
        cluster.script = vec![Change::DeleteQueue(cluster.gangs[0].queue())]
    }),
    ("a closed queue", |cluster| {
        let closed = Queue { closed: true, ..cluster.queues[0].clone() };
        cluster.script = vec![Change::SetQueue(closed), Change::DeletePod(first_member(cluster))];
    }),
    ("a queue that gets a child", |cluster| {
        let parent = Some(cluster.gangs[0].queue());
        cluster.script =
            vec![Change::SetQueue(Queue { name: "c".into(), parent, ..Queue::default() })];
    }),
    ("admission under a limit", |cluster| {
        cluster.queues[0].limit = cpus(2);
        for gang in &mut cluster.gangs {
            gang.awaits_admission = true;
            let (each, min) = (gang.members[0].requests.clone(), gang.min() as usize);
            gang.min_resources.add_times(&each, min);
        }
    }),
];

fn first_member(cluster: &Scenario) -> Member {
    Member { gang: cluster.gangs[0].name.clone(), member: 0 }
}
