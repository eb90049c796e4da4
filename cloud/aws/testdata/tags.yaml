instance:
  Name: test/default
  eks:eks-cluster-name: test
  joiner.dev/launch-id: launch-1
  karpenter.k8s.aws/ec2nodeclass: general
  karpenter.sh/nodepool: default
  kubernetes.io/cluster/test: owned
  team: a
launch-template:
  Name: test/default
  eks:eks-cluster-name: test
  karpenter.k8s.aws/ec2nodeclass: general
  karpenter.sh/nodepool: default
  kubernetes.io/cluster/test: owned
  team: a
network-interface:
  Name: test/default
  eks:eks-cluster-name: test
  karpenter.k8s.aws/ec2nodeclass: general
  karpenter.sh/nodepool: default
  kubernetes.io/cluster/test: owned
  team: a
