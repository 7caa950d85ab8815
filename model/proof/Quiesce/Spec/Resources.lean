/-! Amounts of several resources at once. -/

namespace Quiesce

/-- An amount for each resource, by its number. What is past the end is zero. -/
abbrev Resources := List Nat

namespace Resources

def amount (a : Resources) (resource : Nat) : Nat := a.getD resource 0

/-- The resources of which there is some. -/
def named (a : Resources) : List Nat := (List.range a.length).filter (a.amount · > 0)

def combine (f : Nat → Nat → Nat) : Resources → Resources → Resources
  | [], b => b
  | a, [] => a
  | x :: a, y :: b => f x y :: combine f a b

def plus : Resources → Resources → Resources := combine (· + ·)

def atLeast : Resources → Resources → Resources := combine max

def times (a : Resources) (count : Nat) : Resources := a.map (· * count)

/-- So much of one resource. -/
def only (resource amount : Nat) : Resources := List.replicate resource 0 ++ [amount]

def total (parts : List Resources) : Resources := parts.foldl plus []

end Resources

end Quiesce
