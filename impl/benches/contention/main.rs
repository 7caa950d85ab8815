//! How the cost of a decision grows in a contended cluster: `cargo bench --bench contention`.
//! An argument picks the cases that have it in their name.

mod cases;
mod cluster;

const SIZES: [usize; 3] = [50, 500, 5_000];
/// Each figure is the median of so many runs.
const RUNS: usize = 5;

fn main() {
    let wanted = std::env::args().skip(1).find(|it| !it.starts_with('-')).unwrap_or_default();
    let sizes = SIZES.map(|nodes| format!("{nodes} nodes")).join(" | ");
    println!("| For each | {sizes} | Growth | In all, and the longest poll, at {} |", SIZES[1]);
    println!("|---|--:|--:|--:|--:|--:|");
    for (name, case) in cases::CASES.iter().filter(|(name, _)| name.contains(&wanted)) {
        let medians = SIZES.map(|nodes| {
            let mut runs: Vec<_> = (0..RUNS).map(|_| case(nodes)).collect();
            runs.sort_by_key(|(step, _)| step.elapsed);
            runs.swap_remove(RUNS / 2)
        });
        let each = medians
            .each_ref()
            .map(|(step, count)| step.elapsed.as_secs_f64() * 1e6 / *count as f64);
        let growth: Vec<_> = each.windows(2).map(|it| format!("{:.1}", it[1] / it[0])).collect();
        let (each, (step, _)) = (each.map(|it| format!("{it:.0} µs")).join(" | "), &medians[1]);
        let (all, longest) = (step.elapsed.as_millis(), step.longest_poll.as_millis());
        println!("| {name} | {each} | {} | {all} ms, {longest} ms |", growth.join(", "));
    }
}
