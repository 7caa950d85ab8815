import Quiesce.Spec.Queue

/-! What a gang declares, and which of its members make up its minimum.

Members of one shape are interchangeable, so everything here is about how many there are of each. -/

namespace Quiesce

/-- `f 0 + … + f (n - 1)`. -/
def sumBelow (f : Nat → Nat) : (n : Nat) → Nat
  | 0 => 0
  | n + 1 => sumBelow f n + f n

/-- A number of members for each shape. -/
abbrev Counts := Nat → Nat

/-- How many of a shape are left once the first `quota` members, in order of shape, are picked. -/
def beyond (quota : Nat) (n : Counts) (shape : Nat) : Nat := n shape - (quota - sumBelow n shape)

structure Shape where
  requests : Resources := []
  /-- Its declared slots whose member has not succeeded. An eviction does not lower this. -/
  slots : Nat := 0
  succeeded : Nat := 0
  role : Nat := 0
  /-- The pooled members of a solo gang are alike only within one pool, so their shape is listed
  once for each. Only that of pool 0 counts as demand. -/
  pool : Nat := 0

structure Gang where
  /-- Its queue's ancestors from the top, then its queue. -/
  path : List Queue := []
  priority : Int := 0
  age : Int := 0
  /-- Each member is a minimum of its own. -/
  solo : Bool := false
  min : Nat := 1
  /-- How many of each role, by its number, must be among the minimum. -/
  roleMins : List Nat := []
  minResources : Resources := []
  /-- In the order in which they make up the minimum. -/
  shapes : List Shape := []

namespace Gang

variable (g : Gang)

def shape (number : Nat) : Shape := g.shapes.getD number {}

def leaf : Queue := g.path.getLastD (.fallback none)

def isUnder (queue : QueueName) : Bool := g.path.any (·.name == queue)

/-- Its queue, or one above it, has quota by pool of something in this size. -/
def isPooled (size : Resources) : Bool :=
  g.path.any fun q => (q.guaranteedInPools ++ q.limitInPools).any (size.amount ·.resource > 0)

def ofRole (role : Nat) (n : Counts) : Counts := fun s => if (g.shape s).role = role then n s else 0

def succeeded : Nat := (g.shapes.map (·.succeeded)).sum

/-- How many members of a role the minimum needs, beside those that succeeded. As in Volcano, role
minimums that exceed the gang's are ignored. -/
def needsOf (role : Nat) : Nat :=
  if g.solo || g.roleMins.sum > g.min then 0
  else g.roleMins.getD role 0 - ((g.shapes.filter (·.role == role)).map (·.succeeded)).sum

/-- How many more it needs, of any role. -/
def needsOfAny : Nat :=
  if g.solo then 0 else g.min - g.succeeded - sumBelow g.needsOf g.roleMins.length

/-- The members that no role needs. -/
def unneeded (n : Counts) : Counts := fun s =>
  beyond (g.needsOf (g.shape s).role) (g.ofRole (g.shape s).role n) s

/-- How many more members these need to be at the minimum. -/
def shortfall (n : Counts) : Nat :=
  sumBelow (fun role =>
    g.needsOf role - sumBelow (g.ofRole role n) g.shapes.length) g.roleMins.length
    + (g.needsOfAny - sumBelow (g.unneeded n) g.shapes.length)

/-- The members that are units of their own: those above the minimum, or all of a solo gang. -/
def singles (n : Counts) : Counts := fun s =>
  if g.shortfall n = 0 then beyond g.needsOfAny (g.unneeded n) s else 0

/-- The members that make up the minimum. -/
def picked (n : Counts) : Counts := fun s => n s - g.singles n s

/-- It is not solo, and the members that succeeded are too few. -/
def hasMinimum : Bool := g.shortfall (fun _ => 0) > 0

def slots : Counts := fun s => (g.shape s).slots

def sizeOf (n : Counts) : Resources :=
  .total (g.shapes.zipIdx.map fun (shape, s) => shape.requests.times (n s))

/-- It is that of fixed slots, whichever members make the minimum up. -/
def minimumSize : Resources := g.sizeOf (g.picked g.slots)

/-- The size of each minimum in its demand. -/
def minimums : List Resources :=
  if g.solo then
    (g.shapes.filter (·.pool == 0)).flatMap fun shape => List.replicate shape.slots shape.requests
  else [g.minimumSize]

/-- What it declares for members that appear later. That ends once one has succeeded. -/
def promise : Resources := if g.succeeded = 0 then g.minResources else []

/-- What it counts for when the cluster is shared out. -/
def demand : Resources :=
  let slots : Counts := fun s => if (g.shape s).pool = 0 then g.slots s else 0
  if g.shapes.any (·.slots > 0) then (g.sizeOf slots).atLeast g.promise else []

end Gang

end Quiesce
