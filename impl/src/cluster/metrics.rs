//! Prometheus metrics. No label names a pod or a gang.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use quiesce_api::{Outcome, ResourceName, Write};

use super::source::Source;
use crate::{GangStatus, QueueStatus};

type Labelled<M> = Family<Vec<(&'static str, String)>, M>;

/// Every metric.
pub struct Metrics {
    registry: Registry,
    leader: Gauge,
    watches: Labelled<Gauge>,
    lists: Labelled<Counter>,
    undecodable: Labelled<Counter>,
    decisions: Histogram,
    unanswered: Gauge,
    writes: Labelled<Counter>,
    write_times: Histogram,
    evictions: Labelled<Counter>,
    reports: Labelled<Counter>,
    gangs: Labelled<Gauge>,
    queues: Labelled<Gauge<f64, AtomicU64>>,
    /// Keeps a scrape from seeing the queues half replaced.
    replacing: Mutex<()>,
}

impl Metrics {
    pub fn new() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let seconds = || Histogram::new(exponential_buckets(0.001, 4.0, 9));
        let mut registry = Registry::with_prefix("quiesce");
        let r = &mut registry;
        Self {
            leader: add(r, "leader", "1 while this replica may write", Gauge::default()),
            watches: add(r, "watch_up", "0 while a watch is broken", Family::default()),
            lists: add(r, "lists", "Full lists of a resource", Family::default()),
            undecodable: add(r, "undecodable", "Objects that were not read", Family::default()),
            decisions: add(r, "decision_seconds", "Time in the engine per round", seconds()),
            unanswered: add(r, "writes_pending", "Writes without an answer yet", Gauge::default()),
            writes: add(r, "writes", "Answered writes", Family::default()),
            write_times: add(r, "write_seconds", "Time from dispatch to answer", seconds()),
            evictions: add(r, "evictions", "Evicted pods", Family::default()),
            reports: add(r, "reports", "Status patches and Events", Family::default()),
            gangs: add(r, "gangs", "Gangs by whether they wait", Family::default()),
            queues: add(r, "queue_resources", "In cores, bytes or units", Family::default()),
            replacing: Mutex::new(()),
            registry,
        }
    }

    pub fn watching(&self, source: Source, up: bool) {
        self.watches.get_or_create(&resource(source)).set(up.into());
    }

    pub fn listed(&self, source: Source) {
        self.lists.get_or_create(&resource(source)).inc();
        // A counter must exist at zero for its first increase to show.
        drop(self.undecodable.get_or_create(&resource(source)));
    }

    pub fn undecodable(&self, source: Source) {
        self.undecodable.get_or_create(&resource(source)).inc();
    }

    pub fn decided(&self, took: Duration, unanswered: usize) {
        self.decisions.observe(took.as_secs_f64());
        self.unanswered.set(unanswered.try_into().unwrap_or(i64::MAX));
    }

    pub fn wrote(&self, write: &Write, outcome: Outcome, took: Duration) {
        let write = match write {
            Write::Bind(_) => "bind",
            Write::TryBind(_) => "try_bind",
            Write::Settle { .. } => "settle",
            Write::Evict { .. } => "evict",
            Write::TryEvict { .. } => "try_evict",
            Write::Admit { .. } => "admit",
            Write::Confirm { .. } => "confirm",
            _ => "other",
        };
        self.writes.get_or_create(&vec![("write", write.into()), ended(outcome)]).inc();
        self.write_times.observe(took.as_secs_f64());
    }

    pub fn reported(&self, outcome: Outcome) {
        self.reports.get_or_create(&vec![ended(outcome)]).inc();
    }

    pub fn evicted(&self, rule: &str) {
        self.evictions.get_or_create(&vec![("rule", rule.into())]).inc();
    }

    pub fn reviewed(&self, gangs: &[GangStatus], queues: &[QueueStatus]) {
        let waiting = gangs.iter().filter(|gang| gang.explanation.is_some()).count();
        for (state, count) in [("waiting", waiting), ("served", gangs.len() - waiting)] {
            let count = count.try_into().unwrap_or(i64::MAX);
            self.gangs.get_or_create(&vec![("state", state.into())]).set(count);
        }
        let _replacing = self.replacing.lock();
        self.queues.clear();
        for QueueStatus { name, guaranteed, used, borrowed, waiting, .. } in queues {
            let amounts = ["guaranteed", "used", "borrowed", "waiting"];
            for (amount, resources) in
                amounts.into_iter().zip([guaranteed, used, borrowed, waiting])
            {
                for (resource, quantity) in resources.iter() {
                    let labels = vec![
                        ("queue", name.to_string()),
                        ("resource", resource.to_string()),
                        ("amount", amount.into()),
                    ];
                    let unit = if *resource == ResourceName::CPU { 1000.0 } else { 1.0 };
                    self.queues.get_or_create(&labels).set(quantity.0 as f64 / unit);
                }
            }
        }
    }

    /// The text that is scraped.
    pub fn render(&self, leads: bool) -> String {
        self.leader.set(leads.into());
        let _replacing = self.replacing.lock();
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        text
    }
}

fn resource(source: Source) -> Vec<(&'static str, String)> {
    vec![("resource", source.name())]
}

fn ended(outcome: Outcome) -> (&'static str, String) {
    ("outcome", format!("{outcome:?}").to_lowercase())
}
