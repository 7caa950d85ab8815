//! Prometheus metrics. No label names a pod or a gang.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use quiesce_api::{Outcome, QueueName, Write};

use crate::{GangStatus, QueueStatus};

type Labels = Vec<(&'static str, String)>;
type Labelled<M> = Family<Labels, M>;

const RULES: [&str; 3] = ["reclaim", "preemption", "release"];

/// From a second to three days.
const WAIT_SECONDS: [f64; 12] =
    [1., 5., 15., 60., 300., 900., 1800., 3600., 10_800., 28_800., 86_400., 259_200.];

/// What the engine's thread has seen.
pub enum Measurement {
    /// A pod of this queue was bound, this long after it was created.
    Bound(QueueName, Duration),
    /// A pod of this queue was evicted under this rule.
    Evicted(QueueName, &'static str),
    Status {
        gangs: Vec<GangStatus>,
        /// How many more gangs there are, none of which waits.
        others: usize,
        queues: Vec<QueueStatus>,
    },
}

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
    waiting_gangs: Labelled<Gauge>,
    waiting_pods: Labelled<Gauge>,
    waits: Family<Labels, Histogram, fn() -> Histogram>,
    queue_evictions: Labelled<Counter>,
    /// The queues that have series in the last two. The lock also keeps a scrape from seeing
    /// gauges half replaced.
    queues_with_series: Mutex<BTreeSet<QueueName>>,
}

impl Metrics {
    pub fn new() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let seconds = || Histogram::new(exponential_buckets(0.001, 4.0, 9));
        let waits = Family::new_with_constructor((|| Histogram::new(WAIT_SECONDS)) as fn() -> _);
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
            waiting_gangs: add(r, "waiting_gangs", "Gangs that wait, and why", Family::default()),
            waiting_pods: add(r, "waiting_pods", "Their pending pods", Family::default()),
            waits: add(r, "wait_seconds", "Time from a pod's creation to its bind", waits),
            queue_evictions: add(r, "queue_evictions", "Evicted pods by queue", Family::default()),
            queues_with_series: Mutex::default(),
            registry,
        }
    }

    pub fn watching(&self, resource: &str, up: bool) {
        self.watches.get_or_create(&of_resource(resource)).set(up.into());
    }

    pub fn listed(&self, resource: &str) {
        self.lists.get_or_create(&of_resource(resource)).inc();
        // A counter must exist at zero for its first increase to show.
        drop(self.undecodable.get_or_create(&of_resource(resource)));
    }

    pub fn undecodable(&self, resource: &str) {
        self.undecodable.get_or_create(&of_resource(resource)).inc();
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
        self.writes.get_or_create(&vec![("write", write.into()), of_outcome(outcome)]).inc();
        self.write_times.observe(took.as_secs_f64());
    }

    pub fn reported(&self, outcome: Outcome) {
        self.reports.get_or_create(&vec![of_outcome(outcome)]).inc();
    }

    pub fn measured(&self, measurement: Measurement) {
        let mut queues_with_series =
            self.queues_with_series.lock().unwrap_or_else(PoisonError::into_inner);
        match measurement {
            Measurement::Bound(queue, waited) => {
                self.waits.get_or_create(&of_queue(&queue)).observe(waited.as_secs_f64());
                queues_with_series.insert(queue);
            }
            Measurement::Evicted(queue, rule) => {
                self.evictions.get_or_create(&vec![("rule", rule.into())]).inc();
                self.queue_evictions.get_or_create(&of_queue_and_rule(&queue, rule)).inc();
                queues_with_series.insert(queue);
            }
            Measurement::Status { gangs, others, queues } => {
                self.count_gangs(&gangs, others);
                self.count_resources(&queues);
                self.sync_queue_series(&mut queues_with_series, &gangs, &queues);
            }
        }
    }

    /// A queue's counters start at zero, so that their first increase shows, and go with it.
    fn sync_queue_series(
        &self,
        queues_with_series: &mut BTreeSet<QueueName>,
        gangs: &[GangStatus],
        queues: &[QueueStatus],
    ) {
        let named = gangs.iter().filter_map(|gang| gang.queue.as_ref());
        let alive: BTreeSet<_> = queues.iter().map(|queue| &queue.name).chain(named).collect();
        for queue in queues_with_series.extract_if(.., |queue| !alive.contains(queue)) {
            self.waits.remove(&of_queue(&queue));
            for rule in RULES {
                self.queue_evictions.remove(&of_queue_and_rule(&queue, rule));
            }
        }
        for QueueStatus { name, .. } in queues {
            queues_with_series.insert(name.clone());
            drop(self.waits.get_or_create(&of_queue(name)));
            for rule in RULES {
                drop(self.queue_evictions.get_or_create(&of_queue_and_rule(name, rule)));
            }
        }
    }

    fn count_gangs(&self, gangs: &[GangStatus], others: usize) {
        let gauge = |count: usize| count.try_into().unwrap_or(i64::MAX);
        let mut waits = BTreeMap::<_, (usize, usize)>::new();
        for gang in gangs {
            let Some(explanation) = &gang.explanation else { continue };
            let queue = gang.queue.as_ref().map_or("", QueueName::as_str);
            waits.entry((queue, explanation.reason())).or_default().0 += 1;
            for (_, own) in gang.waiting() {
                waits.entry((queue, own.reason())).or_default().1 += 1;
            }
        }
        let waiting = waits.values().map(|(gangs, _)| gangs).sum();
        for (state, count) in [("waiting", waiting), ("served", gangs.len() + others - waiting)] {
            self.gangs.get_or_create(&vec![("state", state.into())]).set(gauge(count));
        }
        self.waiting_gangs.clear();
        self.waiting_pods.clear();
        for ((queue, reason), (gangs, pods)) in waits {
            let labels = vec![("queue", queue.into()), ("reason", reason.into())];
            self.waiting_gangs.get_or_create(&labels).set(gauge(gangs));
            self.waiting_pods.get_or_create(&labels).set(gauge(pods));
        }
    }

    fn count_resources(&self, queues: &[QueueStatus]) {
        self.queues.clear();
        for QueueStatus { name, guaranteed, limit, used, borrowed, waiting, young, .. } in queues {
            let amounts = ["guaranteed", "limit", "used", "borrowed", "waiting", "young"];
            for (amount, resources) in
                amounts.into_iter().zip([guaranteed, limit, used, borrowed, waiting, young])
            {
                for (resource, quantity) in resources.iter() {
                    let labels = vec![
                        ("queue", name.to_string()),
                        ("resource", resource.to_string()),
                        ("amount", amount.into()),
                    ];
                    let unit = if resource.is_cpu() { 1000.0 } else { 1.0 };
                    self.queues.get_or_create(&labels).set(quantity.0 as f64 / unit);
                }
            }
        }
    }

    /// The text that is scraped.
    pub fn render(&self, leads: bool) -> String {
        self.leader.set(leads.into());
        let _replacing = self.queues_with_series.lock();
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        text
    }
}

fn of_queue(queue: &QueueName) -> Labels {
    vec![("queue", queue.to_string())]
}

fn of_queue_and_rule(queue: &QueueName, rule: &str) -> Labels {
    vec![("queue", queue.to_string()), ("rule", rule.into())]
}

fn of_resource(resource: &str) -> Labels {
    vec![("resource", resource.into())]
}

fn of_outcome(outcome: Outcome) -> (&'static str, String) {
    ("outcome", format!("{outcome:?}").to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_keeps_its_series_while_it_exists_and_its_name_stays_text() {
        let (metrics, name) = (Metrics::new(), QueueName::new("a\"b\n"));
        let queue = QueueStatus { name: name.clone(), ..QueueStatus::default() };
        metrics.measured(Measurement::Bound(name.clone(), Duration::from_secs(7)));
        metrics.measured(Measurement::Evicted(name, "reclaim"));
        metrics.measured(Measurement::Status { gangs: Vec::new(), others: 0, queues: vec![queue] });
        let text = metrics.render(true);
        for line in [
            r#"quiesce_wait_seconds_sum{queue="a\"b\n"} 7.0"#,
            r#"quiesce_queue_evictions_total{queue="a\"b\n",rule="reclaim"} 1"#,
            r#"quiesce_queue_evictions_total{queue="a\"b\n",rule="release"} 0"#,
        ] {
            assert!(text.lines().any(|it| it == line), "{line} is not among\n{text}");
        }

        metrics.measured(Measurement::Status { gangs: Vec::new(), others: 0, queues: Vec::new() });
        let text = metrics.render(true);
        assert!(!text.contains("queue="), "{text}");
        assert!(text.contains(r#"quiesce_evictions_total{rule="reclaim"} 1"#), "{text}");
    }
}
