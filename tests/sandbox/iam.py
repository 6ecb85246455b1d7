"""Who may do what in the simulated AWS. moto itself accepts every token, and allows every action."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

ASSUME_ROLE = ("AssumeRole", "AssumeRoleWithWebIdentity")


class Denial(NamedTuple):
    code: str
    message: str
    status: int = 403


class Iam:
    """A principal is an access key or a role's ARN. One that nothing was said about may do everything.

    Actions are written as in a policy: `ec2:RunInstances`, or `ec2:Describe*`.
    """

    def __init__(self) -> None:
        self.refused_roles: set[str] = set()  # STS lets nobody assume these
        self.revoked_keys: set[str] = set()
        self.has_spot_role = True  # the service-linked role, which an account's first spot launch creates
        self._allowed: dict[str, list[str]] = {}
        self._denied: dict[str, list[str]] = {}
        self._roles: dict[str, str] = {}  # by the access key that STS gave out

    def allow_only(self, principal: str, actions: Iterable[str]) -> None:
        self._allowed[principal] = list(actions)

    def deny(self, principal: str, *actions: str) -> None:
        """Takes the place of the principal's earlier denials."""
        self._denied[principal] = list(actions)

    def principal(self, access_key: str) -> str:
        return self._roles.get(access_key, access_key)

    def denial(self, access_key: str, service: str, params: dict[str, str]) -> Denial | None:
        action, principal = params.get("Action", ""), self.principal(access_key)
        if access_key in self.revoked_keys:
            if service == "ec2":
                return Denial("AuthFailure", "AWS was not able to validate the access credentials", 401)
            return Denial("InvalidClientTokenId", "The security token included in the request is invalid.")
        if action in ASSUME_ROLE:
            is_refused = params.get("RoleArn") in self.refused_roles
            return Denial("AccessDenied", f"Not authorized to perform sts:{action}") if is_refused else None
        needed = [] if action == "GetCallerIdentity" else [f"{service}:{action}"]
        if "IamInstanceProfile.Name" in params:
            needed.append("iam:PassRole")
        if lacking := next((action for action in needed if not self._may(principal, action)), None):
            code = "UnauthorizedOperation" if service == "ec2" else "AccessDenied"
            return Denial(code, f"User: {principal} is not authorized to perform: {lacking}")
        if params.get("InstanceMarketOptions.MarketType") == "spot" and params.get("DryRun") != "true":
            self.has_spot_role |= self._may(principal, "iam:CreateServiceLinkedRole")
            if not self.has_spot_role:
                return Denial(
                    "AuthFailure.ServiceLinkedRoleCreationNotPermitted",
                    "These credentials may not create the service-linked role for EC2 Spot Instances.",
                )
        return None

    def note_assumed(self, role: str, answer: str) -> None:
        if key := re.search(r"<AccessKeyId>(.+?)</AccessKeyId>", answer):
            self._roles[key[1]] = role

    def _may(self, principal: str, action: str) -> bool:
        is_allowed = any(fnmatchcase(action, pattern) for pattern in self._allowed.get(principal, ["*"]))
        return is_allowed and not any(
            fnmatchcase(action, pattern) for pattern in self._denied.get(principal, [])
        )
