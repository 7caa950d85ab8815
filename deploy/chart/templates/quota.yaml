{{- $critical := hasPrefix "system-" (.Values.priorityClassName | default "") }}
{{- if and $critical (dig "resourceQuota" "enabled" true .Values.AsMap) (ne .Release.Namespace "kube-system") }}
# Some clusters, such as GKE's, admit this priority class only where a quota covers it. It is not
# meant to limit anything.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "quiesce.metadata" . | nindent 2 }}
spec:
  hard:
    pods: 1k
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: [{{ .Values.priorityClassName | quote }}]
{{- end }}
