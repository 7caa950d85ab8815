import Lean.Data.Json.FromToJson
import Lean.Data.Json.Parser
import Lean.Data.Json.Printer
import Lean.Elab.Deriving.FromToJson
import Quiesce.Spec.Cache
import Quiesce.Spec.Score

/-! Lean's side of the differential test. Each line of input is a `Question` in JSON, and each line
of output its `Answer`. With the argument `cache`, each line is a list of `News`, and its answer the
cache after each of them. -/

open Lean (FromJson ToJson Json fromJson? toJson)
open Quiesce

instance : FromJson QueueName := ⟨fun json => .named <$> fromJson? json⟩

deriving instance FromJson for InPool, Queue, Shape, Gang, HostPort, PodTerm, Traits, Resident
deriving instance FromJson for DisruptionBudget, Status, Seen, Pod, WholeRun, State, Start, Claim
deriving instance FromJson for Deletion.News
deriving instance ToJson for QueueName, Round, Clause, Deletion.Cache

structure Question where
  /-- The declared ones. -/
  queues : List Queue
  nodes : List Resources
  /-- Each after the number of the queue that it names, from which its path is worked out. -/
  gangs : List (Nat × Gang)
  topology : Topology
  disruptionBudgets : List DisruptionBudget
  poolCount : Nat
  nodePools : List Nat
  state : State
  starts : List Start
  claims : List Claim
  asksForGains : Bool
  deriving FromJson

structure Standing where
  gang : Nat
  surplus : Bool
  round : Round
  shortfall : Nat
  pods : List Nat
  guarantor : Option QueueName
  isOverShare : Bool
  deriving ToJson

structure Answer where
  /-- Best first. -/
  standings : List Standing
  /-- The clauses that each move breaks. It is allowed if there are none. -/
  starts : List (List Clause)
  claims : List (List Clause)
  /-- For each partial gang, the clauses that releasing it breaks. -/
  releases : List (Nat × List Clause)
  /-- Whether each start, then each claim, would leave the ranking better (1) or worse (-1). -/
  gains : List Int
  /-- Whether each start, then each claim, leaves every placed unit the pool that it had. -/
  keepsCharges : List Bool
  deriving ToJson

/-- With the members of a start tried in the pools of their nodes. -/
def tried (c : Cluster) (s : State) (start : Start) : State :=
  { s with pods := s.pods.map fun p =>
      match (start.nodeOf p).filter fun _ => c.isPooled p with
      | none => p
      | some node =>
        let (g, pool) := (c.gang p.gang, c.poolOfNode node)
        let shape := if g.solo then p.shape - (g.shape p.shape).pool + pool else p.shape
        { p with triedIn := pool, shape } }

def Question.answer (q : Question) : Answer :=
  let gangs := q.gangs.map fun (queue, g) => { g with path := Tree.path q.queues queue }
  let c : Cluster := { q with queues := Tree.of q.queues, gangs }
  let charged (s : State) := c.withPools (c.poolsIn s)
  let (c, positions) := (charged q.state, c.positions)
  let before := tried c q.state
  let counted (start : Start) := (before start).withPlaced start
  let afterStart (start : Start) := (before start).afterStart start
  let afterClaim (claim : Claim) := (before claim.toStart).afterClaim claim
  -- Whether, in `s`, the pools of one state may be changed to those of another.
  let mayChoose (s old new : State) := ((charged old).chargeBreaches s (c.poolsIn new)).isEmpty
  let ranking := c.ranking q.state positions
  let score (s : State) := World.rankingScore ⟨charged s, s, fun _ => 0⟩
  let gain (after : State) : Int :=
    let (old, new) := (score q.state, score after)
    if new < old then 1 else if old < new then -1 else 0
  { standings := ranking.map fun { unit, round, .. } =>
      { round
        gang := unit.gang
        surplus := c.isSurplus unit
        shortfall := c.shortfall q.state unit
        pods := ((c.podsOf q.state unit).map (·.uid)).mergeSort
        guarantor := c.guarantor positions ranking unit
        isOverShare := c.isOverShare ranking unit }
    starts := q.starts.map fun start => c.startBreaches (before start) start
    claims := q.claims.map fun claim =>
      (charged (counted claim.toStart)).claimBreaches (before claim.toStart) claim positions
    releases := ((List.range gangs.length).filter (c.isPartial q.state)).map fun gang =>
      (gang, c.budgetBreaches q.state (·.isBoundIn gang))
    gains := if !q.asksForGains then [] else
      (q.starts.map afterStart ++ q.claims.map afterClaim).map gain
    keepsCharges := if q.poolCount = 1 then [] else
      q.starts.map (fun start => mayChoose q.state q.state (afterStart start))
        ++ q.claims.map fun claim => mayChoose q.state q.state (counted claim.toStart)
          && mayChoose (afterClaim claim) (counted claim.toStart) (afterClaim claim) }

def caches (cache : Deletion.Cache) : List Deletion.News → List Deletion.Cache
  | [] => []
  | news :: later => cache.handle news :: caches (cache.handle news) later

def serve {α β : Type} [FromJson α] [ToJson β] (answer : α → β) : IO Unit := do
  let (input, output) := (← IO.getStdin, ← IO.getStdout)
  repeat
    let line ← input.getLine
    if line.isEmpty then break
    let question ← IO.ofExcept (Json.parse line >>= fromJson?)
    output.putStrLn (toJson (answer question)).compress
    output.flush

def main (arguments : List String) : IO Unit :=
  if arguments = ["cache"] then serve (caches {}) else serve Question.answer
