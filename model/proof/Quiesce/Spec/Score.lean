import Quiesce.Spec.Run

/-! The ranking as a list of numbers, so that "better" is "less" in dictionary order.

No move depends on this file. -/

namespace Quiesce

/-- For each step of a `walk`: 0 and the weight of what it accepts, or 1 if it passes over. -/
def tally {α : Type} (covers : List α → α → Bool) (weight : α → Nat × Nat) :
    (ahead covered : List α) → List Nat
  | [], _ => []
  | p :: ahead, covered =>
    if covers covered p then
      0 :: (weight p).1 :: (weight p).2 :: tally covers weight ahead (p :: covered)
    else 1 :: 0 :: 0 :: tally covers weight ahead covered

/-- Of two rankings the better is the one that, at the first position where they differ, has a unit,
has more of the same minimum, or has moved the same claim more often. -/
def World.rankingScore (w : World) : List Nat :=
  let c := w.cluster
  tally (fun covered p => (c.placedUnits w.state).contains p.unit && c.admits covered p)
    (fun p => (c.shortfall w.state p.unit, w.movesLeft p.unit)) c.positions []

def World.partialGangs (w : World) : Nat :=
  (List.range w.cluster.gangs.length).countP (w.cluster.isPartial w.state)

/-- Releasing a partial gang may worsen the ranking, but only the outside makes another. -/
def World.score (w : World) : List Nat := w.partialGangs :: w.rankingScore

/-- Step `i` comes from outside, and changes what is declared or worsens the score. -/
def Run.Disturbed {rule : Rule} (run : Run rule) (i : Nat) : Prop :=
  let (w, w') := (run.world i, run.world (i + 1))
  run.event i = .outside ∧ ¬ (w'.cluster.declared = w.cluster.declared ∧ w'.score ≤ w.score)

end Quiesce
