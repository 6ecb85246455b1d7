from engine.clients.aws import AwsError
from statecharts.model.effects import DescribeInstanceType
from tests.engine.effects.cluster import ACCESS


async def test_a_types_size_is_reported_if_ec2_knows_the_type(cluster):
    effect = DescribeInstanceType("m6i.xlarge", ACCESS)
    for answer in ({"InstanceTypes": []}, AwsError("InvalidInstanceType", "no such type", 400)):
        cluster.ec2.answers["describe_instance_types"] = answer
        assert (await cluster.handler.refused(effect)).code == "InvalidInstanceType"
    cluster.ec2.answers.clear()
    await cluster.handler.done(effect)
    (fact,) = cluster.handler.facts
    assert (fact.view.name, fact.view.cpus, fact.view.memory_mib) == ("m6i.xlarge", 4, 16384)
