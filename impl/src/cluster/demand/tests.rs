use quiesce_api::{Membership, PodRef, QueueName};

use super::*;
use crate::cluster::decide::tests::store::{Store, member};
use crate::cluster::evictions::{Cause, Eviction};
use crate::cluster::source::Source;

const INTERVAL: Duration = Duration::from_secs(30);

/// A gang of two, one of which is a victim.
struct Bench {
    store: Store,
    catalog: Catalog,
    evictions: Evictions,
    demands: Demands,
    victim: PodRef,
    record: Vec<Demand>,
    now: Now,
}

fn demand(gang: GangId, members: u32) -> Demand {
    Demand { membership: Membership::Group { gang }, members, ..Demand::default() }
}

impl Bench {
    fn new(owned: bool) -> Self {
        let (mut store, mut catalog) = (Store::default(), Catalog::default());
        let [victim, _] = [0, 1].map(|index| {
            let mut pod = member("g", index, 0);
            pod["metadata"]["ownerReferences"][0]["controller"] = owned.into();
            store.create(pod, 0)
        });
        Source::ALL.into_iter().for_each(|source| _ = catalog.apply(source, store.list(source)));
        let record = vec![demand(catalog.pod(&victim).unwrap().gang().unwrap().clone(), 2)];
        let mut demands = Demands::recall("", INTERVAL);
        demands.note(victim.name.as_str(), &catalog);
        assert_eq!(demands.update(record.clone(), &catalog).unwrap().number, 1);
        let now = Now { monotonic: Instant::now(), wall: SystemTime::UNIX_EPOCH };
        Self { store, catalog, evictions: Evictions::default(), demands, victim, record, now }
    }

    fn without_victim(mut self) -> Self {
        self.store.delete(self.victim.name.as_str());
        self
    }

    fn restart(&mut self) {
        self.demands.update(self.record.clone(), &self.catalog);
        self.demands = Demands::recall(&self.demands.stored.text, INTERVAL);
    }

    /// Whether the gang is abandoned after each of these findings.
    fn inspect<const N: usize>(&mut self, findings: [Prospect; N]) -> [bool; N] {
        self.catalog.apply(Source::Pods, self.store.list(Source::Pods));
        findings.map(|prospect| {
            assert_eq!(self.demands.inspection(self.now.monotonic), None);
            self.now.monotonic = self.demands.deadline().unwrap();
            let owners = self.demands.inspection(self.now.monotonic).unwrap();
            self.demands.inspected(owners.into_iter().map(|it| (it.uid, prospect)).collect());
            self.demands.update(self.record.clone(), &self.catalog);
            !self.demands.abandoned(&self.catalog, &self.evictions, self.now).is_empty()
        })
    }
}

#[test]
fn a_successor_recalls_the_demand_and_its_owner_and_writes_only_a_change() {
    let mut bench = Bench::new(true).without_victim();
    bench.restart();
    assert_eq!(bench.demands.recalled(), Some(Event::Recalled { demands: bench.record.clone() }));
    assert!(bench.demands.update(bench.record.clone(), &bench.catalog).is_none());
    assert_eq!(bench.inspect([Prospect::Keeps(2); 3]), [false; 3]);
    assert_eq!(bench.demands.update(Vec::new(), &bench.catalog).unwrap().text, "");
}

#[test]
fn a_gang_is_abandoned_when_twice_in_a_row_nobody_would_create_its_pods() {
    use Prospect::{Active, Gone, Keeps};
    let owned = || Bench::new(true).without_victim();
    assert_eq!(owned().inspect([Gone, Gone]), [false, true]);
    assert_eq!(
        owned().inspect([Keeps(0), Active, Keeps(1), Keeps(1)]),
        [false, false, false, true]
    );
    assert_eq!(Bench::new(false).without_victim().inspect([Active, Active]), [false, true]);
}

#[test]
fn demand_lasts_while_a_victim_is_evicted_or_exits() {
    let mut bench = Bench::new(false);
    let (pod, queue) = (bench.victim.clone(), QueueName::DEFAULT);
    bench.evictions.decided(Eviction { pod, cause: Cause::Release, queue });
    assert_eq!(bench.inspect([Prospect::Gone; 3]), [false; 3]);
    bench.evictions = Evictions::default();
    bench.store.terminate(&bench.victim);
    assert_eq!(bench.inspect([Prospect::Gone; 3]), [false; 3]);
}

#[test]
fn an_owner_that_cannot_be_read_is_trusted_for_a_day_however_many_restarts_it_has() {
    let mut bench = Bench::new(true).without_victim();
    assert_eq!(bench.inspect([Prospect::Unreadable; 2]), [false; 2]);
    bench.now.wall += UNREADABLE_PATIENCE - INTERVAL;
    bench.restart();
    assert_eq!(bench.inspect([Prospect::Unreadable; 2]), [false; 2]);
    bench.now.wall += INTERVAL;
    assert_eq!(bench.inspect([Prospect::Unreadable; 2]), [false, true]);
}

#[test]
fn a_full_record_keeps_the_gangs_that_matter_most() {
    let mut bench = Bench::new(true);
    let bare = (0..5000).map(|at| demand(GangId::within("bare", &at.to_string()), at));
    let record = bench.record.iter().cloned().chain(bare).collect();
    let text = bench.demands.update(record, &bench.catalog).unwrap().text;
    assert!((LONGEST_RECORD_BYTES / 2..=LONGEST_RECORD_BYTES).contains(&text.len()));
    let Some(Event::Recalled { demands }) = Demands::recall(&text, INTERVAL).recalled() else {
        panic!("nothing was recalled")
    };
    assert!(demands.contains(&bench.record[0]) && demands.iter().any(|it| it.members == 4999));
}

#[test]
fn a_record_that_cannot_be_read_is_replaced() {
    let mut demands = Demands::recall("{\"a/b\": 7", INTERVAL);
    assert_eq!(demands.recalled(), None);
    assert_eq!(demands.update(Vec::new(), &Catalog::default()).unwrap().text, "");
}
