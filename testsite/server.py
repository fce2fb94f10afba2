"""Serving a site on loopback, in the running reactor."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import Any, cast

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from twisted.internet import ssl
from twisted.internet.defer import Deferred, gatherResults, maybeDeferred
from twisted.web import resource, server

from testsite.site import Answer, Site

HOST = "127.0.0.1"


class Server:
    def __init__(self, site: Site, port: int = 0, host: str = HOST) -> None:
        # Importing the reactor installs one, which is for Scrapy to do.
        from twisted.internet import reactor

        self._reactor = cast("Any", reactor)
        factory: Any = server.Site
        self._factory = factory(_Resource(site, self._reactor))
        self._factory.noisy = False
        self._factory.log = lambda request: None
        self._ports = [self._reactor.listenTCP(port, self._factory, 256, host)]
        self.origin = site.origin = f"http://{host}:{self._ports[0].getHost().port}"
        if site.needs_tls:
            self._ports.append(self._reactor.listenSSL(0, self._factory, _tls(), 50, HOST))
            site.secure_origin = f"https://{HOST}:{self._ports[1].getHost().port}"

    def stop(self) -> Deferred[Any]:
        return gatherResults([maybeDeferred(port.stopListening) for port in self._ports])


class _Resource(resource.Resource):
    isLeaf = True

    def __init__(self, site: Site, reactor: Any) -> None:
        self._site = site
        self._reactor = reactor

    def render(self, request: Any) -> bytes | int:
        headers = {
            k.decode().lower(): v.decode("latin-1") for k, v in request.getAllHeaders().items()
        }
        origin = f"http{'s' * request.isSecure()}://{headers.get('host', HOST)}"
        answer = self._site.answer(request.uri.decode("latin-1"), origin, headers)
        delay = answer.delay + self._site.latency
        if answer.raw is not None:
            answer.raw(request.transport)
        elif delay:
            call = self._reactor.callLater(delay, _finish, request, answer)
            request.notifyFinish().addErrback(lambda _: call.active() and call.cancel())
        else:
            return _begin(request, answer)
        return server.NOT_DONE_YET


def _begin(request: Any, answer: Answer) -> bytes:
    request.setResponseCode(answer.status)
    request.setHeader("Content-Type", answer.content_type)
    for name, value in answer.headers:
        request.responseHeaders.addRawHeader(name, value)
    return answer.payload


def _finish(request: Any, answer: Answer) -> None:
    body = _begin(request, answer)
    request.setHeader("Content-Length", str(len(body)))
    request.write(body)
    request.finish()


def _tls() -> Any:
    """A certificate for loopback, signed by itself."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, HOST)])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address(HOST))])
    certificate = builder.add_extension(names, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    bundle: Any = ssl.PrivateCertificate
    return bundle.loadPEM(certificate.public_bytes(pem) + private).options()
