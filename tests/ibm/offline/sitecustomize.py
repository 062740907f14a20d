"""Refuses every host but this one. Python imports it on start-up when this folder is on PYTHONPATH."""

import os
import sys

SWITCH = "QMLCLI_TESTS_LOOPBACK_ONLY"
_ADDRESS_AT = {
    "socket.connect": 1,
    "socket.sendto": 1,
    "socket.sendmsg": 1,
    "socket.getaddrinfo": 0,
    "socket.gethostbyname": 0,
    "socket.gethostbyaddr": 0,
}


class ForbiddenHost(BaseException):
    """Not an Exception, so that no client can swallow it and try again."""


def _refuse_other_hosts(event, arguments):
    if event in _ADDRESS_AT and os.environ.get(SWITCH):
        address = arguments[_ADDRESS_AT[event]]
        host = address[0] if isinstance(address, tuple) else address
        if host not in ("127.0.0.1", None):
            raise ForbiddenHost(host)


sys.addaudithook(_refuse_other_hosts)
