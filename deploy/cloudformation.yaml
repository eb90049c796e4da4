AWSTemplateFormatVersion: "2010-09-09"
Description: The roles, policy, queue and event rules that Joiner needs for one EKS cluster

Parameters:
  ClusterName:
    Type: String
    # A role's name has at most 64 characters.
    MaxLength: 45
    AllowedPattern: "[0-9A-Za-z][0-9A-Za-z_-]*"
  Namespace:
    Type: String
    Default: kube-system
  ServiceAccount:
    Type: String
    Default: joiner
  PodIdentity:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether to make the controller's role and give it to the service account. With false, attach ControllerPolicy to a role of your own.
  AccessEntry:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether to let the node role join through an access entry. With false, add it to the aws-auth ConfigMap.
  WindowsNodes:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether the node role's access entry is one for Windows, which serves Linux nodes too.

Conditions:
  UseWindows: {"Fn::Equals": [{Ref: WindowsNodes}, "true"]}
  UsePodIdentity: {"Fn::Equals": [{Ref: PodIdentity}, "true"]}
  UseAccessEntry: {"Fn::Equals": [{Ref: AccessEntry}, "true"]}
  EuropeanSovereignCloud: {"Fn::Equals": [{Ref: "AWS::Partition"}, aws-eusc]}

Resources:
  NodeRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: {"Fn::Sub": "JoinerNode-${ClusterName}"}
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: {"Fn::If": [EuropeanSovereignCloud, ec2.amazonaws.com, {"Fn::Sub": "ec2.${AWS::URLSuffix}"}]}}
            Action: sts:AssumeRole
      ManagedPolicyArns:
        - {"Fn::Sub": "arn:${AWS::Partition}:iam::aws:policy/AmazonEKSWorkerNodePolicy"}
        - {"Fn::Sub": "arn:${AWS::Partition}:iam::aws:policy/AmazonEKS_CNI_Policy"}
        - {"Fn::Sub": "arn:${AWS::Partition}:iam::aws:policy/AmazonEC2ContainerRegistryPullOnly"}

  NodeAccess:
    Type: AWS::EKS::AccessEntry
    Condition: UseAccessEntry
    Properties:
      ClusterName: {Ref: ClusterName}
      PrincipalArn: {"Fn::GetAtt": [NodeRole, Arn]}
      Type: {"Fn::If": [UseWindows, EC2_WINDOWS, EC2_LINUX]}

  ControllerRole:
    Type: AWS::IAM::Role
    Condition: UsePodIdentity
    Properties:
      RoleName: {"Fn::Sub": "JoinerController-${ClusterName}"}
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: pods.eks.amazonaws.com}
            Action: [sts:AssumeRole, sts:TagSession]
      ManagedPolicyArns: [{Ref: ControllerPolicy}]

  ControllerIdentity:
    Type: AWS::EKS::PodIdentityAssociation
    Condition: UsePodIdentity
    Properties:
      ClusterName: {Ref: ClusterName}
      Namespace: {Ref: Namespace}
      ServiceAccount: {Ref: ServiceAccount}
      RoleArn: {"Fn::GetAtt": [ControllerRole, Arn]}

  ControllerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      ManagedPolicyName: {"Fn::Sub": "JoinerController-${ClusterName}"}
      # The document is text, because the cluster's name is part of some of its keys.
      PolicyDocument:
        Fn::Sub: |
          {"Version": "2012-10-17", "Statement": [
            {"Sid": "ReadEC2", "Effect": "Allow", "Resource": "*",
             "Action": ["ec2:DescribeCapacityReservations", "ec2:DescribeImages", "ec2:DescribeInstances", "ec2:DescribeInstanceStatus",
                        "ec2:DescribeInstanceTypeOfferings", "ec2:DescribeInstanceTypes", "ec2:DescribeLaunchTemplates",
                        "ec2:DescribePlacementGroups", "ec2:DescribeReservedInstances", "ec2:DescribeSecurityGroups",
                        "ec2:DescribeSpotPriceHistory", "ec2:DescribeSubnets"],
             "Condition": {"StringEquals": {"aws:RequestedRegion": "${AWS::Region}"}}},
            {"Sid": "ReadGlobal", "Effect": "Allow", "Resource": "*",
             "Action": ["pricing:GetProducts", "iam:ListInstanceProfiles", "savingsplans:DescribeSavingsPlans", "savingsplans:DescribeSavingsPlanRates"]},
            {"Sid": "ReadZonalShifts", "Effect": "Allow", "Action": ["arc-zonal-shift:GetManagedResource"], "Resource": "*",
             "Condition": {"StringEquals": {"arc-zonal-shift:ResourceIdentifier": "arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}"}}},
            {"Sid": "ReadCluster", "Effect": "Allow", "Action": ["eks:DescribeCluster"],
             "Resource": "arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}"},
            {"Sid": "ReadImageAliases", "Effect": "Allow", "Action": ["ssm:GetParameter"],
             "Resource": "arn:${AWS::Partition}:ssm:${AWS::Region}::parameter/aws/service/*"},

            {"Sid": "LaunchFrom", "Effect": "Allow", "Action": ["ec2:CreateFleet", "ec2:RunInstances"],
             "Resource": ["arn:${AWS::Partition}:ec2:${AWS::Region}::image/*",
                          "arn:${AWS::Partition}:ec2:${AWS::Region}::snapshot/*",
                          "arn:${AWS::Partition}:ec2:${AWS::Region}:*:capacity-reservation/*",
                          "arn:${AWS::Partition}:ec2:${AWS::Region}:*:placement-group/*",
                          "arn:${AWS::Partition}:ec2:${AWS::Region}:*:security-group/*",
                          "arn:${AWS::Partition}:ec2:${AWS::Region}:*:subnet/*"]},
            {"Sid": "UseOwnTemplates", "Effect": "Allow", "Action": ["ec2:CreateFleet", "ec2:RunInstances", "ec2:DeleteLaunchTemplate"],
             "Resource": "arn:${AWS::Partition}:ec2:${AWS::Region}:*:launch-template/*",
             "Condition": {"StringEquals": {"aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "owned"}}},
            {"Sid": "CreateTagged", "Effect": "Allow", "Action": ["ec2:CreateFleet", "ec2:RunInstances", "ec2:CreateLaunchTemplate"],
             "Resource": ["arn:${AWS::Partition}:ec2:${AWS::Region}:*:fleet/*",
                          "arn:${AWS::Partition}:ec2:${AWS::Region}:*:instance/*",
                          "arn:${AWS::Partition}:ec2:${AWS::Region}:*:launch-template/*",
                          "arn:${AWS::Partition}:ec2:${AWS::Region}:*:network-interface/*",
                          "arn:${AWS::Partition}:ec2:${AWS::Region}:*:spot-instances-request/*",
                          "arn:${AWS::Partition}:ec2:${AWS::Region}:*:volume/*"],
             "Condition": {"StringEquals": {"aws:RequestTag/kubernetes.io/cluster/${ClusterName}": "owned",
                                            "aws:RequestTag/eks:eks-cluster-name": "${ClusterName}"}}},
            {"Sid": "TagAtCreation", "Effect": "Allow", "Action": ["ec2:CreateTags"],
             "Resource": "arn:${AWS::Partition}:ec2:${AWS::Region}:*:*/*",
             "Condition": {"StringEquals": {"aws:RequestTag/kubernetes.io/cluster/${ClusterName}": "owned",
                                            "ec2:CreateAction": ["CreateFleet", "RunInstances", "CreateLaunchTemplate"]}}},
            {"Sid": "TerminateOfNodePools", "Effect": "Allow", "Action": ["ec2:TerminateInstances"],
             "Resource": "arn:${AWS::Partition}:ec2:${AWS::Region}:*:instance/*",
             "Condition": {"StringEquals": {"aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "owned"},
                           "StringLike": {"aws:ResourceTag/karpenter.sh/nodepool": "*"}}},
            {"Sid": "TerminateOfProvisioners", "Effect": "Allow", "Action": ["ec2:TerminateInstances"],
             "Resource": "arn:${AWS::Partition}:ec2:${AWS::Region}:*:instance/*",
             "Condition": {"StringEquals": {"aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "owned"},
                           "StringLike": {"aws:ResourceTag/karpenter.sh/provisioner-name": "*"}}},

            {"Sid": "PassNodeRole", "Effect": "Allow", "Action": ["iam:PassRole"], "Resource": "${NodeRole.Arn}",
             "Condition": {"StringEquals": {"iam:PassedToService": ["ec2.amazonaws.com", "ec2.amazonaws.com.cn"]}}},
            {"Sid": "ReadProfiles", "Effect": "Allow", "Action": ["iam:GetInstanceProfile"],
             "Resource": "arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/*"},
            {"Sid": "CreateProfiles", "Effect": "Allow", "Action": ["iam:CreateInstanceProfile", "iam:TagInstanceProfile"],
             "Resource": "arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/karpenter/${AWS::Region}/${ClusterName}/*",
             "Condition": {"StringEquals": {"aws:RequestTag/kubernetes.io/cluster/${ClusterName}": "owned"}}},
            {"Sid": "ChangeOwnProfiles", "Effect": "Allow",
             "Action": ["iam:AddRoleToInstanceProfile", "iam:RemoveRoleFromInstanceProfile", "iam:DeleteInstanceProfile"],
             "Resource": "arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/*",
             "Condition": {"StringEquals": {"aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "owned",
                                            "aws:ResourceTag/topology.kubernetes.io/region": "${AWS::Region}"}}},

            {"Sid": "ReadInterruptions", "Effect": "Allow", "Resource": "${Queue.Arn}",
             "Action": ["sqs:GetQueueUrl", "sqs:ReceiveMessage", "sqs:DeleteMessage"]}
          ]}

  Queue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      QueueName: {"Fn::Sub": "joiner-${ClusterName}"}
      # Long enough for a notice of maintenance to outlast an outage of the controller.
      MessageRetentionPeriod: 3600
      SqsManagedSseEnabled: true

  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [{Ref: Queue}]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: {"Fn::GetAtt": [Queue, Arn]}
            Condition:
              ArnEquals:
                aws:SourceArn:
                  - {"Fn::GetAtt": [WarningRule, Arn]}
                  - {"Fn::GetAtt": [StateRule, Arn]}
                  - {"Fn::GetAtt": [MaintenanceRule, Arn]}
          - Effect: Deny
            Principal: "*"
            Action: sqs:*
            Resource: {"Fn::GetAtt": [Queue, Arn]}
            Condition: {Bool: {"aws:SecureTransport": "false"}}

  WarningRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ec2]
        detail-type:
          - EC2 Spot Instance Interruption Warning
          - EC2 Instance Rebalance Recommendation
          - EC2 Capacity Reservation Instance Interruption Warning
      Targets: [{Id: joiner, Arn: {"Fn::GetAtt": [Queue, Arn]}}]

  StateRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ec2]
        detail-type: [EC2 Instance State-change Notification]
        detail: {state: [stopping, stopped, shutting-down, terminated]}
      Targets: [{Id: joiner, Arn: {"Fn::GetAtt": [Queue, Arn]}}]

  MaintenanceRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.health]
        detail-type: [AWS Health Event]
        detail: {service: [EC2], eventTypeCategory: [scheduledChange]}
      Targets: [{Id: joiner, Arn: {"Fn::GetAtt": [Queue, Arn]}}]

Outputs:
  NodeRole:
    Description: For an EC2NodeClass's spec.role
    Value: {Ref: NodeRole}
  ControllerPolicy:
    Value: {Ref: ControllerPolicy}
  InterruptionQueue:
    Description: For the chart's interruptionQueue
    Value: {"Fn::GetAtt": [Queue, QueueName]}
