"""Answers that do not come from EC2, or not whole."""

import asyncio
from types import SimpleNamespace

import pytest

from engine.clients.aws import Aws, AwsError
from statecharts.model.aws import Access

EMPTY = b"<DescribeInstancesResponse><reservationSet/></DescribeInstancesResponse>"
PAGE = b"<html><body><h1>Blocked</h1></body></html>"
NOT_EC2 = {
    "a well-formed page": (200, PAGE, 0),
    "a page that is no XML": (200, b"<!DOCTYPE html><p>Sign in<br>", 0),
    "a refusing page": (403, PAGE, 0),
    "a gateway's page": (502, b"Bad Gateway", 0),
    "nothing": (200, b"", 0),
    "less than was promised": (200, EMPTY[:40], len(EMPTY)),
    "half an answer": (200, EMPTY[:40], 0),
    "an answer without its list": (200, b"<DescribeInstancesResponse/>", 0),
    "the same page for ever": (200, EMPTY.replace(b"Set/>", b"Set/><nextToken>1</nextToken>"), 0),
}


def test_only_ec2s_own_whole_answer_counts(server):
    async def ask():
        aws = Aws(SimpleNamespace(get=lambda _: asyncio.sleep(0)), "", lambda: {"ec2": server.url})

        def describe():
            return aws.paged(Access("us-east-1"), "describe_instances", "Reservations")

        for name, answer in NOT_EC2.items():
            server.answer = answer
            with pytest.raises(AwsError) as caught:
                await describe()
            error = caught.value
            assert (error.code, error.may_have_acted, error.is_terminal) == ("Unreachable", True, False), name
        server.answer = 200, EMPTY, 0
        assert await describe() == []
        server.answer = 403, b"<Response><Errors><Error><Code>Blocked</Code></Error></Errors></Response>", 0
        with pytest.raises(AwsError) as caught:
            await describe()
        assert caught.value.is_terminal and not caught.value.may_have_acted
        for words, is_of_an_image in (("Not authorized for images: [ami-0abc]", True), ("Bad keys", False)):
            said = f"<Error><Code>AuthFailure</Code><Message>{words}</Message></Error>"
            server.answer = 400, f"<Response><Errors>{said}</Errors></Response>".encode(), 0
            with pytest.raises(AwsError) as caught:
                await describe()
            error = caught.value
            assert (words in str(error)) == error.is_terminal == (not error.denies_access) == is_of_an_image
        aws.close()

    asyncio.run(ask())
