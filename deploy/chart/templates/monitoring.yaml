apiVersion: v1
kind: Service
metadata:
  {{- include "joiner.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "joiner.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.metricsPort }}
      targetPort: metrics
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "joiner.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "joiner.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      path: /metrics
{{- end }}
