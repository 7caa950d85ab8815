//! The command lines of the schedulers' own Deployments.

use serde_json::Value;

use super::Installation;
use crate::manifest::document::Document;
use crate::manifest::{Manifests, READERS};

/// The `command` or the `args` of a container in a Deployment.
pub(crate) struct CommandLine<'a> {
    pub deployment: &'a Document,
    pub path: &'a str,
    /// The container's image, without its registry and its tag.
    pub image: &'a str,
    /// The name and the value of each flag.
    pub flags: Vec<(String, &'a str)>,
}

impl Installation {
    /// Reads the flags if this is the Deployment of a scheduler, or of a part of one.
    pub fn read_flags(&mut self, deployment: &Document, manifests: &mut Manifests) {
        if deployment.kind() != "Deployment" {
            return;
        }
        for container in deployment.items("spec.template.spec.containers").unwrap_or_default() {
            let image = deployment.text(&format!("{container}.image"));
            let image = image.rsplit('/').next().unwrap_or_default();
            let image = image.split([':', '@']).next().unwrap_or_default();
            for path in &[format!("{container}.command"), format!("{container}.args")] {
                let line =
                    CommandLine { deployment, path, image, flags: flags(deployment.get(path)) };
                for reader in READERS {
                    if (reader.install.read_flags)(self, &line, manifests) {
                        break;
                    }
                }
            }
        }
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
