"""Unless a source is named, a command is about the kubeconfig's cluster, whose log the default one may be."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path

from engine.cli.options import Source
from engine.cli.terminal import start_logging, warn
from engine.errors import UserError


class ClusterOnly(Source):
    """One that passes over the default data directory."""

    @property
    def folder(self) -> Path:
        return Path(os.devnull)


def chosen(source: Source, is_quiet: bool = False) -> Source:
    """It then names the default data directory, or passes over it. So choosing again costs nothing."""
    from engine.log import server

    is_named = source.file or source.nats or source.data_dir or source.cluster or source.kubeconfig
    if is_named or not server.holds_a_log(source.folder):
        return source
    from engine.clients.kube import has_default_config

    start_logging()
    if not has_default_config() or asyncio.run(_is_the_clusters(source.folder)):
        return replace(source, data_dir=source.folder)
    if not is_quiet:
        warn(f"{source.folder} holds no log of the kubeconfig's cluster, so the cluster itself is read")
    return ClusterOnly(**vars(source))


async def _is_the_clusters(folder: Path) -> bool:
    from engine.log import connection, server
    from engine.log.opening import owners

    try:
        uid = await _cluster_uid()
    except UserError as error:
        raise UserError(
            f"{str(error).rstrip('.')}. So it is unknown whether the log in {folder} is that cluster's. "
            f"To read it anyway, add --data-dir {folder}"
        ) from None
    async with server.reading(folder) as url:
        client = await connection.connect(url)
        try:
            return uid in (await owners(client, str(folder), None)).values()
        finally:
            await connection.close(client)


async def _cluster_uid() -> str:
    from engine.clients.kube import ApiError, connect
    from engine.sources.identity import identify

    kube = await connect(None)
    try:
        _, uid = await identify(kube)
    except ApiError as error:
        raise UserError(kube.explain(error)) from None
    finally:
        await kube.close()
    return uid
