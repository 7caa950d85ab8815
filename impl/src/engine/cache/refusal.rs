//! Refused binds, which outlive a gang's pods and its PodGroup.
//!
//! A controller may answer a release by creating both again. If the new gang were trusted, its start
//! would fail and be released in turn, for ever.

use std::collections::BTreeMap;

use quiesce_api::{GangId, NodeName};

use super::{Class, Gang, Update};

/// So many gangs that are gone keep their refusal. Most never come back.
const MOST_DEPARTED: usize = 4096;

/// Where the binds of gangs that are gone were refused.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct DepartedRefusals(BTreeMap<GangId, NodeName>);

impl DepartedRefusals {
    /// The latest always stays, so a gang that keeps coming back finds its own.
    pub fn keep(&mut self, id: &GangId, gang: Gang) {
        let Some(node) = gang.refused_at else { return };
        if self.0.len() >= MOST_DEPARTED {
            self.0.pop_first();
        }
        self.0.insert(id.clone(), node);
    }

    /// A gang of which nothing is known yet, but for a namesake's refusal.
    pub fn new_gang(&mut self, id: &GangId) -> Gang {
        Gang { refused_at: self.0.remove(id), ..Gang::default() }
    }
}

impl Update<'_> {
    pub fn refuse_bind(&mut self, id: &GangId, node: NodeName) {
        self.edit_gang(id, |gang| gang.refused_at = Some(node));
    }

    /// A refusal is forgiven once the minimum is bound, every slot is filled and every unbound member
    /// has passed a dry run. Until that start, a member that is yet to appear could spoil it.
    pub(super) fn settle_refusal(&mut self, id: &GangId) {
        let cache = &mut *self.cache;
        let Some(gang) = cache.gangs.get_mut(id) else { return };
        let is_doubted = |uid| cache.pods[uid].is_unbound() && !cache.pods[uid].passed_dry_run;
        if gang.has_started()
            && gang.total(Class::missing) == 0
            && !gang.pods.iter().any(is_doubted)
        {
            gang.refused_at = None;
            for uid in &gang.pods {
                cache.pods.entry(uid.clone()).and_modify(|info| info.passed_dry_run = false);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_refusal_is_kept_however_many_came_before() {
        let mut departed = DepartedRefusals::default();
        for name in (0..2 * MOST_DEPARTED).map(|number| format!("job-{number}")).chain(["a".into()])
        {
            let gang = Gang { refused_at: Some("n1".into()), ..Gang::default() };
            departed.keep(&GangId::new(name), gang);
        }
        assert_eq!(departed.0.len(), MOST_DEPARTED);
        assert_eq!(departed.new_gang(&"a".into()).refused_at, Some("n1".into()));
        assert_eq!(departed.new_gang(&"b".into()).refused_at, None);
    }
}
