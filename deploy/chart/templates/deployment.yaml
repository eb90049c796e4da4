{{- /* With --reuse-values, an older chart's defaults replace this one's. Rendering nothing would uninstall Joiner. */}}
{{- if not (and (hasKey .Values "enabled") (hasKey .Values "controller")) }}
{{- fail "the chart's default values are missing: upgrade with --reset-then-reuse-values, and not with --reuse-values" }}
{{- end }}
{{- if .Values.enabled }}
{{- $flags := include "joiner.flags" . | fromJson }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "joiner.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # Replicas keep apart, so a rollout must free a node before it can use one.
  strategy:
    rollingUpdate:
      maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "joiner.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "joiner.labels" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "joiner.serviceAccount" . }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      dnsPolicy: {{ .Values.dnsPolicy }}
      {{- with .Values.dnsConfig }}
      dnsConfig:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      # Variables for the namespace's services could be mistaken for flags, such as METRICS_PORT.
      enableServiceLinks: false
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: joiner
          image: {{ required "image is required: build it from the Dockerfile" .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          {{- with $flags }}
          args:
            {{- range $name, $value := . }}
            - {{ printf "--%s=%s" $name $value | quote }}
            {{- end }}
          {{- end }}
          env:
            - name: SYSTEM_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: SERVICE_ACCOUNT
              valueFrom:
                fieldRef:
                  fieldPath: spec.serviceAccountName
            - name: CLUSTER_NAME
              value: {{ required "clusterName is required" (.Values.clusterName | default .Values.settings.clusterName) | quote }}
            {{- with .Values.region }}
            - name: AWS_REGION
              value: {{ quote . }}
            {{- end }}
            {{- with .Values.interruptionQueue | default .Values.settings.interruptionQueue }}
            - name: INTERRUPTION_QUEUE
              value: {{ quote . }}
            {{- end }}
            - name: METRICS_PORT
              value: {{ include "joiner.metricsPort" . | quote }}
            - name: HEALTH_PROBE_PORT
              value: {{ include "joiner.healthProbePort" . | quote }}
            {{- /* As an argument, a mistyped flag is an error. As a variable, it reaches joiner doctor in the pod. */}}
            {{- range $name, $value := $flags }}
            {{- if has $name (list "system-namespace" "cluster-name" "aws-region" "interruption-queue" "metrics-port" "health-probe-port") }}
            {{- fail (printf "flags.%s: the chart sets this flag itself; see values.yaml" $name) }}
            {{- end }}
            - name: {{ $name | upper | replace "-" "_" | quote }}
              value: {{ $value | quote }}
            {{- end }}
            {{- with concat (default list .Values.env) (default list .Values.controller.env) }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.controller.envFrom }}
          envFrom:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with concat (default list .Values.extraVolumeMounts) (default list .Values.controller.extraVolumeMounts) }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: {{ include "joiner.metricsPort" . }}
            - name: health
              containerPort: {{ include "joiner.healthProbePort" . }}
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            initialDelaySeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            timeoutSeconds: 10
          resources:
            {{- toYaml (.Values.controller.resources | default .Values.resources) | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      affinity:
        {{- include "joiner.affinity" . | nindent 8 }}
      {{- if .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- include "joiner.topologySpreadConstraints" . | nindent 8 }}
      {{- end }}
      {{- with .Values.extraVolumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
