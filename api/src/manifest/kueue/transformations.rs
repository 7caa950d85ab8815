//! What Kueue charges for a pod's requests: `resources` in its Configuration.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::manifest::document::Document;
use crate::manifest::{Dialect, ManifestError, Manifests, Scope};
use crate::{Quantity, ResourceName, Resources};

/// Amounts are multiplied in billionths, and only a pod's total is rounded.
const BILLION: u128 = 1_000_000_000;
const MOST_RULES: usize = 256;

#[derive(Default)]
pub(crate) struct Transformations {
    excluded_prefixes: Vec<String>,
    by_input: BTreeMap<ResourceName, Transformation>,
}

struct Transformation {
    retains: bool,
    multiplier: ResourceName,
    /// What each unit of the input becomes, in billionths.
    outputs: Vec<(ResourceName, u128)>,
}

impl Transformations {
    pub(super) fn read(
        config: &Document,
        manifests: &mut Manifests,
    ) -> Result<Self, ManifestError> {
        let excluded_prefixes: Vec<String> = config.read("resources.excludeResourcePrefixes")?;
        let (mut by_input, mut rules) = (BTreeMap::new(), excluded_prefixes.len());
        for path in config.items("resources.transformations")? {
            let mut unread =
                config.other_fields(&path, &["input", "strategy", "multiplyBy", "outputs"]);
            let mut outputs = Vec::new();
            for (name, factor) in
                config.read::<BTreeMap<ResourceName, Value>>(&format!("{path}.outputs"))?
            {
                let text = factor.as_str().map_or_else(|| factor.to_string(), Into::into);
                match Quantity::parse_scaled(text.trim(), 9) {
                    Ok(factor) => outputs.push((name, factor.0)),
                    Err(_) => unread.push(format!("{path}.outputs.{name}")),
                }
            }
            for path in unread {
                manifests.note_unread(Some(Dialect::Kueue), Scope::Workloads, config, &path, "");
            }
            rules += outputs.len();
            let transformation = Transformation {
                retains: config.text(&format!("{path}.strategy")) != "Replace",
                multiplier: config.read(&format!("{path}.multiplyBy"))?,
                outputs,
            };
            by_input.insert(config.read(&format!("{path}.input"))?, transformation);
        }
        if rules > MOST_RULES {
            return Err(config
                .error("resources", format!("has more than {MOST_RULES} prefixes and outputs")));
        }
        Ok(Self { excluded_prefixes, by_input })
    }

    /// What is charged for one pod.
    pub fn apply(&self, requests: &Resources) -> Resources {
        // Kueue adds `pods` afterwards.
        let is_counted = |name: &ResourceName| {
            *name != ResourceName::PODS
                && !self.excluded_prefixes.iter().any(|it| name.as_str().starts_with(it))
        };
        let counted = requests.iter().filter(|(name, _)| is_counted(name));
        let given: BTreeMap<_, _> =
            counted.map(|(name, amount)| (name, amount.0 * unit(name))).collect();
        let pods = ResourceName::PODS;
        let mut charged = BTreeMap::from([(&pods, BILLION)]);
        let mut charge = |name, amount: u128| {
            let sum = charged.entry(name).or_default();
            *sum = sum.saturating_add(amount);
        };
        for (name, amount) in &given {
            let transformation = self.by_input.get(*name);
            if transformation.is_none_or(|it| it.retains) {
                charge(*name, *amount);
            }
            let Some(Transformation { multiplier, outputs, .. }) = transformation else { continue };
            let input = given.get(multiplier).map_or(*amount, |by| times(*amount, *by));
            for (output, factor) in outputs {
                charge(output, times(input, *factor));
            }
        }
        let rounded =
            charged.into_iter().filter(|(_, amount)| *amount > 0).map(|(name, amount)| {
                (name.clone(), Quantity(amount.div_ceil(unit(name))).min(Quantity::MAX))
            });
        rounded.collect()
    }
}

/// The billionths in the unit that a [`Quantity`] of this resource counts.
fn unit(resource: &ResourceName) -> u128 {
    if *resource == ResourceName::CPU { BILLION / 1000 } else { BILLION }
}

fn times(a: u128, b: u128) -> u128 {
    (a / BILLION)
        .saturating_mul(b)
        .saturating_add((a % BILLION).saturating_mul(b).div_ceil(BILLION))
}
