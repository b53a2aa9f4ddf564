"""Why a server refused a connection. Its own answer seldom says, so its endpoints are compared."""

from asyncua import ua

from plantsense.connections.opcua_credentials import Credentials
from plantsense.connections.opcua_settings import OpcUaServerSettings

Mode = ua.MessageSecurityMode
_USER_FAULTS = ("BadUser", "BadIdentityToken")
_SECURITY_FAULTS = ("BadSecur", "BadCertificate", "BadTcp", "BadApplicationSignature")


def why_refused(
    fault: Exception,
    endpoints: list[ua.EndpointDescription],
    settings: OpcUaServerSettings,
    credentials: Credentials,
) -> str:
    """The cause with what to do about it, or nothing if security is not the cause."""
    code = ua.StatusCode(fault.code).name if isinstance(fault, ua.UaStatusCodeError) else ""
    if cause := _mismatch(endpoints, settings, credentials):
        return cause
    if code.startswith(_USER_FAULTS):
        return f"the server refused the user ({code}); check username and password_env"
    if not settings.server_certificate or (code and not code.startswith(_SECURITY_FAULTS)):
        return ""
    return credentials.own_validity_problem() or (
        f"the server refused this client{code and f' ({code})'}; add {credentials.own_certificate} "
        "to its trusted certificates, and check its clock"
    )


def _mismatch(
    endpoints: list[ua.EndpointDescription], settings: OpcUaServerSettings, credentials: Credentials
) -> str:
    offered = {
        (_policy(endpoint), endpoint.SecurityMode): endpoint.ServerCertificate or b""
        for endpoint in endpoints
    }
    if not settings.server_certificate:
        is_offered = any(mode == Mode.None_ for _, mode in offered)
        return "" if is_offered else "the server needs a secure connection; set server_certificate"
    if (certificate := offered.get((settings.policy, credentials.mode))) is None:
        choices = sorted(
            f'policy = "{policy}"' + (" with encrypt = false" if mode == Mode.Sign else "")
            for policy, mode in offered
            if mode != Mode.None_
        )
        return f"the server offers only {' or '.join(choices) or 'connections without security'}"
    if not credentials.is_trusted(certificate):
        return (
            f"the server's certificate is not the one in {settings.server_certificate}; if it has "
            "been renewed, export it from the server again"
        )
    return ""


def _policy(endpoint: ua.EndpointDescription) -> str:
    return (endpoint.SecurityPolicyUri or "").rpartition("#")[2].replace("_", "")
