apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.quiesce.dev
spec:
  group: quiesce.dev
  names:
    kind: Queue
    plural: queues
    shortNames:
    - qq
    singular: queue
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.parent
      name: Parent
      type: string
    - jsonPath: .spec.weight
      name: Weight
      type: integer
    - jsonPath: .status.runningGangs
      name: Running
      type: integer
    - jsonPath: .status.waitingGangs
      name: Waiting
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A share of the cluster for Quiesce's gangs.
        properties:
          spec:
            default: {}
            description: >-
              A share of the cluster. Gangs run in leaves; for each resource, reserved ≤
              guaranteed ≤ limit.
            properties:
              allowedNamespaces:
                description: The namespaces whose gangs it admits; all if absent.
                items:
                  type: string
                nullable: true
                type: array
              guaranteed:
                additionalProperties:
                  maxLength: 40
                  minimum: 0
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                  x-kubernetes-int-or-string: true
                description: |-
                  Lent when idle, and reclaimed on demand. It is at least what is reserved.
                  `RESOURCE@POOL` names the part in one pool.
                maxProperties: 64
                type: object
              limit:
                additionalProperties:
                  maxLength: 40
                  minimum: 0
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                  x-kubernetes-int-or-string: true
                description: Never exceeded. A resource that is not named has no limit.
                maxProperties: 64
                type: object
              minRunTime:
                description: >-
                  How long a gang in it runs before it may be a claimant's victim, such as
                  `1h30m`.
                minLength: 2
                nullable: true
                pattern: ^([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$
                type: string
              parent:
                description: The queue above it.
                nullable: true
                type: string
              reclaimable:
                default: true
                description: Whether gangs outside it may evict gangs inside it.
                type: boolean
              reserved:
                additionalProperties:
                  maxLength: 40
                  minimum: 0
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                  x-kubernetes-int-or-string: true
                description: Never lent, even when idle.
                maxProperties: 64
                type: object
              weight:
                default: 1
                description: >-
                  Its part of what guarantees leave, relative to its siblings. Zero is served
                  last.
                format: int64
                maximum: 4294967295
                minimum: 0
                type: integer
            type: object
            x-kubernetes-validations:
            - message: reserved must not exceed guaranteed
              rule: "!has(self.reserved) || !has(self.guaranteed) || self.reserved.all(r, !(r in self.guaranteed) || !quantity(string(self.reserved[r])).isGreaterThan(quantity(string(self.guaranteed[r]))))"
            - message: reserved must not exceed limit
              rule: "!has(self.reserved) || !has(self.limit) || self.reserved.all(r, !(r in self.limit) || !quantity(string(self.reserved[r])).isGreaterThan(quantity(string(self.limit[r]))))"
            - message: guaranteed must not exceed limit
              rule: "!has(self.guaranteed) || !has(self.limit) || self.guaranteed.all(r, !(r in self.limit) || !quantity(string(self.guaranteed[r])).isGreaterThan(quantity(string(self.limit[r]))))"
            - message: a pool can be guaranteed or limited, and not reserved
              rule: "!has(self.reserved) || self.reserved.all(r, r.matches('^[^@]*$'))"
            - message: guaranteed must name RESOURCE or RESOURCE@POOL
              rule: "!has(self.guaranteed) || self.guaranteed.all(r, r.matches('^([^@]*|[^@]+@[^@]+)$'))"
            - message: limit must name RESOURCE or RESOURCE@POOL
              rule: "!has(self.limit) || self.limit.all(r, r.matches('^([^@]*|[^@]+@[^@]+)$'))"
          status:
            description: What a queue and those below it hold, as the leader last saw.
            properties:
              borrowed:
                additionalProperties:
                  maxLength: 40
                  minimum: 0
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                  x-kubernetes-int-or-string: true
                description: The part of that above the guarantee.
                maxProperties: 64
                type: object
              runningGangs:
                description: How many gangs have members that run.
                format: int64
                maximum: 4294967295
                minimum: 0
                type: integer
              used:
                additionalProperties:
                  maxLength: 40
                  minimum: 0
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                  x-kubernetes-int-or-string: true
                description: What placed pods take.
                maxProperties: 64
                type: object
              waiting:
                additionalProperties:
                  maxLength: 40
                  minimum: 0
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                  x-kubernetes-int-or-string: true
                description: What waiting pods ask for.
                maxProperties: 64
                type: object
              waitingGangs:
                description: How many have members that wait.
                format: int64
                maximum: 4294967295
                minimum: 0
                type: integer
            type: object
        type: object
        x-kubernetes-validations:
        - message: a queue cannot be its own parent
          rule: "!has(self.spec.parent) || self.spec.parent != self.metadata.name"
    served: true
    storage: true
    subresources:
      status: {}
