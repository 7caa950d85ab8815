apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "quiesce.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "quiesce.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "quiesce.selector" . | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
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
              {{- include "quiesce.selector" . | nindent 14 }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with get $.Values $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: scheduler
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | quote }}
          args:
            - run
            - "--listen=0.0.0.0:{{ .Values.port }}"
            - "--lease-name={{ .Release.Name }}"
            - "--lease-namespace={{ .Release.Namespace }}"
            {{- range .Values.schedulerNames }}
            - {{ print "--scheduler-name=" . | quote }}
            {{- end }}
            {{- range .Values.ownQueues }}
            - {{ print "--own-queue=" . | quote }}
            {{- end }}
            {{- range $switch := list "reclaim" "preemption" }}
            {{- if hasKey $.Values $switch }}
            - "--{{ $switch }}={{ get $.Values $switch }}"
            {{- end }}
            {{- end }}
            {{- with .Values.placement }}
            - {{ print "--placement=" . | quote }}
            {{- end }}
            {{- if .Values.dryRun }}
            - --dry-run
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: RUST_LOG
              value: {{ print .Values.logLevel ",kube_client=off" | quote }}
          ports:
            - name: http
              containerPort: {{ .Values.port }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "quiesce.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "quiesce.selector" . | nindent 6 }}
