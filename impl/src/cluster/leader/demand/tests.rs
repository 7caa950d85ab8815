use std::time::{Duration, Instant, SystemTime};

use quiesce_api::{Demand, Event, GangId, Membership, PodRef, QueueName};

use super::abandonment::UNREADABLE_OWNER_TIMEOUT;
use super::{DemandRecord, MAX_RECORD_BYTES};
use crate::cluster::fake_store::{Store, member};
use crate::cluster::watch::{Cache, OwnerState, Resource};
use crate::cluster::write::{Eviction, EvictionCause, EvictionTracker};

const INTERVAL: Duration = Duration::from_secs(30);

/// A gang of two, one of which is a victim.
struct Fixture {
    store: Store,
    cache: Cache,
    evictions: EvictionTracker,
    demands: DemandRecord,
    victim: PodRef,
    record: Vec<Demand>,
    now: Instant,
    wall: SystemTime,
}

fn demand(gang: GangId, members: u32) -> Demand {
    Demand { membership: Membership::Group { gang }, members, ..Demand::default() }
}

impl Fixture {
    fn new(owned: bool) -> Self {
        let (mut store, mut cache) = (Store::default(), Cache::default());
        let [victim, _] = [0, 1].map(|index| {
            let mut pod = member("g", index, 0);
            pod["metadata"]["ownerReferences"][0]["controller"] = owned.into();
            store.create(pod, 0)
        });
        for resource in Resource::ALL {
            cache.apply(resource, store.list(resource));
        }
        let record = vec![demand(cache.pod(&victim).unwrap().gang().unwrap().clone(), 2)];
        let mut demands = DemandRecord::parse("", INTERVAL);
        demands.note_owner(victim.name.as_str(), &cache);
        assert_eq!(demands.update(record.clone(), &cache).unwrap().number, 1);
        let (now, wall) = (Instant::now(), SystemTime::UNIX_EPOCH);
        Self {
            store,
            cache,
            evictions: EvictionTracker::default(),
            demands,
            victim,
            record,
            now,
            wall,
        }
    }

    fn without_victim(mut self) -> Self {
        self.store.delete(self.victim.name.as_str());
        self
    }

    fn restart(&mut self) {
        self.demands.update(self.record.clone(), &self.cache);
        self.demands = DemandRecord::parse(&self.demands.stored.text, INTERVAL);
    }

    /// Whether the gang is abandoned after each of these findings.
    fn poll_owners<const N: usize>(&mut self, findings: [OwnerState; N]) -> [bool; N] {
        self.cache.apply(Resource::Pods, self.store.list(Resource::Pods));
        findings.map(|state| {
            assert_eq!(self.demands.owners_to_read(self.now), None);
            self.now = self.demands.deadline().unwrap();
            let owners = self.demands.owners_to_read(self.now).unwrap();
            self.demands.owners_read(owners.into_iter().map(|it| (it.uid, state)).collect());
            self.demands.update(self.record.clone(), &self.cache);
            !self.demands.abandoned(&self.cache, &self.evictions, self.wall).is_empty()
        })
    }
}

#[test]
fn a_successor_recalls_the_demand_and_its_owner_and_writes_only_a_change() {
    let mut fixture = Fixture::new(true).without_victim();
    fixture.restart();
    assert_eq!(
        fixture.demands.recalled(),
        Some(Event::Recalled { demands: fixture.record.clone() })
    );
    assert!(fixture.demands.update(fixture.record.clone(), &fixture.cache).is_none());
    assert_eq!(fixture.poll_owners([OwnerState::Keeps(2); 3]), [false; 3]);
    assert_eq!(fixture.demands.update(Vec::new(), &fixture.cache).unwrap().text, "");
}

#[test]
fn a_gang_is_abandoned_when_twice_in_a_row_nobody_would_create_its_pods() {
    use OwnerState::{Active, Gone, Keeps};
    let owned = || Fixture::new(true).without_victim();
    assert_eq!(owned().poll_owners([Gone, Gone]), [false, true]);
    assert_eq!(
        owned().poll_owners([Keeps(0), Active, Keeps(1), Keeps(1)]),
        [false, false, false, true]
    );
    assert_eq!(Fixture::new(false).without_victim().poll_owners([Active, Active]), [false, true]);
}

#[test]
fn demand_lasts_while_a_victim_is_evicted_or_exits() {
    let mut fixture = Fixture::new(false);
    let (pod, queue) = (fixture.victim.clone(), QueueName::DEFAULT);
    fixture.evictions.decided(Eviction { pod, cause: EvictionCause::Release, queue });
    assert_eq!(fixture.poll_owners([OwnerState::Gone; 3]), [false; 3]);
    fixture.evictions = EvictionTracker::default();
    fixture.store.terminate(&fixture.victim);
    assert_eq!(fixture.poll_owners([OwnerState::Gone; 3]), [false; 3]);
}

#[test]
fn an_owner_that_cannot_be_read_is_trusted_for_a_day_however_many_restarts_it_has() {
    let mut fixture = Fixture::new(true).without_victim();
    assert_eq!(fixture.poll_owners([OwnerState::Unreadable; 2]), [false; 2]);
    fixture.wall += UNREADABLE_OWNER_TIMEOUT - INTERVAL;
    fixture.restart();
    assert_eq!(fixture.poll_owners([OwnerState::Unreadable; 2]), [false; 2]);
    fixture.wall += INTERVAL;
    assert_eq!(fixture.poll_owners([OwnerState::Unreadable; 2]), [false, true]);
}

#[test]
fn a_full_record_keeps_the_gangs_that_matter_most() {
    let mut fixture = Fixture::new(true);
    let bare = (0..5000).map(|at| demand(GangId::within("bare", &at.to_string()), at));
    let record = fixture.record.iter().cloned().chain(bare).collect();
    let text = fixture.demands.update(record, &fixture.cache).unwrap().text;
    assert!((MAX_RECORD_BYTES / 2..=MAX_RECORD_BYTES).contains(&text.len()));
    let Some(Event::Recalled { demands }) = DemandRecord::parse(&text, INTERVAL).recalled() else {
        panic!("nothing was recalled")
    };
    assert!(demands.contains(&fixture.record[0]) && demands.iter().any(|it| it.members == 4999));
}

#[test]
fn a_record_that_cannot_be_read_is_replaced() {
    let mut demands = DemandRecord::parse("{\"a/b\": 7", INTERVAL);
    assert_eq!(demands.recalled(), None);
    assert_eq!(demands.update(Vec::new(), &Cache::default()).unwrap().text, "");
}
