{{- /* A subchart shares its release with others, so there the release's name alone could be taken. */}}
{{- define "joiner.name" -}}
{{- $name := ternary (printf "%s-%s" .Release.Name .Chart.Name) .Release.Name (contains "/charts/" .Template.BasePath) }}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "joiner.selector" -}}
app.kubernetes.io/name: joiner
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- /* Takes the root and then any maps of labels. The selector's labels win, and then the earlier maps'. */}}
{{- define "joiner.labels" -}}
{{- $root := first . }}
{{- $labels := include "joiner.selector" $root | fromYaml }}
{{- range append (rest .) $root.Values.additionalLabels }}{{ $labels = merge $labels (default dict .) }}{{ end }}
{{- toYaml $labels }}
{{- end }}

{{- define "joiner.clusterMetadata" -}}
name: {{ include "joiner.name" . | quote }}
labels:
  {{- include "joiner.labels" (list .) | nindent 2 }}
{{- end }}

{{- define "joiner.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
{{ include "joiner.clusterMetadata" . }}
{{- end }}

{{- define "joiner.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "joiner.name" .) | quote }}
{{- end }}

{{- define "joiner.flagValue" -}}
{{ ternary (toString .) (toJson .) (kindIs "string" .) }}
{{- end }}

{{- /* The flags as a map of strings: those that Karpenter's values stand for, and over them .Values.flags. */}}
{{- define "joiner.flags" -}}
{{- $flags := dict }}
{{- $names := dict
  "batchIdleDuration" "batch-idle-duration" "batchMaxDuration" "batch-max-duration"
  "clusterCABundle" "cluster-ca-bundle" "clusterEndpoint" "cluster-endpoint" "enableZonalShift" "enable-zonal-shift"
  "isolatedVPC" "isolated-vpc" "minValuesPolicy" "min-values-policy" "preferencePolicy" "preference-policy"
  "reservedENIs" "reserved-enis" "vmMemoryOverheadPercent" "vm-memory-overhead-percent" }}
{{- range $setting, $value := .Values.settings }}
{{- if and (hasKey $names $setting) (ne (toString $value) "") }}{{ $_ := set $flags (get $names $setting) (include "joiner.flagValue" $value) }}{{ end }}
{{- end }}
{{- $gates := list }}
{{- range $gate, $on := .Values.settings.featureGates }}{{ $gates = append $gates (printf "%s=%t" (title $gate) $on) }}{{ end }}
{{- with $gates }}{{ $_ := set $flags "feature-gates" (join "," .) }}{{ end }}
{{- with .Values.logLevel }}{{ $_ := set $flags "log-level" . }}{{ end }}
{{- range $name, $value := .Values.flags }}{{ $_ := set $flags $name (include "joiner.flagValue" $value) }}{{ end }}
{{- toJson $flags }}
{{- end }}

{{- define "joiner.metricsPort" -}}
{{ dig "metrics" "port" .Values.metricsPort .Values.controller }}
{{- end }}

{{- define "joiner.healthProbePort" -}}
{{ dig "healthProbe" "port" .Values.healthProbePort .Values.controller }}
{{- end }}

{{- /* Empty if Joiner runs with --bind=false. An argument wins over a variable. */}}
{{- define "joiner.binds" -}}
{{- $bind := "true" }}
{{- range concat (default list .Values.env) (default list .Values.controller.env) }}{{ if eq .name "BIND" }}{{ $bind = toString .value }}{{ end }}{{ end }}
{{- if hasKey (default dict .Values.flags) "bind" }}{{ $bind = toString .Values.flags.bind }}{{ end }}
{{- if not (has (lower $bind) (list "false" "f" "0")) }}true{{ end }}
{{- end }}
