import Quiesce.Spec.Exclusion
import Quiesce.Spec.Gang

/-! What is declared, which only the outside changes, and where the pods are. -/

namespace Quiesce

structure DisruptionBudget where
  selector : Selector
  /-- How many of its pods must keep running. -/
  desiredHealthy : Nat

inductive UnitId
  | minimum (gang : Nat)
  /-- A member above the minimum, or of a solo gang. Units are counted, not named. -/
  | single (gang shape ordinal : Nat)
  deriving DecidableEq

def UnitId.gang : UnitId → Nat | minimum gang | single gang _ _ => gang

/-- All that ranks, sizes and budgets depend on. Nodes and gangs are numbered from 0, gangs in
order of name. -/
structure Cluster where
  queues : Tree
  /-- What each node offers. -/
  nodes : List Resources
  gangs : List Gang
  topology : Topology := []
  disruptionBudgets : List DisruptionBudget := []
  /-- Pool 0 is all the nodes whose pool no queue names. -/
  poolCount : Nat := 1
  nodePools : List Nat := []
  /-- The pool that each unit is charged to. This alone is the scheduler's to choose. -/
  poolOf : UnitId → Option Nat := fun _ => none

def Cluster.withPools (c : Cluster) (poolOf : UnitId → Option Nat) : Cluster := { c with poolOf }

/-- All but what the scheduler chooses. -/
def Cluster.declared (c : Cluster) : Cluster := c.withPools fun _ => none

def Cluster.gang (c : Cluster) (number : Nat) : Gang := c.gangs.getD number {}

inductive Status
  | waiting
  /-- Room is held for it while its victims leave. -/
  | claimed (node : Nat)
  /-- Bound or being bound. -/
  | bound (node : Nat)
  /-- Being evicted, or terminating. -/
  | leaving (node : Nat)
  /-- Terminating long after its grace period. It keeps its room and takes no quota. -/
  | stuck (node : Nat)
  deriving DecidableEq

namespace Status

def isBound : Status → Bool | bound _ => true | _ => false
def isClaimed : Status → Bool | claimed _ => true | _ => false
def isStuck : Status → Bool | stuck _ => true | _ => false
def isPlaced : Status → Bool | bound _ | claimed _ => true | _ => false
def isPending : Status → Bool | waiting | claimed _ => true | _ => false

/-- A bound pod is evicted, and one that only claims is displaced. -/
def taken : Status → Status
  | bound node => leaving node
  | claimed _ => waiting
  | other => other

end Status

/-- What the watch shows of a pod, which lags behind the scheduler's own writes. -/
inductive Seen
  | pending | running | terminating
  deriving DecidableEq

structure Pod where
  uid : Nat
  gang : Nat
  shape : Nat := 0
  status : Status := .waiting
  seen : Seen := .pending
  traits : Traits := {}
  /-- It is never a claimant's victim. -/
  isProtected : Bool := false
  /-- It has `preemptionPolicy: Never`. -/
  neverEvicts : Bool := false
  /-- The nodes that do not take it, for any reason but other pods. -/
  unsuited : List Nat := []
  /-- The pool in which room is looked for while it waits. -/
  triedIn : Nat := 0
  deriving DecidableEq

def Pod.isBoundIn (p : Pod) (gang : Nat) : Bool := p.gang == gang && p.status.isBound

/-- A gang has run whole. -/
structure WholeRun where
  /-- Its minimum at the time. -/
  min : Nat
  /-- The most members that have run or succeeded at once. -/
  members : Nat

structure State where
  /-- In the order in which members of one shape fill its slots. -/
  pods : List Pod
  /-- By gang. -/
  wholeRuns : List (Nat × WholeRun) := []
  /-- Other schedulers' pods. -/
  foreign : List Resident := []
  /-- The evictions that each disruption budget was last seen to allow, however long ago. -/
  disruptionsAllowed : List Nat := []

/-- Members of one gang, and a node for each. -/
structure Start where
  gang : Nat
  /-- Pairs of a UID and a node. -/
  places : List (Nat × Nat)

/-- A start in room that is still in use. -/
structure Claim extends Start where
  /-- The UIDs of its victims, and of the claimants that it displaces. -/
  taken : List Nat

def Start.nodeOf (start : Start) (p : Pod) : Option Nat :=
  if p.gang = start.gang ∧ p.status.isPending then start.places.lookup p.uid else none

def Claim.takes (claim : Claim) (p : Pod) : Bool := claim.taken.contains p.uid

namespace State

variable (s : State)

def those (which : Status → Bool) (gang shape : Nat) : List Pod :=
  s.pods.filter fun p => p.gang == gang && p.shape == shape && which p.status

def count (which : Status → Bool) (gang : Nat) : Counts := fun shape =>
  (s.those which gang shape).length

def placed (gang : Nat) : Counts := s.count Status.isPlaced gang

def bound (gang : Nat) : Counts := s.count Status.isBound gang

def has (which : Status → Bool) (gang : Nat) : Bool :=
  s.pods.any fun p => p.gang == gang && which p.status

def podsIn (start : Start) : List Pod := s.pods.filter fun p => (start.nodeOf p).isSome

def edit (status : Pod → Status) : State :=
  { s with pods := s.pods.map fun p => { p with status := status p } }

def put (start : Start) (status : Nat → Status) : State :=
  s.edit fun p => ((start.nodeOf p).map status).getD p.status

def take (which : Pod → Bool) : State :=
  s.edit fun p => if which p then p.status.taken else p.status

/-- With these members counted as placed, and nobody evicted yet. -/
def withPlaced (start : Start) : State := s.put start .claimed

def withoutClaim (start : Start) : State := s.put start fun _ => .waiting

def afterStart (start : Start) : State := s.put start .bound

/-- From the moment of decision the claimant counts as placed, and its victims do not. -/
def afterClaim (claim : Claim) : State := (s.take claim.takes).withPlaced claim.toStart

def afterRelease (gang : Nat) : State := s.take (·.isBoundIn gang)

end State

namespace Cluster

variable (c : Cluster) (s : State) (gang : Nat)

def requests (p : Pod) : Resources := ((c.gang p.gang).shape p.shape).requests

/-- It holds room and is below its minimum, even with what it has claimed. -/
def isPartial : Bool := s.has Status.isBound gang && (c.gang gang).shortfall (s.placed gang) > 0

def boundOrSucceeded : Nat :=
  sumBelow (s.bound gang) (c.gang gang).shapes.length + (c.gang gang).succeeded

/-- It has run whole and lost a member, so each replacement may start by itself. -/
def isDegraded : Bool :=
  s.has Status.isBound gang && (c.gang gang).shortfall (s.bound gang) > 0
    && (s.wholeRuns.lookup gang).any fun run =>
      (c.gang gang).min ≤ run.min || c.boundOrSucceeded s gang < run.min

/-- It runs, with fewer members than it has had. -/
def lostAMember : Bool :=
  c.isDegraded s gang
    || s.has Status.isBound gang
      && (s.wholeRuns.lookup gang).any (c.boundOrSucceeded s gang < ·.members)

end Cluster

end Quiesce
