//! The devices that each request could have, as a problem for the search.

use std::collections::BTreeMap;

use quiesce_api::{DeviceRequest, Text};

use super::wants::{Want, Wants};
use super::{DeviceSupply, has_class};
use crate::engine::cache::Horizon;
use crate::engine::placement::Misfit;
use crate::engine::placement::devices::search::{Alternative, Problem, Request, Solution};

impl DeviceSupply<'_> {
    /// The solution begins with the requests of the claims that are asked about.
    pub(super) fn solve<'b>(
        &self,
        wants: &Wants<'b>,
        horizon: Horizon,
    ) -> Result<(Problem<'b>, Solution), Misfit> {
        let (mut problem, mut offsets) = (Problem::default(), BTreeMap::new());
        let mut obstacle = None;
        let counts = |(_, it): &(_, &Want)| if horizon == Horizon::Now { it.now } else { it.later };
        for (claim, want) in wants.all.iter().enumerate().filter(counts) {
            let first = problem.constraints.len();
            problem.constraints.extend(want.spec.matches.iter().map(|it| &it.attribute));
            for requests in &want.spec.requests {
                let mut alternatives = Vec::new();
                for request in requests {
                    let mut found = self.candidates(want, request, &mut problem, &mut offsets);
                    match found.obstacle.take().filter(|_| claim < wants.own) {
                        Some(fails @ Misfit::SelectorFails(_)) => return Err(fails),
                        other => obstacle = obstacle.or(other),
                    }
                    let applying = want.spec.matches.iter().zip(first..);
                    let applying = applying.filter(|(it, _)| request.is_among(&it.requests));
                    alternatives.push(Alternative {
                        candidates: found.free,
                        count: request.count.map_or(found.all.max(1), |it| it as usize),
                        constraints: applying.map(|(_, at)| at).collect(),
                    });
                }
                problem.requests.push(Request { claim, alternatives });
            }
        }
        match problem.solve() {
            Some(solution) => Ok((problem, solution)),
            None => Err(obstacle.unwrap_or(Misfit::NoDevices)),
        }
    }

    /// Enters the slices that it looks at into the problem. `offsets` says where each begins.
    fn candidates<'b>(
        &self,
        want: &Want<'b>,
        request: &DeviceRequest,
        problem: &mut Problem<'b>,
        offsets: &mut BTreeMap<&'b Text, usize>,
    ) -> Candidates {
        let mut found = Candidates::default();
        for slice in want.slices.iter().filter(|slice| has_class(slice, request)) {
            let offset = *offsets.entry(&slice.name).or_insert_with(|| {
                problem.devices.extend(&slice.devices);
                problem.devices.len() - slice.devices.len()
            });
            for (at, (device, verdict)) in slice.select(&request.selectors).enumerate() {
                match verdict {
                    _ if !device.classes.contains(&request.class) => continue,
                    Err(cause) => found.obstacle = Some(Misfit::SelectorFails(cause)),
                    Ok(false) => continue,
                    Ok(true) if slice.incomplete => {
                        _ = found.obstacle.get_or_insert(Misfit::PoolIncomplete)
                    }
                    Ok(true) => match &device.unsupported {
                        Some(field) => {
                            found.obstacle.get_or_insert(Misfit::DeviceUnsupported(field.clone()));
                        }
                        None if self.is_free(&device.id, want.now) => found.free.push(offset + at),
                        None => {}
                    },
                }
                found.all += 1;
            }
        }
        // Nobody knows what all of a pool's devices are while some of its slices are missing.
        if request.count.is_none() && want.slices.iter().any(|slice| slice.incomplete) {
            found.free.clear();
            found.obstacle.get_or_insert(Misfit::PoolIncomplete);
        }
        found
    }
}

/// The devices that a request selects.
#[derive(Default)]
struct Candidates {
    all: usize,
    /// Those that it can have.
    free: Vec<usize>,
    /// What else keeps it from one than that it is taken.
    obstacle: Option<Misfit>,
}
