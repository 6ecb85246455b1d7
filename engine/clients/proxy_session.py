"""A botocore session that reads NO_PROXY as the Kubernetes client does."""

from typing import Any

from botocore.config import Config
from botocore.session import Session
from botocore.utils import get_environ_proxies

from engine.clients.proxy import proxy_for


class ProxySession(Session):
    def create_client(self, *arguments: Any, **keywords: Any) -> Any:
        """botocore makes its own clients for STS here too. Only a finished client knows its endpoint."""
        client = super().create_client(*arguments, **keywords)
        url = client.meta.endpoint_url
        if proxy_for(url) or url.partition(":")[0] not in get_environ_proxies(url):
            return client
        keywords["config"] = (keywords.get("config") or Config()).merge(Config(proxies={}))
        return super().create_client(*arguments, **keywords)
