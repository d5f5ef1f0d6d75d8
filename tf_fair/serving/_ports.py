"""Hosts and ports, for both servers and the client."""

import ipaddress
import socket

from tf_fair.errors import InputError


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def listen(host: str, port: int, flag: str) -> socket.socket:
    """A listening socket. Port 0 picks a free one."""
    if not 0 <= port <= 65535:
        raise InputError(f"{flag} must be between 0 and 65535, but is {port}.")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {address(host, port)}: {str(error.strerror).partition(' (')[0]}. "
            f"Check --host, or choose another {flag} (0 picks a free one)."
        ) from error
