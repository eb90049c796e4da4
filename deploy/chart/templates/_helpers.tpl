{{- define "joiner.selector" -}}
app.kubernetes.io/name: joiner
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "joiner.clusterMetadata" -}}
name: {{ .Release.Name | quote }}
labels:
  {{- include "joiner.selector" . | nindent 2 }}
{{- end }}

{{- define "joiner.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
{{ include "joiner.clusterMetadata" . }}
{{- end }}

{{- define "joiner.serviceAccount" -}}
{{ .Values.serviceAccount.name | default .Release.Name | quote }}
{{- end }}

{{- define "joiner.flagValue" -}}
{{ ternary (toString .) (toJson .) (kindIs "string" .) }}
{{- end }}

{{- /* Empty if Joiner runs with --bind=false. An argument wins over a variable. */}}
{{- define "joiner.binds" -}}
{{- $bind := "true" }}
{{- range .Values.env }}{{ if eq .name "BIND" }}{{ $bind = toString .value }}{{ end }}{{ end }}
{{- if hasKey (default dict .Values.flags) "bind" }}{{ $bind = toString .Values.flags.bind }}{{ end }}
{{- if not (has (lower $bind) (list "false" "f" "0")) }}true{{ end }}
{{- end }}
