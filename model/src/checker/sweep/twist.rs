//! What real controllers, kubelets and schedulers do, one at a time, to the first gang of a cluster.

use quiesce_api::Queue;

use super::every::cpus;
use crate::scenario::{
    Arrival, Change, Ending, Exit, GangKind, GangSpec, Member, MemberSpec, Replacement, Scenario,
};

/// A name for reports, and an edit of a cluster.
pub(super) type Twist = (&'static str, fn(&mut Scenario));

pub(super) const NONE: &[Twist] = &[];

pub(super) const ALL: &[Twist] = &[
    ("groups that arrive late", |it| it.gangs[0].joins_late = true),
    ("no replacement", |it| {
        it.gangs[0].replaces = Replacement::Never;
        it.script = vec![Change::DeletePod(first_member(it))];
    }),
    ("early replacement", |it| it.gangs[0].replaces = Replacement::WhileExiting),
    ("pods one at a time", |it| it.gangs[0].in_order = true),
    ("scaling down", |it| {
        it.script = vec![Change::Shrink { gang: it.gangs[0].name.clone(), members: 1 }];
    }),
    ("a rolling update", |it| it.script = vec![Change::Roll(it.gangs[0].name.clone())]),
    ("finished pods deleted", |it| {
        it.gangs[0].cleans_up = true;
        it.script = vec![Change::SucceedPod(first_member(it))];
    }),
    ("victims that succeed", |it| it.gangs[0].exits_as = Some(Ending::Succeeded)),
    ("victims that fail", |it| it.gangs[0].exits_as = Some(Ending::Failed)),
    ("victims that go late", |it| it.gangs[0].exits = Exit::Late),
    ("victims that never go", |it| it.gangs[0].exits = Exit::Never),
    ("another scheduler's preemption", |it| {
        let on = vec![it.nodes[0].name.clone()];
        it.gangs.push(GangSpec {
            name: "foreign".into(),
            kind: GangKind::Foreign,
            priority: 2,
            preempts: true,
            arrives: Arrival::AnyTime,
            members: vec![MemberSpec { count: 1, requests: cpus(1), on, ..MemberSpec::default() }],
            ..GangSpec::default()
        });
    }),
    ("a deleted queue", |it| it.script = vec![Change::DeleteQueue(it.gangs[0].queue())]),
    ("a closed queue", |it| {
        let closed = Queue { closed: true, ..it.queues[0].clone() };
        it.script = vec![Change::SetQueue(closed), Change::DeletePod(first_member(it))];
    }),
    ("a queue that gets a child", |it| {
        let parent = Some(it.gangs[0].queue());
        it.script = vec![Change::SetQueue(Queue { name: "c".into(), parent, ..Queue::default() })];
    }),
    ("admission under a limit", |it| {
        it.queues[0].limit = cpus(2);
        for gang in &mut it.gangs {
            gang.awaits_admission = true;
            let (each, min) = (gang.members[0].requests.clone(), gang.min() as usize);
            gang.min_resources.add_times(&each, min);
        }
    }),
];

fn first_member(cluster: &Scenario) -> Member {
    Member { gang: cluster.gangs[0].name.clone(), member: 0 }
}
