//! What a namespace's LimitRanges give to a pod, and what they refuse.

use serde_json::{Value, json};

use super::pod_sets::place;
use crate::manifest::ManifestError;
use crate::manifest::document::{Document, join};
use crate::{ResourceName, Resources};

const MOST_RESOURCES: usize = 256;

/// All LimitRanges of one namespace.
#[derive(Default)]
pub(crate) struct LimitRanges {
    limits: Resources,
    requests: Resources,
    container: Range,
    pod: Range,
    /// Two give different defaults, or one has a rule that is not read.
    pub is_unclear: bool,
}

#[derive(Default)]
struct Range {
    min: Resources,
    max: Resources,
}

impl LimitRanges {
    pub fn add(&mut self, document: &Document) -> Result<(), ManifestError> {
        for item in document.items("spec.limits")? {
            let read = |field| document.read::<Resources>(&join(&item, field));
            let (min, max) = (read("min")?, read("max")?);
            match document.text(&join(&item, "type")) {
                "Container" => {
                    // The API server fills in the defaults from the bounds.
                    let limits = first_of(&[&read("default")?, &max]);
                    let requests = first_of(&[&read("defaultRequest")?, &limits, &min]);
                    for (known, new) in [(&mut self.limits, limits), (&mut self.requests, requests)]
                    {
                        self.is_unclear |= new
                            .iter()
                            .any(|(name, it)| known.named(name).is_some_and(|old| old != it));
                        *known = first_of(&[known, &new]);
                    }
                    self.container.narrow(&min, &max);
                }
                "Pod" => self.pod.narrow(&min, &max),
                _ => continue,
            }
            self.is_unclear |= document.has(&join(&item, "maxLimitRequestRatio"));
            if [&self.requests, &self.pod.min, &self.pod.max]
                .iter()
                .any(|it| it.iter().count() > MOST_RESOURCES)
            {
                return Err(document
                    .error(&item, format!("more than {MOST_RESOURCES} resources are named")));
            }
        }
        Ok(())
    }

    /// Fills in a container's missing limits and requests. Returns whether it is then allowed.
    pub fn apply(&self, container: &mut Value) -> bool {
        fill(container, "limits", &json!(self.limits));
        fill(container, "requests", &json!(self.requests));
        let read = |part| serde_json::from_value::<Resources>(container["resources"][part].clone());
        let (requests, limits) =
            (read("requests").unwrap_or_default(), read("limits").unwrap_or_default());
        let requests = first_of(&[&requests, &limits]);
        self.container.allows(&requests)
            && !exceeds(&limits, &self.container.max)
            && !exceeds(&requests, &limits)
    }

    /// Whether a pod may ask for this much.
    pub fn allows(&self, requests: &Resources) -> bool {
        self.pod.allows(requests)
    }
}

impl Range {
    fn narrow(&mut self, min: &Resources, max: &Resources) {
        self.min.raise_to(min);
        for (name, amount) in max.iter() {
            self.max.set(name, self.max.named(name).map_or(amount, |old| old.min(amount)));
        }
    }

    fn allows(&self, requests: &Resources) -> bool {
        !exceeds(requests, &self.max)
            && self.min.iter().all(|(name, min)| requests.get(name) >= min)
    }
}

pub(crate) fn exceeds(amounts: &Resources, bounds: &Resources) -> bool {
    bounds.iter().any(|(name, bound)| amounts.get(name) > bound)
}

/// Each resource with its amount in the first list that names it.
fn first_of(lists: &[&Resources]) -> Resources {
    let entries = lists.iter().rev().flat_map(|list| list.iter());
    entries.map(|(name, amount): (&ResourceName, _)| (name.clone(), amount)).collect()
}

/// Adds to the `limits` or `requests` of a container or pod those amounts that it lacks.
pub(crate) fn fill(holder: &mut Value, part: &str, defaults: &Value) {
    for (name, amount) in defaults.as_object().into_iter().flatten() {
        if let Some(own) = place(holder, &["resources", part, name]).filter(|own| own.is_null()) {
            *own = amount.clone();
        }
    }
}
