"""Calls AWS through botocore in a bounded pool of threads. Retrying is the caller's business.

A call waits for its operation's rate limiter, reads its Secret, signs in, and is sent. Every failure becomes
an `AwsError` that holds no secret, and that says what the caller needs to know: whether AWS may have acted,
and whether another attempt can succeed.
"""

import asyncio
import base64
import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple

from botocore import exceptions

from engine import metrics
from engine.clients.aws_sessions import Connection, NotFromAws, Session, Sessions
from engine.clients.batching import Memo
from engine.clients.kube import ApiError, Kube, Raw, ignoring
from engine.clients.rate_limit import RateLimiter
from engine.clients.secrets import Credentials, SecretError, read_credentials
from engine.errors import UserError, cause_of, without_password
from statecharts.model.aws import Access
from statecharts.model.names import CREDENTIALS_SECRET

THROTTLES = {
    "RequestLimitExceeded",
    "Throttling",
    "ThrottlingException",
    "RequestThrottled",
    "EC2ThrottledException",
}
BAD_CREDENTIALS = {
    "AuthFailure",
    "ExpiredToken",
    "IncompleteSignature",
    "InvalidClientTokenId",
    "RequestExpired",
    "SignatureDoesNotMatch",
}
CANNOT_SIGN_IN = {"SecretMissing", "SecretMalformed", "NoCredentials", "RoleNotAssumed"}
NO_CAPACITY = re.compile(r"(Insufficient|Unfulfillable)\w*Capacity")
# With these too the request is right, and succeeds once a quota, a price or a subnet leaves room for it.
NO_ROOM_FOR_THE_TYPE = {
    "HostLimitExceeded",
    "InstanceLimitExceeded",
    "MaxSpotInstanceCountExceeded",
    "ReservationCapacityExceeded",
    "SpotMaxPriceTooLow",
    "VcpuLimitExceeded",
}
NO_ROOM_FOR_ANY_TYPE = {
    "InsufficientFreeAddressesInSubnet",
    "MaxIOPSLimitExceeded",
    "NetworkInterfaceLimitExceeded",
    "VolumeLimitExceeded",
}
# EC2 also says AuthFailure of an image that is private, or no longer shared. That gets a code of its own.
ABOUT_AN_IMAGE = re.compile(r"not authorized for images?\b|\bami-[0-9a-f]+\b", re.IGNORECASE)
IMAGE_NOT_AUTHORIZED = "ImageNotAuthorized"
# Seconds for which a refusal may only mean that the news of a resource has not reached that part of AWS.
# Images and search results get less: by far the likelier cause is a mistyped name.
LONG_LAG, SHORT_LAG = 180, 10
LAGS = {
    "InvalidGroup.NotFound": LONG_LAG,
    "InvalidSecurityGroupID.NotFound": LONG_LAG,
    "InvalidSubnetID.NotFound": LONG_LAG,
    "InvalidKeyPair.NotFound": LONG_LAG,
    "InvalidPlacementGroup.Unknown": LONG_LAG,
    "InvalidCapacityReservationId.NotFound": LONG_LAG,
    "InvalidIamInstanceProfile.NotFound": LONG_LAG,
    "InvalidHostID.NotFound": LONG_LAG,
    "NoSuchEntity": LONG_LAG,
    "UnauthorizedOperation": LONG_LAG,
    "AuthFailure.ServiceLinkedRoleCreationNotPermitted": LONG_LAG,
    "InvalidAMIID.NotFound": SHORT_LAG,
    IMAGE_NOT_AUTHORIZED: SHORT_LAG,
}
ABOUT_A_PROFILE = re.compile(r"instance ?profile|no associated IAM roles", re.IGNORECASE)
ANSWERS = {
    "run_instances": "Instances",
    "terminate_instances": "TerminatingInstances",
    "allocate_hosts": "HostIds",
    "allocate_address": "AllocationId",
    "associate_address": "AssociationId",
}
# The stock controller's IAM policy lacks these, in some releases or in all.
BEYOND_STOCK_POLICY = {
    "get_console_output",
    "describe_instance_status",
    "allocate_hosts",
    "describe_hosts",
    "release_hosts",
    "allocate_address",
    "associate_address",
    "describe_addresses",
    "describe_public_ipv4_pools",
    "disassociate_address",
    "release_address",
}
RETRY_SIGN_IN_SECONDS = 600
CA_BUNDLE = "/api/v1/namespaces/openshift-config-managed/configmaps/kube-cloud-config"


class AwsError(Exception):
    """`status` is 0 where no answer came. `unsent` is for a call that certainly never left."""

    def __init__(self, code: str, message: str, status: int = 0, unsent: bool = False) -> None:
        super().__init__(message)
        self.code = IMAGE_NOT_AUTHORIZED if _refuses_image(code, message) else code
        self.status, self.unsent = status, unsent

    @property
    def lacks_capacity(self) -> bool:
        return self.code in NO_ROOM_FOR_THE_TYPE | NO_ROOM_FOR_ANY_TYPE or bool(NO_CAPACITY.search(self.code))

    @property
    def may_have_acted(self) -> bool:
        return not (self.unsent or 400 <= self.status < 500 or self.code in THROTTLES or self.lacks_capacity)

    @property
    def is_terminal(self) -> bool:
        """The request itself is wrong, and would be refused again."""
        is_temporary = self.code in THROTTLES | BAD_CREDENTIALS or self.lacks_capacity
        return 400 <= self.status < 500 and not is_temporary

    @property
    def lag(self) -> float:
        is_about_a_profile = self.code == "InvalidParameterValue" and ABOUT_A_PROFILE.search(str(self))
        return LONG_LAG if is_about_a_profile else LAGS.get(self.code, 0)

    @property
    def denies_access(self) -> bool:
        """No retry will help until someone fixes the credentials or the region."""
        return self.code in BAD_CREDENTIALS | CANNOT_SIGN_IN | {"BadRegion", "UnauthorizedOperation"}

    @property
    def is_server_error(self) -> bool:
        return self.status >= 500 and self.code not in THROTTLES


class SignInError(AwsError):
    """There are no keys to sign a call with."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message, unsent=True)


class Forbidden(RuntimeError):
    pass


class Aws:
    def __init__(self, kube: Kube, namespace: str, endpoints: Callable[[], dict[str, str]]) -> None:
        self._kube, self._namespace = kube, namespace
        self._endpoints = endpoints
        self._pool = ThreadPoolExecutor(16, thread_name_prefix="aws")
        self._sessions = Sessions()
        self._limiters: defaultdict[tuple[str, str], RateLimiter] = defaultdict(RateLimiter)
        self._secrets: Memo[Credentials] = Memo(10)
        self._bundles: Memo[str] = Memo(300)
        self._unusable: dict[Access, tuple[float, SignInError]] = {}  # until when, and why
        self.before_write: Callable[[], None] = _refuse_writes

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    async def call(self, access: Access, service: str, operation: str, **params: object) -> Raw:
        """The cluster's default Secret and our own credentials stand in for each other.

        With STS, the role in that Secret trusts only the stock controller's service account.
        """
        if not access.region:
            raise AwsError("BadRegion", "No AWS region: set providerSpec placement.region", unsent=True)
        if (substitute := _substitute(access)) is None:
            return await self._call(access, service, operation, params)
        until, refusal = self._unusable.get(access, (0, None))
        if refusal is None or time.monotonic() >= until:
            try:
                return await self._call(access, service, operation, params)
            except SignInError as error:
                self._unusable[access] = time.monotonic() + RETRY_SIGN_IN_SECONDS, error
                refusal = error
            except AwsError as error:
                if error.code != "UnauthorizedOperation" or operation not in BEYOND_STOCK_POLICY:
                    raise
                try:
                    return await self._call(substitute, service, operation, params)
                except AwsError as second:
                    raise error if second.denies_access else second from None
        try:
            return await self._call(substitute, service, operation, params)
        except AwsError as error:
            if error.denies_access:  # whichever of the two is fixed first is used at once
                self._unusable.pop(access, None)
            if isinstance(error, SignInError) or error.code == "SecretMissing":
                raise SignInError(refusal.code, f"{refusal}. {error}") from None
            raise

    def is_substituted(self, access: Access) -> bool:
        """Whether other credentials stand in for these just now."""
        return self._unusable.get(access, (0, None))[0] > time.monotonic()

    async def _call(self, access: Access, service: str, operation: str, params: Raw) -> Raw:
        limiter = self._limiters[access.region, operation]
        async with limiter:
            try:
                credentials = await self._credentials(access)
                await self._bundles.get("", self._ca_bundle)
            except SecretError as error:
                raise AwsError(error.code, str(error), unsent=True) from None
            except (ApiError, UserError) as error:
                raise AwsError("Unreachable", str(error), unsent=True) from None
            try:
                answer = await self._send(access, credentials, service, operation, params)
            except AwsError as error:
                if error.code in THROTTLES:
                    limiter.throttled()
                elif error.code in BAD_CREDENTIALS:
                    self._secrets.forget()
                    self._sessions.forget(access)
                raise
        limiter.accepted()
        if (key := ANSWERS.get(operation)) and not answer.get(key):
            raise AwsError("Unreachable", f"EC2's answer to {operation} lacks its {key}")
        return answer

    async def paged(self, access: Access, operation: str, key: str, **params: object) -> list[Raw]:
        return [item async for page in self.pages(access, operation, key, **params) for item in page]

    async def pages(
        self, access: Access, operation: str, key: str, **params: object
    ) -> AsyncIterator[list[Raw]]:
        tokens: set[str] = set()
        while True:
            page = await self.call(access, "ec2", operation, **params)
            if key not in page:
                raise AwsError("Unreachable", f"EC2's answer to {operation} lacks its {key}")
            yield page[key]
            if not page.get("NextToken"):
                return
            if page["NextToken"] in tokens:
                raise AwsError("Unreachable", f"EC2's answer to {operation} repeats an earlier page")
            tokens.add(page["NextToken"])
            params["NextToken"] = page["NextToken"]

    async def _credentials(self, access: Access) -> Credentials:
        if not access.secret:
            return Credentials()
        return await self._secrets.get(access, lambda: self._read_secret(access))

    async def _read_secret(self, access: Access) -> Credentials:
        try:
            return await read_credentials(self._kube, access.namespace or self._namespace, access.secret)
        except SecretError as error:
            if access.namespace or error.code != "SecretMissing":
                raise
            return Credentials()

    async def _send(
        self, access: Access, credentials: Credentials, service: str, operation: str, params: Raw
    ) -> Raw:
        bundle = await self._bundles.get("", self._ca_bundle)
        connection = Connection(access.region, credentials, self._endpoints(), bundle)
        name = operation.title().replace("_", "")

        def send() -> Raw:
            session, address = self._sessions.get(access, connection), access.region
            keys = self._sign_in(session, access)
            try:
                client = session.client(service)
                address = client.meta.endpoint_url
                if not operation.startswith(("describe_", "get_")) and params.get("DryRun") is not True:
                    self.before_write()
                metrics.AWS_CALLS.labels(name).inc()
                return dict(getattr(client, operation)(**params))
            except UserError as error:
                raise AwsError(type(error).__name__, str(error), unsent=True) from None
            except Forbidden:
                raise
            except Exception as error:  # botocore lets its parsers' and urllib3's own errors through
                hidden = [*astuple(credentials), *keys, params.get("UserData")]
                raise _explain(error, name, service, address, session, hidden) from None

        return await asyncio.get_running_loop().run_in_executor(self._pool, send)

    def _sign_in(self, session: Session, access: Access) -> tuple[str, ...]:
        """Apart from the call itself, so that a failure here is known to have sent nothing."""
        is_own = session.connection.credentials == Credentials()
        secret = f"Secret {access.namespace or self._namespace}/{access.secret}"
        whose = "machinelog's own AWS credentials" if is_own else secret
        try:
            keys = session.sign_in()
        except exceptions.ClientError as error:
            code, status = _code_and_status(error)
            message = f"Cannot assume the role in {whose}: {code}"
            if code in THROTTLES or status >= 500:
                raise AwsError("Unreachable", message, unsent=True) from None
            raise SignInError("RoleNotAssumed", message) from None
        except exceptions.InvalidRegionError:
            raise AwsError("BadRegion", f"{access.region!r} is not an AWS region", unsent=True) from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError, NotFromAws):
            raise AwsError("Unreachable", f"Cannot reach STS for the role in {whose}", unsent=True) from None
        except (OSError, UnicodeError):
            raise SignInError("SecretMalformed", f"Cannot read the token file of {whose}") from None
        except Exception as error:  # its text may quote a line of the file
            raise SignInError("NoCredentials", f"Cannot use {whose}: {type(error).__name__}") from None
        if not keys:
            raise SignInError("NoCredentials", "No AWS credentials were found for machinelog itself")
        return keys

    async def _ca_bundle(self) -> str:
        found = None
        with ignoring(403):
            found = await self._kube.get(CA_BUNDLE)
        return str(((found or {}).get("data") or {}).get("ca-bundle.pem", ""))


def _refuses_image(code: str, message: str) -> bool:
    return code == "AuthFailure" and ABOUT_AN_IMAGE.search(message) is not None


def _code_and_status(error: exceptions.ClientError) -> tuple[str, int]:
    code = error.response.get("Error", {}).get("Code") or "Unknown"
    return code, error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)


def _substitute(access: Access) -> Access | None:
    """Any other Secret may be for another AWS account, so nothing stands in for it."""
    if access.secret == CREDENTIALS_SECRET:
        return Access(access.region)
    names_none = access.namespace and not access.secret
    return Access(access.region, access.namespace, CREDENTIALS_SECRET) if names_none else None


def _explain(
    error: Exception, name: str, service: str, address: str, session: Session, hidden: Iterable[object]
) -> AwsError:
    region, shown = session.connection.region, without_password(address)
    match error:
        case exceptions.ClientError():
            code, status = _code_and_status(error)
            words = error.response.get("Error", {}).get("Message") or ""
            if code in BAD_CREDENTIALS and not _refuses_image(code, words):
                words = ""  # a refusal of credentials may echo them
            return AwsError(code, f"{name}: {code}: {_scrub(words, hidden)[:600]}".rstrip(": "), status)
        case exceptions.ParamValidationError():
            return AwsError("InvalidParameter", f"{name}: {_scrub(str(error), hidden)[:600]}", 400)
        case exceptions.InvalidRegionError():
            return AwsError("BadRegion", f"{region!r} is not an AWS region", unsent=True)
        case exceptions.ConnectionError() | exceptions.HTTPClientError():
            unsent = isinstance(error, exceptions.EndpointConnectionError | exceptions.ConnectTimeoutError)
            cause = _scrub(cause_of(error), hidden)
            message = f"Cannot reach {service.upper()} at {shown}: {cause}"
            is_typo = unsent and region in address and not session.is_region(region)
            return AwsError("BadRegion" if is_typo else "Unreachable", message, unsent=unsent)
        case exceptions.BotoCoreError() if not isinstance(error, exceptions.IncompleteReadError):
            return AwsError(type(error).__name__, f"{name} at {shown}: {type(error).__name__}")
    what = str(error) if isinstance(error, NotFromAws) else f"it cannot be read ({type(error).__name__})"
    return AwsError("Unreachable", f"No answer from {service.upper()} at {shown}: {what}")


def _scrub(text: str, hidden: Iterable[object]) -> str:
    for value in hidden:
        forms = [value]
        if isinstance(value, bytes):
            forms = [value.decode(errors="replace"), base64.b64encode(value).decode()]
        for form in forms:
            if isinstance(form, str) and len(form) >= 8:
                text = text.replace(form, "***")
    return without_password(text)


def _refuse_writes() -> None:
    raise Forbidden("a run without duties tried to change something in AWS")
