import Quiesce.Spec.Disruption
import Quiesce.Spec.Room

/-! Which starts and claims are allowed.

Each function lists the clauses that a move breaks, under the names that the Rust specification
gives them. None compares the ranking before a move with the ranking after it. -/

namespace Quiesce

inductive Clause
  | pending | «open» | minimum | suits | fits | limit | reserved | claimed
  | starving | declared | placed | wholeGang | suffices | noneToSpare
  | outranks | guarantee | share | reclaimable | standing | priority
  | displaces | unprotected | mayEvict
  | budget | desiredHealthy | oneBudget
  | pool | fixedCharge
  deriving DecidableEq

/-- The clauses whose condition is false. -/
def broken (conditions : List (Clause × Bool)) : List Clause :=
  (conditions.filter (!·.2)).map (·.1)

namespace Cluster

variable (c : Cluster) (s : State)

/-- What binds and claims have in common. -/
def placeBreaches (start : Start) : List Clause :=
  let (g, pods) := (c.gang start.gang, s.podsIn start)
  broken [
    (.pending, start.places.length > 0 && pods.length = start.places.length),
    -- A queue that starts nothing new still lets a running gang replace what it loses.
    (.open, g.path.all (!·.closed) || c.lostAMember s start.gang),
    (.minimum,
      g.shortfall ((s.afterStart start).bound start.gang) = 0 || c.isDegraded s start.gang),
    (.suits, pods.all fun p =>
      (start.nodeOf p).all fun node => node < c.nodes.length && !p.unsuited.contains node),
    (.pool, c.keepsPool s start)]

def startBreaches (start : Start) : List Clause :=
  let pods := s.podsIn start
  -- A promise made after a claim does not undo it.
  let promises := !pods.all (·.status.isClaimed)
  let now := broken [
    (.fits, c.fits s start .now),
    (.limit, !c.passesLimit s start.gang pods .now),
    (.reserved, !c.takesReserved s start.gang pods .now promises)]
  let isItsOwn := pods.all fun p => (start.nodeOf p).any (p.status == .claimed ·)
  let others := s.withoutClaim start
  c.placeBreaches s start ++ if !now.isEmpty then now else broken [
    (.claimed, c.fits others start (if isItsOwn then .later else .laterWithStuck)
      && !c.breaksQuota others start.gang pods promises)]

/-- A unit's charge is fixed from the decision until it leaves. -/
def chargeBreaches (poolOf : UnitId → Option Nat) : List Clause :=
  broken [(.fixedCharge, (c.placedUnits s).all fun unit =>
    c.poolOf unit == none || poolOf unit == c.poolOf unit)]

/-- What evictions owe to the disruption budgets that they draw on. -/
def budgetBreaches (takes : Pod → Bool) : List Clause :=
  let victims := s.pods.filter fun p => takes p && p.status.isBound
  let drawn := c.disruptionBudgets.zipIdx.filter fun (b, _) =>
    victims.any (·.traits.matches b.selector)
  let after := s.take takes
  broken [
    -- What a budget allows may not count earlier evictions yet, so those left are counted too.
    (.desiredHealthy, drawn.all fun (b, _) => b.desiredHealthy ≤ after.leftRunning b),
    (.budget, drawn.all fun (b, i) => after.beingEvicted b ≤ s.disruptionsAllowed.getD i 0),
    (.oneBudget, victims.all fun p => c.disruptionBudgets.countP (p.traits.matches ·.selector) ≤ 1)]

/-- The unit that a claim adds or makes whole. A newcomer stands last among its like. -/
def claimant (start : Start) : UnitId :=
  if (c.gang start.gang).solo then
    let shape := ((s.podsIn start).head?.map (·.shape)).getD 0
    .single start.gang shape (s.placed start.gang shape)
  else .minimum start.gang

/-- Only a starving gang claims, and only for what its minimum lacks. -/
def isStarving (start : Start) : Bool :=
  let g := c.gang start.gang
  if g.solo then (s.podsIn start).map (·.status) == [.waiting]
  else
    let left := g.shortfall ((s.withPlaced start).placed start.gang)
    g.shortfall (s.placed start.gang) = left + start.places.length
      && !s.has Status.isClaimed start.gang && (left = 0 || c.isDegraded s start.gang)

/-- The members of a minimum evict as one. That of a solo gang speaks for itself alone. -/
def mayEvict (start : Start) : Bool :=
  let members := c.podsOf (s.withPlaced start) (.minimum start.gang)
  (if (c.gang start.gang).solo then s.podsIn start else members).all (!·.neverEvicts)

/-- Every reason why `claimant` may not take the room of `victim`. In `counted` and its `ranking`,
the claimant is placed. -/
def objections (counted : State) (positions ranking : List Position) (stranded : List Nat)
    (evicts : Bool) (claimant victim : UnitId) : List Clause :=
  let own := c.gang claimant.gang
  let theirs := c.gang victim.gang
  let sameQueue := own.leaf.name == theirs.leaf.name
  let reclaimable := theirs.path.all fun q => q.reclaimable || own.isUnder q.name
  if (c.podsOf counted victim).all (·.status.isClaimed) then
    -- The displaced claimant would evict again, so this is preemption at one remove.
    broken [(.displaces, outranks ranking claimant victim && evicts
      && (!sameQueue || c.units.idxOf claimant < c.units.idxOf victim))]
  else
    broken [(.unprotected, (c.podsOf counted victim).all (!·.isProtected)), (.mayEvict, evicts)] ++
    if stranded.contains victim.gang then broken [(.reclaimable, reclaimable)]
    else if sameQueue then broken [
      (.standing, outranks ranking claimant victim),
      -- A minimum yields only to strictly higher priority, a surplus member never to lower.
      (.priority, own.priority > theirs.priority
        || c.isSurplus victim && own.priority = theirs.priority)]
    else broken [
      (.outranks, outranks ranking claimant victim),
      -- Nobody outside a queue takes what that queue's guarantee covers.
      (.guarantee, (c.guarantor positions ranking victim).all own.isUnder),
      -- Reclaiming for a queue that has more than its due would only expose its other gangs.
      (.share, !(ranking.any (fun p => p.unit == victim && p.round == .fairShare)
        && c.isOverShare ranking claimant)),
      (.reclaimable, reclaimable)]

/-- The units of which a claim takes a member. -/
def takenUnits (claim : Claim) : List UnitId :=
  let counted := s.withPlaced claim.toStart
  (c.placedUnits counted).filter fun unit => (c.podsOf counted unit).any claim.takes

/-- A minimum goes with its whole gang. -/
def takesGangsWhole (counted : State) (takes : Pod → Bool) : Bool :=
  counted.pods.all fun p =>
    !p.status.isPlaced || takes p || !(c.podsOf counted (.minimum p.gang)).any takes

/-- Whether the claimant would fit somewhere if it took these units alone. -/
def wouldDo (start : Start) (units : List UnitId) : Bool :=
  let counted := s.withPlaced start
  let pods := units.flatMap (c.podsOf counted)
  let takes (p : Pod) := pods.any (·.uid == p.uid)
  c.takesGangsWhole counted takes
    && !c.breaksQuota (s.take takes) start.gang (s.podsIn start) true
    && c.hasRoom (s.take takes) (s.podsIn start)

def claimBreaches (claim : Claim) (positions := c.positions) : List Clause :=
  let start := claim.toStart
  let counted := s.withPlaced start
  let emptied := s.take claim.takes
  let ranking := c.ranking counted positions
  let taken := c.takenUnits s claim
  c.placeBreaches s start
    ++ taken.flatMap (c.objections counted positions ranking (c.strandedFor s start)
      (c.mayEvict s start) (c.claimant s start))
    ++ c.budgetBreaches s claim.takes
    ++ broken [
      (.starving, c.isStarving s start),
      -- Demand counts every member that exists, so the claimant always has a slot.
      (.declared, (c.placedUnits counted).contains (c.claimant s start)),
      (.wholeGang, c.takesGangsWhole counted claim.takes),
      (.placed, claim.taken.all fun uid =>
        counted.pods.any fun p => p.uid == uid && p.status.isPlaced),
      (.suffices, c.fits emptied start .laterWithStuck
        && !c.breaksQuota emptied start.gang (s.podsIn start) true),
      (.noneToSpare, taken.all fun unit =>
        (c.podsOf counted unit).all (·.status.isClaimed) || !c.wouldDo s start (taken.erase unit))]

end Cluster

end Quiesce
