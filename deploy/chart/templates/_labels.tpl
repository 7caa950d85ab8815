{{- define "quiesce.selector" -}}
app.kubernetes.io/name: quiesce
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "quiesce.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "quiesce.selector" . | nindent 2 }}
{{- end }}

{{- define "quiesce.account" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
{{- end }}
