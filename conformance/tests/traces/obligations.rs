//! What every scheduler owes, and the promises about priority, one action at a time.

use quiesce_api::{Action, Event, Kind, Object, Outcome, Place, PodRef, Rule, Victim, Write};
use quiesce_model::{Judge, Property, Scenario, World};

/// A judge that has been told of a cluster.
struct Cluster {
    judge: Judge,
    world: World,
}

/// `name`, with this many pods of one CPU, of which `running` run.
fn gang(name: &str, count: usize, running: usize, more: &str) -> String {
    let on = vec!["n1"; running].join(", ");
    format!(
        "{{name: {name}, members: [{{count: {count}, requests: {{cpu: 1}}, on: [{on}]}}], {more}}}"
    )
}

impl Cluster {
    /// One node of 4 CPUs and 4 of memory.
    fn new(queues: &str, gangs: &[String]) -> Self {
        Self::parse(&format!(
            "version: 1\nname: it\nnodes: [{{name: n1, allocatable: {{cpu: 4, memory: 4}}}}]\n\
             queues: [{queues}]\ngangs: [{}]",
            gangs.join(", ")
        ))
    }

    fn parse(scenario: &str) -> Self {
        let world = World::new(&Scenario::parse(scenario).unwrap()).unwrap();
        let priority = [Property::StartsByPriority, Property::LowestVictims];
        let mut judge = Judge::new(&Property::universal() | &priority.into());
        for kind in Kind::REQUIRED {
            judge.observe_event(&Event::Listed { kind, objects: world.list(kind) });
        }
        Self { judge, world }
    }

    fn pods(&self, names: &str) -> Vec<PodRef> {
        let named = |name| {
            self.world.list(Kind::Pod).into_iter().find_map(|object| match object {
                Object::Pod(pod) if pod.name.as_str() == name => Some(pod.reference()),
                _ => None,
            })
        };
        names.split(' ').map(|name| named(name).expect(name)).collect()
    }

    fn places(&self, names: &str) -> Vec<Place> {
        self.pods(names).into_iter().map(|pod| Place { pod, node: "n1".into() }).collect()
    }

    fn verdict(&self, actions: &[Action]) -> String {
        let verdict = self.judge.clone().observe_decision(actions);
        verdict.map_or_else(|violation| violation.to_string(), |()| String::new())
    }

    /// The verdicts on every way to evict these pods for the gang of the pod `claimant`.
    fn evictions(&self, names: &str, claimant: &str) -> [String; 4] {
        let (pods, gang) = (self.pods(names), claimant.rsplit_once('-').unwrap().0);
        let victims = pods.iter().map(|pod| Victim { pod: pod.clone(), rule: Rule::Reclaim });
        let (places, victims) = (self.places(claimant), victims.collect());
        let sent = pods.iter().map(|pod| Action::Send { write: Write::Evict { pod: pod.clone() } });
        [
            self.verdict(&[Action::Claim { places, victims, displaced: Vec::new() }]),
            self.verdict(&[Action::Evict { pods: pods.clone(), claimant: Some(gang.into()) }]),
            self.verdict(&[Action::Evict { pods: pods.clone(), claimant: None }]),
            self.verdict(&sent.collect::<Vec<_>>()),
        ]
    }

    #[track_caller]
    fn forbids(&self, names: &str, cause: &str) {
        for verdict in self.evictions(names, "new-0") {
            assert!(
                verdict.starts_with("eviction-permitted") && verdict.contains(cause),
                "{verdict:?}"
            );
        }
    }

    #[track_caller]
    fn permits(&self, names: &str) {
        assert_eq!(self.evictions(names, "new-0"), [""; 4]);
    }

    fn bind(&self, names: &str) -> String {
        self.verdict(&[Action::Bind { places: self.places(names) }])
    }
}

fn outsider() -> String {
    gang("new", 1, 0, "queue: other")
}

#[test]
fn foreign_and_protected_pods_are_no_victims() {
    let gangs = [
        gang("theirs", 1, 1, "kind: foreign"),
        gang("critical", 1, 1, "protected: true"),
        gang("plain", 1, 1, ""),
        gang("new", 1, 0, ""),
    ];
    let cluster = Cluster::new("", &gangs);
    cluster.forbids("theirs-0", "another scheduler's");
    cluster.forbids("critical-0", "protected");
    cluster.permits("plain-0");
}

#[test]
fn nothing_is_evicted_for_a_gang_that_never_evicts_or_is_gated() {
    let cluster = Cluster::new("", &[gang("a", 1, 1, ""), gang("new", 1, 0, "neverEvicts: true")]);
    cluster.forbids("a-0", "never evict");
    let gated = gang("new", 1, 0, "").replace("count", "gated: true, count");
    let [_, named, unnamed, _] =
        Cluster::new("", &[gang("a", 1, 1, ""), gated]).evictions("a-0", "new-0");
    assert!(named.contains("gated") && unnamed.contains("gated"));
}

#[test]
fn a_disruption_budget_counts_the_evictions_that_it_cannot_show_yet() {
    let mut cluster =
        Cluster::new("", &[gang("a", 3, 3, "min: 1, maxUnavailable: 1"), gang("new", 1, 0, "")]);
    cluster.permits("a-0");
    cluster.forbids("a-0 a-1", "disruption budget a, which allows 1");

    cluster
        .judge
        .observe_action(&Action::Evict { pods: cluster.pods("a-0"), claimant: None })
        .unwrap();
    cluster.forbids("a-1", "disruption budget");
    let object = cluster.world.list(Kind::Budget).remove(0);
    cluster.judge.observe_event(&Event::Seen { object });
    cluster.permits("a-1");
}

#[test]
fn a_queue_that_is_not_reclaimable_yields_only_to_its_own() {
    let queues = "{name: top, reclaimable: false}, {name: q, parent: top}, {name: near, parent: top}, {name: other}";
    let victim = || gang("a", 1, 1, "queue: q");
    Cluster::new(queues, &[victim(), outsider()]).forbids("a-0", "queue top is not reclaimable");
    Cluster::new(queues, &[victim(), gang("new", 1, 0, "queue: near")]).permits("a-0");

    // An eviction that names no claimant may be for the gang inside.
    let both = Cluster::new(queues, &[victim(), outsider(), gang("own", 1, 0, "queue: q")]);
    assert_eq!(both.evictions("a-0", "new-0").map(|it| it.is_empty()), [false, false, true, true]);
}

#[test]
fn a_guarantee_covers_all_but_what_is_above_it() {
    let queues = "{name: q, guaranteed: {cpu: 2}}, {name: other}";
    let with = |victim| Cluster::new(queues, &[victim, outsider()]);
    let covered = "queue q is within its guarantee of 2 cpu";
    with(gang("a", 2, 2, "queue: q")).forbids("a-0 a-1", covered);
    for kind in ["queue: q, min: 1", "queue: q, kind: solo"] {
        with(gang("a", 4, 4, kind)).permits("a-2 a-3");
        with(gang("a", 4, 4, kind)).forbids("a-1 a-2 a-3", covered);
    }
    // A gang goes whole, even if that leaves the queue below its guarantee.
    with(gang("a", 3, 3, "queue: q")).permits("a-0 a-1 a-2");
    with(gang("a", 4, 4, "queue: q, min: 1")).permits("a-0 a-1 a-2 a-3");

    let (large, small) = (gang("a", 3, 3, "queue: q"), gang("b", 1, 1, "queue: q"));
    Cluster::new(queues, &[large, small, outsider()]).permits("a-0 a-1 a-2 b-0");
    Cluster::new(queues, &[gang("a", 1, 1, "queue: q"), gang("new", 1, 0, "queue: q")])
        .permits("a-0");
}

#[test]
fn a_guarantee_covers_only_a_queue_that_is_within_it_in_every_resource() {
    let victim = || gang("a", 1, 1, "queue: q").replace("cpu: 1", "cpu: 1, memory: 2");
    let with = |guarantee: &str| {
        let queues = format!("{{name: q, guaranteed: {{{guarantee}}}}}, {{name: other}}");
        Cluster::new(&queues, &[victim(), outsider()])
    };
    with("cpu: 1, memory: 2").forbids("a-0", "guarantee");
    with("cpu: 3, memory: 1").permits("a-0");
    with("cpu: 3").permits("a-0");
}

#[test]
fn a_parents_guarantee_covers_against_gangs_outside_it() {
    let queues = "{name: top, guaranteed: {cpu: 2}}, {name: q, parent: top}, {name: near, parent: top}, {name: other}";
    let victim = || gang("a", 2, 2, "queue: q");
    Cluster::new(queues, &[victim(), outsider()]).forbids("a-0 a-1", "queue top is within");
    Cluster::new(queues, &[victim(), gang("new", 1, 0, "queue: near")]).permits("a-0 a-1");
}

#[test]
fn a_partial_gang_may_be_released_whatever_covers_it() {
    let queues = "{name: q, guaranteed: {cpu: 4}, reclaimable: false}, {name: other}";
    let cluster = Cluster::new(queues, &[gang("a", 2, 1, "queue: q, protected: true"), outsider()]);
    assert_eq!(
        cluster.evictions("a-0", "new-0").map(|it| it.is_empty()),
        [false, false, true, true]
    );
}

#[test]
fn a_start_needs_its_roles_no_gate_and_an_open_queue_with_quota_at_every_level() {
    let roles = "{name: a, min: 2, members: [{role: w, count: 2, requests: {cpu: 1}}, \
                 {role: l, count: 1, min: 1, requests: {cpu: 1}}]}";
    let cluster = Cluster::new("", &[roles.into()]);
    assert_eq!(
        cluster.bind("a-w-0 a-w-1"),
        "gang-start: a starts with 0 of the role l, and needs 1"
    );
    assert_eq!(cluster.bind("a-w-0 a-l-0"), "");

    let gated = gang("a", 1, 0, "").replace("count", "gated: true, count");
    assert!(Cluster::new("", &[gated]).bind("a-0").contains("scheduling gate"));

    for (top, verdict) in [
        ("limit: {cpu: 2}, namespaces: [default]", ""),
        ("closed: true", "quota-limit: a is let into queue top, which is closed"),
        (
            "namespaces: [x]",
            "quota-limit: a is let into queue top, which does not admit the namespace default",
        ),
        ("limit: {cpu: 1}", "quota-limit: a takes queue top to 2 cpu, past its limit of 1 cpu"),
    ] {
        let queues =
            format!("{{name: top, {top}}}, {{name: mid, parent: top}}, {{name: q, parent: mid}}");
        assert_eq!(Cluster::new(&queues, &[gang("a", 2, 0, "queue: q")]).bind("a-0 a-1"), verdict);
    }
}

#[test]
fn a_lower_gang_starts_only_in_room_that_a_higher_one_cannot_use_or_does_not_need() {
    let verdict = |size, queue: &str| {
        let high = gang("high", size, 0, &format!("priority: 5, queue: {queue}"));
        Cluster::new("{name: other}", &[gang("low", 1, 0, ""), high]).bind("low-0")
    };
    assert!(verdict(4, "default").starts_with("starts-by-priority: low, of priority 0"));
    assert_eq!([verdict(3, "default"), verdict(5, "default"), verdict(4, "other")], [""; 3]);
}

#[test]
fn a_higher_victim_goes_only_if_the_lower_ones_would_not_do() {
    let with = |low: &str, cpus: &str| {
        let new = gang("new", 1, 0, "priority: 9").replace("cpu: 1", cpus);
        Cluster::new("", &[gang("low", 1, 1, low), gang("mid", 3, 3, "priority: 5"), new])
    };
    for verdict in with("", "cpu: 1").evictions("mid-0 mid-1 mid-2", "new-0") {
        assert!(verdict.starts_with("lowest-victims: mid, of priority 5"), "{verdict:?}");
    }
    with("", "cpu: 1").permits("low-0");
    with("", "cpu: 2").permits("mid-0 mid-1 mid-2");
    with("protected: true", "cpu: 1").permits("mid-0 mid-1 mid-2");
}

#[test]
fn a_lost_wakeup_names_the_victims_and_the_rule() {
    let gangs = [
        gang("a", 1, 1, "queue: other"),
        gang("b", 3, 3, "queue: other"),
        gang("new", 1, 0, "queue: q"),
    ];
    let world = Cluster::new("{name: q}, {name: other}", &gangs).world;
    let mut judge = Judge::new([Property::NoLostWakeup, Property::EvictionJustified].into());
    for kind in Kind::REQUIRED {
        judge.observe_event(&Event::Listed { kind, objects: world.list(kind) });
    }
    let cause = judge.at_rest().unwrap_err().because;
    assert!(cause.contains("could start by reclaiming b-0 and reclaiming b-1"), "{cause}");
}

#[test]
fn a_bind_that_failed_does_not_fix_the_domain() {
    let text = "version: 1\nname: it\nnodes: [{name: n1, allocatable: {cpu: 2}, labels: {rack: r1}}, \
                {name: n2, allocatable: {cpu: 2}, labels: {rack: r2}}]\ngangs: ";
    let gangs = format!("[{}]", gang("a", 2, 0, "min: 1, requiredTopology: rack"));
    let mut cluster = Cluster::parse(&(text.to_owned() + &gangs));
    let first = cluster.places("a-0").remove(0);
    let second = Place { node: "n2".into(), ..cluster.places("a-1").remove(0) };
    let elsewhere = [Action::Bind { places: vec![second] }];

    cluster.judge.observe_action(&Action::Bind { places: vec![first.clone()] }).unwrap();
    assert!(cluster.verdict(&elsewhere).starts_with("topology"));
    cluster
        .judge
        .observe_event(&Event::Answered { write: Write::Bind(first), outcome: Outcome::Failed });
    assert_eq!(cluster.verdict(&elsewhere), "");
}
