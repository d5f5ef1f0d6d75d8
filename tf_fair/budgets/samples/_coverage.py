"""The groups that a verdict does not cover: those too small to be held to it, and those without a row."""

import numpy as np
import pandas as pd

from tf_fair.budgets.samples._population import Exempt, Population
from tf_fair.data import Schema, Task
from tf_fair.data._messages import listing, quote
from tf_fair.data._names import name_key
from tf_fair.data.schema._grouping import Grouping, single_tasks
from tf_fair.errors import InputError


def _trained_shares(schema: Schema | None, people: Population) -> list[dict[str, float]]:
    """For each division that is held, its groups' shares of the training rows, if a model knows them."""
    if schema is None:
        return [{} for _ in people.divisions]
    shares = np.array(schema.group_sizes) / sum(schema.group_sizes)
    found = {name_key(schema.groupings()[0].title): dict(zip(schema.groups, shares, strict=True))}
    for title, names, of_group in schema.memberships():
        found[name_key(title)] = dict(zip(names, np.bincount(of_group, shares), strict=True))
    return [found.get(name_key(partition.title), {}) for partition in people.divisions]


def small_groups(people: Population, least: float, schema: Schema | None) -> tuple[Exempt, ...]:
    """A model's training rows say which groups are small, so that its solver, proof and monitor agree.

    A group that has since grown to twice the least share counts again.
    """
    exempt = []
    for partition, trained in zip(people.divisions, _trained_shares(schema, people), strict=True):
        trained = {name.casefold(): share for name, share in trained.items()}
        sizes = partition.totals(people.weights)
        small = [
            Exempt(partition.title, name, float(share))
            for name, share in zip(partition.names, sizes / max(sizes.sum(), 1e-12), strict=True)
            if max(trained.get(name.casefold(), share), share / 2) < least
        ]
        if small and len(partition.names) - len(small) < 2:
            raise InputError(
                f"--min-group-share {least:g} leaves fewer than two groups of {quote(partition.title)} to "
                f"compare: {listing([one.name for one in small])} would be left out. Choose a lower share."
            )
        held = {name.casefold() for name in partition.names}
        unseen = [name for name, share in trained.items() if share < least and name not in held]
        exempt += [*small, *(Exempt(partition.title, name, 0.0) for name in unseen)]
    return tuple(exempt)


def absent_groups(
    people: Population, task: Task, schema: Schema | None, everyone: pd.DataFrame | None
) -> list[str]:
    """Groups that the model knows, or that `everyone` has, of which no row was read."""
    if task.protected is not None:
        return []
    known = [list(shares) for shares in _trained_shares(schema if _is_for(schema, task) else None, people)]
    if everyone is not None:
        tasks = single_tasks(everyone, task) if people.columns else [task]
        known = [
            [*names, *Grouping.find(everyone, one).names] for names, one in zip(known, tasks, strict=True)
        ]
    absent: dict[str, str] = {}
    for names, partition in zip(known, people.divisions, strict=True):
        covered = [name for name, size in zip(partition.names, partition.totals(), strict=True) if size]
        covered += [one.name for one in people.exempt if one.title == partition.title]
        absent |= {
            name.casefold(): name for name in names if name.casefold() not in map(str.casefold, covered)
        }
    return list(absent.values())


def _is_for(schema: Schema | None, task: Task) -> bool:
    return schema is not None and (schema.task.sensitive, schema.task.protected) == (task.sensitive, None)
