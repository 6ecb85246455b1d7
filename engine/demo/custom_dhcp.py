"""A VPC gets a custom DHCP domain, and a new Node registers without a providerID."""

from engine.demo.stage import Stage, all_running


def custom_dhcp(stage: Stage) -> None:
    stage.restart("--manage", "machines,csrs")
    stage.tell("A set with one Machine, in a VPC with the default DHCP options")
    stage.apply_set("web", 1)
    stage.watch_machines(all_running(1), "one Running Machine")
    stage.tell("The VPC is switched to the domain example.com, and the set is scaled up")
    stage.sandbox.account.set_dhcp_domain("example.com")
    stage.sandbox.kubelets.set_provider_id = False
    stage.scale("web", 2)
    stage.watch_machines(all_running(2), "two Running Machines")
    stage.tell("Both say Running, but the cloud controller cannot find the new Node's instance")
    finding = stage.until_finding("NodeUninitialized")
    stage.show("diagnose")
    stage.tell("With the duty `repairs`, machinelog fills in the providerID, and the taint is lifted")
    stage.restart("--manage", "all")
    stage.until_ready(2)
    stage.show("replay", finding["name"])
    stage.show("diagnose")
