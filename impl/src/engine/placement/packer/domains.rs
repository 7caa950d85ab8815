//! The domains that have been chosen, and those that a set of members could choose next.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use quiesce_api::{Pod, ResourceName, Resources, SharedDomain, Text};

use super::Packer;
use super::preferences::Dislike;
use crate::engine::placement::Room;
use crate::engine::placement::free_room::{Domain, emptiest_first};

/// What the members that share a domain ask for, and the values that those already placed allow.
#[derive(Default)]
pub struct Shared {
    pub size: Resources,
    pub members: usize,
    pub allowed: Option<BTreeSet<Text>>,
}

/// Members that have yet to choose the domain that they share.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub domain: &'a SharedDomain,
    pub shared: &'a Shared,
    /// One of them.
    pub pod: &'a Pod,
    /// Where it comes among that pod's domains. Scopes of one depth have no member in common.
    pub depth: usize,
}

/// A label, and its value.
type Named<'a> = (&'a Text, &'a Text);

/// The choices made so far.
#[derive(Default)]
pub(super) struct Domains<'a> {
    /// A preference that is given up has no value.
    chosen: BTreeMap<&'a SharedDomain, Option<&'a Text>>,
    /// What is to go into each domain, by depth.
    promised: BTreeMap<(usize, bool, Named<'a>), Resources>,
    /// The values of a label within a domain, in the order for a resource.
    inner: BTreeMap<(Named<'a>, &'a Text, ResourceName), Rc<[&'a Text]>>,
}

/// The values that a scope has not tried yet.
pub(super) struct Choices<'a> {
    values: Box<dyn Iterator<Item = &'a Text> + 'a>,
    /// If its members tell nodes apart, the least that they could dislike any.
    ideal: Option<Dislike>,
    /// The values that were passed over for better ones, in the order in which they came.
    deferred: BTreeMap<(Dislike, usize), &'a Text>,
    /// It is a preference, and can still be given up.
    may_give_up: bool,
}

impl<'a> Domains<'a> {
    /// The labels and values that the pod's node must have.
    pub fn of(&self, pod: &Pod) -> impl Iterator<Item = Named<'a>> {
        let shared = (!self.chosen.is_empty()).then(|| pod.topology.shared());
        shared.into_iter().flatten().filter_map(|domain| {
            let (domain, value) = self.chosen.get_key_value(&domain)?;
            Some((&domain.label, (*value)?))
        })
    }

    fn promise(&mut self, scope: Scope<'a>, value: &'a Text) -> &mut Resources {
        let key = (scope.depth, scope.domain.preferred, (&scope.domain.label, value));
        self.promised.entry(key).or_default()
    }

    fn choose(&mut self, scope: Scope<'a>, value: Option<&'a Text>) {
        self.chosen.insert(scope.domain, value);
        if let Some(value) = value {
            *self.promise(scope, value) += &scope.shared.size;
        }
    }

    pub fn undo(&mut self, scope: Scope<'a>) {
        if let Some(value) = self.chosen.remove(scope.domain).flatten() {
            *self.promise(scope, value) -= &scope.shared.size;
        }
    }
}

impl<'a> Packer<'a> {
    /// The smallest of the domains chosen for a pod, or else the cluster.
    pub(super) fn narrowest_domain(&self, pod: &Pod, by: &ResourceName) -> Option<&'a Domain> {
        match self.narrowest(pod, by) {
            Some(named) => self.domain(named, by),
            None => self.free_room.order(None, by.clone()).domains.values().next(),
        }
    }

    fn narrowest(&self, pod: &Pod, by: &ResourceName) -> Option<Named<'a>> {
        let size = |named: Named| self.domain(named, by).map(Domain::len);
        self.domains.of(pod).reduce(|a, b| if size(a) < size(b) { a } else { b })
    }

    fn domain(&self, (label, value): Named, by: &ResourceName) -> Option<&'a Domain> {
        self.free_room.order(Some(label), by.clone()).domains.get(value)
    }

    /// `prefers` says whether a preferred domain is looked for at all.
    pub(super) fn choices(&mut self, scope: Scope<'a>, prefers: bool) -> Choices<'a> {
        let may_give_up = scope.domain.preferred;
        let values =
            if may_give_up && !prefers { Box::new(std::iter::empty()) } else { self.values(scope) };
        Choices { values, ideal: self.ideal(scope.pod), deferred: BTreeMap::new(), may_give_up }
    }

    /// Gives the scope its next domain, if one is left: the tightest of those that it likes best.
    pub(super) fn choose_next(&mut self, scope: Scope<'a>, choices: &mut Choices<'a>) -> bool {
        for value in choices.values.by_ref() {
            self.visits += 1;
            if !self.could_hold(scope, value) {
                continue;
            }
            let dislike = choices.ideal.map(|_| self.dislike_of_domain(scope, value));
            if let Some(dislike) = dislike.filter(|_| dislike != choices.ideal) {
                choices.deferred.insert((dislike, choices.deferred.len()), value);
            } else {
                self.domains.choose(scope, Some(value));
                return true;
            }
        }
        let value = choices.deferred.pop_first().map(|(_, value)| value);
        let is_left = value.is_some() || std::mem::take(&mut choices.may_give_up);
        if is_left {
            self.domains.choose(scope, value);
        }
        is_left
    }

    /// That of the worst node which the members would need there.
    fn dislike_of_domain(&self, scope: Scope<'a>, value: &Text) -> Dislike {
        let (resource, _) = self.nodes.scarcest(&scope.shared.size);
        let names = self.domain((&scope.domain.label, value), &resource).map(Domain::nodes);
        let nodes = names.into_iter().flatten().filter_map(|name| self.nodes.get(name));
        let rated = nodes.map(|it| (Dislike::of(scope.pod, it.0), self.capacity(scope.pod, it)));
        let (mut rated, mut left) = (Vec::from_iter(rated), scope.shared.members);
        rated.sort();
        let last = rated.into_iter().find(|(_, capacity)| {
            left = left.saturating_sub(*capacity);
            left == 0
        });
        last.map_or(Dislike::MOST, |(dislike, _)| dislike)
    }

    /// The values for a scope, in the order of [`Packer::candidates`].
    fn values(&mut self, scope: Scope<'a>) -> Box<dyn Iterator<Item = &'a Text> + 'a> {
        let (resource, needed) = self.nodes.scarcest(&scope.shared.size);
        let order = self.free_room.order(Some(&scope.domain.label), resource.clone());
        let value = |(_, value): &'a (_, Text)| value;
        match (&scope.shared.allowed, self.narrowest(scope.pod, &resource), self.room) {
            (Some(allowed), ..) => Box::new(allowed.iter()),
            (_, Some(outer), _) => {
                let inner = self.values_within(outer, &scope.domain.label, resource);
                Box::new((0..inner.len()).map(move |at| inner[at]))
            }
            (.., Room::Eventual) => Box::new(emptiest_first(&order.by_free).map(value)),
            _ => Box::new(order.by_free.range((needed.0, Text::default())..).map(value)),
        }
    }

    fn values_within(
        &mut self,
        outer: Named<'a>,
        label: &'a Text,
        by: ResourceName,
    ) -> Rc<[&'a Text]> {
        let key = (outer, label, by.clone());
        if let Some(known) = self.domains.inner.get(&key) {
            return known.clone();
        }
        let (nodes, names) = (self.nodes, self.domain(outer, &by).map(Domain::nodes));
        let values =
            names.into_iter().flatten().filter_map(|it| nodes.get(it)?.0.labels.get(label));
        let mut values = Vec::from_iter(BTreeSet::from_iter(values));
        let free = |value: &&Text| self.domain((label, value), &by).map(|it| it.free);
        match self.room {
            Room::Eventual => values.sort_by_cached_key(|value| Reverse(free(value))),
            Room::Free | Room::Freeing => values.sort_by_cached_key(free),
        }
        self.domains.inner.entry(key).or_insert(values.into()).clone()
    }

    /// Whether a domain's nodes together could take a scope, with those that have chosen it.
    fn could_hold(&self, scope: Scope<'a>, value: &'a Text) -> bool {
        let (resource, needed) = self.nodes.scarcest(&scope.shared.size);
        let named = (&scope.domain.label, value);
        let promised = self.domains.promised.get(&(scope.depth, scope.domain.preferred, named));
        let needed = needed + promised.map(|sum| sum.get(&resource)).unwrap_or_default();
        self.domain(named, &resource).is_some_and(|domain| {
            needed.0 <= if self.room == Room::Eventual { domain.supply } else { domain.free }
        })
    }
}
