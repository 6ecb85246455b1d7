"""The simulated AWS refuses roles and actions, and answers dry runs, as boto3 sees it."""

import boto3
import pytest
from botocore.exceptions import ClientError

ROLE = "arn:aws:iam::123456789012:role/"


@pytest.fixture
def aws(sandbox):
    yield sandbox.ec2, sandbox.account
    sandbox.reset()


def client(ec2, service, key="user"):
    return boto3.client(
        service, "us-east-1", endpoint_url=ec2.url, aws_access_key_id=key, aws_secret_access_key="none"
    )


def code(call, **params):
    try:
        call(**params)
    except ClientError as error:
        return error.response["Error"]["Code"]
    return ""


def test_a_role_is_refused_or_has_its_own_permissions(aws):
    ec2, _ = aws
    ec2.iam.refused_roles.add(ROLE + "stock")
    ec2.iam.allow_only(ROLE + "ours", ["ec2:DescribeI*"])
    assume = client(ec2, "sts").assume_role_with_web_identity
    asked = {"RoleSessionName": "test", "WebIdentityToken": "token"}
    assert code(assume, RoleArn=ROLE + "stock", **asked) == "AccessDenied"
    ours = client(ec2, "ec2", assume(RoleArn=ROLE + "ours", **asked)["Credentials"]["AccessKeyId"])
    assert (code(ours.describe_instances), code(ours.describe_vpcs)) == ("", "UnauthorizedOperation")
    ec2.iam.revoked_keys.add("old")
    assert code(client(ec2, "ec2", "old").describe_instances) == "AuthFailure"


def test_a_dry_run_tells_the_permission_and_launches_nothing(aws):
    ec2, account = aws
    launch = {"ImageId": account.image, "MinCount": 1, "MaxCount": 1, "DryRun": True}
    run = client(ec2, "ec2").run_instances
    ec2.iam.deny("user", "iam:PassRole")
    assert code(run, **launch) == "DryRunOperation"
    assert code(run, **launch, IamInstanceProfile={"Name": "any"}) == "UnauthorizedOperation"
    assert code(run, **launch | {"ImageId": "ami-0"}) == "InvalidAMIID.NotFound"
    assert ec2.hosts() == []
