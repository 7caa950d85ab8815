//! Dividing guarantees and the cluster among queues.

use quiesce_api::{Quantity, ResourceName, Resources};

use super::queues::Tree;

/// What each branch could use: the demand in it, up to its limit.
pub(super) struct Appetites<'a> {
    tree: &'a Tree,
    amounts: Vec<Resources>,
}

impl<'a> Appetites<'a> {
    /// `demand` is what each branch's own gangs have declared.
    pub fn new(tree: &'a Tree, mut demand: Vec<Resources>) -> Self {
        for (at, branch) in tree.branches.iter().enumerate().rev() {
            for (resource, most) in branch.queue.limit.iter() {
                let capped = demand[at].get(resource).min(most);
                demand[at].set(resource, capped);
            }
            if let [.., parent, _] = branch.path[..] {
                let own = demand[at].clone();
                demand[parent] += &own;
            }
        }
        Self { tree, amounts: demand }
    }

    /// Divides `supply` among `siblings` and on down to the leaves, into `shares`.
    pub fn divide(&self, supply: &Resources, siblings: &[usize], shares: &mut [Resources]) {
        siblings.iter().for_each(|at| shares[*at] = Resources::NONE);
        for (resource, amount) in supply.positive() {
            for (at, part) in self.parts(resource, amount.0, siblings) {
                shares[at].set(resource, Quantity(part));
            }
        }
        for at in siblings {
            self.divide(&shares[*at].clone(), &self.tree.branches[*at].children, shares);
        }
    }

    /// Each gets what it reserves or uses of its guarantee. The rest rises like water, by weight,
    /// up to each one's appetite; queues of weight zero share equally what the others leave.
    fn parts(
        &self,
        resource: &ResourceName,
        supply: u128,
        siblings: &[usize],
    ) -> Vec<(usize, u128)> {
        let mut pool = supply;
        let mut parts = Vec::new();
        let mut tiers = [Vec::new(), Vec::new()];
        for at in siblings {
            let (branch, appetite) = (&self.tree.branches[*at], self.amounts[*at].get(resource));
            let base = branch
                .guarantee
                .get(resource)
                .min(appetite)
                .max(branch.queue.reserved.get(resource));
            let weight = u128::from(branch.queue.weight);
            tiers[usize::from(weight == 0)].push((
                parts.len(),
                weight.max(1),
                appetite.saturating_sub(base).0,
            ));
            parts.push((*at, base.0));
            pool = pool.saturating_sub(base.0);
        }
        for mut tier in tiers {
            tier.sort_by(|(_, a, wanted_by_a), (_, b, wanted_by_b)| {
                (wanted_by_a * b).cmp(&(wanted_by_b * a))
            });
            let mut weights: u128 = tier.iter().map(|(_, weight, _)| weight).sum();
            let mut all_sated = true;
            for (part, weight, wanted) in tier {
                let offered = pool * weight / weights;
                parts[part].1 += offered.min(wanted);
                all_sated &= wanted <= offered;
                if all_sated {
                    pool -= wanted;
                    weights -= weight;
                }
            }
            if !all_sated {
                break;
            }
        }
        parts
    }
}
