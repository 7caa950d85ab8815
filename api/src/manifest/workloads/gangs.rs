//! Puts together the gangs whose pods come from several objects.

use std::collections::BTreeMap;

use super::reading::{Gang, Outcome, Sharing};
use crate::manifest::document::Document;
use crate::manifest::{Dialect, ManifestError, Manifests, Scope, Unread, Workload};
use crate::{GangId, RoleName};

/// How many workloads the input may have beyond one for each object.
const MOST_COPIES: u32 = 10_000;

#[derive(Default)]
pub(crate) struct Gangs {
    /// The position of each among the workloads.
    positions: BTreeMap<GangId, usize>,
    /// The position of each that further pods may join, by the name that those give.
    shared: BTreeMap<(GangId, NameScope), usize>,
    /// The `minTaskMember` of each PodGroup, by position.
    role_minimums: BTreeMap<usize, BTreeMap<RoleName, u32>>,
    copies: u32,
}

/// Gangs of one name are the same only within a circle.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum NameScope {
    PodGroups,
    Pods(Dialect),
}

impl Gangs {
    pub fn spare_copies(&self) -> u32 {
        MOST_COPIES.saturating_sub(self.copies)
    }

    pub fn add(
        &mut self,
        outcome: Outcome,
        document: &Document,
        manifests: &mut Manifests,
    ) -> Result<(), ManifestError> {
        let Outcome { gangs, unread_of_gangs, unread, .. } = outcome;
        manifests.unread.extend(unread);
        self.copies = self.copies.saturating_add(gangs.len().saturating_sub(1) as u32);
        let mut positions = Vec::new();
        for gang in gangs {
            positions.push(self.place(gang, document, manifests)?);
        }
        positions.dedup();
        let Some(first) = positions.first().map(|at| &manifests.workloads[*at]) else {
            return Ok(());
        };
        let scope = if positions.len() == 1 {
            Scope::Workload(first.name.clone())
        } else {
            Scope::Workloads
        };
        for setting in unread_of_gangs {
            for dialect in readers(first) {
                let unread = Unread {
                    dialect: Some(*dialect),
                    setting: setting.value.clone(),
                    scope: scope.clone(),
                };
                manifests.unread.push(setting.origin.of(unread));
            }
        }
        Ok(())
    }

    /// Returns the position of the workload that has the gang's pods.
    fn place(
        &mut self,
        gang: Gang,
        document: &Document,
        manifests: &mut Manifests,
    ) -> Result<usize, ManifestError> {
        let Gang { workload, sharing } = gang;
        let name_scope = match sharing {
            Sharing::Alone => return Ok(self.declare(workload, document, manifests)),
            Sharing::Group | Sharing::Member(_) => NameScope::PodGroups,
            Sharing::ByName | Sharing::FirstForAll => NameScope::Pods(workload.dialect),
        };
        let key = (workload.name.clone(), name_scope);
        match (self.shared.get(&key).copied(), sharing) {
            (None, Sharing::Member(path)) => {
                let cause = format!("the PodGroup {} is missing from the input", workload.name);
                Err(document.error(&path, cause))
            }
            (None, sharing) | (_, sharing @ Sharing::Group) => {
                let at = self.declare(workload, document, manifests);
                self.shared.entry(key).or_insert(at);
                if sharing == Sharing::Group {
                    self.role_minimums.insert(at, document.read("spec.minTaskMember")?);
                }
                Ok(at)
            }
            (Some(at), sharing) => {
                let known = &mut manifests.workloads[at];
                let agrees = (&known.queue, known.priority, known.min)
                    == (&workload.queue, workload.priority, workload.min);
                if sharing != Sharing::FirstForAll {
                    known.comes_back |= workload.comes_back;
                    for role in workload.roles {
                        known.join(role);
                    }
                }
                if name_scope != NameScope::PodGroups && !agrees {
                    let remark =
                        "its queue, priority or minimum differs from the rest of its group";
                    let scope = Scope::Workload(known.name.clone());
                    manifests.note_unread(Some(workload.dialect), scope, document, "", remark);
                }
                Ok(at)
            }
        }
    }

    /// Adds a gang, under another name if its own is taken.
    fn declare(
        &mut self,
        mut workload: Workload,
        document: &Document,
        manifests: &mut Manifests,
    ) -> usize {
        let at = manifests.workloads.len();
        while self.positions.contains_key(&workload.name) {
            workload.name = GangId::new(format!("{}-{at}", workload.name));
        }
        self.positions.insert(workload.name.clone(), at);
        manifests.workloads.push(document.origin("").of(workload));
        at
    }

    /// Applies the PodGroups' minimums, and drops the gangs that lack pods.
    pub fn finish(self, manifests: &mut Manifests) {
        let Manifests { workloads, unread, .. } = manifests;
        for (at, workload) in workloads.iter_mut().enumerate() {
            let (name, size, min) = (workload.name.clone(), workload.size(), workload.min);
            let minimums = self.role_minimums.get(&at);
            let is_clear = minimums.is_none_or(|it| set_minimums(workload, it));
            let is_kueues_group =
                self.shared.get(&(name.clone(), NameScope::Pods(Dialect::Kueue))) == Some(&at);
            let (setting, scope) = if size < min.into() {
                (
                    format!("the missing pods of {name}: the input has {size} of at least {min}"),
                    Scope::LeftOut,
                )
            } else if !is_clear {
                (
                    format!("{name}: which of its pods count for spec.minTaskMember"),
                    Scope::Workload(name),
                )
            } else if is_kueues_group && size > min.into() {
                (
                    format!("{name}: which {min} of its {size} pods Kueue keeps"),
                    Scope::Workload(name),
                )
            } else {
                continue;
            };
            for dialect in readers(workload) {
                let (dialect, setting, scope) = (Some(*dialect), setting.clone(), scope.clone());
                unread.push(workload.origin.of(Unread { dialect, setting, scope }));
            }
        }
        workloads.retain(|workload| workload.size() >= workload.min.into());
    }
}

/// The schedulers whose rules get a workload. Quiesce and Volcano can be given each other's.
fn readers(workload: &Workload) -> &[Dialect] {
    match workload.dialect {
        Dialect::Volcano | Dialect::Quiesce => &[Dialect::Volcano, Dialect::Quiesce],
        _ => std::slice::from_ref(&workload.dialect),
    }
}

/// Returns whether each minimum has exactly one role to go to.
fn set_minimums(workload: &mut Workload, minimums: &BTreeMap<RoleName, u32>) -> bool {
    let mut roles: BTreeMap<_, u32> = BTreeMap::new();
    for role in &mut workload.roles {
        role.min = minimums.get(&role.name).copied().unwrap_or(role.min);
        *roles.entry(role.name.clone()).or_default() += 1;
    }
    minimums.iter().all(|(name, min)| *min == 0 || roles.get(name) == Some(&1))
}
