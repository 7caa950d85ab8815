import Lean.Data.Json.FromToJson
import Lean.Data.Json.Parser
import Lean.Data.Json.Printer
import Lean.Elab.Deriving.FromToJson
import Quiesce.Spec.Rule

/-! Lean's side of the differential test. Each line of input is a `Question` in JSON, and each line
of output its `Answer`. -/

open Lean (FromJson ToJson Json fromJson? toJson)
open Quiesce

instance : FromJson QueueName := ⟨fun json => .named <$> fromJson? json⟩

deriving instance FromJson for Queue, Shape, Gang, Status, Pod, WholeRun, State, Start, Claim
deriving instance ToJson for QueueName, Round, Clause

structure Question where
  /-- The declared ones. -/
  queues : List Queue
  nodes : List Resources
  /-- Each after the number of the queue that it names, from which its path is worked out. -/
  gangs : List (Nat × Gang)
  state : State
  starts : List Start
  claims : List Claim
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
  deriving ToJson

def Question.answer (q : Question) : Answer :=
  let gangs := q.gangs.map fun (queue, g) => { g with path := Tree.path q.queues queue }
  let c : Cluster := { queues := Tree.of q.queues, nodes := q.nodes, gangs }
  let positions := c.positions
  let ranking := c.ranking q.state positions
  { standings := ranking.map fun { unit, round, .. } =>
      { round
        gang := unit.gang
        surplus := c.isSurplus unit
        shortfall := c.shortfall q.state unit
        pods := ((c.podsOf q.state unit).map (·.uid)).mergeSort
        guarantor := Cluster.guarantor positions ranking unit
        isOverShare := c.isOverShare ranking unit }
    starts := q.starts.map (c.startBreaches q.state)
    claims := q.claims.map (c.claimBreaches q.state · positions) }

def main : IO Unit := do
  let (input, output) := (← IO.getStdin, ← IO.getStdout)
  repeat
    let line ← input.getLine
    if line.isEmpty then break
    let question : Question ← IO.ofExcept (Json.parse line >>= fromJson?)
    output.putStrLn (toJson question.answer).compress
    output.flush
