use super::{Bin, Outcome, Shape, search};

const STEPS: usize = 1 << 22;

/// Searches for counts of requests on counts of nodes, and checks any plan that is found.
fn outcome(members: &[(usize, [u128; 2])], nodes: &[(usize, [u128; 2])]) -> Outcome<()> {
    let shape = |(count, requests): &(usize, [u128; 2])| Shape {
        count: *count,
        requests: requests.to_vec(),
        excludes: vec![false; members.len()],
    };
    let bins = nodes.iter().flat_map(|(count, free)| {
        let most = |(_, asked): &(_, [u128; 2])| (free[0] / asked[0]).min(free[1] / asked[1]);
        let most = members.iter().map(|it| most(it) as usize).collect();
        vec![Bin { free: free.to_vec(), most }; *count]
    });
    let bins: Vec<Bin> = bins.collect();
    search(&Vec::from_iter(members.iter().map(shape)), &bins, &mut { STEPS }).map(|plan| {
        for (shape, (count, _)) in members.iter().enumerate() {
            assert_eq!(plan.iter().map(|taken| taken[shape]).sum::<usize>(), *count);
        }
        for (taken, bin) in plan.iter().zip(&bins) {
            for resource in 0..2 {
                let used = taken.iter().zip(members).map(|(n, it)| *n as u128 * it.1[resource]);
                assert!(used.sum::<u128>() <= bin.free[resource]);
            }
        }
    })
}

#[test]
fn a_few_leaders_are_decided_exactly_on_any_cluster() {
    let nodes = [(4993, [4, 9]), (7, [5, 9])];
    assert_eq!(outcome(&[(7, [3, 1]), (9993, [2, 1])], &nodes), Outcome::Found(()));
    let nodes = [(4993, [8, 9]), (7, [11, 9])];
    assert_eq!(outcome(&[(8, [5, 1]), (9992, [4, 1])], &nodes), Outcome::Found(()));
    assert_eq!(outcome(&[(8, [5, 1]), (9993, [4, 1])], &nodes), Outcome::Impossible);
}

#[test]
fn large_counts_that_fill_every_node_are_found_in_a_window() {
    let members = [(2000, [3, 1]), (8000, [2, 1])];
    assert_eq!(outcome(&members, &[(3000, [4, 9]), (2000, [5, 9])]), Outcome::Found(()));

    // The only packing: 1 + 0 + 2 on the first kind, 0 + 2 + 1 on the second, 0 + 0 + 3 on the last.
    let members = [(300, [5, 1]), (800, [3, 4]), (2500, [2, 2])];
    let nodes = [(300, [9, 5]), (400, [8, 10]), (500, [6, 6])];
    assert_eq!(outcome(&members, &nodes), Outcome::Found(()));
}

#[test]
fn a_search_that_is_cut_short_claims_nothing() {
    let members = [(2500, [5, 1]), (2500, [6, 1]), (2501, [4, 1])];
    assert_eq!(outcome(&members, &[(5000, [8, 9])]), Outcome::Unknown);

    // There are a million ways to fill this node.
    let members = [(1000, [1, 1]), (1000, [1, 2]), (1000, [2, 1])];
    assert_eq!(outcome(&members, &[(1, [4000, 4000])]), Outcome::Unknown);
}
