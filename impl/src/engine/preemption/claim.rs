//! Claiming room for a starving gang: room that is being freed anyway, or else that of victims.

use quiesce_api::{GangId, Place, PodRef, Quantity, ResourceName, Resources, Victim};

use super::candidates::{Candidate, Claimant, Shortfall};
use super::loss::common_domain;
use super::node_need::NodeNeed;
use super::shortlist::{Listing, Shortlist, Source};
use super::victims::Search;
use super::{Accounting, Contender, Hold, Pass};
use crate::engine::cache::{Cache, Horizon};
use crate::engine::placement::{KeepOff, Room};
use crate::engine::queue::Rank;

/// Before more candidates than this are tried, it pays to ask whether the claimant could ever fit.
const MANY: usize = 64;

/// Room for a claimant. Those who make way for it have been taken out of the accounts.
#[derive(Default)]
pub struct Claim {
    pub places: Vec<Place>,
    pub victims: Vec<Victim>,
    pub displaced: Vec<PodRef>,
    /// The gangs of both.
    pub losers: Vec<GangId>,
}

/// Why there is no claim.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NoClaim {
    /// No nodes take it, even without those that it may evict. Nothing else is in its way.
    Nodes,
    /// The search for victims needs more work than was allowed.
    TooHard,
    Other,
}

/// What a contender would still lack if it took all that it may.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lack {
    /// So much would have to be free on all nodes together.
    Room(ResourceName, Quantity),
    /// The limit of this branch is in its way.
    Quota(usize),
}

/// What rules out any members of a contender that ask for `size` or more, as far as sums can tell.
pub fn lack(
    accounting: &mut Accounting,
    pass: &mut Pass,
    rank: &Rank,
    size: &Resources,
) -> Option<Lack> {
    let mut shortfall = Shortfall {
        deficit: accounting.deficit(size),
        limited: accounting.quota().limit_exceeded_by(&rank.gang, size),
    };
    if shortfall.is_none() || !pass.stranded(accounting).is_empty() {
        return None;
    }
    let unit = accounting.quota().next_unit(rank)?;
    if !rank.surplus
        && let Some(claimant) = Claimant::new(pass.settings, accounting.ranking(), unit, &[], false)
    {
        let (quota, standings) = accounting.standings();
        if claimant.could_make_up(quota, standings, &mut shortfall) {
            return None;
        }
    }
    shortfall.limited.map(Lack::Quota).or_else(|| {
        let (resource, missing) = shortfall.deficit.iter().next()?;
        Some(Lack::Room(resource.clone(), accounting.free().get(resource) + missing))
    })
}

/// The search for victims may do so much `work`.
pub fn claim(
    accounting: &mut Accounting,
    hold: &Hold,
    pass: &mut Pass,
    contender: &Contender,
    work: usize,
) -> Result<Claim, NoClaim> {
    let members = &contender.members;
    let unit = accounting.quota().next_unit(&contender.rank).ok_or(NoClaim::Other)?;
    let limited = accounting.quota().exceeded_limit(members, Horizon::Later);
    let is_freeing = limited.is_none() && accounting.fits(members, Room::Freeing);

    let mut lacks_only_hold = false;
    if is_freeing {
        let held = hold.against(accounting, &contender.rank);
        if accounting.admits(contender, Horizon::Later) {
            let keep_off = |vacated| KeepOff { hold: held, vacated };
            if accounting.quota().spares_vacated(members)
                && let Some(places) = accounting.pack(members, Room::Freeing, keep_off(true))
            {
                return Ok(Claim { places, ..Claim::default() });
            }
            // Nobody is evicted to get round a place that is kept only for a while.
            if accounting.cache().has_vacated_places()
                && accounting.pack(members, Room::Freeing, keep_off(false)).is_some()
            {
                return Err(NoClaim::Other);
            }
        }
        lacks_only_hold = !held.is_empty() && hold.leaf(accounting.quota()) == Some(unit.leaf);
    }
    let failure = if is_freeing || limited.is_some() { NoClaim::Other } else { NoClaim::Nodes };
    // Such a gang displaces no claimant either, since that would then evict again.
    if never_evicts(accounting.cache(), contender) {
        return Err(failure);
    }
    // A gang that has room and only waits its turn gains nothing by a release.
    let stranded = if is_freeing { Vec::new() } else { pass.stranded(accounting) };
    if !stranded.is_empty() && !accounting.fits(members, Room::Eventual) {
        return Err(failure);
    }
    let mut shortfall = Shortfall { deficit: accounting.deficit(&members.size), limited };
    let claimant =
        Claimant::new(pass.settings, accounting.ranking(), unit, &stranded, lacks_only_hold);
    let mut claimant = claimant.ok_or(failure)?;
    let (quota, standings) = accounting.standings();
    if !claimant.could_make_up(quota, standings, &mut shortfall) {
        return Err(failure);
    }
    claimant.count_itself(accounting.ranking());
    let keep_off = KeepOff { hold: hold.against(accounting, &contender.rank), vacated: false };
    let search = Search::new(accounting, contender, keep_off, work);
    evict_for(accounting, pass, &search, &claimant)
        .map_err(|why| if why == NoClaim::Nodes { failure } else { why })
}

/// Whether some member has `preemptionPolicy: Never`.
fn never_evicts(cache: &Cache, contender: &Contender) -> bool {
    let gang = cache.gang(&contender.rank.gang);
    contender.members.pods.iter().any(|pod| pod.never_evicts)
        || !gang.is_solo() && gang.bound_members().any(|uid| cache.pod(uid).pod.never_evicts)
}

/// The list of candidates grows only while it falls short, so a claim costs by what it needs.
fn evict_for(
    accounting: &mut Accounting,
    pass: &mut Pass,
    search: &Search,
    claimant: &Claimant,
) -> Result<Claim, NoClaim> {
    let members = &search.claimant.members;
    let (deficit, need) =
        (accounting.deficit(&members.size), NodeNeed::of(accounting, search.claimant));
    let compares = accounting.cache().knows_the_time() || common_domain(members).is_some();
    let (quota, standings) = accounting.standings();
    let can_share_list = claimant.can_share_list(standings);
    if can_share_list && pass.has_none(claimant, need.as_ref()) {
        return Err(NoClaim::Nodes);
    }
    let source = Source { claimant, quota, standings };
    let known = pass.take_shortlist(source, need.as_ref());
    let no_candidates = |pass: &mut Pass| {
        if can_share_list {
            pass.keep_empty(claimant, need.clone());
        }
        NoClaim::Nodes
    };
    let list = known.or_else(|| Shortlist::new(source, need.clone()));
    let (mut list, mut least) = (list.ok_or_else(|| no_candidates(pass))?, 1);
    loop {
        let (quota, standings) = accounting.standings();
        let source = Source { claimant, quota, standings };
        let Listing { candidates, is_all, needs_several } =
            list.candidates(source, (least, &deficit), compares);
        let count = candidates.len();
        if count == 0 {
            return Err(no_candidates(pass));
        }
        if let Some((places, victims)) =
            search.choose(accounting, candidates, needs_several || least > 1)
        {
            let victims: Vec<Candidate> = victims.into_iter().cloned().collect();
            follow_victims(accounting.cache(), pass, &mut list, &victims);
            if can_share_list {
                pass.keep_shortlist(claimant.entitlement(), claimant.position().clone(), list);
            }
            return Ok(Claim::of(accounting.cache(), places, &victims));
        }
        if search.is_spent(accounting) {
            return Err(NoClaim::TooHard);
        }
        if is_all || count > MANY && !accounting.fits(members, Room::Eventual) {
            return Err(if search.met_only_nodes(accounting) {
                NoClaim::Nodes
            } else {
                NoClaim::Other
            });
        }
        least = 4 * count;
    }
}

fn follow_victims(cache: &Cache, pass: &mut Pass, list: &mut Shortlist, victims: &[Candidate]) {
    for unit in victims {
        list.take(unit);
        if unit.displaced.is_empty() {
            let nodes = unit.pods.iter().filter_map(|uid| cache.pod(uid).node(Horizon::Now));
            pass.note_members(&unit.rank.gang, nodes);
        } else {
            pass.start_over();
        }
    }
}

impl Claim {
    fn of(cache: &Cache, places: Vec<Place>, units: &[Candidate]) -> Self {
        let mut claim = Self { places, ..Self::default() };
        let reference = |uid| cache.pod(uid).pod.reference();
        for unit in units {
            let victim = |uid| Victim { pod: reference(uid), rule: unit.rule };
            claim.victims.extend(unit.evicted().map(victim));
            claim.displaced.extend(unit.displaced.iter().map(reference));
            claim.losers.push(unit.rank.gang.clone());
        }
        claim
    }
}
