//! Submissions and deletions, while the scheduler's requests and watches fail.

use std::time::Duration;

use quiesce_api::{GangId, Queue};
use quiesce_conformance::live::{Job, Profile, TestBed};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::setting;
use crate::faults::REPLICA;
use crate::harness::{Cluster, Proxy, Treatment, assert_holds, cpu, node};

const QUEUES: [&str; 3] = ["a", "b", "c"];
const MAX_JOBS: usize = 10;

fn random_job(name: &str, random: &mut ChaCha8Rng) -> Job {
    let queue = QUEUES[random.random_range(0..QUEUES.len())];
    let min = random.random_range(1..=3);
    let replicas = min + random.random_range(0..=1);
    let mut job = Job::gang(name, queue, min, replicas, &cpu(random.random_range(1..=2)));
    job.exit = Duration::from_millis(random.random_range(0..500));
    job.with_priority(random.random_range(0..3))
}

/// One in five of the scheduler's requests about a pod fails.
fn flaky(seed: u64) -> impl FnMut(&str) -> Treatment {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    move |path| match random.random_range(0..15) {
        _ if !path.contains("/pods/") => Treatment::Pass,
        0 => Treatment::Throttle,
        1 => Treatment::TimeOut,
        2 => Treatment::LoseReply,
        _ => Treatment::Pass,
    }
}

#[tokio::test]
async fn every_property_holds_and_memory_stays_flat() {
    let seed = setting("QUIESCE_SOAK_SEED", 1);
    let pace = setting("QUIESCE_SOAK_STEP_MS", 200);
    let steps = setting("QUIESCE_SOAK_SECONDS", 60) * 1000 / pace;
    let mut random = ChaCha8Rng::seed_from_u64(seed);

    let cluster = Cluster::take().await;
    let proxy = Proxy::start(&cluster).await;
    proxy.rule(flaky(seed));
    let mut scheduler = cluster.quiesce_with(&proxy.kubeconfig, REPLICA);
    let mut bed = TestBed::open(cluster.client.clone(), Profile::Quiesce).await.unwrap();
    for name in ["n1", "n2", "n3", "n4"] {
        bed.put_node(&node(name, 4)).await.unwrap();
    }
    for name in QUEUES {
        let queue =
            Queue { name: name.into(), guaranteed: cpu(4), limit: cpu(10), ..Queue::default() };
        bed.put_queue(&queue).await.unwrap();
    }

    let (mut jobs, mut memory) = (Vec::<GangId>::new(), Vec::new());
    let mut ticks = tokio::time::interval(Duration::from_millis(pace));
    for step in 0..steps {
        ticks.tick().await;
        // Crashes keep to the first quarter, so that one process lives long enough to show a leak.
        let may_crash = step < steps / 4;
        let (roll, pick) = (random.random_range(0..100), random.random_range(0..1000));
        match roll {
            0..4 if may_crash => {
                scheduler.kill();
                scheduler = cluster.quiesce_with(&proxy.kubeconfig, REPLICA);
            }
            0..6 => proxy.mute_watches(),
            6..20 if proxy.is_muted() => proxy.expire_watches(),
            6..30 => {
                let record = bed.record();
                let running: Vec<_> = record.pods().filter(|pod| pod.node.is_some()).collect();
                if let Some(pod) = running.get(pick % running.len().max(1)) {
                    bed.delete_pod(&pod.uid).await.unwrap();
                }
            }
            _ if jobs.len() > pick % MAX_JOBS + MAX_JOBS / 2 => {
                bed.withdraw(&jobs.remove(pick % jobs.len())).await.unwrap();
            }
            _ => {
                let job = random_job(&format!("job{step}"), &mut random);
                jobs.push(job.name.clone());
                bed.submit(job).await.unwrap();
            }
        }
        if !may_crash {
            memory.push(scheduler.resident_kib());
        }
    }
    proxy.rule(|_| Treatment::Pass);
    proxy.expire_watches();

    let record = assert_holds(&mut bed).await;
    let (binds, evictions) = (record.binds().count(), record.evictions().count());
    let peaks: Vec<_> =
        memory.chunks(memory.len().div_ceil(6)).flat_map(|part| part.iter().max()).collect();
    println!(
        "seed {seed}: {steps} steps, {binds} binds, {evictions} evictions, peak KiB {peaks:?}"
    );
    assert!(binds > 0 && evictions > 0);
    assert!(*peaks[peaks.len() - 1] <= peaks[1] + peaks[1] / 10, "memory grows: {peaks:?} KiB");
}
