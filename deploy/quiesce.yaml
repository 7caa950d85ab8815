---
# Source: quiesce/crds/queues.yaml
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

---
# Source: quiesce/templates/quota.yaml
# Some clusters, such as GKE's, admit this priority class only where a quota covers it. It is not
# meant to limit anything.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: "quiesce"
  namespace: "quiesce-system"
  labels:
    app.kubernetes.io/name: quiesce
    app.kubernetes.io/instance: "quiesce"
spec:
  hard:
    pods: 1k
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: ["system-cluster-critical"]

---
# Source: quiesce/templates/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "quiesce"
  namespace: "quiesce-system"
  labels:
    app.kubernetes.io/name: quiesce
    app.kubernetes.io/instance: "quiesce"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: quiesce
      app.kubernetes.io/instance: "quiesce"

---
# Source: quiesce/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "quiesce"
  namespace: "quiesce-system"
  labels:
    app.kubernetes.io/name: quiesce
    app.kubernetes.io/instance: "quiesce"
---
# Source: quiesce/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "quiesce"
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [quiesce.dev, scheduling.volcano.sh]
    resources: [queues]
    verbs: [list, watch]
  - apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch]
  - apiGroups: [topology.volcano.sh]
    resources: [hypernodes]
    verbs: [list, watch]
  # The owners of pods, to learn whether they will create an evicted one again.
  - apiGroups: [""]
    resources: [pods, replicationcontrollers]
    verbs: [get]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get]
  - apiGroups: [batch, batch.volcano.sh]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
    verbs: [get]
  - apiGroups: [ray.io]
    resources: [rayclusters]
    verbs: [get]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications]
    verbs: [get]
  # To give a WaitForFirstConsumer claim its volume or its node.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [patch]
  # To allocate devices. Kubernetes 1.36 and later also ask for `binding`.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceclaims/binding, resourceclaims/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  # To learn whether many evictions each need a dry run. Without this, each gets one.
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingwebhookconfigurations
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [quiesce.dev, scheduling.volcano.sh]
    resources: [queues/status]
    verbs: [patch]
  # Volcano's PodGroup has no status subresource.
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
# Source: quiesce/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "quiesce"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "quiesce"
subjects:
  - kind: ServiceAccount
    name: "quiesce"
    namespace: "quiesce-system"
---
# Source: quiesce/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "quiesce"
  namespace: "quiesce-system"
  labels:
    app.kubernetes.io/name: quiesce
    app.kubernetes.io/instance: "quiesce"
rules:
  # RBAC cannot limit a creation by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["quiesce"]
    verbs: [get, update]
---
# Source: quiesce/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "quiesce"
  namespace: "quiesce-system"
  labels:
    app.kubernetes.io/name: quiesce
    app.kubernetes.io/instance: "quiesce"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "quiesce"
subjects:
  - kind: ServiceAccount
    name: "quiesce"
    namespace: "quiesce-system"

---
# Source: quiesce/templates/monitoring.yaml
apiVersion: v1
kind: Service
metadata:
  name: "quiesce"
  namespace: "quiesce-system"
  labels:
    app.kubernetes.io/name: quiesce
    app.kubernetes.io/instance: "quiesce"
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: quiesce
    app.kubernetes.io/instance: "quiesce"
  ports:
    - {name: http, port: 8080, targetPort: http}

---
# Source: quiesce/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "quiesce"
  namespace: "quiesce-system"
  labels:
    app.kubernetes.io/name: quiesce
    app.kubernetes.io/instance: "quiesce"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: quiesce
      app.kubernetes.io/instance: "quiesce"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: quiesce
        app.kubernetes.io/instance: "quiesce"
    spec:
      serviceAccountName: "quiesce"
      priorityClassName: "system-cluster-critical"
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: quiesce
              app.kubernetes.io/instance: "quiesce"
      containers:
        - name: scheduler
          image: "quiesce:0.1.0"
          imagePullPolicy: "IfNotPresent"
          args:
            - run
            - "--listen=0.0.0.0:8080"
            - "--lease-name=quiesce"
            - "--lease-namespace=quiesce-system"
            - "--scheduler-name=quiesce"
            - "--reclaim=true"
            - "--preemption=true"
            - "--placement=pack"
          env:
            - name: RUST_LOG
              value: "info,kube_client=off"
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 500m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
# Source: quiesce/templates/flowschema.yaml
# The priority levels that kube-scheduler gets by default.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: "quiesce-lease"
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: "quiesce"
            namespace: "quiesce-system"
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: ["quiesce-system"]
---
# Source: quiesce/templates/flowschema.yaml
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: "quiesce"
spec:
  priorityLevelConfiguration: {name: workload-high}
  matchingPrecedence: 800
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: "quiesce"
            namespace: "quiesce-system"
      resourceRules:
        - apiGroups: ["*"]
          resources: ["*"]
          verbs: ["*"]
          clusterScope: true
          namespaces: ["*"]
