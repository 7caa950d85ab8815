//! Pools: sets of nodes that quota tells apart, such as those of one GPU model.

use crate::{Node, Pool, Queue, ResourceName, Resources};

/// A node's pool is the value of the first of these labels that it has.
pub const POOL_LABELS: [&str; 3] =
    ["quiesce.dev/pool", "nvidia.com/gpu.product", "cloud.google.com/gke-accelerator"];

/// No resource of Kubernetes' has this in its name.
const SEPARATOR: char = '@';

impl Node {
    /// The name of its pool.
    pub fn pool(&self) -> Option<&str> {
        POOL_LABELS.iter().find_map(|label| self.labels.get(*label)).map(|value| value.as_str())
    }
}

impl ResourceName {
    /// The part of this resource that is in a pool.
    ///
    /// ```
    /// use quiesce_api::ResourceName;
    ///
    /// let (gpu, pool) = (ResourceName::new("nvidia.com/gpu"), "H100".into());
    /// assert_eq!(gpu.in_pool(&pool).as_str(), "nvidia.com/gpu@H100");
    /// assert_eq!(gpu.in_pool(&pool).split_pool(), Some((gpu, pool)));
    /// ```
    pub fn in_pool(&self, pool: &Pool) -> Self {
        Self::new(format!("{self}{SEPARATOR}{pool}"))
    }

    /// The resource and the pool, if it names a resource's part in a pool.
    pub fn split_pool(&self) -> Option<(Self, Pool)> {
        let (resource, pool) = self.as_str().split_once(SEPARATOR)?;
        Some((resource.into(), pool.into()))
    }

    /// Whether it names a resource's part in a pool.
    pub fn has_pool(&self) -> bool {
        self.as_str().contains(SEPARATOR)
    }

    /// Whether it is counted in thousandths.
    pub fn is_cpu(&self) -> bool {
        let rest = self.as_str().strip_prefix(Self::CPU.as_str());
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(SEPARATOR))
    }
}

impl Resources {
    /// The amounts of whole resources, without their parts in pools.
    #[must_use]
    pub fn without_pools(&self) -> Self {
        let whole = self.iter().filter(|(name, _)| !name.has_pool());
        whole.map(|(name, amount)| (name.clone(), amount)).collect()
    }
}

impl Queue {
    /// Each resource and pool that its guarantee or its limit names together.
    pub fn pools(&self) -> impl Iterator<Item = (ResourceName, Pool)> {
        self.guaranteed.iter().chain(self.limit.iter()).filter_map(|(name, _)| name.split_pool())
    }

    /// What is wrong with the way in which it names pools.
    pub fn pool_fault(&self) -> Option<String> {
        if let Some((name, _)) = self.reserved.iter().find(|(name, _)| name.has_pool()) {
            return Some(format!("{name} cannot be reserved: a pool can be guaranteed or limited"));
        }
        let is_malformed = |(resource, pool): &(ResourceName, Pool)| {
            let (resource, pool) = (resource.as_str(), pool.as_str());
            resource.is_empty() || pool.is_empty() || pool.contains(SEPARATOR)
        };
        let (resource, pool) = self.pools().find(is_malformed)?;
        Some(format!("{} is not of the form RESOURCE@POOL", resource.in_pool(&pool)))
    }
}

#[cfg(test)]
mod tests {
    use crate::{Node, Quantity, Queue};

    fn queue(json: &str) -> Queue {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn cores_in_a_pool_are_counted_as_cores() {
        let limit = queue(r#"{"limit": {"cpu@arm": "1500m", "cpuset@arm": 2}}"#).limit;
        assert_eq!(limit.get(&"cpu@arm".into()), Quantity(1500));
        assert_eq!(limit.to_string(), "1500m cpu@arm, 2 cpuset@arm");
    }

    #[test]
    fn our_own_label_comes_before_the_vendors() {
        let node =
            |labels| Node { labels: serde_json::from_str(labels).unwrap(), ..Node::default() };
        let both = r#"{"nvidia.com/gpu.product": "L4", "quiesce.dev/pool": "cheap"}"#;
        assert_eq!(node(both).pool(), Some("cheap"));
        assert_eq!(node(r#"{"nvidia.com/gpu.product": "L4"}"#).pool(), Some("L4"));
        assert_eq!(node("{}").pool(), None);
    }

    #[test]
    fn a_pool_is_named_once_and_never_reserved() {
        assert_eq!(
            queue(r#"{"guaranteed": {"gpu@a": 1}, "limit": {"gpu": 1}}"#).pool_fault(),
            None
        );
        for (field, name) in
            [("reserved", "gpu@a"), ("limit", "gpu@"), ("limit", "@a"), ("guaranteed", "gpu@a@b")]
        {
            let fault = queue(&format!(r#"{{"{field}": {{"{name}": 1}}}}"#)).pool_fault();
            assert!(fault.is_some_and(|it| it.starts_with(name)), "{field} {name}");
        }
    }
}
