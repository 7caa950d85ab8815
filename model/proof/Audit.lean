import Lean.Elab.Command
import Lean.Util.CollectAxioms
import Quiesce.Theorems

/-! Prints the axioms of each theorem in `Quiesce/Theorems.lean`, and fails if any is not one of
Lean's own three. `sorry` and `native_decide` both show up as axioms. -/

open Lean in
run_cmd do
  let env ← getEnv
  let some module := env.getModuleIdx? `Quiesce.Theorems | throwError "the theorems are missing"
  let promises := env.header.moduleData[module.toNat]!.constNames.filter (!·.isInternalDetail)
  if promises.isEmpty then throwError "there are no theorems"
  for name in promises.qsort Name.lt do
    let axioms := (← collectAxioms name).qsort Name.lt
    IO.println s!"{name}: {axioms.toList}"
    unless axioms.all [``propext, ``Classical.choice, ``Quot.sound].contains do
      throwError "{name} rests on an axiom that is not Lean's own: {axioms.toList}"
