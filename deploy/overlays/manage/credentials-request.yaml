# The same as iam-policy.json, for the cloud credential operator.
# A request in that operator's own namespace would degrade it whenever it cannot be met.
apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata: {name: machinelog, namespace: machinelog}
spec:
  secretRef: {name: aws, namespace: machinelog}
  serviceAccountNames: [machinelog-manage]
  providerSpec:
    apiVersion: cloudcredential.openshift.io/v1
    kind: AWSProviderSpec
    statementEntries:
      - effect: Allow
        resource: "*"
        action:
          - ec2:AllocateAddress
          - ec2:AllocateHosts
          - ec2:AssociateAddress
          - ec2:CreateTags
          - ec2:DescribeAddresses
          - ec2:DescribeAvailabilityZones
          - ec2:DescribeDhcpOptions
          - ec2:DescribeHosts
          - ec2:DescribeImages
          - ec2:DescribeInstanceTypes
          - ec2:DescribeInstanceStatus
          - ec2:DescribeInstances
          - ec2:DescribePublicIpv4Pools
          - ec2:DescribeSecurityGroups
          - ec2:DescribeSubnets
          - ec2:DescribeVpcs
          - ec2:DisassociateAddress
          - ec2:GetConsoleOutput
          - ec2:ReleaseAddress
          - ec2:ReleaseHosts
          - ec2:RunInstances
          - ec2:TerminateInstances
          - elasticloadbalancing:DeregisterTargets
          - elasticloadbalancing:DescribeLoadBalancers
          - elasticloadbalancing:DescribeTargetGroups
          - elasticloadbalancing:DescribeTargetHealth
          - elasticloadbalancing:RegisterInstancesWithLoadBalancer
          - elasticloadbalancing:RegisterTargets
      - effect: Allow
        resource: "*"
        policyCondition: {"StringEquals": {"iam:PassedToService": ["ec2.amazonaws.com", "ec2.amazonaws.com.cn"]}}
        action:
          - iam:PassRole
      - effect: Allow
        resource: "*"
        policyCondition: {"StringEquals": {"iam:AWSServiceName": "spot.amazonaws.com"}}
        action:
          - iam:CreateServiceLinkedRole
      - effect: Allow
        resource: "*"
        policyCondition: {"StringLike": {"kms:ViaService": "ec2.*.amazonaws.com"}}
        action:
          - kms:CreateGrant
          - kms:Decrypt
          - kms:DescribeKey
          - kms:GenerateDataKeyWithoutPlaintext
          - kms:ReEncrypt*
