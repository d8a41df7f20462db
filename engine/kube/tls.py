"""The TLS settings for a cluster's endpoint."""

import ssl
from collections.abc import Iterable

from engine.kube.endpoint import Endpoint
from engine.model.errors import StackdeckError


class _SharedContext(ssl.SSLContext):
    """OpenSSL crashes if a context is changed while another thread connects with it."""

    def set_alpn_protocols(self, alpn_protocols: Iterable[str]) -> None:
        """Ignore urllib3, which calls this for each connection. Without ALPN, a server speaks HTTP/1.1."""


def tls_context(endpoint: Endpoint) -> ssl.SSLContext:
    """Return a context for many threads. It has all the certificates, so give no file of them to a client."""
    context = verifying_like_kubectl(_SharedContext(ssl.PROTOCOL_TLS_CLIENT))
    context.hostname_checks_common_name = False
    what = "certificate authority"
    try:
        if not endpoint.verifies:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif endpoint.authority_file:
            context.load_verify_locations(endpoint.authority_file)
        else:
            context.load_default_certs()
        what = "client certificate or its key"
        if endpoint.certificate_file:
            # Without a password, OpenSSL would ask for an encrypted key's on the terminal.
            context.load_cert_chain(endpoint.certificate_file, endpoint.key_file, password="")
    except OSError as error:
        raise StackdeckError(
            f"the kubeconfig's {what} can't be used: {error.strerror}",
            hint="It must be in PEM, and not encrypted.",
        ) from None
    return context


def verifying_like_kubectl(context: ssl.SSLContext) -> ssl.SSLContext:
    """Make `context` accept the CAs that kubectl accepts. The signature, the dates and the name are still checked.

    From Python 3.13 the default refuses a CA that lacks a key identifier or a key usage, as those of older clusters
    do. And Go trusts any certificate in the kubeconfig, even one that is not a root.
    """
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
