"""How a simulated host fails to boot. The console text is synthetic: no log of these faults is public."""

import re

MARK = "[synthetic console output, made up by the machinelog sandbox]\n"
WRONG_SPEC = "ignition[712]: failed to fetch config: unsupported config version\n"
NO_AFTERBURN = """\
ignition[712]: GET https://api-int.demo.test:22623/config/worker: attempt #1
ignition[712]: GET result: OK
systemd[1]: Unit afterburn.service not found.
[DEPEND] Dependency failed for Fetch kubelet node name from AWS Metadata.
"""


def boot_failure(image_name: str, user_data: bytes) -> str:
    """The console of a host that will never start its kubelet, or nothing."""
    is_from_4_1 = image_name.startswith("rhcos-410.8.")
    version = re.search(rb'"version": ?"(\d)\.', user_data)
    if version and (version[1] == b"2") != is_from_4_1:
        return MARK + WRONG_SPEC
    return MARK + NO_AFTERBURN if is_from_4_1 else ""
