"""Gathers evidence about a host that has not joined. Of its console, only known patterns are kept."""

import re
from collections.abc import Iterator
from functools import partial

from engine.clients.aws import THROTTLES, AwsError
from engine.clients.secrets import SecretError
from engine.effects.context import Context, handles
from engine.effects.user_data import user_data, version_of
from statecharts.model.effects import InspectBoot
from statecharts.model.evidence import BootView, Sign
from statecharts.model.records import BootSeen

FETCH_PATTERNS: dict[Sign, str] = {
    "UntrustedConfigServer": r"GET error.*x509",
    "ConfigServerError": r"GET result: Internal Server Error",
    "ConfigServerUnreachable": r"GET error.*(dial|lookup)",
    "ConfigFetchRepeats": r"GET https://\S+:22623/config/\S+ attempt #([5-9]|\d\d)",
}


@handles(InspectBoot)
async def inspect_boot(context: Context, effect: InspectBoot) -> None:
    unread: list[str] = []
    image, ignition, signs = None, "", tuple[Sign, ...]()

    def note(part: str, error: AwsError | SecretError) -> None:
        if error.code in THROTTLES:
            raise error
        unread.append(f"{part} ({error.code})")

    try:
        image = await context.lookups.image(effect.access, effect.image)
    except AwsError as error:
        note("the image", error)
    try:
        signs = tuple(signs_in(await _console(context, effect)))
    except AwsError as error:
        note("the console", error)
    try:
        if effect.user_data_secret:
            ignition = version_of(await user_data(context, effect.namespace, effect.user_data_secret))
    except SecretError as error:
        note("the user data", error)
    boot = BootView(image, ignition, signs, tuple(unread))
    context.report(BootSeen(entity=context.memory.entity, view=boot))


async def _console(context: Context, effect: InspectBoot) -> str:
    """Only Nitro types give the present text. The others give what was saved soon after their start."""
    read = partial(context.aws.call, effect.access, "ec2", "get_console_output", InstanceId=effect.instance)
    try:
        answer = await read(Latest=True)
    except AwsError as error:
        if not error.is_terminal or error.denies_access:
            raise
        answer = await read()
    return str(answer.get("Output") or "")


def signs_in(console: str) -> Iterator[Sign]:
    text = re.sub(r"\x1b\[[0-9;]*m", "", console)
    if "unsupported config version" in text:
        yield "UnsupportedConfig"
    # A healthy boot fails its first fetches too, while the network comes up.
    since_success = text.rpartition("GET result: OK")[2]
    yield from (sign for sign, pattern in FETCH_PATTERNS.items() if re.search(pattern, since_success))
    if re.search(r"afterburn\.service.*not found|Dependency failed for Fetch kubelet", text):
        yield "NoAfterburn"
    if re.search(r"Failed to start.*Machine Config Daemon Firstboot|unknown flag: --authfile", text):
        yield "FirstbootFailed"
    pulls = re.findall(r"(Starting|Started|Finished).{0,60}Machine Config Daemon Pull", text)
    if pulls[-1:] == ["Starting"]:
        yield "PullUnfinished"
