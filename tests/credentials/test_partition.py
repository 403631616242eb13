import re

import pytest

NO_REGION = {"AWS_REGION": None, "AWS_DEFAULT_REGION": None}


@pytest.mark.parametrize(
    ("options", "env", "partition", "region"),
    [
        ("", {}, "aws", "*"),
        ("", {"AWS_REGION": "us-gov-west-1", "AWS_DEFAULT_REGION": "eu-west-1"}, "aws-us-gov", "*"),
        ("", {"AWS_DEFAULT_REGION": "cn-north-1"}, "aws-cn", "*"),
        ("", {"AWS_PROFILE": "china"}, "aws-cn", "*"),
        ("--profile china", {}, "aws-cn", "*"),
        ("--profile china --region us-gov-east-1", {}, "aws-us-gov", "us-gov-east-1"),
        ("--region cn-north-1", {"AWS_PROFILE": "deleted"}, "aws-cn", "cn-north-1"),
    ],
)
def test_the_policy_is_for_the_partition_in_force(user, options, env, partition, region):
    user.add_profile("china", region="cn-northwest-1")
    policy = user(f"iam-policy {options}", env=NO_REGION | env).out
    assert set(re.findall(r"arn:([^:]+):", policy)) == {partition}
    assert set(re.findall(r"arn:[^:]+:lambda:([^:]+):", policy)) == {region}
    assert user.sandbox.calls == []
