import Quiesce.Spec.Pool

/-! Units, ranks and standings: the one order behind reclaim and preemption.

`positions` lists every round in which a unit could be covered, with its budget there. It depends on
what is declared alone, so no start, claim or eviction moves it. `ranking` walks that list. -/

namespace Quiesce

inductive Round
  /-- The queue's own guarantee. -/
  | guarantee
  /-- The queue's part of the guarantee of its ancestor at this depth, then the rest of it. -/
  | ancestor (depth : Nat) (rest : Bool)
  | fairShare
  /-- It covers everything. -/
  | spare
  deriving DecidableEq

/-- What a queue may cover up to and including a round. -/
structure Budget where
  spender : QueueName
  amount : Resources
  /-- A guarantee round looks only at the resources that some sibling's guarantee names. -/
  counted : Option Resources := none
  /-- The queue whose guarantee it is part of. -/
  guarantor : Option Queue := none

def Budget.asked (b : Budget) (size : Resources) : List Nat :=
  size.named.filter fun resource => b.counted.all (·.amount resource > 0)

def Budget.covers (b : Budget) (spent size : Resources) : Bool :=
  (b.counted.isNone || !(b.asked size).isEmpty)
    && (b.asked size).all fun it => spent.amount it + size.amount it ≤ b.amount.amount it

/-- A unit in a round. -/
structure Position where
  round : Round
  unit : UnitId
  size : Resources
  /-- Its queue has quota by pool of something that it asks for. -/
  isPooled : Bool
  /-- The queues that it is charged to. -/
  path : List QueueName
  /-- None in the spare round. -/
  budget : Option Budget
  /-- The round passes it over, in favour of gangs that could preempt it. -/
  passedOver : Bool

def Position.guarantor (p : Position) : Option Queue := p.budget.bind (·.guarantor)

/-- Whether it fits in what `covered` leave of its budget. -/
def Position.fits (p : Position) (covered : List Position) : Bool :=
  p.budget.all fun b =>
    b.covers (.total ((covered.filter (·.path.contains b.spender)).map (·.size))) p.size

/-- Those that `covers` accepts, in order. It sees nothing but what it has accepted before. -/
def walk {α : Type} (covers : List α → α → Bool) : (ahead covered : List α) → List α
  | [], _ => []
  | p :: ahead, covered =>
    if covers covered p then p :: walk covers ahead (p :: covered) else walk covers ahead covered

namespace Cluster

variable (c : Cluster)

def isSurplus : UnitId → Bool
  | .minimum _ => false
  | .single gang _ _ => !(c.gang gang).solo

def size : UnitId → Resources
  | .minimum gang => (c.gang gang).minimumSize
  | .single gang shape _ => ((c.gang gang).shape shape).requests

/-- By priority, then age, then name. -/
def gangsByRank : List Nat :=
  let isAhead (a b : Gang) : Bool :=
    a.priority > b.priority || a.priority = b.priority && a.age ≤ b.age
  (List.range c.gangs.length).foldl (init := []) fun sorted gang =>
    let (ahead, behind) := sorted.partition fun other => isAhead (c.gang other) (c.gang gang)
    ahead ++ gang :: behind

/-- Every unit that a gang's demand has a slot for. -/
def unitsOf (gang : Nat) : List UnitId :=
  .minimum gang :: (c.gang gang).shapes.zipIdx.flatMap fun (shape, s) =>
    (List.range shape.slots).map (.single gang s)

/-- By rank: minimums first, then by gang and slot. -/
def units : List UnitId :=
  let all := c.gangsByRank.flatMap c.unitsOf
  all.filter (!c.isSurplus ·) ++ all.filter c.isSurplus

def supply : Resources := .total c.nodes

def demand : Demand :=
  (c.gangs.map (·.leaf.name)).eraseDups.map fun leaf =>
    (leaf, .total ((c.gangs.filter (·.leaf.name == leaf)).map (·.demand)))

def fairShare (g : Gang) (demand := c.demand) : Budget :=
  { spender := g.leaf.name, amount := c.queues.share demand c.supply g.path }

/-- A guarantee protects against other queues, so its rounds are skipped while there are none. -/
def rounds : List Round :=
  let depths := (List.range ((c.gangs.map (·.path.length - 1)).foldl max 0)).reverse
  let guarantees := .guarantee :: depths.flatMap fun d => [.ancestor d false, .ancestor d true]
  (if c.demand.countP (!·.2.named.isEmpty) > 1 then guarantees else []) ++ [.fairShare, .spare]

def budget (demand : Demand) (g : Gang) (round : Round) : Option Budget :=
  let leaf := g.path.length - 1
  let guaranteed (guarantor spender : Nat) : Option Budget := do
    let q ← g.path[guarantor]?
    return {
      spender := (← g.path[spender]?).name
      amount := c.queues.share demand q.guarantee ((g.path.take (spender + 1)).drop (guarantor + 1))
      guarantor := q
      counted := some (.total ((c.queues.under q.parent).map (·.guarantee))) }
  match round with
  | .guarantee => guaranteed leaf leaf
  | .ancestor depth rest =>
    if depth < leaf then guaranteed depth (if rest then depth else leaf) else none
  | .fairShare => some (c.fairShare g demand)
  | .spare => none

/-- A guarantee belongs to a queue's highest priorities. It passes over a unit if the minimums that
could preempt that outgrow it. One that is too big for the fair share does not count. -/
def passesOver (b fair : Budget) (g : Gang) (surplus : Bool) : Bool :=
  b.counted.isSome && !b.amount.named.isEmpty &&
    let above := c.gangs.filter fun it =>
      it.leaf.name == g.leaf.name
        && (it.priority > g.priority || surplus && it.priority = g.priority)
    let sum := Resources.total ((above.flatMap (·.minimums)).filter (fair.covers []))
    (b.asked sum).any fun it => sum.amount it > b.amount.amount it

/-- By round, and within a round by rank. -/
def positions : List Position :=
  let (demand, units) := (c.demand, c.units.map fun unit => (unit, c.size unit))
  let fair := c.gangs.map (c.fairShare · demand)
  c.rounds.flatMap fun (round : Round) =>
    let terms := (c.gangs.zip fair).map fun ((g, fair) : Gang × Budget) =>
      let budget := c.budget demand g round
      let passesOver (surplus : Bool) := budget.any (c.passesOver · fair g surplus)
      (g.path.map Queue.name, budget, passesOver false, passesOver true)
    units.filterMap fun (unit, size) => do
      let (path, budget, passesMinimum, passesSurplus) ← terms[unit.gang]?
      guard (budget.isSome || round == Round.spare)
      return { round, unit, size, path, budget
               isPooled := (c.gang unit.gang).isPooled size
               passedOver := if c.isSurplus unit then passesSurplus else passesMinimum }

/-- A surplus member is never covered before its gang's minimum, nor before its like of a lower
ordinal, which has the same size and budget. -/
def predecessor : UnitId → Option UnitId
  | .minimum _ => none
  | .single gang _ 0 => if (c.gang gang).hasMinimum then some (.minimum gang) else none
  | .single gang shape (ordinal + 1) => some (.single gang shape ordinal)

def charge (p : Position) : Charge := (if p.isPooled then c.poolOf p.unit else none, p.size)

/-- A guarantee also looks at the unit's pool, and covers no pooled unit that has none. -/
def coversPool (spent : List Position) (p : Position) : Bool :=
  p.guarantor.all fun q => !p.isPooled || (c.charge p).1.isSome
    && q.poolsCover ((spent.filter (·.path.contains q.name)).map c.charge) (c.charge p)

/-- Whether a placed unit is covered at this position, after those that have been. -/
def admits (covered : List Position) (p : Position) : Bool :=
  !p.passedOver && !covered.any (·.unit == p.unit)
    && (c.predecessor p.unit).all (fun first => covered.any (·.unit == first))
    && (p.fits covered && c.coversPool (covered.filter (·.guarantor.isSome)) p)

variable (s : State)

def isPlaced : UnitId → Bool
  | .minimum gang =>
    (c.gang gang).hasMinimum && (List.range (c.gang gang).shapes.length).any (s.placed gang · > 0)
  | .single gang shape ordinal =>
    shape < (c.gang gang).shapes.length && ordinal < (c.gang gang).singles (s.placed gang) shape

def placedUnits : List UnitId := c.units.filter (c.isPlaced s)

/-- How many members the minimum of a partial gang lacks. -/
def shortfall : UnitId → Nat
  | .minimum gang => (c.gang gang).shortfall (s.placed gang)
  | .single .. => 0

/-- The placed members of a shape. Those that only claim come last. -/
def _root_.Quiesce.State.members (gang shape : Nat) : List Pod :=
  s.those Status.isBound gang shape ++ s.those Status.isClaimed gang shape

def podsOf : UnitId → List Pod
  | .minimum gang => (List.range (c.gang gang).shapes.length).flatMap fun shape =>
    (s.members gang shape).take ((c.gang gang).picked (s.placed gang) shape)
  | .single gang shape ordinal =>
    (s.members gang shape)[(c.gang gang).picked (s.placed gang) shape + ordinal]?.toList

/-- The placed units, best first. The round in which one is covered is its standing. -/
def ranking (positions := c.positions) : List Position :=
  let placed := c.placedUnits s
  walk (fun covered p => placed.contains p.unit && c.admits covered p) positions []

/-- The queue whose guarantee covers a unit. One that a round passed over keeps that round's
protection, as far as it would still fit in it. -/
def guarantor (positions ranking : List Position) (unit : UnitId) : Option QueueName := do
  let own ← ranking.find? (·.unit == unit)
  guard (own.round != .spare)
  let earlier := (positions.filter (·.unit == unit)).takeWhile (·.round != own.round)
  let ahead := ranking.takeWhile (·.unit != unit)
  let protection := earlier.find? fun p => p.passedOver && p.fits ahead && c.coversPool ahead p
  match (protection.getD own).round with
  | .guarantee => own.path.getLast?
  | .ancestor depth _ => own.path[depth]?
  | _ => none

/-- Its queue has more than both its guarantee and its fair share, of a resource that it asks for
and that the guarantee names, and more than its guarantee in the unit's pool. -/
def isOverShare (ranking : List Position) (unit : UnitId) : Bool :=
  let g := c.gang unit.gang
  let charges := (ranking.filter (·.path.contains g.leaf.name)).map c.charge
  let placed := Resources.total (charges.map (·.2))
  g.leaf.guarantee.named.any fun it =>
    (c.size unit).amount it > 0 && placed.amount it > g.leaf.guarantee.amount it
      && placed.amount it > (c.fairShare g).amount.amount it
      && !g.leaf.guaranteedInPools.any fun part =>
        part.resource == it && c.poolOf unit == some part.pool && part.taken charges ≤ part.amount

end Cluster

/-- It comes strictly first by standing, then rank. -/
def outranks (ranking : List Position) (a b : UnitId) : Bool :=
  ranking.findIdx (·.unit == a) < ranking.findIdx (·.unit == b)

end Quiesce
