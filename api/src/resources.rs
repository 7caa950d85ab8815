//! Amounts of several resources at once.

use std::borrow::Cow;
use std::fmt;
use std::iter::Sum;
use std::ops::{AddAssign, SubAssign};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, DeserializeSeed, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Quantity, ResourceName};

/// An amount for each of some resources. It is written as in a manifest: `{cpu: 500m}`.
///
/// A resource can be *named* with the amount zero, which matters in limits and guarantees.
/// Arithmetic never names a resource at zero, so equal sums compare equal.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resources(Vec<(ResourceName, Quantity)>);

impl Resources {
    /// Whether there is some of a GPU or another accelerator.
    pub fn has_accelerator(&self) -> bool {
        self.positive().any(|(name, _)| name.is_accelerator())
    }

    /// Names no resource.
    pub const NONE: Self = Self(Vec::new());

    /// The amount of a resource, if it is named.
    #[inline]
    pub fn named(&self, resource: &ResourceName) -> Option<Quantity> {
        let entry = self.0.iter().find(|(name, _)| name == resource);
        entry.map(|(_, amount)| *amount)
    }

    /// The amount of a resource; zero if it is not named.
    #[inline]
    pub fn get(&self, resource: &ResourceName) -> Quantity {
        self.named(resource).unwrap_or_default()
    }

    /// Names a resource with this amount, zero included.
    pub fn set(&mut self, resource: &ResourceName, amount: Quantity) {
        match self.0.iter().position(|(name, _)| name >= resource) {
            Some(at) if self.0[at].0 == *resource => self.0[at].1 = amount,
            Some(at) => self.0.insert(at, (resource.clone(), amount)),
            None => self.0.push((resource.clone(), amount)),
        }
    }

    /// Every named resource, in order of name.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&ResourceName, Quantity)> + Clone {
        self.0.iter().map(|(name, amount)| (name, *amount))
    }

    /// Every resource with an amount above zero, in order of name.
    #[inline]
    pub fn positive(&self) -> impl Iterator<Item = (&ResourceName, Quantity)> + Clone {
        self.iter().filter(|(_, amount)| amount.0 > 0)
    }

    /// Whether no resource is named.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds `other`, `count` times.
    pub fn add_times(&mut self, other: &Self, count: usize) {
        for (resource, amount) in other.positive().filter(|_| count > 0) {
            let amount = Quantity(amount.0 * count as u128);
            match self.0.iter_mut().find(|(name, _)| name == resource) {
                Some((_, own)) => *own += amount,
                None => self.set(resource, amount),
            }
        }
    }

    /// Subtracts `other`, and says whether there was enough of everything. If not, the result is
    /// only good for an error message.
    #[must_use]
    pub fn try_subtract(&mut self, other: &Self) -> bool {
        // Both are in order of name, so one pass pairs them up.
        let mut own = self.0.iter_mut();
        for (resource, amount) in other.positive() {
            match own.find(|(name, _)| name == resource) {
                Some((_, left)) if *left >= amount => left.0 -= amount.0,
                _ => return false,
            }
        }
        self.0.retain(|(_, amount)| amount.0 > 0);
        true
    }

    /// Raises each amount to at least that in `floor`.
    pub fn raise_to(&mut self, floor: &Self) {
        for (resource, amount) in floor.positive() {
            if self.get(resource) < amount {
                self.set(resource, amount);
            }
        }
    }
}

impl AddAssign<&Self> for Resources {
    fn add_assign(&mut self, other: &Self) {
        self.add_times(other, 1);
    }
}

/// Subtraction stops at zero.
impl SubAssign<&Self> for Resources {
    fn sub_assign(&mut self, other: &Self) {
        self.0.retain_mut(|(resource, amount)| {
            *amount = amount.saturating_sub(other.get(resource));
            amount.0 > 0
        });
    }
}

impl<'a> Sum<&'a Self> for Resources {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut sum = Self::NONE;
        for part in parts {
            sum += part;
        }
        sum
    }
}

impl FromIterator<(ResourceName, Quantity)> for Resources {
    fn from_iter<I: IntoIterator<Item = (ResourceName, Quantity)>>(entries: I) -> Self {
        let mut resources = Self::NONE;
        for (resource, amount) in entries {
            resources.set(&resource, amount);
        }
        resources.0.shrink_to_fit();
        resources
    }
}

/// Reads as `7 cpu, 2Gi memory`, or `nothing`.
impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.pad("nothing");
        }
        let part = |(name, amount): (_, Quantity)| format!("{} {name}", amount.format(name));
        f.pad(&self.iter().map(part).collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Debug for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{self}}}")
    }
}

impl Serialize for Resources {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(name, amount)| (name, amount.format(name))))
    }
}

impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries)
    }
}

/// More resources than any node or pod names. Look-ups are linear, so the list must stay short.
const MAX_RESOURCES: usize = 256;

struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Resources;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map from resource to quantity")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Resources, A::Error> {
        let mut resources = Resources::NONE;
        while let Some(resource) = map.next_key::<ResourceName>()? {
            resources.set(&resource, map.next_value_seed(Amount(&resource))?);
            if resources.0.len() > MAX_RESOURCES {
                let cause = format!("more than {MAX_RESOURCES} resources are named");
                return Err(de::Error::custom(cause));
            }
        }
        Ok(resources)
    }
}

/// One quantity, as a string or as a bare number.
struct Amount<'a>(&'a ResourceName);

impl<'de> DeserializeSeed<'de> for Amount<'_> {
    type Value = Quantity;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Quantity, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl Visitor<'_> for Amount<'_> {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a quantity of {}", self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        let parsed = Quantity::parse(text.trim(), self.0);
        parsed.map_err(|error| E::custom(format!("{}: {error}", self.0)))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
        // The shortest text that reads back as this float is what the author typed.
        self.visit_str(&number.to_string())
    }
}

impl JsonSchema for Resources {
    fn schema_name() -> Cow<'static, str> {
        "Resources".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "Quantities by resource, in Kubernetes' notation.",
            "type": "object",
            "additionalProperties": {"type": ["string", "number"]},
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Resources;

    #[test]
    fn a_subtraction_says_whether_there_was_enough() {
        let read = |json: &str| serde_json::from_str::<Resources>(json).unwrap();
        let less = |part| {
            let mut sum = read(r#"{"a": 2, "b": 2, "c": 2}"#);
            sum.try_subtract(&read(part)).then_some(sum)
        };
        assert_eq!(less(r#"{"a": 1, "c": 2, "d": 0}"#), Some(read(r#"{"a": 1, "b": 2}"#)));
        assert_eq!(less(r#"{"b": 3}"#), None);
        assert_eq!(less(r#"{"a": 1, "ab": 1}"#), None);
    }
}
