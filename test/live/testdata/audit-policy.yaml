# Records every request of the account in read-only.yaml, refused ones too.
apiVersion: audit.k8s.io/v1
kind: Policy
rules: [{level: Metadata, users: ["system:serviceaccount:default:reader"]}]
