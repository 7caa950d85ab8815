import Quiesce.Spec.Cluster

/-! Which pool a pod is in, and which its gang may use. -/

namespace Quiesce.Cluster

variable (c : Cluster) (s : State)

def poolOfNode (node : Nat) : Nat := c.nodePools.getD node 0

def isPooled (p : Pod) : Bool := (c.gang p.gang).isPooled (c.requests p)

def poolOfPod (p : Pod) : Nat :=
  match p.status with
  | .waiting => p.triedIn
  | .claimed node | .bound node | .leaving node | .stuck node => c.poolOfNode node

/-- The one pool of a gang's placed members other than these, unless they are in none or several. -/
def poolOfGang (gang : Nat) (without : List Pod := []) : Option Nat :=
  let members := s.pods.filter fun p =>
    p.gang == gang && p.status.isPlaced && c.isPooled p && !without.any (·.uid == p.uid)
  match (members.map c.poolOfPod).eraseDups with
  | [pool] => some pool
  | _ => none

/-- The pools that some pending members may go to: that of their claim, and that of their gang.
Each member of a solo gang has a pool of its own. -/
def openPools (gang : Nat) (pods : List Pod) : List Nat :=
  (List.range c.poolCount).filter fun pool =>
    pods.all (fun p => !(p.status.isClaimed && c.isPooled p) || c.poolOfPod p == pool)
      && ((c.gang gang).solo || (c.poolOfGang s gang pods).all (· == pool))

/-- The pooled members all go to one pool that is open to them. -/
def keepsPool (start : Start) : Bool :=
  let pooled := (s.podsIn start).filter c.isPooled
  pooled.isEmpty || (c.openPools s start.gang pooled).any fun pool =>
    pooled.all fun p => (start.nodeOf p).all (c.poolOfNode · == pool)

/-- The pool to which Quiesce charges each unit. A minimum has none while its pooled slots have no
placed member of their shapes: any other could be evicted as surplus, and take the pool with it. -/
def poolsIn : UnitId → Option Nat
  | .minimum gang =>
    let g := c.gang gang
    let anchors (p : Pod) :=
      p.gang == gang && p.status.isPlaced && c.isPooled p && g.picked g.slots p.shape > 0
    if s.pods.any anchors then c.poolOfGang s gang else none
  | .single gang shape _ =>
    let g := c.gang gang
    if !g.isPooled (g.shape shape).requests then none
    else if g.solo then some (g.shape shape).pool
    else c.poolOfGang s gang

end Quiesce.Cluster
