"""What the reader of a report must hear first about a model's inputs."""

from collections.abc import Sequence

from tf_fair.data import Schema
from tf_fair.data._messages import listing, quote
from tf_fair.data._names import name_key
from tf_fair.data.schema._protected_attributes import protected_attributes
from tf_fair.data.schema._proxies import Proxy

_MOST_SENTENCES = 3


def input_cautions(schema: Schema, proxies: Sequence[Proxy]) -> list[str]:
    """Names the inputs that give the group away, and the others that look like protected attributes."""
    cautions = [proxy.sentence for proxy in proxies[:_MOST_SENTENCES]]
    if rest := [proxy.column for proxy in proxies[_MOST_SENTENCES:]]:
        cautions.append(f"The group is also given away by {listing(rest)}.")
    named = set(map(name_key, [*schema.task.sensitive, *(proxy.column for proxy in proxies)]))
    if found := protected_attributes(one for one in schema.features if name_key(one.name) not in named):
        inputs = ", ".join(
            quote(name) if name_key(name) in attribute.split() else f"{quote(name)} ({attribute})"
            for name, attribute in found.items()
        )
        cautions.append(f"The model reads inputs that look like other protected attributes: {inputs}.")
    return cautions
