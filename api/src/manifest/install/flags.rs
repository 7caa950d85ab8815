//! The command lines of the schedulers' own Deployments.

use serde_json::Value;

use super::Installation;
use super::references::Wanted;
use crate::manifest::document::Document;
use crate::manifest::kueue::gates;
use crate::manifest::{Dialect, Manifests};

#[derive(Clone, Copy, PartialEq)]
enum Program {
    Kueue,
    VolcanoScheduler,
    /// Volcano's controllers or webhooks.
    VolcanoHelper,
}

impl Installation {
    /// Reads the flags if this is the Deployment of Kueue or of a part of Volcano.
    pub fn read_flags(&mut self, document: &Document, manifests: &mut Manifests) {
        if document.kind() != "Deployment" {
            return;
        }
        for container in document.items("spec.template.spec.containers").unwrap_or_default() {
            let Some(program) = program(document, &container) else { continue };
            for path in [format!("{container}.command"), format!("{container}.args")] {
                let flags = flags(document.get(&path));
                if program == Program::Kueue {
                    self.read_kueue_flags(&flags, document, &path, manifests);
                    continue;
                }
                let of_helpers = [
                    "controllers",
                    "enabled-admission",
                    "inherit-owner-annotations",
                    "scheduler-name",
                ];
                for (flag, value) in flags {
                    if program == Program::VolcanoScheduler || of_helpers.contains(&flag.as_str()) {
                        self.read_volcano_flag(&flag, value, document, &path, manifests);
                    }
                }
            }
        }
    }

    fn read_kueue_flags(
        &mut self,
        flags: &[(String, &str)],
        document: &Document,
        path: &str,
        manifests: &mut Manifests,
    ) {
        // Of a flag that is given twice, the last mention counts.
        let last =
            |name: &str| flags.iter().rfind(|(flag, _)| flag == name).map(|(_, value)| *value);
        for (gate, on) in gate_list(last("feature-gates").unwrap_or_default()) {
            gates::set(gate, document.origin(path).of(on), manifests);
        }
        if last("config").is_some() && document.name().ends_with("controller-manager") {
            self.references.add(Dialect::Kueue, Wanted::Configuration, document, path);
        }
    }
}

fn program(document: &Document, container: &str) -> Option<Program> {
    let image = document.text(&format!("{container}.image"));
    let image = image.rsplit('/').next().unwrap_or_default().split([':', '@']).next()?;
    let name = document.name();
    let is_volcanos =
        |part: &str| name.contains("volcano") && name.ends_with(part) && !name.contains("agent");
    if image == "kueue" || name.contains("kueue") {
        Some(Program::Kueue)
    } else if image == "vc-scheduler" || is_volcanos("scheduler") {
        Some(Program::VolcanoScheduler)
    } else {
        let is_helper = ["vc-controller-manager", "vc-webhook-manager"].contains(&image)
            || is_volcanos("controllers")
            || is_volcanos("admission");
        is_helper.then_some(Program::VolcanoHelper)
    }
}

/// Flags as Go reads them: with one dash or two, and the value after `=` or in the next word. A
/// line for a shell is taken apart.
fn flags(list: &Value) -> Vec<(String, &str)> {
    let texts = list.as_array().into_iter().flatten().filter_map(Value::as_str);
    let words = texts.flat_map(|text| {
        let is_line = !text.starts_with('-') && text.contains(" -");
        text.split(move |c: char| is_line && c.is_whitespace())
    });
    let mut words = words.filter(|word| !word.is_empty()).peekable();
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix('-').map(|it| it.trim_start_matches('-')) else {
            continue;
        };
        let (name, value) = flag.split_once('=').unwrap_or_else(|| {
            (
                flag,
                words.next_if(|next| !next.starts_with('-') && *next != "2>&1").unwrap_or_default(),
            )
        });
        // That is the shell's own.
        if name != "c" {
            flags.push((name.replace('_', "-"), value));
        }
    }
    flags
}

pub(crate) fn gate_list(list: &str) -> impl Iterator<Item = (&str, bool)> {
    list.split(',')
        .filter_map(|gate| gate.split_once('='))
        .map(|(gate, on)| (gate.trim(), is_true(on)))
}

pub(crate) fn is_true(value: &str) -> bool {
    ["1", "t", "true"].contains(&value.trim().to_lowercase().as_str())
}
