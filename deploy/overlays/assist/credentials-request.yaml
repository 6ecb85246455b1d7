# The same as iam-policy.json, for the cloud credential operator.
# A request in that operator's own namespace would degrade it whenever it cannot be met.
apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata: {name: machinelog, namespace: machinelog}
spec:
  secretRef: {name: aws, namespace: machinelog}
  serviceAccountNames: [machinelog-assist]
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
