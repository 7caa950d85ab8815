//! The format of a profile's file.

use std::collections::BTreeSet;

use quiesce_api::ResourceName;
use quiesce_model::Property;
use serde::Deserialize;
use serde::de::{self, Deserializer};
use serde_json::{Map, Value};
use serde_saphyr::UserMessageFormatter;

use super::template::{Fault, Template};
use super::variables::sample;
use crate::live::api::Kind;
use crate::trace::{Declaration, Feature, FormatError};

const VERSION: u32 = 1;
const MOST_BYTES: usize = 256 << 10;

/// For each feature, what a template must read for the scheduler to hear of it.
const NEEDED: [(Feature, &str); 7] = [
    (Feature::Gangs, "gang.min"),
    (Feature::Roles, "gang.roleMin"),
    (Feature::Admission, "gang.minResources"),
    (Feature::Queues, "gang.queue"),
    (Feature::QueueTrees, "queue.parent"),
    (Feature::Reservations, "queue.reserved"),
    (Feature::Topology, "gang.requiredTopology"),
];

/// The contents of a profile's file, which `docs/profiles.md` describes.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Definition {
    #[serde(rename = "version")]
    pub(in crate::live) _version: u32,
    pub(in crate::live) name: String,
    pub(in crate::live) scheduler_name: String,
    pub(in crate::live) features: BTreeSet<Feature>,
    #[serde(default, deserialize_with = "promises")]
    pub(in crate::live) promises: BTreeSet<Property>,

    pub(in crate::live) queue: Option<ObjectTemplate>,
    pub(in crate::live) group: Option<ObjectTemplate>,
    pub(in crate::live) topology: Option<ObjectTemplate>,
    pub(in crate::live) pod: Option<Template>,
    pub(in crate::live) node: Option<Template>,
    pub(in crate::live) admitted: Option<Template>,

    pub(in crate::live) quota_resources: Option<BTreeSet<ResourceName>>,
    #[serde(default)]
    pub(in crate::live) least_weight: u32,
    #[serde(default)]
    pub(in crate::live) start_barrier: bool,
    #[serde(default)]
    pub(in crate::live) probe_gap_ms: u16,
    /// Kueue binds nothing, so its objects and the test bed's part beside it are written in code.
    #[serde(skip)]
    pub(in crate::live) is_kueue: bool,
}

/// The template of a whole object.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub(in crate::live) struct ObjectTemplate {
    pub kind: Kind,
    pub body: Template,
}

impl TryFrom<Map<String, Value>> for ObjectTemplate {
    type Error = String;

    fn try_from(mut fields: Map<String, Value>) -> Result<Self, String> {
        let is_plain = |text: &str| {
            text.split('/').count() <= 2
                && text.split(['/', '.', '-']).all(|word| {
                    !word.is_empty() && word.chars().all(|it| it.is_ascii_alphanumeric())
                })
        };
        let mut take = |key| match fields.remove(key) {
            Some(Value::String(text)) if is_plain(&text) => Ok(text),
            _ => Err(format!("an object's template needs its `{key}`, written out")),
        };
        let (version, name) = (take("apiVersion")?.into(), take("kind")?.into());
        let kind = Kind { version, name, plural: None };
        Ok(Self { kind, body: Value::Object(fields).into() })
    }
}

/// A list, or the word `all`.
fn promises<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeSet<Property>, D::Error> {
    match Value::deserialize(from)? {
        Value::Null => Ok(BTreeSet::new()),
        word if word == "all" => Ok(Property::all()),
        list => BTreeSet::deserialize(list).map_err(de::Error::custom),
    }
}

fn unlocated(cause: String) -> FormatError {
    FormatError { line: None, cause }
}

impl Definition {
    /// The version is looked at first, since another version may differ in anything else.
    pub(super) fn read(text: &str) -> Result<Self, FormatError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: Value,
        }

        if text.len() > MOST_BYTES {
            return Err(unlocated(format!("a profile has at most {} KiB", MOST_BYTES >> 10)));
        }
        let located = |error: serde_saphyr::Error| {
            let line = error.location().map(|location| location.line());
            let mut cause = error.without_snippet().render_with_formatter(&UserMessageFormatter);
            let written = line.and_then(|line| text.lines().nth((line as usize).checked_sub(1)?));
            if written.is_some_and(|it| it.contains(": {{") || it.contains("- {{")) {
                cause = "an expression needs quotes around it, as in \"{{ gang.min }}\"".into();
            }
            FormatError { line, cause: format!("not a profile: {cause}") }
        };
        match serde_saphyr::from_str::<Versioned>(text).map_err(located)?.version {
            found if found == VERSION => serde_saphyr::from_str(text).map_err(located),
            found => {
                Err(unlocated(format!("this release reads profile version {VERSION}, not {found}")))
            }
        }
    }

    /// Each template with its name, and the variables that it is given.
    fn templates(
        &self,
    ) -> impl Iterator<Item = (&'static str, &Template, &'static [&'static str])> {
        let all: [(_, _, &[_]); 6] = [
            ("queue", self.queue.as_ref().map(|it| &it.body), &["run", "queue"]),
            ("group", self.group.as_ref().map(|it| &it.body), &["run", "gang"]),
            ("topology", self.topology.as_ref().map(|it| &it.body), &["run", "topology"]),
            ("pod", self.pod.as_ref(), &["run", "gang", "pod"]),
            ("node", self.node.as_ref(), &["run", "node"]),
            ("admitted", self.admitted.as_ref(), &["status"]),
        ];
        all.into_iter().filter_map(|(name, template, given)| Some((name, template?, given)))
    }

    pub(super) fn validate(&self) -> Result<(), FormatError> {
        for (name, template, given) in self.templates() {
            let sample = sample(given);
            let tried = template.check_names(&sample).and_then(|()| match name {
                "admitted" => template.fill(&sample),
                _ => template.fill(&sample).and_then(as_object),
            });
            tried.map_err(|fault| unlocated(fault.within(name)))?;
        }
        let has = |feature| self.features.contains(&feature);
        let unread = NEEDED.iter().find(|(feature, field)| has(*feature) && !self.reads(field));
        let cause = match unread {
            _ if self.name.trim().is_empty() => "`name` is empty".to_owned(),
            _ if self.scheduler_name.trim().is_empty() => "`schedulerName` is empty".to_owned(),
            Some((feature, field)) => {
                format!("the feature `{feature}` needs a template that reads `{field}`")
            }
            None if self.group.is_some() && !self.pod_reads("gang.name") => {
                "`pod` must read `gang.name`, to name its group".to_owned()
            }
            None if has(Feature::Admission) && self.group.is_none() => {
                "the feature `admission` needs `group`".to_owned()
            }
            None if has(Feature::Admission) && !self.reads("status") => {
                "the feature `admission` needs `admitted`, which reads `status`".to_owned()
            }
            None => return Ok(()),
        };
        Err(unlocated(cause))
    }

    pub(in crate::live) fn declaration(&self) -> Declaration {
        let Self { name, features, promises, .. } = self.clone();
        Declaration { name, features, promises }
    }

    /// Whether the scheduler is told of this field, such as `queue.limit`.
    pub(in crate::live) fn reads(&self, field: &str) -> bool {
        self.templates().any(|(_, template, _)| template.reads(field))
    }

    fn pod_reads(&self, field: &str) -> bool {
        self.pod.as_ref().is_some_and(|pod| pod.reads(field))
    }

    /// Whether pods cannot declare a gang by themselves.
    pub(in crate::live) fn needs_groups(&self) -> bool {
        self.group.is_some() && !self.pod_reads("gang.min")
    }

    /// Whether a group can wait for the scheduler to admit it.
    pub(in crate::live) fn admits(&self) -> bool {
        self.group.is_some() && self.admitted.is_some()
    }
}

/// Checks that a template's value can be part of an object and cannot reach beyond the test bed.
/// Labels and annotations become text.
pub(in crate::live) fn as_object(mut value: Value) -> Result<Value, Fault> {
    let dotted = |pointer: &str| pointer.replace('/', ".");
    for pointer in ["", "/metadata", "/metadata/labels", "/metadata/annotations", "/spec"] {
        if value.pointer(pointer).is_some_and(|part| !part.is_object()) {
            return Err(Fault::new(&dotted(pointer), "this must be a map"));
        }
    }
    for pointer in ["/metadata/name", "/metadata/namespace", "/spec/nodeName"] {
        if value.pointer(pointer).is_some() {
            return Err(Fault::new(&dotted(pointer), "the runner sets this, so leave it out"));
        }
    }
    for pointer in ["/metadata/labels", "/metadata/annotations"] {
        let texts = value.pointer_mut(pointer).and_then(Value::as_object_mut);
        for text in texts.into_iter().flat_map(Map::values_mut).filter(|it| !it.is_string()) {
            *text = text.to_string().into();
        }
    }
    Ok(value)
}
