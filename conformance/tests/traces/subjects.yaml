# What each built-in trace is about, as a flaw that must make it fail. See subjects.rs.
#
# A flaw is a seeded `defect` of the reference scheduler, or edits to the `objects` and `events`
# that the engine is told of.

# Nodes

- name: takes every node to be large
  objects: [{if: {node: {}}, as: {node: {allocatable: {cpu: 64}}}}]
  traces: [pods-fill-nodes, pods-too-large, gang-fragmented, kai-1556, fragmentation]
- name: ignores memory
  objects: [{if: {pod: {}}, as: {pod: {requests: {memory: null}}}}]
  traces: [pods-two-resources]
- name: ignores extended resources
  objects: [{if: {pod: {}}, as: {pod: {requests: {nvidia.com/gpu: null}}}}]
  traces: [pods-extended-resource]
- name: rounds thousandths away
  objects: [{if: {pod: {requests: {cpu: 1m}}}, as: {pod: {requests: {cpu: null}}}}]
  traces: [pods-thousandths]
- name: reads binary units as decimal ones
  objects: [{if: {pod: {requests: {memory: 1023Gi}}}, as: {pod: {requests: {memory: 1023G}}}}]
  traces: [pods-binary-units]
- name: ignores cordons
  objects: [{if: {node: {}}, as: {node: {cordoned: null}}}]
  traces: [pods-cordoned-node, preempt-node-cordoned]
- name: ignores what pods demand of their nodes
  objects: [{if: {pod: {}}, as: {pod: {constraints: null}}}]
  traces: [pods-selector, anti-affinity-needs-victims, excluded-gang-holds-nothing,
           foreign-pod-takes-the-port, host-port-of-a-stuck-pod]
- name: misses changes to nodes
  events: [{if: {object: {node: {}}}}]
  traces: [pods-wake-on-new-node]
- name: misses the deletion of a node
  events: [{if: {key: {node: n1}}}]
  traces: [pods-node-lost]
- name: ignores another scheduler's pods
  objects: [{if: {pod: {membership: {type: foreign}}}}]
  traces: [pods-foreign, foreign-pod]
- name: ignores another scheduler's nominees
  defect: ignores-nominees
  traces: [pods-foreign-nominee, foreign-nominee]
- name: takes a terminating pod's room to be free
  defect: ignores-terminating
  traces: [pods-wake-on-delete, limit-forces-preemption]
- name: ignores required domains
  objects: [{if: {pod: {}}, as: {pod: {topology: null}}}]
  traces: [topology-no-domain, topology-required, topology-replacement-in-rack, topology-replacement,
           kueue-5555]
- name: takes a preferred domain to be required
  objects: [{if: {pod: {topology: {preferred: rack}}}, as: {pod: {topology: {required: rack}}}}]
  traces: [topology-preferred-spills, topology-preferred]

# Watches, restarts and timers

- name: misses the deletion of pods
  events: [{if: {key: {pod: {}}}}]
  traces: [pods-deleted-while-waiting, gang-member-replaced, pods-namesake, kubernetes-85726,
           kubernetes-102339, gang-life]
- name: misses that pods have ended
  objects: [{if: {pod: {}}, as: {pod: {phase: active}}}]
  traces: [pods-wake-on-finish, gang-room-appears, scheduler-plugins-930]
- name: counts only the pods that it has bound itself
  objects: [{if: {pod: {node: n1}}}]
  traces: [pods-restart, kubernetes-137308, kueue-8755, kueue-12735]
- name: removes nothing at a relist
  defect: relist-without-diff
  traces: [watch-loses-deletion]
- name: reads only the first list of each kind
  events: [{if: {type: listed}}]
  traces: [watch-loses-queue, watch-loses-group]
- name: keys its cache by name
  defect: cache-keyed-by-name
  traces: [watch-loses-replacement, watch-loses-bind-and-namesake]
- name: takes an answer to be about the pod that now has the name
  besides: releases-on-timer
  events: [{if: {outcome: gone, write: {pod: {uid: "0.0"}}}, as: {write: {pod: {uid: "0.1"}}}}]
  traces: [write-answered-after-namesake]
- name: addresses writes by name alone
  defect: unpinned-writes
  traces: [write-to-namesake, namesake]
- name: brings deleted pods back when a timer fires
  timersRevive: true
  traces: [timer-after-failed-bind, timer-after-refused-bind]
- name: keeps a copy of a pod in a timer
  defect: stale-second-pass-timer
  showsLedger: true
  traces: [kueue-5511]
- name: does not check that a queued pod still exists
  defect: unchecked-second-pass
  showsLedger: true
  traces: [timer-before-delete]
- name: lets its predecessor's binds land
  defect: no-fence
  traces: [restart-late-bind, takeover]

# Writes

- name: frees the room of a bind that timed out
  events: [{if: {outcome: unknown}, as: {outcome: gone}}]
  traces: [write-answer-lost, write-lands-late]
- name: takes a failed write to have landed
  events: [{if: {outcome: failed}, as: {outcome: done}}]
  traces: [write-bind-fails, write-gang-half-fails, write-eviction-fails, kueue-7665,
           preemption-in-batches, preemption-under-two-faults, reclaim-under-every-fault]
- name: does not hear that a write has failed
  events: [{if: {outcome: failed}}]
  traces: [write-two-binds-fail, write-confirm-fails]
- name: takes a write that timed out to have landed
  events: [{if: {outcome: unknown}, as: {outcome: done}}]
  traces: [write-eviction-times-out]
- name: takes a refused write to have landed
  events: [{if: {outcome: refused}, as: {outcome: done}}]
  traces: [kai-2074, refused-eviction]
- name: tries again what was not found
  besides: releases-on-timer
  events: [{if: {outcome: gone}, as: {outcome: failed}}]
  traces: [write-to-deleted]
- name: gives up when a victim is not found
  defect: gives-up-on-missing-victim
  traces: [write-victim-gone, kueue-5511-victim]
- name: frees a bind's room before the watch shows it
  defect: assumption-expires
  traces: [kubernetes-106361]
- name: tries a refused bind again without a dry run
  defect: no-dry-run
  traces: [preempt-bind-refused, refused-gang-restarts]
- name: sends an eviction twice
  defect: repeats-evictions
  traces: [kubernetes-134249]

# Gangs

- name: ignores a gang's minimum
  objects:
    - {if: {group: {}}, as: {group: {min: 1}}}
    - {if: {pod: {membership: {type: labelled}}}, as: {pod: {membership: {min: 1}}}}
  traces: [gang-fits, gang-does-not-fit, gang-two-compete, gang-waits-for-members, gang-labelled,
           late-group-minimum]
- name: waits for more members than the minimum
  objects: [{if: {group: {}}, as: {group: {min: 4}}}]
  traces: [gang-elastic]
- name: ignores the minimums of roles
  objects: [{if: {group: {}}, as: {group: {roleMin: null}}}]
  traces: [gang-role-minimum, gang-role-of-two, gang-roles]
- name: ignores scheduling gates
  objects: [{if: {pod: {}}, as: {pod: {gated: null}}}]
  traces: [pods-gated, gang-gated-member, preempt-gated]
- name: takes a group's pods for plain pods
  objects: [{if: {pod: {membership: {type: group}}}, as: {pod: {membership: {type: solo, queue: default}}}}]
  traces: [watch-group-last]
- name: never completes a gang that it finds half bound
  objects: [{if: {pod: {name: a-0, node: n1}}, as: {pod: {membership: {type: foreign}}}}]
  traces: [restart-mid-gang]
- name: binds new members under a minimum that may be stale
  defect: stale-minimum
  traces: [gang-minimum-raised-unseen]
- name: misses that a minimum was raised
  events:
    - {if: {object: {group: {}}}}
    - {if: {write: {type: confirm}}, as: {outcome: done}}
  traces: [volcano-6010]
- name: takes a member that has succeeded to be lost
  besides: releases-on-timer
  objects: [{if: {pod: {phase: succeeded}}, as: {pod: {phase: failed}}}]
  traces: [gang-member-succeeds, kai-1968, finished-pods-deleted, finished-pods-still-count]
- name: counts a victim that exits with 0 as a success
  defect: exit-counts-as-success
  traces: [victims-that-succeed]
- name: takes a pod that will join a group for a gang of one
  defect: ignores-late-groups
  traces: [late-group]
- name: never releases a failed start
  defect: never-releases
  traces: [gang-refused-member]
- name: keeps a stranded gang in another's way
  defect: keeps-stranded-gangs
  traces: [gang-remnant-released, kai-2208, volcano-5805]
- name: releases any partial gang on a timer
  defect: releases-on-timer
  traces: [scaled-down, rolling-update]
- name: ignores that groups await admission
  objects: [{if: {group: {}}, as: {group: {awaitsAdmission: null}}}]
  traces: [gang-admission]
- name: ignores what a gang is charged at least
  objects: [{if: {group: {}}, as: {group: {minResources: null}}}]
  traces: [gang-late-members, gang-late-members-pass-the-hold]
- name: charges a gang twice
  objects: [{if: {group: {name: j1}}, as: {group: {minResources: {cpu: 4}}}}]
  traces: [volcano-5130]
- name: takes room that is only promised to be in use
  objects: [{if: {pod: {name: squatter-0}}, as: {pod: {requests: {cpu: 4}, protected: true}}}]
  traces: [idle-promise]

# Queues

- name: ignores limits
  objects: [{if: {queue: {}}, as: {queue: {limit: null}}}]
  traces: [queue-limit, queue-limit-gang, kueue-11137]
- name: ignores the limit at the top of a tree
  objects:
    - {if: {queue: {name: top}}, as: {queue: {limit: null}}}
    - {if: {queue: {name: team}}, as: {queue: {limit: null}}}
  traces: [queue-parent-limit, queue-grandparent-limit, queue-tree]
- name: misses changes to queues
  events: [{if: {object: {queue: {}}}}]
  traces: [queue-limit-raised]
- name: lends reserved room
  objects: [{if: {queue: {}}, as: {queue: {reserved: null}}}]
  traces: [queue-reserved, reserved-is-never-lent]
- name: ignores that queues are closed
  objects: [{if: {queue: {}}, as: {queue: {closed: null}}}]
  traces: [queue-closed, queue-parent-closed]
- name: ignores a queue's namespaces
  objects: [{if: {queue: {}}, as: {queue: {namespaces: null}}}]
  traces: [queue-namespaces]
- name: treats a replacement in a closed queue as a new gang
  objects: [{if: {pod: {name: set-0.1}}, as: {pod: {membership: {type: solo, gang: new, queue: team}}}},
            {if: {pod: {name: set-0, node: null}}, as: {pod: {membership: {type: solo, gang: new, queue: team}}}}]
  traces: [replacement-in-closed-queue]
- name: ignores that pods are stuck
  objects: [{if: {pod: {}}, as: {pod: {stuck: null}}}]
  traces: [stuck-pod-takes-no-quota, kubernetes-95752]
- name: admits every group at once
  defect: admits-everything
  traces: [admission-in-turn, early-pods-keep-the-line]
- name: gives quota to whoever fits first
  defect: no-line-for-quota
  traces: [queue-limit-stream, kueue-534, stream-beside-a-reservation]
- name: holds no room for a large gang
  defect: no-hold-for-waiting
  traces: [gang-starved-by-stream, endless-arrivals, stream-within-a-guarantee]

# Who may be evicted

- name: takes another scheduler's pods for its own
  objects:
    - if: {pod: {membership: {type: foreign}}}
      as: {pod: {membership: {type: solo, gang: theirs, queue: default}}}
  traces: [preempt-foreign]
- name: ignores that pods are protected
  objects: [{if: {pod: {}}, as: {pod: {protected: null}}}]
  traces: [preempt-protected, protected-victim, nothing-permitted]
- name: ignores disruption budgets
  objects: [{if: {budget: {}}}]
  traces: [preempt-budget, preempt-budget-shared, disruption-budget, drain-under-budget]
- name: believes a budget that may not count its earlier evictions yet
  defect: trusts-stale-budgets
  traces: [budget-watch-lags]
- name: evicts for pods that never evict
  objects: [{if: {pod: {}}, as: {pod: {neverEvicts: null}}}]
  traces: [preempt-never, never-takes-no-claimed-room, nothing-permitted]
- name: reclaims from queues that are not reclaimable
  objects: [{if: {queue: {}}, as: {queue: {reclaimable: true}}}]
  traces: [reclaim-not-reclaimable, reclaim-parent-not-reclaimable, nothing-permitted]
- name: ignores the guarantee of a victim's queue
  objects:
    - {if: {queue: {name: keeps}}, as: {queue: {guaranteed: null}}}
    - {if: {queue: {name: top}}, as: {queue: {guaranteed: null}}}
    - {if: {queue: {name: left}}, as: {queue: {guaranteed: null}}}
    - {if: {queue: {name: right}}, as: {queue: {guaranteed: {cpu: 2}}}}
  traces: [reclaim-guarantee-covers, reclaim-parent-guarantee-covers, reclaim-stops-at-guarantee,
           reclaim-nothing-borrowed]
- name: ignores a claimant's guarantee
  objects: [{if: {queue: {}}, as: {queue: {guaranteed: null}}}]
  traces: [kueue-13863]
- name: lets a parent's guarantee shield one child from another
  objects: [{if: {queue: {name: c1}}, as: {queue: {guaranteed: {cpu: 10}}}}]
  traces: [yunikorn-2795]

# Who is evicted, and for whom

- name: never evicts
  objects: [{if: {pod: {}}, as: {pod: {neverEvicts: true}}}]
  traces: [preempt-lower, preempt-for-gang, reclaim-guarantee, borrower-loses-its-queue,
           kueue-2873, kueue-6925, lone-queue-preempts, no-queue-objects,
           too-big-for-its-guarantee, yunikorn-3092]
- name: ignores priorities
  promises: [starts-by-priority, lowest-victims]
  objects:
    - {if: {pod: {name: high-0, priority: 10, membership: {type: solo}}}, as: {pod: {priority: 0}}}
    - {if: {group: {name: low}}, as: {group: {priority: 4}}}
  traces: [pods-priority-order, preempt-lowest-first]
- name: takes a priority below zero for zero
  objects:
    - {if: {group: {}}, as: {group: {priority: 0}}}
    - {if: {pod: {}}, as: {pod: {priority: 0}}}
  traces: [preempt-negative-priority]
- name: takes the later gang to be the higher
  objects: [{if: {group: {name: low}}, as: {group: {priority: 20}}}]
  traces: [preempt-not-higher]
- name: preempts equal priority
  defect: equal-priority-preempts
  traces: [preempt-not-equal, equal-priority-waits]
- name: evicts before it knows that the claimant will fit
  objects: [{if: {pod: {name: high-0}}, as: {pod: {requests: {cpu: 2}}}}]
  traces: [preempt-in-vain]
- name: evicts more than it needs
  defect: evicts-too-many
  traces: [preempt-one-of-two, preempt-surplus-first, kubernetes-130974, kueue-14543]
- name: evicts part of a gang
  objects: [{if: {pod: {membership: {type: group}}}, as: {pod: {membership: {type: solo, queue: default}}}}]
  traces: [elastic-gang-goes-whole]
- name: takes a gang's members singly
  objects: [{if: {group: {name: pair}}, as: {group: {min: 1}}}]
  traces: [volcano-4607]
- name: holds no freed room
  defect: room-not-held
  traces: [kubernetes-72124, kueue-13662, kueue-7157, claim-is-outranked]
- name: takes a surplus member's replacement for part of the minimum
  objects: [{if: {group: {name: elastic}}, as: {group: {min: 2}}}]
  traces: [surplus-keeps-out-of-a-hold]
- name: keeps a claim that is of no use
  defect: keeps-useless-claims
  traces: [claim-outlives-the-run, preempt-claim-moves]
- name: gives up a claim whenever a victim is late
  defect: drops-stalled-claims
  traces: [preempt-victims-outstay, victims-all-late]

# Loops

- name: lets any pending pod reclaim
  defect: any-pending-pod-reclaims
  traces: [volcano-3869, volcano-3729, mutual-reclaim-smallest, yunikorn-2795-no-guarantee]
- name: lets a starving gang evict gangs that it does not outrank
  defect: starving-only
  traces: [reclaim-whole-gangs, reclaim-two-resources, whole-gang-victims]
- name: reclaims for a queue that is above its share
  defect: reclaims-above-share
  traces: [kueue-3779]
- name: puts priority above standing
  defect: priority-above-standing
  traces: [too-big-for-its-share]
- name: counts demand from the pods that exist
  defect: demand-from-live-pods
  promises: [eviction-justified]
  traces: [demand-survives-eviction, reclaim-demand-outlives-pod, restart-while-victim-is-missing,
           victim-gains-a-member]
- name: forgets a slow victim's demand
  defect: forgets-slow-victims
  traces: [reclaim-slow-victims, slow-victims]
