"""Asks EC2 about instances and VPCs, and reports every answer as a fact."""

import re
from collections.abc import Callable, Iterable
from functools import partial

from msgspec.structs import replace

from engine.apis.meta import Raw
from engine.clients.aws import THROTTLES, Aws, AwsError
from engine.clients.batching import Batcher, Memo
from engine.cluster.ec2_views import image_view, instance_view, vpc_view
from statecharts.model.aws import Access
from statecharts.model.ec2 import InstanceView, VpcView
from statecharts.model.evidence import ImageView
from statecharts.model.names import CLUSTER_TAG_PREFIX
from statecharts.model.records import Fact, InstanceSeen, VpcSeen

MOST_FILTER_VALUES = 199  # EC2 takes 200 a call, and the cluster's tag may be one


class Lookups:
    def __init__(self, aws: Aws, report: Callable[[Fact], None]) -> None:
        self.aws = aws
        self._report = report
        self._batches: Batcher[list[InstanceView]] = Batcher(MOST_FILTER_VALUES, 0.1)
        self._dhcp_options: Memo[Raw] = Memo(24 * 3600)  # an option set never changes
        self._images: Memo[list[Raw]] = Memo(60)

    def saw(self, raw: Raw, access: Access) -> InstanceView:
        view = instance_view(raw, access.region)
        self._report(InstanceSeen(entity=view.id, view=view))
        return view

    def saw_state(self, view: InstanceView, state: str) -> None:
        self._report(InstanceSeen(entity=view.id, view=replace(view, state=state)))

    async def of_cluster(self, access: Access, cluster: str, states: list[str]) -> list[InstanceView]:
        owned = {f"tag:{CLUSTER_TAG_PREFIX}{cluster}": ["owned"]}
        return await self._describe(access, owned | {"instance-state-name": states})

    async def with_ids(self, access: Access, ids: Iterable[str]) -> list[InstanceView]:
        """By filter, since one unknown id in `InstanceIds` fails the whole call."""
        listed, found = sorted(ids), []
        for start in range(0, len(listed), MOST_FILTER_VALUES):
            found += await self._describe(access, {"instance-id": listed[start : start + MOST_FILTER_VALUES]})
        return found

    async def with_id(self, access: Access, id: str) -> InstanceView | None:
        try:
            found = await self._batches.get((access, "id"), id, lambda ids: self.with_ids(access, ids))
        except AwsError as error:
            if not error.is_server_error:
                raise
            found = await self.by_id_alone(access, [id])
        return next((instance for instance in found if instance.id == id), None)

    async def by_id_alone(self, access: Access, ids: Iterable[str]) -> list[InstanceView]:
        """Without a filter: the only call that EC2 answers while another zone is disrupted."""
        listed, found = sorted(ids), []
        while asked := listed[:MOST_FILTER_VALUES]:
            try:
                found += await self._instances(access, InstanceIds=asked)
                settled = set(asked)
            except AwsError as error:
                settled = set(re.findall(r"i-\w+", str(error))).intersection(asked)
                if not (error.code.startswith("InvalidInstanceID.") and settled):
                    raise
            listed = [id for id in listed if id not in settled]
        return found

    async def with_token(self, access: Access, token: str) -> list[InstanceView]:
        found = await self._batches.get(
            (access, "token"), token, lambda tokens: self._describe(access, {"client-token": tokens})
        )
        return [instance for instance in found if instance.token == token]

    async def named(self, access: Access, cluster: str, name: str) -> list[InstanceView]:
        owned = {f"tag:{CLUSTER_TAG_PREFIX}{cluster}": ["owned"]}
        key = access, "name", cluster
        found = await self._batches.get(
            key, name, lambda names: self._describe(access, {"tag:Name": names} | owned)
        )
        return [instance for instance in found if instance.tags.get("Name") == name]

    async def image(self, access: Access, id: str) -> ImageView | None:
        describe = partial(self.aws.paged, access, "describe_images", "Images", ImageIds=[id])
        try:
            found = await self._images.get((access, id), describe)
        except AwsError as error:
            if not error.code.startswith("InvalidAMIID"):
                raise
            return None
        return image_view(found[0]) if found else None

    async def vpcs(self, access: Access, ids: set[str]) -> None:
        """Reports the DHCP domains. Where they may not be read, that is the fact."""
        try:
            filters = [{"Name": "vpc-id", "Values": sorted(ids)}]
            found = await self.aws.paged(access, "describe_vpcs", "Vpcs", Filters=filters)
            views = [await self._vpc(access, vpc) for vpc in found]
            unlisted = ids - {view.id for view in views}
            views += [VpcView(id, error="EC2 does not list it") for id in sorted(unlisted)]
        except AwsError as error:
            if error.code in THROTTLES:
                return
            views = [VpcView(id, error=str(error)) for id in sorted(ids)]
        for view in views:
            self._report(VpcSeen(entity=view.id, view=view))

    async def _vpc(self, access: Access, raw: Raw) -> VpcView:
        id = raw["DhcpOptionsId"]
        if id == "default":  # stands for no option set, and cannot be described
            return VpcView(raw["VpcId"])
        describe = partial(self.aws.call, access, "ec2", "describe_dhcp_options", DhcpOptionsIds=[id])
        answer = await self._dhcp_options.get(id, describe)
        return vpc_view(raw["VpcId"], next(iter(answer["DhcpOptions"]), None))

    async def _describe(self, access: Access, filters: dict[str, list[str]]) -> list[InstanceView]:
        sent = [{"Name": name, "Values": values} for name, values in filters.items()]
        return await self._instances(access, Filters=sent, MaxResults=1000)

    async def _instances(self, access: Access, **params: object) -> list[InstanceView]:
        pages = self.aws.pages(access, "describe_instances", "Reservations", **params)
        found = []
        try:
            async for page in pages:
                found += [self.saw(raw, access) for reservation in page for raw in reservation["Instances"]]
        except KeyError as error:
            raise AwsError("Unreachable", f"EC2's answer to describe_instances lacks {error}") from None
        return found
