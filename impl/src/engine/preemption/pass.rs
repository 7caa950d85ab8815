//! What one pass over the gangs is given, and what it works out along the way.

use quiesce_api::{GangId, NodeName, Place};

use super::candidates::{Claimant, Entitlement};
use super::node_need::NodeNeed;
use super::shortlist::{Shortlist, Source};
use crate::engine::Settings;
use crate::engine::queue::{LineMemo, News, Position};

/// How many lists of candidates are kept. Each costs a little at every decision.
const MOST_SHORTLISTS: usize = 16;

pub struct Pass<'a> {
    pub(super) settings: &'a Settings,
    pub lines: LineMemo,
    /// The gangs below their minimum whose period of grace is over.
    pub(super) overdue: Vec<GangId>,
    /// Those of them that are stranded, once somebody has asked.
    pub(super) stranded: Option<Vec<GangId>>,
    /// Each with who has claimed from it last, and from where. The latest is last.
    shortlists: Vec<(Entitlement, Position, Shortlist)>,
    /// Lists that have proved empty since the last decision, from a position on.
    empty: Vec<(Entitlement, Position, Option<NodeNeed>)>,
}

impl<'a> Pass<'a> {
    pub fn new(settings: &'a Settings, overdue: Vec<GangId>) -> Self {
        let (lines, stranded, shortlists, empty) = Default::default();
        Self { settings, lines, overdue, stranded, shortlists, empty }
    }

    /// Some gang has been given room or has lost it, and nothing more is said about that.
    pub fn start_over(&mut self) {
        self.shortlists.clear();
        self.note_news(&News::default());
    }

    /// A gang has been given these places. [`Pass::note_news`] has to follow.
    pub fn note_start(&mut self, id: &GangId, places: &[Place]) {
        self.note_members(id, places.iter().map(|place| &place.node));
    }

    /// A gang has gained or lost members on these nodes.
    pub(super) fn note_members<'n>(
        &mut self,
        id: &GangId,
        nodes: impl Iterator<Item = &'n NodeName> + Clone,
    ) {
        for (.., list) in &mut self.shortlists {
            list.outdate_members(id);
            for node in nodes.clone() {
                list.outdate_node(node);
            }
        }
    }

    /// What a decision has changed, so that what was concluded of others may not hold.
    pub fn note_news(&mut self, news: &News) {
        self.stranded = None;
        self.lines.reopen();
        self.empty.clear();
        // A guarantee protects nobody from its own queue.
        self.shortlists.retain(|(own, ..)| news.protections.iter().all(|root| *root == own.leaf));
        for (.., list) in &mut self.shortlists {
            for id in &news.with_new_spans {
                list.outdate_spans(id);
            }
        }
    }

    /// The list of an earlier claimant that had the same candidates.
    pub(super) fn take_shortlist(
        &mut self,
        source: Source,
        need: Option<&NodeNeed>,
    ) -> Option<Shortlist> {
        let (own, position) = (source.claimant.entitlement(), source.claimant.position());
        let serves = |(entitlement, _, list): &(Entitlement, Position, Shortlist)| {
            *entitlement == own && list.need() == need
        };
        let known = self.shortlists.iter().position(serves).map(|at| self.shortlists.remove(at));
        let holds = |(_, last, list): &(_, Position, Shortlist)| {
            last <= position
                && list.is_after(position)
                && source.claimant.can_share_list(source.standings)
        };
        known.filter(holds).map(|(.., list)| list)
    }

    /// Whether an earlier claimant has shown that this one has no candidates.
    pub(super) fn has_none(&self, claimant: &Claimant, need: Option<&NodeNeed>) -> bool {
        self.empty.iter().any(|(own, from, theirs)| {
            *own == claimant.entitlement() && from <= claimant.position() && theirs.as_ref() == need
        })
    }

    pub(super) fn keep_empty(&mut self, claimant: &Claimant, need: Option<NodeNeed>) {
        if self.empty.len() == MOST_SHORTLISTS {
            self.empty.remove(0);
        }
        self.empty.push((claimant.entitlement(), claimant.position().clone(), need));
    }

    pub(super) fn keep_shortlist(&mut self, own: Entitlement, position: Position, list: Shortlist) {
        if self.shortlists.len() == MOST_SHORTLISTS {
            self.shortlists.remove(0);
        }
        self.shortlists.push((own, position, list));
    }
}
