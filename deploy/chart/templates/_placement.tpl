{{- /* Takes the root and a list of terms, and makes those without a selector select Joiner's pods. */}}
{{- define "joiner.selectOwnPods" -}}
{{- $selector := dict "matchLabels" (include "joiner.selector" (first .) | fromYaml) }}
{{- range last . }}
{{- $term := default . .podAffinityTerm }}
{{- if not (hasKey $term "labelSelector") }}{{ $_ := set $term "labelSelector" $selector }}{{ end }}
{{- end }}
{{- end }}

{{- /* On a node of its own, Joiner could remove itself and leave nothing to launch another. So every term rules those out. */}}
{{- define "joiner.affinity" -}}
{{- $affinity := deepCopy (default dict .Values.affinity) }}
{{- $nodes := default dict $affinity.nodeAffinity }}
{{- $terms := dig "requiredDuringSchedulingIgnoredDuringExecution" "nodeSelectorTerms" list $nodes | default (list dict) }}
{{- range $term := $terms }}
{{- range list "karpenter.sh/nodepool" "karpenter.sh/provisioner-name" }}
{{- $_ := set $term "matchExpressions" (append (default list $term.matchExpressions) (dict "key" . "operator" "DoesNotExist") | uniq) }}
{{- end }}
{{- end }}
{{- $_ := set $nodes "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" $terms) }}
{{- $_ := set $affinity "nodeAffinity" $nodes }}
{{- range concat (values (default dict $affinity.podAffinity)) (values (default dict $affinity.podAntiAffinity)) }}
{{- include "joiner.selectOwnPods" (list $ .) }}
{{- end }}
{{- toYaml $affinity }}
{{- end }}

{{- define "joiner.topologySpreadConstraints" -}}
{{- $constraints := deepCopy .Values.topologySpreadConstraints }}
{{- include "joiner.selectOwnPods" (list . $constraints) }}
{{- toYaml $constraints }}
{{- end }}
