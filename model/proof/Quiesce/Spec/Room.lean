import Quiesce.Spec.Standing

/-! Room on nodes and under quota. It only forbids moves, so `evictions_stop` never looks inside. -/

namespace Quiesce

/-- The horizons at which room is counted. -/
inductive Horizon
  /-- Leaving pods count, and claimants do not. -/
  | now
  /-- Leaving pods are gone and claimants are placed. -/
  | later
  /-- The same, but stuck pods stay: nothing new may count on their room. -/
  | laterWithStuck

def Status.node : Status → Horizon → Option Nat
  | .bound node, _ | .leaving node, .now | .stuck node, .now | .stuck node, .laterWithStuck
  | .claimed node, .later | .claimed node, .laterWithStuck => some node
  | _, _ => none

namespace Cluster

variable (c : Cluster) (s : State)

def resident (p : Pod) (node : Nat) : Resident := ⟨p.uid, node, c.requests p, p.traits⟩

def load (horizon : Horizon) : List Resident :=
  s.foreign ++ s.pods.filterMap fun p => (p.status.node horizon).map (c.resident p)

/-- The pods that stay or have claimed room, although another such pod excludes them. A claim that
gets here is of no use, and has to be given up. -/
def excluded : List Resident := (c.load s .later).filter (c.topology.isExcluded (c.load s .later))

/-- Only the resources that the pod asks for are looked at, so an overfull node is valid input. -/
def nodeHasRoom (load : List Resident) (new : Resident) : Bool :=
  c.nodes[new.node]?.any fun offered =>
    let taken := Resources.total (((new :: load).filter (·.node == new.node)).map (·.requests))
    new.requests.named.all fun it => taken.amount it ≤ offered.amount it

/-- Whether the pods fit on top of `load`, each on one of its `nodes`. -/
def canSeat (nodes : Pod → List Nat) : List Pod → List Resident → Bool
  | [], _ => true
  | p :: pods, load => (nodes p).any fun node =>
    let new := c.resident p node
    c.nodeHasRoom load new && !load.any (c.topology.excludes new)
      && canSeat nodes pods (new :: load)

def fits (start : Start) (horizon : Horizon) : Bool :=
  c.canSeat (start.nodeOf · |>.toList) (s.podsIn start) (c.load s horizon)

/-- Whether some nodes will have room for these members. -/
def hasRoom (pods : List Pod) : Bool :=
  let suited (p : Pod) := ((List.range c.nodes.length).removeAll p.unsuited).filter fun node =>
    !c.isPooled p || c.poolOfNode node == c.poolOfPod p
  c.canSeat suited pods (c.load s .laterWithStuck)

/-- A gang is charged what its members take and, if `promises` count, at least its promise. -/
def charges (promises : Bool) (takesRoom : Pod → Bool) : List (QueueName × Resources) :=
  c.gangs.zipIdx.map fun (g, gang) =>
    let pods := s.pods.filter fun p => p.gang == gang && takesRoom p && !p.status.isStuck
    let taken := Resources.total (pods.map c.requests)
    (g.leaf.name, if promises && !pods.isEmpty then taken.atLeast g.promise else taken)

def chargeOf (charges : List (QueueName × Resources)) (leaf : QueueName) : Resources :=
  .total ((charges.filter (·.1 == leaf)).map (·.2))

/-- What a queue keeps from others: its charges, or more if reserved. -/
def footprint (charges : List (QueueName × Resources)) : (fuel : Nat) → Queue → Resources
  | 0, _ => []
  | fuel + 1, q =>
    let below := (c.queues.children q).map (footprint charges fuel)
    (Resources.total (chargeOf charges q.name :: below)).atLeast q.reserved

/-- The charges without and with these members. -/
def around (pods : List Pod) (promises : Bool) (horizon : Horizon) :=
  let among (p : Pod) := pods.any (·.uid == p.uid)
  (c.charges s promises fun p => (p.status.node horizon).isSome && !among p,
    c.charges s promises fun p => (p.status.node horizon).isSome || among p)

/-- Whether these members raise the footprint of `queues` past a limit. -/
def raisesPast (pods : List Pod) (promises : Bool) (horizon : Horizon) (queues : List Queue)
    (limit : List (Nat × Nat)) : Bool :=
  !limit.isEmpty &&
    let footprint charges := Resources.total (queues.map (c.footprint charges c.queues.length))
    let (before, after) := (c.around s pods promises horizon).map footprint footprint
    limit.any fun (it, most) => after.amount it > most && after.amount it > before.amount it

def passesPoolLimit (q : Queue) (pods : List Pod) (horizon : Horizon) : Bool :=
  q.limitInPools.any fun limit =>
    let taken (pods : List Pod) := limit.taken (pods.map fun p => (c.poolOfPod p, c.requests p))
    let others := s.pods.filter fun p => (c.gang p.gang).isUnder q.name
      && (p.status.node horizon).isSome && !p.status.isStuck && !pods.any (·.uid == p.uid)
    taken pods > 0 && taken others + taken pods > limit.amount

def passesLimit (gang : Nat) (pods : List Pod) (horizon : Horizon) : Bool :=
  (c.gang gang).path.any fun q =>
    c.raisesPast s pods true horizon [q] q.limit || c.passesPoolLimit s q pods horizon

/-- What our pods may take in all, of each resource that is reserved or promised. -/
def clusterLimit (promises : Bool) : List (Nat × Nat) :=
  let kept := c.queues.map (·.reserved) ++ if promises then c.gangs.map (·.minResources) else []
  (Resources.total kept).named.map fun it =>
    (it, c.supply.amount it - (Resources.total (s.foreign.map (·.requests))).amount it)

def passesShare (gang : Nat) (pods : List Pod) : Bool :=
  let own := (chargeOf · (c.gang gang).leaf.name)
  let (before, after) := (c.around s pods true .later).map own own
  let share := (c.fairShare (c.gang gang)).amount
  after.named.any fun it => after.amount it > max (share.amount it) (before.amount it)

/-- Whether these members would take room that is idle but reserved or promised. No promise to
another gang keeps a queue from its fair share. -/
def takesReserved (gang : Nat) (pods : List Pod) (horizon : Horizon) (promises : Bool) : Bool :=
  let passes promises :=
    c.raisesPast s pods promises horizon (c.queues.under none) (c.clusterLimit s promises)
  passes false || promises && passes true && c.passesShare s gang pods

def breaksQuota (gang : Nat) (pods : List Pod) (promises : Bool) : Bool :=
  c.passesLimit s gang pods .later || c.takesReserved s gang pods .later promises

/-- The waiting members, each of which would bring a gang nearer to its minimum. -/
def replacements (gang : Nat) : List Pod :=
  let (g, placed) := (c.gang gang, s.placed gang)
  s.pods.filter fun p => p.gang == gang && p.status == .waiting
    && g.shortfall (fun shape => placed shape + if shape = p.shape then 1 else 0)
      < g.shortfall placed

/-- It has lost members, their replacements exist, and none of those can be placed. -/
def isStranded (gang : Nat) : Bool :=
  c.isDegraded s gang && !s.has Status.isClaimed gang && !(c.replacements s gang).isEmpty
    && (c.replacements s gang).all fun p => (c.openPools s gang [p]).all fun triedIn =>
      let tried := [{ p with triedIn }]
      c.breaksQuota s gang tried false || !c.hasRoom s tried

/-- No gang is stranded for its own members, nor for any that have room and only wait their turn. -/
def strandedFor (start : Start) : List Nat :=
  (List.range c.gangs.length).filter fun gang => gang ≠ start.gang && c.isStranded s gang
    && (c.passesLimit s start.gang (s.podsIn start) .later || !c.hasRoom s (s.podsIn start))

end Cluster

end Quiesce
