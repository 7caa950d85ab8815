//! Changes of Volcano's settings that may end a loop, the mildest first.

use quiesce_api::manifest::Manifests;

use crate::schedulers::CandidateFix;

/// Plugins, and a switch of each that takes its say from it.
const SWITCHES: [(&str, &str); 4] = [
    ("gang", "enableReclaimable"),
    ("conformance", "enableReclaimable"),
    ("drf", "enablePreemptable"),
    ("gang", "enablePreemptable"),
];

/// The workloads of `manifests` are those that loop.
pub(super) fn fixes(manifests: &Manifests) -> Vec<CandidateFix> {
    let Some(config) = &manifests.volcano.config else { return Vec::new() };
    let mut fixes = Vec::new();
    // Two plugins of one tier may both have to fall silent before the next tier is asked.
    for switches in SWITCHES.chunks(1).chain([&SWITCHES[..2]]) {
        let find = |(name, switch): &(&str, &str)| {
            let mut plugins = config.tiers.iter().flatten();
            plugins
                .find(|plugin| plugin.name == *name && plugin.switches.get(*switch) != Some(&false))
        };
        let Some(plugins) = switches.iter().map(find).collect::<Option<Vec<_>>>() else { continue };
        let names: Vec<_> = switches.iter().map(|(name, _)| *name).collect();
        let text = format!("set {}: false for {}", switches[0].1, names.join(" and "));
        fixes.push(CandidateFix::new(Some(&plugins[0].origin), text, move |manifests| {
            for plugin in
                manifests.volcano.config.iter_mut().flat_map(|c| c.tiers.iter_mut().flatten())
            {
                if let Some((_, switch)) = switches.iter().find(|(name, _)| plugin.name == *name) {
                    plugin.switches.insert((*switch).into(), false);
                }
            }
        }));
    }
    for (at, queue) in manifests.volcano.queues.iter().enumerate() {
        if queue.reclaimable
            && manifests.workloads.iter().any(|workload| workload.queue == queue.name)
        {
            let text = format!("in Queue {}, set reclaimable: false", queue.name);
            fixes.push(CandidateFix::new(Some(&queue.origin), text, move |m| {
                m.volcano.queues[at].reclaimable = false
            }));
        }
    }
    for action in
        ["preempt", "reclaim"].into_iter().filter(|a| config.actions.iter().any(|name| name == a))
    {
        fixes.push(CandidateFix::new(
            Some(&config.actions.origin),
            format!("remove the action {action}"),
            move |m| {
                if let Some(config) = &mut m.volcano.config {
                    config.actions.retain(|name| name != action);
                }
            },
        ));
    }
    fixes
}
