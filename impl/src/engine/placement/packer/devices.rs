//! What devices add to the search.

use quiesce_api::{Node, Pod};

use super::{MOST_TO_BACKTRACK, MOST_TRIES, Packer};
use crate::engine::placement::DeviceSupply;

impl<'a> Packer<'a> {
    pub fn with_devices(mut self, devices: DeviceSupply<'a>) -> Self {
        self.devices = devices.is_needed().then_some(devices);
        self
    }

    /// How many of `count` such pods get their devices on the node, beside the members so far.
    pub(super) fn within_devices(&self, pod: &Pod, node: &Node, count: usize) -> usize {
        match &self.devices {
            Some(devices) if count > 0 && !pod.constraints.devices.is_empty() => {
                let placed = self.pods.iter().map(|pod| &***pod).zip(self.chosen.iter().copied());
                let most = count.min(self.pods.len() - self.chosen.len());
                devices.capacity((pod, node), most, &placed.collect::<Vec<_>>())
            }
            _ => count,
        }
    }

    pub(super) fn devices_tie_nodes(&self) -> bool {
        self.pods.len() > 1 && self.devices.as_ref().is_some_and(DeviceSupply::ties_nodes)
    }

    /// The first member's node decides which devices a shared claim can get, and so where the others
    /// can go. Each is tried, with best fit for the rest.
    pub(super) fn place_around_first(&mut self, end: usize) -> bool {
        let from = self.chosen.len();
        let Some(first) = self.pods[..end].get(from).copied() else { return true };
        let mut needs = self.pods[from..end].iter().flat_map(|pod| &pod.constraints.devices);
        if needs.any(|need| need.shared.is_some()) {
            for candidate in self.candidates(first).take(MOST_TRIES) {
                if self.capacity(first, candidate) > 0 {
                    self.push(candidate.0);
                    if self.greedy(end) {
                        return true;
                    }
                    self.truncate(from);
                }
            }
        }
        end - from <= MOST_TO_BACKTRACK && self.backtrack(end)
    }
}
