//! Gangs of unequal members start exactly if a brute-force search can seat them.

use std::collections::BTreeSet;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use super::driver::Driver;

type Amounts = [u32; 2];

#[derive(Clone, Debug)]
struct Host {
    free: Amounts,
    rack: u32,
}

#[derive(Clone, Debug)]
struct Member {
    requests: Amounts,
    /// The set with which it must share a rack.
    set: Option<usize>,
    /// The rack that its node selector names.
    pinned: Option<u32>,
}

/// How many members of each shape are still without a host, and each set's rack.
type State = ([u32; 3], [Option<u32>; 3]);

/// Tries every way to fill every host.
fn fits(hosts: &[Host], shapes: &[Member], counts: [u32; 3]) -> bool {
    let mut states = BTreeSet::<State>::from([(counts, [None; 3])]);
    for host in hosts {
        let mut open = Vec::from_iter(states.iter().map(|state| (*state, host.free, 0)));
        while let Some((state, free, first)) = open.pop() {
            states.insert(state);
            for (at, shape) in shapes.iter().enumerate().skip(first) {
                let (mut left, mut racks) = state;
                if left[at] > 0
                    && (0..2).all(|resource| shape.requests[resource] <= free[resource])
                    && shape.pinned.is_none_or(|rack| rack == host.rack)
                    && shape.set.is_none_or(|set| *racks[set].get_or_insert(host.rack) == host.rack)
                {
                    left[at] -= 1;
                    open.push(((left, racks), [0, 1].map(|it| free[it] - shape.requests[it]), at));
                }
            }
        }
    }
    states.iter().any(|(left, _)| *left == [0; 3])
}

/// Whether the engine binds the gang. The driver's judge checks the places.
fn starts(hosts: &[Host], members: &[Member], judged: bool) -> bool {
    let mut driver = Driver::new();
    if !judged {
        driver.judge = None;
    }
    let amounts = |[gpu, disk]: Amounts| json!({"gpu": gpu, "disk": disk});
    for (at, host) in hosts.iter().enumerate() {
        let labels = json!({"rack": host.rack.to_string()});
        let node = json!({"allocatable": amounts(host.free), "labels": labels});
        driver.see("node", &format!("n{at}"), node);
    }
    driver.see("group", "g", json!({"uid": "g", "queue": "default", "min": members.len()}));
    for (at, member) in members.iter().enumerate() {
        let name = format!("g-{at}");
        let membership = json!({"type": "group", "gang": "g"});
        let mut pod =
            json!({"uid": name, "membership": membership, "requests": amounts(member.requests)});
        if let Some(set) = member.set {
            pod["topology"] = json!({"required": "rack", "set": set.to_string()});
        }
        if let Some(rack) = member.pinned {
            let term = json!({"key": "rack", "operator": "In", "values": [rack.to_string()]});
            pod["constraints"] = json!({"nodeSelector": [term]});
        }
        driver.see("pod", &name, pod);
    }
    driver.poll().starts_with("bind")
}

/// Draws members of three shapes, and tries the longest gang that fits and one more member.
fn compare(seed: u64, racks: u32, sets: usize) {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let host = |_| Host {
        free: [random.random_range(6..20), random.random_range(6..20)],
        rack: random.random_range(0..racks),
    };
    let hosts: Vec<Host> = (0..5).map(host).collect();
    let shape = |_| Member {
        requests: [random.random_range(2..6), random.random_range(0..5)],
        set: Some(random.random_range(0..=sets)).filter(|set| *set < sets),
        pinned: random.random_ratio(1, 5).then(|| random.random_range(0..racks)),
    };
    let shapes: Vec<Member> = (0..3).map(shape).collect();
    let order: Vec<usize> = (0..48).map(|_| random.random_range(0..4).min(2)).collect();
    let counts = |len: usize| {
        [0, 1, 2].map(|shape| order[..len].iter().filter(|it| **it == shape).count() as u32)
    };
    let lengths = Vec::from_iter(1..=order.len());
    let most = lengths.partition_point(|len| fits(&hosts, &shapes, counts(*len)));
    for len in [most, most + 1].into_iter().filter(|len| lengths.contains(len)) {
        let members = Vec::from_iter(order[..len].iter().map(|shape| shapes[*shape].clone()));
        assert_eq!(
            starts(&hosts, &members, true),
            len == most,
            "seed {seed}: {hosts:?} {members:?}"
        );
    }
}

#[test]
fn unequal_members_start_whenever_they_fit() {
    for seed in 0..60 {
        compare(seed, 1, 0);
    }
}

#[test]
fn sets_start_whenever_each_has_a_rack() {
    for seed in 0..150 {
        compare(seed, 3, 1 + seed as usize % 3);
    }
}

#[test]
fn many_sets_start_with_a_rack_each_and_the_search_ends_with_one_too_few() {
    // A rack's two hosts take a leader and three workers in one way only.
    let rack = |rack| [4, 5].map(|gpus| Host { free: [gpus, 0], rack });
    let set =
        |set| [3, 2, 2, 2].map(|gpus| Member { requests: [gpus, 0], set: Some(set), pinned: None });
    let mut hosts: Vec<Host> = (0..200).flat_map(rack).collect();
    let members: Vec<Member> = (0..200).flat_map(set).collect();
    assert!(starts(&hosts, &members, false));
    hosts[0].rack = 200;
    assert!(!starts(&hosts, &members, false));
}

/// Whether a gang of one-GPU pods starts that needs one block, and one rack for each slice.
fn slices_start(racks: &[(u32, u32)], slices: u32, size: u32, judged: bool) -> bool {
    let mut driver = Driver::new();
    driver.judge.take_if(|_| !judged);
    for (at, (block, gpus)) in racks.iter().enumerate() {
        let labels = json!({"block": block.to_string(), "rack": at.to_string()});
        let node = json!({"allocatable": {"gpu": gpus}, "labels": labels});
        driver.see("node", &format!("n{at}"), node);
    }
    driver.see("group", "g", json!({"uid": "g", "queue": "default", "min": slices * size}));
    for at in 0..slices * size {
        let (name, slice) = (format!("g-{at}"), (at / size).to_string());
        let pod = json!({
            "uid": name,
            "membership": {"type": "group", "gang": "g"},
            "requests": {"gpu": 1},
            "topology": {"required": "block", "domains": [{"label": "rack", "set": slice}]},
        });
        driver.see("pod", &name, pod);
    }
    driver.poll().starts_with("bind")
}

#[test]
fn equal_slices_start_exactly_if_the_racks_of_one_block_hold_them() {
    for seed in 0..60 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let rack = |_| (random.random_range(0..4), random.random_range(1..8));
        let racks: Vec<(u32, u32)> = (0..12).map(rack).collect();
        let size = random.random_range(2..5);
        let holds = |block| racks.iter().filter(|it| it.0 == block).map(|it| it.1 / size).sum();
        let most: u32 = (0..4).map(holds).max().unwrap();
        assert!(most == 0 || slices_start(&racks, most, size, true), "seed {seed}");
        assert!(!slices_start(&racks, most + 1, size, false), "seed {seed}");
    }
}

#[test]
fn many_slices_find_the_last_block_after_all_that_only_add_up() {
    // Each rack of the tighter blocks wastes a GPU, so they are one slice short.
    let block = |block, racks, gpus| vec![(block, gpus); racks];
    let mut racks: Vec<_> = (0..4).flat_map(|at| block(at, 63, 9)).collect();
    assert!(!slices_start(&racks, 127, 4, false));
    racks.extend(block(4, 80, 8));
    assert!(slices_start(&racks, 127, 4, false));
}
