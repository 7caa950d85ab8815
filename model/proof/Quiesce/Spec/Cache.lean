/-! The scheduler's cache of pods, between a store that changes and writes that are in flight. -/

namespace Quiesce.Deletion

abbrev Uid := Nat

/-- The whole history of the API server's pods. Pods come and go in any number and any order. -/
structure Store where
  /-- Whether a pod exists at a resource version. -/
  has : (version : Nat) → Uid → Prop
  /-- Any number of UIDs may share a name. -/
  name : Uid → String
  uidsAreNotReused : ∀ {a b c uid}, has a uid → has c uid → a ≤ b → b ≤ c → has b uid

/-- What the scheduler is told. -/
inductive News
  | seen (uid : Uid)
  | gone (uid : Uid)
  | listed (uids : List Uid)
  /-- The answer to a write, which can overtake the watch. -/
  | notFound (uid : Uid)

/-- Whether the watch could say this as of a version. -/
def Store.tells (store : Store) (version : Nat) : News → Prop
  | .seen uid => store.has version uid
  | .gone uid => ¬ store.has version uid ∧ ∃ earlier ≤ version, store.has earlier uid
  | .listed uids => ∀ uid, uid ∈ uids ↔ store.has version uid
  | .notFound _ => False

structure Cache where
  pods : List Uid := []
  /-- Pods that an answer reported gone, until the watch agrees. Its late events revive nothing. -/
  deleted : List Uid := []

def Cache.handle (cache : Cache) : News → Cache
  | .seen uid => if uid ∈ cache.deleted then cache else { cache with pods := uid :: cache.pods }
  | .gone uid => ⟨cache.pods.filter (· ≠ uid), cache.deleted.filter (· ≠ uid)⟩
  | .listed uids => ⟨uids.filter (· ∉ cache.deleted), cache.deleted.filter (· ∈ uids)⟩
  | .notFound uid =>
    if uid ∈ cache.pods then ⟨cache.pods.filter (· ≠ uid), uid :: cache.deleted⟩ else cache

/-- The deletions that the scheduler learns of: by event, relist or 404. -/
def Cache.learns (cache : Cache) : News → List Uid
  | .seen _ => []
  | .gone uid | .notFound uid => [uid]
  | .listed uids => cache.pods.filter (· ∉ uids)

inductive Act
  | bind | giveRoom | evict

structure Write where
  act : Act
  /-- The pod that it is meant for, to whose name it is addressed. -/
  pod : Uid
  /-- It carries the UID as a precondition. -/
  pinned : Bool

/-- The API server finds a pod by its name, and then checks the precondition. -/
def Store.accepts (store : Store) (version : Nat) (write : Write) (pod : Uid) : Prop :=
  store.has version pod ∧ store.name pod = store.name write.pod ∧ (write.pinned → pod = write.pod)

structure World where
  /-- The store's version. -/
  now : Nat := 0
  /-- The version that the watch has reached. It may be any distance behind. -/
  watched : Nat := 0
  cache : Cache := {}
  /-- Every write so far. Each may land at any time, more than once, or never. -/
  sent : List Write := []
  /-- Those whose answers the present scheduler would hear. -/
  awaited : List Write := []
  /-- The 404s that are on their way. -/
  answers : List Uid := []
  /-- Every deletion learnt, by this scheduler or an earlier one. No step reads it. -/
  learnt : List Uid := []

def World.hear (w : World) (news : News) : World :=
  { w with cache := w.cache.handle news, learnt := w.cache.learns news ++ w.learnt }

inductive Event
  | other
  | acts (act : Act) (pod : Uid)
  | lands (write : Write) (pod : Uid)

inductive Step (store : Store) : World → Event → World → Prop
  | storeChanges {w} : Step store w .other { w with now := w.now + 1 }
  /-- An event or a list arrives. Any number of events may have been lost or repeated. -/
  | watch {w version news}
      (inOrder : w.watched ≤ version) (past : version ≤ w.now)
      (truthful : store.tells version news) :
      Step store w .other { w.hear news with watched := version }
  | act {w act pod}
      (inCache : pod ∈ w.cache.pods) :
      Step store w (.acts act pod)
        { w with sent := ⟨act, pod, true⟩ :: w.sent, awaited := ⟨act, pod, true⟩ :: w.awaited }
  | land {w write pod}
      (sent : write ∈ w.sent) (accepted : store.accepts w.now write pod) :
      Step store w (.lands write pod) w
  | miss {w write}
      (awaited : write ∈ w.awaited) (missing : ∀ pod, ¬ store.accepts w.now write pod) :
      Step store w .other { w with answers := write.pod :: w.answers }
  /-- Answers arrive in any order, however late. -/
  | answer {w pod}
      (onItsWay : pod ∈ w.answers) :
      Step store w .other (w.hear (.notFound pod))
  /-- The successor knows nothing, and its first list is no older than its start. -/
  | restart {w} :
    Step store w .other { w with watched := w.now, cache := {}, awaited := [], answers := [] }

inductive Reachable (store : Store) : World → Prop
  | first : Reachable store {}
  | next {w event w'} : Reachable store w → Step store w event w' → Reachable store w'

end Quiesce.Deletion
