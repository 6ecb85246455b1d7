# The same as iam-policy.json, for the cloud credential operator.
apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata: {name: machinelog, namespace: openshift-cloud-credential-operator}
spec:
  secretRef: {name: aws, namespace: machinelog}
  serviceAccountNames: [machinelog-observe]
  providerSpec:
    apiVersion: cloudcredential.openshift.io/v1
    kind: AWSProviderSpec
    statementEntries:
      - effect: Allow
        resource: "*"
        action:
          - ec2:DescribeDhcpOptions
          - ec2:DescribeImages
          - ec2:DescribeInstanceStatus
          - ec2:DescribeInstances
          - ec2:DescribeVpcs
          - ec2:GetConsoleOutput
