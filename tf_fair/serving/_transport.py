"""What the client needs of a protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tf_fair.errors import ServingError
from tf_fair.serving._ports import address

Arrays = dict[str, np.ndarray]


class NotLoadedError(ServingError):
    """The server does not have the model, or the version, that a request named."""


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    tls: bool
    prefix: str
    model_name: str
    timeout: float

    def unreachable(self, protocol: str, cause: object) -> ServingError:
        return ServingError(
            f"Could not talk to {self}. Is the server running, and is that its {protocol} port? ({cause})"
        )

    def timed_out(self) -> ServingError:
        return ServingError(
            f"{self} did not answer in {self.timeout:g} seconds. Raise `timeout` or lower `chunk_rows`."
        )

    def refused(self, reason: str, *, not_loaded: bool) -> ServingError:
        kind = NotLoadedError if not_loaded else ServingError
        return kind(f'{self} refused a request for the model "{self.model_name}": {reason}')

    def __str__(self) -> str:
        return address(self.host, self.port)


class Transport(Protocol):
    def resolve(self, version: int | None, label: str | None) -> tuple[int, set[str]]:
        """The number of the version that would answer now, and the names of its signatures."""

    def predict(self, version: int, signature: str, inputs: Arrays, outputs: Sequence[str]) -> Arrays:
        """The named outputs of one request."""

    def close(self) -> None: ...
