//! Matching requests with devices.
//!
//! Plain requests are a bipartite matching, which is exact. Around that, the search backtracks over
//! which alternative each request takes and which value each `matchAttribute` has.

use std::collections::BTreeSet;
use std::rc::Rc;

use quiesce_api::{Attribute, Device, DeviceClaim, Text};

/// How many choices of an alternative or a value are tried.
const MOST_TRIES: usize = 4096;
/// How many requests with such choices are searched together. Each takes some of the stack.
const MOST_OPEN_REQUESTS: usize = 256;

/// Devices are known by their position in `devices`.
#[derive(Default)]
pub(super) struct Problem<'a> {
    pub devices: Vec<&'a Device>,
    pub requests: Vec<Request>,
    /// The attribute of each constraint.
    pub constraints: Vec<&'a Text>,
}

pub(super) struct Request {
    /// Which claim it is part of.
    pub claim: usize,
    /// Best first.
    pub alternatives: Vec<Alternative>,
}

pub(super) struct Alternative {
    pub candidates: Vec<usize>,
    pub count: usize,
    /// The constraints that apply to it.
    pub constraints: Vec<usize>,
}

/// For each request, the alternative that it takes and its devices.
pub(super) type Solution = Vec<(usize, Vec<usize>)>;

/// The want of one device.
struct Slot {
    request: usize,
    candidates: Rc<[usize]>,
    device: usize,
}

struct Search<'p, 'a> {
    problem: &'p Problem<'a>,
    slots: Vec<Slot>,
    /// For each device, its slot.
    holders: Vec<Option<usize>>,
    /// For each request, its alternative.
    taken: Vec<usize>,
    /// For each claim, how many devices it has.
    sizes: Vec<usize>,
    /// For each constraint, its value.
    values: Vec<Option<&'a Attribute>>,
    tries: usize,
}

impl Problem<'_> {
    /// Earlier requests get their better alternatives first.
    pub fn solve(&self) -> Option<Solution> {
        let claims = self.requests.iter().map(|it| it.claim + 1).max().unwrap_or(0);
        let mut search = Search {
            problem: self,
            slots: Vec::new(),
            holders: vec![None; self.devices.len()],
            taken: vec![0; self.requests.len()],
            sizes: vec![0; claims],
            values: vec![None; self.constraints.len()],
            tries: 0,
        };
        let is_plain = |at: &usize| matches!(&self.requests[*at].alternatives[..], [only] if only.constraints.is_empty());
        let (plain, open): (Vec<_>, Vec<_>) = (0..self.requests.len()).partition(is_plain);
        let is_solved = open.len() <= MOST_OPEN_REQUESTS
            && plain.iter().all(|at| search.add(*at))
            && search.choose_alternative(&open);
        is_solved.then(|| {
            let mut solution: Solution = search.taken.iter().map(|it| (*it, Vec::new())).collect();
            for slot in &search.slots {
                solution[slot.request].1.push(slot.device);
            }
            solution
        })
    }
}

impl<'p, 'a> Search<'p, 'a> {
    fn alternative(&self, request: usize) -> &'p Alternative {
        &self.problem.requests[request].alternatives[self.taken[request]]
    }

    fn attribute(&self, device: usize, constraint: usize) -> Option<&'a Attribute> {
        self.problem.devices[device].attributes.get(self.problem.constraints[constraint])
    }

    fn choose_alternative(&mut self, open: &[usize]) -> bool {
        let Some(&request) = open.first() else { return true };
        (0..self.problem.requests[request].alternatives.len()).any(|at| {
            self.taken[request] = at;
            self.choose_values(open)
        })
    }

    /// Gives each constraint of the first open request a value, and goes on to the next request.
    fn choose_values(&mut self, open: &[usize]) -> bool {
        self.tries += 1;
        if self.tries > MOST_TRIES {
            return false;
        }
        let (request, before) = (open[0], self.slots.len());
        let Alternative { candidates, constraints, .. } = self.alternative(request);
        let Some(&unset) = constraints.iter().find(|it| self.values[**it].is_none()) else {
            let is_solved = self.add(request) && self.choose_alternative(&open[1..]);
            if !is_solved {
                self.truncate(before);
            }
            return is_solved;
        };
        let values: BTreeSet<_> =
            candidates.iter().filter_map(|device| self.attribute(*device, unset)).collect();
        for value in values {
            self.values[unset] = Some(value);
            if self.choose_values(open) {
                return true;
            }
        }
        self.values[unset] = None;
        false
    }

    /// Finds a request its devices, moving earlier requests to others if that helps.
    fn add(&mut self, request: usize) -> bool {
        let Alternative { candidates, count, constraints } = self.alternative(request);
        let agrees = |device: &usize| {
            constraints.iter().all(|it| self.attribute(*device, *it) == self.values[*it])
        };
        let candidates: Rc<[usize]> = candidates.iter().copied().filter(agrees).collect();
        let claim = self.problem.requests[request].claim;
        *count <= candidates.len()
            && self.sizes[claim] + count <= DeviceClaim::MOST_DEVICES
            && (0..*count).all(|_| self.add_slot(request, &candidates))
    }

    /// A breadth-first search for a chain of slots that can each move on to another device.
    fn add_slot(&mut self, request: usize, candidates: &Rc<[usize]>) -> bool {
        // Each step is a device, and the step whose device's holder would move to it.
        let mut steps: Vec<(usize, Option<usize>)> = Vec::new();
        let mut seen = vec![false; self.holders.len()];
        let (mut options, mut from) = (candidates, None);
        let mut device = loop {
            if let Some(free) = options.iter().find(|it| self.holders[**it].is_none()) {
                break *free;
            }
            let new = options.iter().filter(|it| !std::mem::replace(&mut seen[**it], true));
            steps.extend(new.map(|device| (*device, from)));
            let next = from.map_or(0, |at| at + 1);
            let Some(slot) = steps.get(next).and_then(|(it, _)| self.holders[*it]) else {
                return false;
            };
            (options, from) = (&self.slots[slot].candidates, Some(next));
        };
        while let Some((left, earlier)) = from.map(|at| steps[at]) {
            let slot = self.holders[left].expect("only devices that are held become steps");
            (self.slots[slot].device, self.holders[device]) = (device, Some(slot));
            (device, from) = (left, earlier);
        }
        self.holders[device] = Some(self.slots.len());
        self.sizes[self.problem.requests[request].claim] += 1;
        self.slots.push(Slot { request, candidates: candidates.clone(), device });
        true
    }

    fn truncate(&mut self, len: usize) {
        for slot in self.slots.drain(len..) {
            self.holders[slot.device] = None;
            self.sizes[self.problem.requests[slot.request].claim] -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    const DEVICES: usize = 6;

    fn is_valid(problem: &Problem, solution: &Solution) -> bool {
        let (mut given, mut values) = (BTreeSet::new(), vec![None; problem.constraints.len()]);
        problem.requests.iter().zip(solution).all(|(request, (at, devices))| {
            let Alternative { candidates, count, constraints } = &request.alternatives[*at];
            let mut suits = |device: &usize| {
                let agrees = |it: &usize| {
                    let own = problem.devices[*device].attributes.get(problem.constraints[*it]);
                    own.is_some_and(|own| *values[*it].get_or_insert(own) == own)
                };
                candidates.contains(device)
                    && given.insert(*device)
                    && constraints.iter().all(agrees)
            };
            devices.len() == *count && devices.iter().all(&mut suits)
        })
    }

    /// Tries every alternative with every set of devices.
    fn has_solution(problem: &Problem, partial: &mut Solution) -> bool {
        let Some(request) = problem.requests.get(partial.len()) else { return true };
        (0..request.alternatives.len()).any(|at| {
            (0..1 << DEVICES).any(|set: usize| {
                partial.push((at, (0..DEVICES).filter(|it| set >> it & 1 == 1).collect()));
                let found = is_valid(problem, partial) && has_solution(problem, partial);
                partial.pop();
                found
            })
        })
    }

    #[test]
    fn the_search_agrees_with_trying_everything() {
        let (numa, mut solved) = (Text::from("d/numa"), 0);
        for seed in 0..400 {
            let rng = &mut ChaCha8Rng::seed_from_u64(seed);
            let device = |_| {
                let value = rng.random_bool(0.9).then(|| Attribute::Int(rng.random_range(0..2)));
                let attributes = value.map(|it| (numa.clone(), it)).into_iter().collect();
                Device { attributes, ..Device::default() }
            };
            let devices: Vec<Device> = (0..DEVICES).map(device).collect();
            let request = |at: usize| {
                let choices = rng.random_range(1..3);
                let alternative = |_| Alternative {
                    candidates: (0..DEVICES).filter(|_| rng.random_bool(0.6)).collect(),
                    count: rng.random_range(1..3),
                    constraints: rng.random_bool(0.3).then_some(at / 2).into_iter().collect(),
                };
                Request { claim: at / 2, alternatives: (0..choices).map(alternative).collect() }
            };
            let requests = (0..4).map(request).collect();
            let problem = Problem {
                devices: devices.iter().collect(),
                requests,
                constraints: vec![&numa; 2],
            };
            let solution = problem.solve();
            assert_eq!(solution.is_some(), has_solution(&problem, &mut Vec::new()), "seed {seed}");
            assert!(solution.iter().all(|it| is_valid(&problem, it)), "seed {seed}");
            solved += usize::from(solution.is_some());
        }
        assert!((80..320).contains(&solved), "{solved} of the cases have a solution");
    }
}
