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
        {{- include "joiner.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "joiner.serviceAccount" . }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      dnsPolicy: {{ .Values.dnsPolicy }}
      # Variables for the namespace's services could be mistaken for flags, such as METRICS_PORT.
      enableServiceLinks: false
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: joiner
          image: {{ required "image is required: build it from the Dockerfile" .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          {{- with .Values.flags }}
          args:
            {{- range $name, $value := . }}
            - {{ printf "--%s=%s" $name (include "joiner.flagValue" $value) | quote }}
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
              value: {{ required "clusterName is required" .Values.clusterName | quote }}
            {{- with .Values.region }}
            - name: AWS_REGION
              value: {{ quote . }}
            {{- end }}
            {{- with .Values.interruptionQueue }}
            - name: INTERRUPTION_QUEUE
              value: {{ quote . }}
            {{- end }}
            - name: METRICS_PORT
              value: {{ .Values.metricsPort | quote }}
            - name: HEALTH_PROBE_PORT
              value: {{ .Values.healthProbePort | quote }}
            {{- /* As an argument, a mistyped flag is an error. As a variable, it reaches joiner doctor in the pod. */}}
            {{- range $name, $value := .Values.flags }}
            {{- if has $name (list "system-namespace" "cluster-name" "aws-region" "interruption-queue" "metrics-port" "health-probe-port") }}
            {{- fail (printf "flags.%s: the chart sets this flag itself; see values.yaml" $name) }}
            {{- end }}
            - name: {{ $name | upper | replace "-" "_" | quote }}
              value: {{ include "joiner.flagValue" $value | quote }}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.metricsPort }}
            - name: health
              containerPort: {{ .Values.healthProbePort }}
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
            {{- toYaml .Values.resources | nindent 12 }}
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
        # On a node of its own, Joiner could remove itself and leave nothing to launch another.
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: karpenter.sh/nodepool
                    operator: DoesNotExist
                  - key: karpenter.sh/provisioner-name
                    operator: DoesNotExist
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "joiner.selector" . | nindent 18 }}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "joiner.selector" . | nindent 14 }}
