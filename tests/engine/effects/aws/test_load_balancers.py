from statecharts.model.aws import LoadBalancer
from statecharts.model.effects import JoinLoadBalancers
from tests.engine.effects.cluster import ACCESS


async def test_each_target_group_gets_the_instance_in_its_own_form_and_only_once(cluster):
    targets = {"ip": [], "instance": []}
    groups = [{"TargetGroupArn": target, "TargetType": target} for target in targets]

    def register(TargetGroupArn, Targets):
        targets[TargetGroupArn] += Targets
        return {}

    cluster.ec2.answers = {
        "describe_load_balancers": {"LoadBalancers": [{"LoadBalancerArn": "api"}]},
        "describe_target_groups": {"TargetGroups": groups},
        "describe_target_health": lambda TargetGroupArn: {
            "TargetHealthDescriptions": [{"Target": target} for target in targets[TargetGroupArn]]
        },
        "register_targets": register,
        "register_instances_with_load_balancer": {},
    }
    balancers = (LoadBalancer("old", "classic"), LoadBalancer("api", "network"))
    for _ in range(2):
        await cluster.handler.done(JoinLoadBalancers("i-1", "10.0.0.1", ACCESS, balancers))
    assert targets == {"ip": [{"Id": "10.0.0.1"}], "instance": [{"Id": "i-1"}]}
    classic = cluster.ec2.sent("register_instances_with_load_balancer")[0]
    assert classic == {"LoadBalancerName": "old", "Instances": [{"InstanceId": "i-1"}]}
