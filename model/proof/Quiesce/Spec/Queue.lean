import Quiesce.Spec.Resources

/-! The queue tree, and how a supply is divided down it. -/

namespace Quiesce

inductive QueueName
  /-- Number 0 is `default`. -/
  | named (number : Nat)
  /-- The leaf for gangs whose own queue is missing or has children. -/
  | fallback (parent : Option Nat)
  deriving DecidableEq

/-- An amount of a resource in a pool: a set of nodes that quota tells apart. -/
structure InPool where
  resource : Nat
  pool : Nat
  amount : Nat

/-- A size, and the pool that it is charged to. -/
abbrev Charge := Option Nat × Resources

/-- How much of its resource these charges have in its pool. -/
def InPool.taken (part : InPool) (charges : List Charge) : Nat :=
  ((charges.filter (·.1 == some part.pool)).map (·.2.amount part.resource)).sum

structure Queue where
  name : QueueName
  parent : Option Nat := none
  weight : Nat := 1
  reserved : Resources := []
  guaranteed : Resources := []
  /-- Pairs of a resource and the most of it. Any other has no limit. -/
  limit : List (Nat × Nat) := []
  guaranteedInPools : List InPool := []
  limitInPools : List InPool := []
  reclaimable : Bool := true
  closed : Bool := false

/-- What is reserved is guaranteed too, and so is the sum of the pools. -/
def Queue.guarantee (q : Queue) : Resources :=
  (q.guaranteed.atLeast q.reserved).atLeast
    (.total (q.guaranteedInPools.map fun part => .only part.resource part.amount))

/-- Whether its guarantee holds `more` beside what is `spent`, as far as pools go. What it is
guaranteed beyond the sum of its pools is free, and covers what they do not. -/
def Queue.poolsCover (q : Queue) (spent : List Charge) (more : Charge) : Bool :=
  more.2.named.all fun resource =>
    let parts := q.guaranteedInPools.filter (·.resource == resource)
    let beyond (charges : List Charge) := (charges.map (·.2.amount resource)).sum
      - (parts.map fun part => min (part.taken charges) part.amount).sum
    let free := q.guarantee.amount resource - (parts.map (·.amount)).sum
    parts.isEmpty || beyond (more :: spent) ≤ max free (beyond spent)

/-- It starts nothing and is served last, but what runs in it is charged and can be reclaimed. -/
def Queue.fallback (parent : Option Nat) : Queue :=
  { name := .fallback parent, parent, weight := 0, closed := true }

abbrev Tree := List Queue

/-- What the gangs of each leaf have declared. -/
abbrev Demand := List (QueueName × Resources)

namespace Tree

/-- The declared queues, with `default` and the fallback leaves. -/
def of (declared : List Queue) : Tree :=
  declared
    ++ (declared.filterMap (·.parent)).eraseDups.map (Queue.fallback ∘ some)
    ++ (if declared.any (·.name == .named 0) then [] else [{ name := .named 0 }])
    ++ [.fallback none]

/-- The queues under `parent`, or the top ones. -/
def under (t : Tree) (parent : Option Nat) : List Queue := t.filter (·.parent == parent)

def children (t : Tree) (q : Queue) : List Queue :=
  match q.name with
  | .named number => t.under (some number)
  | .fallback _ => []

/-- From the top down to a queue, unless one on the way is missing or its own ancestor. -/
def descent (t : Tree) : (fuel : Nat) → Option Nat → Option (List Queue)
  | _, none => some []
  | 0, _ => none
  | fuel + 1, some number => do
    let q ← t.find? (·.name == .named number)
    return (← descent t fuel q.parent) ++ [q]

/-- From the top down to the leaf that the gangs of a queue are charged to. -/
def path (declared : List Queue) (queue : Nat) : List Queue :=
  let (t, queue) := (of declared, if declared.isEmpty then 0 else queue)
  match t.descent t.length (some queue) with
  | some path => path ++ t.filter (·.name == .fallback (some queue))
  | none => [.fallback none]

/-- What a queue could use of a resource: the demand in it, up to its limit. -/
def appetite (t : Tree) (demand : Demand) (resource : Nat) : (fuel : Nat) → Queue → Nat
  | 0, _ => 0
  | fuel + 1, q =>
    let own := Resources.amount ((demand.lookup q.name).getD []) resource
    let all := own + ((t.children q).map (appetite t demand resource fuel)).sum
    min all ((q.limit.lookup resource).getD all)

/-- What `own` gets of `pool` by weight, among `hungry`. Each is a weight and what is wanted. -/
def fill (own : Nat × Nat) : (fuel pool : Nat) → (hungry : List (Nat × Nat)) → Nat
  | 0, _, _ => 0
  | fuel + 1, pool, hungry =>
    let weights := (hungry.map (·.1)).sum
    let isSated (it : Nat × Nat) : Bool := it.2 ≤ pool * it.1 / weights
    if isSated own then own.2
    else match hungry.find? isSated with
      | some sated => fill own fuel (pool - sated.2) (hungry.erase sated)
      | none => pool * own.1 / weights

/-- Each sibling first gets what it reserves or uses of its guarantee. The rest goes by weight to
those that want more, what they leave goes equally to those of weight zero, and the rest to the
fallback leaf. -/
def part (t : Tree) (demand : Demand) (resource supply : Nat) (q : Queue) : Nat :=
  let baseAndMore (q : Queue) :=
    let appetite := t.appetite demand resource t.length q
    let base := max (q.reserved.amount resource) (min (q.guarantee.amount resource) appetite)
    (base, appetite - base)
  let turn (q : Queue) : Nat :=
    if q.name matches .fallback _ then 2 else if q.weight = 0 then 1 else 0
  let siblings := (t.under q.parent).map fun it => (it, baseAndMore it)
  let served := siblings.map fun (it, base, more) => base + if turn it < turn q then more else 0
  let hungry :=
    (siblings.filter (turn ·.1 == turn q)).map fun (it, _, more) => (max it.weight 1, more)
  let (base, more) := baseAndMore q
  base + fill (max q.weight 1, more) hungry.length (supply - served.sum) hungry

/-- The part of `supply` that reaches the end of `path`, when it is divided at each level. -/
def share (t : Tree) (demand : Demand) (supply : Resources) (path : List Queue) : Resources :=
  supply.zipIdx.map fun (all, resource) =>
    if all = 0 then 0 else path.foldl (t.part demand resource) all

end Tree

end Quiesce
