{{- if .Values.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "joiner.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "joiner.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ include "joiner.metricsPort" . }}
      targetPort: metrics
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ include "joiner.name" . | quote }}
  labels:
    {{- include "joiner.labels" (list . .Values.serviceMonitor.labels .Values.serviceMonitor.additionalLabels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "joiner.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      path: /metrics
      {{- range $key, $rules := pick .Values.serviceMonitor "relabelings" "metricRelabelings" }}
      {{- with $rules }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- with .Values.serviceMonitor.endpointConfig }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ include "joiner.name" . | quote }}
  labels:
    {{- include "joiner.labels" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ printf "%s-dashboard" (include "joiner.name" .) | quote }}
  labels:
    {{- include "joiner.labels" (list . .Values.dashboard.labels) | nindent 4 }}
data:
  joiner.json: |
    {{- .Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
