"""Lends Kopf our connection. Its own knows nothing of tls-server-name, impersonation or NO_PROXY's rules."""

import aiohttp
import kopf

from descheduler_operator.kube.api import Api, ApiError


def kopf_login(api: Api) -> kopf.AiohttpSession:
    """For a `kopf.on.login` handler on the Api's own event loop. Each request gets the credentials of the moment."""
    connection = api.connection
    library = connection.client.rest_client

    async def as_us(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        try:
            request.headers.update(await api.headers())
        except ApiError as error:
            raise aiohttp.ClientConnectionError(str(error)) from None  # which Kopf tries again
        request.server_hostname = library.server_hostname
        response = await send(request)
        if response.status == 401:
            connection.refused()
        return response

    session = aiohttp.ClientSession(
        connector=library.pool_manager.connector, connector_owner=False, proxy=library.proxy, middlewares=[as_us]
    )
    return kopf.AiohttpSession(server=connection.access.server, aiohttp_session=session)
