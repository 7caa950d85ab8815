//! Made-up sets against all sizes.

use quiesce_api::manifest::{Dialect, Located, Manifests, Source, Workload};
use quiesce_api::{Quantity, ResourceName};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use super::*;
use crate::schedulers::SchedulerRelease;
use crate::schedulers::drivers::search::Evictions;
use crate::schedulers::kueue::V0_19;
use crate::schedulers::workload_sets::made_up_workload;

const GPU: &str = "example.com/gpu";

/// A cohort of small queues with random policies.
pub fn cohort(random: &mut ChaCha8Rng, count: usize, most_quota: u32) -> Manifests {
    let object = |kind: &str, name: String, spec| json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let mut items = vec![object("ResourceFlavor", "any".into(), json!({}))];
    if random.random() {
        items.push(json!({"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration", "fairSharing": {}}));
    }
    for at in 0..count {
        let quota = json!({"name": GPU, "nominalQuota": random.random_range(1..=most_quota)});
        let mut pick = |options: &[&'static str]| *options.choose(random).unwrap();
        let reclaim = pick(&["Any", "Any", "LowerPriority", "Never"]);
        let borrow = if reclaim == "Never" { reclaim } else { pick(&["Never", "LowerPriority"]) };
        let within = pick(&["Never", "LowerPriority", "LowerOrNewerEqualPriority"]);
        let spec = json!({
            "cohortName": "lab",
            "queueingStrategy": pick(&["BestEffortFIFO", "BestEffortFIFO", "StrictFIFO"]),
            "fairSharing": {"weight": pick(&["1", "1", "2"])},
            "preemption": {
                "withinClusterQueue": within,
                "reclaimWithinCohort": reclaim,
                "borrowWithinCohort": {"policy": borrow},
            },
            "resourceGroups": [{"coveredResources": [GPU], "flavors": [{"name": "any", "resources": [quota]}]}],
        });
        items.push(object("ClusterQueue", format!("q{at}"), spec));
    }
    let text = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
    Manifests::read(&[Source { name: "cohort".into(), text }]).unwrap()
}

pub fn workload(tree: &Manifests, queue: usize, priority: i32, size: u128) -> Located<Workload> {
    let (queue, size) = (&tree.kueue.queues[queue], (ResourceName::from(GPU), Quantity(size)));
    made_up_workload(
        queue.origin.of(&queue.pool.name),
        Dialect::Kueue,
        priority,
        1,
        [size].into_iter().collect(),
    )
}

pub fn evictions(tree: &Manifests, set: WorkloadSet) -> Evictions {
    let mut tree = tree.clone();
    tree.workloads = set;
    V0_19.model(&tree).unwrap().search(usize::MAX).0
}

#[test]
fn the_sizes_have_every_outcome_that_any_sizes_have() {
    use super::comparisons::{Load, fingerprint};
    let (mut random, mut outcomes) = (ChaCha8Rng::seed_from_u64(1), 0);
    for _ in 0..100 {
        let mut tree = cohort(&mut random, 3, 7);
        let queues = [0, random.random_range(0..2), random.random_range(1..3)];
        tree.workloads = queues.map(|queue| workload(&tree, queue, 0, 1)).into();
        let setup = crate::schedulers::kueue::setup::Setup::new(&tree).unwrap();
        let queues: Vec<_> = setup.workloads.iter().map(|workload| workload.queue).collect();
        let unit = sizes::unit(&setup, 0);
        let digest = |sizes: &[u128]| {
            let load =
                |at: usize| Load { queue: queues[at], options: vec![vec![(0, sizes[at] * unit)]] };
            fingerprint(&setup, &[&load(0), &load(1), &load(2)])
        };
        let found: HashSet<_> =
            sizes::search(&setup, &queues, 0).iter().map(|it| digest(it)).collect();
        let range = || 1..=setup.potential(0, 0) / unit;
        for sizes in
            range().flat_map(|a| range().flat_map(move |b| range().map(move |c| [a, b, c])))
        {
            assert!(
                found.contains(&digest(&sizes)),
                "{sizes:?} in {queues:?} of {:?}",
                setup.pools
            );
        }
        outcomes += found.len();
    }
    assert!(outcomes > 5000, "{outcomes}");
}

#[test]
fn queues_in_which_any_three_workloads_loop_have_a_made_up_set_that_does() {
    let (mut random, mut verdicts) = (ChaCha8Rng::seed_from_u64(2), [0, 0]);
    for _ in 0..16 {
        let tree = cohort(&mut random, 2, 3);
        let loops = |set: WorkloadSet| evictions(&tree, set) == Evictions::MaybeEndless;
        let found = workload_sets(&tree, None).sets.any(loops);
        verdicts[usize::from(found)] += 1;
        let total: u128 = tree.kueue.queues.iter().map(|it| it.pool.quotas[0].nominal.0).sum();
        let kinds: Vec<_> = (0..6 * total)
            .map(|it| workload(&tree, it as usize % 2, (it / 2 % 3) as i32, 1 + it / 6))
            .collect();
        for a in (0..kinds.len()).filter(|_| !found) {
            for (b, c) in (a..kinds.len()).flat_map(|b| (b..kinds.len()).map(move |c| (b, c))) {
                let set: WorkloadSet = [a, b, c].map(|kind| kinds[kind].clone()).into();
                assert!(!loops(set.clone()), "{set:?} in {:?}", tree.kueue);
            }
        }
    }
    assert!(verdicts.iter().all(|count| *count >= 3), "{verdicts:?}");
}

#[test]
fn equal_queues_count_once_and_all_others_meet() {
    let mut tree = cohort(&mut ChaCha8Rng::seed_from_u64(3), 1, 3);
    let mut queue = tree.kueue.queues.remove(0);
    queue.reclaim = quiesce_api::manifest::kueue::Policy::Any;
    tree.kueue.queues = vec![queue; 100];
    let all: Vec<_> = queue_choices(&tree.kueue).collect();
    assert_eq!(all, [vec![0, 0], vec![0, 1], vec![0, 0, 0], vec![0, 0, 1], vec![0, 1, 2]]);
    tree.kueue.queues.truncate(6);
    for (queue, weight) in tree.kueue.queues.iter_mut().zip(1..) {
        queue.pool.weight = weight;
    }
    assert_eq!(queue_choices(&tree.kueue).count(), 21 + 56);
}
