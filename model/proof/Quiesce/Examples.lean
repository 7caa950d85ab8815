import Quiesce.Spec.Cache
import Quiesce.Spec.Score

/-! Concrete runs, which Lean's kernel checks by running the definitions. -/

namespace Quiesce.Example

/-- One node of two GPUs. Two queues, each with a gang of two members that ask for one GPU each.
The second queue is guaranteed both GPUs. -/
def cluster : Cluster :=
  let queues : List Queue := [{ name := .named 1 }, { name := .named 2, guaranteed := [2] }]
  let gang (queue : Nat) : Gang :=
    { path := Tree.path queues queue, min := 2, shapes := [{ requests := [1], slots := 2 }] }
  { queues := Tree.of queues, nodes := [[2]], gangs := [gang 1, gang 2] }

/-- The same without the guarantee, so that neither gang fits in its queue's fair share. -/
def equals : Cluster :=
  let queues : List Queue := [{ name := .named 1 }, { name := .named 2 }]
  { cluster with
    queues := Tree.of queues
    gangs := cluster.gangs.mapIdx fun i gang => { gang with path := Tree.path queues (i + 1) } }

def world (c : Cluster) (first second : Status) : World :=
  let pod (uid gang : Nat) (status : Status) : Pod := { uid, gang, status }
  ⟨c, { pods := [pod 0 0 first, pod 1 0 first, pod 2 1 second, pod 3 1 second] }, fun _ => 0⟩

def first : Claim := { gang := 0, places := [(0, 0), (1, 0)], taken := [2, 3] }

def second : Claim := { gang := 1, places := [(2, 0), (3, 0)], taken := [0, 1] }

/-- The second gang reclaims from the first, whose pods exit and are re-created, and is bound. -/
def reclaim : Run .quiesce where
  world
    | 0 => world cluster (.bound 0) .waiting
    | 1 => world cluster (.leaving 0) (.claimed 0)
    | 2 => world cluster .waiting (.claimed 0)
    | _ + 3 => world cluster .waiting (.bound 0)
  event
    | 0 => .claim second
    | 2 => .start second.toStart
    | 1 | _ + 3 => .background
  step
    | 0 => .claim (by decide +kernel) fun _ _ => rfl
    | 1 => .background {}
    | 2 => .start (by decide +kernel)
    | _ + 3 => .background {}

def loopWorld : Fin 6 → World
  | 0 => world equals (.bound 0) .waiting
  | 1 => world equals (.leaving 0) (.claimed 0)
  | 2 => world equals .waiting (.claimed 0)
  | 3 => world equals .waiting (.bound 0)
  | 4 => world equals (.claimed 0) (.leaving 0)
  | 5 => world equals (.claimed 0) .waiting

def loopEvent : Fin 6 → Event
  | 0 => .claim second
  | 2 => .start second.toStart
  | 3 => .claim first
  | 5 => .start first.toStart
  | 1 | 4 => .background

theorem loopStep : ∀ i, Step .starvingOnly (loopWorld i) (loopEvent i) (loopWorld (i + 1))
  | 0 | 3 => .claim (by decide +kernel) fun _ _ => rfl
  | 1 | 4 => .background {}
  | 2 | 5 => .start (by decide +kernel)

/-- Each gang in turn starves, and evicts the other whole. -/
def loop : Run .starvingOnly where
  world i := loopWorld (.ofNat 6 i)
  event i := loopEvent (.ofNat 6 i)
  step i := by
    have next : Fin.ofNat 6 (i + 1) = Fin.ofNat 6 i + 1 := Fin.ext (by simp [Fin.val_add])
    exact next ▸ loopStep _

theorem loopEvent_ne_outside : ∀ i, loopEvent i ≠ .outside
  | 0 | 1 | 2 | 3 | 4 | 5 => nofun

theorem loop_takes (n : Nat) : loop.Takes 1 0 (6 * n) ∧ loop.Takes 0 1 (6 * n + 3) := by
  have zero : Fin.ofNat 6 (6 * n) = 0 := Fin.ext (by simp)
  have three : Fin.ofNat 6 (6 * n + 3) = 3 := Fin.ext (show (6 * n + 3) % 6 = 3 by omega)
  simp only [Run.Takes, loop, zero, three]
  exact ⟨⟨second, .inl rfl, rfl, by decide⟩, first, .inl rfl, rfl, by decide⟩

/-- Quiesce's rule stops that loop at its first claim, and for one reason. -/
example : equals.claimBreaches (loopWorld 0).state second = [.outranks] := by decide +kernel

/-- The node is in pool 1, and both queues are guaranteed two GPUs in pool 2. The gang `favoured` is
charged to that, and the other to the node's pool. -/
def pooled (favoured : Nat) (first second : Status) : World :=
  let queue (number : Nat) : Queue := { name := .named number, guaranteedInPools := [⟨0, 2, 2⟩] }
  let queues := [queue 1, queue 2]
  let w := world { cluster with
    queues := Tree.of queues
    gangs := cluster.gangs.mapIdx fun i gang => { gang with path := Tree.path queues (i + 1) }
    poolCount := 3
    nodePools := [1]
    poolOf := fun unit => if unit.gang = favoured then some 2 else some 1 } first second
  { w with state.pods := w.state.pods.map ({ · with triedIn := 1 }) }

def rechargeWorld : Fin 8 → World
  | 0 => pooled 1 (.bound 0) .waiting
  | 1 => pooled 1 (.leaving 0) (.claimed 0)
  | 2 => pooled 1 .waiting (.claimed 0)
  | 3 => pooled 1 .waiting (.bound 0)
  | 4 => pooled 0 .waiting (.bound 0)
  | 5 => pooled 0 (.claimed 0) (.leaving 0)
  | 6 => pooled 0 (.claimed 0) .waiting
  | 7 => pooled 0 (.bound 0) .waiting

def rechargeEvent : Fin 8 → Event
  | 0 => .claim second
  | 2 => .start second.toStart
  | 4 => .claim first
  | 6 => .start first.toStart
  | 1 | 5 => .background
  | 3 | 7 => .choose

theorem rechargeStep :
    ∀ i, Step ⟨[.fixedCharge]⟩ (rechargeWorld i) (rechargeEvent i) (rechargeWorld (i + 1))
  | 0 | 4 => .claim (by decide +kernel) fun _ _ => rfl
  | 1 | 5 => .background {}
  | 2 | 6 => .start (by decide +kernel)
  | 3 => .choose (poolOf := (rechargeWorld 4).cluster.poolOf) (by decide +kernel)
  | 7 => .choose (poolOf := (rechargeWorld 0).cluster.poolOf) (by decide +kernel)

/-- Each gang in turn is ranked in the pool of its guarantee, and then charged to the other. -/
def recharge : Run ⟨[.fixedCharge]⟩ where
  world i := rechargeWorld (.ofNat 8 i)
  event i := rechargeEvent (.ofNat 8 i)
  step i := by
    have next : Fin.ofNat 8 (i + 1) = Fin.ofNat 8 i + 1 := Fin.ext (by simp [Fin.val_add])
    exact next ▸ rechargeStep _

theorem rechargeEvent_ne_outside : ∀ i, rechargeEvent i ≠ .outside
  | 0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 => nofun

theorem recharge_takes (n : Nat) : recharge.Takes 1 0 (8 * n) ∧ recharge.Takes 0 1 (8 * n + 4) := by
  have zero : Fin.ofNat 8 (8 * n) = 0 := Fin.ext (by simp)
  have four : Fin.ofNat 8 (8 * n + 4) = 4 := Fin.ext (show (8 * n + 4) % 8 = 4 by omega)
  simp only [Run.Takes, recharge, zero, four]
  exact ⟨⟨second, .inl rfl, rfl, by decide⟩, first, .inl rfl, rfl, by decide⟩

/-- Ranked in the pool that it would have, the second gang does not outrank the first. -/
example :
    let ⟨c, s, _⟩ := rechargeWorld 0
    (c.withPools (c.poolsIn (s.withPlaced second.toStart))).claimBreaches s second
      = [.outranks] := by decide +kernel

/-- A gang of a leader and a worker that has run whole, on a node of `gpus`, and lost its leader. -/
def degraded (gpus : Nat) : World :=
  let shapes := [{ requests := [1], slots := 1 }, { requests := [1], slots := 2, role := 1 }]
  let gang : Gang := { path := Tree.path [] 0, min := 2, roleMins := [1], shapes }
  let pods := [
    { uid := 0, gang := 0 },
    { uid := 1, gang := 0, shape := 1, status := .bound 0 },
    { uid := 2, gang := 0, shape := 1 }]
  let cluster := { queues := Tree.of [], nodes := [[gpus]], gangs := [gang] }
  ⟨cluster, { pods, wholeRuns := [(0, ⟨2, 2⟩)] }, fun _ => 0⟩

/-- Not every start improves the ranking: a second worker may be bound, and changes nothing. -/
example :
    let (w, start) := (degraded 2, Start.mk 0 [(2, 0)])
    w.cluster.startBreaches w.state start = []
      ∧ { w with state := w.state.afterStart start }.score = w.score := by decide +kernel

/-- A stranded gang may not evict its own worker to make room for its leader. -/
example :
    let (w, claim) := (degraded 1, { gang := 0, places := [(0, 0)], taken := [0, 1] : Claim })
    w.cluster.isStranded w.state 0
      ∧ w.cluster.claimBreaches w.state claim = [.standing, .priority] := by decide +kernel

/-- Each pod is a gang of its own. The first queue's two run under a budget that wants one of them
kept, and that is never seen to allow anything but one eviction. -/
def budgeted (first second : Status × Seen) (third fourth : Status) : World :=
  let cluster := { cluster with
    gangs := cluster.gangs.map ({ · with solo := true, min := 1 })
    disruptionBudgets := [{ selector := [0], desiredHealthy := 1 }] }
  let covered (uid : Nat) (it : Status × Seen) : Pod :=
    { uid, gang := 0, status := it.1, seen := it.2, traits := { labels := [0] } }
  let pods := [covered 0 first, covered 1 second,
    { uid := 2, gang := 1, status := third }, { uid := 3, gang := 1, status := fourth }]
  ⟨cluster, { pods, disruptionsAllowed := [1] }, fun _ => 0⟩

def lastPod : Claim := { gang := 1, places := [(3, 0)], taken := [0] }

/-- One pod is evicted and exits, and then the other, since the budget still seems to allow that. -/
def overdraw : Run ⟨[.desiredHealthy]⟩ where
  world
    | 0 => budgeted (.bound 0, .running) (.bound 0, .running) .waiting .waiting
    | 1 => budgeted (.bound 0, .running) (.leaving 0, .running) (.claimed 0) .waiting
    | 2 => budgeted (.bound 0, .running) (.waiting, .pending) (.claimed 0) .waiting
    | _ + 3 => budgeted (.leaving 0, .running) (.waiting, .pending) (.claimed 0) (.claimed 0)
  event
    | 0 => .claim { gang := 1, places := [(2, 0)], taken := [1] }
    | 2 => .claim lastPod
    | 1 | _ + 3 => .background
  step
    | 0 | 2 => .claim (by decide +kernel) fun _ _ => rfl
    | 1 | _ + 3 => .background {}

/-- There is room for both gangs, but the second avoids the first. -/
def avoiding (first second : Status) : World :=
  let w := world { cluster with nodes := [[4]], topology := [[(0, 0)]] } first second
  let traits (p : Pod) : Traits :=
    if p.gang = 0 then { labels := [0] } else { antiAffinity := [⟨[0], 0⟩] }
  { w with state.pods := w.state.pods.map fun p => { p with traits := traits p } }

/-- The second gang evicts the first, whose new pods are bound before it is. -/
def overtake : Run ⟨[.claimed]⟩ where
  world
    | 0 => avoiding (.bound 0) .waiting
    | 1 => avoiding (.leaving 0) (.claimed 0)
    | 2 => avoiding .waiting (.claimed 0)
    | _ + 3 => avoiding (.bound 0) (.claimed 0)
  event
    | 0 => .claim second
    | 2 => .start first.toStart
    | 1 | _ + 3 => .background
  step
    | 0 => .claim (by decide +kernel) fun _ _ => rfl
    | 2 => .start (by decide +kernel)
    | 1 | _ + 3 => .background {}

/-- Quiesce's rule allows the first claim of both runs, and forbids their third step. -/
example :
    let claim (w : World) := w.cluster.claimBreaches w.state
    let start (w : World) := w.cluster.startBreaches w.state
    claim (overdraw.world 0) { gang := 1, places := [(2, 0)], taken := [1] } = []
      ∧ claim (overdraw.world 2) lastPod = [.desiredHealthy]
      ∧ claim (overtake.world 0) second = []
      ∧ start (overtake.world 2) first.toStart = [.claimed] := by decide +kernel

open Deletion in
/-- Pod 7 exists at version 0 alone, and its namesake 8 ever after. -/
def store : Store where
  has version uid := version = 0 ∧ uid = 7 ∨ version > 0 ∧ uid = 8
  name _ := "worker-0"
  uidsAreNotReused := by grind

open Deletion in
/-- The scheduler binds pod 7, hears a 404, and then a late event that shows the pod alive. -/
theorem late_event : ∃ w, Reachable store w ∧ 7 ∈ w.learnt ∧ store.tells w.watched (.seen 7) := by
  have seen : store.tells 0 (.seen 7) := .inl ⟨rfl, rfl⟩
  have run := Reachable.first (store := store)
    |>.next (.watch (Nat.le_refl _) (Nat.le_refl _) seen)
    |>.next (.act (act := .bind) (pod := 7) (by decide))
    |>.next .storeChanges
    |>.next (.miss List.mem_cons_self
      (by simp +contextual [Store.accepts, store, Deletion.World.hear]))
    |>.next (.answer List.mem_cons_self)
    |>.next (.watch (Nat.le_refl _) (by decide) seen)
  exact ⟨_, run, by decide, seen⟩

/-- A write that is not pinned would land on the namesake. -/
example : store.accepts 1 ⟨.evict, 7, false⟩ 8 := by simp [Deletion.Store.accepts, store]

end Quiesce.Example
