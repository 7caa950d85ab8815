import Quiesce.Spec.Rule

/-! Runs: everything that can happen to a cluster, one step after another, for ever. -/

namespace Quiesce

/-- A scheduler's rule, as the clauses that it does not heed. -/
structure Rule where
  waived : List Clause

/-- Every clause is heeded. -/
def Rule.quiesce : Rule := ⟨[]⟩

/-- A starving gang evicts whole gangs, whether or not it outranks them. -/
def Rule.starvingOnly : Rule := ⟨[.outranks, .standing, .share]⟩

def Rule.allows (rule : Rule) (breaches : List Clause) : Bool := breaches.all (· ∈ rule.waived)

def Rule.Heeds (rule : Rule) (clauses : List Clause) : Prop :=
  ∀ clause ∈ clauses, clause ∉ rule.waived

/-- The clauses that make evictions stop. Every other only forbids moves, and so does whatever the
Rust specification checks beyond them: the line, holds, nominees and required domains. -/
def Rule.KeepsTheOrder (rule : Rule) : Prop := rule.Heeds
  [.pending, .minimum, .starving, .declared, .wholeGang, .outranks, .standing, .displaces,
    .fixedCharge]

/-- The clauses by which a start or a claim must fit, now and beside what others have claimed. -/
def Rule.HoldsRoom (rule : Rule) : Prop :=
  rule.Heeds [.fits, .limit, .reserved, .claimed, .suffices]

structure World where
  cluster : Cluster
  state : State
  /-- How often a unit's claim may still move away from a stuck pod. -/
  movesLeft : UnitId → Nat

inductive Event
  | outside
  | background
  | choose
  | start (start : Start)
  | claim (claim : Claim)
  | move (claim : Claim)
  | release (gang : Nat)

/-- Every eviction and every displacement is part of one of these. -/
def Event.evicts : Event → Bool
  | claim _ | move _ | release _ => true
  | outside | background | choose | start _ => false

/-- The UID, gang and shape of each placed pod. -/
def State.placedPods (s : State) : List (Nat × Nat × Nat) :=
  (s.pods.filter (·.status.isPlaced)).map fun p => (p.uid, p.gang, p.shape)

/-- A change that is neither a decision nor from outside. Victims exit or get stuck and are
re-created, a bind that failed becomes a claim again, a gang is seen to run whole, a budget is seen
to allow more or less, other schedulers' pods come and go, a node stops suiting a waiting pod,
or that is tried in another pool. -/
structure Background (c : Cluster) (s s' : State) : Prop where
  samePodsPlaced : s'.placedPods = s.placedPods := by decide
  bindsNothing : ∀ p ∈ s'.pods, p.status.isBound → s.has Status.isBound p.gang := by decide
  evictsNothing : ∀ b ∈ c.disruptionBudgets, s'.beingEvicted b ≤ s.beingEvicted b := by decide
  onlyVictimsStop : ∀ b ∈ c.disruptionBudgets, s.leftRunning b ≤ s'.leftRunning b := by decide
  newcomersKeepApart : ∀ new ∈ c.load s' .later, new ∉ c.load s .later →
    c.topology.isExcluded (c.load s' .later) new = false := by decide

inductive Step (rule : Rule) : World → Event → World → Prop
  /-- Anything at all. Queues, nodes or demand change; a placed pod ends or is lost; another
  scheduler takes a claimant's port; a write is refused; the scheduler restarts; a claim is given
  up. -/
  | outside {w w'} : Step rule w .outside w'
  | background {c s s' left}
      (change : Background c s s') :
      Step rule ⟨c, s, left⟩ .background ⟨c, s', left⟩
  /-- Units that are not placed, or have no pool yet, are given the pools that they will have. -/
  | choose {c s left poolOf}
      (allowed : rule.allows (c.chargeBreaches s poolOf)) :
      Step rule ⟨c, s, left⟩ .choose ⟨c.withPools poolOf, s, left⟩
  /-- Members are bound, in free room or in the room that they claimed. -/
  | start {c s left start}
      (allowed : rule.allows (c.startBreaches s start)) :
      Step rule ⟨c, s, left⟩ (.start start) ⟨c, s.afterStart start, left⟩
  /-- A starving gang reclaims, preempts, displaces other claimants or takes a stranded gang. Its
  claim may then move any finite number of times. -/
  | claim {c s left left' claim}
      (allowed : rule.allows (c.claimBreaches s claim))
      (othersKeepTheirMoves : ∀ unit ≠ c.claimant s claim.toStart, left' unit = left unit) :
      Step rule ⟨c, s, left⟩ (.claim claim) ⟨c, s.afterClaim claim, left'⟩
  /-- A claim is given up and made again at once, for the same members and with other victims. -/
  | move {c s s₀ left left'} {claim : Claim}
      (givenUp : s₀ = s.withoutClaim claim.toStart)
      (allowed : rule.allows (c.claimBreaches s₀ claim))
      (usesAMove : left' (c.claimant s₀ claim.toStart) < left (c.claimant s₀ claim.toStart))
      (othersKeepTheirMoves : ∀ unit ≠ c.claimant s₀ claim.toStart, left' unit = left unit) :
      Step rule ⟨c, s, left⟩ (.move claim) ⟨c, s₀.afterClaim claim, left'⟩
  /-- A failed start or a stranded gang gives up all its room. -/
  | release {c s left gang}
      (known : gang < c.gangs.length)
      (isPartial : c.isPartial s gang)
      (allowed : rule.allows (c.budgetBreaches s (·.isBoundIn gang))) :
      Step rule ⟨c, s, left⟩ (.release gang) ⟨c, s.afterRelease gang, left⟩

/-- It starts anywhere, and nothing is assumed about fairness. -/
structure Run (rule : Rule) where
  world : Nat → World
  event : Nat → Event
  step : ∀ i, Step rule (world i) (event i) (world (i + 1))

/-- It happens only finitely often. -/
def Finitely (happens : Nat → Prop) : Prop := ∃ n, ∀ i ≥ n, ¬ happens i

/-- In step `i`, gang `a` claims the room of a member of gang `b`. -/
def Run.Takes {rule : Rule} (run : Run rule) (a b i : Nat) : Prop :=
  ∃ claim, (run.event i = .claim claim ∨ run.event i = .move claim) ∧ claim.gang = a
    ∧ ∃ p ∈ (run.world i).state.pods, p.gang = b ∧ p.status.isBound ∧ claim.takes p

end Quiesce
