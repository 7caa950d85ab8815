import Quiesce.Spec.Resources

/-! Pods that cannot run beside each other, however much room there is. -/

namespace Quiesce

/-- The labels that a pod must all have. Its namespace is one, and so is any other test of it. -/
abbrev Selector := List Nat

structure HostPort where
  number : Nat
  protocol : Nat := 0
  /-- None is every address. -/
  address : Option Nat := none
  deriving DecidableEq

def HostPort.overlaps (a b : HostPort) : Bool :=
  a.number = b.number && a.protocol = b.protocol
    && (a.address.isNone || b.address.isNone || a.address = b.address)

/-- Some pods, and the node label whose value says which of them are near. -/
structure PodTerm where
  selector : Selector
  topologyKey : Nat
  deriving DecidableEq

/-- All that other pods and disruption budgets see of a pod, besides its size. -/
structure Traits where
  labels : List Nat := []
  ports : List HostPort := []
  antiAffinity : List PodTerm := []
  deriving DecidableEq

def Traits.matches (traits : Traits) (selector : Selector) : Bool :=
  selector.all traits.labels.contains

/-- A pod, on the node where it runs or would run. -/
structure Resident where
  uid : Nat
  node : Nat
  requests : Resources := []
  traits : Traits := {}
  deriving DecidableEq

/-- Each node's labels, as pairs of a key and a value. -/
abbrev Topology := List (List (Nat × Nat))

/-- A node that lacks a term's label is in none of its domains. -/
def Topology.repels (t : Topology) (a b : Resident) : Bool :=
  a.node = b.node && a.traits.ports.any (fun port => b.traits.ports.any port.overlaps)
    || a.traits.antiAffinity.any fun term =>
      let domain (node : Nat) := (t.getD node []).lookup term.topologyKey
      b.traits.matches term.selector && (domain a.node).isSome && domain a.node = domain b.node

/-- It does not matter which of the two came first. -/
def Topology.excludes (t : Topology) (a b : Resident) : Bool := t.repels a b || t.repels b a

/-- Whether another of `residents` excludes it. -/
def Topology.isExcluded (t : Topology) (residents : List Resident) (a : Resident) : Bool :=
  residents.any fun b => a.uid ≠ b.uid && t.excludes a b

end Quiesce
