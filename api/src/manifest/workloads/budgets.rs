//! Which pods of a namespace its PodDisruptionBudgets select.

use std::collections::BTreeMap;

use crate::manifest::Located;
use crate::{Budget, Labels, Operator, Text};

#[derive(Default)]
pub(crate) struct Budgets {
    all: Vec<Located<Budget>>,
    /// The budgets that need a label to have a value, so that a pod meets only those that may
    /// select it. The others are under no label.
    by_label: BTreeMap<Option<(Text, Text)>, Vec<usize>>,
}

impl Budgets {
    pub fn add(&mut self, budget: Located<Budget>) {
        let labels = match budget.selector.0.iter().find(|it| it.operator == Operator::In) {
            Some(needed) => {
                needed.values.iter().map(|it| Some((needed.key.clone(), it.clone()))).collect()
            }
            None => vec![None],
        };
        for label in labels {
            self.by_label.entry(label).or_default().push(self.all.len());
        }
        self.all.push(budget);
    }

    /// One that selects pods with these labels.
    pub fn selecting(&self, labels: &Labels) -> Option<&Located<Budget>> {
        let labelled = labels.iter().map(|(key, value)| Some((key.clone(), value.clone())));
        let candidates =
            labelled.chain([None]).filter_map(|label| self.by_label.get(&label)).flatten();
        candidates.map(|at| &self.all[*at]).find(|budget| budget.selector.matches(labels))
    }
}
