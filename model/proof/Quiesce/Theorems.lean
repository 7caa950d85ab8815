import Quiesce.Examples
import Quiesce.Lemmas.Cache
import Quiesce.Lemmas.Step

/-! What Quiesce promises, for any number of resources, queues, gangs, nodes and pods.

The statements use only the definitions under `Spec/`. `Step`, in `Spec/Run.lean` and in
`Spec/Cache.lean`, names every premise. -/

namespace Quiesce

section Evictions

variable {rule : Rule}

/-- Quiesce's rule is one of those that the theorems below are about. -/
theorem quiesce_keeps_the_order : Rule.quiesce.KeepsTheOrder := fun _ _ => List.not_mem_nil

/-- The ranking leaves nobody out. -/
theorem every_placed_unit_has_a_standing {c : Cluster} {s unit} (placed : unit ∈ c.placedUnits s) :
    ∃ p ∈ c.ranking s, p.unit = unit := by
  simpa using Cluster.has_standing (List.contains_iff_mem.mpr placed)

/-- Every claim, move and release leaves fewer partial gangs, or as many and a better ranking. -/
theorem every_eviction_improves (keeps : rule.KeepsTheOrder) {w event w'}
    (step : Step rule w event w') (evicts : event.evicts) : w'.score < w.score :=
  step.score_lt keeps evicts

/-- Nothing else that the system does by itself undoes that. -/
theorem only_the_outside_worsens (keeps : rule.KeepsTheOrder) {w event w'}
    (step : Step rule w event w') (own : event ≠ .outside) : w'.score ≤ w.score :=
  step.score_le keeps own

/-- **No livelock.** A run with finitely many outside changes has finitely many evictions. -/
theorem evictions_stop (keeps : rule.KeepsTheOrder) (run : Run rule)
    (outsideStops : Finitely fun i => run.event i = .outside) :
    Finitely fun i => (run.event i).evicts := by
  obtain ⟨n, own⟩ := outsideStops
  obtain ⟨m, level⟩ := falls_finitely (fun i => (run.world i).score) n
    (fun i hi => (run.step i).length_score (own i hi))
    (fun i hi => only_the_outside_worsens keeps (run.step i) (own i hi))
  exact ⟨m, fun i hi evicts => level i hi (every_eviction_improves keeps (run.step i) evicts)⟩

/-- The same, said of pods and not of events: from some point on, no placed pod loses its place. -/
theorem placed_pods_stay (keeps : rule.KeepsTheOrder) (run : Run rule)
    (outsideStops : Finitely fun i => run.event i = .outside) :
    Finitely fun i => ¬ (run.world i).state.placedPods ⊆ (run.world (i + 1)).state.placedPods := by
  have ⟨m, calm⟩ := evictions_stop keeps run outsideStops
  have ⟨n, own⟩ := outsideStops
  exact ⟨n + m, fun i _ lost =>
    lost ((run.step i).placed_stay (own i (by omega)) (calm i (by omega)))⟩

/-- **No mutual reclaim.** Two gangs do not take each other's room for ever. -/
theorem no_mutual_reclaim (keeps : rule.KeepsTheOrder) (run : Run rule)
    (outsideStops : Finitely fun i => run.event i = .outside) (a b : Nat) :
    Finitely fun i => run.Takes a b i ∨ run.Takes b a i := by
  have ⟨n, calm⟩ := evictions_stop keeps run outsideStops
  refine ⟨n, fun i hi takes => calm i hi ?_⟩
  rcases takes with ⟨_, is | is, _⟩ | ⟨_, is | is, _⟩ <;> simp [is, Event.evicts]

/-- The rule does allow reclaim. -/
theorem some_run_reclaims :
    ∃ run : Run .quiesce, (∀ i, run.event i ≠ .outside) ∧ run.Takes 1 0 0 :=
  ⟨Example.reclaim, fun | 0 | 1 | 2 | _ + 3 => nofun, Example.second, .inl rfl, rfl, by decide⟩

/-- It is not enough that only starving gangs reclaim: with whole gangs as victims, two of them take
each other's room for ever, with no outside change at all. -/
theorem starving_only_loops :
    ∃ run : Run .starvingOnly, (∀ i, run.event i ≠ .outside)
      ∧ ¬ Finitely (run.Takes 0 1) ∧ ¬ Finitely (run.Takes 1 0) :=
  ⟨Example.loop, fun _ => Example.loopEvent_ne_outside _,
    fun ⟨n, stops⟩ => stops _ (by omega) (Example.loop_takes n).2,
    fun ⟨n, stops⟩ => stops _ (by omega) (Example.loop_takes n).1⟩

end Evictions

namespace Deletion

variable {store : Store} {w w' : World}

/-- **No deleted pod is scheduled.** Once a deletion has been learnt, by event, relist or 404, that
UID is never bound, given room or evicted, whatever the lag and across relists and restarts. -/
theorem deleted_pods_are_never_scheduled (reached : Reachable store w) {act pod}
    (step : Step store w (.acts act pod) w') : pod ∉ w.learnt := by
  cases step with | act inCache => exact fun learnt => (reached.invariant.learnt _ learnt).1 inCache

/-- A write lands on the pod that it was meant for or on none, however late it is. -/
theorem no_write_lands_on_a_namesake (reached : Reachable store w) {write pod}
    (step : Step store w (.lands write pod) w') : pod = write.pod := by
  cases step with | land sent accepted => exact accepted.2.2 (reached.invariant.pinned _ sent)

/-- A 404 can overtake the watch, which then still shows the pod alive. -/
theorem some_deletion_is_learnt_early :
    ∃ store w pod, Reachable store w ∧ pod ∈ w.learnt ∧ store.tells w.watched (.seen pod) :=
  have ⟨w, early⟩ := Example.late_event
  ⟨_, w, _, early⟩

end Deletion

end Quiesce
