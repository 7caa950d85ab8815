import Quiesce.Spec.Cache

/-! The invariant behind `deleted_pods_are_never_scheduled`. -/

namespace Quiesce.Deletion

variable {store : Store} {w w' : World} {uid : Uid} {a b : Nat}

def Store.Created (store : Store) (version : Nat) (uid : Uid) : Prop :=
  ∃ v ≤ version, store.has v uid

def Store.Deleted (store : Store) (version : Nat) (uid : Uid) : Prop :=
  ∀ v ≥ version, ¬ store.has v uid

theorem Store.Created.later (h : store.Created a uid) (le : a ≤ b) : store.Created b uid :=
  have ⟨v, hv, has⟩ := h
  ⟨v, Nat.le_trans hv le, has⟩

theorem Store.Deleted.later (h : store.Deleted a uid) (le : a ≤ b) : store.Deleted b uid :=
  fun v hv => h v (Nat.le_trans le hv)

theorem Store.Created.deleted (h : store.Created a uid) (missing : ¬ store.has a uid) :
    store.Deleted a uid :=
  have ⟨_, before, had⟩ := h
  fun _ after has => missing (store.uidsAreNotReused had has before after)

structure Invariant (store : Store) (w : World) : Prop where
  lags : w.watched ≤ w.now
  created : ∀ uid, uid ∈ w.cache.pods ∨ uid ∈ w.cache.deleted → store.Created w.watched uid
  /-- Either the watch is past the deletion, or the tombstone is still there. -/
  learnt : ∀ uid ∈ w.learnt, uid ∉ w.cache.pods ∧ store.Deleted w.now uid
    ∧ (store.Deleted w.watched uid ∨ uid ∈ w.cache.deleted)
  awaited : ∀ write ∈ w.awaited, write.pod ∈ w.cache.pods ∨ write.pod ∈ w.learnt
  answers : ∀ uid ∈ w.answers, store.Deleted w.now uid ∧ (uid ∈ w.cache.pods ∨ uid ∈ w.learnt)
  tombstones : ∀ uid ∈ w.cache.deleted, uid ∈ w.learnt
  pinned : ∀ write ∈ w.sent, write.pinned

theorem Invariant.watch (h : Invariant store w) {version : Nat} {news : News}
    (inOrder : w.watched ≤ version)
    (past : version ≤ w.now) (truthful : store.tells version news) :
    Invariant store { w.hear news with watched := version } := by
  have (uid) (h : store.Created w.watched uid) := h.later inOrder
  have (uid) (h : store.Deleted w.watched uid) := h.later inOrder
  have (uid) (h : store.Deleted version uid) := h.later past
  have (uid) (h : store.Deleted version uid) := h version (Nat.le_refl _)
  have (uid) (h : store.has version uid) : store.Created version uid := ⟨_, Nat.le_refl _, h⟩
  have (uid) (h : store.Created version uid) := h.deleted
  obtain ⟨_, _, _, _, _, _, _⟩ := h
  cases news with
  | notFound => cases truthful
  | seen uid =>
    have : store.has version uid := truthful
    constructor <;> simp only [World.hear, Cache.handle, Cache.learns] <;> grind
  | gone uid =>
    have ⟨_, (_ : store.Created version uid)⟩ := truthful
    constructor <;> simp only [World.hear, Cache.handle, Cache.learns] <;> grind
  | listed uids =>
    have : ∀ uid, uid ∈ uids ↔ store.has version uid := truthful
    constructor <;> simp only [World.hear, Cache.handle, Cache.learns] <;> grind

theorem Invariant.step (h : Invariant store w) {event : Event} (step : Step store w event w') :
    Invariant store w' := by
  have ⟨lags, created, learnt, awaited, answers, _, _⟩ := h
  cases step with
  | watch inOrder past truthful => exact h.watch inOrder past truthful
  | land => exact h
  | storeChanges =>
    have (uid) (h : store.Deleted w.now uid) := h.later (Nat.le_succ _)
    constructor <;> grind
  | act | restart => constructor <;> grind
  | answer => constructor <;> simp only [World.hear, Cache.handle, Cache.learns] <;> grind
  | @miss write mem missing =>
    have : store.Deleted w.now write.pod := (awaited write mem).elim
      (fun known => ((created _ (.inl known)).later lags).deleted fun has =>
        missing _ ⟨has, rfl, fun _ => rfl⟩)
      fun known => (learnt _ known).2.1
    constructor <;> grind

theorem Reachable.invariant (h : Reachable store w) : Invariant store w := by
  induction h with
  | first => constructor <;> simp
  | next _ step ih => exact ih.step step

end Quiesce.Deletion
