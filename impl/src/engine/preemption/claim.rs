//! Claiming room for a starving gang: room that is being freed anyway, or else that of victims.

use quiesce_api::{GangId, Place, PodRef, Victim};

use super::candidates::Claimant;
use super::loss::common_domain;
use super::victims::{Choice, Search};
use super::{Accounting, Contender, Hold, Pass};
use crate::engine::cache::{Cache, Horizon};
use crate::engine::placement::{KeepOff, Room};
use crate::engine::queue::Units;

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

pub fn claim(
    accounting: &mut Accounting,
    hold: &Hold,
    pass: &mut Pass,
    contender: &Contender,
) -> Option<Claim> {
    let (members, unit) = (&contender.members, accounting.quota().next_unit(&contender.rank)?);
    let is_freeing = accounting.quota().exceeded_limit(members, Horizon::Later).is_none()
        && accounting.fits(members, Room::Freeing);

    let mut lacks_only_hold = false;
    if is_freeing {
        let held = hold.against(accounting, pass, &contender.rank);
        if accounting.admits(contender, Horizon::Later) {
            let keep_off = |vacated| KeepOff { hold: held, vacated };
            if accounting.quota().spares_vacated(members)
                && let Some(places) = accounting.pack(members, Room::Freeing, keep_off(true))
            {
                return Some(Claim { places, ..Claim::default() });
            }
            // Nobody is evicted to get round a place that is kept only for a while.
            if accounting.cache().has_vacated_places()
                && accounting.pack(members, Room::Freeing, keep_off(false)).is_some()
            {
                return None;
            }
        }
        lacks_only_hold = !held.is_empty() && hold.leaf(accounting.quota()) == Some(unit.leaf);
    }
    // Such a gang displaces no claimant either, since that would then evict again.
    if never_evicts(accounting.cache(), contender) {
        return None;
    }
    // A gang that has room and only waits its turn gains nothing by a release.
    let stranded = if is_freeing { Vec::new() } else { pass.stranded(accounting) };
    if !stranded.is_empty() && !accounting.fits(members, Room::Eventual) {
        return None;
    }
    let claimant = hopeful(accounting, pass, contender, unit, &stranded, lacks_only_hold)?;
    evict_for(accounting, hold, pass, contender, &claimant)
}

/// Whether some member has `preemptionPolicy: Never`.
fn never_evicts(cache: &Cache, contender: &Contender) -> bool {
    let gang = cache.gang(&contender.rank.gang);
    contender.members.pods.iter().any(|pod| pod.never_evicts)
        || !gang.is_solo() && gang.bound_members().any(|uid| cache.pod(uid).pod.never_evicts)
}

/// The contender as a claimant, unless all that it may take would be too little.
fn hopeful<'a>(
    accounting: &mut Accounting,
    pass: &mut Pass<'a>,
    contender: &Contender,
    unit: Units,
    stranded: &[GangId],
    lacks_only_hold: bool,
) -> Option<Claimant<'a>> {
    let deficit = accounting.deficit(&contender.members.size);
    let limited = accounting.quota().exceeded_limit(&contender.members, Horizon::Later);
    let mut ranking = accounting.ranking(&mut pass.standings);
    let claimant = Claimant::new(pass.settings, &mut ranking, unit, stranded, lacks_only_hold)?;
    claimant.could_make_room(&mut ranking, deficit, limited).then_some(claimant)
}

/// The list of candidates grows only while it falls short, so a claim costs by what it needs.
fn evict_for(
    accounting: &mut Accounting,
    hold: &Hold,
    pass: &mut Pass,
    contender: &Contender,
    claimant: &Claimant,
) -> Option<Claim> {
    let keep_off =
        KeepOff { hold: hold.against(accounting, pass, &contender.rank), vacated: false };
    let search = Search { claimant: contender, keep_off };
    let (deficit, mut least) = (accounting.deficit(&contender.members.size), 1);
    let compares =
        accounting.cache().knows_the_time() || common_domain(&contender.members).is_some();
    loop {
        let mut ranking = accounting.ranking(&mut pass.standings);
        let candidates = claimant.candidates(&mut ranking, deficit.clone(), least, compares);
        if let Some(choice) = search.choose(accounting, &candidates) {
            return Some(Claim::of(accounting.cache(), choice));
        }
        let has_all = candidates.len() < least;
        if has_all
            || candidates.len() > MANY && !accounting.fits(&contender.members, Room::Eventual)
        {
            return None;
        }
        least = 4 * candidates.len();
    }
}

impl Claim {
    fn of(cache: &Cache, (places, units): Choice) -> Self {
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
