//! Follows a bind through the reservation of its devices.

use quiesce_api::{Place, PodRef, Write};

use super::Decider;
use crate::cluster::watch::{Resource, Update};
use crate::cluster::write::{Job, ReserveStep};

impl Decider {
    /// Takes over binds that have to wait for devices, and tells whether it did.
    pub(super) fn hold_for_devices(&mut self, places: &[Place]) -> bool {
        let is_held = self.reserver.hold(places, &self.engine, &mut self.cache);
        self.follow_reserver();
        is_held
    }

    /// Moves on the claims that are being reserved or released.
    pub(super) fn reserve(&mut self) {
        if !self.options.dry_run {
            self.reserver.advance(&self.engine, &mut self.cache, self.now.monotonic);
            self.follow_reserver();
        }
    }

    /// Takes note of an update that the cache is about to get.
    pub(super) fn watched_for_devices(&mut self, resource: Resource, update: &Update) {
        match (resource, update) {
            _ if self.options.dry_run => {}
            (Resource::DeviceClaims, Update::Applied(name, _) | Update::Deleted(name, _)) => {
                self.reserver.requeue([name]);
            }
            (Resource::DeviceClaims, Update::Listed(entries)) => {
                self.reserver.requeue_all(&self.cache);
                self.reserver.requeue(entries.keys());
            }
            (Resource::DeviceClaims, Update::Uninstalled) => self.reserver.requeue_all(&self.cache),
            (Resource::Pods, Update::Deleted(name, _)) => self.reserver.forget(name),
            _ => {}
        }
    }

    /// A bind of the pod has not landed, so its devices may have to be released.
    pub(super) fn review_devices(&mut self, pod: &PodRef) {
        self.reserver.requeue(self.cache.pod(pod).into_iter().flat_map(|it| &it.device_claims));
    }

    pub(super) fn follow_reserver(&mut self) {
        for step in self.reserver.take_steps() {
            match step {
                ReserveStep::Patch(patch) => self.submit(Job::PatchClaim(patch)),
                ReserveStep::Tell(event) => self.inform_engine([event]),
                ReserveStep::Bind(places) => {
                    if !self.prebinder.hold_if_unready(&places, &self.engine, self.now.monotonic) {
                        places.into_iter().for_each(|place| self.send(Write::Bind(place)));
                    }
                }
                ReserveStep::Answer(places, outcome) => {
                    let answers = places.into_iter().map(|place| (Write::Bind(place), outcome));
                    self.local_answers.extend(answers);
                }
            }
        }
    }
}
