//! Where the configuration and the flags of Volcano's programs are found.

use crate::manifest::document::Document;
use crate::manifest::install::Installation;
use crate::manifest::install::embedded::Search;
use crate::manifest::install::flags::CommandLine;
use crate::manifest::reader::InstallReader;
use crate::manifest::{Dialect, ManifestError, Manifests, Scope};

pub(super) const READER: InstallReader = InstallReader {
    charts: &["volcano"],
    addresses: &[["/volcano-sh/volcano/", "/installer/"]],
    parameters: &["custom.scheduler_", "enabled_admissions"],
    words: &[
        "reclaimable",
        "deserved",
        "scheduler_",
        "enabled_admissions",
        "resourceGroups",
        "tiers",
    ],
    overrides: &["scheduler_config_override"],
    config_keys: &[],
    config_group: None,
    read_config: |_, document, manifests| super::add_config(document, manifests),
    read_flags,
    read_text,
};

/// The values of Volcano's chart that become flags.
const FLAG_VALUES: [(&str, &str); 7] = [
    ("controller_enabled_controllers", "controllers"),
    ("enabled_admissions", "enabled-admission"),
    ("scheduler_feature_gates", "feature-gates"),
    ("scheduler_name", "scheduler-name"),
    ("scheduler_plugins_dir", "plugins-dir"),
    ("scheduler_sharding_mode", "scheduler-sharding-mode"),
    ("scheduler_config_file", "scheduler-conf"),
];

/// The flags of its controllers and webhooks that bear on scheduling.
const CONTROLLER_FLAGS: [&str; 4] =
    ["controllers", "enabled-admission", "inherit-owner-annotations", "scheduler-name"];

fn read_flags(
    installation: &mut Installation,
    line: &CommandLine<'_>,
    manifests: &mut Manifests,
) -> bool {
    let name = line.deployment.name();
    let is_named =
        |part: &str| name.contains("volcano") && name.ends_with(part) && !name.contains("agent");
    let is_scheduler = line.image == "vc-scheduler" || is_named("scheduler");
    let is_controller = ["vc-controller-manager", "vc-webhook-manager"].contains(&line.image)
        || is_named("controllers")
        || is_named("admission");
    for (flag, value) in &line.flags {
        if is_scheduler || is_controller && CONTROLLER_FLAGS.contains(&flag.as_str()) {
            installation.read_volcano_flag(flag, value, line.deployment, line.path, manifests);
        }
    }
    is_scheduler || is_controller
}

fn read_text(
    search: &mut Search<'_>,
    document: &Document,
    path: &str,
    key: &str,
    text: &str,
) -> Result<bool, ManifestError> {
    if let Some((_, flag)) = FLAG_VALUES.iter().find(|(value, _)| *value == key) {
        search.found = true;
        search.installation.read_volcano_flag(flag, text, document, path, search.manifests);
    } else if key == "scheduler_config_override"
        || key.starts_with("volcano-scheduler") && key.ends_with(".conf")
    {
        for config in &document.embedded(path, text)? {
            search.configure(config)?;
        }
    } else if ["volcano-admission.conf", "admission_config_override"].contains(&key) {
        if document.embedded(path, text)?.iter().any(|it| it.has("resourceGroups")) {
            let remark = "it moves pods to other nodes and schedulers";
            search.manifests.note_unread(
                Some(Dialect::Volcano),
                Scope::Workloads,
                document,
                path,
                remark,
            );
        }
    } else {
        return Ok(false);
    }
    Ok(true)
}
