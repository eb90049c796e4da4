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
